"""Keys, roles, placement and failover, on loopback. test_hosts.py has what needs real networks."""

import hashlib
import json
import os
import re
import signal

import msgpack
import pytest
import zmq
from fleet import QUICK, Fleet, places, rows
from harness import kill, nanousd, needs_sandbox, of_type, sh, wait_for
from model_server import Call, Gate, Reply


@pytest.fixture
def make_fleet(tmp_path, server):
    made = []
    yield lambda **options: made.append(Fleet(tmp_path, server, **options)) or made[-1]
    for fleet in made:
        fleet.close()


@pytest.fixture
def fleet(make_fleet):
    return make_fleet()


def test_participants_go_by_tag_and_run_each_hosts_files(fleet):
    for name in ("red", "blue"):
        fleet.worker(name, "--tag", name).write("jobs/say.sh", f"#!/bin/sh\necho {name}\n", 0o755)
    agents = {"a": {"tags": ["red"]}, "b": {"command": ["./say.sh"], "tags": ["blue"]}}
    result = fleet.client.run(fleet.client.pipeline(agents, file="jobs/p.json"))
    assert result["output"] == "blue\n" and places(fleet.client.events(result["id"])) == [
        "red",
        "blue",
    ]
    assert (
        "Reply 2." in fleet.client.terminal("run", fleet.client.pipeline(["a"]), "x").finish().text
    )


def test_a_run_that_no_worker_can_take_says_why_and_blocks_nobody(fleet):
    client = fleet.client
    command = client.start("run", client.pipeline({"a": {"tags": ["gpu"]}}), "x")
    assert "no worker has joined" in command.stderr.readline()
    fleet.worker("plain", "--slots", 1)
    assert "--tag gpu" in command.stderr.readline()
    run = client.only_run()
    client.run(client.pipeline(["a"], file="other.json"))
    fleet.worker("keyless", "--tag", "gpu", env={"LAB_KEY": None})
    assert "has LAB_KEY set" in client.show(run)["obstacle"] and "LAB_KEY" in client("ps").err
    fleet.worker("right", "--tag", "gpu")
    command.finish()


def test_a_large_batch_does_not_starve_a_conversation(fleet, server):
    gate = Gate()
    server.script = lambda request: Reply("ok", gate=gate)
    fleet.worker("w", "--slots", 1)
    file = fleet.client.pipeline(["a"])
    batch = fleet.client.start("batch", file, rows(fleet.client, 40), "--jobs", 40)
    wait_for(lambda: len(fleet.client("ps", "--json").json) == 40)
    run = fleet.client("send", file, "mine", "--detach").out.strip()
    gate.open()
    batch.finish()
    fleet.client("resume", run)
    assert [request.messages[0].text for request in server.requests].index("mine") <= 2


def test_an_agent_stays_with_the_files_that_it_changed(fleet, server):
    first = fleet.worker("first")
    write, read = (
        Call("write_file", {"path": "f", "content": "mine"}),
        Call("read_file", {"path": "f"}),
    )
    server.script = [Reply(calls=[write]), "Written", Reply(calls=[read]), "Read"]
    agents = {"a": {"tools": ["write_file"], "allow": ["*"]}, "b": {"tools": ["read_file"]}}
    (request,) = fleet.client.run(fleet.client.pipeline(agents, approve=["a"]), status=4)["pending"]
    fleet.worker("second")
    first.worker.terminate()
    first.worker.finish()
    fleet.client("approve", request["id"])
    assert str(first.workspace) in fleet.client.show(request["run"])["obstacle"]
    fleet.worker("third", "--workspace", first.workspace)
    fleet.client("resume", request["run"])
    assert "mine" in server.requests[3].messages[-1].text


