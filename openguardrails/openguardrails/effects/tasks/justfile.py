"""The recipes in a justfile. The empty goal stands for a whole command line: settings, recipes and arguments."""

import posixpath
import re
import textwrap
from typing import NamedTuple

from openguardrails._util.lazy import lazy_regex
from openguardrails.effects import scripts
from openguardrails.effects.marks import UNKNOWN
from openguardrails.effects.shell.call import Call
from openguardrails.effects.tasks.documents import Table, parsed
from openguardrails.effects.tasks.running import Code, Format, Goal, Step, Task

_NAME = r"[A-Za-z_][\w-]*+"
_QUOTED = r"""'''.*?'''|\"\"\".*?\"\"\"|```.*?```|'[^']*+'|"(?:[^"\\]|\\.)*+"|`[^`]*+`"""
_GROUP = rf"[({{](?:{_QUOTED}|[^(){{}}'\"`]|\([^()]*+\))*+[)}}]"
_LINE = rf"(?:{_QUOTED}|{_GROUP}|\\\n|[^\n#'\"`])*+"
_ITEM = lazy_regex(
    rf"(?P<head>{_LINE})(?:#[^\n]*+)?(?:\n|\Z)(?P<body>(?:[ \t][^\n]*+(?:\n|\Z)|\n)*+)", re.DOTALL
)
_ASSIGNMENT = lazy_regex(rf"(?:(export|alias|set) +)?({_NAME}) *:=(.*)", re.DOTALL)
_OTHER_FILE = lazy_regex(rf"(?:import\??|mod\?? +({_NAME})) *(?:['\"](.*)['\"])?")
_RECIPE = lazy_regex(rf"@?({_NAME})((?:{_QUOTED}|{_GROUP}|[^:])*+):(.*)", re.DOTALL)
_PARAMETER = lazy_regex(rf"([+*]?)\$?({_NAME})(?: *= *({_QUOTED}|{_GROUP}|{_NAME}))?", re.DOTALL)
_DEPENDENCY = lazy_regex(rf"\( *([\w:-]+)((?:{_QUOTED}|[^()'\"`]|\([^()]*+\))*+)\)|([\w:-]+)", re.DOTALL)
_TERM = lazy_regex(rf"({_QUOTED})|({_NAME})(\([^()]*+\))?|(\S)", re.DOTALL)
_INTERPOLATION = lazy_regex(r"\{\{\{\{|\{\{((?:[^{}]|\{[^{}]*+\})*+)\}\}")
_CONTINUES = ("}", ")", "]", "else")  # an expression of several lines
_PROJECT_FOLDERS = ("justfile_dir", "source_dir", "invocation_dir")


class Recipe(NamedTuple):
    parameters: list[tuple[str, str, str]]  # each a `+` or `*` if it takes the rest, a name and a default
    dependencies: str
    body: str
    attributes: str


def _parse(text: str) -> Table:
    found: Table = {key: {} for key in ("recipes", "variables", "alias", "set", "modules")} | {"imports": []}
    attributes, at = "", 0
    while at < len(text):
        if not (item := _ITEM.match(text, at)):
            raise ValueError("a quote is never closed")
        head, at = item["head"].strip(), item.end()
        if head.startswith("["):
            attributes += head
        elif assignment := _ASSIGNMENT.fullmatch(head):
            kind = assignment[1] if assignment[1] in ("alias", "set") else "variables"
            found[kind][assignment[2]] = assignment[3].strip()
        elif (other := _OTHER_FILE.fullmatch(head)) and other[1]:
            found["modules"][other[1]] = other[2]
        elif other and other[2]:
            found["imports"].append(other[2])
        elif recipe := _RECIPE.fullmatch(head):
            body = textwrap.dedent(item["body"]).strip()
            variants = found["recipes"].setdefault(recipe[1], [])  # one for each operating system
            variants.append(Recipe(_PARAMETER.findall(recipe[2]), recipe[3], body, attributes))
            attributes = ""
        elif head and not head.startswith(("set ", "unexport ", *_CONTINUES)):
            raise ValueError("not a recipe or a setting")
    return found


def _add_imports(call: Call, justfile: Table) -> None:
    seen = set()
    pending = [call.machine.absolute(call.machine.home_of(path)) for path in justfile.pop("imports", ())]
    for path in pending:
        if path in seen:
            continue
        seen.add(path)

        def add(text: str, path: str = path) -> None:
            if (other := parsed(text, _parse)) is None:
                call.emit("opaque", "runs a task from a file that can't be parsed", path)
                return
            pending.extend(
                call.machine.absolute(name, posixpath.dirname(path)) for name in other.pop("imports")
            )
            for kind, named in other.items():
                justfile[kind] |= {name: value for name, value in named.items() if name not in justfile[kind]}

        scripts.run_file(call.machine, path, add, goal="import")


