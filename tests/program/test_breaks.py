import json
from textwrap import dedent

import pytest

import tablua
from tablua.program import store
from tablua.program.files import File, write_folder
from tests.build.samples import NAMES, as_files, whole
from tests.program.seeds import SEEDS

HEAD = "from flask import *\napp = Flask(__name__)\n"
HOME = HEAD + '@app.route("/")\ndef index():\n    return render_template("index.html")\n'
ADD = '@app.post("/add")\ndef add():\n    return request.form["name"]\n'
INDEX = "templates/index.html"
FORM = "<form method=post action=/add><input name=name></form>"


def breaks(files, encoding="utf-8"):
    with tablua.open(":memory:") as record:
        store.save(record, [File(path, dedent(text).encode(encoding)) for path, text in files.items()])
        return {(found.kind, found.target) for found in store.breaks(record)}


@pytest.mark.parametrize("name", NAMES)
def test_a_working_app_has_none(name):
    assert breaks(whole(name)) == set()


MISSED = pytest.mark.xfail(reason="a form that has lost its button still names its route")


@pytest.mark.parametrize(
    "seed",
    [*SEEDS[:-1], pytest.param(SEEDS[-1], marks=MISSED)],
    ids=lambda seed: f"{seed.kind} {seed.target}",
)
def test_a_seeded_break_is_found(seed):
    assert (seed.kind, seed.target) in breaks(seed.files())


@pytest.mark.parametrize(
    "page",
    [
        "<form method=post action=add><input name=name></form>",
        '<form id="f" method="post" action="/add?next=/"></form><input form="f" name="name">',
        '<form method="post" action="{{ url_for("add") }}">{{ form.name() }}</form>',
        '<form method="post" action="/add">{{ field("name", "Name") }}</form>',
        '<form method="post" action="/add"><input name="{{ chosen }}"></form>',
        '<table><tr><td><form method="post" action="/add"></td><td><input name="name"></form></table>',
        '<form method="post" action="/add"><input{% if a %} required{% endif %} name="name"></form>',
        '{% if a %}<form method=post action=/add>{% else %}<form action=/>{% endif %}<input name="name">',
        '<form method="post" action="{{ "/add" if a else "//example.com" }}"><input name="name"></form>',
        '<script>fetch({{ url_for("add")|tojson }}, {method: "POST"})</script>',
        '<form hx-post="/add"><input name="name"></form><a href="/static/a"></a><a href="mailto:a"></a>',
        '<!-- <form action="/old"> -->{# <a href="/gone"> #}<button onclick="send(\'/add\')">x</button>',
    ],
)
def test_ordinary_ways_to_send_a_field_are_not_breaks(page):
    assert breaks({"app.py": HOME + ADD, "templates/index.html": page}) == set()


def test_blueprints_are_followed_through_imports_and_prefixes():
    files = {
        "site/__init__.py": """
            def create_app():
                from .auth import bp as auth_bp
                from site import shop
                app.register_blueprint(auth_bp, url_prefix="/account")
                app.register_blueprint(shop.bp)
                login.login_view = "auth.expired"
                app.add_url_rule("/cart", view_func=Cart.as_view("cart"))
            class Cart(MethodView):
                def post(self):
                    return request.form["item"]
            """,
        "site/auth/__init__.py": 'bp = Blueprint("auth", __name__, url_prefix="/auth")',
        "site/auth/views.py": """
            from . import bp
            @bp.post("/login")
            def login(): ...
            @bp.get("/expired")
            def expired(): ...
            """,
        "site/shop.py": """
            bp = Blueprint("shop", __name__)
            @bp.route("/")
            def index():
                return render_template("shop/index.html")
            """,
        "site/templates/shop/index.html": """
            <form method="post" action="/account/login"></form>
            <form method="post" action="/auth/login"></form>
            <form method="post" action="{{ url_for('cart') }}"><input name="thing"></form>
            """,
    }
    assert breaks(files) == {("post", "POST /auth/login"), ("reads", "item")}


ROUTES_OF_ADD = {
    "a constant": "@app.post(ADD)\ndef add(): ...",
    "constant methods": '@app.route("/b/c/add", methods=[POST])\ndef add(): ...',
    "a called decorator": 'app.route("/b/c/add", methods=["POST"])(add)',
    "a resource": 'api.add_resource(Add, "/add")',
    "a factory": """
        def make():
            bp = Blueprint("c", __name__)
            @bp.post("/add")
            def add(): ...
        app.register_blueprint(make(), url_prefix="/b/c")""",
    "mounted twice": """
        bp: Blueprint = Blueprint("c", __name__)
        @bp.post("/add")
        def add(): ...
        app.register_blueprint(bp, url_prefix="/b/c")
        app.register_blueprint(bp, url_prefix="/", name="d")
        link = url_for("d.add")""",
    "nested": """
        a = Blueprint("a", __name__, url_prefix="/b")
        b = Blueprint("b", __name__, url_prefix="/c")
        c = Blueprint("c", __name__, url_prefix="/add")
        @c.post("")
        def add(): ...
        a.register_blueprint(b)
        b.register_blueprint(c)""",
    "FastAPI": """
        router = APIRouter(prefix="/c")
        @router.post("/{verb}")
        async def add(verb): ...
        app.include_router(router, prefix="/b")""",
}


