"""A branch that fails or is blocked, beside one that has a job, a wakeup, a request or a timer."""

import json
import time

import pytest
from harness import needs_sandbox, of_type, sh, types_of, wait_for
from model_server import Call, Gate, HttpError, Reply
from test_flows import by_agent, for_each, repeat, who

TOOLS = {"tools": ["schedule_wakeup", "run_background"], "allow": ["run_background"]}
BUILD = Call("run_background", {"command": "until [ -e go ]; do sleep 0.02; done; echo built"})
OK = {"type": "object", "properties": {"ok": {"type": "boolean"}}, "required": ["ok"]}
LIST = {"type": "object", "properties": {"items": {"type": "array"}}, "required": ["items"]}
# It fails only once the other branch has got as far as the test wants.
BAD = sh("until [ -e fail ]; do sleep 0.02; done; exit 1")
AGENTS = {
    "bad": BAD,
    "builder": {"instructions": "builder", **TOOLS},
    "judge": sh("echo '{\"ok\": true}'", output_schema=OK),
    "planner": sh("echo '{\"items\": [1]}'", output_schema=LIST),
    "after": sh("touch after; echo x"),
}
ROUTE = {"agent": "judge", "field": "ok", "cases": {"true": ["builder"]}}
SIBLINGS = {
    "agent": "builder",
    "parallel": {"parallel": ["builder", "judge"]},
    "repeat": repeat(["builder", "judge"]),
    "route": ["judge", {"route": ROUTE}],
    "for_each": ["planner", for_each(["builder"])],
}


def beside_bad(troupe, sibling="builder", agents=None, **keys):
    steps = [{"parallel": ["bad", sibling]}, "after"]
    return troupe.pipeline({**AGENTS, **(agents or {})}, steps=steps, **keys)


def builder(request):
    """Builds again whenever it is told anything but that the build has succeeded."""
    last = request.messages[-1]
    if last.role == "tool":
        return "Waiting"
    return "Built" if "exit status 0" in last.text else Reply(calls=[BUILD])


def wake(seconds):
    return Reply(calls=[Call("schedule_wakeup", {"delay_secs": seconds, "prompt": "Wake up"})])


def finished(troupe, run, agent):
    return [turn for turn in troupe.show(run)["turns"] if turn["agent"] == agent and turn["finish"]]


def fail_bad_after_a_turn(troupe):
    run = troupe.only_run()
    wait_for(lambda: finished(troupe, run, "builder"))
    troupe.write("fail", "")
    wait_for(lambda: finished(troupe, run, "bad"))
    return run


@needs_sandbox
@pytest.mark.parametrize("sibling", SIBLINGS)
def test_a_job_beside_a_failure_finishes_and_then_the_run_fails(troupe, server, sibling):
    server.script = builder
    command = troupe.start("run", beside_bad(troupe, SIBLINGS[sibling]), "x", "--json")
    run = fail_bad_after_a_turn(troupe)
    assert troupe.show(run)["error"].startswith("bad: ")
    troupe.write("go", "")
    result = command.finish(1).json
    assert result["status"] == "failed" and result["error"].startswith("bad: ")
    assert len(server.requests) == 3 and not troupe.read("after")
    assert [job["end"] for job in of_type(troupe.events(run), "job_finished")] == ["exited"]


@needs_sandbox
def test_a_job_of_one_item_outlasts_the_failure_of_another(troupe, server):
    def script(request):
        return HttpError(400) if request.messages[-1].text.endswith("2") else builder(request)

    server.script = script
    planner = sh("echo '{\"items\": [1, 2, 3]}'", output_schema=LIST)
    steps = ["planner", for_each(["builder"], jobs=2)]
    command = troupe.start("run", troupe.pipeline({**AGENTS, "planner": planner}, steps=steps), "x")
    run = troupe.only_run()
    wait_for(lambda: len(finished(troupe, run, "builder")) == 2)
    troupe.write("go", "")
    assert "item 2" in command.finish(1).err
    assert len(server.requests) == 4


@needs_sandbox
def test_a_failed_agents_own_job_is_stopped_and_wakes_nobody(troupe, server):
    server.script = [Reply(calls=[BUILD]), HttpError(400)]
    result = troupe.run(troupe.pipeline({"builder": AGENTS["builder"]}), status=1)
    assert result["status"] == "failed" and len(server.requests) == 2


@needs_sandbox
def test_a_job_beside_a_spent_budget_finishes_and_then_the_run_pauses(troupe, server):
    server.script = builder
    agents = {
        "builder": {**AGENTS["builder"], "max_tokens": 100},
        "bad": sh("until [ -e fail ]; do sleep 0.02; done; echo x"),
        "dear": {"max_tokens": 100_000},
    }
    steps = [{"parallel": [["bad", "dear"], "builder"]}]
    command = troupe.start("run", troupe.pipeline(agents, steps=steps, budget=0.1), "x", "--json")
    run = fail_bad_after_a_turn(troupe)
    wait_for(lambda: [t for t in troupe.show(run)["turns"] if t["agent"] == "dear"])
    wait_for(lambda: troupe.show(run)["status"] != "running")
    troupe.write("go", "")
    result = command.finish(3).json
    assert (result["reason"], len(server.requests)) == ("budget", 3)
    assert finished(troupe, run, "builder")[-1]["text"] == "Built"


