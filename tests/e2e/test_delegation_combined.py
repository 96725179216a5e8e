"""Delegates and handoffs where they meet timers, conversations, reloads, budgets and outages."""

from harness import sh, wait_for
from model_server import Call, Gate, HttpError, Reply
from test_attachments import png
from test_claude_code import coder, prompts
from test_delegation import agent, pair, results_in, who
from test_handoffs import transfer

DELEGATE = Reply(calls=[Call("helper", {"task": "Do it"})])
WAKEUP = Reply(calls=[Call("schedule_wakeup", {"delay_secs": 1, "prompt": "Up", "reason": "r"})])


def sleeper():
    return agent("helper", tools=["schedule_wakeup"])


def test_a_handoff_does_not_end_a_schedule(troupe, server):
    server.script = [transfer("fixer"), "Fixed", "All quiet"]
    agents = {
        "watcher": agent("watcher", handoffs=["fixer"], every="1s", max_turns=2),
        "fixer": agent("fixer", max_turns=1),
    }
    result = troupe.run(troupe.pipeline(agents), status=1)
    assert list(map(who, server.requests)) == ["watcher", "fixer", "watcher"]
    assert "after 2 turns" in result["error"]


def test_a_schedule_outlives_the_failure_of_a_receiver(troupe, server):
    server.script = [transfer("fixer"), HttpError(400, "No good"), "All quiet"]
    agents = {
        "watcher": agent("watcher", handoffs=["fixer"], every="1s", max_turns=2),
        "fixer": agent("fixer"),
    }
    troupe.run(troupe.pipeline(agents), status=1)
    assert list(map(who, server.requests)) == ["watcher", "fixer", "watcher"]


def test_one_turn_includes_the_wakeups_of_its_delegates_and_not_its_own(troupe, server):
    server.script = [DELEGATE, WAKEUP, "Later", "Awake", WAKEUP, "Done"]
    file = pair(troupe, sleeper(), lead={"tools": ["schedule_wakeup"]})
    assert troupe("send", file, "Go", "--once").out == "Done\n"
    assert results_in(server.requests[4]) == ["Awake"]
    assert "until resumed" in troupe("ps", "--all").out


def test_a_chat_takes_its_next_line_once_a_sleeping_delegate_has_replied(troupe, server):
    server.script = [DELEGATE, WAKEUP, "Later", "Awake", "First", "Second"]
    assert troupe("chat", pair(troupe, sleeper()), stdin="one\ntwo\n").out == "First\nSecond\n"


def without_helper(troupe):
    troupe.pipeline({"lead": agent("lead")})


def test_a_reload_can_remove_a_delegate_that_has_finished(troupe, server):
    server.script = [DELEGATE, "Found", HttpError(400, "No good"), "Done"]
    run = troupe.run(pair(troupe), status=1)["id"]
    without_helper(troupe)
    assert troupe("resume", run, "--reload").out == "Done\n"
    assert not server.requests[-1].tools
    wait_for(lambda: not troupe.processes(), "the broker to exit")
    assert [turn["agent"] for turn in troupe.show(run)["turns"]].count("helper") == 1


def test_a_reload_names_a_removed_delegate_that_has_not_finished(troupe, server):
    gate = Gate()
    server.script = [DELEGATE, Reply("Cut off", gate=gate), "Found", "Done"]
    running = troupe.start("run", pair(troupe), "Go")
    gate.wait_for_arrivals(1)
    run = troupe.only_run()
    troupe("interrupt", run)
    running.finish(status=None)
    gate.open()
    without_helper(troupe)
    assert "no longer uses 'helper'" in troupe("resume", run, "--reload", status=1).err
    assert troupe("resume", run).out == "Done\n"


def test_the_output_of_a_command_is_cut_as_a_tools_is(troupe, server):
    server.script = [DELEGATE, "Done"]
    troupe.run(pair(troupe, sh("seq 100000", description="Counts")))
    (result,) = results_in(server.requests[-1])
    assert result.startswith("1\n2\n") and result.endswith("100000\n") and len(result) < 33_000


def test_a_conversation_that_a_delegates_budget_pauses_says_how_to_go_on(troupe, server):
    server.script = [DELEGATE, "Found", "Done"]
    file = pair(troupe, agent("helper", max_tokens=50_000))
    stopped = troupe("send", file, "Go", "--budget", 0.1, status=3)
    run = troupe.only_run()
    assert "lower max_tokens (50000)" in stopped.err
    assert f"`troupe resume --budget USD {run}`" in stopped.err
    assert troupe("resume", "--budget", 1, run).out == "Done\n"


def test_an_outage_of_a_delegates_provider_says_once_how_to_go_on(troupe, server):
    server.script = lambda request: DELEGATE if who(request) == "lead" else HttpError(503)
    stopped = troupe("run", pair(troupe, provider={"patience_s": 1}), "Go", status=1)
    assert stopped.err.count(f"`troupe resume {troupe.only_run()}`") == 1


def test_an_image_that_a_receiver_cannot_take_is_refused_before_any_call(troupe, server):
    troupe.write("a.png", png())
    file = troupe.pipeline({"desk": agent("desk", handoffs=["coder"]), "coder": coder()})
    refused = troupe("run", file, "Look", "--attach", "a.png", status=None)
    assert refused.returncode and "coder: troupe cannot attach a.png" in refused.err
    assert server.requests == []


def test_an_image_is_not_dropped_for_claude_code_in_a_sub_pipeline(troupe):
    troupe.write("a.png", png())
    troupe.pipeline({"coder": coder()}, file="sub.json")
    file = troupe.pipeline({"sub": {"pipeline": "./sub.json"}})
    result = troupe.run(file, "Look", "--attach", "a.png", status=1)
    assert "cannot attach a.png" in result["error"] and prompts(troupe) == []
