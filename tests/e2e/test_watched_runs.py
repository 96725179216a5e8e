"""An actor sends its streamed text only while somebody has asked for that run's."""

import json

import msgpack
import pytest
import zmq
from gateway import Gateway
from harness import WAIT_SECONDS
from model_server import Gate, Reply

PASSIVE = "delt"


@pytest.fixture
def subscribe(troupe):
    troupe.start_broker()
    context = zmq.Context()
    context.rcvtimeo = WAIT_SECONDS * 1000

    def connect(*prefixes):
        socket = context.socket(zmq.SUB)
        for prefix in prefixes:
            socket.subscribe(prefix)
        socket.connect(troupe.status()["events"])
        return socket

    yield connect
    context.destroy(linger=0)


def start_held_run(troupe, server):
    """Its model has sent "Held", and sends no more until the gate opens."""
    gate = Gate()
    server.script = [Reply("Held back", gate=gate, after=4), "Unseen."]
    batch = troupe.start("batch", troupe.pipeline(["a"]), troupe.write("t", "x\n"))
    gate.wait_for_arrivals(1)
    return troupe.only_run(), gate, batch


def runs_with_text(subscriber, until):
    runs = set()
    while (topic := subscriber.recv_multipart()[0].decode()) != until:
        runs |= {topic.removeprefix("delta.")} if topic.startswith("delta.") else set()
    return runs


@pytest.mark.parametrize("watcher", ["command", "gateway"])
def test_watching_one_run_leaves_the_text_of_others_unsent(troupe, server, subscribe, watcher):
    watched, gate, batch = start_held_run(troupe, server)
    overhearing = subscribe(PASSIVE, "event.")
    # It has taken hold once it gets an event, and each of these runs makes several.
    quiet = troupe.pipeline({"c": {"command": ["true"]}}, file="quiet.json")
    while not overhearing.poll(0):
        troupe.run(quiet)

    with Gateway(troupe) as web:
        if watcher == "command":
            lines = troupe.start("watch", watched, "--json", "--deltas").stdout
            delta = next(e for e in map(json.loads, lines) if e["type"] == "delta")
        else:
            stream = web.stream(f"run={watched}&deltas=true")
            delta = stream.until("delta")[-1]
        assert delta["offset"] == 0
        (other,) = troupe("batch", "p.json", "t").lines
        assert other["output"] == "Unseen."
        assert runs_with_text(overhearing, f"event.{other['id']}.run_finished") == {watched}
    gate.open()
    batch.finish()


@pytest.mark.parametrize("prefix", ["", "delta", "delta.", "delta.{:.3}", "delta.{}"])
def test_any_prefix_of_its_topic_gets_a_calls_text_from_the_start(
    troupe, server, subscribe, prefix
):
    run, gate, batch = start_held_run(troupe, server)
    subscriber = subscribe(b"\0", "x" * 200, prefix.format(run))
    while (frames := subscriber.recv_multipart())[0] != f"delta.{run}".encode():
        pass
    delta = msgpack.unpackb(frames[1])
    assert delta["offset"] == 0 and "Held".startswith(delta["text"])
    gate.open()
    batch.finish()
