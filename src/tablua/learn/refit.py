"""Full fits, made at once or off the step's path.

The local model's are made by a child process, which shares neither the interpreter's lock nor the
connection, and is ended when the learner is closed. Other models cannot leave the process, so get a thread.
"""

from __future__ import annotations

import marshal
import os
import sys
import threading
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import Any

from tablua.learn import examples as reader
from tablua.learn.examples import Example, Position
from tablua.learn.fit import Fit
from tablua.learn.heads import STOP, Question
from tablua.learn.models import Local, Model
from tablua.record import Record, open

_SLICE = 100  # examples read for each ranking, where only the host's thread can read the record

# The child finds its modules where this process did, and nowhere else.
_CHILD = "import sys; sys.path[:] = sys.argv[1:]; from tablua.learn.refit import serve; serve()"


def train(model: Model, question: Question, examples: Sequence[Example]) -> Fit:
    if question.head == STOP:
        from tablua.learn.stopping import calibrated

        fit = calibrated(examples)
    else:
        fit = Fit()
        fit.count(examples)
        if fit.lacks or fit.rows < model.least:
            fit = Fit()
            fit.update(examples)
            return fit
        fit = model.train(examples)
    fit.count(examples)
    fit.fitted = fit.rows
    return fit


class Refit:
    """A full fit under way, of the record as it was at `position`."""

    def __init__(
        self, record: Record, model: Model, question: Question, position: Position, verdicts: int
    ) -> None:
        self.model, self.question, self.position, self.verdicts = model, question, position, verdicts
        self._job: dict[str, Any] = {"question": tuple(question), "position": position, "paths": []}
        self._slices: list[bytes] = []
        self._reading: Iterator[Example] | None = None
        self._thread = threading.Thread(target=self._work, name="tablua-refit", daemon=True)
        self._result: Fit | Exception | None = None
        self._child: Any = None
        self._cancelled = False
        paths = [source.db.path for source in record.sources]
        if isinstance(model, Local) and all(paths):
            self._job |= {"paths": paths}
            self._thread.start()
        else:
            self._reading = reader.newest(record, question, position, model.window, _SLICE)
            self.poll()

    def poll(self) -> Fit | None:
        """The fit, once it is made. Raises what made it fail."""
        if self._reading:
            read = [tuple(example) for example in islice(self._reading, _SLICE)]
            self._slices.append(marshal.dumps(read))
            if len(read) < _SLICE:
                self._reading = None
                self._thread.start()
        if isinstance(self._result, Exception):
            raise self._result
        return self._result

    def cancel(self) -> None:
        self._cancelled = True
        if self._child:
            self._child.kill()
            self._child.wait()

    def _work(self) -> None:
        try:
            if isinstance(self.model, Local):
                self._result = Fit.unpack(self._ask_child(), self.model.restore)
            else:
                self._result = train(self.model, self.question, _joined(self._slices))
        except Exception as error:
            self._result = error

    def _ask_child(self) -> bytes:
        from subprocess import DEVNULL, PIPE, Popen

        if getattr(sys, "frozen", False):
            raise OSError("a frozen program has no Python to fit with")
        command = [sys.executable, "-c", _CHILD, *map(os.path.abspath, sys.path)]
        env = {**os.environ, "OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
        with Popen(command, stdin=PIPE, stdout=PIPE, stderr=DEVNULL, env=env) as child:
            self._child = child
            assert child.stdin and child.stdout
            if self._cancelled:
                child.kill()
            child.stdin.write(marshal.dumps((self._job, self._slices)))
            child.stdin.flush()
            return child.stdout.read()


def _joined(slices: list[bytes]) -> list[Example]:
    return [Example(*fields) for piece in slices for fields in marshal.loads(piece)]


def serve() -> None:
    """The child: reads a job, writes the fit, and ends as soon as its parent does."""
    job, slices = marshal.load(sys.stdin.buffer)
    threading.Thread(target=lambda: (os.read(0, 1), os._exit(1)), daemon=True).start()
    if hasattr(os, "nice"):
        os.nice(10)
    question, examples = Question(*job["question"]), _joined(slices)
    if job["paths"]:
        with open(job["paths"][0], readonly=True) as record:
            for i, path in enumerate(job["paths"][1:]):
                record.attach(str(i), path)
            examples = list(reader.newest(record, question, job["position"], Local.window))
    sys.stdout.buffer.write(train(Local(), question, examples).pack())
    sys.stdout.buffer.flush()
    os._exit(0)
