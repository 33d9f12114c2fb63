"""Tablua: an agent's steps as rows, its rules as measured gates, and a learner that ranks its next move.

Importing this package loads nothing else; each name is loaded when it is first used.
"""

TYPE_CHECKING = False
if TYPE_CHECKING:
    from tablua.errors import TabluaError as TabluaError
    from tablua.gates import phrase as phrase
    from tablua.harness import Harness as Harness
    from tablua.harness import Run as Run
    from tablua.learn import Learner as Learner
    from tablua.measure import ab_test as ab_test
    from tablua.record import Failing as Failing
    from tablua.record import Record as Record
    from tablua.record import open as open

_HOMES = {
    "open": "record",
    "Record": "record",
    "Failing": "record",
    "phrase": "gates",
    "Learner": "learn",
    "Harness": "harness",
    "Run": "harness",
    "ab_test": "measure",
    "TabluaError": "errors",
}


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module 'tablua' has no attribute {name!r}")
    from importlib import import_module

    return getattr(import_module(f"tablua.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return sorted(_HOMES)
