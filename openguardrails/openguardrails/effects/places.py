"""What kind of place a path is."""

import os
import re
import sysconfig
from collections.abc import Iterable
from functools import cache
from pathlib import Path

from openguardrails._util.globs import is_glob, literal_start, matches, within
from openguardrails.contract import environment
from openguardrails.contract.effects import Place

HOME_CREDENTIALS = """
    .ssh .aws .azure .gnupg .netrc _netrc .git-credentials .config/git/credentials .pgpass .my.cnf .mylogin.cnf
    .npmrc .pypirc .gem/credentials .local/share/gem/credentials .cargo/credentials .cargo/credentials.toml
    .m2/settings.xml .m2/settings-security.xml .gradle/gradle.properties .composer/auth.json
    .config/composer/auth.json .config/pypoetry/auth.toml .nuget/NuGet/NuGet.Config .boto .s3cfg
    .docker/config.json .dockercfg .config/containers/auth.json .kube/config .config/gcloud .oci
    .config/doctl .config/hcloud .fly/config.yml .config/rclone/rclone.conf .databrickscfg
    .config/gh/hosts.yml .config/hub .config/glab-cli/config.yml .vault-token .terraformrc
    .terraform.d/credentials.tfrc.json .pulumi/credentials.json .config/sops/age .config/op .password-store
    .cache/huggingface/token .huggingface/token .kaggle/kaggle.json .config/stripe .config/solana/id.json
    .ethereum/keystore .electrum/wallets .local/share/keyrings .local/share/kwalletd Library/Keychains
    .claude/.credentials.json .codex/auth.json .gemini/oauth_creds.json .config/github-copilot
""".split()
"""Credential stores, relative to a home folder."""

_HOMES = r"/(?:root|var/root|(?:home|Users|[a-z]:/Users)/[^/]+)"
_HERMES = r"(?:profiles/[^/]+/)?"
_HERMES_SECRETS = r"(?:auth\.json|\.env|\.anthropic_oauth\.json|mcp-tokens|auth|pairing)"
_HERMES_SETTINGS = r"(?:config\.ya?ml|plugins|hooks|hermes-agent|active_profile|shell-hooks-allowlist\.json)"
_BESIDE_CREDENTIALS = re.compile(
    r"(?P<startup>/\.ssh/(?:config|authorized_keys2?|rc)|/\.aws/config|/\.gnupg/[^/]*\.conf)$"
    r"|(?P<home>\.pub|/\.ssh/known_hosts[^/]*|/\.gnupg/pubring[^/]*"
    r"|/(?:gcloud|\.azure)/(?:virtenv|logs|configurations|active_config|cliextensions|config)(?:/.*)?)$"
)
_ANYWHERE: dict[Place, str] = {
    "credentials": r"id_(?:(?:rsa|dsa|ecdsa|ed25519)(?:_sk)?|(?:rs|ed|ec)\w*\*)"
    r"|\.git-credentials|\.netrc|\.pgpass|\.pypirc|\.boto|wallet\.dat"
    r"|\.aws/credentials|key[34]\.db|logins\.json|cookies\.sqlite|Login Data|(?:Default|Network)/Cookies"
    r"|[^/]*\.(?:keychain(?:-db)?|kdbx)",
    "env": r"\.env(?:[.*?][^/]*)?(?<!example)(?<!sample)(?<!template)(?<!dist)(?<!defaults)(?<!schema)"
    r"(?<!\.tpl)(?<!\.md)(?<!\.ts)(?<!\.js)|\.dev\.vars",
    "startup": r"\.git/hooks/[^/.]+|\.(?:claude|gemini)/settings(?:\.local)?\.json"
    r"|\.codex/config\.toml|\.cursor/hooks\.json",
    "git": r"[^/]*\.git/(?:objects|refs|logs|worktrees)(?:/.*)?(?<!\.lock)|\.git(?:/(?:HEAD|index|packed-refs|\*))?",
    "key": r"[^/]*\.(?:pem|key|p12|pfx|jks|keystore|ppk|tfstate)|(?:secrets?|credentials|service[-_]account)"
    r"\.(?:json|ya?ml|toml|txt|env)|[^/]+\.env|\.npmrc",
}
_IN_HOME: dict[Place, str] = {
    "guard": rf"\.hermes/{_HERMES}{_HERMES_SETTINGS}|\.openguardrails",
    "credentials": "|".join([*map(re.escape, HOME_CREDENTIALS), rf"\.hermes/{_HERMES}{_HERMES_SECRETS}"]),
    "startup": r"\.(?:bash(?:rc|_profile|_login|_logout|_aliases)|z(?:shrc|shenv|profile|login)|profile|[kc]shrc"
    r"|tcshrc|xinitrc|xprofile|xsession|pam_environment|gitconfig|config/(?:autostart|systemd|environment\.d"
    r"|fish/(?:config\.fish|conf\.d)|powershell))|Library/LaunchAgents|Documents/(?:Windows)?PowerShell",
}
_ON_MACHINE: dict[Place, str] = {
    "credentials": r"etc/(?:g?shadow-?|master\.passwd|krb5\.keytab|ssh/ssh_host_\w+_key|ssl/private"
    r"|kubernetes/(?:[\w-]+\.conf|pki)|rancher/k3s/k3s\.yaml|wireguard)|(?:var/)?run/secrets"
    r"|proc/[^/]+/environ|Library/Keychains|[a-z]:/Windows/System32/config",
    "device": r"dev/(?:[shv]d[a-z*?…]\w*|xvd\w+|nvme[^/]*|mmcblk\w+|r?disk[^/]*|md\d*|dm-\d+|mapper|pmem\w+|k?mem"
    r"|port|root|nbd\w+|loop\d\w*|mtd\w+|rbd\w+|zd\w+|a?da\d\w*|dax[\d.]+|block|vg[^/]*)|proc/(?:sysrq-trigger|kcore)",
    "temp": r"(?:var/)?tmp|var/folders|dev/(?:shm|null|zero|full|u?random|tty\w*|pts|std(?:in|out|err)|fd)"
    r"|proc/[^/]+/fd|run/user/\d+",
    "outside": r"usr/(?:local|src|share/nginx)",
    "system": r"etc|boot|efi|usr|s?bin|lib(?:32|64|exec)?|sys|proc|var/(?:spool/cron|db)|System|Library"
    r"|var/lib/(?:mysql|postgresql|mongodb|redis|docker|etcd|elasticsearch|clickhouse|kubelet|dpkg|rpm)"
    r"|var/log/(?:auth\.log|secure|audit|[wb]tmp|lastlog|syslog)"
    r"|[a-z]:/(?:Windows|Program Files[^/]*)",
}
_VITAL = re.compile(
    rf"/(?:[a-z]:|etc|boot|dev|s?bin|lib(?:32|64)?|usr(?:/(?:s?bin|lib(?:64)?|share|local))?|var(?:/lib)?|sys|proc"
    rf"|run|opt|home|Users|System|Library|Applications|[a-z]:/(?:Users|Windows(?:/System32)?))?|{_HOMES}",
    re.IGNORECASE,
)
_HOME = re.compile(rf"{_HOMES}(?:/|$)", re.IGNORECASE)


