"""Writes a folder of tests/journals/ with the built troupe: once for each format that is released.

Usage: build/venv/bin/python tests/e2e/make_journal.py tests/journals/FORMAT
"""

import contextlib
import gzip
import json
import sqlite3
import sys
import tempfile
from pathlib import Path

from fleet import Postgres
from harness import Troupe, sh, wait_for
from model_server import Call, HttpError, ModelServer, Reply

# Open runs are finished on other machines, so they work in a folder that every machine has.
ANYWHERE = ("--workspace", "/usr/share")
PLAN = {"type": "object", "properties": {"items": {"type": "array"}, "ok": {"type": "boolean"}}}


def record_finished_runs(troupe, server):
    agents = {
        "planner": {"output_schema": PLAN},
        "worker": {"tools": ["list_files", "schedule_wakeup", "run_background"], "allow": ["*"]},
        "copy": sh("cat"),
        "last": {},
    }
    field = {"agent": "planner", "field": "ok"}
    steps = [
        {"repeat": {"steps": ["planner"], "until": {**field, "equals": True}, "max": 2}},
        {"route": {**field, "cases": {"true": ["worker"]}}},
        {"for_each": {**field, "field": "items", "steps": [{"parallel": ["copy", "copy"]}]}},
        "last",
    ]
    server.script = [
        HttpError(500),
        '{"ok": false, "items": []}',
        '{"ok": true, "items": ["é", "日本"]}',
        Reply(calls=[Call("list_files"), Call("run_background", {"command": "echo built"})]),
        *["Begun", "Built", "The end", "Another end", HttpError(400)],
    ]
    keys = {"budget": {"max_usd": 5, "shared": "team"}, "notify": {"command": ["true"]}}
    run = troupe.run(troupe.pipeline(agents, steps=steps, name="flow", **keys))["id"]
    troupe("fork", run, "--from", "last")
    troupe.run(troupe.pipeline(["a"], name="failed"), status=1)
    troupe.run(troupe.pipeline(["a"], name="over-budget", budget=0.0001), status=3)


def record_open_runs(troupe, server):
    server.script = lambda request: "A draft"
    agents = {"writer": {}, "shout": sh("tr a-z A-Z")}
    file = troupe.pipeline(agents, name="waiting", approve=["writer"])
    (request,) = troupe.run(file, "Write", *ANYWHERE, status=4)["pending"]
    troupe("revise", request["id"], "Shorter")
    troupe("resume", request["run"], status=4)
    troupe("send", troupe.pipeline(["a"], name="chat"), "Hello", *ANYWHERE)
    file = troupe.pipeline({"a": sh("exec sleep 600")}, name="in-doubt")
    run = troupe("run", file, "x", "--detach", *ANYWHERE).out.strip()
    watch = troupe.start("watch", run, "--json")
    wait_for(lambda: "command_started" in watch.stdout.readline())
    troupe("interrupt", run)
    watch.finish(None)


def view(troupe):
    """What a user can read of a journal."""
    runs = troupe("ps", "--all", "--json").json
    return {
        "budgets": troupe("budget", "show", "--json").json,
        "approvals": troupe("approvals", "--json").json,
        "results": {run["id"]: troupe.show(run["id"]) for run in runs},
        "events": {run["id"]: troupe.events(run["id"]) for run in runs},
    }


def save(path, data):
    path.write_bytes(gzip.compress(data, mtime=0))


def make(folder, postgres):
    name = "postgresql" if postgres else "sqlite"
    with tempfile.TemporaryDirectory() as directory, ModelServer() as server:
        troupe = Troupe(Path(directory), server)
        url = postgres and postgres.new_database()
        if url:
            troupe.use_store(url)
        troupe("budget", "set", "team", "10")
        record_finished_runs(troupe, server)
        record_open_runs(troupe, server)
        troupe("stop")
        save(folder / f"{name}.json.gz", json.dumps(view(troupe)).encode())
        troupe.close()
        if url:
            save(folder / "postgresql.sql.gz", postgres.dump(url).encode())
            return
        with contextlib.closing(sqlite3.connect(troupe.home / "journal.db")) as journal:
            journal.execute("PRAGMA wal_checkpoint(TRUNCATE)")
        save(folder / "sqlite.db.gz", (troupe.home / "journal.db").read_bytes())


if __name__ == "__main__":
    target = Path(sys.argv[1])
    target.mkdir()
    make(target, None)
    with contextlib.closing(Postgres()) as database:
        make(target, database)
