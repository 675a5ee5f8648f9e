"""Every host's profile, and what is true of them together. No host needs naming: all of them apply."""

from __future__ import annotations

from collections.abc import Mapping
from fnmatch import fnmatchcase
from functools import cache
from typing import TYPE_CHECKING, Literal

from openguardrails.contract import data_files
from openguardrails_policies import HOSTS

if TYPE_CHECKING:
    from openguardrails.effects.hosts.format import Host, Program, Python, PythonRole

FileKind = Literal["settings", "loads_guard", "startup", "secrets", "state", "standing_orders", "drafts"]


@cache
def profiles() -> Mapping[str, Host]:
    return {path.stem: data_files.read(path) for path in sorted(HOSTS.iterdir()) if path.suffix == ".json"}


@cache
def files(kind: FileKind) -> tuple[str, ...]:
    """The globs for one kind of file, with those for the copies in a host's other profiles."""
    globs = []
    for host in profiles().values():
        listed = host.get("files", {})
        own = listed.get(kind, [])
        globs += own
        for folder, copies in listed.get("profiles", {}).items():
            globs += [copies + glob.removeprefix(folder) for glob in own if glob.startswith(f"{folder}/")]
    return tuple(dict.fromkeys(globs))


@cache
def home_variables() -> Mapping[str, str]:
    """Each variable that moves a host's files, with the folder that it replaces."""
    return {
        name: folder
        for host in profiles().values()
        for name, folder in host.get("home_variables", {}).items()
    }


def project_folders() -> list[str]:
    """The folders in which a project keeps a host's settings."""
    return sorted({glob.split("/")[1] for glob in files("startup") if glob.startswith("**/")})


@cache
def settings_names() -> list[str]:
    """The usual names of the files that can switch a host's hooks off."""
    names = (glob.rpartition("/")[2] for glob in files("settings"))
    return list(dict.fromkeys(name for name in names if "." in name[1:] and "*" not in name))


def programs() -> list[Program]:
    return [host["program"] for host in profiles().values() if "program" in host]


def program_in_package(path: str) -> str | None:
    """The host's program, if this is the name of its package or a file of that package."""
    name = path.rpartition("node_modules/")[2] + "/"
    return next((program for package, program in _packages() if name.startswith(package)), None)


@cache
def _packages() -> list[tuple[str, str]]:
    return [
        (f"{name}/", program["names"][0]) for program in programs() for name in program.get("packages", ())
    ]


def in_python() -> dict[str, Python]:
    """The hosts that share the guard's Python environment, by the name of their program."""
    return {host["program"]["names"][0]: host["python"] for host in profiles().values() if "python" in host}


def program_of_module(module: str) -> str | None:
    """The host's program that `python -m MODULE` starts."""
    return next((program for program, python in in_python().items() if python["main"] == module), None)


def python_controls() -> tuple[str, ...]:
    """The modules that can approve a call or change a host's settings."""
    return tuple(module for python in in_python().values() for module in python["controls"])


def python_functions(role: PythonRole) -> tuple[str, ...]:
    """The functions through which code uses a host's tools."""
    functions = (python["functions"] for python in in_python().values())
    return tuple(name for listed in functions for name in listed if listed[name] == role)


@cache
def tools_that_search_hidden_files() -> frozenset[str]:
    tools = (tool for host in profiles().values() for tool in host.get("tools", ()))
    return frozenset(name for tool in tools if tool.get("searches_hidden_files") for name in tool["names"])


def switch_settings() -> list[str]:
    return [pattern for host in profiles().values() for pattern in host.get("switch_settings", ())]


def host_masks() -> list[str]:
    """Regexes for what hosts put in place of a secret, before the guard sees a result."""
    return [mask for host in profiles().values() for mask in host.get("masks", ())]


def hosts_with_a_model() -> list[str]:
    """The hosts whose own model a judge can use."""
    return [name for name, host in profiles().items() if host.get("lends_model")]


def without_draft(path: str) -> str:
    """The folder in place of a file that a host's tool writes first, under a random name."""
    folder, _, name = path.rpartition("/")
    return folder if any(fnmatchcase(name, glob.removeprefix("**/")) for glob in files("drafts")) else path
