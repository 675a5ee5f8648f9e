"""`ogr undo`: list the copies that were kept, or put one back."""

import click

from openguardrails.agent.undo.restoring import restore
from openguardrails.cli.common import json_option, plain_guard, print_json, say


@click.command()
@click.argument("copy_id", metavar="[ID]", required=False)
@json_option
def undo(copy_id: str | None, as_json: bool) -> None:
    """Restore the files that an action deleted or overwrote. With no ID, list what can be restored."""
    copies = plain_guard().copies
    if copy_id is None:
        listed = copies.listed()
        data: object = [copy._asdict() | {"time": copy.time} for copy in listed]
        lines = [copy.line() for copy in listed] or ["No copies are kept."]
    else:
        done = restore(copies, copy_id)
        replaced = done.replaced and done.replaced.id
        data = {"id": done.copy.id, "files": done.files, "replaced": replaced, "changed": done.changed}
        lines = done.lines()
    if as_json:
        print_json(data)
    else:
        for line in lines:
            say(line)
