"""Files and folders into a record: what is sound goes in, and the rest is reported."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass, field
from functools import cached_property
from itertools import count
from pathlib import Path
from typing import Any, NamedTuple

import tablua.record
from tablua.errors import ConflictError, InputError
from tablua.harness.exported import EditedError
from tablua.harness.transfer import import_run
from tablua.importers.formats import OWN, Format, named_format, open_log
from tablua.importers.labels import Labels
from tablua.importers.log import Found, Json, Log, objs, text
from tablua.importers.source import LOG_SUFFIXES, unpacked
from tablua.record import Record, checks, reading
from tablua.record.rows import Moves
from tablua.record.text import as_text, digest

PathLike = str | os.PathLike[str]
Watch = Callable[[Iterable[Any], str, int | None], Iterable[Any]]  # items, a label, how many if known

_BATCH = 500  # steps
_EDITED = 'the "rows" of a run that was edited after its export; its steps were imported without them'


class PassedOver(NamedTuple):
    line: int | None  # the first where it happened; None for the file as a whole
    reason: str
    times: int = 1


@dataclass
class FileReport:
    path: str
    format: str | None = None  # None if it was not read as a log
    runs: int = 0  # that were added, or that grew
    steps: int = 0  # that were added
    known: int = 0  # runs that the record already held whole
    labelled: int = 0
    failed: bool = False
    passed_over: list[PassedOver] = field(default_factory=list)


class Imported(NamedTuple):
    runs: int
    steps: int
    known: int
    labelled: int
    files: list[FileReport]
    unused_labels: dict[str, int]  # each with its line

    @property
    def failed(self) -> bool:
        return any(file.failed for file in self.files)


def _unwatched(items: Iterable[Any], label: str, total: int | None) -> Iterable[Any]:
    return items


def import_logs(
    db: PathLike | Record,
    paths: Iterable[PathLike],
    *,
    format: str | None = None,
    labels: PathLike | None = None,
    changes: Iterable[str] = (),
    watch: Watch = _unwatched,
) -> Imported:
    """Imports each file, and every log in each folder. A bad file or run is reported and stops no other."""
    chosen = named_format(format) if format else None
    results = Labels(Path(labels)) if labels else None
    files = [found for path in paths for found in _files(Path(path))]
    with ExitStack() as stack:
        importer = _Importer(db, stack, set(checks.names("changes", changes)), chosen, results)
        if len(files) == 1:
            reports = [importer.read(*files[0], watch)]
        else:
            reports = [importer.read(*file) for file in watch(files, "Importing files", len(files))]
        if any(report.format for report in reports):
            importer.open()  # logs with no calls still make a record for the next command
    sums = [sum(getattr(report, name) for report in reports) for name in Imported._fields[:4]]
    return Imported._make([*sums, reports, results.unused() if results else {}])


def _files(path: Path) -> Iterator[tuple[Path, bool]]:
    """Each file, and whether the user named it."""
    if not path.is_dir():
        yield path, True
        return
    unlisted: list[OSError] = []
    for folder, folders, names in os.walk(path, onerror=unlisted.append):
        folders[:] = sorted(set(folders) - {".git", ".venv", "node_modules"})
        yield from ((Path(folder, name), False) for name in sorted(names))
    yield from ((Path(error.filename), Path(error.filename) == path) for error in unlisted)


@dataclass
class _Importer:
    db: PathLike | Record
    stack: ExitStack
    changes: set[str]
    format: Format | None
    labels: Labels | None
    _record: Record | None = None

    def open(self) -> Record:
        """The record, opened only once there is a log, so that a mistyped path leaves no file behind."""
        if self._record is None:
            db = self.db
            record = db if isinstance(db, Record) else self.stack.enter_context(tablua.record.open(db))
            if self.changes:
                remembered = record.moves.changes if record.moves.changes != Moves().changes else ()
                record.declare(changes=self.changes.union(remembered))
            self._record = record
        return self._record

    def read(self, path: Path, named: bool, watch: Watch = _unwatched) -> FileReport:
        report, log = FileReport(str(path)), Log("", [])
        try:
            if not named:
                _require_log_name(path)
            format, log = open_log(path, self.format, named)
            report.format, names = format.name, (str(path), path.name, unpacked(path).stem, log.name)
            for batch in _batches(watch(format.read(log), "Importing runs", None)):
                with self.open().db.write():
                    for found in batch:
                        self._take_or_report(found, names, log, report)
        except (InputError, RecursionError) as error:
            report.passed_over.append(PassedOver(None, _reason(error)))
            report.failed |= named
        lines = sorted(PassedOver(line, reason, times) for reason, (line, times) in log.passed_over.items())
        report.passed_over[:0] = lines
        # A log may hold what we have no use for, but in our own form each line passed over is a run lost.
        report.failed |= report.format == OWN.name and any(p.reason != _EDITED for p in report.passed_over)
        return report

    def _take_or_report(self, found: Found, names: tuple[str, ...], log: Log, report: FileReport) -> None:
        try:
            try:
                self._take(found, names, report)
            except EditedError:
                self._take(found._replace(run={**found.run, "rows": None}), names, report)
                log.pass_over(_EDITED, found.line)
        except (InputError, ConflictError, RecursionError) as error:
            log.pass_over(_reason(error), found.line)
            report.failed = True

    def _take(self, found: Found, file_names: tuple[str, ...], report: FileReport) -> None:
        run, own = found.run, report.format == OWN.name
        if not own and not run["steps"]:
            return
        if report.format == "claude-code" and self._live_calls & {s.get("call_id") for s in run["steps"]}:
            report.known += 1
            return
        for task in [run.get("task")] if own else _names(run):
            works = self._label(text(task), (found.session, *file_names))
            labelled = {} if works is None else {"works": works}
            try:
                added = import_run(self.open(), {**run, "task": task, **labelled}, relabel=bool(labelled))
            except ConflictError:
                if own:
                    raise
            else:
                report.steps += added
                report.runs += bool(added)
                report.known += not added
                report.labelled += bool(labelled)
                return

    @cached_property
    def _live_calls(self) -> set[str]:
        """Claude Code also logs the calls that the hook has recorded, under ids that it never reuses."""
        query = "select call_id from tablua_task join tablua_step using (task) where at is not null"
        return {id for (id,) in self.open().db.rows(query) if id}

    def _label(self, task: str, wider_names: tuple[str, ...]) -> bool | None:
        """The run's own label, or else its session's or file's, unless that is also another run's name."""
        if self.labels is None:
            return None
        wider = [
            name for name in wider_names if name in self.labels and not reading.exists(self.open(), name)
        ]
        return self.labels.result([task, *wider])


def _batches(runs: Iterable[Found]) -> Iterator[list[Found]]:
    """Short runs share a commit. They are read before it begins, so that other writers get their turn."""
    batch, size = list[Found](), 0
    try:
        for found in runs:
            batch.append(found)
            size += 1 + len(objs(found.run.get("steps")))
            if size >= _BATCH:
                yield batch
                batch, size = [], 0
    except (InputError, RecursionError):
        yield batch  # what came before the damage is sound
        raise
    yield batch


def _reason(error: Exception) -> str:
    return "nested too deeply to read" if isinstance(error, RecursionError) else str(error)


def _require_log_name(path: Path) -> None:
    # Only a regular file: reading a pipe that happens to lie in the folder could wait for ever.
    if not path.is_dir() and not (unpacked(path).suffix.lower() in LOG_SUFFIXES and path.is_file()):
        raise InputError(f"not a log by its name ({', '.join(LOG_SUFFIXES)}); name it to have it read")


def _names(run: Json) -> Iterator[str]:
    """Names to try for a run from a log, since two logs can give one name to different runs."""
    yield run["task"]
    first = run["steps"][0]
    mark = digest(as_text([run.get("agent"), first["cmd"], first.get("call_id")]))
    other = f"{run['task']}~{mark % 16**6:06x}"
    yield other
    yield from (f"{other}-{number}" for number in count(2))
