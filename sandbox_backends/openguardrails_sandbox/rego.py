"""Compile the egress allow-list to an OPA bundle: fixed Rego, with the hosts as data."""

import json
from hashlib import sha256
from importlib import resources
from typing import Any

from openguardrails import Policy
from openguardrails._util import addresses
from openguardrails_sandbox.report import Compiled, Coverage, values

MODULE = resources.files(__package__).joinpath("egress.rego").read_text()
MODULE_PATH, DATA_PATH = "ogr/egress", "ogr/sandbox"


def data(policy: Policy) -> dict[str, Any]:
    """The document that the module reads, at `data.ogr.sandbox`."""
    entries = []
    for host, port in map(addresses.parse_entry, policy.sandbox.egress_allowlist):
        name = {"suffix": host[1:]} if host.startswith("*") else {"host": host}
        entries.append({**name, "port": port} if port else name)
    return {"hosts": entries}


def compile_policy(policy: Policy) -> Compiled:
    document = json.dumps(data(policy), indent=2) + "\n"
    manifest = {
        "revision": sha256((MODULE + document).encode()).hexdigest()[:16],
        "roots": [MODULE_PATH, DATA_PATH],
    }
    files = {
        ".manifest": json.dumps(manifest, indent=2) + "\n",
        f"{MODULE_PATH}/egress.rego": MODULE,
        f"{DATA_PATH}/data.json": document,
    }
    report = [
        Coverage(setting, value, "enforced", "by a proxy that asks data.ogr.egress.allow")
        if setting == "egress_allowlist"
        else Coverage(setting, value, "unenforced", "this bundle only decides connections")
        for setting, value in values(policy.sandbox)
    ]
    return Compiled(files, report)
