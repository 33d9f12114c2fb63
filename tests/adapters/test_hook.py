"""The Claude Code hook as a real process, and its install command."""

import json
import os
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

import tablua
from tablua.adapters import StuckError
from tablua.adapters.claude_code import upkeep
from tests.adapters.cases import FOREVER, A
from tests.adapters.drivers import ClaudeCode
from tests.adapters.world import Script, World, pytest_output

READ = {"tool_name": "Read", "tool_input": {"file_path": "a"}}
EVENT = json.dumps({"session_id": "s", "hook_event_name": "PreToolUse", "tool_use_id": "t", **READ})


@pytest.fixture
def hook(make):
    return make(ClaudeCode, World())


def bash(command, key):
    return {"tool_name": "Bash", "tool_input": {"command": command, "description": key}, "tool_use_id": key}


def read(hook, key, **more):
    return hook.send(
        "PostToolUse", **READ, tool_use_id=key, tool_response={"text": "x", "durationMs": key}, **more
    )


def test_shell_results(hook, rows):
    red = pytest_output("a", total=3)
    hook.send("PostToolUseFailure", **bash("pytest", "a"), error=f"Exit code 1\n{red}", duration_ms=12)
    hook.send("PostToolUse", **bash("pytest | tail", "b"), tool_response={"stdout": red, "stderr": ""})
    hook.send("PostToolUse", **bash("cat log", "c"), tool_response={"stdout": "Error: old", "stderr": ""})
    query = "select verb, outcome, exit, passed, duration_ms from tablua_outcome join tablua_action using (task, n)"
    assert rows(query) == [
        ("test", "broken", 1, 2, 12),
        ("test", "broken", None, 2, None),
        ("read", "complete", None, None, None),
    ]


def test_a_batch_adds_only_the_calls_with_no_event_of_their_own(hook, steps):
    read(hook, "a")
    hook.send("PreToolUse", **bash("rm x", "c"))
    calls = [
        {**READ, "tool_use_id": "a", "tool_response": "x"},
        {
            "tool_name": "Edit",
            "tool_use_id": "b",
            "tool_response": "<tool_use_error>Not found</tool_use_error>",
        },
        {**bash("rm x", "c"), "tool_response": "The user doesn't want to proceed with this tool use."},
    ]
    hook.send("PostToolBatch", tool_calls=calls)
    hook.send("Stop")
    assert steps() == ["Read complete", "Edit broken", "edit denied"]


def test_each_way_that_a_turn_ends(hook, steps, endings):
    read(hook, "a", prompt_id="1")
    read(hook, "b", prompt_id="1")
    assert hook.send("PreToolUse", **READ, tool_use_id="c", prompt_id="2") == {}
    hook.send("UserPromptSubmit", prompt="again")
    hook.send("PostToolUseFailure", **READ, tool_use_id="d", error="", is_interrupt=True)
    hook.send("UserPromptSubmit", prompt="again")
    for ending in ("StopFailure", "Stop", "SessionEnd"):
        read(hook, "e")
        assert hook.send(ending, stop_hook_active=False) == {}
    assert endings() == ["interrupted"] * 3 + ["error", "finished", "interrupted"]
    assert steps() == ["Read complete", "Read no_effect", "Read unknown"] + ["Read complete"] * 3


def test_a_call_after_an_interrupt_begins_another_turn(hook, endings):
    read(hook, "a")
    read(hook, "b")
    hook.send("PostToolUseFailure", **bash("sleep 9", "c"), error="", is_interrupt=True)
    assert hook.send("PreToolUse", **READ, tool_use_id="d") == {}
    hook.send("Stop")
    assert endings() == ["interrupted", "finished"]


def test_a_subagent_in_the_background_outlives_the_turn(hook, rows):
    read(hook, "a", agent_id="x", prompt_id="1")
    hook.send("Stop", background_tasks=[{"id": "x"}])
    read(hook, "b", agent_id="x", prompt_id="2")
    hook.send("SessionEnd", reason="other")
    assert rows("select task, steps, problem from tablua_run join tablua_task using (task)") == [
        ("s1/x", 2, "s1")
    ]


