"""The ready-made steps' browser does what a real one would, and no more."""

import runpy
import sys

import pytest
from flask import Flask, request

from tablua.program import dom


@pytest.fixture
def browse(monkeypatch):
    """A browser on `page`. What its forms post is shown back."""
    monkeypatch.setitem(sys.modules, "dom", dom)
    browser_class = runpy.run_module("tablua.agent.build.skeleton.tests.browser")["Browser"]

    def on(page):
        app = Flask(__name__)
        app.get("/", endpoint="page")(lambda: page)
        app.post("/", endpoint="echo")(lambda: request.get_data())
        return browser_class(app.test_client())

    return on


def test_a_form_sends_what_a_browser_sends(browse):
    browser = browse(
        """<form method=post><input type=hidden name=h value=1><input name=off disabled>
        <label>Notes <textarea name=t>old</textarea></label><select name=s><option>a<option>b</select>
        <input type=radio name=r value=x checked> X <input type=radio name=r value=y> Y
        <input type=checkbox name=c><button name=b value=no>No</button><button name=b value=go>Go</button>"""
    )
    browser.type("notes", "é")
    browser.tick("Y")
    browser.press("Go")
    assert browser.text == "h=1&t=%C3%A9&s=a&r=y&b=go"


def test_only_what_shows_is_seen(browse):
    page = "<title>a</title><script>b</script><p hidden>c</p><input value=d><!-- e --><b>F</b>ern<p>&lt;i>"
    assert browse(page).text == "Fern <i>"


@pytest.mark.parametrize("row", ["li", "div"])
def test_a_row_is_the_one_that_shows_just_that_text(browse, row):
    rows = (
        f"<{row}><b>{name}</b><form method=post><button name=n value={n}>Go</button></form></{row}>"
        for n, name in enumerate(["Fern two", "Fern"])
    )
    browser = browse(f"<p>Added Fern</p>{''.join(rows)}")
    browser.press("Go", "Fern")
    assert browser.text == "n=1"


def test_a_button_in_another_row_is_not_pressed(browse):
    with pytest.raises(AssertionError, match='no button in the row "Fern" called "Go"'):
        browse("<li>Fern<li>Ivy <button>Go</button>").press("Go", "Fern")


def test_what_a_browser_would_refuse_is_refused(browse):
    browser = browse("<form method=post>Day <input type=date name=d required><button>Go</button></form>")
    with pytest.raises(AssertionError, match='cannot take "today"'):
        browser.type("Day", "today")
    browser.press("Go")
    assert 'required field "d" is empty' in browser.shows()
