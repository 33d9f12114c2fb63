"""Hosted TabPFN. Each call is priced first, paid from a budget, and given up on after a short time."""

from __future__ import annotations

import math
import os
import threading
import time
from collections import Counter
from collections.abc import Callable, Sequence
from concurrent.futures import Future, wait
from dataclasses import dataclass
from importlib.util import find_spec
from typing import Any, TypeVar

import numpy as np

from tablua.errors import MissingExtraError
from tablua.learn import classifiers
from tablua.learn.cells import Cells
from tablua.learn.classifiers import Columns, Table
from tablua.learn.examples import Example
from tablua.learn.fit import Base, Fit
from tablua.learn.models import Lapsed, Model, Unavailable
from tablua.record import Record, checks

T = TypeVar("T")

KEYS = ("TABPFN_TOKEN", "PRIORLABS_API_KEY")
_CACHED = 10_000


@dataclass(frozen=True)
class TabPFN:
    """The hosted model's settings. Budgets are in the service's tokens; a call costs at least 10,000."""

    per_run: int = 500_000
    per_day: int = 5_000_000
    timeout: float = 10.0  # seconds for a whole call, uploads and retries included
    pause: float = 60.0  # seconds for which the service is left alone after it fails

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            if (number := checks.number(name, value)) is None or number < 0:
                checks.refuse(name, value, "give a number, 0 or more")


class Hosted(Model):
    name = "tabpfn"
    window = 5000
    least = 0

    def __init__(self, record: Record, settings: TabPFN) -> None:
        if not find_spec("tabpfn_client"):
            raise MissingExtraError("Hosted TabPFN", "tabpfn")
        self._settings, self._accounts = settings, _Accounts(record, settings)
        self._thread = threading.local()
        self._failure, self._paused_until, self._lapsed = "", 0.0, -math.inf

    def begin(self, task: str | None) -> None:
        self._thread.task = task

    def train(self, examples: Sequence[Example]) -> Fit:
        cells, columns, table, labels = classifiers.prepare(examples, one_hot=False)

        def fit(client: Any) -> Any:
            classifier = client.TabPFNClassifier(categorical_features_indices=columns.categories)
            return classifier.fit(table, labels).save_model()

        # The service bills predictions, not this. But no rows go out for a fit that could not be used.
        # A refit's thread leaves the record alone; the ranking that started it has been paid for.
        if hasattr(self._thread, "task"):
            self._accounts.charge(self._task(), self._price(table.shape, table[:1]), spend=False)
        saved = self._call(fit)
        made = Fit(cells, _Remote(self, saved, columns))
        made.id = saved["model_id"]
        return made

    def restore(self, plain: Any, cells: Cells) -> Base:
        saved, size = plain
        return _Remote(self, dict(saved), Columns(cells, False, size))

    def predict(self, saved: dict[str, Any], table: Table) -> list[float]:
        self._accounts.charge(self._task(), self._price((saved["n_train_rows"], table.shape[1]), table))
        return self._call(lambda client: classifiers.logits(client.TabPFNClassifier.load_model(saved), table))

    def _task(self) -> str | None:
        return getattr(self._thread, "task", None)

    def _price(self, shape: tuple[int, ...], asked: Table) -> int:
        self._accounts.charge(self._task(), 1, spend=False)
        known = np.broadcast_to(0.0, shape)  # a quote needs only the shape
        return int(self._call(lambda client: client.estimate_cost(known, asked).estimated_cost))

    def _call(self, work: Callable[[Any], T]) -> T:
        """Runs `work` on a thread that can be walked away from: the client's own timeouts run to hours."""
        if time.monotonic() < self._paused_until:
            raise Unavailable(self._failure)
        key = next(filter(None, (os.environ.get(name, "").strip() for name in KEYS)), "")
        client = _client(key)
        future: Future[T] = Future()

        def run() -> None:
            try:
                future.set_result(work(client))
            except Exception as error:
                future.set_exception(error)

        threading.Thread(target=run, name="tablua-tabpfn", daemon=True).start()
        if not wait([future], self._settings.timeout).done:
            cause = f"it did not answer in {self._settings.timeout:g} s"
        elif (error := future.exception()) is None:
            return future.result()
        elif isinstance(error, client.FittedModelNotFoundError):
            cause = "it no longer has the fit"
            if time.monotonic() > self._lapsed + self._settings.pause:  # twice running, a refit is no cure
                self._lapsed = time.monotonic()
                raise Lapsed(f"TabPFN cannot rank, since {cause}") from error
        else:
            text = " ".join(str(error).split())
            cause = f"{type(error).__name__}: {text.replace(key, '[key]') if key else text}"[:300]
        self._failure = f"TabPFN is left alone for {self._settings.pause:g} s, since {cause}"
        self._paused_until = time.monotonic() + self._settings.pause
        raise Unavailable(self._failure)