def _evaluate(call: Call, expression: str, variables: dict[str, str]) -> str:
    """Strings, variables and commands, joined by `+` and `/`. Of anything else, only the commands count."""
    pieces, is_plain = [], True
    for quoted, name, arguments, sign in _TERM.findall(expression):
        if quoted.startswith("`"):
            pieces.append(call.sh(quoted.strip("`")).strip() or UNKNOWN)
        elif quoted:
            pieces.append(quoted.strip(quoted[0]))
        elif arguments:
            pieces.append(
                _function(call, name, [_evaluate(call, a, variables) for a in arguments[1:-1].split(",")])
            )
        elif name:
            pieces.append(variables.get(name, UNKNOWN))
        else:
            pieces.append("/" * (sign == "/"))
            is_plain &= sign in "+/()"
    call.machine.step(sum(map(len, pieces)))
    return "".join(pieces) if is_plain else UNKNOWN


def _function(call: Call, name: str, arguments: list[str]) -> str:
    if name.startswith("env"):
        return "".join(call.shell.lookup(arguments[0]) or arguments[1:2]) or UNKNOWN
    if name == "shell":
        return call.sh(arguments[0]).strip() or UNKNOWN
    if name.startswith(_PROJECT_FOLDERS):
        return call.machine.cwd
    known = {
        "home_directory": call.machine.places.home,
        "just_executable": "just",
        "quote": f"'{arguments[0]}'",
    }
    return known.get(name, UNKNOWN)


def _command_line(call: Call, justfile: Table, words: list[str]) -> Task:
    _add_imports(call, justfile)
    while words and "=" in words[0]:
        name, _, value = words.pop(0).partition("=")
        justfile["variables"][name] = f"'''{value}'''"
    values = justfile["values"] = dict[str, str]()
    for _ in range(2):  # a variable may use one that comes after it
        for name, expression in justfile["variables"].items():
            if UNKNOWN in values.get(name, UNKNOWN):
                values[name] = _evaluate(call, expression, values)
    recipes = justfile["recipes"]
    words = (
        words or [name for name in recipes if "default" in recipes[name][0].attributes] or list(recipes)[:1]
    )
    goals = []
    while words:
        name = justfile["alias"].get(words[0], words[0])
        parameters = recipes[name][0].parameters if name in recipes else [("*", "", "")]
        end = len(words) if any(rest for rest, _, _ in parameters) else 1 + len(parameters)
        goals.append(Goal(name, tuple(words[1:end])))
        words = words[end:]
    return Task(goals)


def _in_module(call: Call, justfile: Table, goal: Goal) -> Task | None:
    module, *inner = goal.name.split("::")
    if module not in justfile["modules"]:
        return None
    usual = scripts.existing(call.machine, f"{module}.just", f"{module}/mod.just")
    return Task([Goal("", (*inner, *goal.args), justfile["modules"][module] or [*usual, module][0])])


def _recipe(call: Call, justfile: Table, goal: Goal) -> Task | None:
    if not goal.name:
        return _command_line(call, justfile, list(goal.args))
    if goal.name not in justfile["recipes"]:
        return _in_module(call, justfile, goal)
    steps: list[Step] = []
    variables, folder = dict(justfile["values"]), justfile["set"].get("working-directory", "")
    for recipe in justfile["recipes"][goal.name]:
        for at, (takes_rest, name, default) in enumerate(recipe.parameters):
            given = " ".join(goal.args[at : None if takes_rest else at + 1])
            variables[name] = given or _evaluate(call, default, variables)
        for name, arguments, bare in _DEPENDENCY.findall(recipe.dependencies):
            terms = (term[0] for term in _TERM.finditer(arguments))
            steps.append(Goal(name or bare, tuple(_evaluate(call, term, variables) for term in terms)))
        steps += _body(call, recipe, variables)
        if moved := re.search(r"working-directory[:( ]+(['\"].*?['\"])", recipe.attributes):
            folder = moved[1]
    return Task(steps, _evaluate(call, folder, variables), variables)


def _body(call: Call, recipe: Recipe, variables: dict[str, str]) -> list[Step]:
    body = _INTERPOLATION.sub(
        lambda found: _evaluate(call, found[1], variables) if found[1] else "{{", recipe.body
    )
    if not (body.startswith("#!") or "script" in re.findall(r"\w+", recipe.attributes)):
        return [line.lstrip("@- \t") for line in body.replace("\\\n", " ").splitlines()]
    interpreter = body.partition("\n")[0] if body.startswith("#!") else recipe.attributes
    if re.search(r"python|\buv\b", interpreter):
        return [Code("python", body)]
    return [Code("other", body) if re.search("node|ruby|perl|php|deno|bun", interpreter) else body]


JUSTFILE = Format(("justfile", "Justfile", ".justfile", "JUSTFILE"), _parse, _recipe)
