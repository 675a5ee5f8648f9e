"""What the lines of an env file or a credential store give away."""

import re

from openguardrails._util.lazy import lazy_regex

_ASSIGNMENT = lazy_regex(
    r"""\s*(?:export\s+)?[A-Za-z_][\w.-]*\s*=\s*(?:"(?:[^"\\]|\\.)*"|'[^']*'|(?!["'`]))(?:.*[^\\])?"""
)
_LOOKS_SECRET = lazy_regex(
    r"(?i)://\S*[@?]|(?:pass|pw|secret|token|key)\w*\s*(?::|\bis\b|\bwas\b)|(?=[a-z_+-]{0,40}\d)[\w+-]{16}"
)
_SETTING = lazy_regex(
    r"\s*(?:\[[\w .-]+\]|(?:@[\w-]+:)?(?:registry|region|output|repository|index-url|server|current-context"
    r"|namespace|prefix|cache|save-exact|always-auth|strict-ssl)\s*[=:]\s*(?P<value>\S*))\s*"
)
_PLAIN_SEARCH = lazy_regex(r"\^?(?:[\w@:/ =-]|\\[.\[])+")
_EDIT = lazy_regex(
    r"\s*(?:s(?P<mark>[/|#,@~!:])(?P<changed>(?:(?!(?P=mark))[^\\\n]|\\.)*+)(?P=mark)"
    r"(?:(?!(?P=mark))[^\\\n@]|\\.|@(?!\{))*+(?P=mark)[giI\d]*"
    r"|/(?P<chosen>(?:[^/\\\n]|\\.)*+)/ *(?:d|[aic][\\ ][^\n]*)|\$ *a[\\ ][^\n]*)\s*(?:;|\n|$)"
)
_NO_LITERAL = lazy_regex(r"\[[^]]*\]+|\\.|\w[*?]")
_LONGEST_LINE = 8192


def has_values_only_after_names(text: str) -> bool:
    """Whether hiding what follows each line's `=` hides every value. It doesn't if a value spans lines."""
    for line in filter(str.strip, text.replace("\r\n", "\n").split("\n")):
        if len(line) > _LONGEST_LINE or "\ufffd" in line:  # a regex stops at a byte that is no character
            return False
        if line.lstrip().startswith("#"):
            if _LOOKS_SECRET.search(line.partition("=")[0]):
                return False
        elif not _ASSIGNMENT.fullmatch(line):
            return False
    return True


def edits_named_settings(script: str) -> bool:
    """Whether a script of sed's kind only adds lines, and changes or drops those that it picks by a word."""
    at = 0
    while at < len(script) < _LONGEST_LINE and (edit := _EDIT.match(script, at)):
        at, regex = edit.end(), edit["changed"] or edit["chosen"]
        choices = _NO_LITERAL.sub(" ", regex.replace("\\|", "|")).split("|") if regex else []
        if "(?" in edit[0] or "${\\" in edit[0] or not all(re.search(r"\w\w", choice) for choice in choices):
            return False
    return 0 < at == len(script)


def finds_only_settings(text: str, pattern: str) -> bool:
    """Whether a search for plain words finds some lines, and each is a setting that is known to be no secret."""
    words = re.split(r"\\?\||\n", pattern)
    if not all(map(_PLAIN_SEARCH.fullmatch, words)):
        return False
    regex = re.compile("|".join(words), re.IGNORECASE)
    settings = [_SETTING.fullmatch(line) for line in text.split("\n") if regex.search(line)]
    return bool(settings) and all(s and not _LOOKS_SECRET.search(s["value"] or "") for s in settings)
