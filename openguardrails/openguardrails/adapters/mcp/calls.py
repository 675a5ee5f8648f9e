"""Take a call from the client's request, by way of the guard and the person, to its screened result."""

import json
import logging
import re
import time
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any, NamedTuple

from openguardrails._util.recent import Recent
from openguardrails.adapters.mcp import elicitation, results
from openguardrails.adapters.mcp.arguments import unambiguous
from openguardrails.adapters.mcp.catalog import Catalog, Tool
from openguardrails.adapters.mcp.elicitation import Answer
from openguardrails.adapters.mcp.messages import (
    CONTENT_KEYS,
    INVALID_PARAMS,
    Message,
    Unreadable,
    member,
    notification,
    said_of_client,
    stated_version,
)
from openguardrails.adapters.mcp.peers import Client
from openguardrails.adapters.mcp.servers import Server
from openguardrails.adapters.mcp.sessions import Sessions
from openguardrails.agent import asked_above, wording
from openguardrails.agent.actions import Action
from openguardrails.agent.questions import Approval, Question
from openguardrails.contract import limits
from openguardrails.contract.wire import new_id

log = logging.getLogger("openguardrails")
METHODS = ("tools/call", "resources/read", "prompts/get")
_QUESTION = "ogr-question"
_ROUND_KEYS = ("requestState", "inputResponses")
_OWN_SCHEME = re.compile(r"(?i)(?!file:|https?:)[a-z][a-z\d+.-]+:")  # it names no file and no host

Forward = Callable[[Message, Message, Callable[[Message], Message]], None]


class Call(NamedTuple):
    action: Action
    tool: Tool | None  # as it was defined when the call was judged
    params: Mapping[str, Any]  # as the client first sent them
    judged: float  # by the monotonic clock


