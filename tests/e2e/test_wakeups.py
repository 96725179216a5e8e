"""Wakeups, `every` and background jobs, in pipelines and in conversations."""

import itertools
import re
import sys
import time
from pathlib import Path

import pytest
from harness import SANITIZED, is_alive, kill, needs_sandbox, of_type, sh, types_of, wait_for
from mcp_servers import FOLDER
from model_server import Call, Gate, HttpError, Reply

TOOLS = ["schedule_wakeup", "run_background", "check_background", "cancel_background"]
UNTIL_GO = "until [ -e go ]; do sleep 0.02; done"
BOTH = pytest.mark.parametrize("verb", ["run", "send"])


def sleeper(troupe, others=None, **agent):
    return troupe.pipeline(
        {"a": {"tools": TOOLS, "allow": ["run_background"], **agent}, **(others or {})}
    )


def wake(seconds, prompt="Wake up"):
    return Call("schedule_wakeup", {"delay_secs": seconds, "prompt": prompt, "reason": "why"})


def job(command, **options):
    return Call("run_background", {"command": command, **options})


def held(name):
    return job(
        f"echo begun; echo x >> {name}; until [ -e go-{name} ]; do sleep 0.02; done; echo {name}"
    )


def calls(*items, **options):
    return Reply(calls=items, **options)


def last_said(request):
    return request.messages[-1].text


def wait_until_due(server):
    """For a wakeup of one second, which was set before the second request."""
    wait_for(lambda: time.monotonic() > server.requests[1].arrived + 1, "the wakeup to be due")


def asleep(troupe):
    run = troupe.only_run()
    wait_for(lambda: troupe.show(run)["status"] == "sleeping", "it to sleep")
    return run


@BOTH
def test_the_last_wakeup_wins(troupe, server, verb):
    server.script = [calls(wake(3600, "Never"), wake(1)), "Later", "Awake"]
    assert troupe(verb, sleeper(troupe), "x").out == "Awake\n"
    assert last_said(server.requests[2]) == "Wake up"
    assert server.requests[2].arrived - server.requests[0].arrived >= 1


@BOTH
def test_no_actor_sleeps_and_a_wakeup_outlasts_every_process(troupe, server, verb):
    server.script = [calls(wake(3600)), "Later"]
    troupe.start(verb, sleeper(troupe), "x")
    run = asleep(troupe)
    assert troupe.status()["actors"] == []
    (before,) = troupe("ps", "--json").json
    troupe.kill_everything()
    assert troupe.show(run)["reason"] == "no_worker"
    troupe("resume", run, "--detach")
    (after,) = troupe("ps", "--json").json
    assert (after["status"], after["wakes"]) == ("sleeping", before["wakes"])


def test_a_pipeline_passes_on_only_the_last_reply(troupe, server):
    server.script = [calls(wake(1)), "Later", "Awake", "Noted"]
    troupe.run(sleeper(troupe, {"b": {}}))
    seen = server.requests[3].raw
    assert (
        b"Awake" in seen and b"the task" in seen and b"Later" not in seen and b"Wake up" not in seen
    )


@BOTH
def test_a_wakeup_due_while_all_was_down_fires_once(troupe, server, verb):
    # The open turn keeps the wakeup from firing before the kill.
    server.script = [calls(wake(1)), Reply("Lost", fault="stall"), "Later", "Awake"]
    troupe.start(verb, sleeper(troupe), "x")
    server.wait_for_requests(2)
    run = troupe.only_run()
    troupe.kill_everything()
    wait_until_due(server)
    assert troupe.show(run)["reason"] == "no_worker"
    assert troupe("resume", run).out == "Awake\n"
    troupe("resume", run)
    assert len(server.requests) == 4


def test_a_wakeup_outlasts_the_broker(troupe, server):
    server.script = [calls(wake(2)), "Later", "Awake"]
    troupe("run", sleeper(troupe), "x", "--detach")
    troupe.wait_for_event("turn_finished")
    kill(troupe.status()["broker_pid"])
    server.wait_for_requests(3)
    wait_for(lambda: not troupe.processes(), "all to end")


