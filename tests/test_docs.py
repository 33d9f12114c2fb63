"""The docs are true: their examples run, their links lead somewhere, and their references are complete."""

import re
import subprocess
import sys
from pathlib import Path

import pytest

import tablua.gates
from tablua.gates.conditions import PHRASES
from tablua.gates.consequences import CONSEQUENCES
from tablua.record import copying
from tablua.record.effects import KEYWORDS
from tests.cli.test_commands import commands

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]


def page(name):
    return (ROOT / "docs" / f"{name}.md").read_text(encoding="utf-8")


def blocks(path, language):
    return re.findall(
        rf"(?ms)(?<!<!-- not run -->\n)^```{language}\n(.*?)^```", path.read_text(encoding="utf-8")
    )


def having(language):
    return [pytest.param(path, id=path.name) for path in PAGES if blocks(path, language)]


@pytest.mark.parametrize("path", having("python"))
def test_the_examples_run(path, tmp_path):
    (tmp_path / "example.py").write_text("\n".join(blocks(path, "python")), encoding="utf-8")
    done = subprocess.run([sys.executable, "example.py"], cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


@pytest.mark.parametrize("path", [p for p in PAGES if p.name in ("README.md", "gates.md", "measuring.md")])
def test_the_gates_shown_can_be_read(path):
    for block in blocks(path, "gherkin"):
        assert tablua.gates.load(block) if "Scenario" in block else "Given" not in block


@pytest.mark.parametrize("path", having("sql"))
def test_the_queries_run(path):
    with tablua.open(":memory:") as record:
        for query in blocks(path, "sql"):
            assert isinstance(record.db.rows(query), list)


def test_links_lead_somewhere_and_every_page_is_linked():
    linked = set()
    for path in PAGES:
        prose = re.sub(r"(?s)```.*?```|`[^`\n]*`", "", path.read_text(encoding="utf-8"))
        linked |= {(path.parent / link).resolve() for link in re.findall(r"\]\((?!https?:)([^)#]+)", prose)}
    assert [path for path in linked if not path.exists()] == []
    assert [path for path in PAGES[1:] if path.resolve() not in linked] == []


def test_every_table_and_column_is_described():
    sections = dict(re.findall(r"(?m)^\| `tablua_(\w+)` \|(.*)$", page("tables")))
    with tablua.open(":memory:") as record:
        names = record.db.rows("select substr(name, 8) from sqlite_master where type in ('table', 'view')")
        columns = {table: set(copying.columns(record, table)) - {"task", "n"} for (table,) in names}
    assert sections.keys() == columns.keys()
    assert [(table, c) for table in columns for c in columns[table] if f"`{c}`" not in sections[table]] == []


def test_every_phrase_and_effect_is_described():
    ours = [template for template, phrase in PHRASES.items() if phrase.test.__module__.startswith("tablua.")]
    assert [template for template in (*ours, *CONSEQUENCES) if f"`{template}`" not in page("gates")] == []
    assert [keyword for keyword in KEYWORDS if keyword not in page("record")] == []


def test_every_command_and_option_is_described():
    rows = dict(re.findall(r"(?m)^\| `tablua ([a-z][a-z -]*?)(?: [A-Z\[][^`]*)?` \|(.*)$", page("commands")))
    shared = {"--db", "--json", "--gates", "--phrases"}
    for name, command in commands():
        options = {max(param.opts, key=len) for param in command.params if param.param_type_name == "option"}
        assert set(re.findall(r"`(--[a-z-]+)", rows[name])) - shared == options - shared, name
    assert len(rows) == len(list(commands()))


@pytest.mark.parametrize("name", ["Harness", "Run", "Record", "Learner"])
def test_every_public_method_is_in_the_api_page(name):
    methods = [method for method in vars(getattr(tablua, name)) if not method.startswith("_")]
    assert [method for method in methods if f"{name.lower()}.{method}" not in page("api")] == []
