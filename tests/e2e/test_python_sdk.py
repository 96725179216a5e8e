"""The Python package, against real brokers and workers."""

import asyncio
import base64
import dataclasses
import enum
import json
import keyword
import os
import re
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Annotated, Literal, NotRequired, Required, TypedDict

import msgpack
import pytest
import troupe as sdk
from fleet import PAST_QUICK_S, QUICK, Fleet, places
from harness import (
    ROOT,
    WAIT_SECONDS,
    Command,
    is_alive,
    kill,
    nanousd,
    needs_sandbox,
    sh,
    wait_for,
)
from model_server import Call, Gate, HttpError, Reply
from troupe import codec, events, feed

PACKAGE = ROOT / "actors/sdk/python"
EXAMPLES = ROOT / "examples/python"
VECTORS = list(map(json.loads, (ROOT / "tests/vectors/protocol.jsonl").read_text().splitlines()))

# It notes each call in `calls`, and holds one whose text is "hold" until there is a file `go`.
SERVICE = """
import os, sys, time, troupe

@troupe.participant("shout")
def shout(turn):
    with open("calls", "a") as calls:
        print(turn.text, file=calls)
    while turn.text == "hold" and not os.path.exists("go"):
        time.sleep(0.01)
    return turn.text.upper()

troupe.serve(shout, name="python", **dict(zip(["broker", "key"], sys.argv[1:])))
"""


def become(monkeypatch, host):
    """This process takes that host's scrubbed environment and workspace."""
    for name in list(os.environ):
        if name != "PYTEST_CURRENT_TEST":
            monkeypatch.delenv(name)
    for name, value in host.env.items():
        monkeypatch.setenv(name, value)
    monkeypatch.chdir(host.workspace)


@pytest.fixture
def client(troupe, monkeypatch):
    become(monkeypatch, troupe)
    with sdk.Client() as opened:
        yield opened


@pytest.fixture
def pool():
    threads = ThreadPoolExecutor()
    yield threads
    threads.shutdown(wait=False)


def python(host, *arguments, env=None):
    command = Command(
        [sys.executable, *map(str, arguments)],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        cwd=host.workspace,
        env={**host.env, "PYTHONPATH": str(PACKAGE), **(env or {})},
        encoding="utf-8",
    )
    host.started.append(command)
    return command


def catches(pid, signal_number):
    """A service gives up its handler for SIGTERM as it runs it, so that a second one kills it."""
    status = Path(f"/proc/{pid}/status").read_text()
    return int(re.search(r"SigCgt:\s*(\w+)", status)[1], 16) >> (signal_number - 1) & 1


def lab(server, **participants):
    return (
        sdk.PipelineBuilder()
        .model("lab/m")
        .provider("lab", api="openai-chat", base_url=server.url, api_key_env="LAB_KEY")
        .price("lab/m", input=3, output=15, cached_input=0.3)
        .participants(**participants)
    )


def served(service="shout", **keys):
    return sdk.PipelineBuilder().participants(f=sdk.external(service, **keys)).build()


def schema(**properties):
    return {"type": "object", "properties": properties, "required": list(properties)}


# The protocol


def assert_is(value, expected):
    """Against the JSON rendering of the C tables."""
    if isinstance(value, codec.Shape):
        for name, item in expected.items():
            assert_is(getattr(value, name + "_" * keyword.iskeyword(name)), item)
    elif isinstance(value, list):
        for pair in zip(value, expected, strict=True):
            assert_is(*pair)
    else:
        value = base64.b64encode(value).decode() if isinstance(value, bytes) else value
        assert (type(value), value) == (type(expected), expected)


def test_every_vector_is_read_and_written_as_c_does():
    seen = {"message": set(), "record": set()}
    for vector in VECTORS:
        packed = base64.b64decode(vector["base64"])
        if "message" in vector:
            kind, value = "message", codec.unpack_message(packed)
            assert codec.pack_message(value) == packed
        else:
            kind, value = "record", codec.unpack_event(packed)
            assert codec.pack_event(value) == packed
        assert_is(value, {name: item for name, item in vector[kind].items() if name != "v"})
        seen[kind].add(type(value))
    assert seen == {"message": {*codec.MESSAGES.values()}, "record": {*codec.EVENTS.values()}}


