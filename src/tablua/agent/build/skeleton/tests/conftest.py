"""A fresh app for each scenario, and the ready-made steps."""

import importlib
import re
import sqlite3
import sys
from pathlib import Path

import look
import pytest
from browser import Browser
from pytest_bdd import parsers, step

ROOT = Path(__file__).resolve().parents[1]


@pytest.fixture
def start_app(tmp_path, monkeypatch, request):
    """Imports the app anew. Any database that it opens is an empty one, so your data is never touched."""
    connect = sqlite3.connect

    def connect_to_scratch(database, *args, **options):
        path = Path(str(database).partition("?")[0].removeprefix("file:"))
        assert path.parent.is_dir() or (ROOT / path).parent.is_dir(), f"there is no folder for {path}"
        return connect(database if path.name in ("", ":memory:") else tmp_path / path.name, *args, **options)

    def start():
        own = {
            path.stem for path in ROOT.iterdir() if path.suffix == ".py" or (path / "__init__.py").exists()
        }
        for name in [name for name in sys.modules if name.partition(".")[0] in own]:
            del sys.modules[name]
        assert "app" in own, "there is no app.py"
        module = importlib.import_module("app")
        app = module.create_app() if hasattr(module, "create_app") else module.app
        app.config.update(TESTING=True, DEBUG=True)
        return app

    if request.config.getoption("--look") and request.path.name == "test_features.py":
        look.copy_tables(ROOT, tmp_path)
    monkeypatch.setattr(sqlite3, "connect", connect_to_scratch)
    monkeypatch.setattr(sqlite3.dbapi2, "connect", connect_to_scratch)
    monkeypatch.setenv("FLASK_RUN_FROM_CLI", "true")  # As under `flask run`, app.run() does nothing.
    monkeypatch.chdir(tmp_path)
    return start


@pytest.fixture
def app(start_app):
    return start_app()


@pytest.fixture
def client(app):
    return app.test_client()


@pytest.fixture
def browser(client):
    return Browser(client)


@step(parsers.re(r'I (?:open|visit|go to|am on)(?: the page)? "(?P<path>/[^"]*)"'))
def open_page(browser, path):
    browser.open(path)


@step(parsers.re(r"I (?:open|visit|go to|am on) the (?:app|page|home ?page|main page)"))
def open_home(browser):
    browser.open("/")


@step(parsers.re(r"I (?:reload|refresh) the page"))
def reload_page(browser):
    browser.open(browser.url)


@step(parsers.re(r'I (?:type|enter) "(?P<text>.*)" (?:into|in|as)(?: the)? "(?P<label>[^"]+)"(?: field)?'))
@step(parsers.re(r'I fill(?: in)?(?: the)? "(?P<label>[^"]+)"(?: field)? with "(?P<text>.*)"'))
def type_into(browser, label, text):
    browser.type(label, text)


@step(parsers.re(r'I (?:choose|select) "(?P<text>.*)" (?:from|in|as)(?: the)? "(?P<label>[^"]+)"'))
def choose(browser, label, text):
    browser.choose(label, text)


@step(parsers.re(r'I (?P<un>un)?tick "(?P<label>[^"]+)"'))
def tick(browser, label, un):
    browser.tick(label, on=not un)


@step(
    parsers.re(
        r'I (?:press|click|follow)(?: on)?(?: the)? "(?P<name>[^"]+)"(?: button| link)?'
        r'(?: (?:in the row(?: for| of| with)?|for|next to|in the) "(?P<row>.+)"(?: row)?)?'
    )
)
def press(browser, name, row):
    browser.press(name, row)


@step(
    parsers.re(
        r"I (?:should )?(?P<no>not |do not |don't |no longer )?see \"(?P<text>.+?)\""
        r'(?: (?:in the row(?: for| of| with)?|for|next to|in the) "(?P<row>.+)"(?: row)?'
        r'| (?:on|in) the (?:"[^"]+" |\w+ )*(?:page|list|table)(?: of \w+)?)?'
    )
)
def see(browser, no, text, row):
    for one in re.split(r'"(?:,| and|, and) "', text):
        if browser.sees(one, row) == bool(no):
            raise AssertionError(f'"{one}" is {"still" if no else "not"} there. {browser.shows(row)}')
        if not no and not row and browser.showed_already(one):
            raise AssertionError(
                f'"{one}" was on the page before it was typed. Show it only once it is stored'
            )


def pytest_addoption(parser):
    parser.addoption(
        "--look", action="store_true", help="after each scenario, restart the app and look around"
    )


def pytest_bdd_after_step(request, scenario, step):
    if request.config.getoption("--look") and step.line_number == scenario.steps[-1].line_number:
        browser = request.getfixturevalue("browser")
        look.restart(browser, request.getfixturevalue("start_app"))
        for shown in look.wander(browser):
            print(shown)
            request.node.user_properties.append(("saw", shown))


def pytest_bdd_before_scenario(request, scenario):
    request.node.user_properties.append(("scenario", scenario.name))


def pytest_bdd_step_error(request, step):
    request.node.user_properties.append(("line", f"{step.keyword} {step.name}"))


def pytest_bdd_step_func_lookup_error(request, step):
    pytest_bdd_step_error(request, step)
