"""Upgrades from the real programs of the last release; scripts/test-upgrade builds them."""

import contextlib
import os
import subprocess
import sys
from collections import Counter
from pathlib import Path
from unittest import mock

import harness
import pytest
from fleet import Fleet, places, rows
from harness import BUILD, kill, nanousd, sh, wait_for
from make_journal import view
from model_server import Call, Gate, Reply
from test_c_sdk import launch
from test_journals import assert_keeps

RELEASE = Path(os.environ["TROUPE_RELEASE"])
EARLIER = "from an earlier version of troupe"


def released():
    """Commands that are started meanwhile are the release's."""
    return mock.patch.object(harness, "PROGRAM", RELEASE / "build/bin/troupe")


def python(host, source_tree, code):
    path = {"PATH": host.env["PATH"], "PYTHONPATH": str(source_tree / "actors/sdk/python")}
    return launch(host, sys.executable, "-B", "-c", code, env=path)


def task_of(request):
    return request.messages[0].text.splitlines()[0]


def leave_runs_in_every_state(troupe, server):
    """Returns their ids by name. Three calls are in flight, and the broker is running."""
    gate = Gate()

    def model(request):
        if "sleeper" in request.system and len(request.messages) == 1:
            wakeup = {"delay_secs": 3600, "prompt": "Wake up", "reason": "later"}
            return Reply(calls=[Call("schedule_wakeup", wakeup)])
        task = task_of(request)
        is_held = "You are b." in request.system and task in ("running", "row 2", "row 3")
        return Reply(f"On {task}", gate=gate if is_held else None)

    def file(name, agents=None, **keys):
        keys.setdefault("budget", {"shared": "team"})
        return troupe.pipeline(agents or ["a", "b"], name=name, file=f"{name}.json", **keys)

    server.script = model
    troupe("budget", "set", "team", "10")
    troupe.run(file("finished"), "finished")
    troupe.run(file("paused", budget={"shared": "team", "max_usd": 0.0001}), "paused", status=3)
    troupe.run(file("waiting", approve=["a"]), "waiting", status=4)
    troupe("send", file("chat", ["a"]), "Hello")
    sleeper = {"instructions": "sleeper", "tools": ["schedule_wakeup"], "allow": ["*"]}
    sleeping = troupe("run", file("sleeping", {"a": sleeper}), "sleeping", "--detach").out.strip()
    wait_for(lambda: troupe.show(sleeping)["status"] == "sleeping")
    troupe("run", file("running"), "running", "--detach")
    batch = troupe.start("batch", file("batch"), rows(troupe, 6), "--name", "rows", "--jobs", 2)
    gate.wait_for_arrivals(3)
    return {row["name"]: row["id"] for row in troupe("ps", "--all", "--json").json}, gate, batch


@pytest.mark.parametrize("store", ["sqlite", "postgresql"])
def test_runs_in_every_state_outlast_the_upgrade(troupe, server, postgres, store):
    if store == "postgresql":
        troupe.use_store(postgres.new_database())
    with released():
        runs, gate, batch = leave_runs_in_every_state(troupe, server)
        seq = troupe.status()["seq"]

    delegating = troupe.pipeline({"a": {"delegates": ["b"]}, "b": {"description": "Helps"}})
    for command in (
        ["ps"],
        ["run", delegating, "x"],
        ["resume", "--all"],
        ["worker", "--broker", "local"],
        ["serve", delegating, "--listen", "127.0.0.1:0"],
    ):
        assert "`troupe stop`" in troupe(*command, status=1).err, command
    client = python(troupe, harness.ROOT, "import troupe; troupe.Client().run('p.json', 'x')")
    assert EARLIER in client.finish(1).err
    with released():
        assert troupe.status()["seq"] == seq

    troupe("stop")
    batch.finish(None)
    wait_for(lambda: not troupe.processes(), "the release's processes to end")
    with released():
        before = view(troupe)
        troupe("stop")
    assert_keeps(view(troupe), before)

    gate.open()
    assert troupe("resume", runs["running"]).out == "On running\n"
    assert troupe("resume", runs["paused"], "--budget", 1).out == "On paused\n"
    troupe("approve", before["approvals"][0]["id"])
    assert troupe("resume", runs["waiting"]).out == "On waiting\n"
    assert troupe("send", runs["chat"], "Again").out == "On Hello\n"
    assert [said.text for said in server.requests[-1].messages] == ["Hello", "On Hello", "Again"]
    troupe("resume", "--all", "--detach")
    wait_for(lambda: troupe.show(runs["sleeping"])["status"] == "sleeping")
    results = troupe("batch", "batch.json", "rows.txt", "--name", "rows").lines
    assert sorted(result["output"] for result in results) == [f"On row {n}" for n in range(6)]

    asked = Counter((r.system, task_of(r), len(r.messages)) for r in server.requests)
    repeated = [(system, task) for (system, task, _), times in asked.items() if times > 1]
    assert sorted(repeated) == [("You are b.", task) for task in ("row 2", "row 3", "running")]
    team = troupe("budget", "show", "team", "--json").json
    spent, unconfirmed = nanousd(team["spent_usd"]), nanousd(team["unconfirmed_usd"])
    assert before["budgets"][0]["spent_usd"] < team["spent_usd"]
    assert spent <= server.bill <= spent + unconfirmed


