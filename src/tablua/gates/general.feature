Feature: gates for anyone's agent

  Scenario: this call has already given the same result twice, and nothing new has happened since
    # gate: same_call
    Given the same call has given the same result 2 times, with nothing new since the first of them
    Then the call is refused
    # because: any | the same call has given the same result 2 times | Step Complete | less

  @watch
  Scenario: two changes have left the same failure, so look into it before a third
    # gate: same_failure
    Given Same Failure after 2 changes running
    When the last step showed the failure
    Then no changing move is offered
    # because: any | Same Failure after 2 changes running | More Passing | less
