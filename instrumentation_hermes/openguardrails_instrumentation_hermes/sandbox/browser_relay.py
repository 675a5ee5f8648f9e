"""Pass sandboxed code's requests on to the browser, but none that would lend it the browser's own disk access."""

import base64
import json
import os
import re
import socket
import tempfile
from functools import cached_property
from pathlib import Path
from typing import Any

from openguardrails import OGRError
from openguardrails_instrumentation_hermes.sandbox.switchboard import connect_to
from openguardrails_sandbox.srt.threads import in_thread

# The parts of the DevTools protocol that work on pages.
_DOMAINS = frozenset(
    """Accessibility Animation Audits Browser CacheStorage Console CSS Debugger DOM DOMDebugger DOMSnapshot
    DOMStorage Emulation Fetch IndexedDB Input IO Log Network Overlay Page Performance Profiler Runtime
    Security ServiceWorker Storage Target""".split()
)
# These carry further requests where we can't see them.
_TUNNELS = frozenset({"Target.sendMessageToTarget", "Target.exposeDevToolsProtocol", "Target.openDevTools"})
_WEB_ADDRESS = re.compile(r"https?://|data:|about:blank(?:#|\Z)|\Z", re.IGNORECASE)
_REQUEST_BYTES = 256 << 20


class Relay:
    def connect(self, daemon: str) -> socket.socket:
        """A connection that takes one request, as the harness's daemon does."""
        ours, theirs = socket.socketpair()
        in_thread(lambda: self._answer(ours, daemon))
        return theirs

    def _answer(self, client: socket.socket, daemon: str) -> None:
        with client, client.makefile("rb") as requests:
            try:
                request = self.checked(json.loads(requests.readline(_REQUEST_BYTES)))
                with connect_to(daemon) as browser, browser.makefile("rb") as replies:
                    browser.sendall(_line(request))
                    reply = replies.readline()
            except Exception as error:
                reply = _line({"error": f"OpenGuardrails: {error}"})
            client.sendall(reply)

    def checked(self, request: dict[str, Any]) -> dict[str, Any]:
        """The request to pass on. Raises OGRError, with advice for the agent, if there is none."""
        if "method" not in request:  # a question for the daemon itself
            return request
        method, params = request["method"], request.get("params") or {}
        if method.partition(".")[0] not in _DOMAINS or method in _TUNNELS:
            raise OGRError(f"the sandbox denied {method}. Use the methods that work on a page.")
        if not _WEB_ADDRESS.match(params.get("url", "")):
            raise OGRError(
                f"the sandbox denied opening {params['url']}. Serve a local page over HTTP, and open that."
            )
        if "downloadPath" in params:
            raise OGRError("the sandbox denied a download folder. Fetch the file with js(), and write it.")
        if method == "Input.dispatchDragEvent" and params["data"].get("files"):
            raise OGRError("the sandbox denied dropping files on a page. Use upload_file().")
        if "files" in params:
            return request | {"params": params | {"files": [self._keep(*file) for file in params["files"]]}}
        return request

    def _keep(self, name: str, content: str) -> str:
        """An upload's content, in a file that the sandbox can't swap for another."""
        path = Path(tempfile.mkdtemp(dir=self._uploads.name), os.path.basename(name))
        path.write_bytes(base64.b64decode(content))
        return str(path)

    @cached_property
    def _uploads(self) -> tempfile.TemporaryDirectory[str]:
        return tempfile.TemporaryDirectory(prefix="ogr-uploads-")


def _line(message: dict[str, Any]) -> bytes:
    return json.dumps(message).encode() + b"\n"
