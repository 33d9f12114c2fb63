"""What `pytest --look` adds: the faults that you would meet in use, and that a scenario passes over."""

import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from urllib.parse import unquote, urljoin, urlsplit

import dom
from browser import Browser


def copy_tables(root, scratch):
    """Gives the scratch folder your databases' tables, with none of their rows. New code must work with them."""
    for file in (*root.glob("*"), *root.glob("*/*")):
        if file.suffix not in (".db", ".sqlite", ".sqlite3"):
            continue
        with (
            closing(sqlite3.connect(f"{file.as_uri()}?immutable=1", uri=True)) as yours,
            closing(sqlite3.connect(scratch / file.name)) as empty,
            suppress(sqlite3.DatabaseError),  # a file that is no database
        ):
            for (statement,) in yours.execute("select sql from sqlite_master where sql not null"):
                with suppress(sqlite3.OperationalError):  # a table that SQLite makes for itself
                    empty.execute(statement)
            empty.execute(f"pragma user_version = {yours.execute('pragma user_version').fetchone()[0]}")


def restart(browser, start_app):
    """What was typed, and shows on the home page, must still be there once the app has started again."""
    before = Browser(browser.client.application.test_client())
    kept = [text for text in browser.typed if before.sees(text)]
    with ThreadPoolExecutor() as thread:  # a server answers in another thread than the one that starts it
        after = Browser(thread.submit(start_app).result().test_client())
    after.open("/")
    for text in kept:
        assert after.sees(text), f'"{text}" is lost when the app restarts. Keep it in a SQLite file'


def wander(browser):
    """Follows each link that stays in the app. Returns what this page and each of those shows."""
    start, seen, followed = browser.url, [inspect(browser)], set()
    links = own_links(browser)
    while url := next((url for url in links if url not in followed), None):
        followed.add(url)
        browser.open(url)
        seen.append(inspect(browser))
        if browser.url == start:  # the link may have deleted a row, and that row's other links with it
            links = [url for url in own_links(browser) if url in links]
    return seen


def inspect(browser):
    """What the page shows. Each of its buttons must post to a route."""
    routes = browser.client.application.url_map.bind("localhost")
    for button in dom.buttons(browser.page):
        if button.type == "submit" and (form := dom.form_of(browser.page, button)):
            method, url = browser.target(form, button)
            if method == "post" and is_own(url):
                taken = routes.test(unquote(urlsplit(url).path), "POST")
                assert taken, f"a form on {browser.url} posts to {url}, and no route takes that"
    return browser.shows()


def own_links(browser):
    urls = (urljoin(browser.url, link.get("href")) for link in browser.page.find("a") if link.get("href"))
    return list(filter(is_own, urls))


def is_own(url):
    return url.startswith("/") and not url.startswith("//")