def test_the_generated_types_are_current(tmp_path):
    subprocess.run([sys.executable, PACKAGE / "generate.py", tmp_path], check=True)
    for name in ("shapes.py", "messages.py", "events.py"):
        fresh, kept = (tmp_path / name).read_text(), (PACKAGE / "troupe" / name).read_text()
        assert fresh == kept, "run scripts/sync-protocol"


def test_what_is_newer_is_kept_and_what_is_wrong_is_refused():
    head = {"seq": 1, "run_seq": 1, "time": 1, "run": "r"}
    newer = msgpack.packb({**head, "type": "invented", "more": [1]})
    assert codec.unpack_event(newer).type == "invented"
    assert codec.pack_event(codec.unpack_event(newer)) == newer
    for wrong in [{"v": 2}, {"type": "refused"}, {"id": True}, {"run": b"r"}, {"type": 3}]:
        with pytest.raises(sdk.ProtocolError):
            codec.unpack_message(msgpack.packb({"v": 1, "type": "ok", **wrong}))
    with pytest.raises(sdk.ProtocolError):
        codec.unpack_message(b"\xc1")


# Pipelines


def test_a_missing_program_is_named(troupe, monkeypatch):
    become(monkeypatch, troupe)
    monkeypatch.setenv("PATH", str(troupe.workspace))
    for attempt in (sdk.Client, served):
        with pytest.raises(sdk.NotInstalled, match="no `troupe` program on PATH"):
            attempt()


def test_what_is_wrong_is_found_before_there_is_a_run(client, troupe, server, monkeypatch):
    with pytest.raises(sdk.InvalidPipeline, match=r'^unknown key "instruction".*instructions'):
        lab(server, a={"instruction": "x"}).build()
    with pytest.raises(sdk.InvalidPipeline, match="nobody"):
        lab(server, a=sdk.agent()).add("nobody").build()
    reader = lab(server, a=sdk.agent(tools=["read_file"])).build()
    with pytest.raises(sdk.InvalidPipeline, match="state directory"):
        client.start(reader, "x", workspace=troupe.home)
    with pytest.raises(sdk.ProtocolError, match="32 MiB"):
        client.start(reader, "x" * (33 << 20))
    monkeypatch.delenv("LAB_KEY")
    with pytest.raises(sdk.InvalidPipeline, match="LAB_KEY is not set"):
        client.start(reader, "x")
    assert list(client.runs(all=True)) == []


def test_a_built_pipeline_runs_and_forks(client, troupe, server):
    troupe.write("up.sh", "#!/bin/sh\ntr a-z A-Z\n", 0o755)
    builder = lab(server, a=sdk.agent("é🎭"), up=sdk.command("./up.sh"), b=sdk.agent())
    builder.name("notes").add("a", "up").add("b").output_from("up").intermediate_output_from("a")
    seen = []
    result = client.run(builder.budget(1).build(), "the task", on_event=seen.append)
    assert (result.name, result.status, result.output) == ("notes", "done", "REPLY 1.")
    assert [(o.agent, o.kind) for o in result.outputs] == [("a", "intermediate"), ("up", "output")]
    assert nanousd(result.cost_usd) == server.bill and server.requests[0].system == "é🎭"
    numbers = [update.seq for update in seen if isinstance(update, sdk.Event)]
    assert numbers == [event["seq"] for event in troupe.events(result.id)]
    branch = client.get_run(result.id).fork("b").wait()
    assert [m.text for m in branch.conversation[1:]] == ["Reply 1.", "REPLY 1.", "Reply 3."]
    edited = troupe.write("edited.json", builder.to_json().replace("./up.sh", "rev"))
    assert client.get_run(result.id).fork("up", pipeline=edited).wait().output == ".1 ylpeR"


