Feature: gates for an agent that writes code against tests

  Scenario: a third try at one failure needs a think first
    # gate: stuck_fix
    Given Same Failure after 2 changes running
    When the last move was not think
    Then fix_failure is not offered
    # because: fix_failure | 2+ stalls | Same Line Failing | more

  Scenario: four changes have left the same failure, so fixing and thinking have had their turn
    # gate: dead_end
    Given Same Failure after 4 changes running
    Then fix_failure and think are not offered
    # because: fix_failure | Same Failure after 4 changes running | More Passing | less

  Scenario: eight changes have left the same failure, so start afresh or stop
    # gate: give_up
    Given Same Failure after 8 changes running
    Then only rewrite, write_feature, blocked and publish are offered
    # because: any | Same Failure after 8 changes running | More Passing | less

  Scenario: a think is followed by something else
    # gate: think_twice
    When the last move was think
    Then think is not offered
    # because: think | last move think | Step No Effect | more

  Scenario: the help has just been read
    # gate: help_twice
    When the last move was read_help
    Then read_help is not offered
    # because: read_help | last move read_help | Step No Effect | more

  Scenario: the app is used after its last change, before it is published
    # gate: publish_looked
    Given look_at_app was not made since the last change
    Then publish is not offered
    # because: unmeasured: what it prevents shows only after the run, to whoever uses the app

  Scenario: nothing is wrong, so nothing blocks the work
    # gate: blocked_trouble
    Given nothing is failing
    Then blocked is not offered
    # because: unmeasured: giving up ends the run, so no step shows what going on would have done

  Scenario: the last change may have worked, so test it before giving up
    # gate: blocked_trouble
    Given a change is untested
    Then blocked is not offered

  @fixed
  Scenario: undo is only for a change that broke something
    # gate: undo_regressed
    Given the last change did not have the effect Regressed
    And the last change did not have the effect Page Broke
    Then undo is not offered
    # because: unmeasured: this is what the move means
