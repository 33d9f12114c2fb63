"""Runs a command in one folder, confined by the operating system."""

from __future__ import annotations

import json
import os
import shutil
import signal
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import IO, Literal

from tablua.agent.interpreter import Interpreter, find_interpreter
from tablua.errors import TabluaError

Confinement = Literal["bubblewrap", "landlock", "sandbox-exec", "none"]

_SYSTEM = """usr bin sbin lib lib32 lib64 nix/store opt/homebrew System Library/Frameworks Library/Developer
    sys/devices/system/cpu private/var/db/timezone private/var/db/dyld private/var/select
    etc/ld.so.* etc/alternatives etc/localtime etc/timezone etc/passwd etc/group etc/nsswitch.conf etc/hosts
    etc/os-release etc/mime.types etc/fonts etc/ssl/certs etc/ssl/openssl.cnf etc/python3* etc/java*"""
_DEVICES = ["/dev/null", "/dev/zero", "/dev/random", "/dev/urandom"]
_OWN_PROC = ["/proc/self", "/proc/cpuinfo", "/proc/meminfo", "/proc/stat"]
_PASSED_ON = ("LANG", "LC_ALL", "LC_CTYPE", "TZ")
_OUTPUT_KEPT = 32_000  # bytes at each end


class SandboxError(TabluaError):
    """Nothing on this machine can confine a command."""


@dataclass(frozen=True)
class Ran:
    exit: int
    output: str
    timed_out: bool
    seconds: float


@cache
def best_confinement() -> Confinement:
    """The first that really starts a command here. Bubblewrap leads: it gives the tests a loopback."""
    kinds: dict[str, list[Confinement]] = {"linux": ["bubblewrap", "landlock"], "darwin": ["sandbox-exec"]}
    faults = []
    for kind in kinds.get(sys.platform, []):
        with scratch() as folder:
            ran = Sandbox(folder, confinement=kind).run(["true"])
        if ran.exit == 0:
            return kind
        faults.append(f"{kind}: {ran.output.strip().rpartition(os.linesep)[2]}")
    raise SandboxError(
        f"Nothing here can confine a model's code ({'; '.join(faults) or sys.platform}). "
        "Install bubblewrap, or pass --no-sandbox to run it with all your rights."
    )


@dataclass(frozen=True)
class Sandbox:
    """A command may write in `folder`, and read the system, the interpreter and `readable`. Nothing else."""

    folder: Path
    python: Interpreter = field(default_factory=find_interpreter)
    confinement: Confinement = field(default_factory=best_confinement)
    timeout: float = 120
    memory: int = 4 << 30
    file_size: int = 256 << 20  # which bounds the output too
    readable: Sequence[Path] = ()
    env: Mapping[str, str] = field(default_factory=dict)

    def __post_init__(self) -> None:
        if os.name != "posix":
            raise SandboxError("The agent runs on Linux and macOS. On Windows, use WSL.")

    def run(
        self, command: Sequence[str], *, env: Mapping[str, str] | None = None, home: Path | None = None
    ) -> Ran:
        """`home` is a second writable folder, for results. Without one, a throwaway is made."""
        if home is None:
            with scratch() as home:
                return self.run(command, env=env, home=home)
        wrapper, landlock = self._confined([str(self.folder.resolve()), str(home)])
        plan = {
            "landlock": landlock,
            "memory": self.memory,
            "file_size": self.file_size,
            "env": {**self._environment(home), **(env or {})},
        }
        launcher = [sys.executable, "-P", str(Path(__file__).with_name("confine.py")), json.dumps(plan)]
        return _supervise([*launcher, *wrapper, *command], self.folder, self.timeout)

    def may_read(self, path: Path) -> bool:
        """For a real path outside the folder."""
        return self.confinement == "none" or any(path.is_relative_to(p.resolve()) for p in self._readable())

    def _readable(self) -> list[Path]:
        system = [path for pattern in _SYSTEM.split() for path in Path("/").glob(pattern)]
        wanted = (*system, *self.python.installation, *self.python.linked, *self.readable)
        return [path for path in wanted if path.exists()]

    def _environment(self, home: Path) -> dict[str, str]:
        return {
            **{name: os.environ[name] for name in _PASSED_ON if name in os.environ},
            "PATH": os.pathsep.join([str(self.python.executable.parent), *os.get_exec_path()]),
            "HOME": str(home),
            "TMPDIR": str(home),
            "NO_COLOR": "1",
            "PYTHONUSERBASE": self.python.user_base,
            "PYTHONHASHSEED": "0",
            # Bytecode is trusted by a file's size and second, which two quick edits can share.
            "PYTHONDONTWRITEBYTECODE": "1",
            **self.env,
        }

    def _confined(self, writable: list[str]) -> tuple[list[str], list[list[str]] | None]:
        """The program to put before the command, or else the paths for Landlock."""
        readable = [str(path) for path in self._readable()]
        match self.confinement:
            case "bubblewrap":
                return _bubblewrap(readable, writable), None
            case "landlock":
                return [], [[*readable, *_OWN_PROC], [*writable, *_DEVICES]]
            case "sandbox-exec":
                return ["/usr/bin/sandbox-exec", "-p", _seatbelt(readable, [*writable, *_DEVICES])], None
            case "none":
                return [], None


