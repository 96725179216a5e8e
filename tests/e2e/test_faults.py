"""Running short of disk, descriptors or processes gives a clear error, and loses no record.

Each limit applies only to the test's own processes. Garbage is in test_events.py, and a journal
that cannot be read in test_recovery.py.
"""

import contextlib
import json
import os
import re
import secrets
import shutil
import signal
import socket
import subprocess
import tempfile
from pathlib import Path

import msgpack
import pytest
import zmq
from harness import PROGRAM, SANITIZED, WAIT_SECONDS, Command, Troupe, sh, wait_for
from model_server import Gate, Reply

MIB = 2**20
MESSAGE_BYTES_MAX = 32 * MIB
EVENT_QUEUE_MESSAGES_MAX = 8192
BATCH_HELD_BYTES_MAX = 64 * MIB
OWN_USER = ["unshare", "--user", "--map-root-user"]

needs_namespaces = pytest.mark.skipif(
    subprocess.run([*OWN_USER, "--mount", "mount", "-t", "tmpfs", "none", "/mnt"]).returncode != 0,
    reason="user and mount namespaces cannot be made here",
)


def start_under(troupe, wrapper, *arguments, program=PROGRAM, **options):
    command = Command(
        [*map(str, wrapper), program, *map(str, arguments)],
        **dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE),
        cwd=troupe.workspace,
        env=troupe.env,
        encoding="utf-8",
        **options,
    )
    troupe.started.append(command)
    return command


def log_of(troupe):
    return (troupe.home / "troupe.log").read_text()


@pytest.fixture
def context():
    with zmq.Context() as zmq_context:
        zmq_context.rcvtimeo = WAIT_SECONDS * 1000
        yield zmq_context
        zmq_context.destroy(linger=0)


class SmallDisk:
    """A tmpfs over the state directory, which only the commands started here can see."""

    def __init__(self, troupe):
        self.troupe = troupe
        troupe.home.mkdir()
        mount = 'mount -t tmpfs -o size=4m,mode=0700 none "$TROUPE_HOME" && echo && exec cat'
        holder = start_under(troupe, [*OWN_USER, "--mount"], "-c", mount, program="sh")
        assert holder.stdout.readline()
        self.enter = ["nsenter", "-t", holder.pid, "-U", "-m", "--preserve-credentials", "-w"]
        self.filler = Path(f"/proc/{holder.pid}/root{troupe.home}/filler")

    def start(self, *arguments):
        return start_under(self.troupe, self.enter, *arguments)

    def empty(self):
        self.filler.unlink()
        wait_for(lambda: not self.troupe.processes(), "the broken broker to exit")

    def fill(self):
        with pytest.raises(OSError, match="No space left"):
            self.filler.write_bytes(bytes(5 * MIB))


@pytest.fixture
def disk(troupe):
    yield SmallDisk(troupe)
    troupe.kill_everything()


@needs_namespaces
def test_a_disk_that_fills_during_a_run_loses_no_record(troupe, server, disk):
    gate = Gate()
    server.script = ["First", Reply("Second", gate=gate), "Again"]
    command = disk.start("run", troupe.pipeline(["a", "b"]), "x")
    gate.wait_for_arrivals()
    (row,) = disk.start("ps", "--json").finish().json
    disk.fill()
    gate.open()
    error = command.finish(1).err
    assert "journal.db" in error and "disk is full" in error and not command.out

    disk.empty()
    result = disk.start("resume", row["id"], "--json").finish().json
    assert result["status"] == "done" and result["turns"][0]["text"] == "First"
    assert [request.system for request in server.requests].count("You are a.") == 1
    assert server.bill <= round((result["cost_usd"] + result["unconfirmed_usd"]) * 1e9)


@needs_namespaces
@pytest.mark.parametrize("has_journal", [False, True])
def test_nothing_starts_on_a_full_disk(troupe, server, disk, has_journal):
    file = troupe.pipeline(["a"])
    if has_journal:
        disk.start("status").finish()
        disk.start("stop").finish()
    disk.fill()
    error = disk.start("run", file, "x").finish(1).err
    assert "journal.db" in error and ("disk is full" in error or "No space left" in error), error
    assert not server.requests
    disk.empty()
    assert disk.start("run", file, "x").finish().out == "Reply 1.\n"


