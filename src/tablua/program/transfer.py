"""A program's two forms outside the record: a folder, or one Org file."""

from __future__ import annotations

from collections.abc import Collection
from pathlib import Path

from tablua.errors import InputError
from tablua.program.files import File, Folder, check_files, read_folder, without_secrets, write_folder
from tablua.program.org import from_org, to_org


def read_program(source: Path, record_path: Path) -> Folder:
    """The files at `source`. The record is left out, since it may lie in the folder that it keeps."""
    if _is_org(source):
        try:
            found = without_secrets(from_org(source.read_text(encoding="utf-8"), str(source)))
        except UnicodeDecodeError as error:
            raise InputError(f"{source} is not UTF-8 text ({error.reason}); save it as UTF-8") from error
    else:
        found = read_folder(source, skip=record_files(record_path))
    if not found.files:
        raise InputError(
            f"{source} holds no file to read, so the record is as it was; name the program's folder"
        )
    return found


def write_program(files: Collection[File], target: Path) -> None:
    if not _is_org(target):
        write_folder(files, target)
        return
    check_files(files)
    text = to_org(files)
    target.parent.mkdir(parents=True, exist_ok=True)
    try:
        with target.open("x", encoding="utf-8", newline="") as out:
            out.write(text)
    except FileExistsError as error:
        raise InputError(f"{target} exists, and nothing is overwritten; name a new file") from error


def record_files(record_path: Path) -> list[Path]:
    """The real paths of a record, and of the files that SQLite and a live run keep beside it."""
    return [Path(f"{record_path.resolve()}{suffix}") for suffix in ("", "-wal", "-shm", "-journal", "-lock")]


def _is_org(path: Path) -> bool:
    return path.suffix.lower() == ".org" and not path.is_dir()
