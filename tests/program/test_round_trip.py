import json
import sqlite3
import sysconfig
from contextlib import closing
from pathlib import Path

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

import tablua
from tablua.errors import InputError
from tablua.program import store
from tablua.program.files import File, read_folder, write_folder
from tablua.program.org import from_org, to_org
from tablua.program.units import split
from tests.build.samples import as_files, whole

CODE = (
    '"""Doc."""\n\n@(\n  cache\n)\ndef f():\n    pass\n\n\n'
    "class A:\n    x = 1\n\n    def m(self): ...\n    y = 2\n"
)
AWKWARD = [
    File("bom.py", b"\xef\xbb\xbfdef f():\r\n    pass\r\n"),
    File("broken.py", b"def f():\n    pass\ndef g(:\n"),
    File("cr.py", b"def f():\r    pass\r\rdef g(): pass"),
    File("empty/__init__.py", b""),
    File("latin.py", b"# coding: latin-1\nx = '\xe9'\n"),
    File("logo.png", b"\x89PNG\r\n\x00\xff"),
    File("mixed.py", b"def f():\r\n    pass\n\x0c\ndef g(): pass\n"),
    File("notes.org", b"* Heading\n,* comma\n  #+begin_src sh\n#+end_src\n:EXECUTABLE: t\n"),
    File("run.sh", b"#!/bin/sh\n", executable=True),
    File("x.feature", b"\xef\xbb\xbfFeature: A\r\n  Scenario: B\r\n    * c"),
    File("é ü/植物.py", "def 水():\n    return '\u2028💧'".encode()),
]


def through_rows(files):
    with tablua.open(":memory:") as record:
        store.save(record, files)
        return store.load(record)


def test_the_standard_library_comes_back_byte_for_byte():
    files = [File(p.name, p.read_bytes()) for p in sorted(Path(sysconfig.get_path("stdlib")).glob("*.py"))]
    assert len(files) > 100
    assert through_rows(files) == files


def test_awkward_files_come_back_through_the_commands(cli, tmp_path):
    write_folder(AWKWARD, tmp_path / "in")
    cli("program", "read", "in")
    cli("program", "write", "app.org")
    cli("program", "read", "app.org", "--db", "second.sqlite")
    cli("program", "write", "out", "--db", "second.sqlite")
    assert read_folder(tmp_path / "out").files == AWKWARD


PIECES = [
    "def f(): 1",
    "class A:",
    " def m(s): 1",
    "\n",
    "\r\n",
    "\r",
    "\f",
    "\ufeff",
    "#",
    "*",
    ",",
    " ",
    "#+end_src",
]


@given(st.lists(st.sampled_from(PIECES) | st.text(max_size=2)).map("".join))
@example("\x0c#+end_src")
@settings(max_examples=300, deadline=None, database=None, derandomize=True)
def test_any_text_comes_back_from_units_and_from_org(text):
    assert "".join(unit.source for unit in split("a.py", text)) == text
    assert from_org(to_org([File("a.py", text.encode())])) == [File("a.py", text.encode())]


def test_units_are_functions_classes_and_methods():
    assert split("a.py", CODE) == [
        ("text", "", '"""Doc."""\n\n'),
        ("function", "f", "@(\n  cache\n)\ndef f():\n    pass\n\n\n"),
        ("class", "A", "class A:\n    x = 1\n\n"),
        ("method", "A.m", "    def m(self): ...\n"),
        ("text", "", "    y = 2\n"),
    ]
    assert split("a.py", CODE + "def (") == [("file", "a.py", CODE + "def (")]


def test_scenarios_and_their_lines_are_rows():
    with tablua.open(":memory:") as record:
        store.save(record, as_files(whole("books")))
        rows = record.db.rows(
            "select name, keyword, l.text from tablua_scenario s "
            "join tablua_line l on l.file = s.file and l.scenario = s.n where s.n = 2 order by l.n"
        )
    assert list(map(tuple, rows)) == [
        ("Finish a book", "When", 'I press "Finish" in the row "Emma"'),
        ("Finish a book", "Then", 'I see "1 of 1 read"'),
    ]


def test_an_org_file_may_be_edited_annotated_and_saved_on_windows():
    files = as_files(whole("plants"))
    org = to_org(files)
    assert "\n** function water\n" in org and "\n** scenario Add a plant\n" in org
    edited = org.replace("** function water\n", "** function water\nA note.\n") + "* Ideas\nNone yet.\n"
    saved = "\ufeff" + edited.replace("plants.db", "garden.db").replace("\n", "\r\n")
    assert from_org(saved) == [f._replace(data=f.data.replace(b"plants.db", b"garden.db")) for f in files]


