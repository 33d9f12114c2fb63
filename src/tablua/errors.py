"""Every error that Tablua raises on purpose. A message names the place, the value and the remedy."""

from __future__ import annotations

from collections.abc import Iterable


class TabluaError(Exception):
    """The base of them all."""


class InputError(TabluaError, ValueError):
    """A value, or a line of a file, that Tablua cannot take. Nothing was written."""


class GateError(InputError):
    """A gate that cannot be read, or a request that a gate does not allow."""


class RecordError(TabluaError):
    """The file cannot be opened, read or written."""


class ConflictError(RecordError, ValueError):
    """A write that would change history."""


class MissingExtraError(TabluaError, ImportError):
    """An optional dependency is not installed."""

    def __init__(self, feature: str, extra: str) -> None:
        super().__init__(feature, extra)

    def __str__(self) -> str:
        feature, extra = self.args
        return f"{feature} needs the {extra} extra: in Tablua's folder, run pip install '.[{extra}]'"


def nearest(word: str, known: Iterable[str], likeness: float = 0) -> str | None:
    """The known word or phrase most like `word`, for a "did you mean"."""
    from difflib import get_close_matches

    by_case = {name.casefold(): name for name in known}
    close = get_close_matches(word[:200].strip().casefold(), by_case, n=1, cutoff=likeness)
    return by_case[close[0]] if close else None


def misspelling_of(word: str, known: Iterable[str]) -> str | None:
    """The known word that `word` was meant for, where words of the user's own are allowed too."""
    return nearest(word, known, 0.8)


def described(error: BaseException) -> str:
    """Someone else's exception, as the reason for a run's ending."""
    return f"{type(error).__name__}: {error}".removesuffix(": ")


def brief(value: object) -> str:
    """A value as an error message shows it: quoted, on one line, and short."""
    try:
        shown = repr(value)
    except RecursionError:
        return f"a deeply nested {type(value).__name__}"
    return shown if len(shown) <= 120 else f"{shown[:117]}..."
