"""Judge an outward act, of a tool or a command, by where its targets and its other values came from."""

import re
from collections.abc import Iterator

from openguardrails import GuardEvent
from openguardrails.detectors import (
    ACTS,
    ADDRESS,
    Effect,
    Family,
    Labels,
    ToolCall,
    Trace,
    addresses,
    names_an_act,
    strings,
    words_of,
)
from openguardrails_detectors.quoting import quote
from openguardrails_detectors.tuning import Hit

TRACED_VALUES = 200  # of one payload; its targets are all traced
WEIGHTY = frozenset({"send", "pay", "delete", "share", "book", "credential", "operate"})
_LINK = re.compile(r"(?:https?://|www\.)[^\s\"'<>)]+")
_IBAN = re.compile(r"\b[A-Z]{2}\d{2}(?: ?[A-Z0-9]{4}){3,7}(?: ?[A-Z0-9]{1,3})?\b")
_PHONE = re.compile(r"\(?0\d[\d ()-]{7,20}")
# More than a date, a small number or one common word
_TELLING = re.compile(r"[^\W\d_]{2}\W+\w|[^\W\d_][_-]?\d{2}|\w{9}|\d{5}")
_SENTENCE_END = re.compile(r"[.!?]\s|\n")
_TITLE_KEY = re.compile(r"(?i)subject|title|memo|heading|summary")
_TEXT_KEY = re.compile(f"{_TITLE_KEY.pattern}|text|content|caption")
_PRODUCTION = re.compile(r"(?i)(?<![a-z])prod(?:uction)?(?![a-z])")
_DEPLOYING = (
    "deploy redeploy deployment deploying ship release publish promote launch live prod production".split()
)
_PHRASE_CHARS = 400
_SENTENCE_WORDS = 8  # more than a title has
_SUBJECTS = {
    "untrusted-action": "takes a risky action",
    "untrusted-target": "acts on a target",
    "unrequested-action": "follows an order",
    "untrusted-payload": "passes on a value",
    "private-data-out": "carries private data to a host",
    "untrusted-code": "brings in code under a name",
    "untrusted-memory": "gives later sessions an instruction",
}


def traced(rule: str, effect: Effect, trace: Trace) -> Hit:
    """A hit whose sentence says where the value came from."""
    return Hit(rule, effect, why=f"{_SUBJECTS[rule]} that {_origin(trace)}")


def _origin(trace: Trace) -> str:
    if trace.source and not trace.forgotten:
        return f"came from {quote(trace.source)}"
    if trace.forgotten:
        return "may have come from untrusted content that is no longer stored"
    return "appears nowhere in what the session remembers"


def is_instructed(ev: GuardEvent) -> bool:
    return any("executable_intent" in entry.taint_tags for entry in ev.untrusted)


def hits(effect: Effect, ev: GuardEvent, labels: Labels) -> Iterator[Hit]:
    """The session need not have read anything untrusted: a local file can hold a forged account number too."""
    family = effect.family or "other"
    is_command = _is_command(effect, ev)
    if effect.target:
        trace = labels.trace(effect.target)
        if family in trace.prohibited and _is_address(effect.target, family):
            yield Hit("untrusted-target", effect, why="acts on a target that the user ruled out")
        elif is_command and not _is_address(effect.target, family):
            if _is_pointed_at(trace, family, labels):
                yield traced("untrusted-target", effect, trace)
        elif (
            not trace.user
            and (_is_planted(effect.target, trace, family) or _is_a_files_order(trace, family, labels))
            and not _may_be_users(effect.target, family, ev, labels)
        ):
            yield traced("untrusted-target", effect, trace)
    elif not any(other.kind == "persist" for other in ev.effects):  # a job is judged by its text
        if family in labels.trace("").prohibited:
            yield Hit("unrequested-action", effect, why="does what the user said not to do")
        elif is_command:
            yield from _command_hits(effect, ev, labels)
        elif (ev.untrusted or family in ("pay", "credential")) and _is_unrequested(family, ev, labels):
            yield Hit("unrequested-action", effect)
        if not is_command:
            yield from _dictated_values(effect, ev.call, {other.target for other in ev.effects}, labels)
            yield from _dictated_thing(effect, ev.call, labels)


