"""Anthropic's sandbox runtime (srt), kept warm.

boundary.py      what the policy allows, as absolute paths
settings.py      that boundary as srt's settings, and how far srt honours it
masks.py         the boundary against the disk as it is now
sidecar.py       one Node process that holds srt's library and its proxy
cell.py          one sandbox for one command, started ahead of time
runner.py        hands each command a cell whose masks are still right
seccomp.py       shows us a cell's execs and writes
supervisor.py    answers them
watch.py         has the guard judge and record them
"""
