"""Renders a report as HTML, and writes it."""

from __future__ import annotations

import os
import shlex
from datetime import date
from pathlib import Path
from typing import NamedTuple

import jinja2
from markupsafe import Markup

from tablua.drafts import drafted
from tablua.errors import InputError
from tablua.escapes import plain
from tablua.gates import GateSource
from tablua.measure.pairs import EFFORT_MARGIN
from tablua.measure.waste import MOST_STALLS
from tablua.record import Record, views
from tablua.report import charts, contents, grids, runs
from tablua.report.contents import Report
from tablua.report.filters import FILTERS

MOST_BYTES = 4_700_000


class Section(NamedTuple):
    name: str  # its template's
    question: str
    part: str  # of the report, that it needs


_SECTIONS = (
    Section("waste", "Where does my agent waste steps and money?", "waste"),
    Section("rules", "Which rules earn their place?", "rules"),
    Section("moves", "What helps when?", "waste"),
    Section("learner", "Can I trust the learner?", "learner"),
    Section("runs", "What happened in this run?", "runs"),
)


def write_report(record: Record, path: str | os.PathLike[str], gates: GateSource = None) -> Report:
    """Writes the page, and returns what it shows. An earlier page stays whole until the new one is."""
    if os.path.basename(path) in ("", "-"):
        raise InputError(f"the page cannot be {os.fspath(path)!r}; name a file, such as report.html")
    try:
        if os.path.exists(path) and not _is_page(Path(path)):
            raise InputError(f"{path} exists and is no page, so it is not overwritten; name a new .html file")
        with drafted(path) as draft:
            report = contents.gather(record, gates)
            draft.write_text(_render(record, report), encoding="utf-8")
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}; choose a file that can be written") from error
    return report


def _is_page(path: Path) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return path.suffix.lower() == ".html" or file.read(9).lower() in (b"", b"<!doctype")


def _render(record: Record, report: Report) -> str:
    """The page. A section that cannot be drawn is added to the report's failures."""
    templates = _templates(report)
    bodies, room = {}, MOST_BYTES
    for name, _, part in _SECTIONS:
        if part not in report.failures:
            with contents.failing_alone(record, name, report.failures):
                body = plain(templates.get_template(f"{name}.html").render(record=record, room=room))
                bodies[name] = Markup(body)
                room -= len(body.encode())
    page = templates.get_template("page.html")
    return plain(page.render(sections=_SECTIONS, bodies=bodies, today=date.today()))


def _templates(report: Report) -> jinja2.Environment:
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader("tablua.report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    templates.filters.update(FILTERS)
    templates.globals.update(
        report=report,
        charts=charts,
        contents=contents,
        grids=grids,
        runs=runs,
        views=views,
        EFFORT_MARGIN=EFFORT_MARGIN,
        MOST_STALLS=MOST_STALLS,
        command=lambda *words: shlex.join(["tablua", *map(str, words), "--db", report.name]),
        source=lambda name: Markup((Path(__file__).parent / "templates" / name).read_text(encoding="utf-8")),
    )
    return templates
