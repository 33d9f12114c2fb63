import pytest

from tests.agent.conftest import no_real_services as no_real_services
from tests.agent.servers import serve


@pytest.fixture
def build(cli):
    """Runs `tablua build` against a writer that gives `replies`. What it was asked is in `.prompts`."""

    def run(replies, *args, **how):
        with serve(replies or ["Nothing was to be written."]) as server:
            done = cli(
                "build", *args, "--writer-url", server.url, "--writer-model", "m", **{"input": "", **how}
            )
        done.prompts = [request.prompt for request in server.requests]
        return done

    return run