def test_a_prompt_does_not_wait_behind_a_wakeup_and_clear_drops_it(troupe, server):
    server.script = [calls(wake(3600)), "Later", "At once"]
    command = troupe.start("send", sleeper(troupe), "x")
    run = asleep(troupe)
    other = troupe.start("send", run, "Now")
    wait_for(lambda: troupe.show(run)["output"] == "At once")
    troupe("clear", run)
    command.finish()
    other.finish()
    assert troupe.show(run)["status"] == "idle"


def test_once_starts_no_other_turn(troupe, server):
    server.script = [calls(wake(1)), "Later", "Awake"]
    result = troupe("send", sleeper(troupe), "x", "--once", "--json").json
    assert (result["status"], result["output"]) == ("sleeping", "Later")
    wait_for(lambda: not troupe.processes(), "all to end")
    wait_until_due(server)
    assert troupe.show(result["id"])["status"] == "sleeping"
    assert len(server.requests) == 2 and troupe("resume", result["id"]).out == "Awake\n"


@BOTH
def test_max_turns_fails_the_run(troupe, server, verb):
    server.script = itertools.cycle([calls(wake(1)), "Later"])
    result = troupe(verb, sleeper(troupe, max_turns=2), "x", "--json", status=1).json
    assert (result["status"], len(result["turns"])) == ("failed", 2) and "max_turns" in result[
        "error"
    ]


def test_a_delay_out_of_range_is_the_models_to_mend(troupe, server):
    server.script = [calls(wake(0), wake(31 * 86400), wake(5, " ")), "Done"]
    troupe.run(sleeper(troupe))
    assert [m.text[:7] for m in server.requests[1].messages if m.role == "tool"] == ["Failed:"] * 3


@BOTH
def test_every_goes_on_after_a_failure_and_makes_up_missed_beats_once(troupe, server, verb):
    server.script = lambda request: HttpError(400) if request.number == 2 else f"r{request.number}"
    troupe.start(verb, troupe.pipeline({"a": {"every": "1s", "keep_turns": 1}}), "Check it")
    server.wait_for_requests(4)
    troupe.kill_everything()
    stopped, down = len(server.requests), time.monotonic()
    wait_for(lambda: time.monotonic() > down + 3)
    (run,) = troupe("resume", "--all", "--detach").out.split()
    server.wait_for_requests(stopped + 4)
    troupe("cancel", run)
    assert server.requests[stopped + 3].arrived - server.requests[stopped].arrived > 0.95
    assert [turn["finish"] for turn in troupe.show(run)["turns"]][:3] == ["done", "error", "done"]
    sent = server.requests[-1].raw
    assert b"Check it" in sent and sent.count(b'"assistant"') == 1


def test_resume_all_takes_only_what_lost_its_worker(troupe, server):
    gate = Gate()
    server.script = lambda request: Reply("ok", gate=gate)
    runs = [troupe("run", troupe.pipeline(["a"]), "x", "--detach").out.strip() for _ in range(3)]
    gate.wait_for_arrivals(3)
    troupe("interrupt", runs[0])
    troupe.kill_everything()
    gate.open()
    assert "LAB_KEY" in troupe("resume", "--all", env={"LAB_KEY": None}, status=1).err
    assert troupe("resume", "--all").out == f"{runs[1]} done\n{runs[2]} done\n"
    assert troupe.show(runs[0])["reason"] == "interrupted"


def test_an_mcp_server_lasts_from_turn_to_turn(troupe, server):
    server.script = [calls(wake(1)), "Later", "Awake", "Next"]
    tools = {"m": {"mcp": sh(f'echo $$ >> pids; exec "{sys.executable}" "{FOLDER}/mock.py" log')}}
    troupe.run(troupe.pipeline({"a": {"tools": ["m", "schedule_wakeup"]}, "b": {}}, tools=tools))
    (pid,) = troupe.read("pids").split()
    assert not is_alive(pid)


