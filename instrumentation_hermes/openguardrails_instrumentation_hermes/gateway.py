"""The gateway altitude: what goes to the model and what comes back. Each message is judged once."""

from collections.abc import Callable
from typing import Any

from openguardrails import OGRError, Session, Verdict, edits, limits
from openguardrails.recent import Recent
from openguardrails_instrumentation_hermes import actions, host, messages, shapes
from openguardrails_instrumentation_hermes.bridge import Bridge, log

_TOOLS = 4096


class Gateway:
    def __init__(self, bridge: Bridge) -> None:
        self._bridge = bridge
        self._edits: Recent[str, dict[str, str]] = Recent(4 * limits.SESSIONS_IN_MEMORY)  # by session
        self._latest: Recent[str, str] = Recent(4 * limits.SESSIONS_IN_MEMORY)
        self._children: Recent[str, bool] = Recent(4 * limits.SESSIONS_IN_MEMORY)
        self._definitions: Recent[str, tuple[dict[str, Any], Verdict]] = Recent(_TOOLS)
        self._servers: Recent[str, Verdict] = Recent(_TOOLS)
        self._answered: Recent[str, bool] = Recent(limits.SESSIONS_IN_MEMORY)
        self._unread: Recent[str, list[Any]] = Recent(4 * limits.SESSIONS_IN_MEMORY)

    def subagent_start(self, parent_session_id: str = "", child_session_id: str = "", **_: Any) -> None:
        self._children.put(child_session_id, True)
        try:
            self._bridge.session(child_session_id).inherit(
                self._bridge.session(parent_session_id).id, subagent=True
            )
        except Exception as error:  # its labels would start clean
            self._bridge.fault = error
            log.error(actions.fault(error))

    def pre_llm_call(self, user_message: Any = "", conversation_history: Any = (), **ids: Any) -> None:
        key = ids.get("session_id") or ""
        self._unread.put(
            key, [*self._unread.get(key, ()), (messages.text_of(user_message), conversation_history)][-16:]
        )
        try:
            self.catch_up(self._bridge.session(key, ids.get("task_id")), key)
        except Exception as error:  # tool calls are blocked meanwhile, and they try again
            log.error(actions.fault(error))

    def pre_api_request(self, user_message: Any = "", **ids: Any) -> None:
        """Stands in for `pre_llm_call` where that didn't fire."""
        if self._latest.get(ids.get("session_id") or "") is None and user_message:
            self.pre_llm_call(user_message, (), session_id=ids.get("session_id"), task_id=ids.get("task_id"))

    def catch_up(self, session: Session, key: str) -> None:
        """Judge the turns that are waiting."""
        waiting = self._unread.get(key)
        while waiting:
            text, history = waiting[0]
            if self._edits.get(session.id) is None:
                self._resume(session, [m for m in history or () if isinstance(m, dict)][:-1])
            self._message(session, text)
            self._latest.put(key, text[:80])
            del waiting[0]

    def llm_request(self, request: dict[str, Any], **ids: Any) -> dict[str, Any] | None:
        try:
            session = self._bridge.session(ids.get("session_id"), ids.get("task_id"))
            changes = self._edits.get(session.labels.session) or self._edits.get(session.id)
            tools = request.get("tools") or []
            kept = [tool for tool in tools if not self._withholds(session, tool.get("function", tool))]
        except Exception as error:  # the person can still talk to the agent, which can't act
            log.error(actions.fault(error))
            return None
        for holder, name in shapes.user_texts(request) if changes else ():
            for old, new in (changes or {}).items():
                holder[name] = holder[name].replace(old, new)
        if len(kept) < len(tools):
            request["tools"] = kept
        return {"request": request} if changes or len(kept) < len(tools) else None

    def llm_execution(self, request: Any, next_call: Callable[[Any], Any], **ids: Any) -> Any:
        response = next_call(request)
        try:
            session = self._bridge.session(ids.get("session_id"), ids.get("task_id"))
            self._answered.put(ids.get("api_request_id") or "", True)
            _enforce_reply(session, response)
        except Exception as error:
            log.error(actions.fault(error))
        return response

    def post_api_request(self, assistant_message: Any = None, **ids: Any) -> None:
        """Records a reply that the middleware didn't see."""
        try:
            text = (
                assistant_message.get("content")
                if isinstance(assistant_message, dict)
                else getattr(assistant_message, "content", assistant_message)
            )
            if not self._answered.pop(ids.get("api_request_id") or "") and text:
                self._bridge.session(ids.get("session_id"), ids.get("task_id")).model_output(
                    messages.text_of(text)
                )
        except Exception as error:
            log.error(actions.fault(error))

    def doubt_about(self, session: Session, tool: str) -> Verdict | None:
        """A stop that a tool's definition has earned, and that each call to it inherits."""
        self.catch_up(session, session.id)
        if not tool.startswith("mcp_"):
            return None
        if schema := host.tool_schema(tool):  # a deferred tool is never in a request
            self._withholds(session, schema | {"name": tool})
        known = self._definitions.get(tool)
        return known[1] if known and known[1].stops else None

    def accept(self, session: Session, tool: str) -> None:
        """The person approved a call, so a changed definition is now the known one."""
        if (known := self._definitions.get(tool)) and known[1].stops:
            self._definitions.put(tool, (known[0], session.tool_register(**known[0], pin="this")))

    def _withholds(self, session: Session, tool: dict[str, Any]) -> bool:
        name = str(tool.get("name", ""))
        schema = tool.get("parameters") or tool.get("input_schema")
        definition: dict[str, Any] = {
            "name": name,
            "description": tool.get("description") or "",
            "parameters": schema,
        }
        known = self._definitions.get(name)
        if known is None or known[0] != definition or "guard-fault" in known[1].rules:
            is_foreign = name.startswith("mcp_")
            verdict = session.tool_register(**definition, pin="first" if is_foreign else "none")
            if is_foreign:
                server = name.removeprefix("mcp__").partition("__")[0]
                connection = self._servers.get(server) or session.mcp_connect(server)
                self._servers.put(server, connection)
                verdict = connection if connection.stops else verdict
            if verdict.decision == "block":
                log.error("OpenGuardrails withholds the tool %r: %s", name, verdict.explain())
            self._definitions.put(name, known := (definition, verdict))
        if known[1].decision in ("redact", "modify"):
            try:
                edited = edits.apply(known[1], {"description": definition["description"], "schema": schema})
            except OGRError:
                return True
            tool |= {
                "description": edited["description"],
                "parameters" if "parameters" in tool else "input_schema": edited["schema"],
            }
        return known[1].decision == "block"

    def _resume(self, session: Session, history: list[dict[str, Any]]) -> None:
        """A conversation that is new to this process. Hermes stored its messages as they were before our edits."""
        unlabelled = not session.labels.stored
        self._edits.put(session.id, {})
        for message in history:
            text = messages.text_of(message.get("content"))
            if message.get("role") == "user":
                self._message(session, text, learn=unlabelled)
            elif message.get("role") == "tool" and unlabelled:
                session.tool_result(
                    str(message.get("name") or message.get("tool_name") or "unknown"), {}, text
                )

    def _message(self, session: Session, text: str, *, learn: bool = True) -> None:
        changes = self._edits.get(session.id) or {}
        for piece in messages.split(text):
            if self._children.get(session.id) and piece.trust == "trusted":
                continue  # a goal that the parent model wrote, and that was judged as its tool call
            key = "text" if piece.trust == "trusted" else "result"
            if not learn:
                verdict = session.observe("user_input" if key == "text" else "tool_result", {key: piece.text})
            elif key == "text":
                verdict = session.user_input(piece.text)
            else:
                verdict = session.content(piece.text, piece.ref, trust=piece.trust)
            if piece.ref == "a skill" and (skill := session.skill_load("invoked", piece.text)).stops:
                verdict = skill
            if "guard-fault" in verdict.rules:
                raise OGRError(verdict.explain())
            if verdict.decision != "allow":
                changes[piece.text] = _enforced(verdict, key, piece.text, "message")
        self._edits.put(session.id, changes)


def _enforced(verdict: Verdict, key: str, text: str, what: str) -> str:
    """The text as it may go on."""
    try:
        if verdict.stops:
            raise OGRError(verdict.explain())
        return text if verdict.decision == "allow" else str(edits.apply(verdict, {key: text})[key])
    except OGRError as error:
        return actions.withheld(what, str(error))


def _enforce_reply(session: Session, response: Any) -> None:
    text = shapes.reply_text(response)
    verdict = session.model_output(text, shapes.tool_calls(response))
    if verdict.decision != "allow":
        shapes.replace_reply(
            response, _enforced(verdict, "text", text, "reply"), keep_tool_calls=not verdict.stops
        )
