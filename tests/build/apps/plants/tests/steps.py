from datetime import date

from pytest_bdd import given, parsers, then


@given(parsers.parse('I have the plants "{first}" and "{second}"'))
def two_plants(browser, first, second):
    for name in (first, second):
        browser.type("Name", name)
        browser.press("Add")


@then(parsers.parse('the row "{row}" shows today\'s date'))
def shows_today(browser, row):
    assert browser.sees(date.today().isoformat(), row), browser.shows(row)
