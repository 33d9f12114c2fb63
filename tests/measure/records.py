"""Records with known contents."""

import tablua
from tablua.harness.transfer import import_run


def record_of(runs, source=":memory:", **moves):
    """Each run is a list of steps, or a whole run in the JSON Lines form."""
    record = tablua.open(source, **moves)
    with record.db.write():
        for number, run in enumerate(runs):
            import_run(
                record, {"task": f"run-{number}", **(run if isinstance(run, dict) else {"steps": run})}
            )
    return record


def steps(move, count, broken=0):
    """Steps that are all new, of which the first `broken` fail."""
    return [
        {"move": move, "cmd": f"{move} {i}", "output": f"{i}", "exit": int(i < broken)} for i in range(count)
    ]


def claiming(because, tag=""):
    return f"{tag}\nScenario: a rule\n  # gate: rule\n  Then edit is not offered\n  # because: {because}\n"
