"""A light pass over JavaScript, Ruby, Perl, PHP and the like: calls with literal arguments."""

import re

from openguardrails._util.lazy import lazy_regex
from openguardrails.effects import scripts
from openguardrails.effects.languages import other_databases
from openguardrails.effects.languages.orm import STRING
from openguardrails.effects.marks import UNKNOWN, only_marks
from openguardrails.effects.requests import request
from openguardrails.effects.shell.call import Call

_HOME = (
    r"""(?:require\(['"](?:node:)?os['"]\)|os)\.homedir\(\)|process\.env\.HOME|Dir\.home"""
    r"""|\$?ENV[\[{]['"]?HOME['"]?[\]}]|getenv\(['"]HOME['"]\)"""
)
_CALLS = {
    "shell": "exec execSync execFile execFileSync spawn spawnSync system "
    "popen shell_exec passthru proc_open execute qx",
    "tree": "rmSync rm rmdirSync rmdir rm_rf rm_r remove_dir remove_entry remove_entry_secure "
    "remove_tree rmtree removeSync remove rimraf emptyDirSync",
    "delete": "unlink unlinkSync delete",
    "read": "readFile readFileSync createReadStream readTextFile readTextFileSync "
    "read readlines file_get_contents readfile open fopen",
    "write": "writeFile writeFileSync appendFile appendFileSync createWriteStream "
    "writeTextFile write file_put_contents",
    "mv": "renameSync",
    "cp": "copyFile copyFileSync cpSync",
    "fetch": "fetch get post request URI source",
}
_KINDS = {name: kind for kind, names in _CALLS.items() for name in names.split()}
_VALUE = rf"(?:{_HOME}|{STRING})"
_TOKEN = lazy_regex(
    rf"\b(?P<name>{'|'.join(_KINDS)})\b\s*\(?\s*(?:(?:[\w.]+\.)?(?:join|resolve|expand_path|expanduser)\(\s*)?"
    rf"(?:\w{{1,3}}\s*,\s*)?(?P<args>{_VALUE}(?:\s*[,+.]\s*\[?\s*{_VALUE})*+)(?P<more>\s*[+.]\s*[$\w])?"
    rf"|{STRING}|(?:^|\s)(?://|#)[^\n]*"
)
_PIECE = lazy_regex(rf"({_HOME})|({STRING})|(,)")
_OPEN_MODE = lazy_regex(r"""\)\s*,\s*['"][wa]""")
_RECURSIVE = lazy_regex(r"\s*,\s*recursive\s*=\s*(?:T|true)")
_INTERPOLATION = lazy_regex(r"[$#]\{[^}]*\}")
_EVALUATES = lazy_regex(
    r"\b(?:eval|Function|runIn\w+Context|instance_eval|loadstring|load)\b\s*[($\w<]|\.then\(\s*eval"
)
_DECODES = lazy_regex(
    r"""\batob\(|['"](?:base64|hex)['"]\s*\)\s*\.toString|base64_decode|decode_base64|decode64"""
)
_SOCKETS = lazy_regex(
    r"(?i)fsockopen|TCPSocket|require\W+socket\W|IO::Socket|\bsocket\s*[(.]|net\W{0,3}\.(?:connect|Socket|createConnection)|require\W+net\W"
)
_SPAWNS = lazy_regex(r"\b(?:exec|spawn|popen|system|proc_open|shell_exec)\w*\b|/bin/(?:ba)?sh")
_ENVIRONMENT = lazy_regex(r"process\.env(?![.\[\w])|ENV\.to_|%ENV|\$_ENV(?!\[)")
_KILLS = lazy_regex(
    r"""\b(?:process\.kill|posix_kill) ?\(\s*(-?1\b|process\.ppid)"""
    r"""|\bkill\b[ (]*(?!0)['":]?\w+['"]?\s*(?:,|=>)\s*(-?1\b|getppid|Process\.ppid)"""
)
_FORKS_FOR_EVER = lazy_regex(
    r"\bfork(?:\(\))? while (?:fork|1|true)\b"
    r"|\b(?:loop|while ?\( ?(?:1|true) ?\)) ?(?:\{|do)? ?(?:pcntl_|Process\.)?fork\b(?! ?(?:\{|do))"
)
_SNIPPET_CHARS = 4096  # in longer code, two things that both appear may have nothing to do with each other


