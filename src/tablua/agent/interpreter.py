"""Which Python runs a project's tests, and which folders it needs to read."""

from __future__ import annotations

import json
import os
import shutil
import subprocess
import sys
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from tablua.errors import InputError

_DESCRIBE = """
import json, pkgutil, site, sys
path = [entry for entry in sys.path if entry]
modules = [module.name for module in pkgutil.iter_modules(path)] + list(sys.builtin_module_names)
print(json.dumps([[sys.prefix, sys.base_prefix], path, site.getuserbase(), modules]))
"""
# Not the whole prefix, which may be ~/.local or the home folder itself.
_PARTS = ("bin", "lib", "lib64", "pyvenv.cfg", "share/zoneinfo", "Python", "Resources")


@dataclass(frozen=True)
class Interpreter:
    executable: Path
    installation: tuple[Path, ...]
    linked: tuple[Path, ...]  # what else is on its path: the sources of editable installs
    user_base: str
    modules: frozenset[str]


def find_interpreter(project: Path | None = None, python: str | None = None) -> Interpreter:
    """The Python named, else the project's own, else that of the active environment, else ours."""
    if python:
        found = shutil.which(python)
        if not found:
            raise InputError(f"--python {python}: there is no such program. Give the path of a Python.")
        return _describe(Path(found).absolute())
    own = [project / ".venv", project / "venv"] if project else []
    active = [Path(folder) for folder in [os.environ.get("VIRTUAL_ENV")] if folder and project]
    pythons = (folder / "bin" / "python" for folder in (*own, *active))
    return _describe(next((path.absolute() for path in pythons if path.exists()), Path(sys.executable)))


@cache
def _describe(executable: Path) -> Interpreter:
    done = subprocess.run(
        [executable, "-E", "-c", _DESCRIBE], cwd="/", stdin=subprocess.DEVNULL, capture_output=True, text=True
    )
    try:
        prefixes, path, user_base, modules = json.loads(done.stdout.splitlines()[-1])
    except (IndexError, ValueError):
        raise InputError(f"{executable} does not run as a Python. Name one with --python.") from None
    installation = [Path(prefix, part) for prefix in dict.fromkeys(prefixes) for part in _PARTS]
    linked = [
        Path(entry).resolve()
        for entry in path
        if not any(map(Path(entry).is_relative_to, installation)) and not Path.home().is_relative_to(entry)
    ]
    return Interpreter(executable, tuple(installation), tuple(linked), user_base, frozenset(modules))
