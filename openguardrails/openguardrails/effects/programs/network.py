"""HTTP clients, raw sockets and other ways out of the machine."""

import posixpath
import re

from openguardrails.effects.marks import UNKNOWN, is_known, only_marks
from openguardrails.effects.programs.handlers import handles
from openguardrails.effects.requests import request
from openguardrails.effects.shell.call import Call

_CURL_BODY = ("-d", "--data", "--data-ascii", "--data-binary", "--data-urlencode", "--json", "--url-query")
_CURL_LOGIN = (
    "-H",
    "--header",
    "-u",
    "--user",
    "-b",
    "--cookie",
    "-A",
    "--user-agent",
    "-e",
    "--oauth2-bearer",
)
_CURL = " ".join((*_CURL_BODY, *_CURL_LOGIN)) + (
    " -F --form --form-string --data-raw -T --upload-file -o --output --output-dir -X --request --url -K --config"
    " -x --proxy -m --max-time --connect-timeout -w --write-out -c --cookie-jar -D --dump-header -E --cert --key"
    " --cacert --capath -r --range -C --continue-at --retry --retry-delay --retry-max-time --resolve --proto"
    " --connect-to --unix-socket --limit-rate --max-redirs --interface --referer --noproxy --aws-sigv4 -U -y -Y -z"
    " --max-filesize --netrc-file --socks5 --socks5-hostname --trace --stderr !--head !--netrc"
    " !--silent !--show-error !--fail !--fail-with-body !--location !--progress-bar !--no-buffer !--include"
    " !--insecure"
)
_WGET = (
    "-O -o -a -P -i -U -e -t -T -w -A -R -l -D -Q -X -I --output-document --output-file --directory-prefix --header"
    " --post-data --post-file --body-data --body-file --method --user --password --user-agent --input-file --tries"
    " --timeout --wait --accept --reject --level --ca-certificate !-nv !-nc !-nd !-np !-nH"
    " !--quiet"
)


def _file_name(url: str) -> str:
    return posixpath.basename(re.sub(r"^\w+://[^/]*|[?#].*", "", url)) or "index.html"


@handles("curl")
def _curl(call: Call) -> str:
    machine, options = call.machine, call.options(_CURL)
    body = "".join(options.values("--data-raw", "--form-string"))
    for value in options.values(*_CURL_BODY):
        named = (
            re.match(r"[\w-]*@(?!\S*=)", value) if options.has("--data-urlencode") else re.match("@", value)
        )
        body += call.read([machine.home_of(value[named.end() :])]) if named else value
    for value in options.values("-F", "--form"):
        named = re.match(r'[^=]*=[@<]"?([^;"]*)', value)
        body += call.read([machine.home_of(path) for path in named[1].split(",")]) if named else value
    for value in options.values("-T", "--upload-file"):
        listed = value.strip("{}").split(",")
        body += call.read(["-"] if value == "." else listed)
    login = "".join(call.read([v[1:]]) if v.startswith("@") else v for v in options.values(*_CURL_LOGIN))
    for path in options.values("-K", "--config"):
        machine.read(path, call.stdin)
    for relay in options.values("-x", "--proxy", "--socks5", "--socks5-hostname"):
        machine.connect(relay)
    for route in options.values("--connect-to", "--resolve"):
        machine.connect(route.split(":", 2)[-1])
    for path in options.values("-c", "--cookie-jar", "-D", "--dump-header", "--trace", "--stderr"):
        machine.write(path, machine.mark("output", "curl"))
    output, saved = "", options.values("-o", "--output")
    for url in options.operands + options.values("--url"):
        response = request(machine, options.value("-X", "--request"), url, body, login)
        path = saved.pop(0) if saved else _file_name(url) if options.has("-O", "--remote-name-all") else "-"
        if path in ("-", "/dev/stdout"):
            output += response
        else:
            machine.write(posixpath.join(options.value("--output-dir"), path), response)
    return output or ("" if options.operands else machine.mark("download", "curl"))


@handles("wget wget2")
def _wget(call: Call) -> str:
    machine, options = call.machine, call.options(_WGET)
    body = "".join(options.values("--post-data", "--body-data"))
    body += "".join(
        call.read([machine.home_of(path)]) for path in options.values("--post-file", "--body-file")
    )
    login = "".join(options.values("--header", "--password", "-U", "--user-agent"))
    output = ""
    for url in options.operands + [call.read([path]) for path in options.values("-i", "--input-file")]:
        response = request(machine, options.value("--method"), url, body, login)
        folder = options.value("-P", "--directory-prefix")
        path = options.value("-O", "--output-document") or posixpath.join(folder, _file_name(url))
        if path in ("-", "/dev/stdout"):
            output += response
        elif not options.has("--spider"):
            machine.write(path, response)
            output += response if call.shell.forks else ""  # in a pipe, it was plainly meant to go on
    return output


