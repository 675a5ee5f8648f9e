"""Show an agent's text to a person."""


def printable(text: str) -> str:
    """One line in which nothing can move the cursor, hide text or reverse it."""
    if text.isprintable():
        return text
    return "".join(
        char if char.isprintable() else " ⏎ " if char == "\n" else ascii(char)[1:-1] for char in text
    )
