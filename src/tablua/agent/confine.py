"""The script that starts every sandboxed command: it sets the limits, then becomes the command."""

import ctypes
import errno
import json
import os
import resource
import signal
import sys

# Landlock sees neither a file's mode, owner and times nor a process that leaves its group. These calls do
# nothing and report success, since ordinary code such as shutil.copy makes them in passing.
_IGNORED = """chmod fchmod fchmodat fchmodat2 chown fchown lchown fchownat utime utimes futimesat utimensat
    setxattr lsetxattr fsetxattr setxattrat removexattr lremovexattr fremovexattr removexattrat
    setsid setpgid"""
# Nor does it see UDP, named Unix sockets, the kernel's keyring or System V's shared memory.
_REFUSED = "socket io_uring_setup add_key request_key keyctl shmget shmat msgget msgsnd msgrcv semget semop"
# libseccomp 2.5 does not know these by name. Calls this new have one number on every architecture.
_NUMBERS = {"fchmodat2": 452, "setxattrat": 463, "removexattrat": 466}
_PR_CAPBSET_DROP = 24
_LANDLOCK_WITH_TRUNCATE = 3


def landlock(readable: list[str], writable: list[str]) -> None:
    """Confine this process and all that it starts."""
    import socket

    import pyseccomp as seccomp
    from py_landlock import AccessFs, Landlock

    rules = Landlock(strict=False)
    if rules.abi_version < _LANDLOCK_WITH_TRUNCATE:
        raise OSError("Landlock needs Linux 6.2 or later")
    read = AccessFs.READ_FILE | AccessFs.READ_DIR | AccessFs.EXECUTE
    write = ~(AccessFs.MAKE_CHAR | AccessFs.MAKE_BLOCK | AccessFs.IOCTL_DEV)
    on_files = AccessFs.READ_FILE | AccessFs.EXECUTE | AccessFs.WRITE_FILE | AccessFs.TRUNCATE
    for paths, access in ((readable, read), (writable, write)):
        for path in paths:
            rules.add_path_rule(path, access=access if os.path.isdir(path) else access & on_files)

    calls = seccomp.SyscallFilter(seccomp.ALLOW)
    for names, code in ((_IGNORED, 0), (_REFUSED, errno.EACCES)):
        for name in names.split():
            calls.add_rule(seccomp.ERRNO(code), _NUMBERS.get(name, name))
    # asyncio needs a pair of stream sockets, but one of a datagram pair could send to any address.
    for kind in (socket.SOCK_DGRAM, socket.SOCK_RAW):
        calls.add_rule(seccomp.ERRNO(errno.EACCES), "socketpair", seccomp.Arg(1, seccomp.MASKED_EQ, 15, kind))

    for capability in range(64):  # so that root, too, is an ordinary user after the exec
        ctypes.CDLL(None).prctl(_PR_CAPBSET_DROP, capability, 0, 0, 0)
    rules.apply()
    calls.load()


def die_with_host() -> None:
    """Leave a process that kills the group once the host's end of standard input closes, however it died."""
    if child := os.fork():
        os.waitpid(child, 0)
        os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
        return
    if not os.fork():  # a grandchild, so that the command does not find it among its children
        os.read(0, 1)
        os.killpg(0, signal.SIGKILL)
    os._exit(0)


def main(plan_json: str, *command: str) -> None:
    plan = json.loads(plan_json)
    die_with_host()
    if plan["landlock"]:
        landlock(*plan["landlock"])
    limits = {resource.RLIMIT_CORE: 0, resource.RLIMIT_FSIZE: plan["file_size"]}
    if sys.platform == "linux":  # macOS does not enforce a limit on memory
        limits[resource.RLIMIT_DATA] = plan["memory"]
    for limit, most in limits.items():
        hard = resource.getrlimit(limit)[1]
        most = most if hard == resource.RLIM_INFINITY else min(most, hard)
        resource.setrlimit(limit, (most, most))
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    try:
        os.execvpe(command[0], command, plan["env"])
    except OSError as error:
        print(f"cannot run {command[0]}: {error.strerror}", file=sys.stderr)
        sys.exit(127)


if __name__ == "__main__":
    main(*sys.argv[1:])
