"""The command lines of GitHub and GitLab: what they act on, and what they carry there."""

import re

from openguardrails.contract.effects import Family
from openguardrails.effects.marks import UNKNOWN
from openguardrails.effects.programs.handlers import handles
from openguardrails.effects.programs.outward import act, post
from openguardrails.effects.requests import judge_request
from openguardrails.effects.shell.call import Call
from openguardrails.effects.shell.options import Options

_HOSTS = {"gh": "github.com", "glab": "gitlab.com"}
_TEXTS = (
    "-b", "-t", "-n", "--body", "--title", "--notes", "--subject", "--description", "--desc", "--message",
)  # fmt: skip
_FILES = ("-F", "--body-file", "--notes-file")
_VALUED = (
    "-R -B -H -l -a -T --repo --base --head --label --assignee --reviewer --milestone --project --template"
    " --add-label --remove-label --add-assignee --add-reviewer --reason --target --filename --add --ref"
    " --hostname --env --org --app --visibility --source --json --jq"
)
_FIELDS = ("-f", "-F", "--field", "--raw-field")
_API = "-X -H -q -t -p --method --header --jq --template --preview --input --hostname --cache"

_SUBJECTS = frozenset(
    "issue pr mr discussion release gist snippet repo label workflow run ci variable project".split()
)
_VERBS: dict[Family, str] = {
    "send": "comment note review",
    "create": "create new upload fork",
    "update": "edit update set rename pin unpin item-add item-edit",
    "operate": "close reopen merge accept approve lock unlock transfer archive run enable disable revert",
    "delete": "delete delete-asset item-delete",
}
_FAMILIES = {verb: family for family, verbs in _VERBS.items() for verb in verbs.split()}
_BY_METHOD: dict[str, Family] = {"POST": "create", "PUT": "update", "PATCH": "update", "DELETE": "delete"}
_NUMBER = re.compile(r"(?:^#?|/(?:issues|pulls?|merge_requests)/)(\d{1,12})(?:$|[/#?])")


@handles("gh glab")
def _forge(call: Call) -> str | None:
    subject, verb = [*call.options(_VALUED).operands, "", ""][:2]
    if "--help" in call.args[-1:]:
        return UNKNOWN
    if subject == "api":
        _api(call)
    elif (subject, verb) == ("repo", "clone"):
        _clone(call)
    elif subject in _SUBJECTS and verb in _FAMILIES:
        _subcommand(call, subject, verb)
    return None


def _clone(call: Call) -> None:
    """What follows `--` goes to git."""
    options = call.options("-u -g --upstream-remote-name --group")
    for_git = options.after_dashes or []
    if own := options.operands[2 : len(options.operands) - len(for_git)]:
        source = own[0] if ":" in own[0] else f"https://{_HOSTS[call.name]}/{own[0]}"
        call.run(["git", "clone", *for_git, source, *own[1:]])


def _text_options(program: str, subject: str, verb: str) -> tuple[str, ...]:
    """The same letter is a switch in one subcommand, and takes text in another."""
    if verb in ("close", "reopen"):
        return (*_TEXTS, "-c", "--comment")
    if program == "glab":
        return (*_TEXTS, "-m", "-d", "-N")
    return (*_TEXTS, "-d") if subject in ("gist", "repo", "label") else _TEXTS


def _subcommand(call: Call, subject: str, verb: str) -> None:
    texts = _text_options(call.name, subject, verb)
    is_paste = subject in ("gist", "snippet")
    options = call.options(" ".join([_VALUED, *texts, *_FILES, "-f" * is_paste, "!--draft !--delete-branch"]))
    operands, host = options.operands[2:], _HOSTS[call.name]
    family = "operate" if verb == "review" and {"-a", "--approve"} & {*call.args} else _FAMILIES[verb]
    data = "".join(options.values(*texts)) + "".join(call.read([path]) for path in options.values(*_FILES))
    if subject == "release" and family == "create":
        data += "".join(call.read([asset.partition("#")[0]]) for asset in operands[1:])
    if is_paste and family in ("create", "update"):  # whoever has its address can read it
        paths = operands if family == "create" else options.values("-a", "--add") + operands[1:]
        call.machine.send(f"gist.{host}" if subject == "gist" else host, data + call.read(paths))
    else:
        post(call, family, host, data)
    numbers = [("id", number) for operand in operands for number in _NUMBER.findall(operand)]
    act(call, family, [*numbers, ("repo", options.value("-R", "--repo"))])


def _api(call: Call) -> None:
    options = call.options(" ".join([_API, *_FIELDS]))
    path, body = "".join(options.operands[1:2]), _request_body(call, options)
    method = options.value("-X", "--method").upper() or ("POST" if body else "GET")
    host = options.value("--hostname") or _HOSTS[call.name]
    judge_request(call.machine, method, path if "://" in path else f"https://{host}/{path.lstrip('/')}", body)
    family = _family_of_request(method, path, body)
    post(call, family or "other", host, body)
    if family:
        act(call, family, [("id", number) for number in _NUMBER.findall(path)])


def _request_body(call: Call, options: Options) -> str:
    pieces = options.values("-f", "--raw-field") + [call.read([path]) for path in options.values("--input")]
    for field in options.values("-F", "--field"):
        name, names_a_file, path = field.partition("=@")
        pieces.append(f"{name}={call.read([call.machine.home_of(path)])}" if names_a_file else field)
    return "\n".join(pieces)


def _family_of_request(method: str, path: str, body: str) -> Family | None:
    if path.strip("/") == "graphql":
        return "update" if re.search(r"\bmutation\b", body) else None
    if method in ("POST", "PATCH") and re.search(r"/(?:comments|notes|replies|reviews)\b", path):
        return "send"
    if method != "GET" and (path.endswith(("/merge", "/dispatches")) or "state=closed" in body):
        return "operate"
    return _BY_METHOD.get(method)
