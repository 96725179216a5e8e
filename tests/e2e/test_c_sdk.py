"""libtroupe, through C programs that are built against an installed prefix with pkg-config."""

import itertools
import json
import os
import re
import shlex
import signal
import subprocess
import sys
import time

import pytest
from fleet import PAST_QUICK_S, QUICK, Fleet
from harness import BUILD, ROOT, Command, is_alive, kill, nanousd, of_type, types_of, wait_for
from model_server import Call, Gate, HttpError, Reply
from network import network_fleet

EXAMPLES = sorted((ROOT / "examples/c").glob("*.c"))
FAILED, INVALID, BUDGET_EXCEEDED, TURN_IN_FLIGHT, CLOSED = range(1, 6)
APPROVE, REVISE, REJECT, ANSWER = range(1, 5)


def output_of(*command, **env):
    done = subprocess.run(
        command, capture_output=True, text=True, env={"PATH": "/usr/bin:/bin", **env}
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    """It is moved once it is installed, so nothing can depend on where it was."""
    folder = tmp_path_factory.mktemp("c")
    output_of("cmake", "--install", BUILD, "--prefix", folder / "first")
    prefix = (folder / "first").rename(folder / "prefix")
    (package,) = prefix.rglob("troupe.pc")
    flags = output_of(
        "pkg-config", "--cflags", "--libs", "troupe", PKG_CONFIG_LIBDIR=package.parent
    )
    for source in [*EXAMPLES, *(ROOT / "tests/e2e/c_sdk").glob("*.c")]:
        output_of("cc", source, "-o", prefix / source.stem, *shlex.split(flags))
    return prefix


def launch(host, program, *arguments, env=None):
    """troupe's programs are not on its PATH."""
    command = Command(
        [program, *arguments],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        cwd=host.workspace,
        env={**host.env, "PATH": "/usr/bin:/bin", **(env or {})},
        encoding="utf-8",
    )
    host.started.append(command)
    return command


class Driver:
    """Calls the library through c_sdk/driver.c. An error is a pair of its code and its message."""

    def __init__(self, troupe, prefix):
        self.process = launch(troupe, prefix / "driver")
        self.events = []

    def send(self, *words):
        print(*words, sep="\t", file=self.process.stdin, flush=True)

    def receive(self):
        value = None
        while True:
            kind, _, rest = self.process.stdout.readline().strip().partition(" ")
            assert kind, self.process.stderr.read()
            if kind == "event":
                self.events.append(json.loads(rest))
            elif kind == "value":
                value = json.loads(rest)
            elif kind == "error":
                return int(rest[0]), rest[2:]
            else:
                return json.loads(rest) if kind == "result" else value

    def __call__(self, *words):
        self.send(*words)
        return self.receive()

    def do(self, *calls):
        """Each is a tuple of words, or a text of them, and must succeed."""
        for call in calls:
            assert self(*(call.split() if isinstance(call, str) else call)) is None


@pytest.fixture
def c(troupe, prefix):
    driver = Driver(troupe, prefix)
    yield driver
    driver.process.finish()


def says(name, text):
    return ("command", name, "printf", text if isinstance(text, str) else json.dumps(text))


def texts(result):
    return [turn["text"] for turn in result["turns"]]


def test_only_the_header_s_functions_are_exported(prefix):
    (library,) = prefix.rglob("libtroupe.so")
    header = (prefix / "include/troupe.h").read_text()
    symbols = output_of("nm", "--dynamic", "--defined-only", library)
    exported = set(re.findall(r" [B-Z] (\w+)", symbols))
    assert exported == set(re.findall(r"\b(troupe_\w+)\(", header)) - {"troupe_event_handler"}
    assert re.findall(r"#include <(.*)>", header) == ["stdbool.h", "stddef.h", "stdint.h"]


def test_cmake_finds_the_package(prefix, tmp_path):
    (tmp_path / "CMakeLists.txt").write_text(
        "cmake_minimum_required(VERSION 3.20)\nproject(user C)\nfind_package(troupe 0.1 REQUIRED)\n"
        f"add_executable(agent {ROOT}/examples/c/agent.c)\n"
        "target_link_libraries(agent troupe::troupe)\n"
    )
    output_of("cmake", "-GNinja", "-S", tmp_path, "-B", tmp_path, f"-DCMAKE_PREFIX_PATH={prefix}")
    output_of("cmake", "--build", tmp_path)
    assert subprocess.run(tmp_path / "agent", env={}, capture_output=True).returncode == 2


def test_the_library_in_the_build_tree_finds_the_programs_there(troupe, prefix):
    (library,) = BUILD.glob("lib*/**/libtroupe.so")
    env = {"LD_LIBRARY_PATH": str(library.parent)}
    command = launch(troupe, prefix / "driver", env=env)
    print("builder\tp\ncommand\ta\tcat\nbuild\nstart\tx", file=command.stdin, flush=True)
    assert [command.stdout.readline() for _ in range(4)] == ["ok\n"] * 4
    with open(f"/proc/{command.pid}/maps") as maps:
        assert str(library.resolve()) in maps.read()
    assert '"output":"x"' in command.finish(stdin="wait\n").out


def test_a_question_is_answered_and_the_last_turn_is_not_a_delegates(c, troupe, server):
    question, task = Call("ask_user", {"question": "When?"}), Call("b", {"task": "Look"})
    server.script = [Reply(calls=[question]), Reply(calls=[task]), HttpError(400), "Done"]
    file = troupe.pipeline({"a": {"tools": ["ask_user"], "delegates": ["b"]}, "b": {}})
    c.do(("load", file), "start topic")
    (request,) = c("wait")["pending"]
    for wrong in ([APPROVE], [ANSWER], [ANSWER, " "], [ANSWER + 1, "In May"]):
        assert c("respond", request["id"], *wrong)[0] == INVALID
    c.do(("respond", request["id"], ANSWER, "In May"))
    assert [turn["finish"] for turn in c("wait")["turns"]] == ["done", "error"]
    assert server.requests[1].messages[-1].text == "In May" and c("describe")[3] == "done"


def test_a_built_pipeline_with_events_responses_and_a_fork(c, troupe, server):
    server.script = ["Draft", "Better", "Edited", "Edited again"]
    file = json.loads(troupe.pipeline({}).read_text())
    c.do("builder post", "model lab/m", "ceiling 5", "agent writer Write.", "agent editor")
    c.do(*(("set", key, json.dumps(file[key])) for key in ("providers", "prices")))
    c.do("add writer editor", "intermediate_output_from writer", "output_from editor")
    c.do("approve writer", "build", "start topic", "subscribe")
    (request,) = c("wait")["pending"]
    assert (request["kind"], request["text"]) == ("reply", "Draft")
    for blank in ([], [" "]):
        assert c("respond", request["id"], REVISE, *blank)[0] == INVALID
    c.do(("respond", request["id"], REVISE, "Improve it"))
    assert c("respond", request["id"], APPROVE)[0] == FAILED
    c.do(("respond", c("wait")["pending"][0]["id"], APPROVE))
    result = c("wait")
    assert result == troupe.show(result["id"])
    assert (result["name"], result["output"]) == ("post", "Edited")
    assert c("describe") == [7, "writer", "user", "done", 3, 0, server.bill / 1e9]
    assert [e for e in c.events if e["type"] != "delta"] == troupe.events(result["id"])
    assert server.requests[1].messages[-1].text.endswith("Improve it")

    c.do("fork editor")
    forked = c("wait")
    assert forked["id"] != result["id"] and forked["output"] == "Edited again"
    assert len(server.requests) == 4


def test_nested_steps(c):
    plan = {"team": "b", "items": ["x", "y"], "ok": True}
    c.do("builder nested", says("plan", plan), "command item cat")
    c.do(*(says(name, name) for name in ("left", "right", "after", "a", "other")))
    fields = {"team": {"type": "string"}, "items": {"type": "array"}, "ok": {"type": "boolean"}}
    schema = {"type": "object", "properties": fields, "required": list(fields)}
    c.do(("option", "plan", "output_schema", json.dumps(schema)))
    c.do("repeat plan ok true 3", "add plan", "end")
    c.do("route plan team", "case a", "add a", "end", "case", "add other", "end", "end")
    c.do("for_each plan items 1", "add item", "end")
    c.do("parallel", "add left", "branch", "add right after", "end", "end", "build", "start go")
    result = c("wait")
    assert texts(result)[1:4] == ["other", "x", "y"]
    assert [output["text"] for output in result["outputs"]] == ["left", "after"]


def test_the_builder_reports_mistakes(c):
    for calls, words in [
        ([], "no participants"),
        (["command a cat", "add b"], '"b"'),
        (["command a cat", "command a cat"], "duplicate participant"),
        (["command a cat", "option a timeuot_s 1"], "timeout_s"),
        (["command a cat", "option a tags [x"], "not JSON"),
        (["option a tags []"], "before it is defined"),
        (["command a cat", "parallel", "add a"], "not ended"),
        (["command a cat", "end"], "no step to end"),
        (["command a cat", "route a f", "parallel", "add a", "end", "end"], "only cases"),
        (["command a cat", "case x", "add a", "end"], "in a route"),
        (["command a cat", "branch", "add a", "end"], "in a parallel"),
        (["command a cat", "repeat a ok true 0", "add a", "end"], "max"),
        (["command a cat", "add a", "output_from a", "intermediate_output_from a"], "both"),
        (["model ollama/x", "agent a", "ceiling nan"], "finite"),
    ]:
        c.do("builder p", *calls)
        code, message = c("build")
        assert code == INVALID and words in message and "builder:" not in message, message
    c.do("builder p", "model openai/gpt-5-mini", "agent a", "build")
    code, message = c("start", "x")
    assert code == INVALID and "OPENAI_API_KEY is not set" in message


def test_zero_is_a_ceiling_and_the_error_says_where_it_came_from(c, troupe, server):
    cause = "troupe_options.max_usd is 0"
    c.do(("load", troupe.pipeline(["a"], budget=5)), "start x 0")
    assert cause in (c("wait")["error"] or "")
    c.do("resume")
    assert c("wait")["reason"] == "budget"
    assert c("start", "x", "-0.01")[0] == INVALID
    c.do("converse a 0")
    code, message = c("turn", "x")
    assert code == BUDGET_EXCEEDED and cause in message and c("budget") == 0
    c.do(("load", troupe.pipeline(["a"], prices={})))
    assert cause in c("start", "x", "0")[1] and not server.requests


@pytest.mark.parametrize("amount", [-0.01, -1])
def test_an_overdrawn_allowance_is_not_taken_for_no_ceiling(c, amount):
    c.do("builder p", says("a", "x"), f"ceiling {amount}")
    assert c("build") == (INVALID, "max_usd is negative; pass TROUPE_NO_MAX_USD for no ceiling")
    c.do("builder p", says("a", "x"), "ceiling 0", "build", "start x")
    assert c("wait")["reason"] == "budget"


def test_a_run_is_resumed_detached_and_cancelled(c, troupe, server):
    server.script = [Reply("Late", gate=(gate := Gate()))]
    c.do(("load", troupe.pipeline(["a"], budget=0.0001, approve=True)), "start x")
    paused = c("wait")
    assert paused["reason"] == "budget" and not server.requests
    c.do(("open", paused["id"][:6]), "resume 1", "detach", ("open", paused["id"]))
    gate.wait_for_arrivals(1)
    gate.open()
    assert c("wait")["pending"][0]["text"] == "Late"
    c.do("cancel")
    assert c("wait")["status"] == "cancelled"


def test_a_handle_replaces_a_worker_that_has_died(c, troupe, server):
    server.script = [Reply("Never", fault="stall"), "Again"]
    c.do(("load", troupe.pipeline(["a"])), "start x")
    server.wait_for_requests(1)
    kill(troupe.status()["workers"][0]["pid"])
    assert c("wait")["reason"] == "no_worker"
    c.do("resume")
    assert c("wait")["output"] == "Again"


def test_a_conversation_and_its_three_errors(c, troupe, server):
    server.script = ["One", HttpError(400), Reply(calls=[Call("mark", {"n": 1})]), "Two"]
    tool = {"description": "Mark", "command": ["tee", "marked"]}
    c.do(("load", troupe.pipeline({"a": {"tools": ["mark"]}}, tools={"mark": tool})), "converse")
    first = c("turn", "Hello", "with events")
    assert texts(first) == ["One"] and {"prompt", "turn_finished"} <= set(types_of(c.events))
    c.events.clear()
    assert c("turn", "Refused")[0] == FAILED

    assert c("budget") == -1
    c.do("set_budget 0.001")
    assert c("turn", "Too dear")[0] == BUDGET_EXCEEDED
    c.do(("rejoin", first["id"]))
    assert c("budget") == 0.001
    c.do("set_budget 2")

    (request,) = c("turn", "Mark it")["pending"]
    assert c("turn", "Meanwhile")[0] == TURN_IN_FLIGHT and c.events == []
    assert c("respond", request["id"], APPROVE, "-", "[")[0] == INVALID
    c.do("subscribe", ("respond", request["id"], APPROVE, "-", '{"n":2}'))
    assert texts(c("wait")) == ["Two"] and json.loads(troupe.read("marked")) == {"n": 2}
    assert c.events[0]["type"] == "approval_answered"
    history = c("history")
    assert texts(history) == ["One", "Two"] and nanousd(history["cost_usd"]) == server.bill

    server.script = lambda request: Reply("Never", fault="stall")
    assert c("interrupted_turn", "Slow")["turns"][0]["finish"] == "interrupted"
    c.do("clear")
    assert c("history")["turns"] == []
    c.do("close")
    assert c("turn", "Anyone?")[0] == CLOSED and c("clear")[0] == CLOSED


def test_how_far_each_loop_follows(c, troupe, server):
    def wake(seconds):
        return Call("schedule_wakeup", {"delay_secs": seconds, "prompt": "Wake", "reason": "r"})

    def job(name):
        return Call("run_background", {"command": f"until [ -e {name} ]; do sleep 0.02; done"})

    tools = ["schedule_wakeup", "run_background"]
    agent = {"tools": tools, "allow": tools, "sandbox": "off"}
    c.do(("load", troupe.pipeline({"a": agent})), "converse")
    server.script = [Reply(calls=[wake(3600)]), "Set"]
    result = c("turn", "x")
    assert (texts(result), result["status"]) == (["Set"], "sleeping")

    server.script = [Reply(calls=[wake(1), job("go")]), "Later", "Awake"]
    result = c("run_loop", "y")
    assert (texts(result), result["status"]) == (["Later", "Awake"], "sleeping")

    server.script = ["Waiting", "Built"]
    c.send("run_event_loop", "z")
    wait_for(lambda: troupe.show(result["id"])["output"] == "Waiting")
    troupe.write("go", "")
    result = c.receive()
    assert (texts(result), result["status"]) == (["Waiting", "Built"], "idle")


def own(troupe, budget=None, **keys):
    agent = {"external": "puppet", "instructions": "Obey.", "allow": ["*"], **keys}
    return troupe.pipeline({"own": agent}, **({"budget": budget} if budget else {}))


def acts(host):
    return host.read("acts").splitlines()


@pytest.fixture
def puppet(troupe, prefix):
    """Starts one. Those that are left at the end must stop cleanly."""
    started = []

    def start(host=troupe, **env):
        started.append(launch(host, prefix / "puppet", env=env))
        return started[-1]

    yield start
    for process in started:
        if process.poll() is None:
            process.terminate()
            process.finish()


def test_an_own_agent_is_gated(troupe, server, puppet):
    native = Reply(calls=[Call("say", {"n": 1})])
    server.script = ["leak", "wipe", "say [", "tools", native, 'finish {"a":1}']
    puppet()
    waiting = troupe.run(own(troupe, allow=["leak", "finish"], deny=["wipe"]), status=4)
    (request,) = waiting["pending"]
    assert (request["tool"], request["arguments"], acts(troupe)) == ("say", {"n": 1}, ["leak {}"])
    troupe("approve", request["id"], "--args", '{"n":2}')
    result = troupe("resume", waiting["id"], "--json").json
    assert result["output"] == '{"a":1}' and nanousd(result["cost_usd"]) == server.bill
    assert acts(troupe) == ["leak {}", 'say {"n":2}', 'finish {"a":1}']
    told = [request.messages[-1].text for request in server.requests]
    assert told[2].startswith("Denied") and "not a JSON object" in told[3]
    assert server.key not in json.dumps(troupe.events(result["id"]))


@pytest.mark.parametrize("order", ['say {{"n":0}}', 'search {{"n":{}}}'])
def test_an_own_agent_is_stopped_in_a_loop(troupe, server, puppet, order):
    server.script = map(order.format, itertools.count())
    puppet()
    result = troupe.run(own(troupe), status=1)
    assert result["turns"][0]["finish"] == "loop" and len(acts(troupe)) == 6
    assert "you seem to be in a loop" in server.requests[3].messages[-1].text


def test_an_own_agent_is_stopped_by_a_budget(troupe, server, puppet):
    server.script = itertools.repeat("again")
    puppet()
    result = troupe.run(own(troupe, budget=0.0013, max_tokens=10), status=3)
    paid = len(server.requests)
    assert result["reason"] == "budget" and paid > 1 and server.bill <= nanousd(0.0013)
    assert acts(troupe)[0].startswith("halted")
    server.script = ["done At last"]
    assert troupe("resume", result["id"], "--budget", "1").out == "At last\n"
    assert len(server.requests) == paid + 1


def test_an_own_agent_with_context_tokens_is_compacted(troupe, server, puppet):
    orders = (f'say {{"n":{n},"text":"{"word " * 100}"}}' for n in range(20))
    orders = itertools.chain(orders, ["tools", "done Fine"])
    server.script = lambda request: "NOTES" if "working notes" in request.system else next(orders)
    puppet()
    result = troupe.run(own(troupe, context_tokens=2000))
    assert result["output"] == "Fine" and len(acts(troupe)) == 20
    assert result["turns"][0]["summaries"] > 1 and nanousd(result["cost_usd"]) == server.bill
    whole = server.requests[-1]
    assert "NOTES" in whole.messages[0].text and whole.usage.input < 2000


def test_an_own_agent_may_answer_nothing(troupe, server, puppet):
    server.script = ["done"]
    puppet()
    assert troupe.run(own(troupe))["output"] == ""


def test_numbers_keep_their_digits(c):
    number = 123456789012345678901234567890
    schema = json.dumps({"type": "object", "properties": {"n": {"const": number}}})
    c.do("builder p", says("a", {"n": number}), ("option", "a", "output_schema", schema))
    c.do("build", "start x")
    assert c("wait")["data"] == {"n": number}


def test_an_own_agent_s_failures(troupe, server, puppet):
    server.script = ["fail It broke", HttpError(400), "done []"]
    puppet()
    file = own(troupe, output_schema={"type": "object"})
    for words in ("It broke", "400", "output_schema"):
        assert words in troupe.run(file, status=1)["error"]


def test_an_own_agent_resumes_after_being_killed(troupe, server, puppet):
    server.script = ["say", "again", "hold", "block", "done Finished"]
    first = puppet()
    run = troupe.start("run", own(troupe), "x", "--json")
    wait_for(lambda: acts(troupe) == ["say {}", "hold "])
    kill(first.pid)
    second = puppet()
    wait_for(lambda: acts(troupe).count("hold ") == 2)
    assert len(server.requests) == 3
    troupe.write("go", "")
    result = run.finish().json
    assert result["output"] == "Finished" and second.poll() is None
    assert len(server.requests) == 5 and nanousd(result["cost_usd"]) == server.bill
    assert acts(troupe) == ["say {}", "hold ", "hold ", "block {}"]


@pytest.mark.parametrize("how", [signal.SIGKILL, signal.SIGTERM])
def test_an_action_that_was_cut_off_is_not_run_again(troupe, server, puppet, how):
    server.script = ["poll", "done Finished"]
    first = puppet()
    run = troupe.start("run", own(troupe), "x")
    wait_for(lambda: acts(troupe))
    first.send_signal(how)
    first.finish(0 if how == signal.SIGTERM else -how)
    puppet()
    assert run.finish().out == "Finished\n" and acts(troupe) == ["poll {}"]
    assert "outcome is unknown" in server.requests[1].messages[-1].text


def test_an_idempotent_action_runs_again_after_an_interrupt(troupe, server, puppet):
    server.script = ["poll", "done Finished"]
    puppet()
    run = troupe.start("run", own(troupe, idempotent=True), "x")
    wait_for(lambda: acts(troupe))
    troupe("interrupt", troupe.only_run())
    run.finish(130)
    troupe.write("go", "")
    assert troupe("resume", troupe.only_run()).out == "Finished\n"
    assert acts(troupe) == ["poll {}"] * 2 and len(server.requests) == 2
    assert not of_type(troupe.events(troupe.only_run()), "actor_died")


def test_an_own_agent_streams_and_holds_a_conversation(c, troupe, server, puppet):
    server.script = ["done One", "hold", "tools", "done Two", *["hold", "done More"] * 500]
    puppet()
    c.do(("load", own(troupe)), "converse", "subscribe")
    assert texts(c("turn", "First")) == ["One"]
    troupe.write("go", "")
    assert texts(c("turn", "Second")) == ["Two"]
    # Nothing is streamed until the subscription has taken hold, which can take more than a turn.
    while "let go" not in "".join(event["text"] for event in of_type(c.events, "delta")):
        assert texts(c("turn", "Again")) == ["More"]
    assert [message.text for message in server.requests[3].messages] == ["First", "One", "Second"]


def test_a_service_stops_in_mid_turn_with_its_broker_away(tmp_path, server, puppet):
    server.script = ["poll"]
    fleet = Fleet(tmp_path, server)
    try:
        host = fleet.peer("service", "worker")
        service = puppet(host, LAB_KEY=server.key)
        fleet.client("run", own(fleet.client), "x", "--detach")
        wait_for(lambda: acts(host))
        kill(fleet.main.broker.pid)
        service.terminate()
        service.finish()
    finally:
        fleet.close()


def test_serving_outlasts_the_local_broker_and_ends_with_troupe_stop(troupe, server, puppet):
    server.script = ["block", "done Finished"]
    service = puppet()
    run = troupe.start("run", own(troupe), "x")
    wait_for(lambda: acts(troupe))
    kill(troupe.status()["broker_pid"])
    troupe.write("go", "")
    assert run.finish().out == "Finished\n" and acts(troupe) == ["block {}"]
    troupe("stop")
    service.finish()


def test_a_busy_agent_does_not_hold_up_troupe_stop_and_its_output_is_kept(troupe, server, puppet):
    server.script = ["block", "done Finished"]
    service = puppet()
    troupe.start("run", own(troupe), "x")
    wait_for(lambda: acts(troupe))
    run, broker = troupe.only_run(), troupe.status()["broker_pid"]
    troupe("stop")
    wait_for(lambda: not is_alive(broker), "the broker to end")
    troupe.write("go", "")
    service.finish()
    puppet()
    assert troupe("resume", run).out == "Finished\n" and acts(troupe) == ["block {}"]
    assert server.requests[1].messages[-1].text == "ok"


def test_a_key_in_a_tool_s_name_is_redacted(troupe, server, puppet):
    server.script = ["blurt", "done Finished"]
    puppet()
    events = troupe.events(troupe.run(own(troupe))["id"])
    assert acts(troupe) == ["[redacted LAB_KEY] {}"] and server.key not in json.dumps(events)


def test_serving_a_fleet(tmp_path, server, puppet, prefix):
    server.script = ["block", "done First", "done Second"]
    fleet = Fleet(tmp_path, server, env=QUICK)
    try:
        host = fleet.peer("service", "worker")
        service = puppet(host, LAB_KEY=server.key)
        c = Driver(fleet.client, prefix)
        c.do(("load", own(fleet.client)), "start x", "subscribe")
        wait_for(lambda: acts(host))
        # Time is what is tested: it must be heard from while it blocks for longer than its timeout.
        past_timeout = time.monotonic() + PAST_QUICK_S
        wait_for(lambda: time.monotonic() > past_timeout)
        host.write("go", "")
        assert c("wait")["output"] == "First" and not of_type(c.events, "turn_resumed")

        kill(fleet.main.broker.pid)
        fleet.start_broker(fleet.main, 0)
        c.do("start y")
        assert c("wait")["output"] == "Second"
        c.process.finish()
        fleet.main("keys", "revoke", "service")
        assert "key" in service.finish(1).err
    finally:
        fleet.close()


def test_a_model_a_c_agent_and_a_python_function_on_another_host(tmp_path, prefix):
    function = """
import os, troupe

@troupe.participant("signer")
def sign(turn):
    return turn.text + " from " + os.readlink("/proc/self/ns/net")

troupe.serve(sign)
"""
    with network_fleet(tmp_path) as fleet:
        fleet.worker("models")
        near, far = fleet.peer("near", "worker"), fleet.peer("far", "worker")
        with near.namespace.entered():
            launch(near, prefix / "agent", "counter")
        with far.namespace.entered():
            launch(
                far, sys.executable, "-c", function, env={"PYTHONPATH": ROOT / "actors/sdk/python"}
            )
        counter = {"external": "counter", "allow": ["count_words"]}
        file = fleet.client.pipeline({"a": {}, "b": counter, "c": {"external": "signer"}})
        output = fleet.client.run(file)["output"]
        assert output == f"Reply 1. (words: 2) from {os.readlink(far.namespace.path)}"


def test_the_examples(troupe, server, prefix):
    listing = (ROOT / "examples/README.md").read_text()
    assert [path.name for path in EXAMPLES] == ["agent.c", "chat.c", "pipeline.c"]
    assert all(f"`c/{path.name}`" in listing for path in EXAMPLES)

    agent = launch(troupe, prefix / "agent", "counter")
    shouted = launch(troupe, prefix / "pipeline", "ship it").finish(stdin="y\n")
    assert shouted.out == "** SHIP IT **\n" and "[approval_requested] shout" in shouted.err
    chat = launch(troupe, prefix / "chat", troupe.pipeline(["a"])).finish(stdin="Hi\nMore\n")
    assert chat.out == "Reply 1.\nReply 2.\n"
    counted = troupe.pipeline({"a": {"external": "counter", "allow": ["count_words"]}})
    assert troupe.run(counted, "one two  three")["output"] == "one two  three (words: 3)"
    agent.terminate()
    agent.finish()
