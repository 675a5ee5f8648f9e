"""A loopback server that speaks OpenAI's and Anthropic's APIs, with scripted replies."""

import json
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.requests.append((self.path, self.headers, body))
        text = self.server.replies[body["model"]]
        shapes = {
            "/chat/completions": {"choices": [{"message": {"content": text}}]},
            "/v1/messages": {"content": [{"type": "text", "text": text}]},
        }
        self.send_response(500 if text is None else 200)
        self.end_headers()
        self.wfile.write(json.dumps(shapes[self.path]).encode())

    def log_message(self, *args):
        pass


@contextmanager
def model_server(**replies):
    """Each model answers with its text, or with an error for None."""
    with ThreadingHTTPServer(("127.0.0.1", 0), _Handler) as server:
        server.replies, server.requests, server.url = replies, [], f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()