class Calls:
    """`forward` takes a request, the parameters to send it with, and what turns the reply into our own."""

    def __init__(
        self, server: Server, sessions: Sessions, catalog: Catalog, client: Client, forward: Forward
    ) -> None:
        self._server, self._sessions, self._catalog = server, sessions, catalog
        self._client, self._forward = client, forward
        self.capabilities: Mapping[str, Any] = {}  # the client's, from the handshake
        self._to_be_repeated: Recent[str, Call] = Recent(limits.MCP_OPEN_CALLS)
        self._tasks: Recent[str, Call] = Recent(limits.MCP_OPEN_CALLS)

    def start(self, request: Message) -> None:
        params = member(request, "params")
        if not params.keys().isdisjoint(_ROUND_KEYS):
            call = self._to_be_repeated.pop(_identity(request, params.get("requestState")))
            if call and call.action.question:
                self._answered(request, call, member(params, "inputResponses", _QUESTION))
                return
            if call:  # it was allowed, and the server wanted more input
                self._run(request, call, params)
                return
            if str(params.get("requestState")).startswith(_QUESTION):  # an answer to what we never asked
                params = _first_round(params)
        self._with_definition(request, partial(self._judge, request, params))

    def task_state(self, body: Message) -> Message:
        """What the server says of a task. Once it has ended, that holds the call's result or its error."""
        ends = {key: dict(member(body, key)) for key in ("result", "error") if key in body}
        shown = results.in_progress({key: value for key, value in body.items() if key not in ends})
        if body.get("status") == "failed" and isinstance(why := body.get("statusMessage"), str):
            shown = shown | {
                "statusMessage": self._sessions.current().screen(self._server.tool("tasks/get"), {}, why)
            }
        for key, end in ends.items():
            seen = self._screened(self._tasks.get(str(body.get("taskId"))), end)
            note = (
                results.tool_error(str(seen))
                if key == "result"
                else {"code": end.get("code"), "message": seen}
            )
            shown = shown | {key: seen if isinstance(seen, dict) else note}
        return shown

    def reply(self, request: Message, reply: Message, call: Call | None = None) -> Message:
        """Any reply that the agent may read."""
        if request["method"] == "tasks/result":
            call = self._tasks.get(str(member(request, "params").get("taskId")))
        key = "result" if "result" in reply else "error"
        shown = self._screened(call, reply[key], request["method"])
        return {key: shown} if isinstance(shown, dict) else results.refusal(request, shown)

    def _with_definition(self, request: Message, then: Callable[[], None]) -> None:
        """Go on once the tool's present definition is known, or known to be missing."""

        def listed(error: Exception | None) -> None:
            with self._client.failing(request):
                if error:
                    raise error
                if self._client.is_waiting_for(request):
                    then()

        if request["method"] == "tools/call" and not self._catalog.tool(
            _text(member(request, "params"), "name")
        ):
            self._catalog.fetch_tools(request, listed)
        else:
            then()

    def _judge(self, request: Message, params: Mapping[str, Any]) -> None:
        tool, name = None, request["method"]
        if name == "tools/call":
            name = params["name"]
            if not (tool := self._catalog.tool(name)):
                raise Unreadable(f"the server lists no tool named {name!r}", INVALID_PARAMS)
            if tool.verdict.stops:
                tool = self._catalog.judge_again(name)
            arguments = unambiguous(params.get("arguments"), tool.definition.get("inputSchema"))
        elif name == "resources/read":
            uri = _text(params, "uri")
            arguments = {"resource" if _OWN_SCHEME.match(uri) else "uri": uri}
        else:
            arguments = {
                "name": _text(params, "name"),
                "arguments": unambiguous(params.get("arguments"), None),
            }
        action = self._sessions.current().prepare(self._server.tool(name), arguments)
        if action.question and asked_above.take(
            action.session.guard.store, name, arguments, action.question.rules
        ):
            action.finish(Approval(is_earlier=True))
        call = Call(action, tool, params, time.monotonic())
        stated = said_of_client(request, "clientCapabilities", "capabilities")
        can_ask = elicitation.is_offered(stated if stated_version(request) else self.capabilities)
        if call.action.question and can_ask:
            self._ask(request, call, call.action.question)
        else:
            self._finish(request, call, Answer())

    def _ask(self, request: Message, call: Call, question: Question) -> None:
        form = elicitation.form(question)
        if stated_version(request):  # the client asks, and then sends the call again
            state = f"{_QUESTION}-{new_id()}"
            self._to_be_repeated.put(_identity(request, state), call)
            asked = {_QUESTION: {"method": elicitation.METHOD, "params": form}}
            result = {"resultType": "input_required", "inputRequests": asked, "requestState": state}
            self._client.answer(request, {"result": result})
            return

        def answered(reply: Message) -> None:
            with self._client.failing(request):
                self._answered(request, call, member(reply, "result"))

        def withdraw(_: Message) -> None:
            self._client.forget(id)
            self._client.send(notification("notifications/cancelled", requestId=id))
            self._finish(request, call, Answer())

        self._client.if_cancelled(request, withdraw)
        id = self._client.request(elicitation.METHOD, form, answered)

    def _answered(self, request: Message, call: Call, result: Mapping[str, Any]) -> None:
        """A yes also accepts the tool's definition, so it holds only for the one that was asked about."""
        answer = elicitation.answer_in(result, time.monotonic() - call.judged)

        def approve() -> None:
            now = call.tool and self._catalog.tool(call.params["name"])
            if call.tool and not (now and now.definition == call.tool.definition):
                call.action.finish(False)
                self._judge(request, call.params)
            else:
                self._finish(request, call, answer)

        if answer.reply:
            self._with_definition(request, approve)
        else:
            self._finish(request, call, answer)

    def _finish(self, request: Message, call: Call, answer: Answer) -> None:
        outcome = call.action.finish(answer.reply)
        if not outcome.allowed:
            for_person = wording.how_to_release(outcome.hold_id) if outcome.hold_id else ""
            log.warning(
                "%s: %s", call.action.tool, " ".join([*outcome.verdict.concerns(), for_person]).strip()
            )
            message = wording.denied(outcome.verdict) if answer.was_declined else outcome.message
            self._client.answer(request, results.refusal(request, message, for_person))
            return
        if call.tool and call.tool.verdict.stops:
            is_accepted = not self._catalog.judge_again(call.params["name"]).verdict.stops
            if is_accepted and not stated_version(request):  # so that the client fetches its description
                self._client.send(notification("notifications/tools/list_changed"))
        latest = {key: value for key, value in member(request, "params").items() if key == "_meta"}
        self._run(request, call, {**call.params, **latest})

    def _run(self, request: Message, call: Call, params: Mapping[str, Any]) -> None:
        def returned(reply: Message) -> Message:
            result = dict(member(reply, "result"))
            is_final = not result.keys().isdisjoint(CONTENT_KEYS)
            task = member(result, "task") or result
            if result.get("resultType") == "input_required" and not is_final:
                self._to_be_repeated.put(_identity(request, result.get("requestState")), call)
                return {"result": results.in_progress(result)}
            if "taskId" in task and not is_final:
                self._tasks.put(str(task["taskId"]), call)
                return (
                    {"result": self.task_state(result)} if "result" in result else self.reply(request, reply)
                )
            return self.reply(request, reply, call)

        arguments = call.action.arguments
        if request["method"] == "tools/call":
            arguments = {"arguments": arguments} if arguments or "arguments" in params else {}
        elif request["method"] == "resources/read":
            arguments = {"uri": arguments.get("uri", arguments.get("resource"))}
        self._forward(request, {**params, **arguments}, returned)

    def _screened(self, call: Call | None, body: Message, method: str = "tasks/result") -> Message | str:
        if call is None:
            return results.screened(self._sessions.current(), self._server.tool(method), {}, body)
        call.action.has_ended()
        shown = results.screened(self._sessions.current(), call.action.tool, call.action.arguments, body)
        schema = call.tool and call.tool.definition.get("outputSchema")
        return results.fitted(shown, body, schema) if isinstance(shown, dict) else shown


def _text(params: Mapping[str, Any], key: str) -> str:
    if not isinstance(value := params.get(key), str):
        raise Unreadable(f'"{key}" must be a string', INVALID_PARAMS)
    return value


def _first_round(params: Mapping[str, Any]) -> Message:
    return {key: value for key, value in params.items() if key not in _ROUND_KEYS}


def _identity(request: Message, state: object) -> str:
    """What makes a request the next round of an earlier one."""
    params = _first_round(member(request, "params")) | {"_meta": None}
    return json.dumps([request["method"], params, state], sort_keys=True)
