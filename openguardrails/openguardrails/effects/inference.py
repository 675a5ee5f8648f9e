"""Guess what an unknown tool does, from its name, its hints and the names of its arguments."""

import re
from collections.abc import Iterable

from openguardrails.contract import verbs
from openguardrails.contract.calls import Access, Hints, Keys, Profile
from openguardrails.contract.effects import Family


def _names(text: str) -> frozenset[str]:
    return frozenset(text.split())


_COMMAND_KEY = re.compile(r"(?:\w+_)?(?:command|cmd)(?:s|_?line)?|argv")
_CODE_KEYS = _names("code source_code script python cell")
_PATH_KEY = re.compile(
    r"(?:\w+_)?(?:(?:file)?paths?|files?|file_?name|dir|directory|folder)|source|src|destination|dest|attachments?"
)
_URL_KEYS = _names("url urls uri link href endpoint image_url video_url webhook_url")
_RUNNERS = _names("run exec execute eval python repl jupyter code shell bash interpreter script")
_DATABASES = _names("sql db database postgres postgresql pg mysql sqlite mongo mongodb redis supabase query")
_FILE_WORDS = _names("file files directory dir folder filesystem fs edit editor notebook")
_WEB_WORDS = _names("web webpage website browser url http fetch crawl scrape page")
_INFRASTRUCTURE = _names(
    "database databases db table tables schema collection index bucket cluster namespace instance instances "
    "volume server repository repo project deployment stack snapshot backup zone vm pod pods resource "
    "resources service function environment dataset queue topic site app organization account records "
    "kubectl kubernetes k8s helm terraform aws s3 rds gcp azure cloudflare branch"
)
_LOCAL_FILE_TOOLS = _names(
    "read write edit multi_edit view glob grep ls patch apply_patch read_file write_file edit_file "
    "create_file delete_file move_file append_file search_files list_files "
    "list_dir list_directory notebook_edit str_replace_editor str_replace_based_edit_tool"
)
_MCP_NAME = re.compile(r"mcp__(.+?)__(.+)|mcp_()(.+)")
_SHELL_WORDS = _names("bash shell terminal powershell")
_GLOB_KEYS = _names("glob file_glob include include_pattern")
_REMOTE_KEYS = _names("repo owner bucket")
_ELSEWHERE_WORDS = _REMOTE_KEYS | _names(
    "to cc recipient recipients email address iban account amount payee phone url urls uri link href endpoint "
    "channel user customer repository"
)


class Signature:
    """The words in a tool's name, and the names of its arguments."""

    def __init__(self, name: str, keys: Iterable[str]) -> None:
        mcp = _MCP_NAME.fullmatch(name)
        self.is_mcp = bool(mcp)
        self.own_words = verbs.words_of((mcp[2] or mcp[4]) if mcp else name)  # without its server's
        self.words = {*self.own_words, *verbs.words_of(name)}
        self.snake_keys = {key: "_".join(verbs.words_of(key)) for key in keys}

    def keys_in(self, names: Iterable[str]) -> Keys:
        return tuple(key for key, snake in self.snake_keys.items() if snake in names)

    def keys_like(self, pattern: re.Pattern[str]) -> Keys:
        return tuple(key for key, snake in self.snake_keys.items() if pattern.fullmatch(snake))

    @property
    def is_usual_file_tool(self) -> bool:
        return "_".join(self.own_words) in _LOCAL_FILE_TOOLS

    @property
    def points_elsewhere(self) -> bool:
        """Whether an argument names a person, an account or another machine's data."""
        return any(not _ELSEWHERE_WORDS.isdisjoint(key.split("_")) for key in self.snake_keys.values())