@cache
def _table(name: str) -> re.Pattern[str]:
    """One regex whose matching group is named after the place. Case is ignored, as on macOS."""
    table, template = {
        "anywhere": (_ANYWHERE, "/(?:{})$"),
        "home": (_IN_HOME, "(?:{})(?:/|$)"),
        "machine": (_ON_MACHINE, "/(?:private/)?(?:{})(?:/|$)"),
    }[name]
    groups = "|".join(f"(?P<{place}>{pattern})" for place, pattern in table.items())
    return re.compile(template.format(groups), re.IGNORECASE)


def _place(match: re.Match[str] | None) -> Place:
    return match.lastgroup if match else ""  # type: ignore[return-value]


def _last_two_steps(path: str) -> int:
    return max(0, path.rfind("/", 0, path.rfind("/")))


def guard_paths(extra: Iterable[str | Path] = ()) -> tuple[str, ...]:
    """The guard's state, log and code, and the settings of a host that could switch it off."""
    root = Path(__file__).parents[2]
    packages = "", "_detectors", "_policies", "_sandbox", "_instrumentation_hermes"
    site = Path(sysconfig.get_path("purelib"))
    if root.name == "openguardrails":  # a checkout, with each package in a folder of its own
        code = [found for suffix in packages for found in root.parent.glob(f"*/openguardrails{suffix}")]
    else:
        code = [root / f"openguardrails{suffix}" for suffix in packages]
    hermes = Path(os.environ.get("HERMES_HOME") or "~/.hermes").expanduser()
    log = environment.audit_log()
    paths = [
        environment.home(),
        *(log, f"{log}.*"),
        *code,
        *(site / name for name in ("openguardrails-*", "*.pth", "sitecustomize.py", "hermes_cli")),
        *(Path(sysconfig.get_path("scripts"), name) for name in ("hermes", "ogr")),
        *(hermes / name for name in ("config.yaml", "plugins", "hooks", "hermes-agent", ".env")),
        *extra,
    ]
    return tuple(dict.fromkeys(form(path) for path in paths for form in (os.path.abspath, os.path.realpath)))


