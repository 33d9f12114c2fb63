import json
from textwrap import dedent

import pytest

import tablua
from tablua.program import store
from tablua.program.files import write_folder
from tests.build.samples import NAMES, as_files, whole
from tests.program.seeds import SEEDS

HEAD = "from flask import *\napp = Flask(__name__)\n"
HOME = HEAD + '@app.route("/")\ndef index():\n    return render_template("index.html")\n'
ADD = '@app.post("/add")\ndef add():\n    return request.form["name"]\n'


def breaks(files):
    with tablua.open(":memory:") as record:
        store.save(record, as_files({path: dedent(text) for path, text in files.items()}))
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
