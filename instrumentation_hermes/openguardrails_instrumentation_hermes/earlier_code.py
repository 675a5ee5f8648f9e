"""The Python that has already run where a call's code will run, and whose names that code can use."""

import os
from collections.abc import Sequence

from openguardrails._util.recent import Recent
from openguardrails.contract import limits
from openguardrails_instrumentation_hermes import host
from openguardrails_instrumentation_hermes.bridge import Call

_KEPT_CHARS = 1 << 20  # for each conversation


class EarlierCode:
    """From 0.21, `execute_code` has a kernel that lasts as long as Hermes does. So its code is kept in memory."""

    def __init__(self) -> None:
        self._by_owner: Recent[str, tuple[str, ...]] = Recent(limits.SESSIONS_IN_MEMORY)

    def of(self, tool: str, task_id: str) -> Sequence[str]:
        if tool == "browser_exec" and (path := browser_helpers(task_id)):
            from openguardrails.effects.disk import script_text

            return [script_text(path) or ""]
        return self._by_owner.get(owner) or () if (owner := _kernel_owner(tool, task_id)) else ()

    def note(self, call: Call) -> None:
        """The call has run."""
        if owner := _kernel_owner(call.action.tool, call.task_id):
            cells = [*(self._by_owner.get(owner) or ()), str(call.action.arguments.get("code"))]
            while sum(map(len, cells)) > _KEPT_CHARS:
                cells.remove(max(cells, key=len))  # data, more likely than the imports that everything needs
            self._by_owner.put(owner, tuple(cells))


def browser_helpers(task_id: str) -> str | None:
    """The agent's own file that the browser's harness runs before each call, if there is one."""
    tool = host.loaded("tools.browser_use_cli")
    path = (
        os.path.join(folder, "agent_helpers.py") if tool and (folder := tool._workspace_dir(task_id)) else ""
    )
    return path if os.path.exists(path) else None


def _kernel_owner(tool: str, task_id: str) -> str | None:
    kernels = host.loaded("tools.code_kernel") if tool == "execute_code" else None
    return f"kernel:{kernels._resolve_owner(task_id)}" if kernels else None
