"""The sockets, used as docs/events.md and docs/protocol.md describe them."""

import json
import random
import secrets

import msgpack
import pytest
import zmq
from harness import WAIT_SECONDS, kill, types_of
from model_server import Gate, Reply


@pytest.fixture
def context():
    zmq_context = zmq.Context()
    zmq_context.rcvtimeo = WAIT_SECONDS * 1000
    yield zmq_context
    zmq_context.destroy(linger=0)


@pytest.fixture
def peer(troupe, context):
    troupe.start_broker()
    socket = context.socket(zmq.DEALER)
    socket.routing_id = secrets.token_hex(8).encode()
    socket.connect(f"ipc://{troupe.home}/broker.sock")
    return socket


def ask(peer, **fields):
    peer.send(msgpack.packb({"v": 1, "id": 1, **fields}))
    return msgpack.unpackb(peer.recv())


def test_a_plain_subscriber_follows_a_run(troupe, server, context):
    troupe.start_broker()
    subscriber = context.socket(zmq.SUB)
    subscriber.subscribe("")
    subscriber.connect(troupe.status()["events"])
    assert subscriber.recv_multipart()[0] == b"system.summary"

    server.script = ["A reply in several pieces, 日本語 among them."]
    result = troupe.run(troupe.pipeline(["a"]))
    events, streamed = [], b""
    while not events or events[-1]["type"] != "run_finished":
        topic, body = subscriber.recv_multipart()
        event = msgpack.unpackb(body)
        if topic.startswith(b"event."):
            assert topic.decode() == f"event.{result['id']}.{event['type']}"
            events.append(event)
        elif topic.decode() == f"delta.{result['id']}":
            assert (event["agent"], event["offset"]) == ("a", len(streamed))
            streamed += event["text"].encode()
    assert streamed.decode() == result["output"]
    assert events == troupe.events(result["id"])


def test_the_first_watcher_gets_the_text_of_a_call_from_its_start(troupe, server):
    gate = Gate()
    server.script = [Reply("Some words that nobody was there to read. " * 9, gate=gate, after=4)]
    command = troupe.start("batch", troupe.pipeline(["a"]), troupe.write("t", "x\n"))
    gate.wait_for_arrivals(1)
    watcher = troupe.start("watch", troupe.only_run(), "--json", "--deltas")
    delta = next(e for e in map(json.loads, watcher.stdout) if e["type"] == "delta")
    assert delta["offset"] == 0 and delta["text"].startswith("Some")
    gate.open()
    command.finish()


def test_watch_has_no_gap_or_repeat_across_a_brokers_death(troupe, server):
    first = troupe.run(troupe.pipeline(["a"]))["id"]
    gate = Gate()
    server.script = lambda request: Reply("x", gate=gate)
    watcher = troupe.start("watch", "--json", "--from", 3)
    command = troupe.start("batch", troupe.pipeline(["a"]), troupe.write("t", "x\n" * 20))
    gate.wait_for_arrivals(8)
    kill(troupe.status()["broker_pid"])
    gate.open()
    command.finish()
    last = troupe.status()["seq"]
    seen = [json.loads(watcher.stdout.readline())["seq"] for _ in range(3, last + 1)]
    assert seen == list(range(3, last + 1))
    assert types_of(troupe("watch", first, "--json", "--from", 999).lines) == []


def test_watch_ends_when_a_waiting_runs_worker_leaves(troupe):
    run = troupe("run", troupe.pipeline(["a"], approve=True), "x", "--detach").out.strip()
    watcher = troupe.start("watch", run, "--json")
    assert any("approval_requested" in line for line in watcher.stdout)
    kill(troupe.status()["workers"][0]["pid"])
    watcher.finish()
    assert troupe.show(run)["status"] == "waiting"


def test_a_repeated_submission_makes_one_run(troupe, peer):
    pipeline = troupe("check", troupe.pipeline(["a"]), "--json").json["pipeline"]
    fields = {"run": "a" * 16, "task": "x", "workspace": "/", "worker": "b" * 16}
    for _ in range(2):
        assert ask(peer, type="submit", pipeline=pipeline, **fields)["type"] == "ok"
    result = ask(peer, type="show", run=fields["run"], wait=True)["result"]
    assert (result["reason"], troupe.only_run()) == ("no_worker", fields["run"])

    pipeline["flow"]["steps"][0]["agent"] = "nobody"
    assert "nobody" in ask(peer, type="submit", pipeline=pipeline, **fields)["error"]


def test_a_stranger_cannot_finish_a_turn(troupe, server, peer):
    gate = Gate()
    server.script = [Reply("True", gate=gate)]
    command = troupe.start("run", troupe.pipeline(["a"]), "x")
    gate.wait_for_arrivals()
    forged = {"run": troupe.only_run(), "lease": 2, "finish": {"finish": "done", "text": "False"}}
    assert "not given to this actor" in ask(peer, type="report", id=99, **forged)["error"]
    gate.open()
    assert command.finish().out == "True\n"


def test_garbage_is_refused_and_harms_nothing(troupe, peer):
    broker = troupe.status()["broker_pid"]
    assert "version 2" in ask(peer, v=2, type="status")["error"]
    assert "takes no" in ask(peer, type="welcome")["error"]
    assert "names no run" in ask(peer, type="cancel")["error"]
    generator = random.Random(1)
    for _ in range(300):
        peer.send(generator.randbytes(generator.randrange(1, 40)))
        assert msgpack.unpackb(peer.recv())["type"] == "refused"
    peer.send_multipart([b"too", b"many", b"frames"])
    assert ask(peer, type="status")["broker_pid"] == broker
