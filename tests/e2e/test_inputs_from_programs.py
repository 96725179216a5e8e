"""Inputs over HTTP and from the two libraries."""

import json
from pathlib import Path

import pytest
import troupe as sdk
from gateway import Gateway
from harness import sh, wait_for
from test_attachments import png, sent
from test_c_sdk import INVALID, c, prefix  # noqa: F401
from test_python_sdk import client  # noqa: F401

INPUTS = {"n": {"type": "integer"}, "tone": {"type": "string", "default": "dry"}}
AGENTS = {"say": {"command": ["cat"], "prompt": "${{ task }}, ${{ inputs.tone }}"}}
PIPELINE = {"inputs": INPUTS, "task": "n is ${{ inputs.n }}", "agents": AGENTS}
TALKER = {"a": {"instructions": "Be ${{ inputs.tone }}.", "prompt": "${{ inputs.n }}"}}
BIG = 10**30 + 1


def test_over_http(troupe):
    with Gateway(troupe) as web:
        body = {"pipeline": PIPELINE, "inputs": {"n": BIG}, "id": "0123456789abcdef"}
        run = web.post("/api/runs", body, status=201)["id"]
        assert wait_for(lambda: web.get(f"/api/runs/{run}")["output"]) == f"n is {BIG}, dry"
        assert web.get(f"/api/runs/{run}")["inputs"] == {"n": BIG, "tone": "dry"}
        web.post("/api/runs", {**body, "inputs": {"n": BIG + 1}}, status=409)
        for inputs, complaint in [
            ({}, "is required"),
            ({"n": "1"}, '"n" is not valid'),
            ({"n": 1, "m": 2}, 'no input "m"'),
        ]:
            refusal = web.post("/api/runs", {"pipeline": PIPELINE, "inputs": inputs}, status=422)
            assert complaint in refusal["error"]
        bare = {"pipeline": {"agents": {"a": sh("cat")}}}
        assert "no task" in web.post("/api/runs", bare, status=422)["error"]


def test_a_pipeline_in_a_request_cannot_read_the_gateways_files(troupe):
    troupe.write("private.json", "{}")
    with Gateway(troupe) as web:
        for agent in [
            {"instructions_file": "private.json"},
            {"output_schema": {"$ref": "private.json"}},
        ]:
            body = {"task": "x", "pipeline": {"model": "local/m", "agents": {"a": agent}}}
            assert "cannot read a file" in web.post("/api/runs", body, status=422)["error"]


def test_from_python(client, troupe, server):  # noqa: F811
    builder = sdk.PipelineBuilder().inputs(**INPUTS).task(PIPELINE["task"])
    pipeline = builder.participants(**AGENTS).build()
    result = client.run(pipeline, inputs={"n": BIG})
    assert (result.output, result.inputs) == (f"n is {BIG}, dry", {"n": BIG, "tone": "dry"})
    fork = client.get_run(result.id).fork("say", inputs={"tone": "warm"})
    assert fork.wait().output == f"n is {BIG}, warm"
    with pytest.raises(sdk.InvalidRequest, match='"n" is not valid'):
        client.run(pipeline, inputs={"n": True})

    server.script = ["ok"]
    talk = client.converse(troupe.pipeline(TALKER, inputs=INPUTS), inputs={"tone": "kind"})
    talk.turn("hi")
    assert server.requests[0].system == "Be kind."


def test_python_reads_a_path_and_repeats_until_an_exit_status(client, troupe):  # noqa: F811
    troupe.write("n.txt", "notes\n")
    tests = sh("cat >>log; test $(wc -l <log) = 2", may_fail=True, prompt="${{ inputs.notes }}")
    builder = sdk.PipelineBuilder().inputs(notes={"type": "file"}).participants(tests=tests)
    pipeline = builder.add(sdk.repeat("tests", agent="tests", exit=0, max=3)).build()
    result = client.run(pipeline, inputs={"notes": Path("n.txt")})
    assert [turn.exit for turn in result.turns] == [1, 0] and troupe.read("log") == "notes\n" * 2


def test_python_attaches_an_image(client, troupe, server):  # noqa: F811
    file = troupe.pipeline({"a": {"prompt": "${{ inputs.x }}"}}, inputs={"x": {"type": "file"}})
    server.script = ["ok"]
    result = client.run(file, inputs={"x": troupe.write("s.png", png())})
    assert result.inputs == {"x": "s.png"} and sent(server.requests[0]) == [png()]


def test_from_c(c, troupe, server):  # noqa: F811
    c.do(("load", troupe.write("c.json", json.dumps(PIPELINE))))
    assert c("inputs", "[]")[0] == INVALID
    assert c("start") == (INVALID, 'the input "n" is required, and has no value')
    c.do(("inputs", '{"n": 7}'), "start")
    assert c("wait")["output"] == "n is 7, dry"

    server.script = ["ok"]
    c.do(("load", troupe.pipeline(TALKER, inputs=INPUTS)), ("inputs", '{"tone": "kind"}'))
    c.do("converse")
    assert c("turn", "hi")["output"] == "ok" and server.requests[0].system == "Be kind."
