"""A stand-in with the shape of `browser_exec`, which 0.20 starts with `run` and later versions with `Popen`."""

import json
import os
import subprocess
import sys
from pathlib import Path


def _workspace_dir(task_id):
    return str(Path.home() / ".hermes/cache" / task_id)


def browser_exec(code, like_0_20=False):
    argv = [sys.executable, "-m", "browser_harness.run"]
    env = os.environ | {
        "BH_AGENT_WORKSPACE": _workspace_dir("task"),
        "PYTHONPATH": str(Path(__file__).parents[1]),
    }
    if like_0_20:
        done = subprocess.run(argv, input=code, capture_output=True, text=True, timeout=60, env=env)
        return json.dumps({"output": done.stdout + done.stderr})
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    return json.dumps(
        {"output": "".join(subprocess.Popen(argv, text=True, env=env, **pipes).communicate(code))}
    )
