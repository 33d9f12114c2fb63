Feature: gates for the demo's repairer

  Scenario: an edit that helped has led no further, so take it back
    # gate: false_trail
    Given the stage is building_on_edit
    And Same Failure after 9 changes running
    Then only undo is offered
    # because: any | Same Failure after 9 changes running | More Passing | less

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

  @watch
  Scenario: a wrong type is not mended by another comparison
    # gate: read_the_error
    Given the fact symptom is TypeError
    Then comparison is not offered
    # because: comparison | the fact symptom is TypeError | More Passing | less