def test_a_drained_worker_finishes_its_call_and_hands_the_turn_on(fleet, server):
    gate = Gate()
    wake = Call("schedule_wakeup", {"delay_secs": 1, "prompt": "Again"})
    server.script = [Reply(calls=[wake], gate=gate), "Later", "Done"]
    first = fleet.worker("first")
    command = fleet.client.start(
        "run", fleet.client.pipeline({"a": {"tools": ["schedule_wakeup"]}}), "x", "--json"
    )
    gate.wait_for_arrivals()
    fleet.worker("second")
    first.worker.terminate()
    wait_for(lambda: any(worker.get("draining") for worker in fleet.client.status()["workers"]))
    gate.open()
    first.worker.finish()
    result = command.finish().json
    assert places(fleet.client.events(result["id"])) == ["first", "second", "second"]
    assert nanousd(result["cost_usd"]) == server.bill and fleet.worker_names() == ["second"]


def test_a_dead_workers_turn_moves(make_fleet, server):
    fleet = make_fleet(env=QUICK)
    server.script = [Reply("Never", fault="stall"), "Done"]
    first = fleet.worker("first")
    command = fleet.client.start("run", fleet.client.pipeline(["a"]), "x", "--json")
    server.wait_for_requests(1)
    fleet.worker("second")
    kill(first.worker.pid)
    result = command.finish().json
    assert result["output"] == "Done" and result["unconfirmed_usd"] > 0


@needs_sandbox
def test_a_model_cannot_read_its_workers_key(fleet, server):
    shared = fleet.directory / "shared"
    shared.mkdir()
    (shared / "w.key").write_text(fleet.worker_key.read_text())
    fleet.worker("w", "--workspace", shared, key=shared / "w.key")
    tools = [
        Call("read_file", {"path": "w.key"}),
        Call("shell", {"command": "cat w.key; env"}),
        Call("run_background", {"command": "cat w.key"}),
    ]
    server.script = [Reply(calls=tools), "Waiting", "Done"]
    fleet.client.run(
        fleet.client.pipeline({"a": {"tools": [call.name for call in tools], "allow": ["*"]}})
    )
    assert b"PATH=" in server.requests[2].raw and b"secret-key" not in server.requests[2].raw


def test_an_approvers_answer_has_its_keys_name(fleet):
    fleet.worker("w")
    (request,) = fleet.client.run(fleet.client.pipeline(["a"], approve=True), status=4)["pending"]
    assert (
        "may not send answer"
        in fleet.peer("eve", "observer")("approve", request["id"], status=1).err
    )
    fleet.peer("dana", "approver")("approve", request["id"])
    assert of_type(fleet.client.events(request["run"]), "approval_answered")[0]["by"] == "dana"


class RawPeer:
    """Written from docs/protocol.md."""

    def __init__(self, address, key=None, kind=zmq.DEALER, name="0123456789abcdef", tag=None):
        self.socket = zmq.Context.instance().socket(kind)
        self.socket.linger = 0
        if key:
            found = dict(re.findall(r'([\w-]+) = "(.*)"', key.read_text()))
            self.socket.curve_serverkey = found["broker-key"].encode()
            self.socket.curve_publickey = found["public-key"].encode()
            self.socket.curve_secretkey = found["secret-key"].encode()
            name += tag or hashlib.sha256(found["public-key"].encode()).hexdigest()[:16]
        if kind == zmq.DEALER:
            self.socket.routing_id = name.encode()
        else:
            self.socket.subscribe("")
        self.monitor = self.socket.get_monitor_socket()
        self.socket.connect(address)
        self.requests = 0

    def ask(self, kind, **fields):
        self.requests += 1
        self.socket.send(msgpack.packb({"v": 1, "type": kind, "id": self.requests, **fields}))
        assert self.socket.poll(30000)
        return msgpack.unpackb(self.socket.recv())

    def handshake_succeeds(self):
        failures = (
            zmq.EVENT_HANDSHAKE_FAILED_AUTH,
            zmq.EVENT_HANDSHAKE_FAILED_PROTOCOL,
            zmq.EVENT_HANDSHAKE_FAILED_NO_DETAIL,
        )
        while self.monitor.poll(30000):
            event = int.from_bytes(self.monitor.recv_multipart()[0][:2], "little")
            if event == zmq.EVENT_HANDSHAKE_SUCCEEDED or event in failures:
                return event not in failures
        raise AssertionError("no handshake")

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.socket.disable_monitor()
        self.monitor.close(0)
        self.socket.close()


