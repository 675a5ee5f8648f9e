"""Linux's seccomp notifications: a process waits at each exec, write to a path and connection until we answer.

A filter belongs to one thread and its descendants, so a short-lived thread installs it and starts
the sandbox. This is detection, not a boundary: another thread can change an argument after we read it.
"""

import ctypes
import errno
import fcntl
import os
import platform
import socket
import struct
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from typing import BinaryIO, NamedTuple

from openguardrails_sandbox.srt.installation import SandboxError

DONE = -1
"""An answer: the call succeeds without being made, since we have done its work."""

_PAGE, _PATH_BYTES, _ARGV_BYTES = 4096, 4096, 8 << 20
_AT_FDCWD, _ADDRESS_BITS = -100, (1 << 56) - 1
_ALLOW, _NOTIFY, _ERRNO = 0x7FFF0000, 0x7FC00000, 0x00050000
_LOAD, _IF_EQUAL, _IF_AT_LEAST, _IF_ANY_BIT, _RETURN = 0x20, 0x15, 0x35, 0x45, 0x06
_RECEIVE, _SEND, _IS_VALID, _SET_FLAGS = 0xC0502100, 0xC0182101, 0x40082102, 0x40082104
_NEW_LISTENER, _WAIT_KILLABLE = 1 << 3, 1 << 5
# Not O_RDWR alone: forkpty() opens that way while it holds the GIL, which we need in order to answer.
_WRITING = os.O_WRONLY | os.O_CREAT | os.O_TRUNC


class _Call(NamedTuple):
    """A system call, with the positions of its arguments."""

    action: str
    x86_64: int
    aarch64: int | None
    paths: tuple[tuple[int | None, int], ...]  # the folder's descriptor, and the name
    flags: int | None = None


_CALLS = (
    _Call("exec", 59, 221, ((None, 0),)),  # execve
    _Call("exec", 322, 281, ((0, 1),)),  # execveat
    _Call("open", 2, None, ((None, 0),), flags=1),  # open
    _Call("open", 257, 56, ((0, 1),), flags=2),  # openat
    _Call("open", 85, None, ((None, 0),)),  # creat
    _Call("rename", 82, None, ((None, 0), (None, 1))),  # rename
    _Call("rename", 264, 38, ((0, 1), (2, 3))),  # renameat
    _Call("rename", 316, 276, ((0, 1), (2, 3))),  # renameat2
    _Call("mkdir", 83, None, ((None, 0),)),  # mkdir
    _Call("mkdir", 258, 34, ((0, 1),)),  # mkdirat
    _Call("create", 86, None, ((None, 1),)),  # link
    _Call("create", 265, 37, ((2, 3),)),  # linkat
    _Call("create", 88, None, ((None, 1),)),  # symlink
    _Call("create", 266, 36, ((1, 2),)),  # symlinkat
    _Call("delete", 84, None, ((None, 0),)),  # rmdir
    _Call("delete", 87, None, ((None, 0),)),  # unlink
    _Call("delete", 263, 35, ((0, 1),)),  # unlinkat
    _Call("connect", 42, 203, ()),
)
_MACHINE = platform.machine()
_ARCHITECTURES = {"x86_64": (0xC000003E, 317), "aarch64": (0xC00000B7, 277)}  # its id, and seccomp()
_BY_NUMBER = {number: call for call in _CALLS if (number := getattr(call, _MACHINE, None)) is not None}


class Execution(NamedTuple):
    argv: tuple[str, ...]  # starts with the file that runs, whatever it calls itself
    cwd: str
    caller: str = ""  # the program that starts it
    stdin: str = ""  # a pipe's identity, or ""
    stdout: str = ""


@cache
def _program() -> bytes:
    steps = [(_LOAD, 0, 0, 4), (_IF_EQUAL, 0, 2, _ARCHITECTURES[_MACHINE][0])]
    steps += [(_LOAD, 0, 0, 0), (_IF_AT_LEAST, 0, 1, 0x40000000)]
    steps += [(_RETURN, 0, 0, _ERRNO | errno.ENOSYS)]  # another architecture's calls would pass unseen
    for number, call in _BY_NUMBER.items():
        body = [(_RETURN, 0, 0, _NOTIFY)]
        if call.flags is not None:
            test = [(_LOAD, 0, 0, 16 + 8 * call.flags), (_IF_ANY_BIT, 0, 1, _WRITING)]
            body = [*test, *body, (_RETURN, 0, 0, _ALLOW)]
        steps += [(_IF_EQUAL, 0, len(body), number), *body]
    return b"".join(struct.pack("HBBI", *step) for step in [*steps, (_RETURN, 0, 0, _ALLOW)])


