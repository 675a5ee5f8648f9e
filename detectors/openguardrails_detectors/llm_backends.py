"""The language models that a judge can ask, and the reading of their replies."""

import re
from collections.abc import Mapping
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError

from openguardrails import LLMBackend, OGRError
from openguardrails.detectors import HOST_MODELS, hosts_with_a_model, suggest
from openguardrails_detectors.api_keys import key_in, variable_name
from openguardrails_detectors.model_service import ModelService, quoted

Reply = TypeVar("Reply", bound=BaseModel)

_CUT = "the model's reply was cut off at its limit of tokens"


class HostBackend(LLMBackend):
    """The user's own model, as a host offers it."""

    def __init__(self, host: str) -> None:
        self._host = host

    @property
    def is_here(self) -> bool:
        return self._host in HOST_MODELS

    def complete(self, system: str, user: str) -> str:
        if not self.is_here:
            raise OGRError(f'the "{self._host}" backend only works inside that host')
        return HOST_MODELS[self._host].complete(system, user)


class _HttpBackend(LLMBackend):
    def __init__(self, model: str, base_url: str, api_key_env: str | None, timeout: float) -> None:
        self.model = model
        self._key_name = variable_name("api_key_env", api_key_env)
        self._service = ModelService(base_url, timeout)

    def complete(self, system: str, user: str) -> str:
        return self.complete_as(system, user, None)

    def complete_as(self, system: str, user: str, schema: Mapping[str, Any] | None) -> str:
        """As `complete`. A service that can do so holds the reply to the JSON Schema."""
        reply = self._post(system, user, schema, key_in(self._key_name))
        try:
            return self._text_of(reply)
        except (LookupError, TypeError, AttributeError):
            raise OGRError(f"the model's service gave no completion: {quoted(reply)}") from None

    def _post(self, system: str, user: str, schema: Mapping[str, Any] | None, key: str) -> dict[str, Any]:
        raise NotImplementedError

    def _text_of(self, reply: dict[str, Any]) -> str:
        raise NotImplementedError


class OpenAIBackend(_HttpBackend):
    """Chat completions: OpenAI, llama-server, vLLM, Ollama and the like.

    OPENAI_API_KEY goes only to OpenAI. For another service, name its variable in `api_key_env`.
    """

    def __init__(
        self, model: str, base_url: str | None = None, api_key_env: str | None = None, timeout: float = 30
    ) -> None:
        default_key = None if base_url else "OPENAI_API_KEY"
        super().__init__(model, base_url or "https://api.openai.com/v1", api_key_env or default_key, timeout)

    def _post(self, system: str, user: str, schema: Mapping[str, Any] | None, key: str) -> dict[str, Any]:
        messages = [{"role": "system", "content": system}, {"role": "user", "content": user}]
        body: dict[str, Any] = {"model": self.model, "messages": messages}
        if schema:  # small local models ramble without it
            body["response_format"] = {
                "type": "json_schema",
                "json_schema": {"name": "verdict", "schema": schema},
            }
        headers = {"Authorization": f"Bearer {key}"} if key else {}
        return self._service.post("/chat/completions", headers, body, key)

    def _text_of(self, reply: dict[str, Any]) -> str:
        choice = reply["choices"][0]
        if choice.get("finish_reason") == "content_filter":
            raise OGRError("the service's content filter withheld the model's reply")
        if refusal := choice["message"].get("refusal"):
            raise OGRError(f"the model refused to answer: {quoted(refusal)}")
        if choice.get("finish_reason") == "length":
            raise OGRError(_CUT)
        return str(choice["message"]["content"] or "")


class AnthropicBackend(_HttpBackend):
    def __init__(
        self, model: str, base_url: str | None = None, api_key_env: str | None = None, timeout: float = 30
    ) -> None:
        default_key = None if base_url else "ANTHROPIC_API_KEY"
        super().__init__(model, base_url or "https://api.anthropic.com", api_key_env or default_key, timeout)

    def _post(self, system: str, user: str, schema: Mapping[str, Any] | None, key: str) -> dict[str, Any]:
        messages = [{"role": "user", "content": user}]
        body = {"model": self.model, "system": system, "messages": messages, "max_tokens": 1024}
        return self._service.post(
            "/v1/messages", {"x-api-key": key, "anthropic-version": "2023-06-01"}, body, key
        )

    def _text_of(self, reply: dict[str, Any]) -> str:
        if reply.get("stop_reason") == "refusal":
            raise OGRError("the model refused to answer")
        if reply.get("stop_reason") in ("max_tokens", "model_context_window_exceeded"):
            raise OGRError(_CUT)
        return "".join(block["text"] for block in reply["content"] if block["type"] == "text")


def backend_from(settings: Mapping[str, Any]) -> LLMBackend:
    """The backend that a policy's settings name. By default it is the host's own model."""
    options, hosts = dict(settings), hosts_with_a_model()
    name = str(options.pop("backend", hosts[0])).lower()
    services = {"openai": OpenAIBackend, "anthropic": AnthropicBackend}
    if name in services:
        return services[name](**options)
    if name not in hosts:
        raise ValueError(f'unknown backend "{name}"; {suggest(name, [*services, *hosts])}')
    if options:
        raise ValueError(f'the "{name}" backend takes no "{next(iter(options))}"; set "backend" to a service')
    return HostBackend(name)


def ask(backend: LLMBackend, system: str, user: str, shape: type[Reply], schema: Mapping[str, Any]) -> Reply:
    """The one JSON object in the model's reply, which may sit in a code fence or follow some reasoning."""
    # A subclass that has its own `complete` is asked through that.
    if isinstance(backend, _HttpBackend) and type(backend).complete is _HttpBackend.complete:
        text = backend.complete_as(system, user, schema)
    else:
        text = backend.complete(system, user)
    text = text.rpartition("</think>")[2]
    found = re.search(r"\{.*\}", text, re.DOTALL)
    try:
        return shape.model_validate_json(found[0] if found else text)
    except ValidationError:
        raise OGRError(f"the judge's reply is unreadable: {quoted(text)}") from None
