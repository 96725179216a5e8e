"""The journals that released versions wrote. Never make these again: add a folder instead."""

import gzip
import json

import pytest
from harness import ROOT
from make_journal import view

JOURNALS = ROOT / "tests/journals"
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


def assert_is_whole(troupe, then):
    assert_keeps(view(troupe), then)
    runs = {result["name"]: run for run, result in then["results"].items()}
    troupe("approve", then["approvals"][0]["id"])
    assert troupe("resume", runs["waiting"]).out == "A DRAFT\n"
    assert (
        troupe("resume", runs["in-doubt"], "--json", status=1).json["reason"] == "outcome_unknown"
    )
    troupe("close", runs["chat"])
    assert troupe.show(runs["chat"])["status"] == "done"
    troupe.run(troupe.pipeline(["a"], budget={"shared": "team"}))
    assert (
        troupe("budget", "show", "team", "--json").json["spent_usd"]
        > then["budgets"][0]["spent_usd"]
    )


@pytest.mark.sqlite
def test_sqlite(troupe, folder):
    troupe.home.mkdir(0o700)
    (troupe.home / "journal.db").write_bytes(unpacked(folder, "sqlite.db.gz"))
    assert_is_whole(troupe, json.loads(unpacked(folder, "sqlite.json.gz")))


def test_postgresql(troupe, postgres, folder):
    url = postgres.new_database()
    postgres.restore(url, unpacked(folder, "postgresql.sql.gz").decode())
    troupe.use_store(url)
    assert_is_whole(troupe, json.loads(unpacked(folder, "postgresql.json.gz")))
