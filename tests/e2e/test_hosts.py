"""A fleet whose hosts are network namespaces: placement, partitions and scaling."""

import contextlib
import json
import os
import signal
import threading
import time

import pytest
from fleet import QUICK, places, rows
from harness import kill, nanousd, of_type, sh, wait_for
from model_server import Gate, Reply
from network import network_fleet

SLOTS = 2
ROWS = 32
MODEL_SECONDS = 4


@pytest.fixture
def make_fleet(tmp_path):
    with contextlib.ExitStack() as stack:
        yield lambda **options: stack.enter_context(network_fleet(tmp_path, **options))


def test_three_participants_run_on_three_hosts_watched_from_a_fourth(make_fleet):
    fleet = make_fleet()
    gate = Gate()
    fleet.server.script = [Reply("Drafted on", gate=gate)]
    names = ["red", "green", "blue"]
    hosts = [fleet.worker(name, "--tag", name) for name in names]
    sign = "cat; echo; readlink /proc/self/ns/net"
    agents = {"a": {"tags": ["red"]}, "b": sh(sign, tags=["green"]), "c": sh(sign, tags=["blue"])}
    run = fleet.client("run", fleet.client.pipeline(agents), "x", "--detach").out.strip()
    gate.wait_for_arrivals()
    watch = fleet.peer("watcher", "observer").start("watch", run, "--json")
    assert run in watch.stdout.buffer.peek().decode()
    gate.open()
    seen = watch.stdout.read()
    watch.finish()
    events = [json.loads(line) for line in seen.splitlines()]
    assert places(events) == names
    signatures = [os.readlink(host.namespace.path) for host in hosts[1:]]
    assert fleet.client.show(run)["output"].split() == ["Drafted", "on", *signatures]


def mid_call(fleet, env=None):
    """Four runs of two turns, each held in its first call on the worker `far`."""
    gate = Gate()
    fleet.server.script = lambda request: Reply(
        f"Reply {request.number}", gate=gate if request.number <= 4 else None
    )
    far = fleet.worker("far", env=env)
    fleet.client("budget", "set", "team", "10")
    file = fleet.client.pipeline(["a", "b"], budget={"shared": "team"})
    batch = fleet.client.start("batch", file, rows(fleet.client, 4), "--jobs", 4)
    gate.wait_for_arrivals(4)
    return far, batch, gate


def team(fleet):
    state = fleet.client("budget", "show", "team", "--json").json
    return {name: nanousd(state[f"{name}_usd"]) for name in ("spent", "held", "unconfirmed")}


def replies(results):
    return sorted(int(turn["text"].split()[1]) for result in results for turn in result["turns"])


def test_a_short_partition_costs_nothing(make_fleet):
    fleet = make_fleet()
    _, batch, gate = mid_call(fleet)
    fleet.network.cut("far")
    gate.open()
    fleet.server.wait_until(lambda: fleet.server.active == 0)
    assert team(fleet)["spent"] == 0
    fleet.network.heal("far")
    assert replies(batch.finish().lines) == list(range(1, 9))
    assert team(fleet) == {"spent": fleet.server.bill, "held": 0, "unconfirmed": 0}


@pytest.mark.parametrize("actors", ["killed", "alive"])
def test_a_long_partition_leaves_one_result_for_each_turn(make_fleet, actors):
    """A frozen worker cannot kill its actors, which then come back with replies too late."""
    fleet = make_fleet()
    far, batch, gate = mid_call(fleet, QUICK)
    lost_holds = team(fleet)["held"]
    fleet.worker("near")
    if actors == "alive":
        far.worker.send_signal(signal.SIGSTOP)
    fleet.network.cut("far")
    results = batch.finish().lines
    assert replies(results) == list(range(5, 13)) and fleet.worker_names() == ["near"]
    assert team(fleet)["unconfirmed"] == lost_holds

    gate.open()
    fleet.network.heal("far")
    if actors == "alive":
        wait_for(lambda: team(fleet)["unconfirmed"] == 0, "the late usage")
        assert team(fleet)["spent"] == fleet.server.bill
        far.worker.send_signal(signal.SIGCONT)
    wait_for(lambda: "far" in fleet.worker_names(), "far to come back")
    assert replies(fleet.client.show(result["id"]) for result in results) == replies(results)
    for result in results:
        finished = of_type(fleet.client.events(result["id"]), "turn_finished")
        assert [event["agent"] for event in finished] == ["a", "b"]
    assert len(fleet.server.requests) == 12 and team(fleet)["held"] == 0


