"""Any process may die, or be told to stop, at any moment."""

import os
import signal
import sqlite3

import pytest
from fleet import PAST_QUICK_S, QUICK
from harness import is_alive, kill, nanousd, of_type, sh, wait_for
from model_server import Gate, Reply

# Notes each start and its own pid, then waits to be let go.
HELD = "echo $$ >> starts; until [ -e go ]; do sleep 0.02; done; echo finished"


@pytest.fixture
def midway(troupe, server):
    """A run whose second call of three is half streamed."""
    gate = Gate()
    server.script = lambda r: Reply(
        f"Said by {r.system[-2]}", gate=gate if r.number == 2 else None, after=4
    )
    command = troupe.start("run", troupe.pipeline(["a", "b", "c"]), "x", "--json")
    gate.wait_for_arrivals()
    command.gate = gate
    return command


def callers(server):
    return "".join(request.system[-2] for request in server.requests)


def assert_whole(result, server):
    assert [m["text"] for m in result["conversation"][1:]] == [f"Said by {n}" for n in "abc"]
    assert [turn["finish"] for turn in result["turns"]] == ["done"] * 3
    assert nanousd(result["cost_usd"]) <= server.bill
    assert server.bill <= nanousd(result["cost_usd"] + result["unconfirmed_usd"])


def test_killing_the_broker_repeats_no_call(troupe, server, midway):
    for _ in range(3):
        kill(troupe.status()["broker_pid"])
    midway.gate.open()
    result = midway.finish().json
    assert_whole(result, server)
    assert (callers(server), result["unconfirmed_usd"]) == ("abc", 0)


def test_a_reply_that_a_dying_broker_never_read_is_delivered_again(troupe, server, midway):
    broker = troupe.status()["broker_pid"]
    os.kill(broker, signal.SIGSTOP)
    midway.gate.open()
    server.wait_until(lambda: server.active == 0)
    kill(broker)
    assert_whole(midway.finish().json, server)
    assert callers(server) == "abc"


@pytest.mark.parametrize("victim", ["troupe-actor", "troupe-spawner"])
def test_a_new_actor_continues_the_turn(troupe, server, midway, victim):
    (spawner,) = [pid for pid, name in troupe.processes().items() if name == "troupe-spawner"]
    kill(troupe.busy_actor() if victim == "troupe-actor" else spawner)
    result = midway.finish().json
    assert_whole(result, server)
    (death,) = of_type(troupe.events(result["id"]), "actor_died")
    assert callers(server) == "abbc" and death["agent"] == "b" and "SIGKILL" in death["cause"]


def test_three_deaths_in_a_row_fail_the_run(troupe, server):
    server.script = lambda request: Reply("x", fault="stall")
    command = troupe.start("run", troupe.pipeline(["a"]), "x", "--json")
    for count in (1, 2, 3):
        server.wait_for_requests(count)
        kill(troupe.busy_actor())
    assert "died 3 times" in command.finish(1).json["error"] and len(server.requests) == 3


@pytest.mark.parametrize("victim", ["command", "worker", "everything"])
def test_a_run_that_loses_its_worker_is_paused_and_resumes(troupe, server, midway, victim):
    run = troupe.only_run()
    doomed = [pid for pid, name in troupe.processes().items() if name != "troupe-broker"]
    if victim == "everything":
        troupe.kill_everything()
    else:
        kill(midway.pid if victim == "command" else troupe.status()["workers"][0]["pid"])
    wait_for(lambda: not any(map(is_alive, doomed)), "the worker and its actors to end")
    paused = troupe.show(run)
    assert (paused["status"], paused["reason"]) == ("paused", "no_worker")
    if victim == "worker":
        assert f"troupe resume {run}" in midway.finish(1).err

    (troupe.workspace / "p.json").write_text("edited beyond repair")
    assert "LAB_KEY" in troupe("resume", run, status=2, env={"LAB_KEY": None}).err
    assert_whole(troupe("resume", run[:6], "--json").json, server)
    assert callers(server) == "abbc"


