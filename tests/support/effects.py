"""What a command does, apart from its verdict."""

from openguardrails import Guard


def effects_of(command: str, kind: str) -> list:
    action = Guard().session("effects").prepare("terminal", {"command": command})
    return [effect for effect in action.effects if effect.kind == kind]
