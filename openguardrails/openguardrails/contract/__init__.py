"""Events, verdicts, effects, errors and limits: what every other layer speaks in."""