@needs_sandbox
@BOTH
def test_a_job_wakes_its_agent_once(troupe, server, verb):
    server.script = [
        calls(job(UNTIL_GO + "; echo built; exit 3")),
        "Started",
        "Finished",
    ]
    command = troupe.start(verb, sleeper(troupe), "x")
    run = asleep(troupe)
    wait_for(lambda: [actor["kind"] for actor in troupe.status()["actors"]] == ["job"])
    kill(troupe.status()["broker_pid"])
    assert command.poll() is None
    troupe.write("go", "")
    assert command.finish().out == "Finished\n" and len(server.requests) == 3
    assert all(
        part in last_said(server.requests[2])
        for part in ("job-1", "exit status 3", "Output:\nbuilt")
    )
    assert of_type(troupe.events(run), "job_finished")[0]["exit_status"] == 3


@needs_sandbox
def test_a_job_that_prints_much_takes_little_memory(troupe, server):
    flood = "echo head; yes | head -c 50000000; echo tail; touch printed; " + UNTIL_GO
    server.script = [calls(job(flood)), "Started", "Finished"]
    command = troupe.start("run", sleeper(troupe), "x")
    wait_for((troupe.workspace / "printed").exists)
    asleep(troupe)
    status = troupe.status()
    for pid in (status["broker_pid"], status["workers"][0]["pid"], troupe.busy_actor()):
        peak_kib = re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[1]
        assert int(peak_kib) < 30000 or SANITIZED
    troupe.write("go", "")
    command.finish()
    goal = last_said(server.requests[2])
    assert "head\n" in goal and goal.endswith("tail\n") and len(goal) < 34000


@needs_sandbox
def test_jobs_are_delivered_once_in_the_order_that_they_finish(troupe, server):
    gate = Gate()
    check, cancel = (lambda n, tool=tool: Call(tool, {"job_id": f"job-{n}"}) for tool in TOOLS[2:])
    server.script = [
        calls(*map(held, "abcd")),
        calls(check(2), check(4), cancel(4), check(9), gate=gate),
        *["Waiting", "Saw c", "Saw a"],
    ]
    command = troupe.start("run", sleeper(troupe), "x")
    watch = troupe.start("watch", troupe.only_run(), "--json")
    for name in "cba":
        troupe.write(f"go-{name}", "")
        assert any("job_finished" in line for line in watch.stdout)
    wait_for(lambda: troupe.read("d"))
    gate.open()
    assert command.finish().out == "Saw a\n"
    read, running, cancelled, unknown = [m.text for m in server.requests[2].messages][-4:]
    assert "exit status 0" in read and "still running" in running
    assert cancelled == "Cancelled job-4." and unknown.startswith("Failed: You have no job")
    assert [last_said(request).split()[2] for request in server.requests[3:]] == ["job-3", "job-1"]


@needs_sandbox
def test_a_running_job_shows_its_output_so_far(troupe, server):
    def check_and_repeat(request):
        if request.messages[-1].role == "tool":
            return last_said(request)
        check = Call("check_background", {"job_id": "job-1"})
        return calls(held("a") if request.number == 1 else check)

    server.script = check_and_repeat
    run = troupe("send", sleeper(troupe), "x", "--once", "--json").json["id"]
    wait_for(lambda: "begun\n" in troupe("send", run, "Well?", "--once").out, "the output")
    assert "still running" in last_said(server.requests[-1])


@needs_sandbox
@pytest.mark.parametrize("victim", ["job", "everything"])
def test_a_lost_job_is_reported_and_not_run_again(troupe, server, victim):
    server.script = [calls(held("a")), "Started", "Oh"]
    command = troupe.start("run", sleeper(troupe), "x")
    run = asleep(troupe)
    wait_for(lambda: troupe.read("a"))
    if victim == "job":
        kill(troupe.busy_actor())
        command.finish()
    else:
        troupe.kill_everything()
        troupe("resume", run)
    assert "was lost" in last_said(server.requests[2]) and troupe.read("a") == "x\n"


@needs_sandbox
def test_a_job_has_a_time_limit(troupe, server):
    server.script = [calls(job("sleep 600", timeout_secs=1)), "Started", "Oh"]
    troupe.run(sleeper(troupe))
    assert "timed out after 1 s" in last_said(server.requests[2])