@pytest.mark.parametrize("way", ROUTES_OF_ADD)
def test_ordinary_ways_to_add_a_route_are_followed(way):
    files = {"app.py": HOME + dedent(ROUTES_OF_ADD[way]), INDEX: FORM.replace("/add", "/b/c/add")}
    assert breaks(files) == set()


def test_a_rule_that_is_partly_unknown_hides_no_other_break():
    files = {"app.py": HOME + ADD.replace('"/add"', 'PREFIX + "/add"'), INDEX: FORM + '<a href="/about">'}
    assert breaks(files) == {("get", "GET /about")}


@pytest.mark.parametrize(
    ("code", "page"),
    [
        ('@app.get("/add")\ndef new(): ...', "<a href=\"{{ url_for('add') }}\">"),
        ("", '<a href="/add" data-method="post">'),
        ('@app.get("/find")\ndef find(): ...', "<form method=put action=/find></form>"),
        ('@app.get("/p/<int:n>")\ndef p(n): ...', '<a href="/p/1{{ n }}">'),
        ('@app.get("/p/<a>/<b>")\ndef p(a, b): ...', '<script>fetch("/p/" + a + "/" + b)</script>'),
        ('@app.get("/robots.txt")\ndef robots(): ...', ""),
    ],
)
def test_ordinary_ways_to_reach_a_route_are_not_breaks(code, page):
    assert breaks({"app.py": HOME + ADD + code, INDEX: FORM + page}) == set()


@pytest.mark.parametrize(
    "pages",
    [
        {INDEX: "<form method=post action=/add></form><input name=name>"},
        {INDEX: "<form method=post action=/add>{{ user.title() }}</form>"},
        {
            INDEX: "<form method=post action=/add></form>",
            "templates/macros.html": '<input name="{{ name }}">',
        },
    ],
)
def test_a_field_that_is_not_in_its_form_is_not_sent(pages):
    assert breaks({"app.py": HOME + ADD, **pages}) == {("reads", "name")}


def test_a_block_may_put_a_field_into_the_form_of_its_base_page():
    base = "<form method=post action=/add>{% block fields %}{% endblock %}</form>"
    page = '{% extends "base.html" %}{% block fields %}<input name=name>{% endblock %}<form action=/></form>'
    assert breaks({"app.py": HOME + ADD, "templates/base.html": base, INDEX: page}) == set()


@pytest.mark.parametrize(
    ("answer", "found"),
    [
        ('"agree" in request.form', {("reads", "agree")}),
        ('data = request.form; data = {"a": 1}; data["a"]', set()),
        ('redirect(url_for("home"))', {("get", "GET url_for('home')")}),
        ('redirect("/add")', {("get", "GET /add")}),
        ('redirect("/add", 307); redirect(request.referrer); redirect("/?a=1")', set()),
        ('request.form["\\ud800"]', {("reads", "\\ud800")}),
    ],
)
def test_what_a_view_reads_and_redirects_to(answer, found):
    assert breaks({"app.py": f'{HOME}@app.post("/add")\ndef add(): {answer}', INDEX: FORM}) == found


def test_files_in_another_encoding_have_their_links():
    files = {"app.py": f"# coding: latin-1\n# é\n{HOME}{ADD}", INDEX: f'é{FORM}<a href="/about">'}
    assert breaks(files, "latin-1") == {("get", "GET /about")}


def test_python_that_is_not_in_the_encoding_that_it_names_does_not_parse():
    assert breaks({"a.py": "# coding: latin-1\ncafé = 1"}, "latin-1") == set()
    assert [kind for kind, _ in breaks({"a.py": "x = 1"}, "utf-16")] == ["parses"]


def test_what_lies_beside_the_app_is_not_checked_as_part_of_it():
    beside = {
        "docs/_build/index.html": '<a href="/guide/">',
        "tests/test_app.py": '@app.get("/only-in-a-test")\ndef view(): ...',
        "gates.feature": "Scenario: a\n  # gate: calm\n  Given nothing is failing\n  Then think is not offered",
    }
    assert breaks({"app.py": HOME + ADD, INDEX: FORM, **beside}) == set()


