"""The claude_code backend, against a scripted child."""

import json
import signal

import pytest
from claude_code import SCRIPTED
from harness import (
    TIMEOUT_S,
    is_alive,
    kill,
    nanousd,
    needs_sandbox,
    of_type,
    sh,
    types_of,
    wait_for,
)

CALL = nanousd(0.0045)
COMMAND = ["/usr/bin/python3", str(SCRIPTED)]
TOUCH = ["Bash", {"command": "touch x"}]


def coder(*flags, options=None, **keys):
    return {"claude_code": {"command": [*COMMAND, *flags], **(options or {})}, **keys}


def alone(troupe, *flags, budget=None, **keys):
    return troupe.pipeline({"c": coder(*flags, **keys)}, **({"budget": budget} if budget else {}))


def steps(*items):
    return json.dumps(items)


def logged(troupe, key):
    lines = troupe.read("child.log").split("\n")[:-1]
    return [entry[key] for entry in map(json.loads, lines) if key in entry]


def prompts(troupe):
    return [line["message"]["content"] for line in logged(troupe, "heard") if "message" in line]


def flag_of_each_child(troupe, flag):
    return [
        dict(word.partition("=")[::2] for word in words).get(flag)
        for words in logged(troupe, "arguments")
    ]


def send(troupe, target, prompt, *arguments, **options):
    return troupe("send", target, prompt, "--json", *arguments, **options).json


def pending(troupe):
    (request,) = wait_for(lambda: troupe("approvals", "--json").json, "a request")
    return request


def wait_until_it_waits(troupe):
    wait_for((troupe.workspace / "waiting").exists, "the child to wait")
    (troupe.workspace / "waiting").unlink()
    return troupe.only_run()


def closed_events(troupe, run):
    troupe("close", run)
    return troupe.events(run)


def costs(events):
    return [call["cost_nanousd"] for call in of_type(events, "model_call")]


def tool_story(events):
    return [(e["tool"], e.get("outcome", "started")) for e in events if "tool_" in e["type"]]


def type_line(chat, line):
    chat.stdin.write(line + "\n")
    chat.stdin.flush()


@pytest.fixture(autouse=True)
def no_child_is_left(troupe):
    yield
    pids = logged(troupe, "pid") + logged(troupe, "descendant")
    wait_for(lambda: not any(map(is_alive, pids)), "every child to end")


@pytest.mark.parametrize("flags", [[], ["--old"]], ids=["own cost", "running total only"])
def test_one_child_takes_every_turn_and_each_costs_its_own(troupe, flags):
    out = troupe("chat", alone(troupe, *flags), stdin="1\n2\n3\n").out
    assert out == "Reply 1\nReply 2\nReply 3\n"
    assert prompts(troupe) == ["1", "2", "3"] and len(logged(troupe, "arguments")) == 1
    result = troupe.show(troupe.only_run())
    events = closed_events(troupe, result["id"])
    assert costs(events) == [CALL] * 3 and nanousd(result["cost_usd"]) == 3 * CALL
    assert len(of_type(events, "session_started")) == 1
    assert (troupe.workspace / f"session-{result['session_id']}").exists()


def test_as_a_participant(troupe):
    agents = {
        "first": sh("echo /clear"),
        "c": coder(instructions="Be brief", deny=["Web*", "R?ad"]),
        "last": sh("cat"),
    }
    result = troupe.run(troupe.pipeline(agents), "see @secret")
    assert result["output"] == "Reply 1"
    (heard,) = logged(troupe, "heard")
    assert heard["message"]["content"] == "see @secret\n\n[first]:\n/clear\n"
    assert heard["client_composed"]
    (words,) = logged(troupe, "arguments")
    assert {
        "--append-system-prompt=Be brief",
        "--disallowedTools=Web*",
        "--disallowedTools=R*ad",
        "--setting-sources=",
    } <= set(words)
    assert flag_of_each_child(troupe, "--max-budget-usd") == [None]
    assert not is_alive(logged(troupe, "pid")[0])
    events = [event for event in troupe.events(result["id"]) if event.get("agent") == "c"]
    order = ["call_reserved", "command_started", "session_started", "model_call", "turn_finished"]
    assert [kind for kind in types_of(events) if kind in order] == order
    usage = of_type(events, "model_call")[0]["usage"]
    assert [usage[f"{kind}_tokens"] for kind in ("input", "cached_input", "cache_write")] == [
        60,
        20,
        30,
    ]


