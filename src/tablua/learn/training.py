"""The full fit of the local model: logistic regression, blended with boosted trees as the rows allow."""

from __future__ import annotations

from array import array
from collections import Counter, defaultdict
from collections.abc import Sequence
from itertools import chain

import numpy as np
from numpy.typing import NDArray
from scipy import optimize, sparse, special
from threadpoolctl import threadpool_limits

from tablua.learn.cells import BIAS, MAX_CELLS, Cells
from tablua.learn.examples import Example
from tablua.learn.fit import ALL, MAX_MOVES, Fit
from tablua.learn.forest import Forest
from tablua.learn.models import TREES_FROM

Floats = NDArray[np.float64]

_ROUNDS = 3  # of fitting and widening the prior, while the rows are few enough for the prior to matter
_RANGES = 12
_SMOOTH = 0.7  # neighbouring ranges of a column have like weights, over about this share of the column


def train(examples: Sequence[Example]) -> Fit:
    fit = Fit(choose_cells(examples))
    rows = encode(fit.cells, examples)
    labels = np.array([example.label for example in examples])
    weights = np.array([example.weight for example in examples])
    trees = (
        0.0
        if len(examples) < TREES_FROM
        else float(np.interp(len(examples), [TREES_FROM, 5000], [0.35, 0.6]))
    )
    with threadpool_limits(1):
        _regress(fit, rows, [str(e.row.get("move", ALL)) for e in examples], labels, weights, 1 - trees)
    if trees:
        fit.base = _boost(fit.cells, rows, labels, weights, trees)
    return fit


def choose_cells(examples: Sequence[Example]) -> Cells:
    """The commonest categories, and ranges that split each numeric column evenly."""
    words: Counter[tuple[str, str]] = Counter()
    numbers: dict[str, list[float]] = defaultdict(list)
    for (column, value), times in Counter(chain.from_iterable(e.row.items() for e in examples)).items():
        if isinstance(value, str):
            words[column, value] = times
        else:
            numbers[column] += [value] * times
    cells = Cells()
    for column in sorted(numbers, key=lambda c: (c.startswith("fact "), -len(numbers[c]))):
        distinct = np.unique(numbers[column])
        if len(distinct) > _RANGES:
            shares = [*np.linspace(0, 1, _RANGES, endpoint=False), 0.97]
            distinct = np.unique([*distinct[:2], *np.quantile(numbers[column], shares, method="lower")])
        # A host may give a number only at times, and then that it is there at all is a signal.
        at_times = column.startswith(("fact ", "own checks")) and len(numbers[column]) < len(examples)
        if (len(distinct) > 1 or at_times) and cells.size < MAX_CELLS * 0.35:
            cells.add_range(column, distinct[1:].tolist())
    for word, _ in words.most_common(int(MAX_CELLS * 0.7) - cells.size):
        cells.add_word(*word)
    return cells


def encode(cells: Cells, examples: Sequence[Example]) -> sparse.csr_matrix:
    return matrix([[BIAS, *cells.of(example.row)] for example in examples], cells.size)


def matrix(each: Sequence[Sequence[int]], size: int) -> sparse.csr_matrix:
    """A row for each list of cells, with a 1 in each of them."""
    columns = np.fromiter(chain.from_iterable(each), np.int32)
    starts = np.cumsum([0, *map(len, each)])
    return sparse.csr_matrix((np.ones(len(columns)), columns, starts), (len(each), size))


def as_inputs(cells: Cells) -> sparse.csr_matrix:
    """What to multiply rows of cells by, to get a column for each category and each numeric column."""
    inputs = cells.inputs()
    columns, values = zip(*inputs.values(), strict=True)
    return sparse.csr_matrix((values, (list(inputs), columns)), (cells.size, max(columns) + 1), dtype=float)


