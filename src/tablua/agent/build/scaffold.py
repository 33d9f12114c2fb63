"""What every app starts with: its test harness, ready-made steps and base page."""

from __future__ import annotations

from functools import cache
from pathlib import Path

from tablua.program import dom
from tablua.program.files import read_folder, texts

FEATURE = "features/app.feature"
CODE = "app.py"
PAGE = "templates/index.html"
STEPS = "tests/steps.py"
READY_MADE = "tests/conftest.py"
# Whatever other pytest plug-ins are installed here, the app is tested with the one that it asks for.
TEST_SETTINGS = {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1", "PYTEST_PLUGINS": "pytest_bdd.plugin"}


@cache
def scaffold() -> dict[str, str]:
    """The files by path. The app gets Tablua's own page reader, so its tests and its breaks agree."""
    files = texts(read_folder(Path(__file__).with_name("skeleton")).files)
    return {**files, "tests/dom.py": Path(dom.__file__).read_text(encoding="utf-8")}


def is_scaffold(path: str, text: str) -> bool:
    return scaffold().get(path) == text


def is_app(folder: Path) -> bool:
    """Whether a folder holds an app that was built here, however much it has been edited since."""
    parts = (CODE, READY_MADE, "tests/browser.py", "tests/test_features.py")
    return all((folder / part).is_file() for part in parts)
