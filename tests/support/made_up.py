"""Made-up secrets, built when a test runs, so that the repository holds nothing that looks like a live key."""

import random
import re
import string

_ALPHABETS = {
    "alnum": string.ascii_letters + string.digits,
    "alpha": string.ascii_letters,
    "upper": string.ascii_uppercase + string.digits,
    "hex": "0123456789abcdef",
    "digits": string.digits,
    "x": "x",
}


def made_up(text):
    """`{alnum:20}` and its like become that many characters, the same each time."""

    def piece(match):
        return "".join(random.Random(match[0]).choices(_ALPHABETS[match[1]], k=int(match[2])))

    return re.sub(rf"\{{({'|'.join(_ALPHABETS)}):(\d+)\}}", piece, text)