def test_a_wakeup_beside_a_failure_fires_and_resume_redoes_only_the_failure(troupe, server):
    gate = Gate()
    server.script = [wake(1), Reply("Later", gate=gate), "Awake"]
    file = beside_bad(troupe, agents={"bad": sh("cat mended")})
    command = troupe.start("run", file, "x", "--json")
    troupe.wait_for_event("run_failing")
    gate.wait_for_arrivals()
    gate.open()
    result = command.finish(1).json
    assert result["status"] == "failed" and result["turns"][-1]["text"] == "Awake"
    troupe.write("mended", "yes")
    troupe("resume", result["id"])
    assert len(server.requests) == 3


def test_a_request_beside_a_failure_is_answered_and_then_the_run_fails(troupe, server):
    troupe.write("fail", "")
    result = troupe.run(beside_bad(troupe, ["builder", "judge"], approve=["builder"]), status=4)
    assert result["status"] == "waiting" and result["error"].startswith("bad: ")
    troupe("approve", result["pending"][0]["id"], status=None)
    events = troupe.events(result["id"])
    assert [event["agent"] for event in of_type(events, "turn_finished")][-1] == "judge"
    assert types_of(events).count("run_failing") == 1 and events[-1]["status"] == "failed"


def test_every_does_not_keep_a_failed_run_alive(troupe, server):
    gate = Gate()
    server.script = by_agent(builder=Reply("Tick", gate=gate))
    agents = {"bad": BAD, "builder": {"instructions": "builder", "every": "1s"}}
    command = troupe.start(
        "run", troupe.pipeline(agents, steps=[{"parallel": ["bad", "builder"]}]), "x"
    )
    gate.wait_for_arrivals()
    overdue = time.time() + 1
    troupe.write("fail", "")
    wait_for(lambda: finished(troupe, troupe.only_run(), "bad") and time.time() > overdue)
    gate.open()
    command.finish(1)
    assert len(server.requests) == 1


def test_cancel_ends_a_run_whose_other_branch_still_sleeps(troupe, server):
    server.script = [wake(3600), "Later"]
    command = troupe.start("run", beside_bad(troupe), "x", "--json")
    troupe("cancel", fail_bad_after_a_turn(troupe))
    assert command.finish(1).json["status"] == "cancelled"


def test_wakeups_fire_in_many_runs_that_also_wait_for_a_person(troupe, server):
    def script(request):
        if who(request) == "builder" and len(request.messages) == 1:
            return wake(3)
        return "Awake" if request.messages[-1].text == "Wake up" else "Later"

    server.script = script
    agents = {"builder": AGENTS["builder"], "asker": {"instructions": "asker"}}
    file = troupe.pipeline(agents, steps=[{"parallel": ["asker", "builder"]}], approve=["asker"])
    troupe.write("rows.txt", "".join(f"row {n}\n" for n in range(260)))
    troupe("batch", file, "rows.txt", "--jobs", 64, status=4)
    server.wait_for_requests(260 * 4)
    assert {row["status"] for row in troupe("ps", "--json").json} <= {"waiting", "running"}


def test_a_waiting_run_that_loses_the_worker_for_its_wakeup_pauses(troupe, server):
    server.script = by_agent(builder=[wake(3600), "Later"])
    agents = {"builder": AGENTS["builder"], "asker": {"instructions": "asker"}}
    file = troupe.pipeline(agents, steps=[{"parallel": ["asker", "builder"]}], approve=["asker"])
    run = troupe.run(file, status=4)["id"]
    troupe.kill_everything()
    wait_for(lambda: troupe.show(run)["reason"] == "no_worker")


def test_lowering_jobs_loses_no_item_that_has_begun(troupe, server):
    """The later items have requests pending, and only a walk that reaches them sees an answer."""
    planner = sh(f"echo '{json.dumps({'items': [1, 2, 3]})}'", output_schema=LIST)

    def write(jobs):
        agents = {"planner": planner, "a": {}, "b": sh("cat >> seen; echo x")}
        steps = ["planner", for_each(["a", "b"], jobs=jobs)]
        return troupe.pipeline(agents, steps=steps, approve=["a"])

    server.script = lambda request: f"reply {request.messages[-1].text[-1]}"
    run = troupe.run(write(3), status=4)["id"]
    write(1)
    pending = troupe("resume", run, "--reload", "--json", status=4).json["pending"]
    (last,) = [request for request in pending if request["text"] == "reply 3"]
    troupe("approve", last["id"], status=None)
    troupe("resume", run, status=4)
    assert troupe.read("seen").strip() == "reply 3"
