"""Commands that change a project's files without naming them: formatters, fixers and package managers."""

from collections.abc import Sequence

from openguardrails.contract.effects import Effect
from openguardrails.contract.verbs import words_of

_FORMATS = frozenset(
    "fmt format fix write codegen generate patch apply black isort autopep8 yapf pyupgrade prettier gofmt "
    "gofumpt goimports rustfmt precommit".split()
)
_MANAGERS = frozenset("npm pnpm yarn bun uv poetry pdm cargo go bundle composer".split())
_CHANGES_PACKAGES = frozenset(
    "i install add remove rm uninstall update upgrade get tidy lock version".split()
)
_LEADING_WORDS = 3


def rewrites_sources(effects: Sequence[Effect]) -> bool:
    """Not if git may bring back somebody's work in the same action, as `git stash pop` does."""
    commands = [effect.argv for effect in effects if effect.kind == "exec"]
    uses_git = any(
        argv[:1] == ("git",) and argv[1:2] not in (("apply",), ("status",), ("diff",)) for argv in commands
    )
    return not uses_git and any(not _FORMATS.isdisjoint(_names(argv)) for argv in commands)


def changes_packages(effects: Sequence[Effect]) -> bool:
    return any(
        effect.kind == "exec" and effect.target in _MANAGERS and _CHANGES_PACKAGES & _names(effect.argv)
        for effect in effects
    )


def _names(argv: Sequence[str]) -> set[str]:
    """The words in a command's program, its subcommands and its long options, as in `npm run lint:fix`."""
    names = {option[2:] for option in ("--fix", "--write") if option in argv}
    for word in argv[:_LEADING_WORDS]:
        if not ("." in word or " " in word):
            names.update(words_of(word), [word.replace("-", "")])
    return names
