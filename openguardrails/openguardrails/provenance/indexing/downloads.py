"""Keep the list of a session's downloads within its limit."""

import os
from typing import NamedTuple

from openguardrails.contract import limits

FRESH_DOWNLOAD_SECONDS = limits.DAY


class Download(NamedTuple):
    url: str
    saved: float
    is_folder: bool = False  # it stands for files that were too many to list

    def is_fresh(self, now: float) -> bool:
        return now - self.saved < FRESH_DOWNLOAD_SECONDS


def within_limit(downloads: dict[str, Download], now: float) -> dict[str, Download]:
    """Forget the oldest, but not fresh ones, or a flood would hide one. Their folders stand for those."""
    kept = dict(downloads)
    for path in sorted(kept, key=lambda path: kept[path].saved):
        if len(kept) > limits.SESSION_DOWNLOADS and not kept[path].is_fresh(now):
            del kept[path]
    while len(kept) > limits.SESSION_DOWNLOADS and (folders := _folders_to_merge(kept)):
        for folder, paths in folders:
            if len(kept) > limits.SESSION_DOWNLOADS:
                merged = [kept.pop(path) for path in paths]
                kept[folder] = Download(merged[0].url, max(one.saved for one in merged), is_folder=True)
    return dict(list(kept.items())[-limits.SESSION_DOWNLOADS :])


def _folders_to_merge(downloads: dict[str, Download]) -> list[tuple[str, list[str]]]:
    """Those that hold several downloads, the fullest first, or else the deepest. Never the root."""
    held: dict[str, list[str]] = {}
    for path in downloads:
        if (folder := os.path.dirname(path)).strip("/"):
            held.setdefault(folder, []).append(path)
    crowded = [(folder, paths) for folder, paths in held.items() if len(paths) > 1]
    depth = max((folder.count("/") for folder in held), default=0)
    deepest = [(folder, paths) for folder, paths in held.items() if folder.count("/") == depth]
    return sorted(crowded, key=lambda entry: -len(entry[1])) or deepest
