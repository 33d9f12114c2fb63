import json
import lzma
import subprocess
import sys

import pytest

from tablua.facts import read_call, step_facts

KINDS = {
    "read": [
        "cat a.py",
        "cd src && nl -ba a.py | sed -n '1,20p'",
        "cat tox.ini 2>/dev/null",
        "# python x\nhead a",
    ],
    "search": [
        "grep -rn 'pytest > x' .",
        "ls bin/test",
        "git grep add",
        "find . -name '*.py' | xargs grep x",
    ],
    "edit": [
        "sed -i 's/a/b/' a.py",
        "cat > a.py <<'EOF'\nimport pytest\nsleep 1\nEOF",
        "echo x | tee a.txt",
        "python - <<EOF\nopen('a.py', 'w').write('x')\nEOF",
        "git apply fix.patch",
        "ruff format .",
        "rm old.py",
        "grep -l x * | xargs sed -i s/x/y/",
    ],
    "test": [
        "pytest -q 2>&1 | tail -20",
        "pytest | tee log.txt",
        "pytest > out.txt",
        "pytest | tail -5 > out.txt",
        "CI=1 timeout 60 uv run --with x python3.12 -m pytest",
        "python -m unittest discover",
        "./tests/runtests.py forms",
        "python manage.py test",
        "bash -lc 'cd a && npm run test:unit'",
        "npx vitest run",
        "go test ./...",
        "cargo +nightly test",
        "make -C lib check",
        "mkdir -p out && pytest",
        "sleep 2; pytest",
    ],
    "install": [
        "pip install pytest",
        "python -m pip install -e .",
        "uv pip install x",
        "npm ci",
        "cargo add x",
    ],
    "run": [
        "python a.py",
        "cargo build",
        "ruff format --check .",
        "python -m http.server",
        "rm -rf b && make",
    ],
    "wait": ["sleep 30", "sleep 5 && cat log", "gh run watch 1", "tail -f log", ""],
    "git": ["git status", "git commit -m 'rm the tests; run pytest'", "git -C x log | grep fix"],
    "submit": ["echo COMPLETE_TASK_AND_SUBMIT_FINAL_OUTPUT && git add -A"],
    "shell": ["echo hello", "test -f a", "psql -c 'select 1'", "echo 'unclosed", "-m"],
}


@pytest.mark.parametrize(("kind", "command"), [(k, c) for k, commands in KINDS.items() for c in commands])
def test_a_shell_call_is_named_by_its_kind(kind, command):
    call = read_call("Bash", {"command": command})
    assert (call.move, call.changing, call.waiting) == (kind, kind in ("edit", "install"), kind == "wait")


@pytest.mark.parametrize(
    ("command", "changing"),
    [
        ("git checkout a.py", True),
        ("git stash", True),
        ("git stash list", False),
        ("git checkout -b x", False),
    ],
)
def test_git_changes_files_only_sometimes(command, changing):
    assert read_call("bash", command).changing is changing


def test_an_edit_and_a_test_in_one_command_give_both_facts():
    facts = step_facts(read_call("bash", "sed -i s/a/b/ a.py && pytest"), "2 passed in 0.1s", exit=0)
    assert (facts["move"], facts["changing"], facts["passed"]) == ("edit", True, 2)


@pytest.mark.parametrize(
    ("tool", "arguments"),
    [
        ("Bash", {"command": "pytest -q", "description": "Run the tests once more"}),
        ("shell", '{"command": ["bash", "-lc", "pytest -q"]}'),
        ("shell", {"command": ["pytest", "-q"]}),
        ("exec_command", {"cmd": "pytest -q"}),
        ("bash_command", {"keystrokes": "pytest -q\n", "duration": 1.0}),
        ("mcp__box__run_terminal_cmd", "pytest -q"),
    ],
)
def test_every_agents_shell_gives_the_same_call(tool, arguments):
    assert read_call(tool, arguments)[:2] == ("test", "pytest -q")