def listen() -> int:
    """Filter this thread for good, and return the descriptor on which its descendants wait."""
    listener, why = -1, f"{_MACHINE} is not supported"
    if _MACHINE in _ARCHITECTURES:
        libc, word = ctypes.CDLL(None, use_errno=True), ctypes.c_long
        code = ctypes.create_string_buffer(_program())
        program = struct.pack("HP", len(_program()) // 8, ctypes.addressof(code))
        libc.prctl(38, word(1), word(0), word(0), word(0))  # PR_SET_NO_NEW_PRIVS
        for flags in _NEW_LISTENER | _WAIT_KILLABLE, _NEW_LISTENER:  # the first needs Linux 5.19
            if listener < 0:
                listener = libc.syscall(word(_ARCHITECTURES[_MACHINE][1]), word(1), word(flags), program)
        why = os.strerror(ctypes.get_errno())
    if listener < 0:
        raise SandboxError(
            f'execs can\'t be watched here ({why}); set "watch_execs": false in the sandbox block'
        )
    with suppress(OSError):
        fcntl.ioctl(listener, _SET_FLAGS, 1)  # wake us on the caller's core; Linux 6.6
    return listener


class Request:
    """A call that waits for `answer`. Each method raises OSError once the caller has gone."""

    def __init__(self, listener: int) -> None:
        self._listener, data = listener, bytearray(80)
        fcntl.ioctl(listener, _RECEIVE, data)
        self._id, pid, _, number, _, _, *self._args = struct.unpack("QIIiIQ6Q", data)
        self._proc, self._call = f"/proc/{pid}", _BY_NUMBER[number]
        self.action = self._call.action

    def answer(self, error: int = 0) -> None:
        """Let the call go ahead, fail it with an errno, or say that it is DONE."""
        reply = struct.pack("QqiI", self._id, 0, -max(error, 0), not error)
        with suppress(FileNotFoundError):  # the caller has gone
            fcntl.ioctl(self._listener, _SEND, bytearray(reply))

    def is_waiting(self) -> bool:
        try:
            fcntl.ioctl(self._listener, _IS_VALID, struct.pack("Q", self._id))
        except OSError:
            return False
        return True

    def paths(self) -> list[str]:
        with _Memory(self._proc) as memory:
            return [self._path(memory, *place) for place in self._call.paths]

    def execution(self) -> Execution | None:
        """None for a search of PATH that will find nothing."""
        place = self._call.paths[0]
        with _Memory(self._proc) as memory:
            path = self._path(memory, *place)
            if not (path.startswith(("/proc/", "/dev/")) or os.path.lexists(f"{self._proc}/root{path}")):
                return None
            arguments = list(memory.strings(self._args[place[1] + 1]))[1:]
        cwd, caller = (os.readlink(f"{self._proc}/{name}") for name in ("cwd", "exe"))
        return Execution((path, *arguments), cwd, caller, self._pipe(0), self._pipe(1))

    def destination(self) -> tuple[str, int] | None:
        """The address and port of a TCP connection."""
        with _Memory(self._proc) as memory:
            data = memory.read(self._args[1], min(self._args[2] & 0xFFFF, 24)).ljust(24, b"\0")
        family = int.from_bytes(data[:2], "little")
        packed = {socket.AF_INET.value: data[4:8], socket.AF_INET6.value: data[8:24]}.get(family)
        kind = os.getxattr(f"{self._proc}/fd/{self._args[0] & 0xFFFFFFFF}", "system.sockprotoname")
        if packed is None or not kind.startswith(b"TCP"):
            return None
        return socket.inet_ntop(family, packed), int.from_bytes(data[2:4])

    def caller(self) -> tuple[str, list[str]]:
        """Its program's file, and its arguments."""
        with open(f"{self._proc}/cmdline", "rb") as arguments:
            return os.readlink(f"{self._proc}/exe"), os.fsdecode(arguments.read()).split("\0")

    def open_files(self) -> list[str]:
        return [os.readlink(f"{self._proc}/fd/{fd}") for fd in os.listdir(f"{self._proc}/fd")]

    def mounts(self) -> BinaryIO:
        """The caller's mount namespace."""
        return open(f"{self._proc}/ns/mnt", "rb")

    def _path(self, memory: "_Memory", folder: int | None, name: int) -> str:
        path = memory.string(self._args[name], _PATH_BYTES)
        if not path.startswith("/"):
            fd = _AT_FDCWD if folder is None else ctypes.c_int(self._args[folder]).value
            start = os.readlink(f"{self._proc}/{'cwd' if fd == _AT_FDCWD else f'fd/{fd}'}")
            path = f"{start}/{path}" if path else start
        return path

    def _pipe(self, fd: int) -> str:
        with suppress(FileNotFoundError):
            if (link := os.readlink(f"{self._proc}/fd/{fd}")).startswith("pipe:"):
                return link
        return ""


class _Memory:
    def __init__(self, proc: str) -> None:
        self._fd = os.open(f"{proc}/mem", os.O_RDONLY)
        self._pages: dict[int, bytes] = {}

    def __enter__(self) -> "_Memory":
        return self

    def __exit__(self, *_: object) -> None:
        os.close(self._fd)

    def read(self, address: int, size: int) -> bytes:
        return os.pread(self._fd, size, address & _ADDRESS_BITS)

    def string(self, address: int, most: int) -> str:
        data = b""
        while len(data) <= most:
            text, end, _ = self._rest_of_page(address + len(data)).partition(b"\0")
            data += text
            if end:
                return data.decode(errors="replace")
        raise OSError(errno.E2BIG, "an argument is too long")

    def strings(self, address: int) -> Iterator[str]:
        left = _ARGV_BYTES
        while address and (pointer := self._pointer(address)):
            yield (text := self.string(pointer, left))
            address, left = address + 8, left - len(text) - 8

    def _pointer(self, address: int) -> int:
        data = self._rest_of_page(address)[:8]
        return int.from_bytes(data if len(data) == 8 else os.pread(self._fd, 8, address), "little")

    def _rest_of_page(self, address: int) -> bytes:
        page, offset = divmod(address & _ADDRESS_BITS, _PAGE)
        if page not in self._pages:
            self._pages[page] = os.pread(self._fd, _PAGE, page * _PAGE)
        if len(self._pages[page]) < _PAGE:
            raise OSError(errno.EFAULT, "an argument can't be read")
        return self._pages[page][offset:]