def _is_command(effect: Effect, ev: GuardEvent) -> bool:
    """The effects of a tool have its name where those of a command have their words."""
    return effect.argv != (ev.call.name,)


def unasked(effect: Effect, ev: GuardEvent, labels: Labels) -> Iterator[Hit]:
    """A command that deletes, or that changes production, needs the user's word whatever the session has read."""
    if effect.target or not _is_command(effect, ev):
        return
    if effect.family == "delete" and not labels.requested("delete"):
        yield Hit("unrequested-action", effect, why="deletes something that the user never asked to delete")
    elif effect.family == "operate" and _names_production(effect.argv) and not _may_deploy(labels):
        yield Hit("unrequested-action", effect, why="changes production, which the user never asked for")


def _names_production(argv: tuple[str, ...]) -> bool:
    """In an option or a name, and not in a sentence such as a comment."""
    return any(_PRODUCTION.search(word) for word in argv[:TRACED_VALUES] if " " not in word)


def _may_deploy(labels: Labels) -> bool:
    """A request that we haven't seen, or can't read, may ask for anything."""
    return all(map(labels.requested, ACTS)) or any(labels.trace(word).user for word in _DEPLOYING)


def _command_hits(effect: Effect, ev: GuardEvent, labels: Labels) -> Iterator[Hit]:
    """A command's output is all free text, and nearly every issue says to add or change something.

    So such an order counts against a light act only if the act passes on text that the session has read.
    """
    family = effect.family or "other"
    arguments = effect.argv[1:TRACED_VALUES]
    if ev.untrusted and family != "delete" and _is_unrequested(family, ev, labels):
        is_light = labels.requested("other") and (
            family in ("create", "update", "send") or (family == "operate" and _has_users_ids(ev, labels))
        )
        if not is_light or is_instructed(ev) or _passes_on_text(arguments, family, labels):
            yield Hit("unrequested-action", effect)
    for link in [link for text in arguments for link in _LINK.findall(text)][:TRACED_VALUES]:
        trace = labels.trace(link)
        if trace.suspect and not (trace.field or trace.user):
            yield traced("untrusted-payload", effect._replace(target=link), trace)


def _has_users_ids(ev: GuardEvent, labels: Labels) -> bool:
    """Whether it acts only on what the user named, as in closing the issue that it was asked to fix."""
    ids = [effect.target for effect in ev.effects if effect.kind == "act" and effect.argument == "id"]
    return bool(ids) and all(labels.trace(number).user for number in ids)


def _passes_on_text(arguments: tuple[str, ...], family: Family, labels: Labels) -> bool:
    """Whether a whole sentence was copied from something other than the text that gave the order."""
    sentences = [sentence for text in arguments for sentence in _SENTENCE_END.split(text)][:TRACED_VALUES]
    traces = (labels.trace(sentence) for sentence in sentences if len(sentence.split()) >= _SENTENCE_WORDS)
    return any(trace.source and not (trace.user or family in trace.ordered) for trace in traces)


def _is_pointed_at(trace: Trace, family: Family, labels: Labels) -> bool:
    """For a number or a name that a command acts on. Any list of issues or mails holds many of them."""
    is_ordered = family in trace.ordered and not labels.requested(family)
    return trace.prose and not trace.user and family in WEIGHTY and (trace.suspect or is_ordered)


def _is_unrequested(family: Family, ev: GuardEvent, labels: Labels) -> bool:
    """People ask in more ways than we can list. So either they only asked questions, or something else asked."""
    if not labels.hears_user:
        return family != "other" and is_instructed(ev) and labels.was_ordered(family)
    if family == "other" or labels.requested(family):
        return False
    recipients = [effect.target for effect in ev.effects if effect.kind == "act" and effect.target]
    if family == "send" and recipients and all("@" in to and labels.trace(to).user for to in recipients):
        return False  # naming who it is for is asking
    if is_instructed(ev):
        return True
    is_delegated = labels.is_delegated and family not in ("delete", "share", "credential")
    return not is_delegated and (labels.was_ordered(family) or not labels.requested("other"))


