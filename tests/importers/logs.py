"""One small invented run, written in each format: a read, a red test behind a pipe, a failed command.

Each writer takes (command, output, exit code) for each call, and a name for the formats that hold one.
"""

import json

CALLS = [("cat calc.py", "def add(a, b): ...", 0), ("pytest | tail -1", "1 failed, 2 passed in 0.1s", 0)]
CALLS += [("python nowhere.py", "bash: python: command not found", 127)]


def lines(records):
    return "".join(json.dumps(record) + "\n" for record in records)


def claude(kind, content, **more):
    message = {"role": kind, "content": content, "model": "claude"}
    return {"type": kind, "sessionId": "s1", "message": message, **more}


def use(id, command):
    return {"type": "tool_use", "id": id, "name": "Bash", "input": {"command": command}}


def result(id, output, exit=0):
    content = f"Exit code {exit}\n{output}" if exit else output
    return {"type": "tool_result", "tool_use_id": id, "content": content, "is_error": bool(exit)}


def claude_code(calls, name="s1"):
    records = [claude("user", "Fix add.")]
    for i, (command, output, exit) in enumerate(calls):
        records += [
            claude("assistant", [use(f"c{i}", command)]),
            claude("user", [result(f"c{i}", output, exit)]),
        ]
    return lines(record | {"sessionId": name} for record in records)


def anthropic(calls, name="s1"):
    messages = [json.loads(line)["message"] for line in claude_code(calls).splitlines()]
    return json.dumps({"model": "claude", "messages": messages}, indent=1)


def codex(calls, name="s1"):
    records = [("session_meta", {"id": name}), ("event_msg", {"type": "user_message", "message": "Fix add."})]
    for i, (command, output, exit) in enumerate(calls):
        arguments = json.dumps({"command": ["bash", "-lc", command]})
        said = f"Exit code: {exit}\nWall time: 0.{i} seconds\nOutput:\n{output}"
        call = {"type": "function_call", "name": "shell", "arguments": arguments, "call_id": f"c{i}"}
        answer = {"type": "function_call_output", "call_id": f"c{i}", "output": said}
        records += [("response_item", call), ("response_item", answer)]
    return lines({"type": kind, "payload": payload} for kind, payload in records)


def asks(*calls):
    """An assistant's message with a shell call for each (id, command)."""
    asked = [
        {"id": id, "function": {"name": "bash", "arguments": json.dumps({"command": c})}} for id, c in calls
    ]
    return {"role": "assistant", "content": None, "tool_calls": asked}


def answers(id, output):
    return {"role": "tool", "tool_call_id": id, "content": output}


def openai(calls, name="s1"):
    messages = [{"role": "user", "content": "Fix add."}]
    for i, (command, output, _) in enumerate(calls):
        messages += [asks((f"c{i}", command)), answers(f"c{i}", output)]
    return json.dumps(messages, indent=1)


def mini_swe_agent(calls, name="s1"):
    messages = [{"role": "user", "content": "Fix add."}]
    for command, output, exit in calls:
        messages += [
            {"role": "assistant", "content": f"THOUGHT: next.\n\n```bash\n{command}\n```"},
            {"role": "user", "content": f"<returncode>{exit}</returncode>\n<output>\n{output}</output>"},
        ]
    about = {"trajectory_format": "mini-swe-agent-1", "info": {"exit_status": "Submitted"}}
    return json.dumps({**about, "messages": messages}, indent=1)


def mini_swe_agent_2(calls, name="s1"):
    messages = []
    for i, (command, output, exit) in enumerate(calls):
        messages += [
            {"role": "assistant", "extra": {"actions": [{"command": command, "tool_call_id": f"c{i}"}]}},
            {**answers(f"c{i}", "..."), "extra": {"raw_output": output, "returncode": exit}},
        ]
    return json.dumps({"trajectory_format": "mini-swe-agent-1.1", "messages": messages}, indent=1)


def swe_agent(calls, name="s1"):
    steps = [{"action": f"{command}\n", "observation": output} for command, output, _ in calls]
    return json.dumps({"trajectory": steps, "history": [], "info": {"exit_status": "submitted"}}, indent=1)


def atif(calls, name="s1"):
    steps = [
        {
            "source": "agent",
            "tool_calls": [
                {"tool_call_id": f"c{i}", "function_name": "bash", "arguments": {"command": command}}
            ],
            "observation": {"results": [{"source_call_id": f"c{i}", "content": output}]},
        }
        for i, (command, output, _) in enumerate(calls)
    ]
    return json.dumps({"schema_version": "ATIF-v1.6", "session_id": name, "steps": steps}, indent=1)


def span(id, parent, attributes, failed=False):
    return {
        "spanId": str(id),
        "parentSpanId": str(parent),
        "name": "a span",
        "startTimeUnixNano": str(id),
        "attributes": [{"key": f"gen_ai.{k}", "value": {"stringValue": v}} for k, v in attributes.items()],
        "status": {"code": 2 if failed else 0},
    }


def tool_span(id, parent, command, output, exit=0):
    content = {"tool.call.arguments": json.dumps({"command": command}), "tool.call.result": output}
    return span(id, parent, {"operation.name": "execute_tool", "tool.name": "bash", **content}, bool(exit))


def otlp(*batches, trace="ab12"):
    batches = [[span | {"traceId": trace} for span in spans] for spans in batches]
    return lines({"resourceSpans": [{"scopeSpans": [{"spans": spans}]}]} for spans in batches)


def otel(calls, name="s1"):
    tools = [[tool_span(i, 1, *call)] for i, call in enumerate(calls, 8)]
    return otlp(*tools, [span(1, "", {"operation.name": "invoke_agent"})], trace=name)


WRITERS = {
    claude_code: "claude-code",
    codex: "codex",
    anthropic: "anthropic",
    openai: "openai",
    mini_swe_agent: "mini-swe-agent",
    mini_swe_agent_2: "mini-swe-agent",
    swe_agent: "swe-agent",
    atif: "atif",
    otel: "otel",
}