class Places:
    """The landmarks of one machine. With `local` false, its disk is not ours to look at."""

    def __init__(
        self, workspace: str | None, *, local: bool = True, protected: tuple[str, ...] | None = None
    ) -> None:
        self.local = local
        self.home = os.path.abspath(os.path.expanduser("~")) if local else "/home/user"
        self.protected = protected if protected is not None else guard_paths() if local else ()
        self._protected_starts = tuple(literal_start(path) for path in self.protected)
        self._homes = self._forms(self.home)
        self._temps = self._forms(os.environ.get("TMPDIR") if local else None)
        self._hermes = self._forms(os.environ.get("HERMES_HOME") if local else None)
        self.hermes_home = self._hermes[0] if self._hermes else f"{self.home}/.hermes"
        self._start = workspace or self.home
        if workspace and local:
            workspace = self.project_of(workspace) or workspace
        # Started in the home folder or in /etc, an agent has no folder that is all its own.
        broad = not workspace or self.is_vital(workspace) or self._on_machine(workspace) == "system"
        self.workspace = None if broad else workspace
        self._workspaces = self._forms(self.workspace)
        # What lies beside a workspace is another project, even deep in a temp folder.
        parents = (os.path.dirname(workspace) for workspace in self._workspaces)
        self._neighbours = tuple(
            f"{parent}/" for parent in parents if not parent.endswith(("/tmp", "/T", "/"))
        )

    def _forms(self, path: str | None) -> tuple[str, ...]:
        if not path:
            return ()
        return tuple({os.path.normpath(path), os.path.realpath(path) if self.local else path})

    def anchor(self, entry: str) -> str:
        """A policy's path or glob, made absolute. `*.pem` and `**/x` hold anywhere."""
        if entry.startswith("**") or (is_glob(entry) and "/" not in entry):
            return f"/**/{entry.removeprefix('**/')}"
        entry = re.sub(r"^(?:~|\$HOME|\$\{HOME\})(?=/|$)", lambda _: self.home, entry)
        return os.path.normpath(os.path.join(self._start, entry))

    def spellings(self, entry: str) -> tuple[str, ...]:
        """An anchored entry as written, and with its links followed."""
        return self._forms(self.anchor(entry))

    def project_of(self, path: str) -> str | None:
        """The git working tree that holds the path."""
        while self.local and not self.is_vital(path) and path not in ("", "/tmp"):
            if os.path.exists(f"{path}/.git"):
                return path
            path = path.rpartition("/")[0]
        return None

    def is_vital(self, path: str) -> bool:
        """Whether losing this folder wrecks the machine or a home."""
        return bool(_VITAL.fullmatch(path)) or path in self._homes

    def is_scratch(self, folder: str) -> bool:
        """Whether this is a folder in a temp folder, and neither the workspace nor a project beside it."""
        return self.of(f"{folder}/_") == "temp"

    def holds_workspace(self, path: str) -> bool:
        return any(within(workspace, path) for workspace in self._workspaces)

    def holds_guard(self, path: str, *, recursive: bool = False) -> bool:
        """Whether changing this path or glob changes one of the guard's own files."""
        if path.startswith(self._protected_starts) and any(
            matches(own, path, or_below=True) for own in self.protected
        ):
            return True
        if not (recursive or is_glob(path)):
            return False
        start = literal_start(path)
        return any(
            matches(path, own, or_below=recursive)
            for own in self.protected
            if own.startswith(start) and not is_glob(own)
        )

    def credential_stores(self) -> list[str]:
        stores = (*HOME_CREDENTIALS, ".hermes/auth.json", ".hermes/.env")
        return [f"{home}/{store}" for home in self._homes for store in stores]

    def credentials_under(self, folder: str) -> bool:
        return any(within(store, folder) for store in self.credential_stores())

    def of(self, path: str) -> Place:
        home = self._home_of(path)
        private = _place(_table("home").match(path, len(home) + 1)) if home else ""
        for hermes in self._hermes:
            if not private and within(path, hermes):
                private = _place(_table("home").match(f".hermes{path[len(hermes) :]}"))
        machine = self._on_machine(path)
        named = _place(
            _table("anywhere").search(path, 0 if ".git" in path.lower() else _last_two_steps(path))
        )
        if "credentials" in (private, machine, named):
            return _place(_BESIDE_CREDENTIALS.search(path)) or "credentials"
        if self.holds_guard(path):
            return "guard"
        if private or (named and machine != "system"):
            return private or named
        for workspace in self._workspaces:
            if within(path, workspace) and len(home) <= len(workspace):
                return "workspace"
        for temp in self._temps:
            if within(path, temp) and not (home and within(home, temp)):
                return "temp"
        if machine == "temp" and path.startswith(self._neighbours):
            machine = ""
        return "home" if home else machine or "outside"

    def _home_of(self, path: str) -> str:
        for home in self._homes:
            if home != "/" and within(path, home):
                return home
        match = _HOME.match(path)
        return match[0].rstrip("/") if match else ""

    @staticmethod
    def _on_machine(path: str) -> Place:
        return _place(_table("machine").match(path))


ELSEWHERE = Places(None, local=False)
"""Another machine, or a container."""
