"""A published pipeline's schedule starts one run for each tick. The simulator has the days on which
the clocks change."""

import itertools
import time
from datetime import datetime
from zoneinfo import ZoneInfo

import msgpack
import pytest
import troupe as sdk
import zmq
from fleet import QUICK, Fleet
from gateway import Gateway
from harness import WAIT_SECONDS, kill, sh, wait_for
from test_fleet import start_standby
from test_python_sdk import become
from test_web import frozen

NOTE = sh("cat >> runs; echo >> runs; echo ok", idempotent=True)


def scheduled(host, schedule, agent=NOTE, **keys):
    return host.pipeline({"a": agent}, name="job", triggers={"schedule": schedule}, **keys)


def serve(host, file):
    return Gateway(host, file, command="serve")


def row(host):
    [only] = host("schedules", "--json").json
    return only


def runs(host):
    return sorted(host("ps", "--all", "--json").json, key=lambda run: run["seq"])


def due_s(run):
    return datetime.fromisoformat(run["metadata"]["tick"]).timestamp()


def wait_for_runs(host, count):
    wait_for(lambda: [run["status"] for run in runs(host)].count("done") >= count, f"{count} runs")


def check_each_tick_has_one_run(host, every_s):
    """Each run is for the first tick after the one before it started, unless that was skipped."""
    all_runs = runs(host)
    without_run = 0
    for before, run in itertools.pairwise(all_runs):
        assert (due_s(run) - due_s(before)) % every_s == 0
        late_s = (due_s(run) + 1) - before["started"] / 1000
        assert due_s(run) > due_s(before) and late_s > 0
        without_run += late_s > every_s + 1
    assert without_run <= row(host)["skipped"]


def test_ticks_start_runs_with_the_schedules_inputs_until_it_is_stopped(troupe, monkeypatch):
    schedule = {"every": "1s", "inputs": {"topic": "tides"}}
    file = scheduled(troupe, schedule, inputs={"topic": {}}, task="On ${{ inputs.topic }}")
    with serve(troupe, file) as gateway:
        wait_for_runs(troupe, 2)
        assert gateway.get("/api/schedules")["schedules"][0]["served"]
        assert "being served" in troupe("schedules", "remove", "job", status=1).err
    assert troupe.read("runs").startswith("On tides\n")
    wait_for(lambda: "not served" in troupe("schedules").out)
    # A tick would be skipped if the last run were still at work when serving begins again.
    troupe.wait_until_no_worker()
    stopped = row(troupe)
    become(monkeypatch, troupe)
    # This client keeps the broker up.
    with sdk.Client() as client:
        wait_for(lambda: time.time() > stopped["next"] / 1000 + 2.2, "three ticks to be missed")
        assert client.schedules()[0].last_run == stopped["last_run"]

    count = len(runs(troupe))
    with serve(troupe, file):
        wait_for_runs(troupe, count + 2)
    made_up, following = runs(troupe)[count : count + 2]
    assert due_s(made_up) == stopped["next"] // 1000 and due_s(following) >= due_s(made_up) + 3
    troupe("schedules", "remove", "job")
    assert troupe("schedules", "--json").json == []


def test_a_server_that_falls_silent_no_longer_serves_its_schedule(troupe):
    """Its process still exists, so the broker has no more to go by than for one on another host."""
    troupe.start_broker()
    with serve(troupe, scheduled(troupe, {"every": "1d", "task": "go"})) as gateway:
        wait_for(lambda: row(troupe).get("served"), "it to be served")
        with frozen(gateway.process.pid):
            overdue = time.monotonic() + 10
            wait_for(lambda: time.monotonic() > overdue, "ten seconds of silence")
            wait_for(lambda: not row(troupe).get("served"), "the broker to notice")
        wait_for(lambda: row(troupe).get("served"), "it to be served again")


