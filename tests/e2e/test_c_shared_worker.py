"""The C library's handles share a private worker, and each run still stops with its own."""

import json

import pytest
from harness import is_alive, kill, sh, wait_for
from model_server import Call, Reply
from test_c_sdk import Driver, launch, prefix  # noqa: F401

HELD = sh('task=$(cat); echo $$ > "pid-$task"; until [ -e go ]; do sleep 0.02; done; echo "$task"')


@pytest.fixture
def program(troupe, prefix):  # noqa: F811
    def start(agent):
        process = launch(troupe, prefix / "handles", troupe.pipeline({"a": agent}))

        def call(line):
            print(line, file=process.stdin, flush=True)
            return process.stdout.readline().strip()

        return process, call

    return start


def command_of(troupe, task):
    return int(wait_for(lambda: troupe.read(f"pid-{task}"), "the command"))


def worker_of(troupe, run):
    return troupe.events(run)[0]["worker"]


def test_runs_share_a_worker_while_the_environment_stays_the_same(troupe, program):
    process, call = program(sh('printf %s "$TEAM_TOKEN"', env=["TEAM_TOKEN"]))
    runs, outputs = [], []
    for number, token in enumerate(["one", "one", "two"]):
        call(f"setenv TEAM_TOKEN={token}")
        runs.append(call("start x"))
        outputs.append(json.loads(call(f"wait {number}"))["output"])
        call(f"destroy {number}")
    assert outputs == ["one", "one", "two"]
    first, second, third = (worker_of(troupe, run) for run in runs)
    assert first == second != third
    process.finish()
    assert "troupe-worker" not in troupe.processes().values()


def test_destroying_a_handle_stops_its_run_and_no_other(troupe, program):
    process, call = program(HELD)
    doomed, _ = call("start doomed"), call("start spared")
    doomed_pid, spared_pid = command_of(troupe, "doomed"), command_of(troupe, "spared")
    call("destroy 0")
    assert not is_alive(doomed_pid) and is_alive(spared_pid)
    result = troupe.show(doomed)
    assert (result["status"], result["reason"]) == ("paused", "no_worker")
    troupe.write("go", "")
    assert json.loads(call("wait 1"))["output"].strip() == "spared"
    process.finish()


def test_only_the_detached_run_outlives_a_program_that_is_killed(troupe, program):
    process, call = program(HELD)
    kept, tied = call("start kept"), call("start tied")
    kept_pid, tied_pid = command_of(troupe, "kept"), command_of(troupe, "tied")
    assert call("detach 0") == "ok"
    kill(process.pid)
    wait_for(lambda: troupe.show(tied)["status"] == "paused", "the other run to pause")
    assert troupe.show(tied)["reason"] == "no_worker"
    assert is_alive(kept_pid) and not is_alive(tied_pid)
    troupe.write("go", "")
    assert troupe.events(kept)[-1]["status"] == "done"
    wait_for(lambda: "troupe-worker" not in troupe.processes().values(), "the worker to leave")


def test_a_program_goes_on_after_troupe_was_stopped(troupe, program):
    process, call = program(sh("cat"))
    for number in range(2):
        call("start x")
        assert json.loads(call(f"wait {number}"))["status"] == "done"
        call(f"destroy {number}")
        troupe("stop")
    process.finish()


def test_one_handle_too_many_is_refused(troupe, program):
    process, call = program(sh("cat"))
    run = call("start x")
    count, why = call(f"hoard {run}").split(maxsplit=1)
    # Which limit comes first depends on `ulimit -n`.
    assert 100 < int(count) < 1000 and why.startswith("cannot ")
    call("start y")
    assert json.loads(call("wait 1"))["output"] == "y"
    process.finish()


def test_a_conversation_s_job_ends_with_its_handle(troupe, server, prefix):  # noqa: F811
    job = Call("run_background", {"command": "touch begun; sleep 600"})
    server.script = [Reply(calls=[job]), "Started"]
    agent = {"tools": ["run_background"], "allow": ["run_background"], "sandbox": "off"}
    c = Driver(troupe, prefix)
    c.do(("load", troupe.pipeline({"a": agent})), "converse a")
    assert c("turn", "x")["output"] == "Started"
    wait_for(lambda: (troupe.workspace / "begun").exists(), "the job")
    c.do("converse a")
    wait_for(lambda: not any(a["run"] for a in troupe.status()["actors"]), "the job to end")
    c.process.finish()
