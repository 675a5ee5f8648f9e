import os
import runpy

from browser_harness import _ipc

NAME = "browser"


def cdp(method, **params):
    return _ipc.request(*_ipc.connect(NAME), {"method": method, "params": params})


if os.path.exists(own := f"{os.environ.get('BH_AGENT_WORKSPACE')}/agent_helpers.py"):
    runpy.run_path(own)
