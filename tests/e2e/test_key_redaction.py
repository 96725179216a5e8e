"""Each way by which a key could leave an actor. A test checks that the text around the key arrived,
so that it cannot pass because nothing did."""

import json
import os
import sys

import pytest
from harness import APIS, needs_sandbox, of_type, sh, wait_for
from mcp_servers import FOLDER
from model_server import Call, Reply
from test_faults import start_under
from test_wakeups import UNTIL_GO, calls, job, last_said, sleeper

REDACTED = "[redacted LAB_KEY]"


def assert_not_stored(troupe, text):
    """Returns the events of the only run, which must have stopped."""
    events = troupe.events(troupe.only_run())
    assert text not in json.dumps(events) and text.encode() not in troupe.stored()
    return events


@pytest.mark.parametrize("api", APIS)
@pytest.mark.parametrize("part", ["arguments", "name", "id"])
def test_a_key_in_a_models_tool_call(troupe, server, api, part):
    key = server.key
    leak = {"arguments": {"path": key}, "name": key, "id": f"call_{key}"}[part]
    server.script = [Reply(calls=[Call(**{"name": "list_files", part: leak})]), "Done"]
    assert (
        troupe.run(troupe.pipeline({"a": {"tools": ["list_files"]}}, api=api))["output"] == "Done"
    )
    first, _ = of_type(assert_not_stored(troupe, key), "model_call")
    assert REDACTED in first["reply"]["calls"][0][part]


def test_a_key_in_the_name_of_a_call_that_was_cut_off(troupe, server):
    server.script = lambda request: Reply(calls=[Call(server.key, '{"a": ')], stop="length")
    troupe.run(troupe.pipeline({"a": {"tools": ["list_files"]}}), status=1)
    first, *_ = of_type(assert_not_stored(troupe, server.key), "model_call")
    assert first["reply"]["cut_call"] == REDACTED


def test_reasoning_is_kept_for_the_provider_unless_it_has_a_key(troupe, server):
    server.script = [
        Reply(calls=[Call("list_files")], reasoning="I saw nothing."),
        Reply("Done", reasoning=f"I saw {server.key}."),
    ]
    troupe.run(troupe.pipeline({"a": {"tools": ["list_files"]}}, api="anthropic"))
    first, _ = of_type(assert_not_stored(troupe, server.key), "model_call")
    assert "I saw nothing." in json.dumps(first["reply"])


@needs_sandbox
def test_a_key_in_the_projects_instructions(troupe, server):
    """Only the first 32 KiB are read, and they end in the middle of the second key."""
    half = server.key[:12]
    start = f"Use {server.key}.\n".ljust(32 * 1024 - len(half) - 1, "x")
    troupe.write("AGENTS.md", f"{start}\n{server.key}\n")
    troupe.run(troupe.pipeline({"a": {"preset": "coder"}}))
    assert f"Use {REDACTED}." in server.requests[0].system
    assert_not_stored(troupe, half)


@needs_sandbox
def test_a_key_that_a_job_prints_in_two_parts(troupe, server):
    half = server.key[:12]
    troupe.write("first", f"begun {half}")
    troupe.write("second", f"{server.key[12:]} ended")
    start = job(f"cat first; {UNTIL_GO}; cat second")

    def check_and_repeat(request):
        if request.messages[-1].role == "tool":
            return last_said(request)
        return calls(
            start if request.number == 1 else Call("check_background", {"job_id": "job-1"})
        )

    server.script = check_and_repeat
    run = troupe("send", sleeper(troupe), "x", "--once", "--json").json["id"]
    wait_for(lambda: "begun" in troupe("send", run, "Well?", "--once").out, "the first part")
    troupe.write("go", "")
    troupe.wait_for_event("job_finished", run)
    troupe("cancel", run)
    (finished,) = of_type(assert_not_stored(troupe, half), "job_finished")
    assert finished["output"] == f"begun {REDACTED} ended"


def test_a_key_in_an_mcp_servers_tools_and_questions(troupe, server):
    key = troupe.env["MCP_TEST_KEY"] = "made-up-key-for-mcp"
    command = [sys.executable, str(FOLDER / "mock.py"), "log", "new", "tells_key"]
    tools = {"s": {"mcp": {"command": command, "env": ["MCP_TEST_KEY"]}}}
    server.script = [Reply(calls=[Call("s__elicit")])]
    file = troupe.pipeline({"a": {"tools": ["s"], "allow": ["s__*"]}}, tools=tools)
    (question,) = troupe.run(file, status=4)["pending"]
    assert question["text"] == "Who? [redacted MCP_TEST_KEY]"
    for part in ("A tool.", "Its input."):
        assert f"{part} [redacted MCP_TEST_KEY]".encode() in server.requests[0].raw
    troupe("cancel", question["run"])
    assert_not_stored(troupe, key)


def test_a_command_cannot_read_keys_from_troupes_processes(troupe):
    """Root gives up the capabilities with which it could read any process."""
    ordinary = ["setpriv", "--bounding-set=-all,+dac_override", "--inh-caps=-all"]
    wrapper = ordinary if os.geteuid() == 0 else []
    script = (
        f"touch started; {UNTIL_GO}; for pid in $$ $(cat pids); do "
        "if head -c 1 /proc/$pid/environ >/dev/null; then cat /proc/$pid/comm; fi; done"
    )
    command = start_under(troupe, wrapper, "run", troupe.pipeline({"a": sh(script)}), "x")
    wait_for((troupe.workspace / "started").exists, "the command")
    ours = troupe.processes()
    assert {"troupe-worker", "troupe-spawner", "troupe-actor"} <= set(ours.values())
    troupe.write("pids", " ".join(map(str, [command.pid, *ours])))
    troupe.write("go", "")
    assert command.finish().out == "sh\n"