def test_nested_steps(client):
    verdicts = iter([False, True])

    @sdk.participant("all")
    def everyone(turn):
        if turn.agent == "judge":
            return {"ok": next(verdicts)}
        return {"team": "tech", "items": [1, 2]} if turn.agent == "plan" else turn.agent + turn.text

    names = {name: sdk.external("all") for name in "abcde"}
    plan = schema(team={"type": "string"}, items={"type": "array"})
    pipeline = (
        sdk.PipelineBuilder()
        .participants(**names, plan=sdk.external("all", output_schema=plan))
        .participants(judge=sdk.external("all", output_schema=schema(ok={"type": "boolean"})))
        .add(sdk.parallel("a", ["b", "c"]))
        .add(sdk.repeat("d", "judge", agent="judge", field="ok", equals=True, max=3), "plan")
        .add(
            sdk.route(
                agent="plan",
                field="team",
                cases={"tech": sdk.for_each("e", agent="plan", field="items", jobs=2)},
                default="a",
            )
        )
        .build()
    )
    with sdk.serving(everyone):
        result = client.run(pipeline, "!")
    speakers = " ".join(message.agent for message in result.conversation if message.agent)
    assert speakers == "a b c d judge d judge plan e e"
    assert [output.text for output in result.outputs] == ["e1", "e2"]


def test_requests_are_listed_and_answered(client, troupe, server):
    server.script = [Reply(calls=[Call("note", {"n": 1})]), "draft", "final"]
    note = sh("tee noted", description="Notes", parameters=schema(n={"type": "integer"}))
    pipeline = lab(server, a=sdk.agent(tools=["note"])).tools(note=note).approval().build()
    (call,) = client.run(pipeline, "x").pending
    assert (call.kind, call.arguments, client.pending()) == ("tool", {"n": 1}, [call])
    run = client.respond(call, "approve", arguments={"n": 2})
    (draft,) = run.wait().pending
    assert json.loads(troupe.read("noted")) == {"n": 2} and draft.text == "draft"
    with pytest.raises(sdk.Refused, match="already"):
        run.respond(call, "approve")
    for blank in (None, "", " \n"):
        with pytest.raises(ValueError, match="what should change"):
            run.respond(draft, "revise", blank)
    run.respond(draft, "revise", "Shorter.")
    for event in run.events(after=draft.seq):
        if isinstance(event, events.ApprovalRequested):
            run.respond(event.id, "approve")
    assert isinstance(event, events.RunFinished) and run.result().output == "final"
    assert "Shorter." in server.requests[2].messages[-1].text


def test_events_have_no_gap_when_some_are_lost_and_the_broker_dies(client, server, monkeypatch):
    take = feed.Feed._take

    async def lossy(self, topic, body):
        if not topic.endswith((b".step_started", b".output")):
            async for update in take(self, topic, body):
                yield update

    monkeypatch.setattr(feed.Feed, "_take", lossy)
    first, second = Gate(), Gate()
    server.script = [Reply("Hello there", gate=first), Reply("Hello there", gate=second, after=5)]
    run = client.start(lab(server, a=sdk.agent(), b=sdk.agent()).build(), "x")
    seen = []
    for update in run.events(deltas=True, timeout=WAIT_SECONDS):
        if isinstance(update, sdk.Delta) and update.agent == "b" and update.text == "Hello":
            kill(client.status().broker_pid)
            second.open()
        elif isinstance(update, sdk.Event):
            seen.append(update)
            if update.type == "call_reserved":
                first.open()
    assert [event.run_seq for event in seen] == list(range(1, len(seen) + 1))
    assert seen[-1].status == "done" and len(server.requests) == 2
    everything = client.events()
    assert [next(everything) for _ in seen] == seen


