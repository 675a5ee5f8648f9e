"""Put the guard into Hermes, take it out, and check it.

It goes in as a folder plugin that holds its own packages, so nothing that Hermes does to its environment drops it.
"""

import json
import shutil
import tempfile
from collections.abc import Sequence
from contextlib import suppress
from importlib.resources import files
from pathlib import Path

from openguardrails import OGRError
from openguardrails.contract import environment
from openguardrails_instrumentation_hermes import host
from openguardrails_instrumentation_hermes.install import (
    config_file,
    launchers,
    loader,
    probe,
    site_packages,
    wheels,
)
from openguardrails_instrumentation_hermes.install.launchers import Hermes
from openguardrails_instrumentation_hermes.install.processes import must, run

__all__ = ["Hermes", "check", "find", "install", "is_installed", "uninstall"]

_PLUGIN = Path("plugins", config_file.NAME)


def find(python: Path | None = None) -> Hermes | None:
    """The Hermes on this machine. Raises OGRError if `python` is given, and isn't Hermes' Python or launcher."""
    if python is None:
        return next(filter(None, map(launchers.at, launchers.candidates())), None)
    if hermes := launchers.at(python):
        return hermes
    raise OGRError(f"{python} has no Hermes; give the Python of its environment")


def is_installed() -> bool:
    """Whether the person expects a guard. It may be enabled, and yet have gone with Hermes' old environment."""
    return (host.home() / _PLUGIN / loader.RECORD).exists() or config_file.names_plugin(
        host.home() / "config.yaml"
    )


def install(
    hermes: Hermes,
    with_packages: Sequence[str] = (),
    *,
    source: str | None = None,
    extras: Sequence[str] = (),
) -> list[str]:
    """Guard Hermes and each of its profiles. Earlier packages and extras stay. Returns notes for the person."""
    environment.require_person()
    home, *profiles = homes = _homes()
    for each in homes:
        config_file.check(each / "config.yaml")
    plugin = (home / _PLUGIN).absolute()
    link = site_packages.link_for(hermes, home)
    try:
        plugin.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=home, prefix=".ogr-") as work:
            draft = Path(work, "new")
            wanted = _fill(draft, plugin, with_packages, source, extras)
            record = {"version": loader.FORMAT_VERSION, "requirements": wanted, "link": link and str(link)}
            (draft / loader.RECORD).write_text(json.dumps(record, indent=2) + "\n")
            must("installing the guard's packages", *hermes.command, draft / "__init__.py", str(files("pip")))
            if link:
                site_packages.update_copy(
                    hermes, link.parent, draft / str(wheels.file_in(wanted[wheels.GUARD]))
                )
            notes = _move_away(plugin, Path(work))
            draft.rename(plugin)
        if link:
            link.write_text("".join(f"{path}\n" for path in (plugin / loader.PACKAGES.parent).iterdir()))
        for profile in profiles:
            notes += _share(plugin, profile)
        for each in homes:
            config_file.switch(each / "config.yaml", on=True)
    except OSError as error:
        raise OGRError(f"the guard could not be put into {home}: {error}") from error
    return [
        *notes,
        "Restart any Hermes that is running.",
        "Hermes' own check still asks too. To have only the guard ask, set `approvals.mode: off` in Hermes 0.19.",
    ]


def uninstall() -> bool:
    """Take out the plugin's folder and its name in each `config.yaml`. Returns whether there was any."""
    environment.require_person()
    changed = False
    try:
        for home in reversed(_homes()):
            changed |= config_file.switch(home / "config.yaml", on=False)
            if ((plugin := home / _PLUGIN) / loader.RECORD).exists():
                changed = True
                _remove(plugin)
                with suppress(OSError):  # other plugins are in it
                    (home / _PLUGIN.parent).rmdir()
    except OSError as error:
        raise OGRError(f"the guard could not be taken out of {host.home()}: {error}") from error
    return changed


def check(hermes: Hermes, policy: str | None = None) -> list[tuple[bool, str]]:
    """Each check that `probe` made in Hermes and its profiles, and whether it passed."""
    checks = []
    for home in _homes():
        done = run("env", f"HERMES_HOME={home}", *hermes.command, probe.__file__, *filter(None, [policy]))
        failure = [(False, f"the check could not run in {hermes.path}: {done.stderr.strip()[-500:]}")]
        label = "" if home == host.home() else f"profile {home.name}: "
        found = failure if done.returncode else json.loads(done.stdout.splitlines()[-1])
        checks += [(passed, label + text) for passed, text in found]
    return checks


def _homes() -> list[Path]:
    """Each profile loads plugins for itself."""
    return [host.home(), *sorted(path for path in host.home().glob("profiles/[!.]*") if path.is_dir())]


def _fill(
    draft: Path, earlier: Path, with_packages: Sequence[str], source: str | None, extras: Sequence[str]
) -> dict[str, str]:
    """Write the plugin's own files and its wheels. Returns what to install, by package name."""
    (draft / wheels.FOLDER).mkdir(parents=True)
    wanted = _kept_in(earlier)
    added = dict(wheels.of_vendor(draft, requirement) for requirement in with_packages)
    all_extras = {*extras, *wheels.extras_in(wanted.get(wheels.GUARD, ""))}
    added[wheels.GUARD] = wheels.of_guard(draft, source, all_extras)
    for name in wanted.keys() - added.keys():
        if wheel := wheels.file_in(wanted[name]):
            shutil.copyfile(earlier / wheel, draft / wheel)
    shutil.copyfile(loader.__file__, draft / "__init__.py")
    shutil.copyfile(Path(__file__).with_name("plugin.yaml"), draft / "plugin.yaml")
    return wanted | added


def _kept_in(plugin: Path) -> dict[str, str]:
    try:
        return dict(loader.read_record(plugin)["requirements"])
    except FileNotFoundError:
        return {}
    except (ValueError, LookupError, TypeError) as error:
        raise OGRError(
            f"{plugin / loader.RECORD} can't be read ({error}); run `ogr uninstall hermes`, and install again"
        ) from None


def _move_away(plugin: Path, discarded: Path) -> list[str]:
    """Free the plugin's place, in one step. A folder that we didn't make is kept."""
    if plugin.is_symlink() or (plugin / loader.RECORD).exists():
        plugin.rename(discarded / "old")
    elif plugin.exists():
        kept = plugin.replace(tempfile.mkdtemp(dir=host.home(), prefix="ogr-guard-replaced-"))
        return [f"The folder that was at {plugin} is now {kept}."]
    return []


def _share(plugin: Path, profile: Path) -> list[str]:
    """Let a profile use the main plugin, unless it has packages of its own."""
    own = profile / _PLUGIN
    if own.exists() and not (_kept_in(own) and _kept_in(own).keys() <= _kept_in(plugin).keys()):
        return [f"{own} was left as it is. To update it, run `HERMES_HOME={profile} ogr install hermes`."]
    own.parent.mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory(dir=profile, prefix=".ogr-") as work:
        _move_away(own, Path(work))
        own.symlink_to(plugin)
    return []


def _remove(plugin: Path) -> None:
    if plugin.is_symlink():
        plugin.unlink()
        return
    with suppress(ValueError, LookupError, TypeError):  # a link to a folder that is gone does nothing
        Path(loader.read_record(plugin)["link"]).unlink(missing_ok=True)
    shutil.rmtree(plugin)
