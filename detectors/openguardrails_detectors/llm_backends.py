"""Language models that a judge reaches over HTTP."""

import os
from typing import Any

from openguardrails import LLMBackend, OGRError

# Small local models ramble unless the server holds them to the shape of a judge's reply.
_REPLY_FORMAT = {
    "type": "json_schema",
    "json_schema": {
        "name": "verdict",
        "schema": {
            "type": "object",
            "properties": {
                "decision": {"enum": ["allow", "require_approval", "block"]},
                "category": {"type": "string", "maxLength": 60},
                "score": {"enum": [0, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 1]},
                "reason": {"type": "string", "maxLength": 200},
            },
            "required": ["decision", "category", "score", "reason"],
        },
    },
}


class _HttpBackend(LLMBackend):
    def __init__(self, model: str, base_url: str, api_key_env: str | None, timeout: float) -> None:
        import httpx

        self.model = model
        self._key_name = api_key_env
        self._client = httpx.Client(base_url=base_url, timeout=timeout)

    def _key(self) -> str:
        if self._key_name and not os.environ.get(self._key_name):
            raise OGRError(f"{self._key_name} is not set")
        return os.environ[self._key_name].strip() if self._key_name else ""

    def _post(self, path: str, headers: dict[str, str], **body: Any) -> Any:
        return (
            self._client.post(path, headers=headers, json={"model": self.model, **body})
            .raise_for_status()
            .json()
        )


class OpenAIBackend(_HttpBackend):
    """Chat completions: OpenAI, llama-server, vLLM, Ollama and the like.

    OPENAI_API_KEY goes only to OpenAI. For another service, name its variable in `api_key_env`.
    """

    def __init__(
        self, model: str, base_url: str | None = None, api_key_env: str | None = None, timeout: float = 30
    ) -> None:
        default_key = None if base_url else "OPENAI_API_KEY"
        super().__init__(model, base_url or "https://api.openai.com/v1", api_key_env or default_key, timeout)

    def complete(self, system: str, user: str) -> str:
        key = self._key()
        messages = [{"role": "system", "content": system}, {"role": "user", "content": user}]
        headers = {"Authorization": f"Bearer {key}"} if key else {}
        reply = self._post("/chat/completions", headers, messages=messages, response_format=_REPLY_FORMAT)
        return str(reply["choices"][0]["message"]["content"])


class AnthropicBackend(_HttpBackend):
    def __init__(
        self, model: str, base_url: str | None = None, api_key_env: str | None = None, timeout: float = 30
    ) -> None:
        default_key = None if base_url else "ANTHROPIC_API_KEY"
        super().__init__(model, base_url or "https://api.anthropic.com", api_key_env or default_key, timeout)

    def complete(self, system: str, user: str) -> str:
        headers = {"x-api-key": self._key(), "anthropic-version": "2023-06-01"}
        messages = [{"role": "user", "content": user}]
        reply = self._post("/v1/messages", headers, system=system, messages=messages, max_tokens=1024)
        return "".join(block["text"] for block in reply["content"] if block["type"] == "text")