def test_a_result_of_several_pages(client):
    steps = {name: sdk.command("cat") for name in "abc"}
    sizes = sdk.participant("sizes")(lambda turn: [len(m.text) for m in turn.messages])
    pipeline = sdk.PipelineBuilder().participants(**steps, f=sdk.external("sizes")).build()
    with sdk.serving(sizes):
        result = client.run(pipeline, "x" * 300_000)
    assert json.loads(result.output) == [300_000] * 4
    assert [turn.agent for turn in result.turns] == list("abcf") and len(result.conversation) == 5


def test_runs_pause_with_their_client_unless_it_detaches(client, server):
    gate = Gate()
    server.script = lambda _: Reply("late", gate=gate)
    pipeline = lab(server, a=sdk.agent()).build()
    runs = []
    for detach in (False, True):
        other = sdk.Client()
        runs.append(client.get_run(other.start(pipeline, "x").id))
        gate.wait_for_arrivals(len(runs))
        other.close(detach=detach)
    assert runs[0].wait().reason == "no_worker"
    with pytest.raises(TimeoutError):
        runs[1].wait(timeout=0.05)
    gate.open()
    runs[0].resume()
    assert [run.wait().output for run in runs] == ["late", "late"]
    with pytest.raises(sdk.TroupeError, match="closed"):
        other.status()


def test_a_client_goes_on_after_troupe_stop(client, troupe):
    pipeline = sdk.PipelineBuilder().participants(a=sdk.command("cat")).build()
    service = python(troupe, "-c", SERVICE)
    assert client.run(pipeline, "one").output == "one"
    assert client.run(served(), "two").output == "TWO"
    troupe("stop")
    service.finish()
    wait_for(lambda: not troupe.processes(), "troupe's processes to end")
    assert client.run(pipeline, "three").output == "three"


# Conversations


def test_a_conversation_keeps_its_history(client, server):
    server.script = ["one", HttpError(400), "two", "three"]
    talk = client.converse(lab(server, a=sdk.agent(), b=sdk.agent()).budget(1).build(), agent="b")
    subscription = talk.subscribe()
    first = talk.turn("Hi")
    assert (first.text, first.finish, first.steps) == ("one", "done", 1)
    assert nanousd(first.cost_usd) == server.bill
    with pytest.raises(sdk.TurnFailed):
        talk.turn("Fail")
    talk = client.get_conversation(talk.id)
    talk.turn("Again")
    assert [m.text for m in server.requests[-1].messages] == ["Hi", "one", "Again"]
    assert ([t.text for t in talk.history], talk.turns) == (["one", "two"], 2)
    assert (talk.last.agent, talk.last.text, talk.session_id) == ("b", "two", None)
    talk.clear()
    assert (talk.turns, talk.last, nanousd(talk.total_cost_usd)) == (0, None, server.bill)
    assert talk.budget == sdk.Budget(1, talk.total_cost_usd, 0, None)
    talk.close()
    with pytest.raises(sdk.Closed):
        talk.turn("Hello?")
    types = [event.type for event in subscription]
    assert (types[0], types.count("turn_finished"), types[-1]) == ("prompt", 3, "run_finished")


def test_a_turn_in_flight_is_interrupted(client, server, pool):
    gate = Gate()
    server.script = [Reply("slow", gate=gate), "quick"]
    talk = client.converse(lab(server, a=sdk.agent()).build())
    first = pool.submit(talk.turn, "one")
    gate.wait_for_arrivals()
    with pytest.raises(sdk.TurnInFlight):
        talk.turn("two")
    talk.interrupt()
    assert first.result().finish == "interrupted" and talk.turn("three").text == "quick"


def test_a_prompt_that_no_actor_took(client, pool):
    talk = client.converse(served("nobody"))
    turn = pool.submit(talk.turn, "one")
    wait_for(lambda: talk.result().obstacle)
    talk.interrupt()
    assert turn.result().finish == "interrupted"
    turn = pool.submit(talk.turn, "two")
    wait_for(lambda: talk.result().obstacle)
    talk.close()
    assert isinstance(turn.exception(), sdk.Closed)