def assert_prune_recovers(disk, file):
    rows = disk.start("ps", "--all", "--json").finish().json
    done = [row["id"] for row in rows if row["status"] == "done"]
    assert disk.start("show", done[0], "--json").finish().json["status"] == "done"
    assert "troupe prune" in disk.start("run", file, "x" * 100_000).finish(1).err
    assert done[0][:8] in disk.start("ps", "--all", "--json").finish().out
    free_before = shutil.disk_usage(disk.filler.parent).free
    assert disk.start("prune", "--older-than", "0s", "--json").finish().json["runs"] >= len(done)
    assert shutil.disk_usage(disk.filler.parent).free > free_before
    assert disk.start("run", file, "Room").finish().out == "Room\n"


@needs_namespaces
def test_a_journal_that_has_filled_its_disk_can_be_read_and_pruned(troupe, disk):
    file = troupe.pipeline({"a": sh("cat")})
    troupe.write("tasks", ("x" * 10_000 + "\n") * 400)
    assert "journal.db" in disk.start("batch", file, "tasks").finish(1).err
    assert_prune_recovers(disk, file)


@needs_namespaces
def test_a_journal_can_be_read_and_pruned_on_a_disk_that_something_else_has_filled(troupe, disk):
    file = troupe.pipeline({"a": sh("cat")})
    troupe.write("tasks", ("x" * 50_000 + "\n") * 4)
    disk.start("batch", file, "tasks").finish()
    disk.start("stop").finish()
    disk.fill()
    assert_prune_recovers(disk, file)


