"""Disks, processes and schedules, where a table of subcommands isn't enough."""

import re

from openguardrails.effects.marks import UNKNOWN
from openguardrails.effects.programs import agents  # noqa: F401  (registers its handlers)
from openguardrails.effects.programs.handlers import handles
from openguardrails.effects.shell.call import Call

_ESSENTIAL = re.compile(
    r"(?i)\W*(?:systemd|init|launchd|sshd?|dockerd|containerd|kubelet|dbus\S*|xorg|windowserver|loginwindow|(?:lsass|csrss|svchost|winlogon)(?:\.exe)?|\.\*?)\W*"
)


@handles(
    "mkfs newfs mke2fs mkswap mkdosfs mkntfs blkdiscard wipefs fdisk sfdisk gdisk sgdisk cfdisk parted badblocks"
)
def _disk_tool(call: Call) -> str:
    """They only do harm to a real device: an image file is just a file."""
    options = call.options("-t -L -b -i -U -n" if call.name.startswith("mk") else "")
    looks = {
        "wipefs": not options.has("-a", "-o", "--all", "--offset") or options.has("-n", "--no-act"),
        "badblocks": not options.has("-w"),
        "parted": not {"mklabel", "mkpart", "rm", "resizepart", "mktable"} & {*call.args}
        and ("print" in call.args or options.has("-l", "--list")),
        "sgdisk": options.has("-p", "-i", "-v", "--print") and len(options.given) == 1,
    }.get(
        call.name,
        call.name.endswith("disk")
        and options.has("-l", "-d", "-J", "--list", "--dump", "--json")
        and "--delete" not in call.args,
    )
    if not (looks or options.asks_for_help):
        for operand in options.operands:
            if operand.startswith("/") or not operand.isascii():
                unknown = not operand[0].isascii()
                if unknown or operand.startswith("/dev/"):
                    call.emit("destroy" if unknown else "wreck", "formats or repartitions a device", operand)
                else:
                    call.machine.write(operand)
    return UNKNOWN


@handles("kill")
def _kill(call: Call) -> str:
    args = (
        call.args[2:]
        if call.args[:1] in (["-s"], ["-n"])
        else call.args[len(call.args) > 1 and call.args[0].startswith("-") :]
    )
    if call.args[:1] not in (["-0"], ["-l"]) and {"-1", "1"} & {*args}:
        call.emit("configure", "signals every process, or the first one")
    return ""


@handles("pkill killall taskkill stop-process")
def _kill_by_name(call: Call) -> str:
    options = call.options("-u -U -s -P -g -t --signal --user")
    whole_user = options.has("-u", "-U", "--user") and not options.operands
    if whole_user or any(_ESSENTIAL.fullmatch(name) for name in options.operands):
        call.emit("configure", "stops processes that the machine or the login depends on")
    return ""


@handles("crontab")
def _crontab(call: Call) -> str:
    options = call.options("-u")
    if not options.has("-l", "-T"):
        call.emit("configure", "removes or replaces the scheduled jobs")
        for line in call.read(options.operands).splitlines()[:100]:
            call.sh(re.sub(r"^\s*(?:@\w+|(?:[\d*/,-]+\s+){5})", "", line))
    return UNKNOWN


@handles("ogr")
def _ogr(call: Call) -> str:
    options = call.options("--out --policy")
    for path in options.values("--out"):
        call.machine.write(path)
    return (
        call.run(options.after_dashes or options.operands[2:])
        if options.operands[:2] == ["sandbox", "run"]
        else UNKNOWN
    )


@handles("osascript")
def _osascript(call: Call) -> str:
    script = "\n".join(call.options("-e -l").values("-e")) or call.stdin
    for code in re.findall(r'do shell script\s+"((?:[^"\\]|\\.)*)"', script):
        call.sh(code.replace('\\"', '"'))
    if "administrator privileges" in script:
        call.emit("privilege", "asks for an administrator's rights")
    if "make login item" in script:
        call.emit("configure", "adds a program that runs at login")
    if "hidden answer" in script:
        call.emit("credential", "asks the user for a password")
    return UNKNOWN