def test_a_prompt_over_the_budget(client, server):
    talk = client.converse(lab(server, a=sdk.agent()).build(), budget_usd=0.001)
    with pytest.raises(sdk.BudgetExceeded):
        talk.turn("one")
    assert (talk.turns, server.requests, talk.budget.max_usd) == (0, [], 0.001)
    assert talk.turn("one", budget_usd=2).text == "Reply 1." and talk.budget.max_usd == 2


def test_a_conversation_reports_the_ceiling_that_is_enforced(client, troupe, server):
    talk = client.converse(troupe.pipeline(["a"], budget=5), budget_usd=0)
    with pytest.raises(sdk.BudgetExceeded):
        talk.turn("one")
    assert talk.budget.max_usd == 0 and not server.requests
    troupe.pipeline(["a"], budget=6)
    troupe("resume", talk.id, "--reload")
    assert talk.budget.max_usd == 6


def test_a_plan_is_answered_within_a_turn(client, server):
    server.script = [Reply(calls=[Call("list_files", {"path": "."})]), "As you wish."]
    talk = client.converse(lab(server, a=sdk.agent(tools=["list_files"], plan=True)).build())

    def refuse(event):
        if isinstance(event, events.ApprovalRequested):
            assert (event.kind, event.calls[0].arguments) == ("plan", {"path": "."})
            talk.respond(event.id, "reject", "Not there.")

    assert talk.turn("Look", on_event=refuse).steps == 2
    assert "Not there." in server.requests[1].messages[-1].text


@needs_sandbox
def test_the_loops_follow_wakeups_and_jobs(client, troupe, server):
    wakeup = Call("schedule_wakeup", {"delay_secs": 1, "prompt": "Wake", "reason": "test"})
    job = Call("run_background", {"command": "until test -e go; do sleep 0.02; done; echo built"})
    tools = ["schedule_wakeup", "run_background"]
    talk = client.converse(lab(server, a=sdk.agent(tools=tools, allow=tools)).build())
    server.script = [Reply(calls=[wakeup, job]), "set", "awake", "patience", "it ended"]
    outcomes = talk.run_loop("Start")
    assert [(o.source, o.prompt, o.text) for o in outcomes] == [
        ("user", "Start", "set"),
        ("wakeup", "Wake", "awake"),
    ]
    assert talk.result().status == "sleeping"

    def end_job(event):
        if isinstance(event, events.TurnFinished):
            troupe.write("go", "")

    outcomes += talk.run_event_loop("And?", on_event=end_job)
    assert [(o.source, o.text) for o in outcomes[2:]] == [("user", "patience"), ("job", "it ended")]
    assert "built" in outcomes[-1].prompt
    assert sum(nanousd(outcome.cost_usd) for outcome in outcomes) == server.bill


# Functions as participants


def test_an_exception_fails_only_that_turn(client, server):
    @sdk.participant("picky")
    async def picky(turn):
        if turn.text == "bad":
            raise ValueError(f"no good with {server.key}\0")
        return {"nothing": None, "huge": "x" * (5 << 20)}.get(turn.text, turn.instructions)

    pipeline = lab(server, f=sdk.external("picky", instructions="fine", model="lab/m")).build()
    with sdk.serving(picky):
        bad, nothing, huge, good = (
            client.run(pipeline, t) for t in ["bad", "nothing", "huge", "."]
        )
    assert (bad.status, bad.error) == (
        "failed",
        "f: ValueError: no good with [redacted LAB_KEY]\ufffd",
    )
    assert (nothing.status, nothing.output) == ("done", "")
    assert "4 MiB" in huge.error and good.output == "fine"


def test_a_cancelled_task_fails_only_that_turn_or_call(client):
    async def echo(text: str):
        if text == "cancel":
            asyncio.current_task().cancel()
            await asyncio.sleep(0)
        return text

    with sdk.serving(sdk.participant("shout")(lambda turn: echo(turn.text))):
        assert client.run(served(), "cancel").error.endswith(": CancelledError")
        assert client.run(served(), "next").output == "next"
    assert sdk.tool(echo)._run({"text": "cancel"}) == ("CancelledError", True)