def test_the_author_may_choose_the_settings(troupe):
    troupe.run(alone(troupe, "--setting-sources", "user"))
    assert "--setting-sources=" not in logged(troupe, "arguments")[0]


def test_a_second_visit_resumes_with_only_what_is_new(troupe):
    file = troupe.pipeline({"c": coder(), "b": sh("echo Again")}, steps=["c", "b", "c"])
    result = troupe.run(file)
    assert prompts(troupe) == ["the task", "[b]:\nAgain\n"]
    assert flag_of_each_child(troupe, "--resume") == [None, result["session_id"]]


def test_feedback_goes_to_the_same_child(troupe):
    command = troupe.start(
        "run", troupe.pipeline({"c": coder()}, approve=["c"]), "Draft", "--wait", "--json"
    )
    troupe("revise", pending(troupe)["id"], "Shorter")
    troupe("approve", pending(troupe)["id"])
    assert command.finish().json["output"] == "Reply 2"
    assert prompts(troupe) == ["Draft", "Shorter"] and len(logged(troupe, "arguments")) == 1


def test_text_streams_and_what_is_unknown_is_skipped(troupe):
    noise = [["print", text] for text in ('{"type": "news"}', "not JSON", "[]", "")]
    script = [*noise, ["ask_something_new"], ["stream", "Look", "ing"], ["wait", "go"]]
    terminal = troupe.terminal("send", alone(troupe), steps(*script))
    terminal.expect("Looking")
    troupe.write("go", "")
    assert "Looking\n\nReply 1" in terminal.finish().text
    assert troupe.show(troupe.only_run())["output"] == "Reply 1"


def test_requests_are_approved_edited_and_rejected_in_order(troupe):
    calls = [["Bash", {"n": n}] for n in (1, 2, 3)] + [["Edit", {"n": 4}], ["Write", {"n": 5}]]
    file = alone(troupe, allow=["Edit"], deny=["Write"])
    command = troupe.start("run", file, steps(["ask", *calls]), "--wait", "--json")
    first = pending(troupe)
    assert (first["tool"], first["arguments"], logged(troupe, "ran")) == ("Bash", {"n": 1}, [])
    troupe("approve", first["id"])
    troupe("approve", pending(troupe)["id"], "--args", '{"n": 22}')
    troupe("reject", pending(troupe)["id"], "Not that")
    events = troupe.events(command.finish().json["id"])
    assert logged(troupe, "ran") == [{"n": 1}, {"n": 22}, {"n": 4}]
    answers = [line["response"]["response"] for line in logged(troupe, "heard")[1:]]
    assert answers[2]["message"] == "Denied, not run: A person rejected this call: Not that"
    started = [json.loads(event["arguments"]) for event in of_type(events, "tool_started")]
    assert started == logged(troupe, "ran")
    outcomes = [event["outcome"] for event in of_type(events, "tool_finished")]
    assert outcomes == ["ok", "ok", "denied", "ok", "denied"]


def test_an_answer_is_for_its_own_call_only(troupe):
    script = steps(["ask", ["Bash", {"n": 1}], ["Bash", {"n": 2}]])
    (first,) = troupe.run(alone(troupe), script, status=4)["pending"]
    troupe("reject", first["id"])
    (second,) = troupe("resume", first["run"], "--json", status=4).json["pending"]
    troupe("approve", second["id"])
    troupe("resume", first["run"])
    assert logged(troupe, "ran") == [second["arguments"]] == [{"n": 2}]


def test_a_request_outlasts_the_command_that_met_it(troupe):
    result = troupe.run(alone(troupe), steps(["ask", TOUCH]), status=4)
    troupe("approve", result["pending"][0]["id"])
    assert troupe("resume", result["id"], "--json").json["output"] == "Reply 1"
    assert logged(troupe, "ran") == [TOUCH[1]] and len(prompts(troupe)) == 1


def test_a_withdrawn_request_is_void(troupe):
    script = steps(["ask_and_withdraw", TOUCH, "withdraw"], ["wait", "go"])
    command = troupe.start("run", alone(troupe), script, "--wait", "--json")
    request = pending(troupe)
    troupe.write("withdraw", "")
    wait_for(lambda: not troupe("approvals", "--json").json)
    assert "void" in troupe("approve", request["id"], status=1).err
    troupe.write("go", "")
    assert tool_story(troupe.events(command.finish().json["id"])) == [("Bash", "denied")]


