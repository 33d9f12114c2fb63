Feature: A reading list

  Background:
    Given I open the home page
    And I follow "New book"
    And I type "Emma" into "Title"
    And I type "Austen" into "Author"
    And I press "Save"

  Scenario: A new book is unread
    Then I see "Emma by Austen"
    And I see "0 of 1 read"

  Scenario: Finish a book
    When I press "Finish" in the row "Emma"
    Then I see "1 of 1 read"

  Scenario: Search
    When I type "Dune" into "Find"
    And I press "Search"
    Then I do not see "Emma"
