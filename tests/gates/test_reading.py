import pytest

from tablua.errors import GateError
from tablua.gates import load

CLEAN = """\
Feature: mine

  @watch
  Scenario: a think first
    # gate: stuck
    Given Same Failure after 2 changes running
    When the last move was not "think"
    Then fix_failure is not offered
    # because: fix_failure | 2+ stalls, stage building | Same Line Failing | more

  Scenario: no undo
    # gate: undo
    Then undo is not offered
"""


def meaning(gates):
    return [
        (
            gate.name,
            gate.digest,
            gate.state,
            [(c.move, len(c.situation), c.effect, c.direction) for c in gate.claims],
        )
        for gate in gates
    ]


@pytest.mark.parametrize(
    "saved",
    [
        lambda text: "\ufeff" + text,
        lambda text: text.replace("\n", "\r\n"),
        lambda text: text.replace("\n", "\r"),
        lambda text: text.replace("\n", "  \n\n"),
        lambda text: text.replace(" ", "\t"),
        lambda text: text.replace(" ", "\u00a0"),
        lambda text: text.lower(),
        lambda text: text.replace("Given", "GIVEN").replace("@watch", "@Watch").replace("# gate:", "#Gate :"),
        lambda text: text.replace('"think"', "\u201cthink\u201d"),
        lambda text: (
            text.replace("offered", "offered.").replace("running", "running;").replace("stalls,", "stalls;")
        ),
        lambda text: text.removeprefix("Feature: mine").strip(),
        lambda text: text.replace(
            "Feature: mine", "Feature: mine\n  Given that agents loop, these stop them."
        ),
        lambda text: text.replace(
            "  Scenario: no undo\n    # gate: undo", "  # gate: undo\n  Scenario: no undo"
        ),
    ],
)
def test_a_file_as_people_save_it_gives_the_same_gates(tmp_path, saved):
    path = tmp_path / "gates.feature"
    path.write_bytes(saved(CLEAN).encode())
    assert meaning(load(path)) == meaning(load(CLEAN))


def test_the_reason_is_read_as_a_claim():
    assert meaning(load(CLEAN))[0][2:] == ("watching", [("fix_failure", 2, "Same Line Failing", "more")])


def test_an_org_file_gives_its_feature_blocks_with_their_own_line_numbers(tmp_path):
    path = tmp_path / "notes.org"
    path.write_text(
        f"* Rules\n#+begin_src python\nGiven x\n#+end_src\n#+BEGIN_SRC feature :tangle no\n{CLEAN}#+END_SRC\n"
    )
    assert meaning(load(path)) == meaning(load(CLEAN))
    assert load(path)[0].scenarios[0].line == 9


def test_backgrounds_and_outlines_are_gherkin_too():
    [gate] = load(
        "Feature: f\nBackground:\nGiven nothing is failing\nScenario Outline: not twice\n# gate: twice\n"
        "When the last move was <move>\nThen <move> is not offered\nExamples:\n| move |\n| think |\n| read |"
    )
    assert [[c.text for c in s.conditions] for s in gate.scenarios] == [
        ["nothing is failing", "the last move was think"],
        ["nothing is failing", "the last move was read"],
    ]


@pytest.mark.parametrize("name", ["general", "builder"])
def test_a_gates_text_reads_back_as_the_same_gate(name):
    for gate in load(name):
        assert [again.text for again in load(gate.text)] == [gate.text]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        (
            "Same Failure after",
            "Same Failur after",
            ":6: 'Same Failur .* nearest is 'Same Failure after 2 changes running'",
        ),
        ("undo is not offered", "undo is not ofered", ":13: .* nearest is 'undo is not offered'"),
        ("    # gate: undo\n", "", ":11: the scenario 'no undo' has no name; add"),
        ("    # gate: stuck\n", "", ":4: the scenario 'a think first' has no name"),
        ('move was not "think"', "mvoe was not think", ":7: .* nearest is 'the last move was not think'"),
        ('was not "think"', "was not", ":7: 'the last move was not' is not a known condition"),
        ('last move was not "think"', "last move failed", ":7: 'the last move failed' is not a known"),
        ('last move was not "think"', "fact cost is above $5", ":7: .* is not a known condition"),
        ('last move was not "think"', "last change had the effect Regresed", ":7: .* nearest is 'Regressed'"),
        (
            "Scenario: no undo\n    # gate: undo",
            "@fixed\nScenario: s\n# gate: stuck",
            ":4: @fixed is for a whole gate",
        ),
        ("gate: undo", "gate: no undo", ":11: 'no undo' cannot name a gate"),
        ("Given Same", "Gven Same", ":6: 'Gven Same .* is not Gherkin here"),
        ("When the", "Wen the", ":7: 'Wen the .* is not Gherkin here"),
        ("  @watch\n  Scenario: a", "\n  Scenaro: a", ":\\d+: "),
        ("Then undo is not offered", "Given nothing is failing", ":11: the gate 'undo' has no Then line"),
        ("| more", "", ":9: the reason .* is not a claim"),
        ("2+ stalls", "many stalls", ":9: 'many stalls' is not a known condition"),
        ("@watch", "@wacth", ":4: @wacth .* write @watch"),
        ("@watch", "@watch @fixed", ":4: a @fixed gate is always on"),
        ('move was not "think"', "step was brokn", ":7: 'brokn' is not an outcome; the nearest is 'broken'"),
        ("no undo", "x" * 3000, ":11: the line has 3012 characters"),
    ],
)
def test_a_fault_is_named_with_its_file_and_line(tmp_path, old, new, message):
    path = tmp_path / "gates.feature"
    path.write_text(CLEAN.replace(old, new))
    with pytest.raises(GateError, match=f"gates.feature{message}"):
        load(path)


@pytest.mark.parametrize(
    "text",
    [
        "Scenario: s\n  \riven nothing is failing\n",
        "Scenario: s\nThen <a> is not offered\nExamples:\n| ( |\n| 1 |",
    ],
)
def test_what_fuzzing_found_is_a_clear_error(text):
    with pytest.raises(GateError, match="<gates>"):
        load(text)


def test_files_that_cannot_be_read_say_why(tmp_path):
    path = tmp_path / "gates.feature"
    with pytest.raises(GateError, match="No such file"):
        load(path)
    path.write_text(CLEAN, encoding="utf-16")
    with pytest.raises(GateError, match="save it as UTF-8"):
        load(path)