def test_an_empty_return_while_halted_lets_go(client):
    began = threading.Event()

    @sdk.participant("shout")
    def shout(turn):
        if began.is_set():
            return "whole"
        began.set()
        turn.halted.wait(WAIT_SECONDS)
        return None

    with sdk.serving(shout):
        run = client.start(served(), "x")
        assert began.wait(WAIT_SECONDS)
    result = run.wait()
    assert (result.status, result.reason) == ("paused", "outcome_unknown")
    with sdk.serving(shout):
        run.resume(rerun=True)
        assert run.wait().output == "whole"


def test_a_reply_with_a_schema_must_be_json(client):
    pipeline = served("echo", output_schema=schema(n={"type": "integer"}))
    with sdk.serving(sdk.participant("echo")(lambda turn: turn.text)):
        assert client.run(pipeline, '{"n": 1}').data == {"n": 1}
        assert "not JSON" in client.run(pipeline, "one").error


def test_a_function_holds_a_conversation(client):
    recap = sdk.participant("recap")(lambda turn: "".join(m.role[0] for m in turn.messages))
    with sdk.serving(recap):
        talk = client.converse(served("recap"))
        assert [talk.turn(prompt).text for prompt in "12"] == ["u", "uau"]


def test_one_lease_at_a_time_and_heartbeats_meanwhile(client, troupe):
    service = python(troupe, "-c", SERVICE, env=QUICK)
    held = client.start(served(), "hold")
    wait_for(lambda: troupe.read("calls"))
    queued = client.start(served(), "next")
    with pytest.raises(TimeoutError):
        held.wait(timeout=PAST_QUICK_S)
    assert queued.result().status == "queued"
    service.send_signal(signal.SIGTERM)
    wait_for(lambda: not catches(service.pid, signal.SIGTERM), "the service to take the signal")
    troupe.write("go", "")
    assert held.wait().output == "HOLD" and service.finish()
    assert (queued.result().status, troupe.read("calls")) == ("queued", "hold\n")
    assert "lease_ended" not in [event.type for event in held.events()]


def test_a_killed_function_has_an_unknown_outcome(client, troupe):
    service = python(troupe, "-c", SERVICE)
    run = client.start(served(), "hold")
    wait_for(lambda: troupe.read("calls"))
    kill(service.pid)
    assert run.wait().reason == "outcome_unknown"
    troupe.write("go", "")
    python(troupe, "-c", SERVICE)
    run.resume()
    assert (run.wait().reason, troupe.read("calls")) == ("outcome_unknown", "hold\n")
    run.resume(rerun=True)
    assert run.wait().output == "HOLD"


def test_serving_outlasts_the_broker(client, troupe):
    service = python(troupe, "-c", SERVICE)
    run = client.start(served(), "hold")
    wait_for(lambda: troupe.read("calls"))
    kill(client.status().broker_pid)
    troupe.write("go", "")
    assert run.wait().output == "HOLD"
    kill(client.status().broker_pid)
    assert client.run(served(), "more").output == "MORE"
    assert troupe.read("calls") == "hold\nmore\n" and is_alive(service.pid)


def test_a_busy_function_does_not_hold_up_troupe_stop_and_its_reply_is_kept(client, troupe):
    service = python(troupe, "-c", SERVICE)
    run = client.start(served(), "hold")
    wait_for(lambda: troupe.read("calls"))
    troupe("stop")
    wait_for(lambda: not troupe.processes(), "troupe's processes to end")
    troupe.write("go", "")
    service.finish()
    run.resume()
    assert (run.wait().output, troupe.read("calls")) == ("HOLD", "hold\n")


