"""A state directory that disappears, or has a very long path, works or names the cause at once."""

import shutil
import subprocess
import sys
from pathlib import Path

import msgpack
import pytest
import zmq
from harness import ROOT, WAIT_SECONDS, wait_for
from model_server import Gate, Reply

pytestmark = pytest.mark.sqlite

REMOVALS = {
    "directory deleted": shutil.rmtree,
    "directory moved": lambda home: home.rename(home.with_name("elsewhere")),
    "journal deleted": lambda home: (home / "journal.db").unlink(),
    "socket deleted": lambda home: (home / "broker.sock").unlink(),
}


def held_pipeline(troupe, server):
    gate = Gate()
    server.script = [Reply("Held", gate=gate)]
    return troupe.pipeline(["a", "b"]), gate


@pytest.mark.parametrize("removal", REMOVALS)
def test_a_run_says_that_its_state_was_removed(troupe, server, removal):
    file, gate = held_pipeline(troupe, server)
    command = troupe.start("run", file, "x")
    gate.wait_for_arrivals()
    REMOVALS[removal](troupe.home)
    command.wait(WAIT_SECONDS / 4)
    error = command.finish(1).err
    assert str(troupe.home) in error and "was deleted or moved" in error
    wait_for(lambda: not troupe.processes(), "troupe's processes to end")
    gate.open()


def test_the_python_client_says_that_its_state_was_removed(troupe, server):
    file, gate = held_pipeline(troupe, server)
    script = f"import troupe; troupe.Client().run({str(file)!r}, 'x')"
    environment = {**troupe.env, "PYTHONPATH": str(ROOT / "actors/sdk/python")}
    program = subprocess.Popen(
        [sys.executable, "-c", script], env=environment, stderr=subprocess.PIPE, text=True
    )
    troupe.started.append(program)
    gate.wait_for_arrivals()
    shutil.rmtree(troupe.home)
    assert "was deleted or moved" in program.communicate(timeout=WAIT_SECONDS / 4)[1]
    gate.open()


def lengthen_home(troupe, length):
    path = str(troupe.home)
    while length - len(path) > 200:
        path += "/" + "d" * 99
    troupe.home = Path(path, "d" * (length - len(path) - 1))
    troupe.env["TROUPE_HOME"] = str(troupe.home)


@pytest.mark.parametrize("length", [225, 493])
def test_events_can_be_had_from_a_long_path(troupe, length):
    lengthen_home(troupe, length)
    endpoint = troupe.status()["events"]
    with zmq.Context() as context, context.socket(zmq.SUB) as subscriber:
        subscriber.subscribe("event.")
        subscriber.connect(endpoint)
        file = troupe.pipeline(["a"])
        runs = []
        wait_for(lambda: runs.append(troupe.run(file)["id"]) or subscriber.poll(0), "an event")
        assert msgpack.unpackb(subscriber.recv_multipart()[1])["run"] in runs
    Path(endpoint.removeprefix("ipc://")).parent.unlink()


@pytest.mark.parametrize("length", [494, 625])
def test_a_path_that_is_too_long_is_named_as_the_cause(troupe, length):
    lengthen_home(troupe, length)
    assert f"too long: it has {length} bytes" in troupe("ps", status=1).err
