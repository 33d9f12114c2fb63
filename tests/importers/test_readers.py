import json

import pytest

from tablua.importers.formats import named_format, open_log
from tests.importers import logs
from tests.importers.logs import CALLS, WRITERS, answers, asks, claude, lines, result, use


@pytest.fixture
def read(tmp_path):
    def runs_in(content):
        path = tmp_path / "chat.json"
        path.write_text(content if isinstance(content, str) else json.dumps(content))
        runs_in.format, log = open_log(path)
        runs = [found.run for found in runs_in.format.read(log)]
        runs_in.passed_over = list(log.passed_over)
        return runs

    return runs_in


def column(run, key):
    return [step.get(key, "") for step in run["steps"]]


@pytest.mark.parametrize("write", WRITERS)
def test_one_run_gives_the_same_steps_in_every_format(read, write):
    [run] = read(write(CALLS))
    assert read.format == named_format(WRITERS[write])
    assert column(run, "move") == ["read", "test", "run"]
    assert column(run, "cmd") == [command for command, _, _ in CALLS]
    assert column(run, "output") == [output for _, output, _ in CALLS]
    assert column(run, "outcome") == ["", "broken", "broken"]
    assert column(run, "passed") == ["", 2, ""]
    assert "works" not in run
    assert read.passed_over == []


@pytest.mark.parametrize("id", [None, "", "same"])
def test_missing_and_reused_ids_pair_in_order(read, id):
    first = [asks((id, "cat a"), (id, "cat b")), answers(id, "A"), answers(id, "B")]
    [run] = read([*first, asks((id, "cat c")), asks((id, "cat d")), answers(id, "D")])
    assert column(run, "output") == ["A", "B", "", "D"]
    assert column(run, "outcome") == ["", "", None, ""]


def test_parallel_results_find_their_calls_and_a_stray_one_is_reported(read):
    [run] = read(
        [asks(("a", "cat a"), ("b", "cat b")), answers("b", "B"), answers("x", "?"), answers("a", "A")]
    )
    assert column(run, "output") == ["A", "B"]
    assert read.passed_over == ["a result that answers no call"]


def test_a_file_may_hold_many_conversations_with_their_rewards(read):
    messages = json.loads(logs.openai(CALLS))
    runs = read([{"task_id": 7, "reward": reward, "traj": messages} for reward in (1.0, 0.0)])
    assert [(run["task"], run["problem"], run["works"]) for run in runs] == [
        ("chat", "task-7", True),
        ("chat/2", "task-7", False),
    ]


def test_a_log_of_requests_is_one_growing_run(read):
    runs = read(lines({"messages": json.loads(logs.openai(CALLS[:n]))} for n in (1, 2, 3)))
    assert {run["task"] for run in runs} == {"chat"}


def test_a_message_on_each_line_and_the_old_function_calls(read):
    asked = {"role": "assistant", "function_call": {"name": "weather", "arguments": '{"city": "Oslo"'}}
    [run] = read(lines([asked, {"role": "function", "name": "weather", "content": "Error: bad JSON"}]))
    assert (column(run, "move"), column(run, "outcome")) == (["weather"], ["broken"])


def test_claude_code_has_a_run_for_each_turn_and_each_subagent(read):
    def call(id, **more):
        return [claude("assistant", [use(id, "ls")], **more), claude("user", [result(id, "a.py")], **more)]

    side = {"isSidechain": True, "agentId": "a7"}
    records = [claude("user", "One."), *call("a"), claude("user", "Look.", **side), *call("b", **side)]
    records += [claude("user", "A skill's text.", isMeta=True), {"type": "novelty"}, *call("c")]
    records += [claude("user", "Thanks."), claude("user", "Two."), *call("d")]
    runs = {run["task"]: column(run, "call_id") for run in read(lines(records))}
    assert runs == {"s1/1": ["a", "c"], "s1/a7/1": ["b"], "s1/2": ["d"]}
    assert read.passed_over == ["a record of unknown type 'novelty'"]


def test_claude_code_records_written_twice_count_once_and_a_refusal_is_no_failure(read):
    call = claude("assistant", [use("a", "rm -r src")], uuid="u1", timestamp="t")
    refusal = claude("user", [result("a", "The user doesn't want to proceed.") | {"is_error": True}])
    [run] = read(lines([call, refusal, call]))
    assert column(run, "outcome") == ["denied"]


