"""How long to wait for something that another thread or process holds."""

_RECHECK_SECONDS = 0.02


class Deadline:
    """After one wait has run out, the next ones are brief, until one succeeds."""

    def __init__(self, seconds: float) -> None:
        self.seconds = seconds
        self.was_missed = False

    def allowance(self) -> float:
        return min(self.seconds, _RECHECK_SECONDS) if self.was_missed else self.seconds
