"""Replaces a file whole or not at all."""

from __future__ import annotations

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory


@contextmanager
def drafted(path: str | os.PathLike[str]) -> Iterator[Path]:
    """A file to write, which takes the place and the permissions of `path` if the block ends well.

    A link is followed. A folder that cannot be written is refused before the block begins.
    """
    if os.path.exists(path) and not os.path.isfile(path):
        yield Path(path)  # a pipe or a device is written to, never replaced
        return
    target = Path(path).resolve()
    with TemporaryDirectory(prefix=".tablua-", dir=target.parent) as folder:
        yield (draft := Path(folder, target.name))
        if target.exists():
            shutil.copymode(target, draft)
        draft.replace(target)
