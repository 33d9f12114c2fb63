"""The program in the record: its files as rows, and the breaks that the rows show."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Iterator
from typing import TYPE_CHECKING, NamedTuple

from tablua.errors import InputError
from tablua.program.files import File, check_files
from tablua.program.links import Link, find_links
from tablua.program.scenarios import is_gates, written
from tablua.program.syntax import ParseError, attempt, language, parse_gherkin, parse_python
from tablua.program.units import Unit, split

if TYPE_CHECKING:
    from tablua.record import Record

_SECTION_KINDS = {"python": "code", "js": "code", "feature": "feature", "html": "page", "": "text"}
_COLUMNS = {
    "section": "file, n, kind, lang, body, executable",
    "unit": "file, section, n, kind, name, source",
    "scenario": "file, n, name, text",
    "line": "file, scenario, n, keyword, text",
    "link": "file, kind, source, target, found, line, route",
}
_SAYS = {
    "post": "a form sends {target}, and no route takes that",
    "get": "{source} asks for {target}, and no route takes that",
    "reads": '{source} reads the field "{target}", which no form sends to it',
    "renders": "{source} renders {target}, and there is no such template",
    "line": "no step is defined for: {target}",
    "press": 'the scenario presses "{target}", and no page has that button',
    "field": 'the scenario fills in "{target}", and no page has a field with that label',
    # Only the original writes this kind.
    "see": 'the scenario looks for "{target}", and no page shows that',
    "parses": "this file does not parse, so its links are not known: {target}",
    "orphan": "no form, link or redirect reaches the route {target}",
}


class Break(NamedTuple):
    """A row of `tablua_break`, with its line and its meaning in words."""

    file: str
    line: int | None
    kind: str
    source: str
    target: str
    why: str

    def __str__(self) -> str:
        return f"{self.file}:{self.line}: {self.why}" if self.line else f"{self.file}: {self.why}"


def save(record: Record, files: Collection[File]) -> dict[str, int]:
    """Makes `files` the record's program, in one transaction. Returns the number of rows in each table."""
    check_files(files)
    rows: dict[str, list[tuple[object, ...]]] = {table: [] for table in _COLUMNS}
    for file in files:
        for table, row in _rows(file):
            rows[table].append(row)
    rows["link"] += find_links({file.path: _readable(file) for file in files})
    with record.db.write() as sql:
        for table, columns in _COLUMNS.items():
            sql.execute(f"delete from tablua_{table}")
            marks = ", ".join("?" for _ in columns.split(","))
            sql.executemany(f"insert into tablua_{table} ({columns}) values ({marks})", rows[table])
    return {table: len(found) for table, found in rows.items()}


def _rows(file: File) -> Iterator[tuple[str, tuple[object, ...]]]:
    """The rows that one file has by itself, each with its table."""
    path, text, lang = file.path, file.text, language(file.path)
    kind, body = ("bytes", file.data) if text is None else (_SECTION_KINDS[lang], "")
    yield "section", (path, 1, kind, lang, body, file.executable)
    units = [] if text is None else split(path, text)
    yield from (("unit", (path, 1, n, *unit)) for n, unit in enumerate(units, 1))
    is_uncut = all(unit.kind == "file" for unit in units)
    if is_uncut and (error := _parse_error(file)):
        yield "link", Link(path, "parses", path, error.reason, False, error.line)
    elif text and lang == "feature":
        yield from _scenario_rows(path, text, units)


def _readable(file: File) -> str:
    """A file in another encoding still has its routes and forms. Of other kinds, only the path matters."""
    return file.data.decode(errors="replace") if language(file.path) else ""


def _parse_error(file: File) -> ParseError | None:
    """Pages are not asked, since they may be for another engine than Jinja."""
    try:
        if language(file.path) == "python":
            parse_python(file.path, file.data)
        elif language(file.path) == "feature" and not is_gates(text := _readable(file)):
            parse_gherkin(file.path, text)
    except ParseError as error:
        return error
    return None


def _scenario_rows(path: str, text: str, units: list[Unit]) -> Iterator[tuple[str, tuple[object, ...]]]:
    found = attempt(written, path, text) or []
    sources = [unit for unit in units if unit.kind == "scenario"]
    yield from (("scenario", (path, n, unit.name, unit.source)) for n, unit in enumerate(sources, 1))
    backgrounds = [line for scenario in found if scenario.background for line in scenario.lines]
    for n, lines in enumerate([backgrounds, *(s.lines for s in found if not s.background)]):
        yield from (("line", (path, n, i, line.keyword, line.text)) for i, line in enumerate(lines, 1))


def require(record: Record) -> None:
    if not record.db.rows("select 1 from tablua_section limit 1"):
        raise InputError("the record holds no program; put one in with 'tablua program read DIR'")


def load(record: Record) -> list[File]:
    """The record's program. A file is its sections in order, and a section its body and then its units."""
    pieces: dict[str, list[bytes]] = defaultdict(list)
    executables = set()
    for path, piece, executable, *_ in record.db.rows(
        "select file, body, executable, n, 0 from tablua_section "
        "union all select file, source, 0, section, n from tablua_unit order by 1, 4, 5"
    ):
        pieces[path].append(piece if isinstance(piece, bytes) else piece.encode())
        if executable:
            executables.add(path)
    return [File(path, b"".join(found), path in executables) for path, found in pieces.items()]


def breaks(record: Record) -> list[Break]:
    found = record.db.rows(
        "select b.file, min(l.line), b.kind, coalesce(l.source, b.source), b.target from tablua_break b "
        "left join tablua_link l on l.file = b.file and l.target = b.target and "
        "(l.kind = b.kind and l.source = b.source or l.kind = 'defines' and b.kind = 'orphan') "
        "group by b.file, b.kind, b.source, b.target order by 1, 2"
    )
    return [
        Break(file, line, kind, source, target, _SAYS[kind].format(source=source, target=target))
        for file, line, kind, source, target in found
    ]
