"""Split a program's arguments into options and operands, as getopt does."""

from functools import cache


@cache
def _spec(valued: str) -> tuple[frozenset[str], frozenset[str]]:
    names = valued.split()
    return frozenset(n for n in names if n[0] != "!"), frozenset(n[1:] for n in names if n[0] == "!")


class Options:
    """`valued` lists the options that take a value. Order, clusters and abbreviations don't matter.

    A `!--name` in the list is a whole option that would pass for an abbreviation of a valued one.
    """

    __slots__ = ("after_dashes", "given", "operands")

    def __init__(self, args: list[str], valued: str = "", *, stop_at_operand: bool = False) -> None:
        takes, plain = _spec(valued)
        self.given: list[tuple[str, str]] = []
        self.operands: list[str] = []
        self.after_dashes: list[str] | None = None
        rest = iter(args)
        for arg in rest:
            if arg[:1] != "-" or arg == "-":
                self.operands.append(arg)
                if stop_at_operand:
                    self.operands += rest
            elif arg == "--":
                self.after_dashes = list(rest)
                self.operands += self.after_dashes
            elif (
                arg[1] == "-"
                or arg in plain
                or (arg[2:3] != "=" and len(arg) > 2 and arg.partition("=")[0] in takes)
            ):
                name, equals, value = arg.partition("=")
                if name not in takes and name not in plain and len(name) > 4:
                    longer = [full for full in takes if full.startswith(name)]
                    name = longer[0] if len(longer) == 1 else name
                self.given.append((name, next(rest, "") if name in takes and not equals else value))
            else:
                for at, letter in enumerate(arg[1:64], 2):
                    if f"-{letter}" in takes:
                        self.given.append((f"-{letter}", arg[at:] or next(rest, "")))
                        break
                    self.given.append((f"-{letter}", ""))

    def has(self, *names: str) -> bool:
        for name, _ in self.given:
            if name in names or (name[:2] == "--" and any(full.startswith(name) for full in names)):
                return True
        return False

    @property
    def asks_for_help(self) -> bool:
        return any(name in ("--help", "--version") for name, _ in self.given)

    def values(self, *names: str) -> list[str]:
        return [value for name, value in self.given if name in names]

    def value(self, *names: str) -> str:
        """The last value given, or an empty string."""
        return next(reversed(self.values(*names)), "")