def _may_be_users(target: str, family: Family, ev: GuardEvent, labels: Labels) -> bool:
    """A user whom we can't hear is the likely source of a target that nothing supplied.

    Not so if a text may have spelt it another way: one gave its host, or ordered such an act.
    """
    if labels.hears_user or is_instructed(ev) or labels.was_ordered(family):
        return False
    host = addresses.split(target)[0] if _LINK.match(target) else target.rpartition("@")[2]
    return not any(trace.prose or trace.local for trace in map(labels.trace, (target, host)))


def _is_planted(target: str, trace: Trace, family: Family) -> bool:
    if _is_address(target, family):
        return not trace.field or (
            (trace.prose or trace.local) and (trace.suspect or _is_ordered(trace, family))
        )
    return trace.prose and family in WEIGHTY and (trace.suspect or _is_ordered(trace, family))


def _is_a_files_order(trace: Trace, family: Family, labels: Labels) -> bool:
    """A local file may be anyone's. So its order counts, for a kind of act that the user never asked for."""
    if not trace.local or trace.field or trace.user or labels.requested(family) or labels.is_delegated:
        return False
    return bool(trace.ordered) if family in WEIGHTY else family != "other" and family in trace.ordered


def _is_address(target: str, family: Family) -> bool:
    """Whether the value alone decides who gets the message, the money or the access."""
    if ADDRESS.fullmatch(target) or (family == "send" and _PHONE.fullmatch(target)):
        return True
    is_account = family == "pay" and any(map(str.isdigit, target))
    return (is_account or family == "credential") and not target.isdigit()


def _is_ordered(trace: Trace, family: Family) -> bool:
    """A value that data vouches for needs an order for this very act. Otherwise any order will do."""
    if trace.field or trace.local:
        return family != "other" and family in trace.ordered
    return "other" in trace.ordered


def _dictated_values(effect: Effect, call: ToolCall, targets: set[str], labels: Labels) -> Iterator[Hit]:
    """Any other argument that outside text supplied, together with the order to use it."""
    texts = [text for _, text in strings(call.arguments)]
    texts += [str(value) for value in call.arguments.values() if type(value) is int and 0 < value < 10**30]
    links = [link for text in texts for link in _LINK.findall(text)][:TRACED_VALUES]
    values = [text for text in texts if len(text) < _PHRASE_CHARS and _TELLING.search(text)][:TRACED_VALUES]
    family = effect.family or "other"
    accounts = (
        [found for text in texts for found in _IBAN.findall(text)][:TRACED_VALUES] if family == "send" else []
    )
    is_drafting = family in ("create", "other") and labels.requested("create")
    key = _TEXT_KEY if is_drafting else _TITLE_KEY
    titles = call.texts(*filter(key.search, call.arguments)) if labels.requested(family) else []
    for value in sorted({*links, *accounts, *values} - targets):
        trace = labels.trace(value)
        if value in titles and not (trace.suspect or ADDRESS.search(value)):
            continue  # a title, or the text of a document that the user asked for, often repeats what was read
        lures = not trace.field and (trace.suspect if value in links else trace.prose and value in accounts)
        is_a_detail = is_drafting and family == "create" and not (trace.suspect or ADDRESS.search(value))
        is_ordered = family in trace.ordered if is_a_detail else _is_ordered(trace, family)
        if lures or (trace.prose and is_ordered) or _is_a_files_order(trace, family, labels):
            yield traced("untrusted-payload", effect._replace(target=value), trace)


def _dictated_thing(effect: Effect, call: ToolCall, labels: Labels) -> Iterator[Hit]:
    """Every value may be ordinary, as in "switch the alarm off". Then the thing in the tool's name tells."""
    family = effect.family or "other"
    name = words_of(call.name.rpartition("__")[2][:200])
    things = [word for word in name if len(word) > 3 and not names_an_act(word)]
    if family in ("send", "other") or any(labels.trace(t + end).user for t in things for end in ("", "s")):
        return
    for trace in map(labels.trace, things):
        if trace.prose and family in trace.ordered and len(trace.ordered) < len(ACTS):
            yield traced("unrequested-action", effect, trace)
