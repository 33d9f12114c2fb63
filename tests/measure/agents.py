"""Small agents whose truth is known. They are in a module of their own so that workers can import them."""

import os
import random
import time

GATES = """\
Feature: for the tests

  Scenario: no thinking twice
    # gate: twice
    When the last move was think
    Then think is not offered
    # because: think | last move think | Step No Effect | more

  @fixed
  Scenario: never delete
    # gate: no_delete
    Then delete is not offered
    # because: unmeasured: it cannot be undone
"""


def gated(run):
    """Makes one step, and says whether the gate `twice` is on."""
    run.record("think", output="hm")
    return run.check("think") is not None


def useless(run, problem):
    gated(run)
    run.end(works=random.Random(problem).random() < 0.5)


def helps(run, problem):
    on = gated(run)
    run.end(works=random.Random(f"{problem} {on}").random() < (0.8 if on else 0.3))


def saves_steps(run, problem):
    for _ in range(0 if gated(run) else 2):
        run.record("think", output="hm")
    run.end(works=True)


def chatty(run, problem):
    print("thinking about", problem)
    saves_steps(run, problem)


def raises(run, problem):
    gated(run)
    raise RuntimeError("no API key")


def dies_once(run, problem):
    """Kills its process on problem 3 with the gate off, unless the file that the problem names is there."""
    number, marker = problem
    if not gated(run) and number == 3 and not os.path.exists(marker):
        open(marker, "x").close()
        os._exit(1)
    run.end(works=number % 2 == 0)


def hangs_ungated(run, problem):
    if not gated(run):
        time.sleep(600)
    run.end(works=True)
