"""Imports the module that --phrases names. The hook uses it too, so it does without Click."""

from __future__ import annotations

import importlib
import os
import sys
from contextlib import redirect_stdout

from tablua.errors import InputError, brief, described


def import_phrases(given: str) -> None:
    """Takes `rules`, `team.rules` or a path such as `team/rules.py`."""
    folder, module = os.path.split(os.path.abspath(given))
    sys.path.append(folder)
    try:
        with redirect_stdout(sys.stderr):  # standard output may be JSON
            importlib.import_module(module.removesuffix(".py"))
    except (Exception, SystemExit) as error:
        raise InputError(
            f"--phrases: importing {brief(given)} raised {described(error)}; "
            "name a module in this folder, or give its path"
        ) from error
