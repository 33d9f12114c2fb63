import re

import pytest

import tablua
from tablua.errors import GateError
from tablua.gates import load
from tablua.measure import retire
from tests.measure import agents
from tests.measure.test_ab import ab

ONE = "Scenario: no thinking twice\n  # gate: twice\n  When the last move was think\n  Then think is not offered"
ADDED = rb"[ \t]*# retired \d{4}-\d\d-\d\d: [^\r\n]*\r?\n[ \t]*@retired\r?\n"


def test_a_verdict_retires_a_gate(cli, db, gates):
    result = ab(db, agents.useless, gates=gates)
    cli("gates", "retire", "twice", "--gates", gates)
    assert f"an A/B of {result.pairs} pairs said retire at a margin of 10 points" in gates.read_text()
    assert "force" not in gates.read_text()
    with tablua.Harness(db, gates, mode="off") as harness, harness.start("after") as run:
        assert not agents.gated(run)
        assert run.check("delete")


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.feature", agents.GATES),
        ("a.feature", "\ufeff" + ONE.replace("\n", "\r\n")),
        ("a.feature", f"@watch\n\t{ONE}\n\n{ONE}\n# é  \n\n"),
        ("a.org", f"* Rules\nProse.\n#+begin_src feature\n{ONE}\n#+end_src\nMore.\n"),
    ],
)
def test_the_rest_of_the_file_is_left_as_it_was(tmp_path, name, text):
    path, link = tmp_path / name, tmp_path / f"link-{name}"
    path.write_bytes(text.encode())
    path.chmod(0o640)
    link.symlink_to(path)
    before = load(path)
    assert retire(None, link, "twice", force=True).evidence == "by force; no A/B was run"
    assert re.subn(ADDED, b"", path.read_bytes()) == (text.encode(), 1)
    assert (b"@retired\r\n" in path.read_bytes()) == ("\r\n" in text)
    assert [(g.text, g.state) for g in load(path)] == [
        (g.text, "off" if g.name == "twice" else "on") for g in before
    ]
    assert (link.is_symlink(), path.stat().st_mode & 0o777, len(list(tmp_path.iterdir()))) == (True, 0o640, 2)


def test_refusals_leave_the_file_alone(gates):
    def refused(words, gate="twice", source=gates, force=False):
        before = gates.read_bytes()
        with pytest.raises(GateError, match=words):
            retire(record, source, gate, force)
        assert gates.read_bytes() == before

    record = tablua.open(":memory:")
    refused("has no A/B.*--force")
    refused("the nearest is 'twice'", "twise")
    refused("@fixed", "no_delete", force=True)
    refused("not in a file of yours", "same_call", "general", force=True)
    ab(record, agents.useless, max_pairs=5)
    refused("is undecided")
    ab(record, agents.useless)
    gates.write_text(agents.GATES.replace("was think", "was think or read"))
    refused("changed")
    ab(record, agents.saves_steps, gates=gates)
    refused("is keep")
    assert retire(record, gates, "twice", force=True).evidence.startswith(
        "by force; an A/B of 16 pairs said keep"
    )
    refused("retired already", force=True)
