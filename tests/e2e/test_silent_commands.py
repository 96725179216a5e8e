"""Exit status 0 is success, even with no output."""

import pytest
import troupe as sdk
from harness import APIS, sh
from model_server import Call, Reply
from test_python_sdk import become

QUIET = sh("echo ran >> effects")
FLAG = {"type": "object", "properties": {"ok": {"type": "boolean"}}}


@pytest.mark.parametrize("script", ["true", "echo", "echo noise >&2"])
def test_a_silent_last_step_is_done_and_is_not_run_again(troupe, script):
    result = troupe.run(troupe.pipeline({"quiet": sh(f"echo ran >> effects; {script}")}))
    assert (result["status"], result["output"].strip(), result["error"]) == ("done", "", None)
    assert [turn["finish"] for turn in result["turns"]] == ["done"]
    troupe("resume", result["id"], status=None)
    assert troupe.read("effects") == "ran\n"


@pytest.mark.parametrize("api", APIS)
def test_the_next_model_is_told_that_the_step_ran(troupe, server, api):
    agents = {"a": {}, "quiet": QUIET, "also": sh("echo")}
    steps = ["a", "quiet", "a", {"parallel": ["quiet", "also"]}, "a"]
    assert troupe.run(troupe.pipeline(agents, api=api, steps=steps))["output"] == "Reply 3."
    assert [request.messages[-1].text for request in server.requests[1:]] == [
        "[quiet]:\n(no output)",
        "[quiet]:\n(no output)\n\n[also]:\n(no output)",
    ]


def test_the_next_command_reads_nothing(troupe):
    result = troupe.run(troupe.pipeline({"quiet": QUIET, "count": {"command": ["wc", "-c"]}}))
    assert result["output"].strip() == "0"


def test_resume_and_fork_keep_a_silent_step(troupe):
    file = troupe.pipeline({"quiet": QUIET, "after": sh("cat go")})
    run = troupe.run(file, status=1)["id"]
    troupe.write("go", "fine")
    assert troupe("resume", run, "--json").json["output"] == "fine"
    assert troupe("fork", run, "--from", "after", "--json").json["output"] == "fine"
    assert troupe.read("effects") == "ran\n"


def test_a_silent_reply_can_be_approved(troupe):
    result = troupe.run(troupe.pipeline({"quiet": QUIET}, approve=["quiet"]), status=4)
    assert "(no output)" in troupe("approvals").out
    troupe("approve", result["pending"][0]["id"])
    troupe("resume", result["id"])
    assert troupe.read("effects") == "ran\n"


@pytest.mark.parametrize(
    ("script", "cause"), [("true", "printed nothing"), ("echo '{\"ok\": 1}'", "does not follow")]
)
def test_a_success_that_breaks_its_schema_is_not_repeated_unasked(troupe, script, cause):
    agent = sh(f"echo ran >> effects; {script}", output_schema=FLAG)
    result = troupe.run(troupe.pipeline({"quiet": agent}), status=1)
    assert cause in result["error"]
    assert troupe("resume", result["id"], "--json", status=None).json["reason"] == "outcome_unknown"
    assert troupe.read("effects") == "ran\n"
    troupe("resume", result["id"], "--rerun", status=1)
    assert troupe.read("effects") == "ran\nran\n"


@pytest.mark.parametrize("api", APIS)
def test_a_silent_tool_succeeds(troupe, server, api):
    server.script = [Reply(calls=[Call("quiet", {})]), "Done."]
    agent = {"tools": ["quiet"], "allow": ["quiet"]}
    troupe.run(troupe.pipeline({"a": agent}, api=api, tools={"quiet": QUIET}))
    result = server.requests[1].messages[-1]
    assert (result.text, result.is_error) == ("(no output)", False)


def test_a_function_may_return_nothing(troupe, server, monkeypatch):
    become(monkeypatch, troupe)
    file = troupe.pipeline({"quiet": {"external": "quiet"}, "a": {}})
    with sdk.serving(sdk.participant("quiet")(lambda turn: None)):
        assert troupe.run(file)["status"] == "done"
    assert server.requests[0].messages[-1].text.endswith("[quiet]:\n(no output)")


def test_a_model_that_says_nothing_still_fails(troupe, server):
    server.script = lambda request: " "
    assert troupe.run(troupe.pipeline(["a"]), status=1)["status"] == "failed"