def test_a_stuck_turn_stays_stuck_and_the_next_is_free(hook, endings):
    with pytest.raises(StuckError):
        hook.play(Script([A] * FOREVER))
    with pytest.raises(StuckError):
        hook.play(Script([A]))
    hook.send("UserPromptSubmit", prompt="try something else")
    hook.play(Script([A]))
    assert endings() == ["stuck", "finished"]


def test_processes_that_start_together_share_one_run(hook, rows):
    def both(key):
        hook.send("PreToolUse", **bash(f"cat {key}", key))
        hook.send("PostToolUse", **bash(f"cat {key}", key), tool_response={"stdout": key})

    with ThreadPoolExecutor(12) as pool:
        list(pool.map(both, "abcdefghijkl"))
    assert rows("select task, n from tablua_outcome order by n") == [("s1", n) for n in range(1, 13)]


def many_calls(hook, count):
    calls = [{**bash(f"cat {n}", str(n)), "tool_response": "text"} for n in range(count)]
    for call in calls[::2]:
        call["tool_response"] = "<tool_use_error>No</tool_use_error>"
    hook.send("PostToolBatch", tool_calls=calls)


def test_the_first_fit_and_small_updates_are_waited_for(hook, rows):
    many_calls(hook, 200)
    assert not rows("select head from tablua_fit")
    hook.send("Stop")
    assert rows("select head, rows from tablua_fit") == [("progress", 200)]
    many_calls(hook, 30)
    hook.send("Stop")
    assert (rows("select rows from tablua_fit"), rows("select key from tablua_kept")) == ([230], [])


@pytest.mark.skipif(not hasattr(os, "fork"), reason="without fork, Stop does it all")
def test_a_full_fit_is_left_to_another_process(hook, rows):
    many_calls(hook, 100)
    hook.send("Stop")
    many_calls(hook, 300)
    hook.send("Stop")
    deadline = time.monotonic() + 60
    while rows("select key from tablua_kept") and time.monotonic() < deadline:
        time.sleep(0.05)
    assert (rows("select rows from tablua_fit"), rows("select key from tablua_kept")) == ([400], [])


@pytest.mark.parametrize(("age", "fits"), [(0, []), (3600, [200])])
def test_one_process_fits_at_a_time_unless_it_was_killed(hook, rows, db, age, fits):
    many_calls(hook, 200)
    with tablua.open(db) as record:
        record.db.rows(upkeep._CLAIM, (int(time.time() - age),))
        upkeep._keep_up_alone(record, learns=True)
    assert rows("select rows from tablua_fit") == fits


def test_a_long_turn_remembers_its_first_calls(hook, steps):
    read(hook, "a")
    many_calls(hook, 60)
    read(hook, "b")
    read(hook, "c")
    assert steps()[-2:] == ["Read no_effect"] * 2
    assert hook.send("PreToolUse", **READ, tool_use_id="d")["permissionDecision"] == "deny"


@pytest.mark.parametrize(
    ("words", "given", "said"),
    [
        ("hook claude-code --bd x", EVENT, "'--bd' is not an option"),
        ("hook claude-code --db", EVENT, "--db has no value"),
        ("hook claude-code --mode evidense", EVENT, "nearest: evidence"),
        ("hook claude-code --gates missing.feature", EVENT, "missing.feature"),
        ("hook claude-code --db no/such/folder.sqlite", EVENT, "cannot be opened"),
        ("hook claude_code", EVENT, "No such command"),
        ("hok claude-code", EVENT, "No such command"),
        ("hook", EVENT, "install"),
        ("hook claude-code", "", "not JSON"),
        ("hook claude-code", EVENT[:-9], "not JSON"),
        ("hook claude-code", "[1]", "no hook_event_name"),
        ("hook claude-code", EVENT.replace('"Read"', "null"), "no tool_name"),
    ],
)
def test_a_mistake_never_denies(cli, words, given, said):
    done = cli(*words.split(), input=given, ok=False)
    assert (done.returncode, done.stdout) == (1, "")
    assert said in done.stderr


def test_an_unknown_event_is_passed_over(cli, db):
    assert cli("hook", "claude-code", input=EVENT.replace("PreToolUse", "Notification")).stdout == ""
    assert not db.exists()


