"""Ceilings and provider limits, judged by the server's own bill and log."""

import itertools
import json
import random
import sqlite3

import msgpack
import pytest
from harness import APIS, kill, nanousd, of_type, sh, types_of
from model_server import Call, Gate, HttpError, Reply

# A call reserves about $0.0070 and, with a reply this long, costs about $0.0051.
SMALL = {"max_tokens": 400}
LONG = "word" * 335
DOLLAR = 10**9


def small(troupe, names=("a",), **keys):
    return troupe.pipeline(dict.fromkeys(names, SMALL), **keys)


def budget(troupe, name="team"):
    return troupe("budget", "show", name, "--json").json


def rows(troupe, count):
    return troupe.write("rows.txt", "".join(f"row {n}\n" for n in range(count)))


def wait_until_in_line(troupe, run):
    """The first sign that its call was asked for and held back is that it gives its actor up."""
    troupe.wait_for_event("lease_ended", run)


def crowd(troupe):
    """200 runs of five calls each, which want more than $5 of a shared $1."""
    troupe("budget", "set", "team", "1.00")
    file = small(troupe, "abcde", budget={"shared": "team"})
    return troupe.start("batch", file, rows(troupe, 200), "--jobs", 200)


def test_parallel_runs_use_a_shared_budget_to_the_nano_dollar(troupe, server):
    server.script = lambda request: LONG
    results = crowd(troupe).finish(3).lines
    assert 0.9 * DOLLAR <= server.bill <= DOLLAR
    assert sum(nanousd(result["cost_usd"]) for result in results) == server.bill
    state = budget(troupe)
    assert nanousd(state["spent_usd"]) == server.bill
    assert state["unconfirmed_usd"] == state["held_usd"] == 0
    assert {result["reason"] for result in results} == {"budget"}
    last = troupe.status()["seq"]
    journal = map(json.loads, itertools.islice(troupe.start("watch", "--json").stdout, last))
    assert types_of(journal).count("budget_exceeded") == 1


def test_the_ceiling_holds_through_retries_cancellations_and_a_killed_broker(troupe, server):
    dice = random.Random(4)
    gate = Gate()

    def script(request):
        # Faults come only after the held calls. Three in a row would let just one call through at
        # a time, and the first to be held would keep the others from ever arriving.
        if request.number < 90:
            return Reply(LONG, gate=gate if request.number >= 60 else None, after=5)
        faults = [HttpError(500), Reply(LONG, fault="drop", after=9), Reply(LONG, usage=False)]
        return dice.choice(faults) if dice.random() < 0.2 else LONG

    server.script = script
    batch = crowd(troupe)
    gate.wait_for_arrivals(30)
    state = troupe.status()
    for actor in [actor for actor in state["actors"] if actor["run"]][:10]:
        troupe("cancel", actor["run"], status=None)
    kill(state["broker_pid"])
    gate.open()
    batch.finish(None)
    state = budget(troupe)
    counted = nanousd(state["spent_usd"]) + nanousd(state["unconfirmed_usd"])
    assert DOLLAR / 2 < server.bill <= counted <= DOLLAR and state["held_usd"] == 0
    assert state["unconfirmed_usd"] > 0


def test_a_run_pauses_with_its_work_and_goes_on_after_a_top_up(troupe, server):
    server.script = lambda request: LONG
    command = troupe("run", small(troupe, "abc", budget=0.02), "x", "--json", status=3)
    result = command.json
    assert (result["status"], result["reason"]) == ("paused", "budget")
    assert [turn["finish"] for turn in result["turns"]] == ["done", "done", "budget"]
    for part in (
        "needs $0.01",
        "left of $0.02",
        "its input alone needs",
        f"--budget USD {result['id']}",
    ):
        assert part in command.err
    troupe("resume", result["id"], status=3)
    assert troupe("resume", result["id"], "--budget", "0.05", "--json").json["status"] == "done"
    assert len(server.requests) == 3
    assert types_of(troupe.events(result["id"])).count("budget_exceeded") == 1


def test_a_ceiling_of_nothing_dispatches_nothing(troupe, server):
    file = troupe.pipeline({"first": sh("touch ran; cat"), "a": {}}, budget=5)
    result = troupe.run(file, "x", "--budget", "0", status=3)
    assert (
        not result["turns"]
        and not server.requests
        and not troupe.workspace.joinpath("ran").exists()
    )


@pytest.mark.parametrize("own, shared", [(0.01, 5), (5, 0.01)])
def test_a_runs_own_budget_and_a_shared_one_both_hold(troupe, server, own, shared):
    server.script = lambda request: LONG
    troupe("budget", "set", "team", shared)
    file = small(troupe, "ab", budget={"max_usd": own, "shared": "team"})
    error = troupe.run(file, status=3)["error"]
    assert len(server.requests) == 1 and ("budget set team" in error) == (shared < own)


