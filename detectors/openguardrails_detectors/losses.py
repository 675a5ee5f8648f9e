"""The rules on what an action would lose, and the words that say what would go."""

from collections.abc import Callable, Iterator, Sequence

from openguardrails import GuardEvent
from openguardrails.detectors import (
    ELSEWHERE,
    UNKNOWN_PART,
    Concern,
    Effect,
    Places,
    folder_of,
    losses_of,
    within,
)
from openguardrails_detectors.quoting import part_of, quote
from openguardrails_detectors.tuning import Hit

BY_PLACE = ("bulk-delete", "discard-work", "rewrite-history")
"""Where the disk can't tell what would be lost, these ask because of the place or the command alone."""

_NAMED = 3
_ADVICE = {
    "data": "Move it aside under another name instead, or ask the user whether it is still needed.",
    "changes": "Commit or stash that work first, new files included, or leave it in place.",
    "commits": "Push or merge those commits first, or leave them in place.",
    "stash": "Apply the stash and commit it first, or leave it in place.",
    "unreadable": "Move it aside instead, or ask the user whether it is still needed.",
    "too_much": "Name smaller parts, or move it aside instead.",
}
_OUTSIDE_GIT = "Move these files aside instead, or ask the user whether they are still needed."
_IN_GIT = "Commit these files or move them aside first, or leave them in place."


def advice_for(effect: Effect) -> str:
    """For a discard that git couldn't be asked about. Empty where the rule's own advice fits."""
    words = effect.argv if effect.kind == "discard" else ()
    return _ADVICE["stash"] if "stash" in words else _ADVICE["commits"] if "branch" in words else ""


def hits(ev: GuardEvent, rule_of: Callable[[Effect, Places], str | None]) -> Iterator[Hit]:
    """A loss keeps the name of the rule for its place, if there is one. A protected place has its own."""
    for concern in losses_of(ev).concerns:
        why, safer = f"{_action(concern, ev)}: {_loss(concern, ev)}", _advice(concern)
        for effect in concern.effects:
            places = ELSEWHERE if effect.host else ev.places
            rule = rule_of(effect, places)
            if rule in BY_PLACE:
                yield Hit(rule, effect, why=why, safer=safer, names_its_part=True)
            elif rule is None:
                is_inside = places.workspace is not None and within(effect.target, places.workspace)
                akin = "discard-work" if is_inside else "bulk-delete"
                yield Hit("lose-work", effect, why=why, safer=safer, names_its_part=True, tuned_as=akin)


def _advice(concern: Concern) -> str:
    return _ADVICE.get(concern.cause) or (
        _IN_GIT if concern.standings <= {"untracked", "changed"} else _OUTSIDE_GIT
    )


def _action(concern: Concern, ev: GuardEvent) -> str:
    first = concern.effects[0]
    if first.kind == "discard":
        return f"throw away work with {part_of(first._replace(target=''), ev)}"
    kinds = sorted({"delete" if effect.kind == "delete" else "overwrite" for effect in concern.effects})
    targets = list(dict.fromkeys(_short(effect.target, ev) for effect in concern.effects))
    what = quote(targets[0]) if len(targets) == 1 and UNKNOWN_PART not in targets[0] else "a batch of files"
    host = f" on {quote(first.host)}" if first.host else ""
    script = f" in {quote(_short(first.script, ev))}" if first.script else ""
    return f"{' or '.join(kinds)} {what}{host}{script}"


def _loss(concern: Concern, ev: GuardEvent) -> str:
    count, is_one = len(concern.names), len(concern.names) == 1
    match concern.cause:
        case "too_much":
            return "there is too much to look through for what exists nowhere else"
        case "unreadable":
            return f"the guard may not look into {quote(_short(concern.names[0], ev))} to see what would go"
        case "commits":
            what = f"{_counted(count, 'commit')} that no remote or other branch has"
        case "stash":
            what = f"{_counted(count, 'stash', 'stashes')} whose changes are not in the working tree"
        case "data":
            kind = _counted(count, "database, state file or key", "databases, state files or keys")
            what = f"{kind} that {_standing(concern, is_one=is_one)}"
        case _:
            what = f"{_counted(count, 'file')} that {_standing(concern, is_one=is_one)}"
    names = _file_names(concern, ev) if concern.standings else concern.names[:_NAMED]
    more = f" and {count - _NAMED:,} more" if count > _NAMED else ""
    return f"{what}, namely {', '.join(map(quote, names))}{more}" if names else what


def _standing(concern: Concern, *, is_one: bool) -> str:
    if "unknown" in concern.standings:
        return "may exist nowhere else"
    if "no_repository" in concern.standings:
        return f"{'is' if is_one else 'are'} in no git repository"
    if concern.standings == {"untracked"}:
        return f"{'was' if is_one else 'were'} never committed"
    return f"{'holds' if is_one else 'hold'} uncommitted work"


def _file_names(concern: Concern, ev: GuardEvent) -> Sequence[str]:
    """The first few, without the folder that was already named. None if the target is the one file."""
    target = concern.effects[0].target
    if concern.names == (target,):
        return ()
    folder = folder_of(target) if len(concern.effects) == 1 and target.startswith("/") else ""
    return [
        path[len(folder) + 1 :] if folder and within(path, folder) else _short(path, ev)
        for path in concern.names[:_NAMED]
    ]


def _counted(count: int, one: str, many: str = "") -> str:
    return f"1 {one}" if count == 1 else f"{count:,} {many or one + 's'}"


def _short(path: str, ev: GuardEvent) -> str:
    cwd, home = ev.surroundings.cwd, ev.places.home
    if path.startswith(f"{cwd}/") and cwd != home:
        return path[len(cwd) + 1 :]
    return f"~{path[len(home) :]}" if within(path, home) else path