def test_a_tick_is_skipped_visibly_while_the_last_run_waits(troupe):
    with serve(troupe, scheduled(troupe, {"every": "1s", "task": "go"}, approve=True)):
        wait_for(lambda: "was still waiting" in troupe("schedules").out, "a skipped tick")
        [first] = runs(troupe)
        assert row(troupe)["skipped"] >= 1 and first["id"] in row(troupe)["skip_reason"]
        with zmq.Context() as context, context.socket(zmq.SUB) as subscriber:
            subscriber.rcvtimeo = WAIT_SECONDS * 1000
            subscriber.subscribe("system.tick_skipped")
            subscriber.connect(troupe.status()["events"])
            told = msgpack.unpackb(subscriber.recv_multipart()[1])["schedule"]
        assert (told["name"], told["last_run"], told["served"]) == ("job", first["id"], True)
        assert told["skipped"] >= 2 and told["last_tick"] < told["last_skipped"] < told["next"]
        assert first["id"] in told["skip_reason"]
        troupe("approve", troupe.show(first["id"])["pending"][0]["id"])
        wait_for(lambda: len(runs(troupe)) == 2, "the next run")


def test_cron_is_in_its_time_zone_and_a_name_has_one_definition(troupe):
    schedule = {"cron": "15 2 * * *", "tz": "Asia/Kolkata", "task": "go"}
    file = scheduled(troupe, schedule)
    other = scheduled(troupe, {**schedule, "cron": "0 3 * * *"}, file="other.json")
    with serve(troupe, file), serve(troupe, file):
        due = datetime.fromtimestamp(row(troupe)["next"] / 1000, ZoneInfo("Asia/Kolkata"))
        assert (due.hour, due.minute) == (2, 15) and due.timestamp() - time.time() <= 86400
        assert "02:15 IST" in troupe("schedules").out
        refused = troupe("serve", other, "--listen", "127.0.0.1:0", status=1)
        assert "another process serves a different schedule" in refused.err
    with serve(troupe, other):
        assert "03:00 IST" in troupe("schedules").out


def test_it_goes_on_after_its_broker_or_its_worker_is_killed(troupe):
    with serve(troupe, scheduled(troupe, {"every": "1s", "task": "go"})):
        wait_for_runs(troupe, 1)
        kill(troupe.status()["broker_pid"])
        wait_for_runs(troupe, len(runs(troupe)) + 1)
        kill(troupe.status()["workers"][0]["pid"])
        wait_for_runs(troupe, len(runs(troupe)) + 1)
    check_each_tick_has_one_run(troupe, 1)


def test_a_postgresql_standby_takes_the_schedule_over(tmp_path, server, postgres):
    fleet = Fleet(tmp_path, server, store=postgres.new_database(), brokers=2, env=QUICK)
    try:
        worker, client = fleet.worker("w"), fleet.client
        standby = start_standby(fleet)
        with serve(client, scheduled(client, {"every": "2s", "task": "go"})):
            wait_for_runs(client, 2)
            kill(fleet.main.broker.pid)
            assert client.status()["broker_pid"] == standby.broker.pid
            wait_for_runs(client, len(runs(client)) + 2)
            check_each_tick_has_one_run(client, 2)
            ran = worker.read("runs").count("go")
            assert 4 <= ran <= len(runs(client))
    finally:
        fleet.close()


@pytest.mark.parametrize(
    ("schedule", "keys", "cause"),
    [
        ({"cron": "0 25 * * *", "task": "x"}, {}, 'its hour is "25"'),
        ({"cron": "@daily", "tz": "London", "task": "x"}, {}, 'no time zone "London"'),
        ({"every": "5m"}, {}, "would have no task"),
        ({"every": "5m", "task": "${{ inputs.n }}"}, {}, "plain text"),
        ({"every": "5m"}, {"inputs": {"n": {"type": "integer"}}}, "in the schedule"),
        (
            {"every": "5m", "inputs": {"n": "a.txt"}},
            {"inputs": {"n": {"type": "file"}}},
            "file input",
        ),
    ],
)
def test_check_finds_mistakes(troupe, schedule, keys, cause):
    error = troupe("check", scheduled(troupe, schedule, **keys), status=2).err
    assert cause in error and "p.json:" in error