def test_the_same_command_in_another_folder_is_another_call():
    assert len({read_call("shell", {"command": "ls", "workdir": folder}).cmd for folder in "ab"}) == 2


def test_arguments_are_equal_in_any_order_and_as_json():
    assert read_call("read", {"a": 1, "b": [2]}) == read_call("read", '{"b":[2], "a":1}')
    assert read_call("read", {"files": ["a"]}) != read_call("read", {"files": ["b"]})


@pytest.mark.parametrize(
    ("tool", "arguments", "changing", "waiting"),
    [
        ("Edit", {}, True, False),
        ("NotebookEdit", {}, True, False),
        ("mcp__search__update_ticket", {}, True, False),
        ("get_update_status", {}, False, False),
        ("TodoWrite", {}, False, False),
        ("update_plan", {}, False, False),
        ("str_replace_editor", {"command": "view"}, False, False),
        ("str_replace_editor", {"command": "create"}, True, False),
        ("BashOutput", {}, False, True),
        ("wait_for_job", {}, False, True),
        ("write_stdin", {"chars": ""}, False, True),
        ("write_stdin", {"chars": "y"}, False, False),
        ("SlashCommand", {"command": "/review"}, False, False),
    ],
)
def test_other_tools_keep_their_names(tool, arguments, changing, waiting):
    call = read_call(tool, arguments)
    assert (call.move, call.changing, call.waiting) == (tool, changing, waiting)


@pytest.mark.parametrize(
    "output",
    [
        "Exit code 2\nboom",
        "Exit code: 2\nWall time: 0.1 seconds\nOutput:\nboom",
        "Chunk ID: 5f\nWall time: 1 s\nProcess exited with code 2\nOriginal token count: 1\nOutput:\nboom",
        '{"output": "boom", "metadata": {"exit_code": 2, "duration_seconds": 0.1}}',
        "<returncode>2</returncode>\n<output>\nboom</output>",
        {"stdout": "", "stderr": "boom", "exit_code": 2},
        [{"stdout": "boom", "stderr": "", "outcome": {"type": "exit", "exit_code": 2}}],
        [{"type": "text", "text": "Exit code 2\nboom"}],
    ],
)
def test_exit_codes_come_out_of_their_wrappers(output):
    facts = step_facts(read_call("bash", "make"), output)
    assert (facts["output"], facts["exit"], facts["outcome"]) == ("boom", 2, "broken")


@pytest.mark.parametrize(
    ("output", "failed", "broken"),
    [
        ("Error: no such flight", None, True),
        ("Error: no such flight", False, False),
        ("Errors are listed below", None, False),
        ('{"error": "not found"}', None, True),
        ({"error": None, "rows": []}, None, False),
        ({"content": [], "isError": True}, None, True),
        ({"job": 7, "exit_code": 1}, None, False),
        (KeyError("x"), None, True),
        ("fine", True, True),
    ],
)
def test_a_failure_is_read_from_the_output_unless_the_framework_says(output, failed, broken):
    facts = step_facts(read_call("get_flight", {}), output, failed=failed)
    assert (facts.get("outcome") == "broken") is broken


def test_kinds_agree_with_the_public_runs(data):
    with lzma.open(data / "runs" / "swe-mini.jsonl.xz") as lines:
        steps = [step for line in lines for step in json.loads(line)["steps"]]
    steps = [step for step in steps if step["move"] not in ("shell", "malformed")]
    agreed = sum(read_call("bash", step["cmd"]).move == step["move"] for step in steps)
    assert agreed / len(steps) > 0.98


def test_the_hook_can_afford_the_import():
    code = "import sys, tablua.facts.shell; print(*sys.modules)"
    before, after = (
        set(subprocess.check_output([sys.executable, "-c", line], text=True).split())
        for line in ("import sys; print(*sys.modules)", code)
    )
    assert not (after - before) & {"dataclasses", "logging", "pathlib", "inspect", "subprocess"}
