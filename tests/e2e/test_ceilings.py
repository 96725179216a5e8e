"""A ceiling stays until someone gives a new one."""

import pytest
from gateway import Gateway
from harness import sh, types_of
from model_server import Gate, Reply
from test_budgets import DOLLAR, LONG, SMALL, budget, rows, small


@pytest.fixture(autouse=True)
def long_replies(server):
    server.script = lambda request: LONG


@pytest.mark.parametrize("edit", ["nothing", "steps", "tools", "prune"])
def test_a_named_batch_keeps_its_ceiling(troupe, server, edit):
    arguments = ["batch", small(troupe), rows(troupe, 6), "--name", "m"]
    troupe(*arguments, "--budget", "0.01", status=3)
    if edit == "steps":
        small(troupe, "b")
    if edit == "tools":
        troupe.pipeline({"first": sh("cat"), "a": SMALL})
    if edit == "prune":
        troupe("prune", "--older-than", "0s")
    rows(troupe, 9)
    if edit == "steps":
        arguments += ("--keep-done",)
    assert "the batch's budget" in troupe(*arguments, status=3).err
    assert 0 < server.bill <= 0.01 * DOLLAR
    troupe(*arguments, "--budget", "1")


def test_a_row_that_waits_comes_under_the_batchs_new_ceiling(troupe, server):
    arguments = ["batch", small(troupe, "ab", approve=["a"]), rows(troupe, 1), "--name", "m"]
    (row,) = troupe(*arguments, status=4).lines
    troupe(*arguments, "--budget", "0.001", status=4)
    troupe("approve", row["pending"][0]["id"])
    troupe("resume", row["id"], status=3)
    assert len(server.requests) == 1


@pytest.mark.parametrize("jobs", [1, 2])
def test_rows_that_are_running_come_under_the_batchs_new_ceiling(troupe, server, jobs):
    """With one job, the second batch has not reached the second row when that makes its call."""
    gate = Gate()
    server.script = lambda request: Reply("ok", gate=gate)
    arguments = ["batch", small(troupe, "ab"), rows(troupe, 2), "--name", "m"]
    first = troupe.start(*arguments)
    gate.wait_for_arrivals(2)
    second = troupe.start(*arguments, "--budget", "0", "--jobs", jobs)
    first_row = troupe("ps", "--json").json[-1]["id"]
    events = troupe.start("watch", first_row, "--json").stdout
    assert any("budget_joined" in line for line in events)
    gate.open()
    assert [row["reason"] for row in first.finish(3).lines] == ["budget", "budget"]
    second.finish(3)
    assert len(server.requests) == 2


@pytest.mark.parametrize("ceiling", [0.01, {"shared": "team"}])
@pytest.mark.parametrize("command", ["reload", "fork", "batch"])
def test_a_file_that_drops_its_budget_lifts_nothing(troupe, server, ceiling, command):
    troupe("budget", "set", "team", "0.01")
    batch = ["batch", small(troupe, "abc", budget=ceiling), rows(troupe, 1), "--name", "m"]
    (row,) = troupe(*batch, status=3).lines
    file = small(troupe, "abc")
    again = {
        "reload": ["resume", row["id"], "--reload"],
        "fork": ["fork", row["id"], "--from", "a", "--file", file],
        "batch": batch,
    }
    assert "budget exceeded" in troupe(*again[command], status=3).err


def test_a_kept_ceiling_needs_the_new_models_price(troupe, server):
    run = troupe.run(small(troupe, "abc", budget=0.01), status=3)["id"]
    small(troupe, "abc", prices={})
    assert "needs the price" in troupe("resume", run, "--reload", status=1).err
    assert len(server.requests) == 1


def test_only_raising_the_files_ceiling_lifts_one_given_by_hand(troupe):
    run = troupe.run(small(troupe, "abc", budget=5), "x", "--budget", "0.01", status=3)["id"]
    small(troupe, "abc", budget=4)
    assert "left of $0.01" in troupe("resume", run, "--reload", status=3).err
    small(troupe, "abc", budget=6)
    troupe("resume", run, "--reload")


def test_a_fork_of_a_row_stays_under_the_batchs_ceiling(troupe):
    (row,) = troupe("batch", small(troupe), rows(troupe, 1), "--budget", "0.01").lines
    assert "the batch's budget" in troupe("fork", row["id"], "--from", "a", status=3).err


def test_an_unnamed_batchs_budget_is_pruned_with_its_last_run(troupe):
    batch = troupe("batch", small(troupe), rows(troupe, 2), "--budget", "0.01", status=3)
    (paused,) = [row["id"] for row in batch.lines if row["status"] == "paused"]
    name = troupe.events(paused)[0]["ceilings"]["batch"]
    troupe("prune", "--older-than", "0s")
    assert budget(troupe, name)["spent_usd"] > 0
    troupe("cancel", paused)
    troupe("prune", "--older-than", "0s")
    assert "there is no budget" in troupe("budget", "show", name, status=1).err


def test_a_warning_level_outlasts_a_lower_ceiling(troupe):
    troupe("budget", "set", "team", "1", "--warn", "0.004")
    troupe("budget", "set", "team", "0.001")
    assert troupe("budget", "set", "team", "1", "--json").json["warn_usd"] == 0.004
    run = troupe.run(small(troupe, budget={"shared": "team"}))["id"]
    assert "budget_warning" in types_of(troupe.events(run))


def test_a_warning_level_given_above_its_ceiling_is_refused(troupe):
    troupe("budget", "set", "team", "5", "--warn", "4")
    assert "never be reached" in troupe("budget", "set", "team", "1", "--warn", "2", status=2).err
    with Gateway(troupe) as web:
        web.request("PUT", "/api/budgets/team", {"max_usd": 1, "warn_usd": 2}, status=422)
    assert (budget(troupe)["max_usd"], budget(troupe)["warn_usd"]) == (5, 4)


def test_zero_is_a_ceiling_in_a_file_a_batch_a_conversation_and_a_post(troupe, server):
    troupe.run(small(troupe, budget=0), status=3)
    file = small(troupe)
    troupe("batch", file, rows(troupe, 1), "--budget", "0", status=3)
    assert "allows no work" in troupe("send", file, "x", "--budget", "0", status=3).err
    with Gateway(troupe) as web:
        assert web.wait(web.submit(file, budget_usd=0), "paused")["reason"] == "budget"
    assert not server.requests
