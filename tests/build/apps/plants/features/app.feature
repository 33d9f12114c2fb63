Feature: My plants

  Scenario: Add a plant
    Given I open "/"
    When I type "Fern" into "Name"
    And I press "Add"
    Then I see "never" in the row "Fern"

  Scenario: Water one plant
    Given I have the plants "Fern" and "Cactus"
    When I press "Water" in the row "Cactus"
    Then the row "Cactus" shows today's date
    And I see "never" in the row "Fern"

  Scenario: Remove a plant
    Given I have the plants "Fern" and "Cactus"
    When I press "Remove" in the row "Fern"
    Then I do not see "Fern"
    And I see "Cactus"
