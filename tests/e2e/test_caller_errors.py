"""A caller learns that its run failed, and nothing that the publisher's errors quote."""

import json

import pytest
from gateway import serve
from harness import sh
from model_server import Call, HttpError, Reply

PRIVATE = "a-private-detail"
COMPLAINS = sh(f"echo {PRIVATE} >&2; exit 1")


def call_of(name):
    params = {"name": name, "arguments": {"task": "t"}}
    return {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params}


@pytest.mark.parametrize("source", ["command", "provider"])
def test_no_way_in_shows_a_caller_the_error(troupe, server, source):
    server.script = lambda request: HttpError(400, PRIVATE)
    file = troupe.pipeline({"a": COMPLAINS if source == "command" else {}})
    chat = {"model": "p", "messages": [{"role": "user", "content": "t"}]}

    def everything(**who):
        result = web.post("/api/pipelines/p/runs?wait=true", {"task": "t"}, status=201, **who)
        assert result["status"] == "failed" and result["error"]
        assert source == "command" or result["cause"]["kind"] == "bad_request"
        events = web.stream(f"run={result['id']}", **who).until("run_finished")
        return [
            json.dumps(result),
            json.dumps([{**event, "pipeline": None} for event in events]),
            web.request("GET", f"/api/runs/{result['id']}", **who).text,
            web.request("POST", "/v1/chat/completions", chat, status=502, **who).text,
            web.request("POST", "/mcp", call_of("p"), via=web.connect(), **who).read().decode(),
        ]

    with serve(troupe, file) as web:
        assert [text for text in everything() if PRIVATE not in text] == []
        token = web.token("app", "caller")
        assert [text for text in everything(token=token) if PRIVATE in text] == []


def test_a_prompt_and_a_failed_tool_show_a_caller_no_error(troupe, server):
    server.script = [Reply(calls=[Call("broken", {})]), HttpError(400, PRIVATE)]
    tools = {"broken": {**COMPLAINS, "description": "Fails"}}
    file = troupe.pipeline({"a": {"tools": ["broken"], "allow": ["broken"]}}, tools=tools)
    with serve(troupe, file) as web:
        app = {"token": web.token("app", "caller")}
        run = web.post("/api/pipelines/p/conversations", {}, status=201, **app)["id"]
        said = web.post(f"/api/runs/{run}/prompts?wait=true", {"text": "t"}, status=202, **app)
        assert said["prompt"]["finish"] == "error"
        events = web.stream(f"run={run}", **app).until("turn_finished")
        assert PRIVATE not in json.dumps([said, events, web.get(f"/api/runs/{run}", **app)])
        owners = web.stream(f"run={run}").until("tool_finished")
        assert PRIVATE in owners[-1]["output"]


def test_a_refusal_that_is_no_fault_of_the_callers_is_explained_to_the_publisher(troupe, server):
    file = troupe.pipeline(["a"], provider={"api_key_env": "OLD_KEY"})
    with serve(troupe, file, env={"OLD_KEY": server.key}) as web:
        app = {"token": web.token("app", "caller")}
        run = web.post("/api/pipelines/p/conversations", {}, status=201, **app)["id"]
    troupe.wait_until_no_worker()
    with serve(troupe, troupe.pipeline(["a"])) as web:
        refusal = web.post(f"/api/runs/{run}/prompts", {"text": "t"}, status=409, **app)
    assert refusal["cause"] == {"kind": "missing_variable"}
    assert "OLD_KEY" not in refusal["error"] and "OLD_KEY" in web.process.err
