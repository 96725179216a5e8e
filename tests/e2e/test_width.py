"""A private worker takes as many turns at once as its runs ask for."""

import json

import pytest
from harness import sh, wait_for
from model_server import Gate, Reply

WIDE = 70
LIST = {"type": "object", "properties": {"items": {"type": "array"}}, "required": ["items"]}


def fan_out(troupe, count):
    lister = sh(f"echo '{json.dumps({'items': list(range(count))})}'", output_schema=LIST)
    each = {"agent": "lister", "field": "items", "steps": ["a"], "jobs": count}
    return troupe.pipeline({"lister": lister, "a": {}}, steps=["lister", {"for_each": each}])


@pytest.mark.parametrize("verb", [["run", "x"], ["batch", "rows.txt", "--jobs", 1]])
def test_for_each_is_as_wide_as_its_jobs(troupe, server, verb):
    gate = Gate()
    server.script = [Reply("ok", gate=gate) for _ in range(WIDE)]
    troupe.write("rows.txt", "x\n")
    command = troupe.start(verb[0], fan_out(troupe, WIDE), *verb[1:])
    gate.wait_for_arrivals(WIDE)
    gate.open()
    command.finish()


def test_a_setting_narrows_it(troupe, server):
    gate = Gate()
    server.script = [Reply("ok", gate=gate) for _ in range(5)]
    command = troupe.start("run", fan_out(troupe, 5), "x", env={"TROUPE_SLOTS": "2"})
    gate.wait_for_arrivals(2)
    (worker,) = wait_for(lambda: troupe.status()["workers"], "the worker")
    assert (worker["slots"], worker["busy"], len(server.requests)) == (2, 2, 2)
    gate.open()
    command.finish()

    refused = troupe("run", fan_out(troupe, 5), "x", env={"TROUPE_SLOTS": "0"}, status=1)
    assert "TROUPE_SLOTS must be a whole number from 1 to 10000" in refused.err
