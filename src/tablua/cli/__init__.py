"""The `tablua` command."""

import gc
import sys


def main() -> None:
    # A hook is a new process for each event, so it cannot pay for Click; and Click's exit code for a
    # usage error would deny the agent's call.
    if sys.argv[1:2] == ["hook"]:
        from tablua.cli.hook import main as hook

        hook(sys.argv[2:])
    else:
        gc.set_threshold(50_000)  # commands make rows by the million, and hardly a cycle
        from tablua.cli.app import app

        app(prog_name="tablua")