def test_waiting_for_a_person_is_not_the_turns_time(troupe):
    file = alone(troupe, timeout_s=TIMEOUT_S)
    command = troupe.start("run", file, steps(["ask", TOUCH]), "--wait")
    request = pending(troupe)
    # A run with the same limit, begun later, is the clock.
    assert "timeout_s" in troupe.run(file, steps(["wait"]), status=1)["error"]
    troupe("approve", request["id"])
    assert command.finish().out == "Reply 1\n"


def test_calls_that_do_not_ask_are_journaled_and_capped(troupe):
    script = steps(["unasked", "Read", {"p": "é" * 18000}, "x", 10**6], ["write_call", "Glob", {}])
    events = troupe.events(troupe.run(alone(troupe), script)["id"])
    assert tool_story(events) == [
        ("Read", "started"),
        ("Read", "ok"),
        ("Glob", "started"),
        ("Glob", "unknown"),
    ]
    assert len(of_type(events, "tool_finished")[0]["output"]) < 33 * 1024
    assert list(json.loads(of_type(events, "tool_started")[0]["arguments"])) == ["abridged"]


def test_keys_do_not_leave_the_actor(troupe):
    key = 'made-"up"-key-0123'
    file = alone(troupe, options={"env": ["MY_TOKEN"]}, allow=["Bash"])
    terminal = troupe.terminal("send", file, steps(["leak"]), env={"MY_TOKEN": key})
    terminal.expect("[redacted MY_TOKEN]")
    troupe.write("go", "")
    assert "key-0123" not in terminal.finish().text + str(closed_events(troupe, troupe.only_run()))
    assert logged(troupe, "ran") == [{"command": key}]


@pytest.mark.parametrize("step", [["wait"], ["ask", TOUCH]], ids=["working", "asking"])
def test_an_interrupt_is_charged_and_the_child_goes_on(troupe, step):
    terminal = troupe.terminal("chat", alone(troupe))
    terminal.expect("> ")
    terminal.type(steps(step) + "\n")
    run = pending(troupe)["run"] if step[0] == "ask" else wait_until_it_waits(troupe)
    troupe("interrupt", run)
    terminal.expect("interrupted")
    terminal.expect("> ")
    terminal.type("next\n")
    terminal.expect("Reply 2")
    terminal.expect("> ")
    terminal.type("\x04")
    terminal.finish()
    result = troupe.show(run)
    assert [turn["finish"] for turn in result["turns"]] == ["interrupted", "done"]
    assert nanousd(result["cost_usd"]) == 2 * CALL and not result["pending"]
    assert prompts(troupe)[1] == "next" and not logged(troupe, "ran")


def test_a_child_that_ignores_an_interrupt_is_ended_and_charged_in_full(troupe):
    file = alone(troupe, budget=5, options={"max_turn_usd": 0.25})
    command = troupe.start("send", file, steps(["go_deaf"]), "--json")
    troupe("interrupt", wait_until_it_waits(troupe))
    result = command.finish(130).json
    assert result["unconfirmed_usd"] == 0.25
    assert not any(map(is_alive, logged(troupe, "descendant")))
    assert send(troupe, result["id"], "next")["output"] == "Reply 1"
    assert not of_type(closed_events(troupe, result["id"]), "actor_died")


def test_closing_interrupts_first(troupe):
    command = troupe.start("send", alone(troupe), steps(["wait"]), "--json")
    run = wait_until_it_waits(troupe)
    assert costs(closed_events(troupe, run)) == [CALL]
    assert not is_alive(logged(troupe, "pid")[0])
    command.finish(None)


def test_it_resumes_once_the_child_is_gone(troupe):
    first = send(troupe, alone(troupe), "1")
    wait_for(lambda: not is_alive(logged(troupe, "pid")[0]))
    chat = troupe.start("chat", first["id"])
    type_line(chat, "2")
    wait_for(lambda: len(troupe.show(first["id"])["conversation"]) == 4)
    kill(logged(troupe, "pid")[-1])
    chat.finish(stdin="3\n")
    assert prompts(troupe) == ["1", "2", "3"]
    assert flag_of_each_child(troupe, "--resume") == [None] + [first["session_id"]] * 2
    assert costs(closed_events(troupe, first["id"])) == [CALL] * 3


def test_a_running_total_from_an_unknown_start_is_not_a_cost(troupe):
    run = send(troupe, alone(troupe, "--old"), "1")["id"]
    troupe("chat", run, stdin="2\n3\n")
    assert costs(closed_events(troupe, run)) == [CALL, None, CALL]


