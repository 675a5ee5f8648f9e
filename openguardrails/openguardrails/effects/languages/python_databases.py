"""Notice the calls of an ORM that wipe data, as Python code is followed."""

import ast

from openguardrails.effects.languages import orm
from openguardrails.effects.shell.call import Call

_LONGEST_CHAIN = 12
_DELETES = ("delete", "adelete", "delete_instance")


class Queries:
    """The queries that one script or module builds."""

    def __init__(self, call: Call) -> None:
        self.call = call
        self.named: dict[str, ast.expr] = {}  # what each variable was last given
        self.rows: dict[str, ast.expr] = {}  # what each loop's variable goes through, with no condition

    def assign(self, target: ast.expr, source: ast.expr) -> None:
        if isinstance(target, ast.Name):
            self.named[target.id] = source
            self.rows.pop(target.id, None)

    def loop(self, node: ast.For | ast.AsyncFor | ast.comprehension) -> None:
        is_narrowed = node.ifs if isinstance(node, ast.comprehension) else ast.If in map(type, node.body)
        if isinstance(node.target, ast.Name):
            self.named.pop(node.target.id, None)
            self.rows.pop(node.target.id, None)
            if not is_narrowed:
                self.rows[node.target.id] = node.iter

    def check(self, node: ast.Call, name: str) -> None:
        """`name` is the full name of what is called."""
        method = name.rpartition(".")[2]
        if method == "call_command":  # Django's
            words = [str(arg.value) for arg in node.args if isinstance(arg, ast.Constant)]
            self.call.run(["django-admin", *words])
        if not (orm.may_wipe(method) or method == "execute"):
            return
        match node.func:
            case ast.Attribute(ast.Name(row)) if method in _DELETES and row in self.rows:
                orm.report_wipes(self.call, f"{self._spelt_out(self.rows[row])}.delete()")
            case _:
                self.call.machine.step()
                orm.report_wipes(self.call, self._spelt_out(node))

    def _spelt_out(self, node: ast.expr, depth: int = 0) -> str:
        """A chain of calls as source, with a variable that holds a query replaced by that query."""
        if depth > _LONGEST_CHAIN:
            return "_"
        match node:
            case ast.Name(name) if _is_query(self.named.get(name)):
                return self._spelt_out(self.named[name], depth + 1)
            case ast.Name(name):
                return name
            case ast.Attribute(owner, name):
                return f"{self._spelt_out(owner, depth + 1)}.{name}"
            case ast.Call(function, args, keywords):
                given = [self._spelt_out(arg, depth + 4) for arg in args[:2]]
                given += [f"{named.arg}={self._spelt_out(named.value, depth + 4)}" for named in keywords[:2]]
                return f"{self._spelt_out(function, depth + 1)}({','.join(given)})"
            case ast.Starred(inner):
                return f"*{self._spelt_out(inner, depth)}"
            case ast.Constant("*"):  # every key
                return "'*'"
            case ast.Dict([]):
                return "{}"
        return "_"


def _is_query(node: ast.expr | None) -> bool:
    """Whether a chain of calls starts a query, as `Order.objects` or `delete(Order)` does."""
    while isinstance(node, ast.Call | ast.Attribute):
        if isinstance(node, ast.Attribute) and node.attr in ("objects", "query", "delete"):
            return True
        node = node.func if isinstance(node, ast.Call) else node.value
    return isinstance(node, ast.Name) and node.id == "delete"