def test_codex_exec_output(read):
    item = {
        "type": "command_execution",
        "command": "bash -lc 'cat x'",
        "aggregated_output": "no",
        "exit_code": 1,
    }
    events = [{"type": "thread.started", "thread_id": "t"}, {"type": "turn.started"}]
    [run] = read(
        lines([*events, {"type": "item.started", "item": item}, {"type": "item.completed", "item": item}])
    )
    assert (run["task"], column(run, "move"), column(run, "exit")) == ("t/1", ["read"], [1])


def test_mini_swe_agent_format_errors_and_timeouts_have_no_return_code(read):
    document = json.loads(logs.mini_swe_agent([]))
    for asked, told in [
        ("```bash\nls\n```\n```bash\nls\n```", "Please always provide EXACTLY ONE action"),
        ("```bash\nmake\n```", "The last command <command>make</command> timed out and has been killed."),
        ("```bash\necho COMPLETE_TASK_AND_SUBMIT_FINAL_OUTPUT\n```", "+Traceback (most recent call last):"),
    ]:
        document["messages"] += [{"role": "assistant", "content": asked}, {"role": "user", "content": told}]
    [run] = read(document)
    assert column(run, "move") == ["malformed", "run", "submit"]
    assert column(run, "outcome") == ["broken", "broken", ""]


def test_swe_agent_tools_keep_their_names(read):
    refused = "Your proposed edit has introduced new syntax error(s)."
    calls = [("open a.py", "File a.py not found", 0), ("edit 1:1\nx(", refused, 0)]
    [run] = read(logs.swe_agent([*calls, ("str_replace_editor view a.py", "x", 0), ("exit_cost", "", 0)]))
    assert column(run, "move") == ["open", "edit", "str_replace_editor"]
    assert column(run, "outcome") == ["broken", "broken", ""]
    assert column(run, "changing") == ["", True, ""]


def test_atif_commands_share_a_screen_and_copied_context_is_left_out(read):
    document = json.loads(logs.atif(CALLS))
    copied, first, second = document["steps"]
    copied["is_copied_context"] = True
    first["tool_calls"] += second["tool_calls"]
    first["observation"] = {"results": [{"content": "the screen"}]}
    [run] = read(document | {"steps": [copied, first]})
    assert column(run, "output") == ["the screen", "the screen"]


def test_spans_are_put_in_order_and_a_subagents_kept_apart(read):
    agents = [logs.span(id, parent, {"operation.name": "invoke_agent"}) for id, parent in ((1, ""), (9, 1))]
    tools = [
        logs.tool_span(id, parent, f"cat {id}", "") for id, parent in ((12, 1), (11, 10), (8, 1), (8, 1))
    ]
    runs = read(logs.otlp(tools, [*agents, logs.span(10, 9, {})]))
    assert {run["task"]: column(run, "cmd") for run in runs} == {
        "ab12": ["cat 8", "cat 12"],
        "ab12/2": ["cat 11"],
    }


def test_calls_are_found_in_the_models_spans_when_tools_have_none(read):
    parts = [{"type": "tool_call", "id": "a", "name": "weather", "arguments": {"city": "Oslo"}}]
    parts += [{"type": "tool_call_response", "id": "a", "response": "rain"}]
    flat = {f"completion.0.tool_calls.0.{k}": v for k, v in {"id": "b", "name": "book"}.items()}
    [run] = read(logs.otlp([logs.span(1, "", {"input.messages": json.dumps([{"parts": parts}]), **flat})]))
    assert (column(run, "move"), column(run, "output")) == (["weather", "book"], ["rain", ""])


def test_the_console_exporters_documents_follow_one_another(read):
    attributes = {"gen_ai.operation.name": "execute_tool", "gen_ai.tool.name": "weather"}
    spans = [
        {"name": "x", "context": {"trace_id": "0xab", "span_id": f"0x{i}"}, "attributes": attributes}
        | {"status": {"status_code": status}}
        for i, status in enumerate(["UNSET", "ERROR"])
    ]
    [run] = read("\n".join(json.dumps(span, indent=4) for span in spans))
    assert (run["task"], column(run, "outcome")) == ("ab", ["", "broken"])