def test_a_lost_session_names_the_remedy(troupe):
    first = send(troupe, alone(troupe, budget=1), "1")
    wait_for(lambda: not is_alive(logged(troupe, "pid")[0]))
    (troupe.workspace / f"session-{first['session_id']}").unlink()
    failed = send(troupe, first["id"], "2", status=1)
    assert "`troupe clear`" in failed["error"] and not failed["unconfirmed_usd"]
    troupe("clear", first["id"])
    assert send(troupe, first["id"], "3")["session_id"] not in (None, first["session_id"])


def test_a_turn_that_nobody_asked_for_is_charged_and_is_no_reply(troupe):
    chat = troupe.start("chat", alone(troupe))
    type_line(chat, steps(["speak_later", "go"]))
    assert chat.stdout.readline() == "Reply 1\n"
    wait_for(lambda: troupe.show(troupe.only_run())["status"] == "idle")
    troupe.write("go", "")
    wait_for((troupe.workspace / "spoke").exists)
    assert chat.finish(stdin=steps(["say", "Asked"]) + "\n").out == "Asked\n"
    assert costs(closed_events(troupe, troupe.only_run())) == [CALL, 2 * CALL]


def test_a_child_is_restarted_when_its_limit_no_longer_suits(troupe):
    file = alone(troupe, budget=5, options={"max_turn_usd": 0.02})
    troupe("chat", file, stdin="1\n2\n3\n")
    assert flag_of_each_child(troupe, "--max-budget-usd") == ["0.020000000"] * 2
    assert [resumed is None for resumed in flag_of_each_child(troupe, "--resume")] == [True, False]


def test_max_turn_usd_holds_without_a_budget(troupe):
    file = alone(troupe, options={"max_turn_usd": 0.012})
    result = send(troupe, file, steps(*[["call_model"]] * 9), status=3)
    assert nanousd(result["cost_usd"]) == 3 * CALL


def test_a_turn_under_a_large_budget_has_five_dollars(troupe):
    send(troupe, alone(troupe, budget=100), "1")
    assert flag_of_each_child(troupe, "--max-budget-usd") == ["5.000000000"]


def test_a_child_never_has_more_than_its_share(troupe):
    troupe("budget", "set", "team", "0.5")
    chat = troupe.start("chat", alone(troupe, budget={"shared": "team"}))
    type_line(chat, "1")
    wait_for(lambda: prompts(troupe) and troupe.show(troupe.only_run())["status"] == "idle")
    troupe("budget", "set", "team", "0.1045")
    chat.finish(stdin="2\n")
    assert flag_of_each_child(troupe, "--max-budget-usd") == ["0.250000000", "0.050000000"]


def test_its_own_budget_stop_is_one_call_over(troupe):
    result = send(troupe, alone(troupe, budget=0.012), steps(*[["call_model"]] * 9), status=3)
    assert result["turns"][0]["finish"] == "budget" and "allowance" in result["error"]
    assert nanousd(result["cost_usd"]) == 3 * CALL
    send(troupe, result["id"], "refused", status=3)
    assert send(troupe, result["id"], "more", "--budget", "1")["output"] == "Reply 1"
    assert prompts(troupe)[1:] == ["more"]


def test_a_pipeline_goes_on_after_its_budget_stop(troupe):
    result = troupe.run(alone(troupe, budget=0.012), steps(*[["call_model"]] * 3), status=None)
    assert result["turns"][0]["finish"] == "budget" and "allowance" in result["error"]
    assert troupe("resume", result["id"], "--budget", "1").out == "Reply 1\n"
    assert flag_of_each_child(troupe, "--resume") == [None, result["session_id"]]


def test_a_turn_that_was_refused_money_is_not_in_doubt(troupe):
    result = troupe.run(alone(troupe, budget=0.001), status=3)
    assert not logged(troupe, "pid")
    assert troupe("resume", result["id"], "--budget", "1").out == "Reply 1\n"


@pytest.mark.parametrize(
    ("step", "cause"),
    [
        (["fail", "API Error: 529"], "API Error: 529"),
        (["stop_for", "max_tokens"], "cut off"),
        (["say", " "], "empty"),
    ],
)
def test_a_failure_is_not_a_reply(troupe, step, cause):
    result = troupe.run(troupe.pipeline({"c": coder(), "b": sh("touch b")}), steps(step), status=1)
    assert cause in result["error"] and nanousd(result["cost_usd"]) == CALL
    assert not (troupe.workspace / "b").exists()