def test_a_page_needs_the_templates_that_it_is_made_from():
    page = '{% extends "base.html" %}{% import "bootstrap/form.html" as f %}{% include "a.html" ignore missing %}'
    assert breaks({"app.py": HOME, INDEX: page}) == {("renders", "base.html")}
    assert breaks({"app.py": HOME, INDEX: page, "templates/base.html": "{% extends layout %}"}) == set()


def test_a_template_is_looked_for_where_flask_looks():
    files = {"app.py": HOME, "index.html": "", "templates/blog/index.html": ""}
    assert breaks(files) == {("renders", "index.html")}
    assert breaks(files | {"app.py": HOME.replace("__name__", '__name__, template_folder="."')}) == set()
    assert breaks({"app.py": HOME + "app.jinja_loader = DictLoader(PAGES)"}) == set()


@pytest.mark.parametrize(
    ("code", "page"),
    [
        ("x = " + " + ".join(["'a'"] * 1200), ""),
        ("if a: pass\n" + "elif a: pass\n" * 1200, ""),
        ("x = '/\\t/[a'", ""),
        ("", "{{ " + " + ".join(["a"] * 1200) + " }}"),
        ("", "{{ " + "1" * 5000 + " }}"),
        ("", "<![endfor]>"),
    ],
    ids=["long sum", "long elif", "odd address", "long sum in a page", "long number", "marked section"],
)
def test_text_that_trips_a_parser_does_not_stop_the_check(code, page):
    files = {"app.py": HOME + ADD + code, INDEX: f'{page}{FORM}<a href="/about">'}
    assert breaks(files) == {("get", "GET /about")}


@pytest.mark.parametrize(
    ("steps", "found"),
    [
        ("import behave\n@behave.given('I pay {n}')\ndef pay(): ...", set()),
        ("def steps():\n    @given('I pay 3')\n    def pay(): ...", set()),
        ("@given(parsers.re('i pay .', flags=re.I))\ndef pay(): ...", set()),
        ("from hypothesis import given\n@given(prices)\ndef test_pay(): ...", {("line", "I pay 3")}),
    ],
)
def test_step_definitions_take_an_outlines_lines(steps, found):
    feature = "Feature:\nScenario Outline: a\nGiven I pay <price (EUR)>\nExamples:\n|price (EUR)|:(|\n|3||"
    assert breaks({"a.feature": feature, "steps.py": steps}) == found


def test_an_icon_does_not_change_a_buttons_name():
    feature = 'Feature:\nScenario:\nWhen I press "Home"'
    files = {"app.py": HOME, INDEX: '<a href="/">{{ icon("house") }} Home</a>', "a.feature": feature}
    assert breaks(files) == {("line", 'I press "Home"')}


def test_a_file_that_does_not_parse_is_a_break():
    files = {"app.py": HOME + "def (", "a.feature": "Given a", "django.html": "{% load static %}"}
    with tablua.open(":memory:") as record:
        store.save(record, as_files(files))
        assert [found[:3] for found in store.breaks(record)] == [
            ("a.feature", 1, "parses"),
            ("app.py", 6, "parses"),
        ]


def test_pages_kept_in_python_strings_are_read():
    page = 'PAGE = "<form method=post action=/add><input name={}></form>"\n'
    view = '@app.get("/")\ndef index():\n    return render_template_string(PAGE)\n'
    assert breaks({"app.py": HEAD + page.format("name") + view + ADD}) == set()
    assert breaks({"app.py": HEAD + page.format("title") + view + ADD}) == {("reads", "name")}


def test_a_dead_link_and_a_missing_template_are_breaks():
    assert breaks({"app.py": HOME}) == {("renders", "index.html")}
    assert breaks({"app.py": HOME, "templates/index.html": '<a href="/about">'}) == {("get", "GET /about")}


def test_a_link_named_by_data_does_not_hide_a_missing_button():
    files = {
        "app.py": HOME,
        "templates/index.html": '<a href="/">{{ plant.name }}</a>',
        "a.feature": 'Feature:\nScenario:\nGiven a plant "Fern"\nWhen I click "Fern"\nAnd I click "Water"',
        "steps.py": "from behave import *\n@step('{verb} \"{name:Name}\"')\ndef any_line(context): ...",
    }
    assert breaks(files) == {("press", "Water")}


def test_the_command_lists_breaks_with_their_places(cli, tmp_path):
    write_folder(as_files(SEEDS[6].files()), tmp_path / "app")
    cli("program", "read", "app")
    assert (
        cli("program", "breaks").stdout
        == 'app.py:25: add reads the field "name", which no form sends to it\n'
    )
    [found] = json.loads(cli("program", "breaks", "--json", "--check", ok=False).stdout)
    assert (found["file"], found["kind"], found["source"], found["target"]) == (
        "app.py",
        "reads",
        "add",
        "name",
    )
