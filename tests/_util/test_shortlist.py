import random
import re

import pytest

from openguardrails._util.regex import shortlist

PLAIN = [f"{number}.txt" for number in range(20)]


@pytest.mark.parametrize(
    "pattern",
    [r"^a", r"b$", r"a[^/]*b$", r"^\w+\.b", r"a(?!b)", r"(?<!a)b$", r"a(?=\.)", r"^[\w-]\d?$", r"^$"],
)
def test_no_match_is_left_out(pattern):
    chance = random.Random(pattern)
    for letters in ("abAB.", "ab.é٣\udcff", "ab\n"):
        for _ in range(50):
            names = ["".join(chance.choices(letters, k=chance.randrange(4))) for _ in range(20)]
            matching = {name for name in names if re.search(pattern, name, re.IGNORECASE)}
            assert matching <= set(shortlist(pattern, names))


def test_the_others_are():
    assert shortlist(r"\.key$", ["a.key", *PLAIN, "a.keys", "b.KEY"]) == ["a.key", "b.KEY"]
    assert shortlist(r"^/etc/1[^/]*$", PLAIN[:10], "/etc/") == ["1.txt"]
    assert shortlist(r"txt[^/]*1", PLAIN) == []
