import pytest

import tablua


@pytest.fixture
def start(db):
    """Starts a run in a harness made with the given options."""
    harnesses = []

    def started(name="a", **options):
        harnesses.append(
            tablua.Harness(db, **{"changes": {"edit", "fix_failure", "undo"}, "mode": "off", **options})
        )
        return harnesses[-1].start(name)

    yield started
    for harness in harnesses:
        harness.close()