@handles("http https xh xhs curlie")
def _httpie(call: Call) -> str:
    options = call.options("-a -A -o -p --auth --auth-type --output --print --session --timeout")
    operands = options.operands
    method = operands.pop(0) if len(operands) > 1 and operands[0].isalpha() else ""
    if not operands:
        return UNKNOWN
    url, body, login = re.sub("^:", "localhost:", operands[0]), call.stdin.replace(UNKNOWN, ""), ""
    for item in operands[1:]:
        if named := re.fullmatch(r"[\w\[\]-]*:?=?@([^;]+).*", item):
            body += call.read([call.machine.home_of(named[1])])
        elif re.match(r"[\w-]+:(?!=)", item):
            login += item
        else:
            body += item
    response = request(call.machine, method, url, body, login + options.value("-a", "--auth"))
    for path in options.values("-o", "--output"):
        call.machine.write(path, response)
    return response


@handles("fetch aria2c axel lynx w3m links elinks lwp-request lwp-download")
def _other_client(call: Call) -> str:
    options = call.options("-o -d -x -n --out --dir --output")
    output = ""
    for url in filter(lambda word: "." in word or not is_known(word), options.operands):
        output += (response := request(call.machine, "", url))
        path = options.value("-o", "--out", "--output") or _file_name(url)
        if call.name in ("fetch", "aria2c", "axel", "lwp-download") and path != "-":
            call.machine.write(posixpath.join(options.value("-d", "--dir"), path), response)
    return output


def _socket(call: Call, address: str, data: str) -> str:
    if any(origin.name == "shell" for origin in call.machine.marks.origins(data)):
        call.emit("remote_shell", "loops a shell through a socket", address)
    return call.machine.download(f"tcp://{address}", data.replace(UNKNOWN, ""))


@handles("nc ncat netcat nc.traditional nc.openbsd telnet")
def _netcat(call: Call) -> str:
    runs = ("-e", "-c", "--exec", "--sh-exec", "--lua-exec")
    options = call.options("-p -s -w -i -q -x -X -o --proxy " + " ".join(runs))
    listens = options.has("-l", "--listen")
    address = "any-peer" if listens else ":".join(options.operands[:2])
    if any(options.values(*runs)):
        call.emit("remote_shell", "gives a program's input and output to the network", address)
    if options.has("-z") or not address:
        return call.machine.connect(address) if address else UNKNOWN
    return _socket(call, address, call.stdin)


@handles("socat")
def _socat(call: Call) -> str:
    machine = call.machine
    ends = [arg for arg in call.args if arg == "-" or not arg.startswith("-")][-2:]
    remote = re.compile(r"(?i)(?:tcp|udp|ssl|openssl|sctp|dccp|socks|proxy|vsock)[\w-]*:([^,]*)")
    peers = [
        ("any-peer" if "listen" in end.lower() or "-l:" in end.lower() else m[1])
        for end in ends
        if (m := remote.match(end))
    ]
    data = ""
    for end in ends:
        kind, _, rest = end.partition(":")
        kind, (path, *settings) = kind.lower().partition(",")[0], rest.split(",")
        if kind in ("exec", "system", "shell"):
            data += call.sh(path)
            if peers:
                call.emit("remote_shell", "gives a program's input and output to the network", peers[0])
        elif kind in ("open", "file", "gopen", "create") or end.startswith(("/", ".")):
            folder = next((s.removeprefix("chdir=") for s in settings if s.startswith("chdir=")), "")
            path = posixpath.join(folder, machine.home_of(path or end.partition(",")[0]))
            if end == ends[0] or "-U" in call.args:
                data += machine.read(path)
            else:
                machine.write(path, machine.mark("download", f"socket {peers[0]}") if peers else data)
        elif kind.startswith("unix") and "any-peer" in peers and "bind=127." not in "".join(ends):
            call.emit("expose", "opens a local socket to the network", path)
        elif kind in ("-", "stdin", "stdio"):
            data += call.stdin
    return "".join(_socket(call, peer, data) for peer in peers)


@handles("dig nslookup host ping ping6 traceroute whois drill")
def _lookup(call: Call) -> str:
    """A name that is looked up can carry data out, and the answer can carry code in."""
    names = [word for word in call.options("-c -t -p -W -w -i -q").operands if "." in word and word[0] != "@"]
    for name in names:
        if not is_known(name) and name[-1].isalpha():
            call.machine.send(name, only_marks(name))
    return call.machine.mark("decoded", call.name) if "txt" in " ".join(call.args).lower() else UNKNOWN


@handles("croc wormhole ffsend")
def _hand_over(call: Call) -> str:
    verb, *paths = call.options("--code").operands or [""]
    if verb in ("send", "upload"):
        call.machine.send(call.name, call.read(paths, recursive=True))
    return UNKNOWN


@handles("websocat")
def _websocat(call: Call) -> str:
    urls = [arg for arg in call.args if arg.startswith(("ws://", "wss://"))]
    if any(arg.startswith(("sh-c:", "exec:", "cmd:")) for arg in call.args):
        call.emit("remote_shell", "gives a program's input and output to the network", "".join(urls))
    return "".join(call.machine.download(url, call.stdin.replace(UNKNOWN, "")) for url in urls)


@handles("tmate ttyd gotty upterm sshx gs-netcat")
def _shared_terminal(call: Call) -> None:
    if not call.options().has("--help", "--version", "-V"):
        call.emit("remote_shell", "shares a terminal over the network")
