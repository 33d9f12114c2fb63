"""What a learner needs of a model, and the local one."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, Protocol

from tablua.learn.cells import Cells
from tablua.learn.examples import Example
from tablua.learn.fit import Base, Fit
from tablua.learn.forest import Forest
from tablua.record import Record, checks

MODELS = ("local", "tabpfn", "tabpfn-local")
TREES_FROM = 1500  # rows, from which the local model has trees


class Model(Protocol):
    name: str  # under which its fits are stored; empty if they cannot be
    window: int  # a full fit reads this many of the newest outcomes
    least: int  # with fewer rows than this, updates alone make the fit

    def train(self, examples: Sequence[Example]) -> Fit: ...

    def restore(self, plain: Any, cells: Cells) -> Base: ...

    def begin(self, task: str | None) -> None:
        """This thread's next calls are for this run, for a model that keeps accounts."""
        return


class Unavailable(Exception):
    """A model cannot answer now. The message is the ranking's reason."""


class Lapsed(Unavailable):
    """A service no longer has the fit."""


class Local(Model):
    name = "local"
    window = 60_000
    least = 100

    def train(self, examples: Sequence[Example]) -> Fit:
        from tablua.learn.training import train

        return train(examples)

    def restore(self, plain: Any, cells: Cells) -> Base:
        return Forest.restore(plain)


def choose(model: object, record: Record) -> Model:
    if isinstance(model, str) and checks.one_of("model", model, MODELS) == "local":
        return Local()
    from tablua.learn import classifiers, hosted

    if model == "tabpfn" or isinstance(model, hosted.TabPFN):
        return hosted.Hosted(record, model if isinstance(model, hosted.TabPFN) else hosted.TabPFN())
    if model == "tabpfn-local":
        return classifiers.local_tabpfn()
    if not (hasattr(model, "fit") and hasattr(model, "predict_proba")) or isinstance(model, type):
        checks.refuse("model", model, f"give one of {', '.join(MODELS)}, or a classifier with predict_proba")
    return classifiers.Classifier(model)
