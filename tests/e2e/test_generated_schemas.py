"""Schemas as Pydantic 2.14, Zod 4.6 and zod-to-json-schema wrote them, with values to judge."""

import json
from pathlib import Path

import pytest
from harness import sh
from jsonschema import Draft202012Validator
from model_server import Call, Reply

LINES = Path(__file__).with_name("generated_schemas.jsonl").read_text().splitlines()
CASES = {case["title"]: case for case in map(json.loads, LINES)}


@pytest.mark.parametrize("title", CASES)
def test_a_tool_takes_only_the_valid_values(troupe, server, title):
    case = CASES[title]
    values = case["valid"] + case["invalid"]
    server.script = [Reply(calls=[Call("keep", value) for value in values]), "Done."]
    tool = sh("cat >> kept; echo >> kept", description="Keeps it.", parameters=case["schema"])
    agent = {"tools": ["keep"], "allow": ["keep"]}
    troupe.run(troupe.pipeline({"a": agent}, api="anthropic", tools={"keep": tool}))
    kept = [json.loads(line) for line in troupe.read("kept").splitlines() if line]
    assert kept == case["valid"]
    # Anthropic refuses a schema in an older draft. Python cannot read ECMAScript's patterns.
    offered = server.requests[0].tools[0].parameters
    Draft202012Validator.check_schema(offered, format_checker=None)
    assert offered["type"] == "object" and offered["properties"]
