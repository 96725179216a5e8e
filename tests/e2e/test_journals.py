"""The journals that released versions wrote. Never make these again: add a folder instead."""

import gzip
import json

import pytest
from gateway import Gateway
from harness import ROOT
from make_journal import LONG_TURNS, view

JOURNALS = ROOT / "tests/journals"
ADDED_IN_FORMAT_2 = {
    "briefing",
    "budget_joined",
    "changes_saved",
    "checkpoint",
    "delegated",
    "isolated_finished",
    "isolated_started",
    "patch_chosen",
    "pipeline_started",
    "results_shortened",
    "run_failing",
}
pytestmark = pytest.mark.parametrize("folder", sorted(p.name for p in JOURNALS.iterdir()))


def unpacked(folder, name):
    return gzip.decompress((JOURNALS / folder / name).read_bytes())


def assert_keeps(now, then, where="the journal"):
    """A later version may add fields."""
    if isinstance(then, dict):
        for key, value in then.items():
            assert key in now, f"{where} has lost {key}"
            assert_keeps(now[key], value, f"{where}.{key}")
    elif isinstance(then, list):
        assert len(now) == len(then), where
        for index, value in enumerate(then):
            assert_keeps(now[index], value, f"{where}[{index}]")
    else:
        assert now == then, where


def assert_has_what_format_2_added(troupe, then, runs, requests):
    recorded = {event["type"] for events in then["events"].values() for event in events}
    assert recorded >= ADDED_IN_FORMAT_2
    assert "+kept in a blob" in troupe("diff", runs["composed"]).out
    assert [row["name"] for row in troupe("schedules", "--json").json] == ["yearly"]
    with Gateway(troupe) as gateway:
        (variant,) = gateway.get("/api/scores?batch=scores")["scores"]["variants"]
    assert (variant["passed"], variant["total"]) == (1, 2)

    troupe("answer", requests[runs["asking"]], "Blue")
    assert troupe("resume", runs["asking"]).out == "It is settled\n"
    (row,) = (run for run in requests if then["results"][run]["name"] == "row")
    troupe("approve", requests[row])
    assert troupe("resume", row).out == "Second\n"
    # A broker that has not shown the conversation loads it from its checkpoint.
    troupe("stop")
    assert troupe("send", runs["long"], "More").out == f"reply {LONG_TURNS}\n"
    assert len(troupe.show(runs["long"])["turns"]) == LONG_TURNS + 1


def assert_is_whole(troupe, then, folder):
    assert_keeps(view(troupe), then)
    runs = {result["name"]: run for run, result in then["results"].items()}
    requests = {request["run"]: request["id"] for request in then["approvals"]}
    if int(folder) >= 2:
        assert_has_what_format_2_added(troupe, then, runs, requests)
    troupe("approve", requests[runs["waiting"]])
    assert troupe("resume", runs["waiting"]).out == "A DRAFT\n"
    assert (
        troupe("resume", runs["in-doubt"], "--json", status=1).json["reason"] == "outcome_unknown"
    )
    troupe("close", runs["chat"])
    assert troupe.show(runs["chat"])["status"] == "done"
    troupe.run(troupe.pipeline(["a"], budget={"shared": "team"}))
    (team,) = (budget for budget in then["budgets"] if budget["name"] == "team")
    assert troupe("budget", "show", "team", "--json").json["spent_usd"] > team["spent_usd"]


@pytest.mark.sqlite
def test_sqlite(troupe, folder):
    troupe.home.mkdir(0o700)
    (troupe.home / "journal.db").write_bytes(unpacked(folder, "sqlite.db.gz"))
    assert_is_whole(troupe, json.loads(unpacked(folder, "sqlite.json.gz")), folder)


def test_postgresql(troupe, postgres, folder):
    url = postgres.new_database()
    postgres.restore(url, unpacked(folder, "postgresql.sql.gz").decode())
    troupe.use_store(url)
    assert_is_whole(troupe, json.loads(unpacked(folder, "postgresql.json.gz")), folder)
