import sys

from browser_harness.helpers import cdp  # noqa: F401

if __name__ == "__main__":
    exec(sys.stdin.read())
