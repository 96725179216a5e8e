"""Spend over time. The ledger's unit tests cover the hour in which each call counts."""

# ruff: noqa: F811
import contextlib
import hashlib
import itertools
import sqlite3
import time

import msgpack
import pytest
from browser import at_both_widths, browser, fits, visit, web  # noqa: F401
from gateway import Gateway
from harness import kill, nanousd, wait_for
from model_server import Gate, Reply
from playwright.sync_api import expect


def total(web, field):
    spend = web.get("/api/spend")
    by_period, by_name = (
        sum(nanousd(each[field]) for each in spend[key]) for key in ("periods", "pipelines")
    )
    assert by_period == by_name
    return by_period


@at_both_widths
def test_spend_adds_up_to_the_bill_after_pruning(troupe, server, web, visit, viewport):
    for n in range(11):
        web.wait(web.submit(troupe.pipeline(["a"], name=f"p{n}")), "done")
    bill = server.bill
    gate = Gate()
    server.script = [Reply("Lost", gate=gate), "Again"]
    run = web.submit(troupe.pipeline(["a"], name="lost"))
    gate.wait_for_arrivals(1)
    kill(troupe.busy_actor())
    result = web.wait(run, "done")
    gate.open()
    wait_for(lambda: troupe("prune", "--older-than", "0s") and not troupe("ps", "--all").out)
    assert total(web, "cost_usd") == bill + nanousd(result["cost_usd"])
    assert total(web, "unconfirmed_usd") == nanousd(result["unconfirmed_usd"]) > 0
    page = visit("/budgets", viewport=viewport)
    expect(page.locator(".timeline th")).to_have_count(12)
    expect(page.locator(".timeline tr", has_text="lost")).to_contain_text("unconfirmed")
    expect(page.locator(".chart i.person")).to_have_count(1)
    assert fits(page)


def test_an_unknown_cost_is_not_shown_as_nothing(troupe, visit):
    troupe.run(troupe.pipeline(["a", "b"], model="lab/unpriced"))
    page = visit("/budgets")
    expect(page.locator(".spenders td").last).to_have_text("unknown")
    expect(page.locator(".stats div", has_text="unknown").locator("dd")).to_have_text("1")


@pytest.mark.sqlite
def test_runs_from_before_the_sums_were_kept_are_counted_once(troupe, server):
    troupe.run(troupe.pipeline(["a", "b"]))
    wait_for(lambda: not troupe.processes(), "the broker to exit")
    with contextlib.closing(sqlite3.connect(troupe.home / "journal.db")) as journal, journal:
        assert journal.execute("DELETE FROM facts WHERE name LIKE 'spend/%'").rowcount
    for _ in range(2):
        with Gateway(troupe) as web:
            assert total(web, "cost_usd") == server.bill
            troupe.run(troupe.pipeline(["a"]))
        troupe("stop")


@pytest.mark.sqlite
def test_more_sums_than_fit_a_page_are_all_counted(troupe):
    troupe("status")
    wait_for(lambda: not troupe.processes(), "the broker to exit")
    hour = int(time.time()) // 3600
    with contextlib.closing(sqlite3.connect(troupe.home / "journal.db")) as journal, journal:
        for ago, name in itertools.product(range(700), ("a", "b", "c")):
            key = f"spend/{hour - ago:010}-{hashlib.sha256(name.encode()).hexdigest()[:32]}/"
            row = {"start": (hour - ago) * 3600_000, "name": name, "runs": 1}
            journal.execute("INSERT INTO facts VALUES (?, NULL, ?)", (key, msgpack.packb(row)))
    with Gateway(troupe) as web:
        spend = web.get("/api/spend?per=day&count=31")
        assert [(each["name"], each["runs"]) for each in spend["pipelines"]] == [
            (name, 700) for name in "abc"
        ]
        hours = web.get("/api/spend?count=3")["periods"]
        assert [period["runs"] for period in hours] == [
            3 * (period["start"] <= hour * 3600_000) for period in hours
        ]
