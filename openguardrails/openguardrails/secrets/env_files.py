"""Read the variables of an env file, as dotenv libraries, Compose and direnv write them."""

import re

from openguardrails.contract import data_files
from openguardrails_policies import SECRET_FILES

_VARIABLE = re.compile(
    r"""^[ \t]*(?:#[ \t]*)?(?:export[ \t]+)?([A-Za-z_][\w.-]*+)[ \t]*[=:][ \t]*"""
    r"""(?:"((?:[^"\\]|\\.){0,8192}+)"|'([^']{0,8192}+)'|(.*))""",
    re.MULTILINE,
)
_COMMENT = re.compile(r"(?:^|\s)#.*")
_ESCAPE = re.compile(r"""\\([\\"$n])""")
_FOR_TESTS = re.compile(
    r"(?i)(?:^|/)_{0,2}(?:tests?|specs?|e2e|fixtures?|test[-_]?data|mocks?|examples?|samples?)_{0,2}(?:/|$)"
    r"|(?:^|/)test_[^/]*$|[._](?:test|spec)\.\w+$|\.env\.test(?:ing)?$"
)


def variables_in(text: str) -> list[tuple[str, str]]:
    """In order, with those that are commented out. A file that is a single word, such as a key, has one."""
    text = text.replace("\r\n", "\n").replace("\r", "\n")
    found = [(match[1], _value(match)) for match in _VARIABLE.finditer(text)]
    return found or [("SECRET", word) for word in text.split()[:1] if word == text.strip()]


def _value(match: re.Match[str]) -> str:
    if match[2] is not None:
        return _ESCAPE.sub(lambda escape: escape[1].replace("n", "\n"), match[2])
    return match[3] if match[3] is not None else _COMMENT.sub("", match[4]).strip()


def is_template(path: str) -> bool:
    words = re.split(r"[._-]", path.rpartition("/")[2].lower())
    return not set(words).isdisjoint(data_files.read(SECRET_FILES)["template_words"])


def is_for_tests(path_in_project: str) -> bool:
    return bool(_FOR_TESTS.search(path_in_project))


def templates_of(path: str) -> list[str]:
    """Where the template of an env file may be."""
    folder = path.rpartition("/")[0]
    forms = (
        f"{path}.{{}}",
        f"{folder}/.env.{{}}",
        f"{folder}/.env-{{}}",
        f"{folder}/env.{{}}",
        f"{folder}/{{}}.env",
    )
    words = data_files.read(SECRET_FILES)["template_words"]
    return list(dict.fromkeys(form.replace("{}", word) for form in forms for word in words))
