"""The copy that the agent works in: always the person's files, plus its edits, and nothing else."""

from __future__ import annotations

import difflib
import hashlib
import os
import shutil
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from stat import S_ISDIR

from tablua.agent.protocols import WritingError
from tablua.agent.sandbox import scratch
from tablua.drafts import drafted
from tablua.errors import InputError, brief
from tablua.program.files import GENERATED, VERSION_CONTROL, File, check_path, is_key_file, is_secret
from tablua.program.syntax import lines_of

Stamp = tuple[int, ...]


class Workspace:
    """A copy of `source` at `folder`, without its secrets or the real paths in `skip`.

    A link to a folder elsewhere is kept only if commands `may_read` it, or pytest would fail on it.
    """

    def __init__(
        self, source: Path, folder: Path, skip: Collection[Path], may_read: Callable[[Path], bool]
    ) -> None:
        self.source, self.folder, self._skip, self._may_read = source, folder, skip, may_read
        self.cut_links: set[Path] = set()
        self.edits: dict[str, str] = {}
        self.borrowed: set[Path] = set()  # installed packages, linked rather than copied
        self._texts: dict[str, str | None] = {}
        self.digests = dict(self._copy(source, folder))
        self._stamps = self._scan()

    @property
    def paths(self) -> list[str]:
        return [*self.digests, *(path for path in self.edits if path not in self.digests)]

    def read(self, path: str) -> str | None:
        """The exact text as it now stands, or None for a file that is missing or is not UTF-8."""
        return self.edits[path] if path in self.edits else self.original(path)

    def original(self, path: str) -> str | None:
        if path not in self._texts and path in self.digests:
            self._texts[path] = File(path, (self.folder / path).read_bytes()).text
        return self._texts.get(path)

    def resolve(self, given: str) -> str:
        """A writer's path as the project knows it. Refuses one that is not plainly a file of the copy."""
        path = given.replace("\\", "/").removeprefix("./")
        try:
            check_path(path)
        except InputError as error:
            raise WritingError(str(error)) from error
        parts = Path(path).parts
        for end in range(1, len(parts) + 1):
            inner = Path(*parts[:end])
            if os.path.islink(self.folder / inner) or self.source / inner in self.cut_links:
                raise WritingError(f"{brief(path)} goes through a symbolic link; give the file's own path")
            left_out = os.path.lexists(self.source / inner) and not os.path.lexists(self.folder / inner)
            unfit = parts[end - 1] in GENERATED or inner.name.startswith("~") or len(inner.name) > 100
            blocked = os.path.isdir if end == len(parts) else os.path.isfile
            if left_out or unfit or is_secret(path) or blocked(self.folder / inner):
                raise WritingError(f"{brief(path)} is not a file that may be written")
        if path in self.digests and self.original(path) is None:
            raise WritingError(f"{brief(path)} is not UTF-8 text, so it cannot be changed")
        return path

    def set_edits(self, edits: Mapping[str, str]) -> None:
        """Make these the only edits."""
        for path in {*self.edits, *edits}:
            original = self.original(path)
            if (text := edits.get(path, original)) is None:
                (self.folder / path).unlink()
                del self._stamps[path]
            elif text != self.edits.get(path, original):
                (self.folder / path).parent.mkdir(parents=True, exist_ok=True)
                _replace(self.folder / path, text.encode())
                for made in (Path(path), *Path(path).parents[:-1]):
                    self._stamps[made.as_posix()] = _stamp((self.folder / made).lstat())
        self.edits = {path: text for path, text in edits.items() if text != self.original(path)}

    def tidy(self) -> tuple[list[str], list[str]]:
        """Undo whatever a command did to the copy. Returns the paths that it altered, and that it added."""
        now = self._scan()
        if now == self._stamps:
            return [], []
        altered = [path for path, stamp in self._stamps.items() if now.get(path) != stamp]
        added = [path for path in now if path not in self._stamps]
        if altered:
            self.copy_again()
        elif added:
            _discard(self.folder / path for path in added)
        return altered, added

    def copy_again(self) -> None:
        """Start from the person's files as they are now, and make the same edits."""
        edits, self.edits = self.edits, {}
        _discard([self.folder])
        dict(self._copy(self.source, self.folder))
        self._stamps = self._scan()
        self.set_edits(edits)

    def diff(self, edits: Mapping[str, str] | None = None) -> str:
        """The edits as a patch; or, given earlier `edits`, what has changed since them."""
        lines: list[str] = []
        for path in sorted({*self.edits, *(edits or {})}):
            old, new = (edits or {}).get(path, self.original(path)), self.read(path)
            names = "/dev/null" if old is None else f"a/{path}", "/dev/null" if new is None else f"b/{path}"
            lines += difflib.unified_diff(lines_of(old or ""), lines_of(new or ""), *names)
        return "".join(
            line if line.endswith("\n") else f"{line}\n\\ No newline at end of file\n" for line in lines
        )

    def sizes(self, since: Mapping[str, str] | None = None) -> dict[str, int]:
        """The bytes in each edited file; or, given earlier edits, in each that has changed since them."""
        return {p: len(text.encode()) for p, text in self.edits.items() if text != (since or {}).get(p)}

    def changed_at_source(self, paths: Iterable[str]) -> list[str]:
        """Those of `paths` that the person has changed, made or removed since the copy was taken."""

        def digest_now(file: Path) -> str | None:
            if file.resolve() != file or (file.exists() and not file.is_file()):
                return "no longer a plain file"
            return _digest(file) if file.exists() else None

        return sorted(path for path in {*paths} if digest_now(self.source / path) != self.digests.get(path))

    def source_paths(self) -> list[str]:
        """The person's files as they are now."""
        found = (entry for entry, kind in self._entries(self.source) if kind == "file")
        return [entry.relative_to(self.source).as_posix() for entry in found]

    def publish(self) -> None:
        """Write the edits to the person's folder: all of them, or none."""
        done = []
        try:
            for path, text in self.edits.items():
                (self.source / path).parent.mkdir(parents=True, exist_ok=True)
                done.append(path)
                _replace(self.source / path, text.encode())
        except BaseException:
            for path in self.changed_at_source(done):
                if (original := self.original(path)) is None:
                    (self.source / path).unlink()
                else:
                    _replace(self.source / path, original.encode())
            raise

    def _entries(self, folder: Path) -> Iterator[tuple[Path, str]]:
        for entry in sorted(folder.iterdir()):
            if entry.name == "node_modules" or os.path.exists(entry / "pyvenv.cfg"):
                yield entry, "borrowed"
            elif entry in self._skip or entry.name in GENERATED | VERSION_CONTROL:
                continue
            elif entry.is_symlink():
                yield entry, "link"
            elif not os.access(entry, os.R_OK):
                continue
            elif entry.is_dir():
                yield entry, "folder"
                yield from self._entries(entry)
            elif entry.is_file() and not self._is_secret(entry):
                yield entry, "file"

    def _is_secret(self, file: Path) -> bool:
        return is_secret(file.relative_to(self.source).as_posix()) or is_key_file(file)

    def _copy(self, source: Path, folder: Path) -> Iterator[tuple[str, str]]:
        folder.mkdir()
        for entry, kind in self._entries(source):
            copy = folder / entry.relative_to(source)
            if kind == "folder":
                copy.mkdir()
            elif kind == "file":
                shutil.copy(entry, copy)
                yield entry.relative_to(source).as_posix(), _digest(copy)
            elif kind == "borrowed":
                self.borrowed.add(entry)
                copy.symlink_to(entry)
            elif (target := Path(os.path.realpath(entry))).is_relative_to(source):
                copy.symlink_to(folder / target.relative_to(source))  # and not back to the person's file
            elif os.path.isdir(target) and not self._may_read(target):
                self.cut_links.add(entry)
            else:
                copy.symlink_to(target)

    def _scan(self) -> dict[str, Stamp]:
        stamps, folders = {}, [(str(self.folder), "")]
        for folder, prefix in folders:
            with suppress(OSError), _opened(folder) as descriptor:  # a command may have locked it
                for name in os.listdir(descriptor):
                    stamps[prefix + name] = stamp = _stamp(os.lstat(name, dir_fd=descriptor))
                    if S_ISDIR(stamp[0]):
                        folders.append((f"{folder}/{name}", f"{prefix}{name}/"))
        return stamps


@contextmanager
def _opened(folder: str) -> Iterator[int]:
    """A file is found much sooner from its open folder than by its whole path."""
    descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY)
    try:
        yield descriptor
    finally:
        os.close(descriptor)


def _discard(paths: Iterable[Path]) -> None:
    with scratch() as trash:
        for number, path in enumerate(paths):
            if os.path.lexists(path):
                shutil.move(path, trash / str(number))


def _stamp(stat: os.stat_result) -> Stamp:
    """The kernel sets ctime, so a file that was changed and put back still shows."""
    if S_ISDIR(stat.st_mode):
        return (stat.st_mode,)
    return stat.st_mode, stat.st_ino, stat.st_size, stat.st_ctime_ns


def _digest(file: Path) -> str:
    with file.open("rb") as data:
        return hashlib.file_digest(data, "sha256").hexdigest()


def _replace(file: Path, data: bytes) -> None:
    with drafted(file) as draft:
        draft.write_bytes(data)