def test_each_warning_comes_once(troupe, server):
    server.script = lambda request: LONG
    troupe("budget", "set", "team", "1", "--warn", "0.012")
    file = small(troupe, "abc", budget={"warn_usd": 0.006, "shared": "team"})
    first, second = (of_type(troupe.events(troupe.run(file)["id"]), "budget_warning") for _ in "12")
    assert [event["budget"] for event in first] == [None, "team"]
    assert [event["budget"] for event in second] == [None]


def test_a_call_waits_for_holds_in_order_and_one_that_can_never_fit_blocks_nobody(troupe, server):
    gate = Gate()
    server.script = lambda request: Reply("ok", gate=gate)
    troupe("budget", "set", "team", "0.02")

    def start(name, max_tokens):
        file = troupe.pipeline(
            {"a": {"max_tokens": max_tokens}}, budget={"shared": "team"}, file=f"{name}.json"
        )
        return troupe("run", file, name, "--detach").out.strip()

    runs = [start("holder", 600)]
    gate.wait_for_arrivals(1)
    runs.append(start("large", 1100))
    wait_until_in_line(troupe, runs[1])
    runs.append(start("little", 300))
    wait_until_in_line(troupe, runs[2])
    troupe("resume", start("vast", 5000), status=3)
    assert len(server.requests) == 1
    gate.open()
    for run in runs:
        troupe("resume", run)
    holder, large, little = map(troupe.events, runs)
    assert len(server.requests) == 3 and of_type(large, "lease_ended")[0]["in_line"]
    (freed,) = of_type(holder, "model_call")
    (first,), (second,) = of_type(large, "call_reserved"), of_type(little, "call_reserved")
    # Its place is kept for a second while it finds an actor. Each clock rounds to a millisecond.
    assert first["seq"] < second["seq"] or second["time"] - freed["time"] >= 1000 - 2


@pytest.mark.parametrize("api", APIS)
def test_what_may_have_been_billed_counts_and_what_was_refused_does_not(troupe, server, api):
    server.script = [HttpError(429), Reply(LONG, fault="drop", after=5), "Done"]
    troupe("budget", "set", "team", "1")
    result = troupe.run(small(troupe, api=api, budget={"shared": "team"}))
    hold = of_type(troupe.events(result["id"]), "call_reserved")[1]["reserved_nanousd"]
    state = budget(troupe)
    assert nanousd(state["unconfirmed_usd"]) == hold >= server.requests[1].cost
    assert nanousd(state["spent_usd"]) == server.requests[2].cost


def test_no_hold_outlasts_its_processes(troupe, server):
    server.script = [Reply("Never", fault="stall")]
    troupe("budget", "set", "team", "1")
    troupe.start("run", small(troupe, budget={"shared": "team"}), "x")
    server.wait_for_requests(1)
    held = budget(troupe)["held_usd"]
    troupe.kill_everything()
    state = budget(troupe)
    assert held > 0 and (state["held_usd"], state["unconfirmed_usd"]) == (0, held)


@pytest.mark.usefixtures("same_day")
def test_set_keeps_what_was_spent_and_reset_does_not(troupe, server):
    troupe("budget", "set", "équipe", "1", "--per", "month")
    troupe.run(small(troupe, budget={"shared": "équipe"}))
    troupe("stop")
    state = troupe("budget", "set", "équipe", "2", "--json").json
    assert (state["max_usd"], state["per"], nanousd(state["spent_usd"])) == (
        2,
        "month",
        server.bill,
    )
    assert "$2.00 a month" in troupe("budget", "show").out
    assert troupe("budget", "reset", "équipe", "--json").json["left_usd"] == 2
    assert [row["name"] for row in troupe("budget", "show", "--json").json] == ["équipe"]


@pytest.mark.sqlite
@pytest.mark.parametrize(
    "per, days, starts_anew",
    [("day", 1, True), ("month", 32, True), ("day", -3, False), (None, 99, False)],
)
@pytest.mark.usefixtures("same_day")
def test_a_period_starts_anew(troupe, per, days, starts_anew):
    troupe("budget", "set", "team", "1", *(["--per", per] if per else []))
    troupe.run(small(troupe, budget={"shared": "team"}))
    troupe("stop")
    with sqlite3.connect(troupe.home / "journal.db") as journal:
        (body,) = journal.execute("SELECT body FROM facts WHERE name = 'budget/team/'").fetchone()
        fact = msgpack.unpackb(body)
        fact["since"] -= days * 86400000
        journal.execute(
            "UPDATE facts SET body = ? WHERE name = 'budget/team/'", [msgpack.packb(fact)]
        )
    journal.close()
    assert (budget(troupe)["spent_usd"] == 0) == starts_anew