@contextmanager
def scratch() -> Iterator[Path]:
    with tempfile.TemporaryDirectory(prefix="tablua-", ignore_cleanup_errors=True) as folder:
        yield Path(folder).resolve()


def _bubblewrap(readable: list[str], writable: list[str]) -> list[str]:
    words = [shutil.which("bwrap") or "bwrap", "--unshare-all", "--die-with-parent", "--cap-drop", "ALL"]
    words += ["--dev", "/dev", "--proc", "/proc", "--remount-ro", "/proc", "--tmpfs", "/tmp"]
    for option, paths in (("--ro-bind", readable), ("--bind", writable)):
        words += [word for path in paths for word in (option, path, path)]
    return [*words, "--remount-ro", "/", "--chdir", writable[0], "--"]


def _seatbelt(readable: list[str], writable: list[str]) -> str:
    def under(paths: list[str]) -> str:
        quoted = (json.dumps(os.path.realpath(path), ensure_ascii=False) for path in paths)
        return " ".join(f"(subpath {path})" for path in quoted)

    return f"""(version 1) (deny default)
        (allow process-fork process-exec sysctl-read file-read-metadata ipc-posix-sem)
        (allow signal process-info* (target same-sandbox))
        (allow mach-lookup (global-name "com.apple.system.opendirectoryd.libinfo"))
        (allow file-read* (literal "/") {under(readable)})
        (allow file-read* file-write* {under(writable)})"""


def _supervise(command: list[str], folder: Path, timeout: float) -> Ran:
    started = time.monotonic()
    own_path = {name: os.environ[name] for name in ("HOME", "LD_LIBRARY_PATH") if name in os.environ}
    with (
        tempfile.TemporaryFile() as output,
        subprocess.Popen(
            command,
            cwd=folder,
            env=own_path,
            stdin=subprocess.PIPE,
            stdout=output,
            stderr=output,
            start_new_session=True,
        ) as process,
    ):

        def kill_group() -> None:
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(process.pid, signal.SIGKILL)

        timer = threading.Timer(timeout, kill_group)
        timer.start()
        try:
            code = process.wait()
        finally:
            timer.cancel()
            kill_group()
        seconds = time.monotonic() - started
        return Ran(code, _both_ends(output), code == -signal.SIGKILL and seconds >= timeout, seconds)


def _both_ends(file: IO[bytes]) -> str:
    size = file.seek(0, os.SEEK_END)
    file.seek(0)
    kept = file.read(_OUTPUT_KEPT)
    if size > 2 * _OUTPUT_KEPT:
        kept += f"\n[{size - 2 * _OUTPUT_KEPT} bytes left out]\n".encode()
        file.seek(size - _OUTPUT_KEPT)
    return (kept + file.read(_OUTPUT_KEPT)).decode(errors="replace")
