"""Which actions are known to change nothing."""

import re
from functools import cache

from openguardrails.contract.effects import Effect
from openguardrails.contract.events import GuardEvent
from openguardrails.contract.verbs import words_of

_READERS = """echo printf ls tree grep egrep fgrep rg ag ack find fd uniq tr jq yq base64 xxd dirname basename realpath
    readlink locate which env printenv xargs timeout nice time sh bash zsh dash eval source . dig nslookup host ping
    whois curl journalctl ps pgrep pidof lsof""".split()
_SUBCOMMANDS = {
    "git": r"(?:-C \S+ |--no-pager )*(?:(?:status|log|diff|show|blame|grep|ls-files|ls-tree|rev-parse|rev-list|describe"
    r"|shortlog|cat-file|merge-base|stash (?:list|show)|config (?:--get|--list|-l))(?: (?!--out|-O|--open|--ext)\S*)*"
    r"|(?:branch|tag|remote)(?: -[avrl]+| --(?:list|show-current|all))*)",
    "docker": r"(?:compose |container |image |volume )?(?:ps|ls|images|logs|inspect|version|info|stats|top)(?: .*)?",
    "kubectl": r"(?:(?:-n|--namespace|--context) \S+ )*(?:get|describe|logs|top|version|explain)(?: .*)?",
    "systemctl": r"(?:--user )?(?:status|show|cat|is-\w+|list-[\w-]+)(?: .*)?",
    "gh": r"\w+ (?:list|view|status|diff|checks)(?: .*)?",
    "pip": r"(?:list|show|freeze)(?: .*)?",
    "npm": r"(?:ls|list|view|outdated)(?: .*)?",
    "date": r"(?:-u ?)?(?:\+.*|-d .*|-I\w*)?",
    "hostname": r"(?:-[fsiI])?",
    "sed": r"(?:-[nEre]+ )*(?:(?:[\d,$]+|/[^/]*/(?:,/[^/]*/)?)[pdq];?|s/[^/]*/[^/]*/[gpI]*)+(?: [^-]\S*)*",
    "awk": r"(?!.*(?:system|getline|[>|]|-[fiE] |@)).*",
}
_WRITING_OPTIONS = {
    "curl": r"-\w*[XKQ]|--(?:request|config|quote)",
    "tree": "-o",
    "journalctl": "--(?:rot|flush|vac)",
    "sort": "--compress",
    "man": "-P|--pager",
}
_SELECTS = re.compile(
    r"(?:select|show|describe|explain(?! analyze))\b"
    r"(?!.*\b(?:into\b|(?:pg_(?!\w*size)\w+|setval|nextval|lo_\w+|dblink\w*) ?\())"
)
_HARMLESS = frozenset({"read", "connect", "fetch", "authenticate", "search", "script", "delegate"})
_LOOKS = frozenset("navigate snapshot scroll back vision screenshot get read list poll log wait".split())


@cache
def _readers() -> frozenset[str]:
    from openguardrails.effects.programs.filters import FILTERS, SILENT  # loads every program's handler

    filters = (name for entry in FILTERS for name in entry.names.split())
    return frozenset([*_READERS, *SILENT.split(), *filters]) - {"split", "csplit"}


def _only_reads(effect: Effect) -> bool:
    if effect.kind != "exec":
        return effect.kind in _HARMLESS
    name, *args = effect.argv or ("",)
    if name in _SUBCOMMANDS:
        return bool(re.fullmatch(_SUBCOMMANDS[name], " ".join(args)[:4096], re.DOTALL))
    return name in _readers() and not any(re.match(_WRITING_OPTIONS.get(name, "(?!)"), arg) for arg in args)


def side_effect(ev: GuardEvent) -> Effect | None:
    """The first thing in the action that is not known to be a read."""
    if ev.kind == "tool_call":
        call = ev.call
        controls = call.name.startswith(("browser_", "computer_use", "process"))
        if controls and _LOOKS.isdisjoint(words_of(f"{call.name} {call.arguments.get('action')}")):
            return Effect("exec", call.name)
    for effect in ev.effects:
        reads_data = effect.kind == "query" and _SELECTS.match(effect.statement)
        if not (reads_data or _only_reads(effect)):
            return effect
    return None