def events_address(fleet):
    return fleet.client.status()["events"]


def test_only_known_keys_get_in(fleet):
    stranger = fleet.directory / "stranger.key"
    public, secret = (key.decode() for key in zmq.curve_keypair())
    text = re.sub(
        'public-key = ".*"', lambda _: f'public-key = "{public}"', fleet.worker_key.read_text()
    )
    stranger.write_text(re.sub('secret-key = ".*"', lambda _: f'secret-key = "{secret}"', text))
    assert "refused the key" in fleet.client("ps", "--key", stranger, status=1).err
    assert "refused the key" in fleet.client("worker", "--key", stranger, status=1).err
    for address, kind in [(fleet.addresses[0], zmq.DEALER), (events_address(fleet), zmq.SUB)]:
        for key, admitted in [
            (None, False),
            (stranger, False),
            (fleet.worker_key, kind == zmq.DEALER),
            (fleet.directory / "ops.key", True),
        ]:
            with RawPeer(address, key, kind) as peer:
                assert peer.handshake_succeeds() == admitted


def test_revoking_a_key_cuts_its_connections_and_no_others(fleet, server):
    gate = Gate()
    server.script = [Reply("One", gate=gate), "Two"]
    fleet.worker("kept")
    command = fleet.client.start("run", fleet.client.pipeline(["a", "b"]), "x")
    gate.wait_for_arrivals()
    dropped = fleet.worker("dropped", key=fleet.key("dropped", "worker"))
    with RawPeer(events_address(fleet), fleet.key("eve", "observer"), zmq.SUB) as subscriber:
        assert subscriber.handshake_succeeds()
        fleet.main("keys", "revoke", "eve")
        assert not subscriber.handshake_succeeds()
    fleet.main("keys", "revoke", "dropped")
    assert "revoked" in dropped.worker.finish(1).err
    gate.open()
    assert command.finish().out == "Two\n" and len(server.requests) == 2
    assert [key["name"] for key in fleet.main("keys", "list", "--json").json] == ["ops", "workers"]


def test_a_revoked_workers_turn_moves_at_once(fleet, server):
    server.script = [Reply("Never", fault="stall"), "Done"]
    patient = {"TROUPE_WORKER_TIMEOUT_S": "3600"}
    fleet.worker("dropped", key=fleet.key("dropped", "worker"), env=patient)
    command = fleet.client.start("run", fleet.client.pipeline(["a"]), "x")
    server.wait_for_requests(1)
    fleet.worker("kept")
    fleet.main("keys", "revoke", "dropped")
    assert fleet.worker_names() == ["kept"] and command.finish().out == "Done\n"


RUN = {"run": "0" * 16}
READING = {
    "show": RUN,
    "recall": RUN,
    "list": {},
    "history": {},
    "status": {},
    "approvals": {},
    "budget_show": {},
    "spend_show": {},
    "scores_show": {"batch": "b"},
    "download": {**RUN, "hash": "0"},
}
ANSWERING = {"answer": {**RUN, "request": "r", "verdict": "approve"}}
FLOW = {"name": "p", "agents": [], "flow": {"kind": "sequence"}}
OPERATING = {
    **dict.fromkeys(["interrupt", "cancel", "clear", "close"], RUN),
    "submit": {**RUN, "pipeline": FLOW, "workspace": ".", "worker": "fleet"},
    "resume": {**RUN, "worker": "fleet"},
    "prompt": {**RUN, "text": "x", "worker": "fleet"},
    "budget_set": {"terms": {"name": "b", "max_nanousd": 1}},
    "budget_reset": {"name": "b"},
    "scores_set": {**RUN, "scores": {}},
    "prune": {"before": 0},
    "upload": {"blob": {"hash": "0", "size": 1}},
}
WORKING = {
    "heartbeat": {"name": "w", "pid": 1, "slots": 0, "timeout_ms": 1000},
    "exited": {"actor": "a", "cause": "c"},
    "farewell": {},
    "report": RUN,
    "fetch": {"from": 0},
    "inspect": {},
    "upload": OPERATING["upload"],
    "download": READING["download"],
}
UNANSWERED = {"hello": {"pid": 1}, "progress": {"output": ""}, "delta": {"call": 1, "text": ""}}
OWNING = {
    "stop": {},
    "key_list": {},
    "key_revoke": {"name": "ops"},
    "key_add": {"name": "n", "role": "operator", "public_key": "k"},
}
ALLOWED = {
    "observer": READING,
    "approver": READING | ANSWERING,
    "operator": READING | ANSWERING | OPERATING,
    "worker": WORKING,
}


