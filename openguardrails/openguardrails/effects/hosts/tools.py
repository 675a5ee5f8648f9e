"""The hosts' own tools. Where several hosts have a tool of one name, a call gets the roles of them all."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping
from functools import cache, lru_cache
from typing import TYPE_CHECKING, Any, NamedTuple

from openguardrails.contract.calls import Access, Kept, Keys, Profile
from openguardrails.contract.provenance import Source, Trust
from openguardrails.effects.hosts import catalog

if TYPE_CHECKING:
    from openguardrails.effects.hosts.format import Result, Tool

ROLES = """commands code sql patches urls urls_in_text reads writes deletes regex search_in file_globs workdir
    job_scripts text""".split()
_RESULTS: dict[Result, tuple[Source, Trust]] = {
    "local": ("file", "unverified"),
    "model": ("model", "unverified"),
    "history": ("retrieved", "unverified"),
    "web": ("web", "untrusted"),
    "external": ("tool_result", "untrusted"),
}
_TESTED_CHARS = 400


class HostTool(NamedTuple):
    """One entry of a host's profile."""

    entry: Tool
    shell_keeps: list[Kept]

    def arguments(self) -> set[str]:
        """Those that the entry accounts for."""
        entry: Mapping[str, Any] = self.entry
        return {key for role in ROLES for key in entry.get(role, ())} | {entry.get("process", "")} - {""}

    def covers(self, arguments: Mapping[str, Any]) -> bool:
        """An application may have a tool of the same name, which its arguments give away."""
        listed = self.arguments()
        return (not listed or not listed.isdisjoint(arguments)) and self.meets_conditions(arguments)

    def meets_conditions(self, arguments: Mapping[str, Any]) -> bool:
        for key, pattern in self.entry.get("when", {}).items():
            value = arguments.get(key)
            if not re.fullmatch(pattern, "" if value is None else str(value)[:_TESTED_CHARS], re.DOTALL):
                return False
        return True

    def profile(self) -> Profile:
        entry = self.entry
        accesses: dict[Access, list[str]] = {
            "read": entry.get("reads", []) + entry.get("search_in", []),
            "write": entry.get("writes", []),
            "delete": entry.get("deletes", []),
        }
        source, trust = _RESULTS[entry.get("result", "local")]
        profile = Profile(
            commands=tuple(entry.get("commands", ())),
            code=tuple(entry.get("code", ())),
            sql=tuple(entry.get("sql", ())),
            patches=tuple(entry.get("patches", ())),
            urls=tuple(entry.get("urls", ())),
            urls_in_text=tuple(entry.get("urls_in_text", ())),
            paths=tuple((key, access) for access, keys in accesses.items() for key in keys),
            regex=tuple(entry.get("regex", ())),
            search_in=tuple(entry.get("search_in", ())),
            file_globs=tuple(entry.get("file_globs", ())),
            workdir=tuple(entry.get("workdir", ())),
            job_scripts=tuple(entry.get("job_scripts", ())),
            job_folder=entry.get("job_folder", ""),
            language=entry.get("language", ""),
            family=entry.get("act"),
            targets=tuple(entry["targets"]) if "targets" in entry else None,
            effects=tuple(entry.get("effects", ())),
            source=source,
            trust=trust,
            process=entry.get("process", ""),
            presses_enter=entry.get("presses_enter", False),
            answer=entry.get("answer", ""),
            no_answer=entry.get("no_answer", ""),
            nested_answers=tuple(entry.get("nested_answers", ())),
        )
        starts_a_shell = profile.commands and not profile.process
        return profile._replace(shell_keeps=tuple(self.shell_keeps)) if starts_a_shell else profile


@cache
def _by_name() -> dict[str, list[HostTool]]:
    tools: dict[str, list[HostTool]] = {}
    for host in catalog.profiles().values():
        bookkeeping: Tool = {"names": host.get("bookkeeping", [])}
        for entry in (bookkeeping, *host.get("tools", ())):
            tool = HostTool(entry, host.get("shell_keeps", []))
            for prefix in ("", *host.get("tool_prefixes", ())):
                for name in entry["names"]:
                    tools.setdefault(prefix + name, []).append(tool)
    return tools


def covering(name: str, arguments: Mapping[str, Any]) -> list[HostTool]:
    return [tool for tool in _by_name().get(name, ()) if tool.covers(arguments)]


@lru_cache(maxsize=1024)
def conditional(name: str) -> list[HostTool]:
    """The entries for a tool that depend on the value of an argument."""
    return [tool for tool in _by_name().get(name, ()) if "when" in tool.entry]


def joined(profiles: list[Profile]) -> Profile:
    """Every role that any of them gives, and the least trust."""
    fields: dict[str, Any] = {}
    for name in Profile._fields:
        values = [getattr(profile, name) for profile in profiles]
        given = [value for value in values if value]
        is_list = bool(given) and isinstance(given[0], tuple)
        fields[name] = _union(given) if is_list else next(iter(given), values[0])
    least_trusted = max(
        profiles, key=lambda profile: (profile.trust == "untrusted", profile.source != "file")
    )
    return Profile(**fields)._replace(
        source=least_trusted.source, trust=least_trusted.trust, shell_keeps=_kept_by(profiles)
    )


def _union(lists: Iterable[Keys]) -> Keys:
    return tuple(dict.fromkeys(key for keys in lists for key in keys))


def _kept_by(profiles: list[Profile]) -> tuple[Kept, ...]:
    """A variable that may not last is judged both ways, so it counts as kept only if every shell keeps it."""
    shells = [profile.shell_keeps for profile in profiles if profile.commands] or [Profile().shell_keeps]
    kept = dict.fromkeys(what for keeps in shells for what in keeps)
    return tuple(what for what in kept if what == "folder" or all(what in keeps for keeps in shells))
