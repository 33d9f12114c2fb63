"""A host's own classifier as the model: anything with scikit-learn's `fit` and `predict_proba`."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import special

from tablua.errors import MissingExtraError
from tablua.learn import training
from tablua.learn.cells import Cells
from tablua.learn.examples import Example
from tablua.learn.fit import Base, Fit
from tablua.learn.models import Model, Unavailable
from tablua.record.text import digest

Table = NDArray[np.float64]


class Columns:
    """Rows as a table of small numbers, with no text in it: a range by its rank, and a category by a code.

    With `one_hot`, each category has a column of its own instead, which suits any classifier.
    """

    def __init__(self, cells: Cells, one_hot: bool, size: int | None = None) -> None:
        self.size = size or cells.size  # cells that came after the fit are not its columns
        groups = [
            *([cell] for cell in cells.words.values() if one_hot),
            *(
                [cell for (name, _), cell in cells.words.items() if name == column]
                for column in dict.fromkeys(name for name, _ in cells.words if not one_hot)
            ),
        ]
        groups = [known for group in groups if (known := [cell for cell in group if cell < self.size])]
        self.categories = list(range(len(groups)))
        groups += [
            list(range(at, at + len(edges) + 1)) for at, edges in cells.ranges.values() if at < self.size
        ]
        self._values = np.zeros((self.size, len(groups)))
        for column, group in enumerate(groups):
            self._values[group, column] = np.arange(1, len(group) + 1) / (len(group) if one_hot else 1)

    def table(self, shared: Sequence[int], each: Sequence[Sequence[int]]) -> Table:
        rows = [[cell for cell in (*shared, *cells) if cell < self.size] for cells in each]
        return np.asarray(training.matrix(rows, self.size) @ self._values)


def prepare(examples: Sequence[Example], one_hot: bool) -> tuple[Cells, Columns, Table, NDArray[np.int64]]:
    """A classifier takes whole labels, so a label of a half is 1 for half of the steps that have it."""
    cells = training.choose_cells(examples)
    columns = Columns(cells, one_hot)
    labels = [int(e.label > digest(f"{e.task} {e.n}") % 1000 / 1000) for e in examples]
    return cells, columns, columns.table((), [cells.of(e.row) for e in examples]), np.array(labels)


def logits(classifier: Any, table: Table) -> list[float]:
    chances = np.asarray(classifier.predict_proba(table), dtype=float)
    if chances.shape != (len(table), 2) or not ((chances >= 0) & (chances <= 1)).all():
        raise Unavailable("the classifier did not give two probabilities for each row")
    return list(special.logit(chances[:, 1].clip(1e-4, 1 - 1e-4)).tolist())


class Classifier(Model):
    """Its fits live in this process alone, since storing one would take a pickle."""

    name = ""
    least = 0

    def __init__(self, classifier: Any, window: int = 10_000, one_hot: bool = True) -> None:
        self._classifier, self.window, self._one_hot = classifier, window, one_hot

    def train(self, examples: Sequence[Example]) -> Fit:
        from sklearn.base import clone

        cells, columns, table, labels = prepare(examples, self._one_hot)
        classifier = clone(self._classifier, safe=False)  # the last fit goes on ranking meanwhile
        if not self._one_hot:
            classifier.set_params(categorical_features_indices=columns.categories)
        classifier.fit(table, labels)
        return Fit(cells, _Fitted(classifier, columns))

    def restore(self, plain: Any, cells: Cells) -> Base:
        raise Unavailable("a classifier's fit is not stored")


class _Fitted:
    def __init__(self, classifier: Any, columns: Columns) -> None:
        self._classifier, self._columns = classifier, columns

    def logits(self, shared: Sequence[int], each: Sequence[Sequence[int]]) -> list[float]:
        return logits(self._classifier, self._columns.table(shared, each))

    def plain(self) -> None:
        return None


def local_tabpfn() -> Classifier:
    try:
        from tabpfn import TabPFNClassifier
    except ImportError as error:
        raise MissingExtraError("TabPFN on this machine", "tabpfn-local") from error
    # On a CPU, its older versions refuse more than 1,000 rows.
    return Classifier(TabPFNClassifier(), window=1000, one_hot=False)