def test_a_halted_function_may_let_go_and_a_slow_one_times_out(client):
    began, may_end = threading.Event(), threading.Event()

    @sdk.participant("slow")
    def slow(turn):
        began.set()
        if turn.text == "heed" and turn.halted.wait(WAIT_SECONDS):
            raise sdk.Halted
        may_end.wait(WAIT_SECONDS)
        return turn.text

    with sdk.serving(slow):
        run = client.start(served("slow"), "heed")
        assert began.wait(WAIT_SECONDS)
        run.interrupt()
        assert run.wait().status == "paused"
        assert "lease_ended" in [event.type for event in run.events()]
        assert "timed out after 1 s" in client.run(served("slow", timeout_s=1), "late").error
        run = client.start(served("slow"), "next")
        assert run.result().status == "queued"
        may_end.set()
        assert run.wait().output == "next"


def test_a_fleet_mixes_a_model_and_a_function_on_another_host(tmp_path, server, monkeypatch):
    fleet = Fleet(tmp_path, server, env=QUICK)
    try:
        fleet.worker("models")
        (address,), host = fleet.addresses, fleet.host("functions")
        host.env["PATH"] = "/nowhere"
        service = python(host, "-c", SERVICE, address, fleet.worker_key)
        become(monkeypatch, fleet.client)
        key = os.environ.pop("TROUPE_KEY")
        monkeypatch.delenv("TROUPE_BROKER")
        server.script = ["hold"]
        with sdk.Client(address, key) as client:
            run = client.start(lab(server, a=sdk.agent(), f=sdk.external("shout")).build(), "x")
            wait_for(lambda: host.read("calls"))
            kill(fleet.main.broker.pid)
            host.write("go", "")
            fleet.start_broker(fleet.main, 0)
            assert list(run.events())[-1].status == "done" and run.result().output == "HOLD"
            assert places(fleet.client.events(run.id)) == ["models", "python"]
            assert host.read("calls") == "hold\n"
            fleet.main("keys", "revoke", "workers")
            assert "refused" in service.finish(1).err
        with sdk.Client(address, fleet.key("reader", "observer")) as client:
            watched = client.get_run(run.id)
            with pytest.raises(sdk.Refused, match="observer"):
                watched.fork("f")
        with pytest.raises(sdk.Unreachable, match="needs a key"):
            sdk.Client(address)
    finally:
        fleet.close()


# Functions as tools


class Colour(enum.Enum):
    RED = "red"


@dataclasses.dataclass
class Point:
    x: float
    y: float = 0.0


class Options(TypedDict):
    fill: Colour
    width: NotRequired[Literal[1, 2]]


@sdk.tool
def draw(points: list[Point], label: Annotated[str | None, "Shown"], options: Options, n: int = 1):
    """Draws."""
    return repr((points, label, options, n))


def test_a_tools_schema_comes_from_its_hints():
    def closed(required, **properties):
        return {**schema(**properties), "required": required, "additionalProperties": False}

    number = {"type": "number"}
    assert draw.description == "Draws." and draw.parameters == closed(
        ["points", "label", "options"],
        points={"type": "array", "items": closed(["x"], x=number, y=number)},
        label={"anyOf": [{"type": "string"}, {"type": "null"}], "description": "Shown"},
        options=closed(
            ["fill"],
            fill={"type": "string", "enum": ["red"]},
            width={"type": "integer", "enum": [1, 2]},
        ),
        n={"type": "integer"},
    )
    good = {"points": [{"x": 1}], "label": None, "options": {"fill": "red"}}
    assert draw._run(good) == (draw([Point(1.0)], None, {"fill": Colour.RED}), False)
    for change, fault in [
        ({"points": [{"y": 1}]}, "arguments.points[0].x is missing"),
        ({"n": True}, "arguments.n must be of type integer"),
        ({"options": {"fill": "blue"}}, 'one of ["red"]'),
        ({"extra": 1}, "arguments.extra is not one of"),
    ]:
        output, failed = draw._run({**good, **change})
        assert failed and fault in output

    def odd(when: set[int]): ...

    for function in (odd, lambda untyped: 0):
        with pytest.raises(TypeError):
            sdk.tool(function)