@pytest.mark.parametrize("role", ALLOWED)
def test_each_role_may_send_only_its_own_messages(fleet, role):
    everything = (
        READING
        | ANSWERING
        | OPERATING
        | WORKING
        | OWNING
        | ({} if role == "worker" else UNANSWERED)
    )
    with RawPeer(fleet.addresses[0], fleet.key("k", role)) as peer:
        allowed = {
            kind
            for kind, fields in everything.items()
            if "may not send" not in peer.ask(kind, **fields).get("error", "")
        }
    assert allowed == set(ALLOWED[role])


def test_a_worker_can_touch_only_its_own_leases(fleet, server):
    gate = Gate()
    server.script = [Reply("Honest", gate=gate)]
    fleet.worker("w")
    command = fleet.client.start("run", fleet.client.pipeline(["a"]), "x")
    gate.wait_for_arrivals()
    watch = fleet.client.start("watch", fleet.client.only_run(), "--json")
    started = next(event for event in map(json.loads, watch.stdout) if "actor" in event)
    actor, worker = started["actor"][:16], started["posting"]["worker"][:16]
    other = fleet.key("other", "worker")
    lease = {"run": started["run"], "lease": started["run_seq"]}
    with RawPeer(fleet.addresses[0], other, name=actor) as peer:
        assert (
            "not given"
            in peer.ask("report", **lease, finish={"finish": "done", "text": "Forged"})["error"]
        )
        assert peer.ask("fetch", **lease, **{"from": 0})["type"] == "halt"
    with RawPeer(fleet.addresses[0], other, name=worker) as peer:
        peer.ask("exited", actor=actor, cause="forged")
        peer.ask("farewell")
    with RawPeer(fleet.addresses[0], other, tag="0" * 16) as peer:
        assert "routing id" in peer.ask("farewell")["error"]
    gate.open()
    assert command.finish().out == "Honest\n" and len(server.requests) == 1


def test_a_worker_says_that_no_broker_answers_and_goes_on_waiting(fleet):
    kill(fleet.main.broker.pid)
    worker = fleet.client.start("worker", "--key", fleet.worker_key)
    assert f"no broker answers at {fleet.addresses[0]}" in worker.stderr.readline()
    fleet.start_broker(fleet.main, 0)
    assert "has joined" in worker.stderr.readline()


def test_mistakes_are_named(fleet):
    client = fleet.client
    assert "tcp://HOST:7100" in client("ps", "--broker", "localhost:1", status=1).err
    assert "needs a key" in client("ps", env={"TROUPE_KEY": None}, status=1).err
    assert "not a troupe key file" in client("ps", "--key", client.write("k", "x"), status=1).err
    saved = client.write(
        "saved.key", "\ufeff" + (fleet.directory / "ops.key").read_text().replace("\n", "\r\n")
    )
    client("ps", "--key", saved)
    assert (
        "relative path"
        in client("run", client.pipeline(["a"]), "x", "--workspace", "../up", status=1).err
    )
    assert "already a key" in fleet.main("keys", "add", "ops", "--role", "worker", status=1).err
    assert "--role" in fleet.main("keys", "add", "new", status=2).err
    assert "already runs" in fleet.main("broker", status=1).err
    by_name = fleet.host("other")("broker", "--listen", "tcp://localhost:7100", status=1)
    assert "give 0.0.0.0" in by_name.err
    private = fleet.main.run(fleet.main.pipeline({"a": sh("exit 1")}), status=1)
    assert "private worker" in client("resume", private["id"], status=1).err


