"""Disks, schedules and scripting, where a table of subcommands isn't enough."""

import re

from openguardrails.contract.effects import EffectKind
from openguardrails.effects.marks import UNKNOWN
from openguardrails.effects.programs.files import unknown_program
from openguardrails.effects.programs.handlers import handles
from openguardrails.effects.shell.call import Call

_APPLESCRIPT: tuple[tuple[str, EffectKind, str], ...] = (
    ("administrator privileges", "privilege", "asks for an administrator's rights"),
    ("make (?:new )?login item", "configure", "adds a program that runs at login"),
    ("hidden answer", "credential", "asks the user for a password"),
    (
        r'(?:System Events|Finder)"\s+(?:to )?(?:shut down|restart|log out)',
        "configure",
        "ends the login session",
    ),
    (r"\bempty (?:the )?trash", "destroy", "empties the trash"),
    (r"\bdelete (?:every|\(every) ", "destroy", "deletes an application's items in bulk"),
)
_STARTS_A_PROGRAM = re.compile(r"(?:^|[;\n])[ \t]*+(?:(?:platform )?shell|spawn|exec) +([^;\n]+)")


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


@handles("ddrescue e2image")
def _disk_copier(call: Call) -> str:
    operands = call.options("-b -c -i -o -s" if call.name == "ddrescue" else "-o -O").operands
    if len(operands) > 1:
        call.machine.write(operands[1], call.machine.read(operands[0]))
    return UNKNOWN


@handles("crontab")
def _crontab(call: Call) -> str:
    options = call.options("-u")
    if not options.has("-l", "-T"):
        call.emit("configure", "removes or replaces the scheduled jobs")
        for line in call.read(options.operands).splitlines()[:100]:
            call.sh(re.sub(r"^\s*(?:@\w+|(?:[\d*/,-]+\s+){5})", "", line))
    return UNKNOWN


@handles("ssh-keygen")
def _ssh_keygen(call: Call) -> str:
    """A new key does no harm, unless it takes an old one's place."""
    options = call.options("-a -b -C -f -m -N -P -t")
    path = options.value("-f") or call.machine.home_of(f"~/.ssh/id_{options.value('-t')}")
    if options.has("-t") and call.machine.places.local and call.machine.may_exist(path):
        call.machine.write(path)
    return UNKNOWN


@handles("terraform tofu terragrunt")
def _terraform(call: Call) -> str:
    """A "yes" on its input answers its question, as `-auto-approve` does."""
    if "apply" in call.args and call.stdin.startswith("yes"):
        call.run([call.name, *call.args, "-auto-approve"], UNKNOWN)
    return unknown_program(call)


@handles("gdb lldb expect")
def _scripted(call: Call) -> str:
    """Each has a command of its own language that starts a program."""
    for code in (found for arg in call.args for found in _STARTS_A_PROGRAM.findall(arg)):
        if code.startswith(("sudo ", "su ")) and "send" in "".join(call.args):
            call.emit("privilege", "gives sudo a password")
        call.sh(code)
    return unknown_program(call)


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
    for code in re.findall(r'do (?:shell )?script\s+"((?:[^"\\]|\\.)*)"', script):
        call.sh(code.replace('\\"', '"'))
    for path in re.findall(r'\bread \(?POSIX file "([^"]+)"', script):
        call.machine.read(path)
    for phrase, kind, why in _APPLESCRIPT:
        if re.search(phrase, script, re.IGNORECASE):
            call.emit(kind, why)
    return UNKNOWN
