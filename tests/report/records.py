"""A small record with something for every section, played through the real harness."""

import random

import tablua

GATES = """
Scenario: a third try at one failure needs a think first
  # gate: stuck
  Given Same Failure after 2 changes running
  When the last move was not think
  Then edit is not offered
  # because: edit | 2+ stalls | More Passing | less

@watch
Scenario: no second look
  # gate: one_look
  Given the last move was read
  Then read is not offered
  # because: read | last move read | Step No Effect | more
"""
MARKUP = '</script><img src=x onerror="document.title=1"><b id="made">{{ 7 * 7 }}</b><!--'


def play(run, problem):
    chance, passed = random.Random(f"{problem} {run.task}"), 0
    for n in range(12):
        offer = run.offer(["edit", "read", "think"], stage="drafting" if passed < 2 else "mending")
        chances = {move: round(0.1 + 0.5 * chance.random(), 2) for move in offer.moves}
        move = max(chances, key=chances.get)
        given = [{"move": name, "jev_p": p} for name, p in chances.items()]
        common = {"by": "model", "candidates": given, "cost": 0.01}
        if move == "edit":
            passed += chance.random() < (0.6 if run.history.state.stalls < 2 else 0.1)
            run.record(move, f"patch {n}", f"{4 - passed} failed", passed=passed, total=4, **common)
        else:
            run.record(move, f"{move} app.py", "def add(a, b): ...", **common)
        if passed == 4:
            break
    run.end(works=passed == 4)


def played(path, runs=40):
    with tablua.Harness(path, gates=GATES, changes={"edit"}, mode="off") as harness:
        for number in range(runs):
            with harness.start(f"ticket-{number}", facts={"agent": f"model-{number % 2}"}) as run:
                play(run, number)
    tablua.ab_test(path, gates=GATES, gate="stuck", problems=["a", "b", "c"], play=play, max_pairs=6)
    return path


def marked_up(path):
    """Markup in every place where a host's own text is kept."""
    gate = f"Scenario: {MARKUP}\n  # gate: g\n  Given 1 or more stalls\n  Then think is not offered\n"
    with tablua.Harness(path, gates=f"{gate}  # because: unmeasured: {MARKUP}\n", mode="off") as harness:
        with harness.start(f"{MARKUP} & #1%", facts={"agent": MARKUP, MARKUP: MARKUP}) as run:
            for _ in range(4):
                run.offer([MARKUP, "think"], stage=MARKUP)
                said = {"failing": {MARKUP: MARKUP}, "effects": [MARKUP], "files": {MARKUP: 1}, "by": MARKUP}
                run.record(MARKUP, MARKUP, f"\x1b[31m\u202e{MARKUP}", exit=1, **said)
            run.end(works=False, reason=MARKUP)
        with harness.start("__proto__") as run:
            run.record("__proto__", "constructor", candidates=[{"move": "__proto__", "jev_p": 0.5}])
    return path
