"""Thirty breaks, six of each kind, each made by one replacement in a working app."""

from typing import NamedTuple

from tests.build.samples import whole

INDEX, NEW, FEATURE = "templates/index.html", "templates/new.html", "features/app.feature"
EXPORT = '@app.get("/export")\ndef export():\n    return redirect(url_for("export"))\n\n\n'


class Seed(NamedTuple):
    kind: str
    target: str
    app: str
    path: str
    old: str
    new: str

    def files(self):
        files = whole(self.app)
        assert self.old in files[self.path]
        return {**files, self.path: files[self.path].replace(self.old, self.new, 1)}


SEEDS = [
    Seed("post", "POST /create", "plants", INDEX, '"/add"', '"/create"'),
    Seed("post", "POST /water", "plants", INDEX, "/water/{{ plant.id }}", "/water"),
    Seed("post", "POST url_for('delete')", "plants", INDEX, "'remove'", "'delete'"),
    Seed("post", "POST /add", "plants", "app.py", 'post("/add")', 'get("/add")'),
    Seed("post", "POST /new", "books", "app.py", ', methods=["GET", "POST"]', ""),
    Seed("post", "POST /reset", "expenses", INDEX, '"/clear"', '"/reset"'),
    Seed("reads", "name", "plants", INDEX, 'name="name"', 'name="plant"'),
    Seed("reads", "name", "plants", "app.py", "date.today().isoformat()", 'request.form["name"]'),
    Seed("reads", "writer", "books", "app.py", 'get("author")', 'get("writer")'),
    Seed("reads", "title", "books", NEW, ' method="POST"', ""),
    Seed("reads", "q", "books", INDEX, 'name="q"', 'name="query"'),
    Seed("reads", "kind", "expenses", INDEX, ' name="kind"', ""),
    Seed("line", "I wait a week", "plants", FEATURE, 'I press "Add"', "I wait a week"),
    Seed(
        "line", 'the row "Cactus" shows today\'s date', "plants", "tests/steps.py", "shows today", "has today"
    ),
    Seed("line", 'the row "Cactus" shows today\'s date', "plants", "tests/steps.py", "@then", "@given"),
    Seed("line", "I am logged in", "books", FEATURE, "I open the home page", "I am logged in"),
    Seed("line", "I see Emma", "books", FEATURE, 'I do not see "Emma"', "I see Emma"),
    Seed("line", "it is 3.00", "expenses", FEATURE, 'I should see "Total: <total>"', "it is <total>"),
    Seed("press", "Add", "plants", INDEX, ">Add<", ">Save<"),
    Seed("press", "Finish", "books", INDEX, "Finish", "Done"),
    Seed("press", "Search", "books", INDEX, 'value="Search"', 'value="Go"'),
    Seed("field", "Name", "plants", INDEX, "<label>Name", "<label>Plant"),
    Seed("field", "Author", "books", NEW, "Author:", "Written by:"),
    Seed("field", "Category", "expenses", FEATURE, 'from "Kind"', 'from "Category"'),
    Seed("orphan", "GET /export", "plants", "app.py", '@app.post("/add")', EXPORT + '@app.post("/add")'),
    Seed("orphan", "POST /water/<int:plant>", "plants", INDEX, "/water/{{", "/remove/{{"),
    Seed("orphan", "GET|POST /new", "books", INDEX, "{{ url_for('new') }}", "#"),
    Seed("orphan", "POST /books/<int:book>/toggle", "books", INDEX, "/toggle", "/flip"),
    Seed("orphan", "POST /clear", "expenses", INDEX, ' formaction="/clear"', ""),
    Seed("orphan", "POST /expenses", "expenses", INDEX, "<button>Record</button>", ""),
]
