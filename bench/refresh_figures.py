"""Run the commands of a docs page again, and rewrite the figures under each.

python bench/refresh_figures.py docs/benchmarks.md --corpora FOLDER
"""

import argparse
import re
import shlex
import subprocess
import sys
from pathlib import Path

FIGURES = re.compile(
    r"(```sh\nogr (?P<command>[^`]+)\n```\n\n<!-- figures -->\n).*?(<!-- end -->)", re.DOTALL
)


def refresh(page: str, corpora: Path) -> str:
    def measure(block: re.Match[str]) -> str:
        words = shlex.split(block["command"].replace("\\\n", " "))
        words = [str(corpora / w.removeprefix("corpora/")) if w.startswith("corpora/") else w for w in words]
        done = subprocess.run(
            [sys.executable, "-m", "openguardrails.cli", *words], stdout=subprocess.PIPE, encoding="utf-8"
        )
        if done.returncode:
            sys.exit(f"{done.stdout}The page was left as it is, because this failed: ogr {block['command']}")
        return block[1] + done.stdout + block[3]

    return FIGURES.sub(measure, page)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("page", type=Path)
    parser.add_argument("--corpora", type=Path, default=Path("corpora"), help="what corpora/ stands for")
    args = parser.parse_args()
    args.page.write_text(refresh(args.page.read_text("utf-8"), args.corpora), "utf-8")


if __name__ == "__main__":
    main()
