"""A line may be typed into a process in pieces, and is judged whole."""

from typing import Any

from openguardrails import limits
from openguardrails.recent import Recent


class TypedInput:
    def __init__(self) -> None:
        self._unfinished: Recent[str, str] = Recent(limits.SESSIONS_IN_MEMORY)

    def whole(self, tool: str, args: Any) -> Any:
        """The arguments, with what was typed before them on the same line."""
        before = self._unfinished.get(str(args.get("session_id"))) if _types(tool, args) else ""
        return args | {"data": f"{before}{args.get('data') or ''}"} if before else args

    def sent(self, tool: str, whole: Any) -> None:
        if _types(tool, whole):
            line = str(whole.get("data") or "") + ("\n" if whole["action"] == "submit" else "")
            is_finished = line.endswith(("\n", "\r", "\x03")) and not line.endswith("\\\n")
            self._unfinished.put(str(whole.get("session_id")), "" if is_finished else line)


def _types(tool: str, args: Any) -> bool:
    return tool.startswith("process") and isinstance(args, dict) and args.get("action") in ("write", "submit")