def test_a_limit_on_file_size_is_an_error_and_not_a_signal(troupe, server):
    limit = ["prlimit", f"--fsize={MIB}"]
    command = start_under(troupe, limit, "run", troupe.pipeline(["a"]))
    error = command.finish(1, stdin="word " * (MIB // 2)).err
    assert "journal.db" in error and "File too large" in error and not server.requests


def test_a_broker_with_no_descriptors_left_turns_clients_away_and_serves_on(troupe, server):
    gate = Gate()
    server.script = [Reply("Kept", gate=gate)]
    command = start_under(troupe, ["prlimit", "--nofile=64"], "run", troupe.pipeline(["a"]), "x")
    gate.wait_for_arrivals()
    broker = troupe.status()["broker_pid"]
    # This keeps the broker up for the latecomer, once the run and the crowd have gone.
    assert troupe.start("watch", "--json").stdout.readline()
    with contextlib.ExitStack() as crowd:
        for name in ("broker.sock", "events.sock") * 50:
            crowd.enter_context(socket.socket(socket.AF_UNIX)).connect(str(troupe.home / name))
        wait_for(lambda: "open files" in log_of(troupe), "the broker's complaint")
        latecomer = troupe.start("status", "--json")
        gate.open()
        assert command.finish().out == "Kept\n"
    assert latecomer.finish().json["broker_pid"] == broker
    assert log_of(troupe).count("\n") == 1


def test_a_batch_wider_than_the_limit_on_descriptors_is_finished(troupe, server):
    troupe.write("tasks", "x\n" * 100)
    arguments = ["batch", troupe.pipeline(["a"]), "tasks", "--jobs", 100]
    lines = start_under(troupe, ["prlimit", "--nofile=64"], *arguments).finish().lines
    assert len(lines) == len(server.requests) == 100


@pytest.mark.skipif(SANITIZED, reason="the sanitizers need descriptors of their own")
def test_every_low_limit_on_descriptors_is_an_error_or_enough(troupe):
    file = troupe.pipeline({"a": {}, "b": sh("cat")})
    statuses = set()
    for limit in [*range(4, 24), 63, 64]:
        command = start_under(troupe, ["prlimit", f"--nofile={limit}"], "run", file, "x")
        statuses.add(command.finish(None).returncode)
        assert command.returncode == 0 or "open files" in command.err, (limit, command.err)
        troupe.kill_everything()
    assert statuses == {0, 1}


@pytest.fixture
def unprivileged(server):
    """Root is exempt from RLIMIT_NPROC. The programs are copied to where anyone can run them."""
    with tempfile.TemporaryDirectory() as name:
        directory = Path(name).resolve()
        shutil.copytree(PROGRAM.parent, directory / "bin")
        troupe = Troupe(directory, server)
        nobody = {}
        if os.geteuid() == 0:
            nobody = {"user": 65534, "group": 65534, "extra_groups": []}
            os.chown(directory, 65534, 65534)

        def start(wrapper, *arguments):
            # In a new user namespace, the limit counts none of the user's other processes.
            program = directory / "bin/troupe"
            return start_under(troupe, [*OWN_USER, *wrapper], *arguments, program=program, **nobody)

        yield troupe, start
        troupe.kill_everything()


@needs_namespaces
@pytest.mark.skipif(SANITIZED, reason="LeakSanitizer needs a process of its own")
def test_every_low_limit_on_processes_is_an_error_or_enough(unprivileged):
    troupe, start = unprivileged
    file = troupe.pipeline({"a": {}, "b": sh("exec cat")})
    statuses = set()
    for limit in range(1, 23):
        command = start(["prlimit", f"--nproc={limit}"], "run", file, "x")
        statuses.add(command.finish(None).returncode)
        troupe.kill_everything()
        # A worker can tell only the log why it did not start.
        told = log_of(troupe) if "lost its worker" in command.err else command.err
        is_clear = re.search("temporarily unavailable|too many processes", told)
        assert command.returncode == 0 or is_clear, (limit, told)
        (troupe.home / "troupe.log").unlink(missing_ok=True)
    assert statuses == {0, 1}


def test_a_stalled_subscriber_holds_nobody_up_and_misses_nothing(troupe):
    troupe("run", troupe.pipeline(["a", "b", "c"]), "x")
    watcher = troupe.start("watch", "--json")
    events = [json.loads(watcher.stdout.readline())]
    watcher.send_signal(signal.SIGSTOP)
    troupe.write("tasks", "x\n" * 600)
    assert len(troupe("batch", "p.json", "tasks").lines) == 600
    last = troupe.status()["seq"]
    assert last > 1.3 * EVENT_QUEUE_MESSAGES_MAX
    watcher.send_signal(signal.SIGCONT)
    while events[-1]["seq"] < last:
        events.append(json.loads(watcher.stdout.readline()))
    assert [event["seq"] for event in events] == list(range(1, last + 1))


def test_an_oversized_message_costs_only_its_sender_the_connection(troupe, server, context):
    gate = Gate()
    server.script = [Reply("Kept", gate=gate)]
    command = troupe.start("run", troupe.pipeline(["a"]), "x")
    gate.wait_for_arrivals()
    broker = troupe.status()["broker_pid"]
    peer = context.socket(zmq.DEALER)
    peer.routing_id = secrets.token_hex(8).encode()
    hang_ups = peer.get_monitor_socket(zmq.EVENT_DISCONNECTED)
    peer.connect(f"ipc://{troupe.home}/broker.sock")

    peer.send(bytes(MESSAGE_BYTES_MAX))
    assert msgpack.unpackb(peer.recv())["type"] == "refused"
    peer.send(bytes(MESSAGE_BYTES_MAX + 1))
    assert hang_ups.poll(WAIT_SECONDS * 1000)
    peer.send(msgpack.packb({"v": 1, "id": 1, "type": "status"}))
    assert msgpack.unpackb(peer.recv())["broker_pid"] == broker
    gate.open()
    assert command.finish().out == "Kept\n"


def test_a_batch_holds_only_so_much_behind_a_slow_row(troupe):
    script = f"""
        read row; echo $row >> starts
        [ $row != slow ] || until [ -e go ]; do sleep 0.02; done
        head -c {MIB} /dev/zero | tr '\\0' x
    """
    troupe.write("tasks", "slow\n" + "quick\n" * 30)
    command = troupe.start("batch", troupe.pipeline({"a": sh(script)}), "tasks", "--jobs", 2)
    # A result has its text three times.
    fitting = BATCH_HELD_BYTES_MAX // (3 * MIB) + 1

    def done():
        return [row["status"] for row in troupe("ps", "--all", "--json").json].count("done")

    wait_for(lambda: done() >= fitting)
    # Time enough for several more rows, on any machine.
    for _ in range(3):
        troupe("run", "p.json", "other")
    assert troupe.read("starts").count("quick") == fitting
    troupe.write("go", "")
    assert [line["input_id"] for line in command.finish().lines] == list(range(1, 32))
