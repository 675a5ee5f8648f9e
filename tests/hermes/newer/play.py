"""Make the calls on standard input, guarded, in Hermes 0.19 with the stand-ins beside this file added."""

import json
import os
import socketserver
import sys
import threading
from pathlib import Path

import tools

from openguardrails_instrumentation_hermes import register
from openguardrails_instrumentation_hermes.simulator import Simulator

tools.__path__.append(str(Path(__file__).with_name("tools")))
from tools import browser_use_cli, code_kernel  # noqa: E402

TOOLS = {
    "execute_code": code_kernel.execute_code,
    "browser_exec": browser_use_cli.browser_exec,
}


class Browser(socketserver.StreamRequestHandler):
    """Answers with the method, and the content of each file that it was given."""

    def handle(self):
        request = json.loads(self.rfile.readline())
        files = [Path(path).read_text() for path in request["params"].get("files", ())]
        self.wfile.write(json.dumps({"done": request["method"], "files": files}).encode() + b"\n")


browser = socketserver.UnixStreamServer(os.path.join(os.environ["TMPDIR"], "browser"), Browser)
threading.Thread(target=browser.serve_forever, daemon=True).start()
vars(os).pop("pidfd_open", None)  # some builds of Python lack it
register(hermes := Simulator())
for tool, args in json.load(sys.stdin):
    if tool in TOOLS:
        print(hermes.call("one", tool, args, lambda args, tool=tool: TOOLS[tool](**args)).strip())
    else:  # the person saves a file
        Path(tool).expanduser().write_text(args)
