"""An MCP server serves more than one run only if its pipeline says so."""

import json
import sys

import pytest
from harness import wait_for
from mcp_servers import FOLDER
from model_server import Call, Reply
from test_python_sdk import client  # noqa: F401

ROWS = 3


def mock(troupe, name, **keys):
    command = [sys.executable, str(FOLDER / "mock.py"), str(troupe.workspace / name)]
    return {"mcp": {"command": command, **keys}}


def count(troupe, name, method):
    return [json.loads(line).get("method") for line in troupe.read(name).splitlines()].count(method)


def echo_then_answer(times):
    return [Reply(calls=[Call("m__echo", {"text": "hi"})]), "Done"] * times


@pytest.mark.parametrize(
    ("reuse", "starts"), [({}, ROWS), ({"m": True}, ROWS), ({"m": True, "n": True}, 1)]
)
def test_a_batch_keeps_its_servers_only_if_all_allow_it(troupe, server, reuse, starts):
    server.script = echo_then_answer(ROWS)
    tools = {name: mock(troupe, name, reuse=reuse.get(name)) for name in "mn"}
    agent = {"instructions": "On ${{ inputs.topic }}.", "tools": ["m", "n"], "allow": ["m"]}
    file = troupe.pipeline({"a": agent}, tools=tools, inputs={"topic": {"type": "string"}})
    troupe.write("rows.csv", "topic\none\ntwo\nthree\n")
    troupe("batch", file, "rows.csv", "--jobs", 1)
    assert [count(troupe, name, "initialize") for name in "mn"] == [starts, starts]
    assert count(troupe, "m", "tools/call") == ROWS
    assert [request.system for request in server.requests[::2]] == [
        "On one.",
        "On two.",
        "On three.",
    ]
    wait_for(lambda: not troupe.processes(), "everything to end")


def test_a_server_is_not_passed_to_a_pipeline_that_protects_other_files(troupe, server, client):  # noqa: F811
    server.script = echo_then_answer(3)
    agents, tools = {"a": {"tools": ["m"], "allow": ["m"]}}, {"m": mock(troupe, "m", reuse=True)}
    starts = []
    for name in ["p.json", "p.json", "q.json"]:
        assert client.run(troupe.pipeline(agents, tools=tools, file=name), "x").output == "Done"
        starts.append(count(troupe, "m", "initialize"))
    assert starts == [1, 1, 2]


def test_a_server_that_left_a_call_unanswered_is_not_passed_on(troupe, server):
    """This one dies until it is given up, which must not fail the calls of the next row."""
    deaths = [Reply(calls=[Call("m__die", {"n": n})]) for n in range(4)]
    server.script = [*deaths, "Done", *echo_then_answer(1)]
    tools = {"m": {**mock(troupe, "m", reuse=True), "idempotent": True}}
    file = troupe.pipeline({"a": {"tools": ["m"], "allow": ["m"]}}, tools=tools)
    troupe.write("rows.csv", "task\none\ntwo\n")
    troupe("batch", file, "rows.csv", "--jobs", 1)
    result = server.requests[-1].messages[-1].text
    assert "hi" in result and "keeps failing" not in result
    assert count(troupe, "m", "tools/list") == 2