def test_a_fleet_is_upgraded_at_work_and_no_call_is_repeated(tmp_path, server):
    gate = Gate()
    server.script = [Reply(calls=[Call("mark")], gate=gate), "Marked", "Checked", "More"]
    with released():
        fleet = Fleet(tmp_path, server)
    with contextlib.closing(fleet):
        client = fleet.client
        with released():
            old = fleet.worker("old", "--workspace-id", "shared")
            agents = {"a": {"tools": ["mark"], "allow": ["mark"]}, "b": {}}
            file = client.pipeline(agents, tools={"mark": sh("echo ran >>log")})
            run = client("run", file, "x", "--detach").out.strip()
        gate.wait_for_arrivals()
        early = fleet.host("early")
        where = ["--broker", fleet.addresses[0], "--key", fleet.worker_key]
        assert "upgrade it first" in early("worker", *where, status=1).err
        assert "upgrade it first" in client("ps", status=1).err

        fleet.main.broker.terminate()
        fleet.main.broker.finish()
        fleet.start_broker(fleet.main, 0)
        wait_for(lambda: fleet.worker_names() == ["old"])
        gate.open()
        assert EARLIER in old.worker.finish(1).err
        assert len(server.requests) == 1 and old.read("log") == "ran\n"

        new = fleet.worker("new", "--workspace-id", "shared")
        assert places(client.events(run)) == ["old", "new", "new"]
        with released():
            result = client.show(run)
        assert (result["output"], nanousd(result["cost_usd"])) == ("Checked", server.bill)
        assert not result.get("unconfirmed_usd") and not new.read("log")
        with released():
            assert client.run(client.pipeline(["a"]))["output"] == "More"


def test_a_detached_worker_that_outlives_its_broker_pays_for_nothing_twice(troupe, server):
    gate = Gate()
    server.script = [Reply("First", gate=gate), "Second"]
    with released():
        run = troupe("run", troupe.pipeline(["a", "b"]), "x", "--detach").out.strip()
    gate.wait_for_arrivals()
    troupe.start_broker()
    wait_for(lambda: troupe("status", status=None).returncode == 0, "the new broker")
    gate.open()
    wait_for(lambda: troupe.show(run).get("reason") == "no_worker")
    wait_for(lambda: EARLIER in (troupe.home / "troupe.log").read_text())
    assert troupe("resume", run).out == "Second\n" and len(server.requests) == 2
    wait_for(lambda: "troupe-worker" not in troupe.processes().values())
    (troupe.home / "troupe.log").unlink()  # the harness takes the refusal in it for a fault


PYTHON_PROGRAM = """
import troupe

@troupe.participant("shouter")
def shout(turn):
    return turn.text.upper()

events = []
with troupe.serving(shout), troupe.Client() as client:
    run = client.start("p.json", "x", budget_usd=1)
    (request,) = run.wait(on_event=events.append).pending
    client.respond(client.pending()[0], "approve")
    print(run.wait().output, bool(events))
    chat = client.converse("chat.json")
    print(chat.turn("Hello").text, len(list(client.runs(all=True))))
"""


def test_the_releases_python_package_works_with_the_new_programs(troupe, server):
    agents = {
        "a": {"delegates": ["b"]},
        "b": {"description": "Helps"},
        "c": {"external": "shouter"},
    }
    troupe.pipeline(agents, approve=["a"])
    troupe.pipeline(["a"], file="chat.json")
    server.script = [Reply(calls=[Call("b", {"task": "Help"})]), "Helped", "A draft", "Hi"]
    assert python(troupe, RELEASE, PYTHON_PROGRAM).finish().out == "A DRAFT True\nHi 2\n"


def compiled(example, library, folder):
    """Against the release's header and library, but run with the library in that build."""
    program = folder / example
    subprocess.run(
        [
            *("cc", RELEASE / f"examples/c/{example}.c", "-o", program),
            *(f"-I{RELEASE}/actors/sdk/c", f"-L{RELEASE}/build/lib", "-ltroupe"),
            f"-Wl,-rpath,{library.resolve()}/lib",
        ],
        check=True,
    )
    return program


def test_the_releases_c_programs_work_with_the_new_library(troupe, tmp_path):
    shouted = launch(troupe, compiled("pipeline", BUILD, tmp_path), "ship it").finish(stdin="y\n")
    assert shouted.out == "** SHIP IT **\n"
    chat = launch(troupe, compiled("chat", BUILD, tmp_path), troupe.pipeline(["a"]))
    assert chat.finish(stdin="Hi\nMore\n").out == "Reply 1.\nReply 2.\n"


@pytest.mark.parametrize("library", [BUILD, RELEASE / "build"], ids=["new", "released"])
def test_the_releases_c_agent_serves_the_new_broker_with_either_library(troupe, tmp_path, library):
    troupe.start_broker()
    agent = launch(troupe, compiled("agent", library, tmp_path), "counter")
    file = troupe.pipeline({"a": {"external": "counter", "allow": ["count_words"]}})
    assert troupe.run(file, "one two")["output"] == "one two (words: 2)"
    kill(agent.pid)


def test_a_run_that_repeats_comes_under_the_default_budget_only_when_it_is_reloaded(troupe):
    file = troupe.pipeline({"a": {"every": "1d"}})
    with released():
        run = troupe("run", file, "t", "--detach").out.strip()
        wait_for(lambda: troupe.show(run)["status"] == "sleeping", "its first turn")
        troupe("stop")
    wait_for(lambda: not troupe.processes(), "the release's processes to end")
    troupe("resume", run, "--detach")
    # A budget that no run is on would look like a limit.
    assert troupe("budget", "show", "--json").json == []
    troupe("interrupt", run)
    troupe("resume", run, "--reload", "--detach")
    assert troupe.show(run)["shared_budget"] == "default:p"