def _client(key: str) -> Any:
    # It reads these once, as it is imported. They end the threads that have been walked away from.
    for name in ("TIMEOUT", "UPLOAD_TIMEOUT", "ASYNC_POLL_TIMEOUT"):
        os.environ.setdefault(f"TABPFN_CLIENT_{name}", "60")
    os.environ.setdefault("TABPFN_DISABLE_TELEMETRY", "1")
    import tabpfn_client
    from tabpfn_client.client import ServiceClient

    if key:
        tabpfn_client.set_access_token(key)
    elif not ServiceClient.get_access_token():
        raise Unavailable(f"TabPFN needs a key; set {' or '.join(KEYS)}")
    return tabpfn_client


class _Remote:
    """A fit that the service holds. A row that it has been asked about is not paid for again."""

    def __init__(self, service: Hosted, saved: dict[str, Any], columns: Columns) -> None:
        self._service, self._saved, self._columns = service, saved, columns
        self._known: dict[bytes, float] = {}

    def logits(self, shared: Sequence[int], each: Sequence[Sequence[int]]) -> list[float]:
        table = self._columns.table(shared, each)
        keys = [row.tobytes() for row in table]
        if len(self._known) > _CACHED:
            self._known = {}
        known = self._known
        if new := {key: i for i, key in enumerate(keys) if key not in known}:
            known.update(zip(new, self._service.predict(self._saved, table[list(new.values())]), strict=True))
        return [known[key] for key in keys]

    def plain(self) -> list[Any]:
        return [self._saved, self._columns.size]


class _Accounts:
    """Tokens spent today, in all and by run. They are kept in the record, so that processes share the budgets."""

    def __init__(self, record: Record, settings: TabPFN) -> None:
        self._db, self._settings = record.db, settings
        self._unwritten: Counter[str] = Counter()  # what is spent on a read-only record

    def charge(self, task: str | None, tokens: int, spend: bool = True) -> None:
        budgets = {f"day {time.strftime('%Y-%m-%d', time.gmtime())}": ("today", self._settings.per_day)}
        if task is not None:
            budgets[f"run {task}"] = ("this run", self._settings.per_run)
        if self._db.readonly or not spend:
            self._check(budgets, tokens)
            self._unwritten.update(dict.fromkeys(budgets, tokens * spend))
            return
        with self._db.write() as sql:
            spent = [(f"tabpfn {name}", str(n)) for name, n in self._check(budgets, tokens).items()]
            sql.executemany("replace into tablua_meta values (?, ?)", spent)

    def _check(self, budgets: dict[str, tuple[str, int]], tokens: int) -> dict[str, int]:
        """What each account would come to."""
        totals = {}
        for name, (whose, budget) in budgets.items():
            kept = self._db.value("select value from tablua_meta where key = ?", (f"tabpfn {name}",))
            spent = int(kept or 0) + self._unwritten[name]
            if spent + tokens > budget:
                raise Unavailable(
                    f"TabPFN's budget for {whose} does not cover it: {spent} of {budget} tokens are spent"
                )
            totals[name] = spent + tokens
        return totals
