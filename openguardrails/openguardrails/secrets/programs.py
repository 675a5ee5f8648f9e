"""Where programs take a password. `tests/secrets/passwords.txt` has examples in both directions."""

from typing import NamedTuple

from openguardrails.contract.secret_names import LONG_WORD

SECRET_NAME = rf"(?:{LONG_WORD}|[_.-](?i:pass|pwd?|auth)|_(?i:key))"
_NEXT = r"\x00"  # patterns see the arguments with this before each
_ANY = r"[^\x00]"
_USER = r"[^\x00:]*:"


class Use(NamedTuple):
    programs: str
    pattern: str  # the secret is group 1
    when: str = ""  # words that must be among the arguments


def _option(names: str, after: str = "") -> str:
    """`-p x`, `-px`, `--name x` or `--name=x`. Each name is a regex, and `after` starts the value in clear."""
    forms = [rf"{name}{_NEXT}?" if name[-2] in "-*" else rf"{name}[={_NEXT}]" for name in names.split()]
    return _after(f"(?:{'|'.join(forms)}){after}")


def _after(start: str) -> str:
    """The rest of an argument. A space in `start` stands between two arguments."""
    return rf"{_NEXT}{start.replace(' ', _NEXT)}({_ANY}+)"


_PAIR = r"[\w.-]+="
_SETTING = rf"{_ANY}*{SECRET_NAME}"
ARGUMENTS = (
    # Databases
    Use("mysql mysqldump mysqladmin mysqlimport mysqlsh mysqlcheck mariadb mariadb-dump", _after("-p")),
    Use("mysqladmin mariadb-admin", _after("password ")),
    Use("mongo mongosh mongodump mongorestore mongoexport mongoimport mongostat", _option("-p")),
    Use("cqlsh cypher-shell couchbase-cli rabbitmqadmin", _option("-p")),
    Use("sqlcmd bcp osql isql tsql mosquitto_pub mosquitto_sub ipmitool", _option("-P")),
    Use("redis-cli valkey-cli", _option("-a --pass")),
    Use("redis-cli valkey-cli redis-server", _after("(?i:auth|(?:--)?requirepass) ")),
    Use("sqlplus rman expdp impdp", rf"{_NEXT}\w+/([^\x00@/]+)@"),
    Use("rabbitmqctl", _after(f"(?:add_user|change_password|authenticate_user) {_ANY}+ ")),
    # Logins: az, docker, podman, helm, oc, cf and their like
    Use("login", _option("-p")),
    Use("sshpass", "^" + _option("-p")),
    Use("curl", _option("-[fsSLkiv]*u -U --user --proxy-user", _USER)),
    Use("curl", _option("--pass --oauth2-bearer")),
    Use("curl", _option("-b --cookie", _PAIR)),
    Use("http https xh", _option("-a --auth", _USER)),
    Use("lftp", _option("-u", r"[^\x00,]*,")),
    Use("ldapsearch ldapadd ldapmodify ldapdelete ldapwhoami ldapcompare ldappasswd", _option("-[xWZ]*w")),
    Use("ldappasswd slappasswd", _option("-s -a")),
    Use("smbclient rpcclient smbget smbcacls", _option("-U --user", r"[^\x00%]*%")),
    Use("nmcli", _after(r"(?:password|[\w.-]*\.psk) ")),
    Use("vault bao", _after("login ")),
    # Accounts
    Use("htpasswd", _after(f"(?:{_ANY}* )*") + "$", when=r"-\w*b\w*"),
    Use("useradd usermod", _option("-p")),
    # Keys and archives
    Use("openssl", _after("-(?:pass|passin|passout|password) pass:")),
    Use("openssl", _after("-[kK] ")),
    Use("openssl", _after(f"passwd (?:{_ANY}* )*") + "$"),
    Use("ssh-keygen", _option("-N -P")),
    Use("keytool jarsigner", _option("-(?:src|dest)?(?:store|key)pass")),
    Use("security", _option("-w -p -P"), when=r"add-\w+-password|\w+-keychain|import"),
    Use("zip unzip", _option("-[rqjo9]*P")),
    Use("7z 7za 7zz rar unrar", _after("-h?p")),
    # Settings and stores of secrets
    Use("aws npm pnpm yarn git pip poetry pulumi", _after(f"{_SETTING} "), when="config|configure"),
    Use("aws", _option("--value"), when="put-parameter"),
    Use("aws", _option("--secret-string --secret-binary")),
    Use("az", _option("--value"), when="secret"),
    Use("gh", _option("-b --body"), when="secret"),
    Use("kubectl oc", _option("--from-literal", _PAIR), when="secret"),
    Use("vault bao", _after(_PAIR), when="put|patch|write"),
    Use("fly flyctl supabase doppler", _after(_PAIR), when="secrets"),
)

ANY_PROGRAM = (
    _after(rf"--(?:[a-z-]+-)?(?:{SECRET_NAME}|pass)="),
    _after(rf"(?:-D|--[a-z-]+=)?[\w./:-]*{SECRET_NAME}="),
    rf"{_NEXT}(?:PW|(?:SSH|DB|KEY|STORE)?PASS)=([^\x00\d$]{_ANY}*|\d{_ANY}{{3,}})",  # but not a count of passed tests
    _after(
        r"(?:-H|--header=)?(?i:[\w-]*(?:api-?key|-token|-secret|-auth|(?:access|subscription|auth)-key)):\s?"
    ),
    _after(r"(?:-H|--header=)?(?i:(?:proxy-)?authorization):\s?(?:\w+\s)?"),
    # With a space only, `--no-password db` and `--with-token` take no value.
    _after(rf"--(?:(?:[a-mo-v][a-z-]*|new)-)?(?:{SECRET_NAME}|pass) "),
)

INPUT = (
    Use("chpasswd", rf"^{_USER}(.+)"),
    Use("passwd smbpasswd kinit cryptsetup", "(.+)"),
    Use("sudo", "(.+)", when=r"-k?S\w*|--stdin"),
    Use("login", "(.+)", when="--password-stdin|--with-token|-"),
    Use("htpasswd", "(.+)", when=r"-\w*i\w*"),
    Use("gpg gpg2", "(.+)", when="--passphrase-fd(?:=0)?"),
    Use("gh wrangler docker", "(.+)", when="secret"),
)
"""Programs that read a password from their input. These patterns see one line of it."""

STATEMENTS = (
    r"(?i)\b(?:user|role|login|grant|master|source|set)\b[^;]*?"
    r"\b(?:(?:\w+_)?password(?:\s+for\s+\S+)?|identified\s+(?:with\s+\S+\s+)?by(?:\s+password)?)"
    r"""\s*[=(]?\s*[EN]?(?:'((?:[^'\n]|'')+)'|"([^"\n]+)")""",
    r"""(?i)\b(?:user|grant)\b[^;]*?\bidentified\s+by\s+([\w#$]+)\s*(?:[;"]|$)""",
    r"""(?i)(?:\bpwd|cookie["']|api-key["'])\s*:\s*(?:'([^'\n]+)'|"([^"\n]+)")""",
)
"""Passwords in SQL and in other code. The secret is the group that matched."""