@pytest.mark.parametrize(
    ("step", "cause"),
    [
        (["die", "Out of luck"], "status 7: Out of luck"),
        (["print", "x", 33 * 2**20], "more than 32 MiB"),
        (["wait"], "raise timeout_s"),
    ],
)
def test_a_turn_that_is_cut_short_is_not_repeated_unasked(troupe, step, cause):
    file = alone(troupe, timeout_s=TIMEOUT_S if step == ["wait"] else 60)
    result = troupe.run(file, steps(step), status=1)
    assert cause in result["error"]
    again = troupe("resume", result["id"], "--json", status=None).json
    assert again["reason"] == "outcome_unknown" and len(prompts(troupe)) == 1


@pytest.mark.parametrize(
    ("command", "cause"),
    [(["./broken"], "could not start"), (["sh", "-c", "echo Old >&2; exit 2"], "2: Old")],
)
def test_a_program_that_never_begins_costs_nothing(troupe, command, cause):
    troupe.write("broken", "#!/no/such/interpreter\n", 0o755)
    file = troupe.pipeline({"c": {"claude_code": {"command": command}}}, budget=1)
    result = troupe.run(file, status=1)
    assert cause in result["error"] and not result["unconfirmed_usd"]
    assert troupe("resume", result["id"], "--json", status=1).json["status"] == "failed"


@pytest.mark.parametrize("idempotent", [False, True])
def test_a_killed_actor_leaves_the_outcome_unknown(troupe, idempotent):
    file = alone(troupe, budget=5, options={"max_turn_usd": 0.5}, idempotent=idempotent)
    command = troupe.start("run", file, steps(["wait", "go"]), "--json")
    run = wait_until_it_waits(troupe)
    session = wait_for(lambda: troupe.show(run)["session_id"])
    child = logged(troupe, "pid")[0]
    kill(troupe.busy_actor())
    wait_for(lambda: not is_alive(child))
    troupe.write("go", "")
    result = command.finish(None).json
    if not idempotent:
        assert (result["reason"], len(prompts(troupe))) == ("outcome_unknown", 1)
        result = troupe("resume", run, "--rerun", "--json").json
    assert (result["output"], result["unconfirmed_usd"]) == ("Reply 1", 0.5)
    assert flag_of_each_child(troupe, "--resume") == [None, session]


def test_a_pause_interrupts_and_charges(troupe):
    command = troupe.start("run", alone(troupe), steps(["wait"]), "--json")
    wait_until_it_waits(troupe)
    command.send_signal(signal.SIGINT)
    result = command.finish(None).json
    assert (result["status"], nanousd(result["cost_usd"])) == ("paused", CALL)


def test_a_killed_broker_repeats_nothing(troupe):
    chat = troupe.start("chat", alone(troupe, budget=1, allow=["Edit"]))
    type_line(chat, steps(["wait", "go"], ["ask", ["Edit", {}]], ["say", "One"]))
    run = wait_until_it_waits(troupe)
    kill(troupe.status()["broker_pid"])
    troupe.write("go", "")
    wait_for(lambda: troupe.show(run)["status"] == "idle")
    kill(troupe.status()["broker_pid"])
    chat.finish(stdin="2\n")
    events = closed_events(troupe, run)
    assert costs(events) == [CALL] * 2 and len(prompts(troupe)) == 2
    assert tool_story(events) == [("Edit", "started"), ("Edit", "ok")]


def test_a_request_survives_the_broker(troupe):
    command = troupe.start("run", alone(troupe), steps(["ask", TOUCH]), "--wait")
    request = pending(troupe)
    kill(troupe.status()["broker_pid"])
    assert pending(troupe) == request
    troupe("approve", request["id"])
    assert command.finish().out == "Reply 1\n" and logged(troupe, "ran") == [TOUCH[1]]


def test_every_keeps_its_child(troupe):
    command = troupe.start("run", alone(troupe, every="1s"), "Check")
    wait_for(lambda: len(prompts(troupe)) >= 2)
    troupe("cancel", troupe.only_run())
    command.finish(None)
    assert len(logged(troupe, "arguments")) == 1


@needs_sandbox
def test_in_a_sandbox(troupe):
    assert troupe("chat", alone(troupe, sandbox={}), stdin="1\n2\n").out == "Reply 1\nReply 2\n"
    # It has process ids of its own, which say nothing out here.
    pids = set(logged(troupe, "pid"))
    (troupe.workspace / "child.log").unlink()
    assert len(pids) == 1 and max(pids) < 10