def test_calls_lost_in_a_partition_count_against_the_ceiling(make_fleet):
    fleet = make_fleet()
    _, batch, gate = mid_call(fleet, QUICK)
    ceiling = team(fleet)["held"] * 9 // 8
    fleet.client("budget", "set", "team", f"{ceiling / 1e9:.9f}")
    fleet.worker("near")
    fleet.network.cut("far")
    results = batch.finish(3).lines
    gate.open()
    fleet.network.heal("far")
    wait_for(lambda: "far" in fleet.worker_names(), "far to come back")
    assert [result["reason"] for result in results] == ["budget"] * 4
    assert len(fleet.server.requests) == 4
    assert fleet.server.bill <= sum(team(fleet).values()) <= ceiling


def test_peers_follow_the_standby_when_the_brokers_host_vanishes(make_fleet, postgres):
    fleet = make_fleet(store=postgres.new_database(), brokers=2)
    _, batch, gate = mid_call(fleet)
    standby = fleet.start_broker(fleet.host("broker1"), 1)
    assert "standing by" in standby.stderr.readline()
    fleet.network.cut("broker0")
    kill(fleet.main.broker.pid)
    gate.open()
    assert replies(batch.finish().lines) == list(range(1, 9))
    assert team(fleet) == {"spent": fleet.server.bill, "held": 0, "unconfirmed": 0}


def grow(fleet, workers):
    for number in range(len(fleet.worker_names()), workers):
        fleet.worker(f"w{number}", "--slots", SLOTS)


def start_batch(fleet):
    file = fleet.client.pipeline(["a"])
    return fleet.client.start("batch", file, rows(fleet.client, ROWS), "--jobs", ROWS)


@pytest.mark.parametrize("workers, rounds", [(1, 16), (8, 2)])
def test_eight_workers_need_an_eighth_of_the_rounds(make_fleet, workers, rounds):
    """The model answers a round only once it is full, so an idle slot stalls the batch."""
    fleet = make_fleet()
    width = ROWS // rounds
    gates = [Gate() for _ in range(rounds)]
    fleet.server.script = [Reply("ok", gate=gate) for gate in gates for _ in range(width)]
    grow(fleet, workers)
    batch = start_batch(fleet)
    for number, gate in enumerate(gates, 1):
        gate.wait_for_arrivals(width)
        assert [worker["busy"] for worker in fleet.client.status()["workers"]] == [SLOTS] * workers
        assert len(fleet.server.requests) == number * width
        gate.open()
    assert [result["output"] for result in batch.finish().lines] == ["ok"] * ROWS


@pytest.mark.skipif(not os.environ.get("TROUPE_TEST_TIMING"), reason="set TROUPE_TEST_TIMING=1")
def test_eight_workers_are_seven_times_faster_by_the_clock(make_fleet):
    def slow_reply(request):
        gate = Gate()
        threading.Timer(MODEL_SECONDS, gate.open).start()
        return Reply("ok", gate=gate)

    fleet = make_fleet()
    fleet.server.script = slow_reply
    seconds = {}
    for workers in (1, 8):
        grow(fleet, workers)
        started = time.monotonic()
        start_batch(fleet).finish()
        seconds[workers] = time.monotonic() - started
    print(f"1 worker: {seconds[1]:.2f} s; 8 workers: {seconds[8]:.2f} s")
    assert seconds[1] / seconds[8] >= 7
