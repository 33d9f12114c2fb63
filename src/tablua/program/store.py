"""The program in the record: its files as rows, and the breaks that the rows show."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection
from typing import TYPE_CHECKING, NamedTuple

from tablua.errors import InputError
from tablua.program.files import File, check_files, texts
from tablua.program.links import find_links
from tablua.program.scenarios import written
from tablua.program.syntax import attempt, language
from tablua.program.units import split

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
    "get": "a link asks for {target}, and no route takes that",
    "reads": '{source} reads the field "{target}", which no form sends to it',
    "renders": "{source} renders {target}, and there is no such template",
    "line": "no step is defined for: {target}",
    "press": 'the scenario presses "{target}", and no page has that button',
    "field": 'the scenario fills in "{target}", and no page has a field with that label',
    "see": 'the scenario looks for "{target}", and no page shows that',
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
    known = texts(files)
    for path, data, executable in files:
        if path not in known:
            rows["section"].append((path, 1, "bytes", language(path), data, executable))
            continue
        units = split(path, known[path])
        rows["section"].append((path, 1, _SECTION_KINDS[language(path)], language(path), "", executable))
        rows["unit"] += [(path, 1, n, *unit) for n, unit in enumerate(units, 1)]
        if language(path) == "feature":
            found = attempt(written, path, known[path]) or []
            sources = [unit.source for unit in units if unit.kind == "scenario"]
            scenarios = [scenario for scenario in found if not scenario.background]
            rows["scenario"] += [(path, n, s.name, sources[n - 1]) for n, s in enumerate(scenarios, 1)]
            backgrounds = tuple(line for s in found if s.background for line in s.lines)
            for n, lines in enumerate([backgrounds, *(scenario.lines for scenario in scenarios)]):
                rows["line"] += [(path, n, i, line.keyword, line.text) for i, line in enumerate(lines, 1)]
    rows["link"] += find_links(known)
    with record.db.write() as sql:
        for table, columns in _COLUMNS.items():
            sql.execute(f"delete from tablua_{table}")
            marks = ", ".join("?" for _ in columns.split(","))
            sql.executemany(f"insert into tablua_{table} ({columns}) values ({marks})", rows[table])
    return {table: len(found) for table, found in rows.items()}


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