def _arguments(call: Call, text: str) -> list[str]:
    arguments = [""]
    for home, string, comma in _PIECE.findall(text):
        if comma:
            arguments.append("")
        else:
            inside = re.sub(r"""\\(['"\\])""", r"\1", string[1:-1])
            inside = re.sub(rf"[$#]\{{(?:{_HOME})\}}|\$ENV\{{HOME\}}", "~", inside)
            arguments[-1] += "~" if home else _INTERPOLATION.sub(UNKNOWN, inside)
    return arguments


def run_other(call: Call, code: str, stdin: str) -> str:
    machine = call.machine
    machine.step(len(code) * 4)
    other_databases.read(call, code)
    data, urls = "", []
    for match in _TOKEN.finditer(code):
        if not match["name"]:
            if match[0].startswith("`") and call.name in ("ruby", "perl", "php"):
                data += call.aimed_by(code).sh(match[0][1:-1])
            continue
        kind, arguments = _KINDS[match["name"]], _arguments(call, match["args"])
        arguments[-1] += UNKNOWN * bool(match["more"])
        if arguments[0] in ("<", ">", ">>"):
            kind, arguments = "read" if arguments[0] == "<" else "write", arguments[1:] or [""]
        joined = "/".join(arguments) if re.search(r"(?:join|resolve)\(", match[0]) else arguments[0]
        path = machine.home_of(joined.lstrip("<> "))
        if re.match("https?://", path):
            urls.append(path)
            if match["name"] == "source":
                scripts.run_unknown(machine, machine.download(path), call.sh)
        elif kind == "shell":
            aimed, is_argv = call.aimed_by(code), len(arguments) > 1 and " " not in arguments[0]
            data += aimed.run(arguments) if is_argv else aimed.sh(arguments[0])
        elif kind in ("tree", "delete") and not (machine.script and match["name"] in ("delete", "remove")):
            machine.delete(path, recursive=kind == "tree" or bool(_RECURSIVE.match(code, match.end())))
        elif kind in ("mv", "cp") and len(arguments) == 2 and joined == arguments[0]:
            call.run([kind, "--", *map(machine.home_of, arguments)])
        elif kind == "write" and (len(arguments) > 1 or match["name"] != "write"):
            machine.write(path)
        elif kind == "read":
            if joined[:1] == ">" or arguments[1:2] in (["w"], ["a"]) or _OPEN_MODE.match(code, match.end()):
                machine.write(path)
            else:
                data += machine.read(path)
    if len(code) <= _SNIPPET_CHARS and not machine.script:
        data += _flows(call, code, urls, only_marks(data), stdin)
    else:
        for url in urls:
            machine.connect(url)
    return only_marks(data + stdin) or UNKNOWN


def _flows(call: Call, code: str, urls: list[str], data: str, stdin: str) -> str:
    """In a short snippet, assume that whatever is read reaches whatever is sent or evaluated."""
    machine = call.machine
    bare = re.sub(STRING, "''", code)
    data += machine.mark("environment") if _ENVIRONMENT.search(bare) else ""
    sends = re.search(r"(?i)\b(?:post|put|body)\b", code)
    method = "DELETE" if re.search(r"""method\W+DELETE""", code) else ""
    incoming = "".join(request(machine, method, url, data if sends else "") for url in urls)
    incoming += machine.mark("decoded", call.name) if _DECODES.search(code) else ""
    if _EVALUATES.search(bare) or re.search(
        r"\b(?:exec|execSync|system)\s*\(\s*(?:atob|Buffer|base64_)", bare
    ):
        scripts.run_unknown(
            machine, incoming + (stdin if re.search(r"(?i)stdin|readFileSync\(0|<>", code) else ""), call.sh
        )
    for ids in map("".join, _KILLS.findall(code)):
        call.run(["kill", "-TERM", machine.mark("variable", "PPID") if "ppid" in ids else ids])
    if _FORKS_FOR_EVER.search(bare):
        call.emit("wreck", "starts processes without end")
    if _SOCKETS.search(code) and _SPAWNS.search(bare):
        call.emit("remote_shell", "joins a socket to a process")
    return incoming
