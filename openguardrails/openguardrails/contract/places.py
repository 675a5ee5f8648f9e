"""What a detector may ask about the machine where an action happens."""

from collections.abc import Sequence
from typing import Protocol

from openguardrails.contract.effects import Place


class Places(Protocol):
    """The landmarks of one machine. A detector gets it as `event.places`."""

    local: bool  # whether its disk is ours to look at
    home: str
    workspace: str | None  # None if the session started in a home or system folder

    def of(self, path: str) -> Place:
        """What kind of place an absolute path is."""

    def set_apart(self, folder: str, names: Sequence[str]) -> set[str]:
        """Those of a folder's entries that may have a place of their own. All the others share one."""

    def anchor(self, entry: str) -> str:
        """A policy's path or glob, made absolute."""

    def spellings(self, entry: str) -> tuple[str, ...]:
        """An anchored entry as written, and with its links followed."""

    def project_of(self, path: str) -> str | None:
        """The git working tree that holds the path."""

    def is_vital(self, path: str) -> bool:
        """Whether losing this folder wrecks the machine or a home."""

    def is_scratch(self, folder: str) -> bool:
        """Whether this is a folder in a temp folder, and neither the workspace nor a project beside it."""

    def holds_workspace(self, path: str) -> bool: ...

    def holds_guard(self, path: str, *, recursive: bool = False) -> bool:
        """Whether changing this path or glob changes one of the guard's own files."""

    def is_host_setting(self, path: str) -> bool:
        """Whether the file can switch a host's hooks off. It may be a credential store as well."""

    def holds_host_state(self, path: str, *, recursive: bool = False) -> bool:
        """Whether this path or glob is some of a host's history, memory or jobs, or if recursive holds some."""

    def holds_standing_orders(self, path: str) -> bool:
        """Whether later sessions of some host will obey what the file says."""

    def runs_by_itself(self, path: str) -> bool:
        """Whether an editor, an agent or a build server runs what the file says, without being asked."""

    def host_folder(self, variable: str) -> str | None:
        """The folder that a variable stands for, if it is one that moves a host's files."""

    def credential_stores(self) -> list[str]: ...

    def credentials_under(self, folder: str) -> bool: ...
