"""Recorded text stays text, wherever it is shown."""

import re

# Control characters but for newline and tab, the marks that reorder a line, and lone surrogates.
_UNSAFE = r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]"


def plain(text: str) -> str:
    """`text` with whatever a terminal or a browser would obey written out as an escape."""
    return re.sub(_UNSAFE, lambda found: ascii(found[0])[1:-1], text.replace("\r\n", "\n"))