def test_the_record_is_found_from_the_projects_folder(cli, tmp_path):
    (tmp_path / "project").mkdir()
    cli("hook", "claude-code", input=EVENT, env={"CLAUDE_PROJECT_DIR": "project", "TABLUA_DB": "mine.sqlite"})
    assert os.listdir(tmp_path / "project") == ["mine.sqlite"]


def test_an_event_loads_nothing_heavy(cli, db):
    cli("hook", "claude-code", input=EVENT)
    command = [sys.executable, "-X", "importtime", "-m", "tablua", "hook", "claude-code", "--db", db]
    after = EVENT.replace("PreToolUse", "PostToolUse")
    done = subprocess.run([*command, "--mode", "shadow"], input=after, capture_output=True, text=True)
    loaded = {line.rpartition("| ")[2].strip() for line in done.stderr.splitlines()}
    assert "tablua.learn.keeper" in loaded
    assert not loaded & {"click", "dataclasses", "gherkin", "inspect", "logging", "numpy"}


THEIRS = {
    "model": "opus",
    "hooks": {"PreToolUse": [{"matcher": "Bash", "hooks": [{"type": "command", "command": "lint 'é'"}]}]},
}


def test_install_merges_and_remove_restores(cli, tmp_path, rows):
    settings = tmp_path / "settings.json"
    settings.write_text("\ufeff" + json.dumps(THEIRS, indent=1).replace("\n", "\r\n"))
    settings.chmod(0o600)
    cli("hook", "install", "--settings", settings, "--db", "it's old.sqlite")
    cli("hook", "install", "--settings", settings, "--waits", "status", "--ask")
    assert "already" in cli("hook", "install", "--settings", settings, "--waits", "status", "--ask").stdout

    theirs, ours = json.loads(settings.read_text())["hooks"]["PreToolUse"]
    assert [theirs] == THEIRS["hooks"]["PreToolUse"]
    subprocess.run(ours["hooks"][0]["command"], shell=True, input=EVENT, text=True, cwd="/", check=True)
    assert rows("select move from tablua_pending") == ["Read"]

    cli("hook", "install", "--settings", settings, "--remove")
    assert json.loads(settings.read_text()) == THEIRS
    assert settings.stat().st_mode & 0o777 == 0o600


@pytest.mark.parametrize("text", ['{"a": 1,}', "[]", '{"hooks": {"Stop": "x"}}'])
def test_install_leaves_what_it_cannot_read(cli, tmp_path, text):
    settings = tmp_path / "settings.json"
    settings.write_text(text)
    assert "left as it is" in cli("hook", "install", "--settings", settings, ok=False).stderr
    assert settings.read_text() == text


def test_the_installed_hook_gates_by_a_phrase_of_your_own(cli, tmp_path, rows):
    words = tmp_path / "team" / "words.py"
    words.parent.mkdir()
    words.write_text("import tablua\nprint('loading')\ntablua.phrase('it is late')(lambda history: True)")
    (tmp_path / "late.feature").write_text(
        "Scenario: s\n# gate: late\nGiven it is late\nThen Read is not offered"
    )
    settings = tmp_path / "settings.json"
    cli("hook", "install", "--settings", settings, "--gates", "late.feature", "--phrases", "team/words.py")
    command = json.loads(settings.read_text())["hooks"]["PreToolUse"][0]["hooks"][0]["command"]

    def send():
        return subprocess.run(command, shell=True, input=EVENT, text=True, cwd="/", capture_output=True)

    assert json.loads(send().stdout)["hookSpecificOutput"]["permissionDecision"] == "deny"

    words.write_text("raise SystemExit(2)")  # which would deny every call
    broken = send()
    assert (broken.returncode, broken.stdout) == (1, "")
    assert "words.py' raised SystemExit" in broken.stderr
    assert rows("select move from tablua_pending") == ["Read"]


def test_install_refuses_broken_gates(cli, tmp_path):
    assert "missing.feature" in cli("hook", "install", "--gates", "missing.feature", ok=False).stderr
    assert not os.listdir(tmp_path)
