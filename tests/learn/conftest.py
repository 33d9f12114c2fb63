import pytest

import tablua


@pytest.fixture
def record(db):
    with tablua.open(db) as opened:
        yield opened


@pytest.fixture
def learner(record):
    with tablua.Learner(record) as made:
        yield made


@pytest.fixture
def harness():
    with tablua.Harness(":memory:", gates=None, changes=["fix"]) as opened:
        yield opened
