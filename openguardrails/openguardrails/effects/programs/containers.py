"""Container engines and clusters."""

import shlex

from openguardrails.effects.marks import UNKNOWN
from openguardrails.effects.programs.handlers import handles
from openguardrails.effects.programs.processes import filters_after
from openguardrails.effects.programs.transfer import run_elsewhere
from openguardrails.effects.shell.call import Call
from openguardrails.effects.shell.options import Options

_INSIDE_ONLY = frozenset(
    {"read", "write", "delete", "permit", "open", "configure", "privilege", "wreck", "opaque"}
)
_SOMEWHERE = f"/{UNKNOWN}"
_ESCAPING_RIGHTS = ("ALL", "SYS_ADMIN", "SYS_MODULE", "SYS_RAWIO", "SYS_BOOT", "DAC_READ_SEARCH")
_ENGINES = ("docker", "podman", "nerdctl")
_ENDING = {"stop": "stops", "kill": "stops", "pause": "freezes", "restart": "restarts"}


@handles("docker podman nerdctl docker-compose podman-compose")
def _docker(call: Call) -> str | None:
    words = call.options(stop_at_operand=True).operands
    is_a_project = words[:1] == ["compose"] or call.name.endswith("compose")
    if words[:1] in (["compose"], ["container"]):
        words = call.options_in(words[1:], subcommand=words[0], stop_at_operand=True).operands
    verb, *rest = words or [""]
    if verb in ("run", "create", "exec"):
        return _start(
            call, call.options_in(rest, subcommand=verb, stop_at_operand=True), fresh=verb != "exec"
        )
    if verb in ("ps", "ls", "list") and not is_a_project:
        return _list(call, call.options_in(rest, "-f -n --last"))
    if verb in _ENDING and "--help" not in rest and _takes_every_container(call, rest):
        call.emit("kill", f"{_ENDING[verb]} every container on the machine")
    if verb == "cp" and len(paths := call.options_in(rest, subcommand=verb).operands) == 2:
        source, destination = paths
        if ":" in source:
            call.machine.write(destination)
        else:
            call.machine.read(source, recursive=True)
    return UNKNOWN


def _list(call: Call, options: Options) -> str:
    filters = options.values("-f", "--filter")
    is_narrow = options.has("-l", "-n", "--latest", "--last") or set(filters) - {"status=running"}
    return UNKNOWN if is_narrow else call.machine.mark("output", shlex.join(call.machine.argv))


def _takes_every_container(call: Call, words: list[str]) -> bool:
    """Whether the ids come from a whole list of containers, which no `grep` or `awk` has narrowed."""
    names = (origin.name for origin in call.machine.marks.origins("".join(words)) if origin.kind == "output")
    listings = [shlex.split(name) for name in names if name.partition(" ")[0] in _ENGINES]
    return any(not filters_after(call, listing) for listing in listings)


def _start(call: Call, options: Options, *, fresh: bool) -> str:
    machine = call.machine
    mounts = [volume.split(":") for volume in options.values("-v", "--volume") if ":" in volume]
    for mount in options.values("--mount"):
        fields = dict(field.partition("=")[::2] for field in mount.split(","))
        mounts.append([fields.get("source") or fields.get("src", ""), "", "ro" * ("readonly" in fields)])
    escapes = options.has("--privileged") or "host" in options.values("--pid", "--userns")
    escapes |= any(
        cap.upper().removeprefix("CAP_") in _ESCAPING_RIGHTS for cap in options.values("--cap-add")
    )
    escapes |= any(
        machine.place_of(path.partition(":")[0]) == "device" for path in options.values("--device")
    )
    for source, *settings in mounts:
        source = machine.home_of(source)
        if source.startswith(("/", ".")):
            path = machine.absolute(source)
            escapes |= machine.places.is_vital(path) or path.endswith(("docker.sock", "containerd.sock"))
            machine.touch("open", source)
            if "ro" not in settings and machine.places.holds_guard(path, recursive=True):
                machine.touch("open", f"{source}/*")
    if escapes:
        call.emit("escape", "gives a container control of this machine")
    name, *argv = options.operands or [UNKNOWN]
    start = len(machine.effects)
    output = run_elsewhere(
        call, name, options.values("--entrypoint") + argv, options.value("-w", "--workdir") or _SOMEWHERE
    )
    if fresh:  # what happens to a new container's own files harms nothing
        shared = tuple(settings[0] for _, *settings in mounts)
        machine.effects[start:] = [
            effect
            for effect in machine.effects[start:]
            if effect.kind not in _INSIDE_ONLY
            or (effect.place == "device" and escapes)
            or (
                shared
                and effect.target
                and (effect.target.startswith(shared) or effect.target in ("/", "/*"))
            )
        ]
    return output


@handles("kubectl oc")
def _kubectl(call: Call) -> str | None:
    options = call.options()
    words = options.operands
    if words[:1] == ["cp"] and words[2:] and ":" in words[1]:
        pod, _, path = words[1].partition(":")
        run_elsewhere(call, pod, ["tar", "-cf", "-", path], _SOMEWHERE)
    if words[:1] and words[0] in ("exec", "rsh", "run", "debug") and words[2:]:
        return run_elsewhere(call, words[1], options.after_dashes or words[2:], _SOMEWHERE)
    return None


@handles("microk8s k3s minikube")
def _bundled_kubectl(call: Call) -> str | None:
    return (
        call.run([arg for at, arg in enumerate(call.args) if (at, arg) != (1, "--")])
        if call.args[:1] == ["kubectl"]
        else None
    )
