"""What a shell keeps from one command to the next."""

from collections.abc import Mapping
from typing import NamedTuple

from openguardrails.contract.effects import Origin
from openguardrails.contract.frozen import FrozenDict

Text = tuple[str | Origin, ...]
"""Text that is partly unknown. An Origin stands for each piece that only exists at run time."""
Value = tuple[Text, ...]
"""The items of an array. A plain variable has one, and an unset variable has none."""
FOLDER_HISTORY = frozenset({"OLDPWD", "DIRSTACK"})
"""What `cd -` and `popd` go back to. These last as exported variables do."""


class ShellState(NamedTuple):
    """A call may have failed halfway, so a name can have several possible values. The likeliest is last."""

    variables: Mapping[str, tuple[Value, ...]] = FrozenDict()
    exported: frozenset[str] = frozenset()
    functions: Mapping[str, str] = FrozenDict()  # each one's definition, as shell code
    aliases: Mapping[str, str] = FrozenDict()
    folders: tuple[str, ...] = ()