def infer(tool: Signature, action: str, hints: Hints) -> Profile:
    """`action` is the verb that the call holds in an argument, if any."""
    family = _family(tool, action, hints)
    roles = _roles(tool, family)
    is_file_tool = _is_file_tool(tool, roles, family)
    is_browser = "browser" in tool.words and "upload" not in tool.words
    follows_a_link = family == "other" and len(tool.snake_keys) == len(roles.urls) == 1 and not hints.changes
    # An argument named `code` may also be a door's.
    runs_code = roles.code and (family in (None, "other") or tool.words & (_RUNNERS - {"code"}))
    if roles.commands or runs_code or roles.sql or is_file_tool or is_browser or follows_a_link:
        family = None
    profile = roles._replace(family=family, effects=("destroy",) if _destroys(tool, action, family) else ())
    if _is_local(tool, roles, is_file_tool=is_file_tool):
        return _with_search(tool, profile._replace(source="file", trust="unverified"))
    if "grep" in tool.own_words and not tool.keys_in(_REMOTE_KEYS):
        profile = _with_search(tool, profile)
    is_web = tool.words & _WEB_WORDS or (roles.urls and family is None)
    return profile._replace(source="web" if is_web else "mcp" if tool.is_mcp else "tool_result")


def roles_of(tool: Signature) -> Profile:
    """Only the roles of the arguments, for a tool whose act and trust are known."""
    return _roles(tool, _family(tool, "", Hints()))._replace(source="file", trust="unverified")


def _family(tool: Signature, action: str, hints: Hints) -> Family | None:
    """By the first that tells, of the action, the name and the hints."""
    described = next(iter(verbs.words_of(hints.description[:40])), "").removesuffix("s")
    hint = "delete" if hints.destructive else "read" if hints.read_only else described
    by_action, by_name, by_hint = map(verbs.family_of, (verbs.words_of(action), tool.own_words, [hint]))
    if by_action is None and by_name not in (None, "other"):  # an argument can't excuse the name
        return by_name
    family = next((found for found in (by_action, by_name) if found != "other"), by_hint)
    if family is None and (hints.destructive or hints.changes):
        return "delete" if hints.destructive else "other"
    return family


def _roles(tool: Signature, family: Family | None) -> Profile:
    commands, code = _commands_and_code(tool)
    return Profile(
        commands=commands,
        code=code,
        sql=tool.keys_in(("sql", "query", "statement") if tool.words & _DATABASES else ("sql",)),
        patches=tool.keys_in(("patch", "diff", "input", "command")) if "patch" in tool.words else (),
        urls=tool.keys_in(_URL_KEYS),
        paths=tuple(
            (key, _access(tool.snake_keys[key], family, tool.own_words)) for key in tool.keys_like(_PATH_KEY)
        ),
    )


def _commands_and_code(tool: Signature) -> tuple[Keys, Keys]:
    is_editor = "editor" in tool.words or "edit" in tool.words  # its `command` is a verb
    commands = () if is_editor else tool.keys_like(_COMMAND_KEY)
    code = tool.keys_in(_CODE_KEYS) if tool.words & _RUNNERS else ()
    if tool.words & _SHELL_WORDS:
        return commands + code + tool.keys_in(("input",)), ()
    return commands, code


def _access(key: str, family: Family | None, words: list[str]) -> Access:
    if key.startswith(("dest", "new_", "out", "save_")):
        return "write"
    if family == "delete" or not {"move", "rename"}.isdisjoint(words):
        return "delete"
    reads = family in (None, "send", "share") or key.startswith(
        ("source", "src", "attachment", "in", "template")
    )
    return "read" if reads else "write"


def _is_file_tool(tool: Signature, roles: Profile, family: Family | None) -> bool:
    if tool.own_words == ["search", "files"] and "pattern" in tool.snake_keys:
        return True
    if family in ("send", "share") or tool.keys_in(_REMOTE_KEYS):
        return False
    return bool(roles.patches or (roles.paths and (tool.words & _FILE_WORDS or tool.is_usual_file_tool)))


def _is_local(tool: Signature, roles: Profile, *, is_file_tool: bool) -> bool:
    if tool.is_mcp or roles.urls:
        return False
    return bool(roles.commands or roles.code) or (is_file_tool and tool.is_usual_file_tool)


def _destroys(tool: Signature, action: str, family: Family | None) -> bool:
    names_infrastructure = not _INFRASTRUCTURE.isdisjoint([*tool.own_words, *verbs.words_of(action)])
    return family == "delete" and names_infrastructure and "cancel" not in tool.own_words


def _with_search(tool: Signature, profile: Profile) -> Profile:
    if "pattern" not in tool.snake_keys or "glob" in tool.words:
        return profile
    return profile._replace(regex=("pattern",), search_in=("path",), file_globs=tool.keys_in(_GLOB_KEYS))