SESSION_TIMED_OUT = re.compile(rb"terminating connection due to idle.* timeout")


def busy_fleet(make_fleet, server, postgres, brokers):
    """Twelve runs of two turns under a shared budget, each in its first call."""
    fleet = make_fleet(store=postgres.new_database(), brokers=brokers)
    gate = Gate()
    server.script = lambda request: Reply("ok", gate=gate)
    fleet.worker("w")
    fleet.client("budget", "set", "team", "10")
    file = fleet.client.pipeline(["a", "b"], budget={"shared": "team"})
    batch = fleet.client.start("batch", file, rows(fleet.client, 12), "--jobs", 12)
    gate.wait_for_arrivals(12)

    def finish():
        gate.open()
        batch.finish()
        state = fleet.client("budget", "show", "team", "--json").json
        assert len(server.requests) == 24 and nanousd(state["spent_usd"]) == server.bill
        assert state["held_usd"] == state["unconfirmed_usd"] == 0

    return fleet, finish


def start_standby(fleet):
    host = fleet.host("broker1")
    host.broker = fleet.start_broker(host, 1)
    assert "standing by" in host.broker.stderr.readline()
    return host


def test_a_standby_takes_over_from_a_killed_broker(make_fleet, server, postgres):
    fleet, finish = busy_fleet(make_fleet, server, postgres, 2)
    standby = start_standby(fleet)
    assert "standing by" in standby("keys", "list", status=1).err
    late = fleet.peer("late", "observer")
    log = postgres.folder / "log"
    since = log.stat().st_size
    kill(fleet.main.broker.pid)
    assert late.status()["broker_pid"] == standby.broker.pid
    # The takeover did not wait for the timeout that deposes a frozen broker.
    assert not SESSION_TIMED_OUT.search(log.read_bytes(), since)
    finish()
    assert "another broker is active" in fleet.main("keys", "list", status=1).err


def test_a_frozen_broker_is_deposed_and_stands_by(make_fleet, server, postgres):
    fleet, finish = busy_fleet(make_fleet, server, postgres, 2)
    standby = start_standby(fleet)
    log = postgres.folder / "log"
    since = log.stat().st_size
    os.kill(fleet.main.broker.pid, signal.SIGSTOP)
    assert "active" in standby.broker.stderr.readline()
    assert SESSION_TIMED_OUT.search(log.read_bytes(), since)
    os.kill(fleet.main.broker.pid, signal.SIGCONT)
    assert any("standing by" in line for line in fleet.main.broker.stderr)
    finish()


def test_a_deposed_brokers_writes_are_fenced(make_fleet, postgres):
    fleet = make_fleet(store=postgres.new_database())
    postgres.sql(fleet.store, "UPDATE troupe.meta SET epoch = epoch + 1")
    command = fleet.client.start("budget", "set", "team", "1")
    assert any("another broker has taken over" in line for line in fleet.main.broker.stderr)
    command.finish()
    # The row was written after the broker took the journal again, and not before.
    newer = """SELECT f.xmin::text::int > m.xmin::text::int FROM troupe.facts f, troupe.meta m
        WHERE name = 'budget/team/'"""
    assert postgres.sql(fleet.store, newer) == "t"


def test_a_crash_of_postgresql_loses_nothing(make_fleet, server, postgres):
    fleet, finish = busy_fleet(make_fleet, server, postgres, 1)
    postgres.stop()
    assert any("standing by" in line for line in fleet.main.broker.stderr)
    postgres.start()
    finish()


def test_a_newer_journal_in_postgresql_is_refused(troupe, postgres):
    url = postgres.new_database()
    troupe.use_store(url)
    troupe("ps")
    troupe("stop")
    postgres.sql(url, "UPDATE troupe.meta SET format = 99")
    assert "newer troupe" in troupe("broker", status=1).err
