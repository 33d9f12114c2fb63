import os

import pytest


@pytest.fixture(autouse=True)
def no_real_services(monkeypatch):
    """A developer's own keys must not send a test to a hosted model."""
    for name in list(os.environ):
        if name.startswith(
            ("TYPESAFE_", "INCEPTION_", "OPENROUTER_", "OPENAI_API", "TABLUA_", "VIRTUAL_ENV")
        ):
            monkeypatch.delenv(name)
