"""Connections over TCP, key files, and what the C library's transport does to its host."""

import contextlib
import json
import os
import signal
import subprocess
import sys
import time

import pytest
import zmq.auth
from fleet import Fleet, rows
from harness import BUILD, ROOT, SANITIZED, WAIT_SECONDS, Command, sh, wait_for

RECEIVE_QUEUE_MESSAGES_MAX = 1000
# ZeroMQ's heartbeats would be 5 s apart and time out after 10 s.
STALL_SECONDS = 17

PYTHON_WATCHER = """
import troupe
for event in troupe.Client().events():
    print(event.seq, "." * 200, flush=True)
"""

RELEASED_KEY_FILE = """# A troupe key. Keep it secret.
metadata
    name = "ops"
    role = "operator"
    broker-key = "{}"
curve
    public-key = "{}"
    secret-key = "{}"
"""


@pytest.fixture
def make_fleet(tmp_path, server):
    with contextlib.ExitStack() as stack:
        yield lambda **options: stack.enter_context(
            contextlib.closing(Fleet(tmp_path, server, **options))
        )


def start_program(host, *arguments):
    command = Command(
        arguments,
        env={**host.env, "PYTHONPATH": str(ROOT / "actors/sdk/python")},
        **dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE),
        encoding="utf-8",
    )
    host.started.append(command)
    return command


def read_up_to(watcher, seq_of, last):
    seen = [0]
    while seen[-1] < last:
        line = watcher.stdout.readline()
        assert line, watcher.stderr.read()
        seen.append(seq_of(line))
    return seen[1:]


def test_watchers_that_stall_with_full_queues_carry_on(make_fleet):
    fleet = make_fleet()
    fleet.worker("w")
    file = fleet.client.pipeline({name: sh("cat") for name in "abc"})
    fleet.client("run", file, "x")
    watchers = {
        fleet.client.start("watch", "--json"): lambda line: json.loads(line)["seq"],
        start_program(fleet.client, sys.executable, "-c", PYTHON_WATCHER): lambda line: int(
            line.split()[0]
        ),
    }
    for watcher, seq_of in watchers.items():
        assert read_up_to(watcher, seq_of, 1) == [1]
    fleet.client("batch", file, rows(fleet.client, 250))
    last = fleet.client.status()["seq"]
    assert last > 2.5 * RECEIVE_QUEUE_MESSAGES_MAX
    time.sleep(STALL_SECONDS)
    for watcher, seq_of in watchers.items():
        assert read_up_to(watcher, seq_of, last) == list(range(2, last + 1))
    fleet.client("run", file, "x")
    for watcher, seq_of in watchers.items():
        assert read_up_to(watcher, seq_of, last + 1) == [last + 1]


def connections_to(address):
    """The local ports of the established connections that were made to it."""
    remote = f":{int(address.rpartition(':')[2]):04X}"
    with open("/proc/net/tcp") as table:
        fields = [line.split() for line in table]
    return {row[1] for row in fields if row[2].endswith(remote) and row[3] == "01"}


def test_peers_drop_their_connections_to_a_frozen_broker(make_fleet, postgres):
    fleet = make_fleet(store=postgres.new_database(), brokers=2)
    fleet.worker("w")
    service = "import troupe; troupe.serve(troupe.participant('s')(lambda turn: 'Yes'), name='py')"
    start_program(fleet.peer("service", "worker"), sys.executable, "-c", service)
    wait_for(lambda: "py" in fleet.worker_names(), "the service to join")
    standby = fleet.start_broker(fleet.host("broker1"), 1)
    assert "standing by" in standby.stderr.readline()
    wait_for(lambda: len(connections_to(fleet.addresses[0])) == 2)
    before = connections_to(fleet.addresses[0])

    os.kill(fleet.main.broker.pid, signal.SIGSTOP)
    wait_for(lambda: not before & connections_to(fleet.addresses[0]), "the peers to reconnect")
    file = fleet.client.pipeline({"a": sh("cat"), "b": {"external": "s"}})
    assert fleet.client("run", file, "x").out == "Yes\n"


def test_key_files_load_however_they_were_saved(make_fleet):
    fleet = make_fleet()
    path = fleet.directory / "ops.key"
    public, secret = (key.decode() for key in zmq.auth.load_certificate(path))
    broker = path.read_text().split('broker-key = "')[1]
    released = RELEASED_KEY_FILE.format(broker[:40], public, secret)
    for text in [released, released.replace("    ", "\t"), released.replace("    ", "").strip()]:
        assert fleet.client("ps", "--json", "--key", fleet.client.write("k", text)).json == []
    for text in [
        released.replace(secret, secret[1:]),
        released.replace(public, "~" * 40),
        released.replace("broker-key", "other-key"),
        "some words\n  and more!\n",
        "",
    ]:
        refused = fleet.client("ps", "--key", fleet.client.write("k", text), status=1)
        assert "not a troupe key file" in refused.err and not refused.out


def test_the_c_library_leaves_its_host_as_it_was(troupe, tmp_path):
    host = tmp_path / "host"
    (library,) = BUILD.glob("lib*/**/libtroupe.so")
    subprocess.run(
        ["cc", "-D_GNU_SOURCE", "-o", host, ROOT / "tests/e2e/c_sdk/host.c", library]
        + [f"-I{ROOT}/actors/sdk/c", f"-Wl,-rpath,{library.parent}"]
        + ["-fsanitize=address,undefined"] * SANITIZED,
        check=True,
        timeout=WAIT_SECONDS,
    )
    for policy in [os.SCHED_OTHER, os.SCHED_BATCH, os.SCHED_IDLE]:
        finished = start_program(troupe, host, str(policy)).finish()
        assert (finished.out, finished.err) == ("unchanged\n", "")
