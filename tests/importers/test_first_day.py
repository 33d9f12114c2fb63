"""The guide's commands, run as written, and then the gate that they lead to."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

from tests.importers import logs

GUIDE = Path(__file__).parents[2] / "docs" / "first-day.md"
FUTILE = ("grep -r add docs", "grep: docs: No such file or directory", 2)


def test_a_gate_suggested_from_logs_holds_the_same_call_live(tmp_path):
    sessions, project = tmp_path / ".claude" / "projects" / "calc", tmp_path / "calc"
    sessions.mkdir(parents=True)
    project.mkdir()
    for n in range(120):
        calls = [*logs.CALLS[:2], *[FUTILE] * (4 * (n % 2)), (f"sed -i s/-/+/ {n}.py", "", 0)]
        (sessions / f"{n}.jsonl").write_text(logs.claude_code(calls, f"session-{n}"))
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    env = {**os.environ, "HOME": str(tmp_path), "PATH": path, "CLAUDE_PROJECT_DIR": str(project)}

    def shell(script, input=None):
        done = subprocess.run(["sh", "-ec", script], cwd=project, env=env, input=input, capture_output=True)
        assert done.returncode == 0, done.stderr.decode()
        return done.stdout.decode()

    printed = shell("\n".join(re.findall(r"(?s)```sh\n(.*?)```", GUIDE.read_text())))
    assert re.search(r"search +240 +240 +180", printed)
    assert "would have held 180 of 600 steps" in printed

    settings = json.loads((project / ".claude" / "settings.local.json").read_text())
    hook = settings["hooks"]["PreToolUse"][0]["hooks"][0]["command"]

    def send(event, id, **more):
        call = {"tool_name": "Bash", "tool_input": {"command": FUTILE[0]}, "tool_use_id": id}
        about = {"hook_event_name": event, "session_id": "live", "cwd": str(project)}
        return shell(hook, json.dumps(about | call | more).encode())

    for id in "ab":
        assert "deny" not in send("PreToolUse", id)
        send("PostToolUseFailure", id, error=f"Exit code 2\n{FUTILE[1]}")
    send("Stop", "")
    gates = project / "gates.feature"
    gates.write_text(gates.read_text().replace("@watch", ""))
    assert "deny" not in send("PreToolUse", "c")
    send("PostToolUseFailure", "c", error=f"Exit code 2\n{FUTILE[1]}")
    assert "deny" in send("PreToolUse", "d")