def test_hints_that_are_strings_say_which_keys_are_required():
    class Some(TypedDict, total=False):
        a: "Required[int]"
        b: "int"

    class More(Some):
        c: "int"
        d: "NotRequired[int]"
        e: "Annotated[NotRequired[int], 'Noted']"

    def take(more: More): ...

    assert sdk.tool(take).parameters["properties"]["more"]["required"] == ["a", "c"]


def test_a_model_calls_functions(client, troupe, server):
    script = troupe.write(
        "tools.py",
        f"import os, sys; sys.path.insert(0, {str(PACKAGE)!r}); import troupe\n"
        "@troupe.tool\n"
        "def divide(a: float, b: float) -> float:\n"
        "    print('noise'); os.system('cat; echo more')\n"
        "    return a / b\n"
        "troupe.serve_tools(divide)\n",
    )
    calls = [Call("math__divide", arguments) for arguments in ({"a": 1, "b": b} for b in (4, 0))]
    server.script = [Reply(calls=calls), "Done."]
    builder = lab(server, a=sdk.agent(tools=["math"], allow=["math__*"]))
    run = client.start(builder.tools(math=sdk.mcp(sys.executable, script)).build(), "x")
    good, bad = (event for event in run.events() if isinstance(event, events.ToolFinished))
    assert (good.outcome, good.output, bad.outcome) == ("ok", "0.25", "failed")
    assert "ZeroDivisionError" in bad.output


# Examples


def test_every_example_is_listed_and_tested():
    listing = (ROOT / "examples/README.md").read_text()
    names = {path.name for path in EXAMPLES.glob("*.py")}
    assert names == set(re.findall(r"`python/(\w+\.py)`", listing))
    assert names == {
        "pipeline.py",
        "chat.py",
        "calendar_tool.py",
        "fastapi_chat.py",
        "langgraph_triage.py",
    }


def test_the_manuals_first_program(troupe):
    program = re.search(r"```python\n(.*?)```", (ROOT / "docs/sdk-python.md").read_text(), re.S)[1]
    assert python(troupe, "-c", program).finish().out.strip() == "HELLO"


def test_the_pipeline_example(troupe):
    command = python(troupe, EXAMPLES / "pipeline.py", "A rose is a rose").finish()
    assert command.json == {"a": 2, "rose": 2, "is": 1}
    assert command.err == "approving lower: a rose is a rose\n"


def test_the_chat_example_and_its_tool(troupe, server):
    """A copy that differs in where its provider is, and in that the package is not installed."""
    text = (EXAMPLES / "chat.py").read_text()
    here = f'.provider("openai", base_url="{server.url}").budget('
    troupe.write("chat.py", text.replace(".budget(", here))
    troupe.write("calendar_tool.py", (EXAMPLES / "calendar_tool.py").read_text())
    (troupe.workspace / "troupe").symlink_to(PACKAGE / "troupe")
    days = Call("calendar__days_between", {"first": "2024-02-01", "last": "2024-03-01"})
    server.script = [Reply(calls=[days]), "It had 29.", "Welcome."]
    command = python(troupe, "chat.py", "openai/gpt-4o-mini", env={"OPENAI_API_KEY": server.key})
    assert command.finish(stdin="February 2024?\n\nThanks\n").out == "It had 29.\nWelcome.\n"
    assert command.err.startswith("calendar__days_between: 29\n2 turns")


def test_the_langgraph_example(troupe):
    service = python(troupe, EXAMPLES / "langgraph_triage.py")
    file = troupe.write("p.yaml", "agents: {triage: {external: triage}}")
    wait_for(lambda: service.poll() is not None or troupe.status()["workers"], "it to join")
    assert service.poll() is None, service.finish(None).err
    for text, team, urgent in [("It is down", "tech", True), ("Invoice down", "billing", False)]:
        assert troupe("run", file, text).json == {"text": text, "team": team, "urgent": urgent}
