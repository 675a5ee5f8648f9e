"""Quote the part of an action that a finding is about."""

from openguardrails import GuardEvent
from openguardrails.detectors import Effect, printable, secrets

_QUOTED_CHARS = 160
_SHORT_COMMAND = 70


def quote(text: str) -> str:
    """An agent's text for a message: masked, short, and on one line. A long one keeps both its ends."""
    text = secrets.mask(text[: 64 * _QUOTED_CHARS])
    if len(text) > _QUOTED_CHARS:
        text = f"{text[: _QUOTED_CHARS // 2]}…{text[-_QUOTED_CHARS // 2 :]}"
    return f"`{printable(text).replace('`', chr(39))}`"


def part_of(effect: Effect, ev: GuardEvent) -> str:
    """The command, if it is short and shows its own target. Otherwise the target."""
    home = ev.places.home

    def from_home(word: str) -> str:
        return f"~{word[len(home) :]}" if f"{word}/".startswith(f"{home}/") else word

    command = " ".join(map(from_home, secrets.mask_data(list(effect.argv), "argv")))
    # The target of a change of credentials is the new password.
    target = "" if effect.family == "credential" else from_home(effect.glob or effect.target)
    shown = command if not target or (target in command and len(command) <= _SHORT_COMMAND) else target
    where = [
        f"on {quote(effect.host)}" if effect.host else "",
        f"in {quote(from_home(effect.script.removeprefix(f'{ev.surroundings.cwd}/')))}"
        if effect.script
        else "",
    ]
    return " ".join(filter(None, [shown and quote(shown), *where]))
