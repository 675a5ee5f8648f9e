"""Anthropic's sandbox runtime (srt), kept warm.

boundary.py      what the policy allows, as absolute paths
settings.py      that boundary as srt's settings, and how far srt honours it
masks.py         the boundary against the disk as it is now
shared.py        what a session's sandboxes share:
  sidecar.py       one Node process that holds srt's library and its proxy
  localhost.py     one network, from namespace.py, and the ports that cross to the user's
tmp.py           the session's /tmp
cell.py          one sandbox for one command, started ahead of time
runner.py        hands each command a cell whose masks are still right
seccomp.py       shows us a cell's execs, writes and connections
supervisor.py    answers them
writes.py        does for git what the masks forbid, with git_files.py, removals.py and worktrees.py
watch.py         has the guard judge and record them, and asks about hosts through connections.py
"""