@pytest.mark.parametrize(
    ("org", "reason"),
    [
        ("* a.py\n#+begin_src python\nx = 1\n* b.py\n", "line 2: this block has no #.end_src"),
        ("#+begin_src python\n#+end_src\n", "line 1: this block belongs to no file"),
        ("* ../a.py\n#+begin_src python\n#+end_src\n", "leads out"),
        ("* a\n#+begin_src text\n#+end_src\n" * 2, "used twice"),
        ("* Shopping\n- milk\n", "holds no program"),
    ],
)
def test_a_bad_org_file_is_refused(org, reason):
    with pytest.raises(InputError, match=reason):
        from_org(org)


def test_secrets_links_and_the_record_itself_are_left_out(cli, tmp_path):
    for name in (".env", "prod.env", "tls.pem", ".env.example", "secrets.py"):
        (tmp_path / name).write_text("KEY = 'sesame'" if name in (".env", "prod.env", "tls.pem") else "")
    (tmp_path / "link").symlink_to(".env")
    cli("program", "read", ".")
    found = json.loads(cli("program", "read", ".", "--json").stdout)
    assert (found["files"], list(found["left_out"])) == (2, [".env", "link", "prod.env", "tls.pem"])
    assert b"sesame" not in (tmp_path / "agent.sqlite").read_bytes()


def test_keys_are_known_by_name_by_folder_and_by_their_first_words(cli, tmp_path):
    key = b"-----BEGIN OPENSSH PRIVATE KEY-----\nsesame\n"
    secret = [File(name, b"sesame") for name in (".env-prod", "a.tfstate", "secrets/db.txt", "token.json")]
    secret += [File("deploy", key), File("cloud.json", b'{\n "type": "a",\n "private_key": "' + key)]
    kept = [File("README", b"A key starts with " + key[:35]), File("secrets/views.py", b"")]
    write_folder(secret + kept, tmp_path / "app")
    (tmp_path / "app.org").write_text(to_org(secret + kept))
    for source in ("app", "app.org"):
        found = json.loads(cli("program", "read", source, "--json").stdout)
        assert (found["files"], set(found["left_out"])) == (2, {file.path for file in secret})


def test_the_commands_count_in_english_and_suggest_what_can_be_pasted(cli, tmp_path):
    write_folder([File("a.py", b"")], tmp_path / "app")
    done = cli("program", "read", "app", "--db", "my app.sqlite")
    assert done.stdout == "Read 1 file as 1 unit, with 0 links.\n"
    assert done.stderr == "Next: tablua program write DIR --db 'my app.sqlite'\n"
    assert (
        cli("program", "write", "new/a.org", "--db", "my app.sqlite").stdout == "Wrote 1 file to new/a.org.\n"
    )


@pytest.mark.parametrize(
    "path", ["../out.py", "{}/out.py", "a/../../out.py", "..\\out.py", "C:out.py", ".git/x", "a/b"]
)
def test_a_stored_path_that_cannot_be_written_stops_every_write(db, tmp_path, path):
    with tablua.open(db) as record:
        store.save(record, [File("a", b"1")])
    with closing(sqlite3.connect(db)) as sql, sql:
        sql.execute(
            "insert into tablua_section (file, n, kind) values (?, 1, 'code')", (path.format(tmp_path),)
        )
    with tablua.open(db) as record, pytest.raises(InputError, match="the path"):
        write_folder(store.load(record), tmp_path / "target")
    assert not (tmp_path / "target").exists() and not (tmp_path / "out.py").exists()


def test_nothing_of_the_users_is_overwritten_or_created(cli, tmp_path):
    cli("program", "write", "out", ok=False)
    cli("program", "breaks", ok=False)
    assert list(tmp_path.iterdir()) == []
    write_folder([File("app.py", b"mine"), File("app.org", b"mine")], tmp_path / "app")
    cli("program", "read", "app")
    assert "is not empty" in cli("program", "write", "app", ok=False).stderr
    assert "nothing is overwritten" in cli("program", "write", "app/app.org", ok=False).stderr
    assert {file.data for file in read_folder(tmp_path / "app").files} == {b"mine"}