def test_jaegers_export(read):
    tags = {
        "gen_ai.operation.name": "execute_tool",
        "gen_ai.tool.name": "weather",
        "otel.status_code": "ERROR",
    }
    span = {"traceID": "ab", "spanID": "1", "operationName": "x", "startTime": 5}
    spans = [span | {"tags": [{"key": key, "value": value} for key, value in tags.items()]}]
    [run] = read({"data": [{"traceID": "ab", "spans": spans}]})
    assert (run["task"], column(run, "move"), column(run, "outcome")) == ("ab", ["weather"], ["broken"])


def test_claude_codes_printed_stream(read):
    def event(kind, block, parent=None):
        return {
            "type": kind,
            "session_id": "s",
            "parent_tool_use_id": parent,
            "message": {"content": [block]},
        }

    events = [{"type": "system", "subtype": "init", "session_id": "s"}, event("assistant", use("a", "ls"))]
    events += [event("assistant", use("b", "ls"), "a"), event("user", result("a", "x")), {"type": "result"}]
    assert {run["task"]: column(run, "output") for run in read(lines(events))} == {
        "s/1": ["x"],
        "s/a/1": [""],
    }


def test_a_forks_copied_turns_keep_their_parents_names(read):
    copied = [json.loads(line) for line in logs.claude_code(CALLS, "fork").splitlines()]
    runs = read(
        lines(record | {"forkedFrom": {"sessionId": "s1"}} for record in copied)
        + logs.claude_code(CALLS, "fork")
    )
    assert [run["task"] for run in runs] == ["s1/1", "fork/1"]


def test_codexs_earliest_rollouts_have_no_envelopes(read):
    items = [json.loads(line)["payload"] for line in logs.codex(CALLS).splitlines()[2:]]
    [run] = read(
        lines([{"id": "old", "timestamp": "t", "instructions": None}, {"record_type": "state"}, *items])
    )
    assert (run["task"], column(run, "exit"), read.passed_over) == ("old/1", [0, 0, 127], [])


def test_an_atif_subagent_is_a_run_of_its_own(read):
    inner = json.loads(logs.atif(CALLS[:1])) | {"trajectory_id": "helper"}
    runs = read(json.loads(logs.atif(CALLS)) | {"subagent_trajectories": [inner]})
    assert [(run["task"], len(run["steps"])) for run in runs] == [("s1", 3), ("s1/helper", 1)]


@pytest.mark.parametrize("write", [logs.claude_code, logs.codex])
def test_a_result_that_comes_after_the_user_spoke_still_finds_its_call(read, write):
    records = write(CALLS[::-1]).splitlines(keepends=True)
    asked = next(number for number, line in enumerate(records) if '"c0"' in line)
    records.insert(asked + 1, records[asked - 1])
    first, second = read("".join(records))
    assert (column(first, "output"), column(first, "outcome")) == ([CALLS[2][1]], ["broken"])
    assert (second["task"], column(second, "move")) == ("s1/2", ["test", "read"])
    assert read.passed_over == []


@pytest.mark.parametrize("write", [logs.mini_swe_agent, logs.mini_swe_agent_2, logs.swe_agent, logs.atif])
def test_a_list_of_logs_gives_a_run_for_each(read, write):
    runs = read([json.loads(write(CALLS)), json.loads(write(CALLS[:1]))])
    assert [len(run["steps"]) for run in runs] == [3, 1]


@pytest.mark.parametrize(
    ("content", "format", "steps"),
    [
        ([json.loads(line) for line in logs.codex(CALLS).splitlines()], "codex", 3),
        ('{"type": "new"}\n' * 200 + logs.claude_code(CALLS), "claude-code", 3),
        ({"task": "add", "steps": 3, "messages": json.loads(logs.openai(CALLS))}, "openai", 3),
        ({"trajectory": [], "info": {}}, "swe-agent", 0),
    ],
    ids=["as one list", "after unknown records", "with a count of steps", "with no calls"],
)
def test_a_log_is_recognised(read, content, format, steps):
    [run] = read(content)
    assert (read.format, len(run["steps"])) == (named_format(format), steps)


def test_a_slow_span_that_is_written_later_adds_a_step_and_changes_none(read):
    slow = logs.tool_span(2, 1, "pytest", "ok") | {"endTimeUnixNano": "10"}
    quick = logs.tool_span(3, 1, "cat a", "A") | {"endTimeUnixNano": "4"}
    [before], [after] = read(logs.otlp([quick])), read(logs.otlp([quick], [slow]))
    assert column(after, "cmd") == [*column(before, "cmd"), "pytest"]