@pytest.mark.parametrize("how", ["ctrl-c", "interrupt", "stop"])
def test_an_interrupted_run_hangs_up_and_resumes(troupe, server, midway, how):
    run = troupe.only_run()
    if how == "ctrl-c":
        midway.send_signal(signal.SIGINT)
    else:
        troupe(*(["stop"] if how == "stop" else ["interrupt", run]))
    paused = midway.finish(130).json
    assert (paused["status"], paused["reason"]) == ("paused", "interrupted")
    assert [turn["finish"] for turn in paused["turns"]] == ["done", "interrupted"]
    server.wait_until(lambda: server.requests[1].hung_up)
    assert_whole(troupe("resume", run, "--json").json, server)
    assert callers(server) == "abbc"


def test_an_actor_that_ignores_an_interrupt_is_killed(troupe, midway):
    actor = troupe.busy_actor()
    os.kill(actor, signal.SIGSTOP)
    troupe("interrupt", troupe.only_run())
    assert not is_alive(actor) and midway.finish(130).json["unconfirmed_usd"] > 0


def test_a_cancelled_run_stays_cancelled(troupe, server, midway):
    run = troupe.only_run()
    troupe("cancel", run)
    assert midway.finish(1).json["status"] == "cancelled"
    assert "cancelled" in troupe("resume", run, status=1).err
    assert "already ended" in troupe("interrupt", run, status=1).err
    assert callers(server) == "ab"


def test_resuming_a_running_or_finished_run_only_reports_it(troupe, server, midway):
    run = troupe.only_run()
    follower = troupe.start("resume", run, env={"LAB_KEY": None})
    midway.gate.open()
    assert follower.finish().out == troupe("resume", run).out == "Said by c\n"
    assert callers(server) == "abc"


def test_a_silent_workers_late_reply_is_kept(troupe, server):
    gate = Gate()
    server.script = [Reply("Late", gate=gate), "Last"]
    run = troupe("run", troupe.pipeline(["a", "b"]), "x", "--detach", env=QUICK).out.strip()
    gate.wait_for_arrivals()
    watcher = troupe.start("watch")  # keeps the broker up
    worker = troupe.status()["workers"][0]["pid"]
    os.kill(worker, signal.SIGSTOP)
    wait_for(lambda: troupe.show(run)["reason"] == "no_worker")
    assert troupe.show(run)["unconfirmed_usd"] > 0
    gate.open()
    wait_for(lambda: troupe.show(run)["unconfirmed_usd"] == 0)
    kill(worker)
    result = troupe("resume", run, "--json").json
    assert (len(server.requests), nanousd(result["cost_usd"])) == (2, server.bill)
    troupe("stop")
    watcher.finish()


def test_a_worker_that_loses_the_broker_kills_its_actors(troupe, server):
    troupe.env |= QUICK | {"TROUPE_WORKER_TIMEOUT_S": "100"}
    server.script = [Reply("x", fault="stall"), "Again"]
    command = troupe.start("run", troupe.pipeline(["a"]), "x")
    server.wait_for_requests(1)
    actor, broker = troupe.busy_actor(), troupe.status()["broker_pid"]
    os.kill(broker, signal.SIGSTOP)
    wait_for(lambda: not is_alive(actor))
    os.kill(broker, signal.SIGCONT)
    assert command.finish().out == "Again\n"


def test_a_worker_ends_even_if_its_spawner_was_stopped(troupe, midway):
    ours = {name: pid for pid, name in troupe.processes().items()}
    os.kill(ours["troupe-spawner"], signal.SIGSTOP)
    kill(midway.pid)
    wait_for(lambda: not any(is_alive(ours[f"troupe-{n}"]) for n in ("worker", "spawner", "actor")))


@pytest.mark.parametrize("how", ["actor", "everything", "interrupt"])
def test_a_command_of_unknown_outcome_is_not_run_again_unasked(troupe, how):
    troupe.start("run", troupe.pipeline({"deploy": sh(HELD)}), "x")
    first = int(wait_for(lambda: troupe.read("starts")))
    run = troupe.only_run()
    if how == "actor":
        kill(troupe.busy_actor())
    elif how == "everything":
        troupe.kill_everything()
    else:
        troupe("interrupt", run)
    wait_for(lambda: not is_alive(first))
    troupe.write("go", "")
    for _ in range(2):
        command = troupe("resume", run, "--json", status=1)
        assert command.json["reason"] == "outcome_unknown" and "--rerun" in command.err
    assert len(troupe.read("starts").split()) == 1
    assert troupe("resume", run, "--rerun").out == "finished\n"
    assert len(troupe.read("starts").split()) == 2


