"""A loopback server that speaks OpenAI's and Anthropic's APIs, with scripted replies."""

import json
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple


class Raw(NamedTuple):
    """A whole response. A body that isn't text is sent as JSON."""

    status: int
    body: object
    headers: dict | None = None


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.requests.append((self.path, self.headers, body))
        text = self.server.replies[body["model"]]
        text = text.pop(0) if isinstance(text, list) else text
        shapes = {
            "/chat/completions": {"choices": [{"message": {"content": text}}]},
            "/v1/messages": {"content": [{"type": "text", "text": text}]},
        }
        raw = text if isinstance(text, Raw) else Raw(500 if text is None else 200, shapes[self.path])
        self.send_response(raw.status)
        for header in (raw.headers or {}).items():
            self.send_header(*header)
        self.end_headers()
        self.wfile.write((raw.body if isinstance(raw.body, str) else json.dumps(raw.body)).encode())

    def log_message(self, *args):
        pass


@contextmanager
def model_server(**replies):
    """Each model answers with its text, with an error for None, or with each of a list in turn."""
    with ThreadingHTTPServer(("127.0.0.1", 0), _Handler) as server:
        server.replies, server.requests, server.url = replies, [], f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()
