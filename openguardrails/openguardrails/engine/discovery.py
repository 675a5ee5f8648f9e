"""Find installed detectors and program specs, and build the detectors that a policy switches on.

An entry point named after its provider is imported only when a policy asks for that provider.
"""

from collections.abc import Collection
from functools import cache
from importlib.metadata import EntryPoint, entry_points

import pluggy

from openguardrails.contract.context import AddedSpecs
from openguardrails.contract.errors import PolicyError, suggest
from openguardrails.detectors import Detector
from openguardrails.policy import Policy
from openguardrails.policy.loader import load_programs
from openguardrails.policy.programs import Program

GROUP = "openguardrails"
PROGRAMS_GROUP = "openguardrails.programs"


class _Hooks:
    @pluggy.HookspecMarker(GROUP)
    def openguardrails_detectors(self) -> list[type[Detector]]:
        """The detector classes that a package offers."""
        raise NotImplementedError


@cache
def _of_every_group() -> tuple[EntryPoint, ...]:
    """One pass over the installed packages finds both."""
    found = entry_points()
    return (*found.select(group=GROUP), *found.select(group=PROGRAMS_GROUP))


@cache
def _entry_points() -> tuple[EntryPoint, ...]:
    return tuple(point for point in _of_every_group() if point.group == GROUP)


@cache
def _vendors_programs() -> list[dict[str, Program]]:
    """A broken file is an error, since leaving it out would let its dangers pass."""
    blocks = []
    for point in (point for point in _of_every_group() if point.group == PROGRAMS_GROUP):
        origin = f'the program specs of "{point.name}"'
        try:
            source = point.load()
        except Exception as error:
            raise PolicyError(
                f"{origin} could not be loaded ({error}); repair or remove its package"
            ) from error
        blocks.append(load_programs(source, origin))
    return blocks


def program_specs(policy: Policy) -> AddedSpecs:
    """What installed packages and the policy say about programs."""
    blocks = [block for block in (*_vendors_programs(), policy.programs) if block]
    if not blocks:
        return {}
    from openguardrails.effects.specs.catalog import added_specs

    return added_specs(
        {names: spec.model_dump(exclude_defaults=True) for names, spec in b.items()} for b in blocks
    )


def installed(names: Collection[str] | None = None) -> tuple[dict[str, type[Detector]], dict[str, str]]:
    """Detector classes by provider, and why any entry point was left out."""
    found: dict[str, type[Detector]] = {}
    broken: dict[str, str] = {}
    for point in _entry_points():
        if names is not None and point.name not in names:
            continue
        try:
            manager = pluggy.PluginManager(GROUP)
            manager.add_hookspecs(_Hooks)
            manager.register(point.load(), point.name)
            for offered in manager.hook.openguardrails_detectors():
                for cls in offered:
                    if found.setdefault(cls.provider, cls) is not cls:
                        broken[cls.provider] = "two installed packages claim this provider"
        except Exception as error:
            broken[point.name] = f"{type(error).__name__}: {error}"
    return {name: cls for name, cls in found.items() if name not in broken}, broken


def activate(policy: Policy, given: Collection[str] = ()) -> list[Detector]:
    """The detectors that the policy switches on, apart from those the caller has `given`."""
    wanted = {name: entry for name, entry in policy.active_detectors().items() if name not in given}
    classes = {name: str(settings.get("use", name)) for name, (_, settings) in wanted.items()}
    found, broken = installed(set(classes.values()))
    if not found.keys() | broken.keys() >= set(classes.values()):
        found, broken = installed()
    detectors = []
    for name, (place, settings) in wanted.items():
        where, provider = f"{policy.origin}: {place}", classes[name]
        if provider in broken:
            raise PolicyError(f'{where}: "{provider}" could not be loaded ({broken[provider]})')
        if provider not in found:
            fix = suggest(provider, [*found, *given])
            raise PolicyError(f'{where}: unknown provider "{provider}"; install its package, or {fix}')
        try:
            detector = found[provider].from_policy(policy, {k: v for k, v in settings.items() if k != "use"})
        except PolicyError as error:
            raise PolicyError(f"{policy.origin}: {error}") from error
        except Exception as error:
            raise PolicyError(f"{where}: the detector refused its settings: {error}") from error
        detector.provider = name
        detectors.append(detector)
    return detectors
