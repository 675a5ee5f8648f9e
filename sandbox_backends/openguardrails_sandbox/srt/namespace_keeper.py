"""Makes a session's namespaces for namespace.py, and works inside them. It runs alone, as a script."""

import ctypes
import fcntl
import os
import socket
import struct
from pathlib import Path

_NEW_MOUNTS, _NEW_USER, _NEW_NETWORK = 0x20000, 0x10000000, 0x40000000
_OPEN_TREE, _MOVE_MOUNT = 428, 429  # the same on every architecture
_AT_FDCWD, _CLONE, _NO_FOLLOW, _FROM_DESCRIPTOR = -100, 1, 0x100, 4
_SET_INTERFACE_FLAGS, _UP = 0x8914, 1
_libc = ctypes.CDLL(None, use_errno=True)


def _checked(result: int) -> int:
    if result < 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    return result


def _call(*arguments: int | bytes) -> int:
    return _checked(_libc.syscall(*(ctypes.c_long(a) if isinstance(a, int) else a for a in arguments)))


def _enter() -> None:
    user, group = os.geteuid(), os.getegid()
    _checked(_libc.unshare(_NEW_USER | _NEW_NETWORK))
    Path("/proc/self/setgroups").write_text("deny")
    Path("/proc/self/uid_map").write_text(f"{user} {user} 1")
    Path("/proc/self/gid_map").write_text(f"{group} {group} 1")
    with socket.socket() as probe:
        fcntl.ioctl(probe, _SET_INTERFACE_FLAGS, struct.pack("16sH22x", b"lo", _UP))


def _mount(folder: bytes, sandbox: int) -> None:
    """Put a folder of this machine at the same path in a running sandbox."""
    if (child := os.fork()) == 0:
        try:
            _checked(_libc.unshare(_NEW_MOUNTS))
            tree = _call(_OPEN_TREE, _AT_FDCWD, folder, _CLONE | _NO_FOLLOW)
            _checked(_libc.setns(sandbox, _NEW_MOUNTS))
            _call(_MOVE_MOUNT, tree, b"", _AT_FDCWD, folder, _FROM_DESCRIPTOR)
        except OSError as error:
            os._exit(error.errno or 1)
        os._exit(0)
    if status := os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]):
        raise OSError(status, os.strerror(status))


def _serve(line: socket.socket) -> None:
    """A request with a descriptor names a folder to mount. Any other gives the arguments for a socket."""
    while True:
        request, descriptors, *_ = socket.recv_fds(line, 8192, 1)
        if not request:
            return
        try:
            if descriptors:
                _mount(request, descriptors[0])
                line.send(b"0")
            else:
                with socket.socket(*map(int, request.split())) as made:
                    socket.send_fds(line, [b"0"], [made.fileno()])
        except OSError as error:
            line.send(str(error.errno).encode())
        for descriptor in descriptors:
            os.close(descriptor)


if __name__ == "__main__":
    with socket.socket(fileno=0) as line:
        try:
            _enter()
        except OSError as error:
            line.send(str(error.errno).encode())
        else:
            line.send(b"0")
            _serve(line)
