"""Renders a report as HTML, and writes it."""

from __future__ import annotations

import os
import shlex
from datetime import date
from pathlib import Path
from urllib.parse import urlencode

import jinja2
from markupsafe import Markup

from tablua.errors import InputError
from tablua.gates import GateSource
from tablua.measure.pairs import EFFORT_MARGIN
from tablua.measure.waste import MOST_STALLS
from tablua.plurals import counted
from tablua.record import Record, views
from tablua.report import charts, contents, grids, runs
from tablua.report.contents import Report

MOST_BYTES = 4_700_000

# Each section's template, its question, its name in the menu, and the part of the report that it needs.
_SECTIONS = (
    ("waste", "Where does my agent waste steps and money?", "Waste", "waste"),
    ("rules", "Which rules earn their place?", "Rules", "rules"),
    ("moves", "What helps when?", "Moves", "waste"),
    ("learner", "Can I trust the learner?", "Learner", "learner"),
    ("runs", "What happened in this run?", "Runs", "runs"),
)


def write_report(record: Record, path: str | os.PathLike[str], gates: GateSource = None) -> Report:
    """Writes the page, and returns what it shows. An earlier page stays whole until the new one is."""
    target = Path(path).resolve()
    draft = Path(f"{target}.{os.getpid()}.part")
    try:
        if target.exists() and not _replaceable(target):
            raise InputError(f"{path} exists and is no page, so it is not overwritten; name a new .html file")
        draft.touch()  # so that a bad place is refused before the work
        report = contents.gather(record, gates)
        draft.write_text(render(record, report), encoding="utf-8", errors="replace")
        draft.replace(target)
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}; choose a file that can be written") from error
    finally:
        if draft.exists():
            draft.unlink()
    return report


def _replaceable(target: Path) -> bool:
    if not target.is_file():
        return False
    with target.open("rb") as file:
        return target.suffix.lower() == ".html" or file.read(9).lower() in (b"", b"<!doctype")


def render(record: Record, report: Report) -> str:
    """The page. A section that cannot be drawn is added to the report's failures."""
    templates = _templates(report)
    sections, room = [], MOST_BYTES
    for name, question, label, part in _SECTIONS:
        body = ""
        try:
            if part not in report.failures:
                body = templates.get_template(f"{name}.html").render(record=record, room=room)
        except Exception as error:  # one section's fault must not cost the others
            report.failures[name] = f"{type(error).__name__}: {error}"
        room -= len(body.encode(errors="replace"))
        failure = report.failures.get(part) or report.failures.get(name)
        sections.append((name, question, label, Markup(body), "" if body else failure))
    return templates.get_template("page.html").render(sections=sections, today=date.today())


def _templates(report: Report) -> jinja2.Environment:
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader("tablua.report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    templates.filters.update(count=counted, percent=_percent, of=_of, cost=_cost, link=_link)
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


def _percent(share: float) -> str:
    """Never rounds some to none, or most to all."""
    return "<1%" if 0 < share < 0.005 else ">99%" if 0.995 <= share < 1 else f"{share:.0%}"


def _of(part: float, whole: float) -> str:
    return _percent(part / whole) if whole else "\N{EN DASH}"


def _cost(cost: float | None, whole: float | None = None) -> str:
    """The parts of one `whole` get the same number of digits, so that a column lines up."""
    return "\N{EN DASH}" if cost is None else f"{cost:,.{4 if (whole or cost) < 1 else 2}f}"


def _link(task: str, n: int) -> str:
    return f"#{urlencode({'run': task, 'step': n})}"
