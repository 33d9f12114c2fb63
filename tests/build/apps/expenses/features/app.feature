Feature: Expenses

  Scenario Outline: Record an expense
    When I fill in "Amount" with "<amount>"
    And I choose "Travel" from "Kind"
    And I tick "Shared"
    And I click "Record"
    Then I should see "Travel (shared)"
    And I should see "Total: <total>"

    Examples:
      | amount | total |
      | 12.5   | 12.50 |
      | 3      | 3.00  |

  Scenario: An amount is needed
    When I click "Record"
    Then I should see "Give an amount"

  Scenario: Start again
    When I fill in "Amount" with "4"
    And I click "Record"
    And I click "Clear"
    Then I should see "Total: 0.00"
