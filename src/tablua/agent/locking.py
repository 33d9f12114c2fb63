"""Keeps a run to one process, by a lock that dies with that process."""

from __future__ import annotations

import os
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any

from tablua.errors import InputError

if TYPE_CHECKING:
    from tablua.harness import Harness, Run

_IN_USE = 1 << 32  # the byte that every user of the file shares, beyond those of the runs


@contextmanager
def sole_run(harness: Harness, name: str, *, resume: bool = False, **options: Any) -> Iterator[Run]:
    """`harness.start`, for a run that no other process can resume until this one is done with it."""
    db, task = harness.record.db, harness.unfinished(name) if resume else None
    if resume and not task:
        raise InputError(f"{db.name} has no unfinished run of {name}. Start one, without --resume.")
    if db.path is None:  # no other process can reach it
        with harness.start(name, resume=resume, **options) as run:
            yield run
        return
    with _lock_file(Path(f"{os.path.realpath(db.path)}-lock")) as locks:
        if task:
            _lock(locks, task)  # first, since resuming cuts off the step in hand
        with harness.start(name, resume=resume, **options) as run:
            _lock(locks, run.task)
            yield run


@contextmanager
def _lock_file(path: Path) -> Iterator[IO[bytes]]:
    """An empty file, which is there for as long as any process uses it."""
    import fcntl  # which Windows lacks, where the sandbox has refused by now

    while True:
        with path.open("ab+") as locks:
            fcntl.lockf(locks, fcntl.LOCK_SH, 1, _IN_USE)
            if not os.fstat(locks.fileno()).st_nlink:  # its last user has just removed it
                continue
            try:
                yield locks
                return
            finally:
                with suppress(OSError):
                    fcntl.lockf(locks, fcntl.LOCK_EX | fcntl.LOCK_NB, 1, _IN_USE)
                    path.unlink()


def _lock(locks: IO[bytes], task: str) -> None:
    """Each run locks a byte of its own, so one empty file serves them all."""
    import fcntl

    try:
        fcntl.lockf(locks, fcntl.LOCK_EX | fcntl.LOCK_NB, 1, zlib.crc32(task.encode()))
    except (BlockingIOError, PermissionError) as error:
        raise InputError(f"{task} is still running in another process. Wait for it, or stop it.") from error
