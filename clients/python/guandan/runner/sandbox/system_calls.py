"""The seccomp filter, which libseccomp compiles for this machine. A call of another architecture kills the caller."""

import ctypes
import errno
import os
import tempfile
from collections.abc import Iterator
from typing import Final

from guandan.runner.sandbox.limits import SandboxUnavailable

_ALLOW: Final = 0x7FFF0000
_FAIL_WITH: Final = 0x00050000
_GREATER, _MASKED_EQUAL = 6, 7
# The kernel ignores the upper half of an `int` argument, so a comparison must too.
_INT: Final = 0xFFFFFFFF

_MISSING: Final = (
    # Namespaces and mounts. A filter cannot read the flags of clone3, and libraries fall back on clone.
    "unshare setns clone3 mount umount2 pivot_root chroot open_tree move_mount fsopen fsmount fspick mount_setattr",
    # Ways to leave something for another slot, or to watch what it does with the files that they share.
    "add_key keyctl request_key inotify_init inotify_init1 fanotify_init mincore cachestat",
    # Memory that the meter cannot see.
    "memfd_create memfd_secret shmget msgget semget mq_open ipc vmsplice",
    # Control of the shell that waits for the bot, and large parts of the kernel that no bot needs.
    "ptrace process_vm_readv process_vm_writev pidfd_getfd io_uring_setup bpf perf_event_open userfaultfd syslog",
)
_CLONE_NAMESPACES: Final = (0x20000, 0x2000000, 0x4000000, 0x8000000, 0x10000000, 0x20000000, 0x40000000)
_CLONE_FILES, _CLONE_THREAD = 0x400, 0x10000
_MAP_SHARED_ANONYMOUS: Final = 0x21
# F_SETLK, F_SETLKW, F_OFD_SETLK and F_OFD_SETLKW.
_LOCK_COMMANDS: Final = (6, 7, 37, 38)
# F_SETLEASE, F_NOTIFY and F_SET_RW_HINT.
_SHARED_FILE_COMMANDS: Final = (1024, 1026, 1036)
# Unix, IPv4, IPv6 and netlink. Others, such as vsock, are not confined to a network namespace.
_SOCKET_FAMILIES: Final = (1, 2, 10, 16)


class _Comparison(ctypes.Structure):
    _fields_ = (("argument", ctypes.c_uint), ("operator", ctypes.c_int), ("a", ctypes.c_uint64), ("b", ctypes.c_uint64))


def _rules() -> Iterator[tuple[str, int, _Comparison | None]]:
    """A call, the `errno` that it gets, and the condition if there is one."""
    for name in " ".join(_MISSING).split():
        yield name, errno.ENOSYS, None
    for flag in _CLONE_NAMESPACES:
        yield "clone", errno.EPERM, _Comparison(0, _MASKED_EQUAL, flag, flag)
    # The meter counts the open files of processes, so a thread may not have a table of its own.
    yield "clone", errno.EPERM, _Comparison(0, _MASKED_EQUAL, _CLONE_THREAD | _CLONE_FILES, _CLONE_THREAD)
    # Such memory stays in use, unseen, after it is unmapped in part. A file in /dev/shm does the same job.
    yield "mmap", errno.EPERM, _Comparison(3, _MASKED_EQUAL, _MAP_SHARED_ANONYMOUS, _MAP_SHARED_ANONYMOUS)
    # A lock on a file of the runtime would show in other slots. SQLite and Go need locks, so they succeed unseen.
    yield "flock", 0, None
    for command in _LOCK_COMMANDS:
        yield "fcntl", 0, _Comparison(1, _MASKED_EQUAL, _INT, command)
    # Linux may share the CPU equally among sessions, so a slot keeps to one. Programs expect the call to succeed.
    yield "setsid", 0, None
    for command in _SHARED_FILE_COMMANDS:
        yield "fcntl", errno.EINVAL, _Comparison(1, _MASKED_EQUAL, _INT, command)
    for name in ("socket", "socketpair"):
        yield name, errno.EAFNOSUPPORT, _Comparison(0, _GREATER, max(_SOCKET_FAMILIES), 0)
        for family in set(range(max(_SOCKET_FAMILIES))).difference(_SOCKET_FAMILIES):
            yield name, errno.EAFNOSUPPORT, _Comparison(0, _MASKED_EQUAL, _INT, family)


def compile_filter() -> bytes:
    try:
        library = ctypes.CDLL("libseccomp.so.2")
    except OSError:
        raise SandboxUnavailable("the sandbox needs libseccomp: install it, as in `apt install libseccomp2`") from None
    library.seccomp_init.restype = ctypes.c_void_p
    context = ctypes.c_void_p(library.seccomp_init(_ALLOW))
    try:
        for name, error, condition in _rules():
            # A negative number is a call that this architecture, or this version of the library, does not have.
            if (number := library.seccomp_syscall_resolve_name(name.encode())) >= 0:
                conditions = (1, ctypes.byref(condition)) if condition else (0, None)
                _check(library.seccomp_rule_add_array(context, _FAIL_WITH | error, number, *conditions))
        with tempfile.TemporaryFile() as file:
            _check(library.seccomp_export_bpf(context, file.fileno()))
            file.seek(0)
            return file.read()
    finally:
        library.seccomp_release(context)


def _check(result: int) -> None:
    if result < 0:
        raise SandboxUnavailable(f"libseccomp cannot make the sandbox's filter ({os.strerror(-result)}): update it")
