import json

from benchmarks import convert
from benchmarks.gates import read


def test_the_labels_are_those_of_the_published_runs(data):
    for path in (data / "runs").glob("*.jsonl.xz"):
        for run in read(path)[:100]:
            steps = [step | {"outcome": None, "progress": None} for step in run["steps"]]
            convert.label(steps)
            assert steps == run["steps"]


def test_a_folder_of_intercode_results(tmp_path):
    folder = tmp_path / "data" / "results" / "sql" / "gpt"
    folder.mkdir(parents=True)
    turns = {
        "actions": ["SHOW TABLES", "SELECT 1", "SELECT 1"],
        "observations": ["see https://a.test/x", "x" * 700, "x" * 700],
        "rewards": [0, 0.5, 0.5],
        "valid_action": [True, True, True],
    }
    runs = {"0": {"query": "q", "turn_history": turns, "summary": {"max_reward": 0.5}}}
    for model in ("gpt", "human"):
        (folder / f"ic_sql_multiturn_{model}_10_turns.json").write_text(json.dumps(runs))
    [run] = convert.convert("intercode", tmp_path)
    assert (run["agent"], run["works"]) == ("sql/gpt", False)
    assert [(step["move"], step["outcome"], step["progress"]) for step in run["steps"]] == [
        ("inspect", "complete", 1),
        ("attempt", "complete", 1),
        ("attempt", "no_effect", 0),
    ]
    assert run["steps"][0]["output"] == "see https://example.com/x"
    assert "[cut 100 characters" in run["steps"][1]["output"]
