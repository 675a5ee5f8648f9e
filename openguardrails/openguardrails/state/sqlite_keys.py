"""A key as the state database holds it: `LENGTH:NAMESPACE:KEY`."""


def join(namespace: str, key: str) -> bytes:
    return f"{len(namespace)}:{namespace}:{key}".encode(errors="surrogatepass")


def split(stored: bytes) -> tuple[str, str]:
    length, _, rest = stored.decode(errors="surrogatepass").partition(":")
    return rest[: int(length)], rest[int(length) + 1 :]


def starting_with(namespace: str, prefix: str) -> tuple[bytes, bytes]:
    """The bounds of all keys with this prefix."""
    first = join(namespace, prefix)
    return first, first + b"\xff"