def test_a_batchs_budget_covers_every_attempt_at_it(troupe, server):
    server.script = lambda request: LONG
    arguments = ["batch", small(troupe), rows(troupe, 10), "--name", "n", "--budget"]
    assert "the batch's budget" in troupe(*arguments, "0.03", status=3).err
    troupe(*arguments, "0.03", status=3)
    assert 0.02 * DOLLAR < server.bill <= 0.03 * DOLLAR
    troupe(*arguments, "0.06")
    assert len(server.requests) == 10 and troupe("budget", "show", "--json").json == []


@pytest.mark.parametrize(
    "keys, arguments, status, message",
    [
        ({"budget": 1, "prices": {}}, [], 2, 'prices: {"lab/m": {input: USD'),
        ({"prices": {}}, ["--budget", "1"], 2, "needs the price of lab/m"),
        ({"budget": {"shared": "nope"}}, [], 1, "troupe budget set nope USD"),
        ({"budget": None}, [], 2, "budget must be a number"),
        ({"budget": "$5"}, [], 2, "with no unit"),
        ({"budget": -1}, [], 2, "from 0 to"),
        ({"budget": {"max_usd": 1, "warn_usd": 2}}, [], 2, "could never be reached"),
        ({}, ["--budget", "1,5"], 2, "written like 0.50"),
        ({}, ["--budget", "nan"], 2, "written like 0.50"),
    ],
)
def test_a_budget_that_cannot_hold_is_refused(troupe, server, keys, arguments, status, message):
    assert message in troupe("run", small(troupe, **keys), "x", *arguments, status=status).err
    assert not server.requests


def test_max_concurrent_holds_over_commands_and_a_restart(troupe, server):
    gate = Gate()
    server.script = lambda request: Reply("ok", gate=gate)
    file = small(troupe, provider={"max_concurrent": 3})
    tasks = rows(troupe, 8)
    batches = [troupe.start("batch", file, tasks) for _ in range(2)]
    gate.wait_for_arrivals(3)
    troupe.wait_for_event("turn_started", count=16)
    kill(troupe.status()["broker_pid"])
    late = troupe("run", file, "x", "--detach").out.strip()
    wait_until_in_line(troupe, late)
    assert len(server.requests) == 3
    gate.open()
    for batch in batches:
        batch.finish()
    troupe("resume", late)
    assert (len(server.requests), server.peak_concurrency) == (17, 3)


def test_requests_are_spaced_over_runs(troupe):
    file = small(troupe, "ab", provider={"requests_per_minute": 120})
    results = troupe("batch", file, rows(troupe, 2)).lines
    times = sorted(
        e["time"] for r in results for e in of_type(troupe.events(r["id"]), "call_reserved")
    )
    assert len(times) == 4 and min(b - a for a, b in itertools.pairwise(times)) >= 500


def test_the_spacing_of_requests_outlasts_the_broker(troupe, server):
    """The spacing is far longer than a restart. The first call gets no answer, because a provider's
    first answer is stored in any case, and the time of the call with it."""
    server.script = [Reply("Never", fault="stall"), "Done"]
    file = small(troupe, provider={"requests_per_minute": 1})
    first = troupe("run", file, "x", "--detach").out.strip()
    server.wait_for_requests(1)
    troupe.kill_everything()
    second = troupe("run", file, "y", "--detach").out.strip()
    events = map(json.loads, troupe.start("watch", second, "--json").stdout)
    assert any(event["type"] in ("lease_ended", "call_reserved") for event in events)
    troupe("cancel", first)
    troupe("cancel", second, status=None)
    (call,), later = (of_type(troupe.events(run), "call_reserved") for run in (first, second))
    assert [hold for hold in later if hold["time"] - call["time"] < 60000] == []


def test_time_in_line_is_not_the_turns(troupe, server):
    """The wait is longer than the timeout, but too short for the turn to get a new actor, whose
    time would start afresh."""
    server.script = [Reply(calls=[Call("list_files")]), "Done"]
    agents = {"a": {"tools": ["list_files"], "timeout_s": 4}}
    result = troupe.run(troupe.pipeline(agents, provider={"requests_per_minute": 13}))
    first, second = of_type(troupe.events(result["id"]), "call_reserved")
    assert second["time"] - first["time"] > 4500 and result["output"] == "Done"


def test_one_retry_after_slows_every_run(troupe, server):
    server.script = [HttpError(429, headers={"Retry-After": "2"}), "Other"]
    troupe.run(small(troupe, provider={"retries": 0}), status=1)
    troupe.run(small(troupe))
    assert server.requests[1].arrived - server.requests[0].arrived >= 2 - 0.005
