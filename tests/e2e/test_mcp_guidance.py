"""What an MCP server says about how to use it: its instructions, and when to reconnect."""

import json
import sys

import pytest
from mcp_servers import FOLDER, running
from model_server import Call, Reply

pytestmark = pytest.mark.usefixtures("shown_as_sent")


def mock(troupe, *quirks):
    return [sys.executable, str(FOLDER / "mock.py"), str(troupe.workspace / "received"), *quirks]


def run(troupe, server, **keys):
    agent = {"instructions": "Be brief.", "tools": ["s"], "allow": ["s__*"], **keys}
    troupe.run(troupe.pipeline({"a": agent}, tools={"s": {"mcp": server}}))
    return troupe.server.requests[-1]


@pytest.mark.parametrize("revision", ["old", "new"])
def test_its_instructions_follow_the_agents_own(troupe, revision):
    server = {"command": mock(troupe, "instructs", revision)}
    system = run(troupe, server).system
    assert system.startswith("Be brief.\n\n") and system.endswith("Call echo before anything else.")
    assert run(troupe, server, deny=["s__*"]).system == "Be brief."


def test_a_stream_resumes_when_it_asked_to_and_from_its_last_whole_event(troupe, server):
    server.script = [Reply(calls=[Call("s__resumable", {})]), "Done."]
    with running(mock(troupe, "http", "cuts_event")) as url:
        assert run(troupe, {"url": url}).messages[-1].text == "resumed"
    log = {
        entry["method"]: entry for entry in map(json.loads, troupe.read("received").splitlines())
    }
    assert log["GET"]["headers"]["Last-Event-ID"] == "7"
    assert log["GET"]["time"] - log["dropped"]["time"] >= 1.19
