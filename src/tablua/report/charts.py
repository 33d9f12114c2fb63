"""The page's charts: SVG drawn by pygal and styled by the page. No recorded text goes into one."""

from __future__ import annotations

from collections.abc import Sequence
from math import ceil, floor, log10
from typing import Any

import pygal
from markupsafe import Markup

from tablua.learn.evaluation import HeadResult

_UNUSED = ("defs", "desc", "title")  # pygal's own styles and tooltips
_TOPS = (0.04, 0.08, 0.12, 0.2, 0.4, 0.6)  # ends of a scale whose quarters are whole percents


def interval(
    value: float, low: float, high: float, mark: float, ends: tuple[float, float] | None = None
) -> Markup:
    """A share with its interval, against a dashed mark. The scale runs from 0 unless `ends` are given."""
    left, right = ends or (0, next((top for top in _TOPS if max(high, mark) <= top), 1))
    low, value, high = (min(max(x, left), right) for x in (low, value, high))
    chart = pygal.XY(
        height=78,
        xrange=(left, right),
        range=(0, 1),
        x_labels=_ticks([left + (right - left) * i / 4 for i in range(5)], "{:z.0%}"),
        show_y_labels=False,
        margin=8,
        margin_left=14,
        margin_right=14,
    )
    chart.add("mark", [(mark, 0), (mark, 1)], show_dots=False)
    chart.add("interval", [(low, 0.5), (high, 0.5)], show_dots=False)
    chart.add("value", [(value, 0.5)], dots_size=5.5)
    return _svg(chart)


def calibration(head: HeadResult) -> Markup:
    """Each dot is a bin of predictions, and grows with their number."""
    ticks = _ticks([0, 0.25, 0.5, 0.75, 1], "{:.0%}")
    chart = pygal.XY(height=280, xrange=(0, 1), range=(0, 1), x_labels=ticks, y_labels=ticks)
    chart.config(x_title="the chance it gave", y_title="how often it happened")
    chart.add("ideal", [(0, 0), (1, 1)], show_dots=False)
    most = max(found.n for found in head.calibration)
    dots = [
        {
            "value": (found.predicted, found.observed),
            "node": {"r": round(2.5 + 5 * (found.n / most) ** 0.5, 1)},
        }
        for found in head.calibration
    ]
    chart.add("learner", dots, stroke=False)  # a line would make much of bins that hold few steps
    if head.versus:
        bins = head.versus.calibration
        chart.add("decider", [(found.predicted, found.observed) for found in bins], dots_size=3.5)
    return _svg(chart)


def learning_curve(head: HeadResult) -> Markup:
    """The Brier score by steps learned from: on the steps that the decider also rated, if it did."""
    curve, compared = (head.versus.curve, head.versus.decider) if head.versus else (head.curve, head.base)
    assert compared  # a head that has a curve has been judged
    points = [(log10(point.steps), point.score.brier or 0) for point in curve]
    level = compared.brier or 0
    left, right = 1, max(points[-1][0] + 0.1, 2)
    top = ceil(max(level, *(y for _, y in points), 0.01) * 1.05 / 0.04) * 0.04
    chart = pygal.XY(
        height=280,
        xrange=(left, right),
        range=(0, top),
        x_labels=[{"value": power, "label": f"{10**power:,}"} for power in range(left, floor(right) + 1)],
        y_labels=_ticks([top * i / 4 for i in range(5)], "{:.2f}"),
        x_title="steps learned from",
        y_title="error (Brier score)",
        margin_right=24,
    )
    flat = [(left, level), (right, level)]
    chart.add("base rate", [] if head.versus else flat, show_dots=False)
    chart.add("learner", points, dots_size=3.5)
    chart.add("decider", flat if head.versus else [], show_dots=False)
    return _svg(chart)


def _ticks(values: Sequence[float], form: str) -> list[dict[str, Any]]:
    return [{"value": value, "label": form.format(value)} for value in values]


def _svg(chart: Any) -> Markup:
    chart.config(width=380, css=[], js=[], show_legend=False, show_x_guides=True, truncate_label=-1)
    chart.config(
        style=pygal.style.Style(label_font_size=12, title_font_size=12), disable_xml_declaration=True
    )
    root = chart.render_tree()
    # A comment's tag is no string, and with lxml, which pygal prefers, its children cannot be set.
    for parent in [element for element in root.iter() if len(element)]:
        parent[:] = [part for part in parent if isinstance(part.tag, str) and part.tag not in _UNUSED]
    for name in ("id", "xmlns"):
        root.attrib.pop(name, None)
    root.set("aria-hidden", "true")  # its caption gives the figures in words
    return Markup(pygal.etree.etree.tostring(root, encoding="unicode"))
