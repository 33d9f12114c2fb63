"""The page in Chromium. `visit` fails a test on any console message or network request."""

import pytest

import tablua
from tablua.record import views
from tablua.report import write_report
from tests.report.records import MARKUP, marked_up

expect = pytest.importorskip("playwright.sync_api").expect


@pytest.fixture(scope="module")
def full(played, tmp_path_factory):
    path = tmp_path_factory.mktemp("page") / "report.html"
    with tablua.open(played, readonly=True) as record:
        report = write_report(record, path)
    assert report.failures == {}
    return path, report


def test_it_answers_five_questions_in_order_and_draws_them(full, visit):
    page, report = visit(full[0]), full[1]
    starts = [question.split()[:2] for question in page.locator("h2").all_inner_texts()]
    assert starts == [
        ["Where", "does"],
        ["Which", "rules"],
        ["What", "helps"],
        ["Can", "I"],
        ["What", "happened"],
    ]
    expect(page.locator("h2 + .answer")).to_have_count(5)
    expect(page.locator("#waste .answer")).to_contain_text(
        f"{report.waste.total.wasted / report.waste.total.steps:.0%}"
    )
    expect(page.locator("#rules")).to_contain_text("A/B, after 6 pairs")
    expect(page.locator("#learner .legend .decider")).to_have_count(2)
    expect(page.locator("#learner svg")).to_have_count(2)


def test_a_rate_and_its_base_rate_are_drawn_where_the_axis_puts_them(full, visit):
    [audit] = full[1].rules.gates[0].audits
    chart = visit(full[0]).locator("#rules svg").first

    def middle(part):
        box = part.bounding_box()
        return box["x"] + box["width"] / 2

    first, last = chart.locator(".axis.x text").first, chart.locator(".axis.x text").last
    scale = float(last.text_content().rstrip("%")) / 100 / (middle(last) - middle(first))
    for part, share in (("circle", audit.rate), (".serie-0 path", audit.base_rate)):
        assert (middle(chart.locator(part)) - middle(first)) * scale == pytest.approx(share, abs=0.01)


def test_a_run_opens_as_a_timeline(full, played, visit):
    with tablua.open(played, readonly=True) as record:
        runs = (views.detail(record, f"ticket-{number}") for number in range(10, 40))
        run, step = next((r, s) for r in runs for s in r.steps if s.holds and s.holds[0].kind == "withheld")
    page = visit(full[0])
    page.get_by_role("searchbox").fill(run.run.task)
    expect(page.locator("#list tr")).to_have_count(1)
    page.locator("#list td").first.click()
    expect(page.locator("dialog .step")).to_have_count(len(run.steps))
    passed = ["" if s.passed is None else str(s.passed) for s in run.steps]
    assert page.locator(".strip .passed").all_inner_texts() == passed
    shown = page.locator(f"#step-{step.n}")
    for words in ("stuck withheld edit", "picked by model", step.cmd, step.output):
        expect(shown).to_contain_text(words)
    expect(shown.locator(".picked")).to_have_text(
        f"{step.move} ← picked{step.candidates[step.move]['decider']:.2f}"
    )


def test_a_loop_opens_at_its_step_by_keyboard_and_again_after_closing(full, visit):
    page, example = visit(full[0]), full[1].waste.loops[0].longest
    link = page.locator("#waste a").first
    link.focus()
    for _ in range(2):
        page.keyboard.press("Enter")
        expect(page.locator("#run-name")).to_have_text(example.task)
        expect(page.locator(f"#step-{example.n}")).to_be_focused()
        page.keyboard.press("Escape")
        expect(page.locator("dialog")).to_be_hidden()
        expect(page).to_have_url(full[0].as_uri())
        expect(link).to_be_focused()


def test_the_list_is_searched_filtered_and_extended(full, visit):
    page, total = visit(full[0]), full[1].waste.total
    found = page.get_by_role("status")
    page.get_by_role("button", name="Show more").click()
    expect(page.locator("#list tr")).to_have_count(total.runs)
    page.get_by_label("Success").select_option("true")
    expect(found).to_contain_text(f"of {total.worked} runs")
    page.get_by_role("searchbox").fill("PATCH")
    expect(found).to_have_text("No run matches.")
    page.get_by_label("Search steps too").check()
    expect(found).to_contain_text(f"of {total.worked} runs")


def test_it_fits_a_phone_and_follows_or_switches_the_theme(full, visit):
    page = visit(full[0], viewport={"width": 360, "height": 700}, color_scheme="dark")
    assert page.evaluate("document.documentElement.scrollWidth") == 360
    expect(page.locator("body")).to_have_css("background-color", "rgb(20, 23, 27)")
    page.locator("#theme").click()
    expect(page.locator("body")).to_have_css("background-color", "rgb(251, 250, 248)")
    page.locator("#list a").first.click()
    expect(page.locator("dialog")).to_be_visible()
    assert page.locator("dialog").evaluate("run => run.scrollWidth <= run.clientWidth")


def test_recorded_text_stays_text(tmp_path, write, visit):
    path, report = write(marked_up(tmp_path / "<img src=x>.sqlite"))
    page = visit(path, viewport={"width": 360, "height": 700})
    assert report.failures == {}
    expect(page.locator(".gherkin")).to_contain_text(MARKUP)
    assert page.evaluate("document.documentElement.scrollWidth") == 360
    page.locator("#waste a").click()
    expect(page.locator("#run-name")).to_have_text(f"{MARKUP} & #1%")
    assert page.locator("#step-1 pre").all_inner_texts() == [MARKUP, f"\\u001b[31m\\u202e{MARKUP}"]
    expect(page.locator("img, #made")).to_have_count(0)
    assert page.title().startswith("<img src=x>.sqlite")
    expect(visit(path, "#run=__proto__").locator("#step-1 .picked")).to_contain_text("__proto__")


def test_a_long_run_is_shown_a_part_at_a_time(db, write, visit):
    with tablua.Harness(db, gates=None, mode="off") as harness, harness.start("long") as run:
        for n in range(230):
            run.record("read", f"cat {n}", "text")
    page = visit(write(db)[0], "#run=long&step=210")
    expect(page.locator(".step")).to_have_count(30)
    page.get_by_role("link", name="Earlier steps").click()
    expect(page.locator(".step")).to_have_count(200)


def test_with_no_runs_each_section_says_what_would_fill_it(db, write, visit):
    tablua.open(db).close()
    path, report = write(db)
    assert report.failures == {}
    expect(visit(path).locator("h2 + .empty")).to_have_count(5)
