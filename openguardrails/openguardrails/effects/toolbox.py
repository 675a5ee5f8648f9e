"""What each tool is, from the policy, from the hosts' profiles, or by inference."""

from collections.abc import Callable, Mapping
from fnmatch import fnmatchcase
from typing import Any, get_args

import orjson

from openguardrails._util.recent import Recent
from openguardrails.contract import verbs
from openguardrails.contract.calls import Access, Hints, Profile, ToolCall
from openguardrails.contract.frozen import FrozenDict, freeze
from openguardrails.effects.hosts import tools as host_tools
from openguardrails.effects.inference import Signature, infer, roles_of
from openguardrails.policy.rules import ToolDeclaration


class Toolbox:
    def __init__(
        self,
        declared: Mapping[str, ToolDeclaration] | None = None,
        hints_of: Callable[[str], Hints | None] = lambda _: None,
    ) -> None:
        self._declared, self._hints_of = declared or {}, hints_of
        self._profiles: Recent[tuple[object, ...], Profile] = Recent(4096)
        self._last: tuple[object, ToolCall] | None = None

    def declaration(self, name: str) -> ToolDeclaration | None:
        globbed = (
            entry for pattern, entry in self._declared.items() if fnmatchcase(name.lower(), pattern.lower())
        )
        return self._declared.get(name) or next(globbed, None)

    def read_call(self, payload: Mapping[str, Any]) -> ToolCall:
        """Several steps of one judgement ask about the same read-only payload, so the last answer is kept."""
        last = self._last
        if not (last and last[0] is payload and type(payload) is FrozenDict):
            self._last = last = payload, self._read_call(payload)
        return last[1]

    def _read_call(self, payload: Mapping[str, Any]) -> ToolCall:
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
        conditional = host_tools.conditional(name[:100])
        met = tuple(tool.meets_conditions(arguments) for tool in conditional) if conditional else ()
        key = (name, action, met, *arguments)
        if profile := self._profiles.get(key):  # a host's own tool, whose hints need not be fetched
            return profile
        hints = self._hints_of(name) or Hints()
        if profile := self._profiles.get((hints, *key)):
            return profile
        profile, is_inferred = _recognise(name, arguments, action, hints)
        if declaration := self.declaration(name):
            profile = _declare(profile, declaration)
        if len(name) + sum(map(len, arguments)) < 1024:
            self._profiles.put((hints, *key) if is_inferred else key, profile)
        return profile


def _recognise(name: str, arguments: Mapping[str, Any], action: str, hints: Hints) -> tuple[Profile, bool]:
    """The profile, and whether any of it was inferred. A host's speaks only for the arguments that it lists."""
    known = host_tools.covering(name, arguments)
    if not known:
        return infer(Signature(name, arguments), action, hints), True
    listed = {key for tool in known for key in tool.arguments()}
    rest = Signature(name, (key for key in arguments if key not in listed))
    profiles = [tool.profile() for tool in known]
    if rest.points_elsewhere:  # perhaps an application's tool of the same name
        profiles.append(infer(Signature(name, arguments), action, hints))
    else:
        profiles.append(roles_of(rest))
    return host_tools.joined(profiles), rest.points_elsewhere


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
