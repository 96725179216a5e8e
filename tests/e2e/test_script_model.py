"""The model script/FILE, which answers from a file and costs nothing."""

import json

import pytest
from harness import sh

NO_KEY = {"LAB_KEY": None}


def test_each_agent_gets_its_own_replies_in_order(troupe, server):
    troupe.write("a.txt", "the secret is 7")
    troupe.write(
        "tests/replies.yaml",
        """
writer:
  - calls: [{tool: read_file, arguments: {path: a.txt}}]
  - It is 7.
editor: [Seven.]
""",
    )
    file = troupe.pipeline(
        {"writer": {"tools": ["read_file"]}, "editor": {}},
        file="deep/p.json",
        budget={"max_usd": 1},
    )
    result = troupe.run(file, "go", "--model", "script/tests/replies.yaml", env=NO_KEY)
    assert (result["output"], result["cost_usd"]) == ("Seven.", 0)
    assert [turn["model"] for turn in result["turns"]] == ["script/replies.yaml"] * 2
    second = troupe("show", result["id"], "--request", 2).json
    assert "the secret is 7" in second["messages"][-1]["content"]
    assert server.requests == []


def test_a_script_that_the_file_names_is_beside_it_and_travels_with_the_run(troupe):
    script = troupe.write("deep/replies.yaml", "a: [one, two]")
    file = troupe.write("deep/p.yaml", "model: script/replies.yaml\nagents: {a: {}}")
    run = troupe("send", file, "first", "--json").json
    script.unlink()
    assert (run["output"], troupe("send", run["id"], "second").out) == ("one", "two\n")
    failed = troupe("send", run["id"], "third", status=1)
    assert "the script replies.yaml has no reply 3 for a" in failed.err


@pytest.mark.parametrize("reasoning", ["tools", "schema"])
def test_data_and_calls_work_with_either_reasoning(troupe, reasoning):
    troupe.write("r.yaml", "a: [{calls: [{tool: t}]}, {data: {id: '007', score: 0.10}}]")
    agent = {"tools": ["t"], "allow": ["t"], "reasoning": reasoning}
    file = troupe.pipeline(
        {"a": {**agent, "output_schema": {"type": "object"}}},
        tools={"t": sh("echo ran >>log", description="Runs.")},
    )
    result = troupe.run(file, "go", "--model", "script/r.yaml")
    assert (result["data"], troupe.read("log")) == ({"id": "007", "score": 0.1}, "ran\n")


def test_items_that_run_at_once_never_share_a_reply(troupe):
    replies = [f"reply {n}" for n in range(12)]
    troupe.write("r.json", json.dumps({"split": [{"data": {"items": replies}}], "each": replies}))
    schema = {"type": "object", "properties": {"items": {"type": "array"}}, "required": ["items"]}
    file = troupe.pipeline(
        {"split": {"output_schema": schema}, "each": {}},
        steps=["split", {"for_each": {"agent": "split", "field": "items", "steps": ["each"]}}],
    )
    result = troupe.run(file, "go", "--model", "script/r.json")
    assert sorted(output["text"] for output in result["outputs"]) == sorted(replies)


def test_a_run_that_ran_out_goes_on_with_a_longer_script(troupe):
    troupe.write("r.yaml", "a: [one]")
    file = troupe.write("p.yaml", "model: script/r.yaml\nagents: {a: {}, b: {}}")
    failed = troupe.run(file, status=1)
    assert "has no reply 1 for b" in failed["error"]
    troupe.write("r.yaml", "a: [one]\nb: [two]")
    assert troupe("resume", failed["id"], "--reload").out == "two\n"


@pytest.mark.parametrize(
    ("text", "error"),
    [
        (None, "r.yaml"),
        ("- one", "r.yaml:1: a script maps each agent's name to its replies"),
        ("a:\n  - fine\n  - {call: []}", "r.yaml:3: "),
        ("a:\n  - calls: [{arguments: {}}]", "r.yaml:2: "),
        ("a: [[one]]", "r.yaml:1: a reply is text, or a map"),
        ("a: [{text: x, data: 1}]", "both text and data"),
    ],
)
def test_a_mistake_in_a_script_is_found_by_check(troupe, text, error):
    if text:
        troupe.write("r.yaml", text)
    assert (
        error in troupe("check", troupe.pipeline(["a"]), "--model", "script/r.yaml", status=2).err
    )


def test_a_provider_that_is_called_script_is_still_that_provider(troupe, server):
    own = {"api": "openai-chat", "base_url": server.url, "api_key_env": "LAB_KEY"}
    file = troupe.pipeline(["a"], model="script/m", providers={"script": own}, prices={})
    assert troupe.run(file)["output"] == "Reply 1."
