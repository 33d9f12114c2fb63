"""Rows to predictions: which move helps, and when a run is lost.

Names are loaded when they are first used, since most of a hook's processes never rank.
"""

from typing import TYPE_CHECKING

from tablua.learn.answers import Ranking, StopAdvice

if TYPE_CHECKING:
    from tablua.learn.hosted import TabPFN
    from tablua.learn.learner import Learner

__all__ = ["Learner", "Ranking", "StopAdvice", "TabPFN"]


def __getattr__(name: str) -> object:
    from importlib import import_module

    if home := {"Learner": "learner", "TabPFN": "hosted"}.get(name):
        return getattr(import_module(f"{__name__}.{home}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
