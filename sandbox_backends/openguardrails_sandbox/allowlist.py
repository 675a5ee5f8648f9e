"""Add hosts to the sandbox's allow-list in a policy file, leaving its comments and layout alone."""

import json
import re
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from openguardrails import OGRError, PolicyError, load_policy
from openguardrails._util import addresses
from openguardrails.policy.loader import read_json


def add_hosts(path: Path, entries: Sequence[str]) -> list[str]:
    """Returns those that were new. Raises PolicyError for a broken file or a bad host."""
    wanted = list(dict.fromkeys(entry.strip().lower() for entry in entries))
    for entry in wanted:
        try:
            addresses.parse_entry(entry)
        except ValueError as error:
            raise PolicyError(str(error)) from None
    listed = load_policy(path).sandbox.egress_allowlist
    if not (new := [entry for entry in wanted if entry not in listed]):
        return []
    data: Any = read_json(path)
    block = data.get("sandbox", {})
    added = new if "egress_allowlist" in block else [*new, *listed]  # a list replaces the inherited one
    expected = data | {"sandbox": block | {"egress_allowlist": [*added, *block.get("egress_allowlist", ())]}}
    raw = path.read_bytes()
    try:
        with tempfile.TemporaryDirectory() as folder:
            draft = Path(folder, path.name)
            for text in _insertions(raw.decode(json.detect_encoding(raw)), added):
                draft.write_bytes(text.encode())
                with suppress(PolicyError):
                    if read_json(draft) == expected:
                        # In place, as a new file would shed the mount that guards it in a live sandbox.
                        path.write_bytes(text.encode())
                        return new
    except OSError as error:
        raise OGRError(f"{path} can't be written: {error.strerror}") from None
    raise OGRError(f"{path} could not be edited safely; add the host to sandbox.egress_allowlist yourself")


def _insertions(text: str, added: list[str]) -> Iterator[str]:
    """The text with the hosts at each place where they might belong."""
    items = json.dumps(added)
    for opening, addition in (
        (r'"egress_allowlist"\s*:\s*\[', items[1:-1]),
        (r'"sandbox"\s*:\s*\{', f'"egress_allowlist": {items}'),
        (r"\{", f'"sandbox": {{"egress_allowlist": {items}}}'),
    ):
        for match in re.finditer(rf"({opening})(\s*)", text):
            before, rest = text[: match.end()], text[match.end() :]
            if not rest.startswith(("]", "}")):
                yield f"{before}{addition},{match[2] or ' '}{rest}"
            yield f"{text[: match.end(1)]}{addition}{match[2]}{rest}"
