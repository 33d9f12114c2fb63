"""Invented agents whose truth is known, so that a test can ask whether the learner found it."""

import random

MOVES = ["good", "bad"]


def write_rows(record, steps, task="t", first=1, helps="good", stage=""):
    """Steps by the row calls: two moves in turn, of which one always completes."""
    for n in range(first, first + steps):
        move = MOVES[n % 2]
        record.state(task=task, n=n, stage=stage)
        record.decision(task=task, n=n, chosen=move)
        record.outcome(task=task, n=n, verb=move, outcome="complete" if move == helps else "broken")


def play_noisy(harness, runs, seed=0, before_each=lambda run: None):
    """Runs of ten steps, in which the right move depends on the run's fact."""
    chance = random.Random(seed)
    for i in range(runs):
        right = chance.choice(["left", "right"])
        with harness.start(f"noisy-{seed}-{i}", facts={"side": right}) as run:
            for _ in range(10):
                before_each(run)
                move = chance.choice(["left", "right", "middle"])
                helped = chance.random() < (0.9 if move == right else 0.15)
                run.record(move, outcome="complete" if helped else "broken")
            run.end(works=chance.random() < 0.5)


def play_repairs(harness, runs, seed=0):
    """`look` always completes and solves nothing; `fix` often breaks, and is the only way on."""
    chance = random.Random(seed)
    for i in range(runs):
        with harness.start(f"repair-{seed}-{i}") as run:
            passed = 0
            run.note(passed=0, total=3)
            while passed < 3 and run.n < 12:
                if chance.random() < 0.5:
                    run.record("look", f"file {run.n}", "text")
                else:
                    passed += chance.random() < 0.5
                    run.record("fix", f"patch {run.n}", passed=passed, total=3)
            run.end(works=passed == 3)


def play_doomed(harness, runs, seed=0, risk=None, signal=True):
    """Half of the runs are doomed, and with `signal` break more often. Returns (would work, stopped) for each."""
    chance, played = random.Random(seed), []
    for i in range(runs):
        works, stopped = chance.random() < 0.5, False
        with harness.start(f"doomed-{seed}-{i}") as run:
            for _ in range(6):
                if stopped := bool(risk and harness.learner.should_stop(run.task, run.n, risk)):
                    break
                broke = chance.random() < ((0.15 if works else 0.85) if signal else 0.5)
                run.record("try", outcome="broken" if broke else "complete")
            run.end(ending="stopped") if stopped else run.end(works=works)
        played.append((works, stopped))
    return played


def stored(record, head="progress"):
    """The id of a stored fit, and how many rows it has."""
    [row] = record.db.rows("select id, rows from tablua_fit where head = ?", (head,))
    return row
