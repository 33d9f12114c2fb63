import shutil

import pytest

import tablua
from tablua.report import write_report
from tests.report import records


@pytest.fixture(scope="session")
def played(tmp_path_factory):
    return records.played(tmp_path_factory.mktemp("report") / "played.sqlite")


@pytest.fixture
def write(tmp_path):
    """Writes a record's page, and returns the page's path with what it shows."""

    def write(db, gates=None):
        with tablua.open(db, readonly=True) as record:
            return tmp_path / "report.html", write_report(record, tmp_path / "report.html", gates)

    return write


@pytest.fixture(scope="module")
def browser():
    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    if not chromium:
        pytest.skip("needs Chromium on the PATH")
    with pytest.importorskip("playwright.sync_api").sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.fixture
def visit(browser):
    """Opens a page. The test fails if the page logs anything, or asks for anything but itself."""
    noise, pages = [], []

    def visit(path, address="", **options):
        pages.append(page := browser.new_page(offline=True, **options))
        page.on("console", lambda message: noise.append(message.text))
        page.on("pageerror", noise.append)
        page.on("request", lambda asked: asked.url.startswith(path.as_uri()) or noise.append(asked.url))
        page.goto(path.as_uri() + address)
        return page

    yield visit
    for page in pages:
        page.close()
    assert not noise
