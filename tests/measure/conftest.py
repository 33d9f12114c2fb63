import shutil
from pathlib import Path

import pytest

from tests.measure import agents


@pytest.fixture
def gates(tmp_path):
    """A gates file, in a folder that also has `agents.py` for the command line to import."""
    shutil.copy(agents.__file__, tmp_path)
    path = Path(tmp_path, "gates.feature")
    path.write_text(agents.GATES)
    return path
