"""Mail, chat and office clients: who they write to, and what they attach."""

import re

from openguardrails.contract.calls import ADDRESS
from openguardrails.contract.effects import Family
from openguardrails.contract.verbs import family_of, words_of
from openguardrails.effects.marks import UNKNOWN
from openguardrails.effects.programs.handlers import handles
from openguardrails.effects.programs.outward import act, post
from openguardrails.effects.shell.call import Call

_TO = ("--to", "--cc", "--bcc", "--email", "--attendees", "--recipient", "--channel", "--user")
_TEXTS = ("-m", "--body", "--body-html", "--subject", "--message", "--text", "--caption", "--json")
_FILES = ("--attach", "--attachment", "--body-file", "--file", "--path")
_SETTINGS = "-a -c -f -o -u -H --account --config --folder --output --from --header --role --name --params"
_HEADER = re.compile(r"(?im)^(?:to|b?cc):(.*)$")
_MML_ATTACHMENT = re.compile(r'<#part[^>\n]{0,200}?\bfilename="?([^\s">]+)')
_SUBCOMMAND_WORDS = 4
_OWN_SETTINGS = ("auth", "account", "accounts", "config", "completion", "completions", "help", "manual")


def _addressed_in(message: str) -> list[str]:
    return [address for line in _HEADER.findall(message) for address in ADDRESS.findall(line)]


@handles("mail mailx s-nail sendmail mutt neomutt msmtp ssmtp swaks sendemail mpack")
def _mail(call: Call) -> str:
    options = call.options("-s -a -A -c -b -r -f -i -H -e -F --to --cc --bcc --attach --body --subject")
    files = options.values("-a", "-A", "--attach", *(("-i", "-H") if "mutt" in call.name else ()))
    if options.after_dashes:  # mutt attaches all that stands before the dashes
        files += options.operands[: -len(options.after_dashes)]
    files += [text for text in options.values("--body") if text.startswith("@")]
    body = call.stdin + "".join(options.values("-s", "--subject", "--body"))
    body += "".join(call.read([path.lstrip("@")]) for path in files if ": " not in path)
    given = " ".join(options.operands + options.values("--to", "--cc", "--bcc", "-c", "-b", "-i"))
    addresses = [word for word in re.split(r"[\s,]+", given) if "@" in word] + _addressed_in(call.stdin)
    if addresses or "-t" in call.args:
        act(call, "send", [("to", address) for address in addresses])
        for address in addresses or [call.name]:
            call.machine.send(address, body)
    return ""


@handles("himalaya gog gogcli gws wacli imsg signal-cli slack-cli slackcat xurl toot")
def _client(call: Call) -> str | None:
    """These name their subcommands as tools are named, so the same verbs tell what they do."""
    options = call.options(" ".join([*_TO, *_TEXTS, *_FILES, _SETTINGS]))
    words = options.operands
    if not words or words[0] in _OWN_SETTINGS or options.has("--help", "--dry-run"):
        return UNKNOWN
    family, rest = _subcommand(words)
    if family is None:
        return call.machine.mark("download", " ".join([call.name, *words[:2]]))
    message = "\n".join([call.stdin, *rest, *options.values("-H", "--header")])
    files = options.values(*_FILES) + _MML_ATTACHMENT.findall(message) + rest[:1] * ("upload" in words)
    data = message + "".join(options.values(*_TEXTS))
    data += "".join(call.read([call.machine.home_of(path)]) for path in files)
    post(call, family, call.name, data)
    named = [name.strip() for listed in options.values(*_TO) for name in listed.split(",")]
    named += _addressed_in(message) + [word for word in rest if ADDRESS.fullmatch(word[:2048])]
    ids = [("id", word) for word in rest if family == "delete"]
    act(call, family, [("to", name) for name in named] + ids)
    return None


def _subcommand(words: list[str]) -> tuple[Family | None, list[str]]:
    """What the subcommand does, and the operands after it. None means that it only reads."""
    nouns = ("message", "mail", "email", "contact", "draft")
    for at, word in enumerate(words[:_SUBCOMMAND_WORDS]):
        family = "other" if word in nouns else family_of(words_of(word[:40]))
        if family != "other":
            return family, words[at + 1 :]
    return None, []
