"""What each tool is, from the policy, from its name, or from the shape of its arguments."""

import re
from collections.abc import Callable, Iterable, Mapping
from fnmatch import fnmatchcase
from typing import Any, get_args

import orjson

from openguardrails._util.recent import Recent
from openguardrails.contract import verbs
from openguardrails.contract.calls import Access, Hints, Keys, Profile, ToolCall
from openguardrails.contract.effects import Family
from openguardrails.contract.frozen import freeze
from openguardrails.policy.rules import ToolDeclaration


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
_LOCAL = Profile(source="file", trust="unverified")
_KNOWN: dict[str, Profile] = {
    name: profile
    for names, profile in {
        "clarify": _LOCAL._replace(answer="user_response"),
        "todo todo_list todo_write read_terminal close_terminal skills_list skill_view "
        "tool_search tool_describe think": _LOCAL,
        "session_search": _LOCAL._replace(source="retrieved"),
        "process process_manage": _LOCAL._replace(commands=("data",), process="session_id"),
        "write_stdin": _LOCAL._replace(commands=("chars",), process="session_id"),
        "computer_use": Profile(commands=("text",), source="web"),
        "memory skill_manage": _LOCAL._replace(effects=("persist",)),
        "cronjob cronjob_manage": _LOCAL._replace(effects=("persist",), family="send", targets=("deliver",)),
        "delegate_task task agent kanban_create": _LOCAL._replace(effects=("delegate",), source="model"),
        "text_to_speech": _LOCAL._replace(paths=(("output_path", "write"),)),
        "image_generate video_generate": _LOCAL,
    }.items()
    for name in names.split()
}
_LOCAL_FILE_TOOLS = _names(
    "read write edit multi_edit view glob grep ls patch apply_patch read_file write_file edit_file "
    "create_file delete_file move_file append_file search_files list_files "
    "list_dir list_directory notebook_edit str_replace_editor str_replace_based_edit_tool"
)
_MCP_NAME = re.compile(r"mcp__(.+?)__(.+)|mcp_()(.+)")


