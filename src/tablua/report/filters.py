"""How the templates write numbers, links and advice."""

from __future__ import annotations

import re
from urllib.parse import urlencode

from markupsafe import Markup

from tablua.plurals import counted

NOTHING = "\N{EN DASH}"


def percent(share: float) -> str:
    """Never rounds some to none, or most to all."""
    if 0 < share < 0.005:
        return "<1%"
    return ">99%" if 0.995 <= share < 1 else f"{share:.0%}"


def of(part: float, whole: float) -> str:
    return percent(part / whole) if whole else NOTHING


def cost(amount: float | None, whole: float | None = None) -> str:
    """The parts of one `whole` get the same number of digits, so that a column lines up."""
    if amount is None:
        return NOTHING
    digits = 4 if (whole or amount) < 1 else 2
    least = 10**-digits
    return f"<{least:.{digits}f}" if 0 < amount < least / 2 else f"{amount:,.{digits}f}"


def link(task: str, n: int) -> str:
    return f"#{urlencode({'run': task, 'step': n})}"


def advice(sentence: str) -> Markup:
    """A command's sentence, in which each 'tablua ...' is set as code."""
    pieces = re.split(r"'(tablua [\w .-]*\w)'", sentence)
    return Markup().join(Markup("<code>%s</code>") % text if i % 2 else text for i, text in enumerate(pieces))


FILTERS = {"count": counted, "percent": percent, "of": of, "cost": cost, "link": link, "advice": advice}
