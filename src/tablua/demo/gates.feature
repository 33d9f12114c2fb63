Feature: gates for the demo's repairer

  Scenario: every kind of edit has its turn before a half-repair is kept
    # gate: patience
    Given the stage is not out_of_edits
    And no Same Failure after 9 changes running
    Then keep is not offered
    # because: any | stage building_on_edit | All Green | less

  Scenario: an edit that helped has led no further, so take it back
    # gate: false_trail
    Given the stage is building_on_edit
    And Same Failure after 9 changes running
    Then only undo is offered
    # because: any | stage building_on_edit, 6+ stalls | All Green | less

  Scenario: the fault has just been located
    # gate: locate_twice
    When the last move was locate
    Then locate is not offered
    # because: locate | last move locate | Step No Effect | more

  @watch
  Scenario: the fault is located before anything is edited
    # gate: locate_first
    Given the fact located is false
    Then no changing move is offered
    # because: any | the fact located is false | More Passing | less