def _regress(
    fit: Fit, rows: sparse.csr_matrix, moves: list[str], labels: Floats, weights: Floats, share: float
) -> None:
    """Finds the likeliest weights under the prior, and how sure each is, for the updates to go on from."""
    names = [ALL, *(move for move, _ in Counter(moves).most_common(MAX_MOVES) if move != ALL)]
    size, numbered = fit.cells.size, {move: i for i, move in enumerate(names)}
    blocks = np.repeat([numbered.get(move, 0) for move in moves], np.diff(rows.indptr))
    shape = (len(moves), len(names) * size)
    crossed = sparse.csr_matrix((rows.data * (blocks > 0), rows.indices + blocks * size, rows.indptr), shape)
    variance = np.array([fit.cells.priors(move != ALL) for move in names])
    scale, smoothing = np.sqrt(variance), _smoothing(fit.cells)

    def spread(free: Floats) -> Floats:
        return np.asarray(free.reshape(scale.shape) @ smoothing * scale)

    def logits(table: Floats) -> Floats:
        return np.asarray(rows @ table[0] + crossed @ table.ravel())

    def gather(per_row: Floats) -> Floats:
        sums = (crossed.T @ per_row).reshape(scale.shape)
        sums[0] = rows.T @ per_row
        return np.asarray(sums)

    def loss(free: Floats) -> tuple[float, Floats]:
        z = logits(spread(free))
        slope = gather(weights * (special.expit(z) - labels)) * scale @ smoothing.T
        return float(weights @ (np.logaddexp(0, z) - labels * z) + free @ free / 2), slope.ravel() + free

    free, columns = np.zeros(scale.size), np.unique(fit.cells.columns(), return_inverse=True)[1]
    for rounds_left in reversed(range(_ROUNDS if len(moves) < 10_000 else 1)):
        options = {"maxiter": 100, "ftol": 1e-4 if rounds_left else 1e-5}
        free = optimize.minimize(loss, free, jac=True, method="L-BFGS-B", options=options).x
        table = spread(free)
        p = special.expit(logits(table))
        variance = 1 / (1 / scale**2 + gather(weights * p * (1 - p)))
        if rounds_left:
            wider = _widening(free.reshape(scale.shape) ** 2, 1 - variance / scale**2, columns)
            scale, free = scale * wider, free / wider.ravel()
    for move, found, unsure in zip(names, table * share, variance, strict=True):
        fit.weights[move], fit.variances[move] = array("f", found), array("f", unsure)


def _widening(squares: Floats, settled: Floats, columns: NDArray[np.intp]) -> Floats:
    """By how much to widen the prior of each column whose weights have outgrown it (MacKay's evidence rule)."""
    wider = np.ones_like(squares)
    for part in (slice(1), slice(1, None)):  # the weights for all moves, then those for one
        found, expected = (np.bincount(columns, figures[part].sum(0)) + 1 for figures in (squares, settled))
        wider[part] = np.sqrt(np.maximum(found / expected, 1))[columns]
    return wider


def _smoothing(cells: Cells) -> sparse.csr_matrix:
    """The square root of the prior's correlation between cells."""
    root = np.eye(cells.size)
    for first, edges in cells.ranges.values():
        ranks = np.linspace(0, 1, len(edges) + 1)
        block = slice(first, first + len(ranks))
        root[block, block] = np.linalg.cholesky(np.exp(-abs(ranks[:, None] - ranks) / _SMOOTH)).T
    return sparse.csr_matrix(root)


def _boost(cells: Cells, rows: sparse.csr_matrix, labels: Floats, weights: Floats, share: float) -> Forest:
    import lightgbm

    settings = {
        "objective": "cross_entropy",
        "learning_rate": 0.06 if len(labels) < 10_000 else 0.08,
        "num_leaves": int(np.interp(len(labels), [1000, 5000, 30_000], [6, 12, 24])),
        "min_data_in_leaf": 15,
        "lambda_l2": 10,
        "feature_fraction": 0.5,
        "use_missing": False,
        "force_row_wise": True,
        "deterministic": True,
        "num_threads": 1,
        "verbose": -1,
    }
    booster = lightgbm.train(settings, lightgbm.Dataset(rows @ as_inputs(cells), labels, weight=weights), 100)
    return Forest.compile(booster.dump_model()["tree_info"], cells.inputs(), share)