class Toolbox:
    def __init__(
        self,
        declared: Mapping[str, ToolDeclaration] | None = None,
        hints_of: Callable[[str], Hints | None] = lambda _: None,
    ) -> None:
        self._declared, self._hints_of = declared or {}, hints_of
        self._profiles: Recent[tuple[object, ...], Profile] = Recent(4096)

    def declaration(self, name: str) -> ToolDeclaration | None:
        globbed = (
            entry for pattern, entry in self._declared.items() if fnmatchcase(name.lower(), pattern.lower())
        )
        return self._declared.get(name) or next(globbed, None)

    def read_call(self, payload: Mapping[str, Any]) -> ToolCall:
        name, arguments = str(payload.get("name", "")), payload.get("arguments")
        if isinstance(arguments, str) and arguments.lstrip().startswith("{"):  # as OpenAI's API sends them
            try:
                arguments = freeze(orjson.loads(arguments))
            except orjson.JSONDecodeError:
                arguments = {"command": arguments}
        if not isinstance(arguments, dict):
            arguments = {} if arguments is None else {"command": arguments}
        return ToolCall(name, arguments, self.profile(name, arguments))

    def profile(self, name: str, arguments: Mapping[str, Any]) -> Profile:
        # Many tools hold their real verb in an argument.
        action = arguments.get("action") or arguments.get("operation") or arguments.get("method")
        if "path" in arguments and not action:
            action = arguments.get("command")
        action = action if isinstance(action, str) and action.isidentifier() and len(action) < 40 else ""
        hints = self._hints_of(name) or Hints()
        key = (name, action, hints, *arguments)
        profile = self._profiles.get(key)
        if profile is None:
            profile = self._infer(name, action, hints, arguments)
            if declaration := self.declaration(name):
                profile = _declare(profile, declaration)
            if len(name) + sum(map(len, arguments)) < 1024:
                self._profiles.put(key, profile)
        return profile

    def _infer(self, name: str, action: str, hints: Hints, keys: Iterable[str]) -> Profile:
        mcp = _MCP_NAME.fullmatch(name)
        own = verbs.words_of((mcp[2] or mcp[4]) if mcp else name)
        if not mcp and (known := _KNOWN.get("_".join(own))):
            return known._replace(presses_enter=action == "submit")
        words = {*own, *verbs.words_of(name)}
        snake = {key: "_".join(verbs.words_of(key)) for key in keys}

        def having(names: frozenset[str]) -> Keys:
            return tuple(key for key, plain in snake.items() if plain in names)

        first = next(iter(verbs.words_of(hints.description[:40])), "").removesuffix("s")
        destructive = hints.destructive
        hint = "delete" if destructive else "read" if hints.read_only else first
        phrases = verbs.words_of(action), own, [hint]
        families = [verbs.family_of(phrase) for phrase in phrases]
        if families[0] is None and families[1] not in (None, "other"):  # an argument can't excuse the name
            families = families[1:]
        family: Family | None = next((found for found in families if found != "other"), "other")
        family = "delete" if destructive and family is None else family

        is_editor = "editor" in words or "edit" in words
        commands = (
            () if is_editor else tuple(key for key, plain in snake.items() if _COMMAND_KEY.fullmatch(plain))
        )
        code = having(_CODE_KEYS) if words & _RUNNERS else ()
        if words & {"bash", "shell", "terminal", "powershell"}:
            commands, code = commands + code + having(_names("input")), ()
        sql = having(_names("sql query statement")) if words & _DATABASES else having(_names("sql"))
        patches = having(_names("patch diff input")) if "patch" in words else ()
        paths = tuple(
            (key, _access(snake[key], family, own)) for key in snake if _PATH_KEY.fullmatch(snake[key])
        )
        urls = having(_URL_KEYS)

        is_file_tool = bool(
            patches or (paths and (words & _FILE_WORDS or "_".join(own) in _LOCAL_FILE_TOOLS))
        )
        is_file_tool &= family not in ("send", "share") and not having(_names("repo owner bucket"))
        is_file_tool |= own == ["search", "files"] and "pattern" in snake
        is_browser = "browser" in words and not words & {"upload"}
        is_local = (
            not mcp
            and not urls
            and bool(commands or code or (is_file_tool and "_".join(own) in _LOCAL_FILE_TOOLS))
        )
        if commands or code or sql or is_file_tool or is_browser:
            family = None
        destroys = (
            family == "delete" and not _INFRASTRUCTURE.isdisjoint([*own, *phrases[0]]) and "cancel" not in own
        )
        is_web = bool(words & _WEB_WORDS or (urls and family is None))
        return Profile(
            commands,
            code,
            sql,
            patches,
            urls,
            paths,
            family,
            effects=("destroy",) if destroys else (),
            source="file" if is_local else "web" if is_web else "mcp" if mcp else "tool_result",
            trust="unverified" if is_local else "untrusted",
        )


def _access(key: str, family: Family | None, words: list[str]) -> Access:
    if key.startswith(("dest", "new_", "out", "save_")):
        return "write"
    if family == "delete" or not {"move", "rename"}.isdisjoint(words):
        return "delete"
    reads = family in (None, "send", "share") or key.startswith(
        ("source", "src", "attachment", "in", "template")
    )
    return "read" if reads else "write"


def _declare(profile: Profile, declared: ToolDeclaration) -> Profile:
    effects: list[Any] | None = declared.effects
    keys = declared.paths if declared.paths is not None else [key for key, _ in profile.paths]
    if effects is not None:
        accesses: list[Access] = [access for access in get_args(Access) if access in effects] or ["read"]
        outward = [e for e in effects if e in (*verbs.DOES, "credential") and not (e == "delete" and keys)]
        profile = profile._replace(
            paths=tuple((key, access) for key in keys for access in accesses),
            family=outward[0] if outward else "update" if "write" in effects and not keys else None,
            effects=tuple(
                e for e in effects if e in ("destroy", "publish", "configure", "persist", "delegate")
            ),
        )
    elif declared.paths is not None:
        profile = profile._replace(paths=tuple((key, access) for key in keys for access in ("read", "write")))
    if declared.commands is not None:
        profile = profile._replace(commands=tuple(declared.commands))
    if declared.targets is not None:
        profile = profile._replace(targets=tuple(declared.targets), family=profile.family or "other")
    if declared.trust:
        profile = profile._replace(trust=declared.trust, trust_is_declared=True)
    return profile