def test_a_failed_run_goes_on_with_an_edited_file(troupe, server):
    server.script = ["First", "word " * 50, "Second"]
    run = troupe.run(troupe.pipeline({"a": {}, "b": {"max_tokens": 5}}), status=1)["id"]
    troupe.pipeline(["a", "b", "c"])
    assert "steps have changed" in troupe("resume", run, "--reload", status=1).err
    troupe.pipeline({"a": {}, "b": {"max_tokens": 500}})
    assert troupe("resume", run, "--reload").out == "Second\n"
    assert [request.max_tokens for request in server.requests] == [8192, 5, 500]


def test_a_second_ctrl_c_leaves_even_if_the_broker_is_stuck(troupe, midway):
    broker = troupe.status()["broker_pid"]
    os.kill(broker, signal.SIGSTOP)
    wait_for(lambda: midway.send_signal(signal.SIGINT) or midway.poll())
    os.kill(broker, signal.SIGCONT)
    assert midway.returncode == -signal.SIGINT


def test_a_brokers_short_timeout_does_not_bind_another_commands_worker(troupe, server):
    troupe.start_broker(env=QUICK)
    file = troupe.pipeline({"a": sh(f"sleep {PAST_QUICK_S}; echo slow")})
    assert troupe("run", file, "x").out == "slow\n"


def test_an_idempotent_command_is_run_again(troupe):
    command = troupe.start("run", troupe.pipeline({"check": sh(HELD, idempotent=True)}), "x")
    wait_for(lambda: troupe.read("starts"))
    kill(troupe.busy_actor())
    wait_for(lambda: len(troupe.read("starts").split()) == 2)
    troupe.write("go", "")
    assert command.finish().out == "finished\n"


def test_a_command_outlives_a_broker_and_runs_once(troupe):
    command = troupe.start("run", troupe.pipeline({"deploy": sh(HELD)}), "x")
    wait_for(lambda: troupe.read("starts"))
    kill(troupe.status()["broker_pid"])
    troupe.write("go", "")
    assert command.finish().out == "finished\n" and len(troupe.read("starts").split()) == 1


def test_a_detached_run_restarts_its_broker_and_leaves_nothing(troupe, server):
    gate = Gate()
    server.script = [Reply("One", gate=gate), "Two"]
    run = troupe("run", troupe.pipeline(["a", "b"]), "x", "--detach").out.strip()
    gate.wait_for_arrivals()
    kill(troupe.status()["broker_pid"])
    gate.open()
    server.wait_for_requests(2)
    wait_for(lambda: not troupe.processes())
    assert troupe.show(run)["output"] == "Two"


def test_twenty_commands_at_once_share_one_broker(troupe, server):
    gate = Gate()
    server.script = lambda request: Reply(request.messages[0].text, gate=gate)
    file = troupe.pipeline(["a"])
    commands = [troupe.start("run", file, f"task {i}") for i in range(20)]
    gate.wait_for_arrivals(20)
    wait_for(
        lambda: list(troupe.processes().values()).count("troupe-broker") == 1,
        "the brokers that lost the lock to exit",
    )
    assert len(troupe.status()["workers"]) == 20
    gate.open()
    assert [command.finish().out for command in commands] == [f"task {i}\n" for i in range(20)]
    assert len(server.requests) == 20


@pytest.mark.sqlite
@pytest.mark.parametrize("damage", ["newer", "garbage"])
def test_a_journal_that_cannot_be_read_is_left_alone(troupe, damage):
    troupe("status")
    troupe("stop")
    journal = troupe.home / "journal.db"
    if damage == "newer":
        database = sqlite3.connect(journal)
        database.execute("PRAGMA user_version = 999")
        database.close()
    else:
        journal.write_bytes(b"not a database" * 100)
    before = journal.read_bytes()
    error = troupe("ps", status=1).err
    assert str(journal) in error and ("newer troupe" in error) == (damage == "newer")
    assert journal.read_bytes() == before
