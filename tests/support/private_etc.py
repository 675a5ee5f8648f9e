"""Run a program on a machine that has a policy. The mounts are private to it, so the real /etc is never written."""

import shlex
from pathlib import Path

from support.drive_hermes import _unshare


class PrivateEtc:
    """`policy` is the file that the program sees as /etc/openguardrails/policy.json, and `over` lies over /etc."""

    def __init__(self, root):
        self.root, self.over = Path(root), Path(root, "over")
        self.policy = self.root / "openguardrails" / "policy.json"
        for folder in (self.over / "openguardrails", self.policy.parent):
            folder.mkdir(parents=True)

    def command(self, *argv, network=False):
        """Without `network`, it has no network but a loopback of its own."""
        mounts = (
            'mount -t overlay overlay -o "lowerdir=$0/over:/etc" /etc'
            ' && mount --bind "$0/openguardrails" /etc/openguardrails && exec "$@"'
        )
        unshare = [word for word in _unshare() if not (network and word == "-n")]
        return [*unshare, "sh", "-c", mounts, *map(str, (self.root, *argv))]

    def launcher(self, program):
        """A script that starts the program with these mounts, in its caller's network."""
        script = self.root / Path(program).name
        script.write_text(f'#!/bin/sh\nexec {shlex.join(self.command(program, network=True))} "$@"\n')
        script.chmod(0o755)
        return script
