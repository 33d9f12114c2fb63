"""What the adapters inside an agent's own process share: their options, and one harness for all their runs."""

from __future__ import annotations

import os
import weakref
from collections.abc import Callable
from typing import Any, Self

from tablua.adapters import faults
from tablua.adapters.follower import Follower
from tablua.errors import RecordError
from tablua.gates import GateSource
from tablua.harness import Harness, Hold, Run
from tablua.record import Facts
from tablua.record.database import Source


class Adapter:
    """Records and gates the runs of an agent. One instance serves any number of runs, agents and threads.

    `record` is a path (by default TABLUA_DB, then agent.sqlite) or a `Harness` of your own. `gates` and any
    further keywords are those of `Harness`. `name` names the runs, `works` judges a run by its final output,
    and `override` is asked whether a person lets a held call through.
    """

    def __init__(
        self,
        record: Source | Harness | None = None,
        gates: GateSource = "general",
        *,
        name: str | Callable[[Any], str] | None = None,
        facts: Facts | None = None,
        works: Callable[[Any], bool | None] | None = None,
        override: Callable[[Hold], object] | None = None,
        **options: Any,
    ) -> None:
        super().__init__()
        self._run_name, self._facts, self._works, self._override = name, facts or {}, works, override
        self._closing: Callable[[], object] = lambda: None
        self.harness: Harness | None = None  # stays None if the record cannot be opened
        if isinstance(record, Harness):
            if options or gates != "general":
                raise TypeError("with a Harness of your own, give the gates and its other options to it")
            self.harness = record
            return
        try:
            self.harness = faults.lenient_harness(
                faults.impatient_record(record), gates, faults.log, **options
            )
        except RecordError as error:
            faults.log(error)
        else:
            self._lease = _Lease()
            self._closing = weakref.finalize(self._lease, _close, self.harness)

    def close(self) -> None:
        """Closes the record, unless the harness is your own. This also happens when Python exits."""
        self._closing()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _follow(self, agent: str | None, context: object, model: str | None = None) -> Follower:
        """Starts a run. `context` is the framework's, for a `name` that is a function."""

        def name() -> str | None:
            return self._run_name(context) if callable(self._run_name) else self._run_name

        facts = {"agent": model, **self._facts} if model else {}
        return Follower(lambda: self._start(name(), agent, facts), self._override)

    def _start(self, name: str | None, agent: str | None, facts: Facts, **more: Any) -> Run | None:
        # Runs of one name are runs of one problem, so an unnamed run gets a name of its own.
        name = name or f"{agent or 'run'}-{os.urandom(4).hex()}"
        return self.harness.start(name, facts={**self._facts, **facts}, **more) if self.harness else None

    def _finish(self, follower: Follower, output: object) -> None:
        follower.end(works=lambda: self._works(output) if self._works else None)


class _Lease:
    """Frameworks copy an adapter. Its copies share this, and the record is closed when the last has gone."""


def _close(harness: Harness) -> None:
    try:
        with harness.record:
            harness.close()
    except Exception as error:
        faults.log(error)
