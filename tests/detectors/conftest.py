import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest


class Service(ThreadingHTTPServer):
    """A vendor's endpoint on loopback. `answer` maps an event to a verdict's fields, bytes or a status."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}/evaluate"
        self.answer = lambda event: {}
        self.requests = []

    def handle_error(self, request, client_address):
        """The client hangs up on a reply that it refuses."""


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self):
        event = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.requests.append({"event": event, "headers": self.headers, "peer": self.client_address})
        answer = self.server.answer(event)
        status, body = (answer, b"") if isinstance(answer, int) else (200, answer)
        if isinstance(body, dict):
            ids = {key: event[key] for key in ("event_id", "guard_id")}
            body = json.dumps({**ids, "provider": "vendor", "decision": "allow", **body}).encode()
        self.send_response(status)
        self.send_header("Location", self.server.url)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *args):
        pass


@pytest.fixture
def service():
    with Service() as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()
