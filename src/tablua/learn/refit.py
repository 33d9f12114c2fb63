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
from contextlib import suppress
from itertools import islice
from subprocess import DEVNULL, PIPE, Popen

from tablua.learn import examples as reader
from tablua.learn.examples import Example, Position
from tablua.learn.fit import Fit
from tablua.learn.heads import STOP, Question
from tablua.learn.models import TREES_FROM, Local, Model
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


def train_and_wait(model: Model, question: Question, examples: Sequence[Example]) -> Fit:
    """Trees are grown in a child even now. LightGBM's imports would slow this process's garbage collector for good."""
    if isinstance(model, Local) and len(examples) >= TREES_FROM and "lightgbm" not in sys.modules:
        with suppress(OSError, ValueError):  # no child, or one that died
            return _Child().fit(question, [_packed(examples)], waited=True)
    return train(model, question, examples)


class _Child:
    def __init__(self) -> None:
        self._process: Popen[bytes] | None = None
        self._cancelled = False

    def fit(self, question: Question, slices: list[bytes], **job: object) -> Fit:
        if getattr(sys, "frozen", False):
            raise OSError("a frozen program has no Python to fit with")
        command = [sys.executable, "-c", _CHILD, *map(os.path.abspath, sys.path)]
        env = {**os.environ, "OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
        with Popen(command, stdin=PIPE, stdout=PIPE, stderr=DEVNULL, env=env) as process:
            self._process = process
            assert process.stdin and process.stdout
            if self._cancelled:
                process.kill()
            process.stdin.write(marshal.dumps((tuple(question), slices, job)))
            process.stdin.flush()
            return Fit.unpack(process.stdout.read(), Local().restore)

    def cancel(self) -> None:
        self._cancelled = True
        if self._process:
            self._process.kill()
            self._process.wait()


class Refit:
    """A full fit under way, of the record as it was at `position`."""

    def __init__(
        self, record: Record, model: Model, question: Question, position: Position, verdicts: int
    ) -> None:
        self.model, self.question, self.position, self.verdicts = model, question, position, verdicts
        self._job: dict[str, object] = {}
        self._slices: list[bytes] = []
        self._reading: Iterator[Example] | None = None
        self._thread = threading.Thread(target=self._work, name="tablua-refit", daemon=True)
        self._result: Fit | Exception | None = None
        self._child = _Child()
        paths = [source.db.path for source in record.sources]
        if isinstance(model, Local) and all(paths):
            self._job = {"paths": paths, "position": position}
            self._thread.start()
        else:
            self._reading = reader.newest(record, question, position, model.window, _SLICE)
            self.poll()

    def poll(self) -> Fit | None:
        """The fit, once it is made. Raises what made it fail."""
        if self._reading:
            read = list(islice(self._reading, _SLICE))
            self._slices.append(_packed(read))
            if len(read) < _SLICE:
                self._reading = None
                self._thread.start()
        if isinstance(self._result, Exception):
            raise self._result
        return self._result

    def cancel(self) -> None:
        self._child.cancel()

    def _work(self) -> None:
        try:
            if isinstance(self.model, Local):
                self._result = self._child.fit(self.question, self._slices, **self._job)
            else:
                self._result = train(self.model, self.question, _joined(self._slices))
        except Exception as error:
            self._result = error


def _packed(examples: Sequence[Example]) -> bytes:
    return marshal.dumps([tuple(example) for example in examples])


def _joined(slices: list[bytes]) -> list[Example]:
    return [Example(*fields) for piece in slices for fields in marshal.loads(piece)]


def serve() -> None:
    """The child: reads a job, writes the fit, and ends as soon as its parent does."""
    asked, slices, job = marshal.load(sys.stdin.buffer)
    threading.Thread(target=lambda: (os.read(0, 1), os._exit(1)), daemon=True).start()
    if hasattr(os, "nice") and "waited" not in job:
        os.nice(10)
    # LightGBM imports these if it can, which takes most of a fit's time, and needs neither.
    sys.modules.update(dict.fromkeys(("sklearn", "pandas")))  # type: ignore[arg-type]
    question, examples = Question(*asked), _joined(slices)
    if "paths" in job:
        with open(job["paths"][0], readonly=True) as record:
            for i, path in enumerate(job["paths"][1:]):
                record.attach(str(i), path)
            examples = list(reader.newest(record, question, job["position"], Local.window))
    sys.stdout.buffer.write(train(Local(), question, examples).pack())
    sys.stdout.buffer.flush()
    os._exit(0)
