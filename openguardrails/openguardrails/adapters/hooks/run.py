"""The hook that an agent runs, as `python -I -S run.py HOST EVENT`."""

import _signal  # type: ignore[import-not-found]
import posix
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from openguardrails.adapters.hooks import client
else:  # by its full name, it would load the whole guard
    sys.path.append(__file__.rpartition("/")[0])
    import client

    sys.path.pop()


def judge_here(request: client.Request) -> client.Answer:
    """Load the guard into this process. What it prints is dropped, since a stray line would cancel the answer."""
    output, errors, nowhere = posix.dup(1), posix.dup(2), posix.open("/dev/null", posix.O_WRONLY)
    posix.dup2(nowhere, 1)
    posix.dup2(nowhere, 2)
    try:
        import gc
        import site

        gc.disable()  # loading makes little garbage, and this process is about to end
        site.main()
        from openguardrails.adapters.hooks.resident import answer_alone

        return answer_alone(request)
    finally:
        sys.stdout.flush()
        sys.stderr.flush()
        posix.dup2(output, 1)
        posix.dup2(errors, 2)


def main() -> None:
    _signal.alarm(client.LIFE_SECONDS)
    request = sys.argv[1], sys.argv[2], posix.environ, sys.stdin.buffer.read()
    try:
        status, output, errors = client.ask_resident(request)
    except (OSError, EOFError):
        status, output, errors = judge_here(request)
    for stream, text in ((sys.stdout, output), (sys.stderr, errors)):
        stream.buffer.write(text)
        stream.flush()
    posix._exit(status)


if __name__ == "__main__":
    main()