def test_a_job_past_the_sixteenth_is_refused(troupe, server):
    server.script = [calls(*(job(f"sleep {600 + n}") for n in range(17))), "Started"]
    run = troupe("send", sleeper(troupe, sandbox="off"), "x", "--once", "--json").json["id"]
    troupe("cancel", run)
    assert "16 jobs running" in last_said(server.requests[1])
    assert len(of_type(troupe.events(run), "job_started")) == 16


@needs_sandbox
def test_a_job_has_a_sandbox_and_a_gate(troupe, server):
    server.script = [calls(job(f"env; ls {troupe.home}")), "Started", "Oh"]
    (request,) = troupe.run(sleeper(troupe, allow=[]), status=4)["pending"]
    troupe("approve", request["id"])
    troupe("resume", request["run"])
    goal = last_said(server.requests[2])
    assert "PATH=" in goal and "LAB_KEY" not in goal and "broker.sock" not in goal


@needs_sandbox
@pytest.mark.parametrize(
    "order, status", [("clear", 0), ("close", 0), ("cancel", 1), ("interrupt", 130)]
)
def test_jobs_end_with_their_conversation(troupe, server, order, status):
    server.script = [calls(held("a")), "Started"]
    command = troupe.start("send", sleeper(troupe), "x")
    run = asleep(troupe)
    wait_for(lambda: troupe.read("a"))
    troupe(order, run)
    assert "job_finished" in types_of(troupe.events(run))
    command.finish(status)
    assert len(server.requests) == 2


@needs_sandbox
def test_a_job_outlasts_a_send_that_returns_at_once(troupe, server):
    server.script = [calls(held("a")), "Started", "Finished"]
    run = troupe("send", sleeper(troupe), "x", "--once", "--json").json["id"]
    troupe.write("go-a", "")
    wait_for(lambda: not troupe.processes(), "all to end")
    assert len(server.requests) == 2 and troupe("resume", run).out == "Finished\n"
    assert "exit status 0" in last_said(server.requests[2])


def test_every_keeps_its_task_through_a_bad_start_and_a_question(troupe, server):
    server.script = lambda request: HttpError(400) if request.number == 1 else "ok"
    file = troupe.pipeline({"a": {"every": "1s", "keep_turns": 0}})
    run = troupe("send", file, "The task", "--detach").out.strip()
    server.wait_for_requests(2)
    wait_for(lambda: troupe("send", run, "A question", "--once", status=None).out == "ok\n")
    later = server.wait_for_requests(len(server.requests) + 2)[-1].raw
    assert b"The task" in later and b"A question" not in later


def test_send_reports_its_own_prompt_whatever_follows(troupe, server):
    server.script = [calls(wake(1)), "Later", HttpError(400), "Awake"]
    run = troupe("send", sleeper(troupe), "x", "--once", "--json").json["id"]
    failed = troupe("send", run, "doomed", status=1)
    assert "HTTP 400" in failed.err and not failed.out and len(server.requests) == 4


def test_a_wakeup_that_its_budget_stops_is_kept(troupe, server):
    gate = Gate()
    server.script = [calls(wake(1)), Reply("Later", gate=gate), "Awake"]
    troupe("budget", "set", "team", "1")
    file = troupe.pipeline({"a": {"tools": ["schedule_wakeup"]}}, budget={"shared": "team"})
    command = troupe.start("send", file, "x")
    gate.wait_for_arrivals()
    run = troupe.only_run()
    troupe("budget", "set", "team", "0")
    gate.open()
    command.finish(3)
    troupe("budget", "set", "team", "1")
    assert troupe("resume", run).out == "Awake\n"


def test_interrupting_a_send_pauses_what_would_sleep_on(troupe, server):
    server.script = [calls(wake(3600)), Reply("Never", fault="stall")]
    command = troupe.start("send", sleeper(troupe), "x")
    server.wait_for_requests(2)
    troupe("interrupt", troupe.only_run())
    command.finish(130)
    assert troupe.show(troupe.only_run())["reason"] == "interrupted"


@pytest.mark.parametrize("keys", [{"approve": True, "steps": ["a"]}, {}])
def test_every_cannot_come_before_anything(troupe, keys):
    file = troupe.pipeline({"a": {"every": "5m"}, "b": {}}, **keys)
    assert "`every`" in troupe("check", file, status=2).err
