"""Brokers and workers of an earlier release, which name no `revision`, are played by sockets.

scripts/test-upgrade uses the release's real programs.
"""

import contextlib
import fcntl
import os
import struct
from concurrent.futures import ThreadPoolExecutor
from threading import Event

import msgpack
import pytest
import troupe as sdk
import zmq
from harness import WAIT_SECONDS, wait_for
from test_python_sdk import become

EARLIER = "from an earlier version of troupe"
WORKER = "00000000000000a0"
HEARTBEAT = {"name": "old", "pid": 1, "slots": 4, "timeout_ms": 600_000}


@contextlib.contextmanager
def holding_lock(troupe, byte):
    with (troupe.home / "locks").open("a") as locks:
        lock = struct.pack("hhqqi4x", fcntl.F_WRLCK, os.SEEK_SET, byte, 1, 0)
        fcntl.fcntl(locks, fcntl.F_OFD_SETLK, lock)
        yield


@contextlib.contextmanager
def old_broker(troupe):
    """It only welcomes its peers. Yields the types of the messages that they send."""
    heard, over = [], Event()

    def serve(socket):
        while not over.is_set():
            if socket.poll(20):
                peer, body = socket.recv_multipart()
                if body:
                    heard.append(msgpack.unpackb(body)["type"])
                else:
                    socket.send_multipart([peer, msgpack.packb({"v": 1, "type": "welcome"})])

    troupe.home.mkdir(0o700, exist_ok=True)
    with (
        holding_lock(troupe, 0),
        zmq.Context() as context,
        context.socket(zmq.ROUTER) as socket,
        ThreadPoolExecutor() as pool,
    ):
        socket.linger = 0
        socket.bind(f"ipc://{troupe.home}/broker.sock")
        served = pool.submit(serve, socket)
        try:
            yield heard
        finally:
            over.set()
        served.result()


@pytest.mark.sqlite
def test_an_old_broker_is_sent_no_work_but_can_be_stopped(troupe, monkeypatch):
    file = troupe.pipeline(["a"])
    become(monkeypatch, troupe)
    with old_broker(troupe) as heard:
        for command in ["run", file, "x"], ["ps"], ["worker", "--broker", "local"]:
            error = troupe(*command, status=1).err
            assert EARLIER in error and "`troupe stop`" in error
        with pytest.raises(sdk.TroupeError, match=EARLIER), sdk.Client() as client:
            client.run(file, "x")
        stop = troupe.start("stop")
        wait_for(lambda: "stop" in heard)
    stop.finish()
    assert set(heard) <= {"status", "stop"}


@pytest.mark.parametrize("services", [[], ["shouter"]], ids=["worker", "service"])
def test_an_old_worker_is_refused_and_an_old_service_is_not(troupe, services):
    troupe.start_broker()
    troupe("run", troupe.pipeline(["a"]), "x", "--broker", "local", "--detach")
    with (
        holding_lock(troupe, 1 + (int(WORKER, 16) >> 2)),
        zmq.Context() as context,
        context.socket(zmq.DEALER) as socket,
    ):
        socket.linger, socket.rcvtimeo = 0, WAIT_SECONDS * 1000
        socket.routing_id = WORKER.encode()
        socket.connect(f"ipc://{troupe.home}/broker.sock")
        offer = {"workspace_id": "w", "services": services, "variables": ["LAB_KEY"]}
        socket.send(msgpack.packb({"v": 1, "type": "heartbeat", **HEARTBEAT, "fleet": offer}))
        answer = msgpack.unpackb(socket.recv())
        names = [worker["name"] for worker in troupe.status()["workers"]]
    if services:
        assert (answer["type"], names) == ("ok", ["old"])
    else:
        assert EARLIER in answer["error"] and names == []
