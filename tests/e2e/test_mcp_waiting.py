"""What is kept of an MCP server on HTTP while a run waits for a person."""

import json
import sys

from mcp_servers import FOLDER, running
from model_server import Call, Reply


def test_a_session_lasts_through_the_wait(troupe, server):
    server.script = [Reply(calls=[Call("m__echo", {"text": "hi"})]), "Done"]
    log = troupe.workspace / "received"
    with running([sys.executable, FOLDER / "mock.py", log, "http"], MCP_TEST_KEY="made-up") as url:
        tools = {"m": {"mcp": {"url": url, "headers_env": {"X-Key": "MCP_TEST_KEY"}}}}
        troupe.env["MCP_TEST_KEY"] = "made-up"
        file = troupe.pipeline({"a": {"tools": ["m"]}}, tools=tools)
        (request,) = troupe.run(file, status=4)["pending"]
        troupe("approve", request["id"])
        assert troupe("resume", request["run"], "--json").json["output"] == "Done"
    methods = [json.loads(line).get("method") for line in log.read_text().splitlines()]
    assert (methods.count("initialize"), methods.count("tools/call")) == (1, 1)
