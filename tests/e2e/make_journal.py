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

from fleet import Postgres, rows
from gateway import Gateway
from harness import Troupe, sh, wait_for
from model_server import Call, HttpError, ModelServer, Reply
from test_attachments import png
from test_isolated import isolated, make_project

# Open runs are finished on other machines, so they work in a folder that every machine has.
ANYWHERE = ("--workspace", "/usr/share")
# Enough for a checkpoint.
LONG_TURNS = 50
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


def record_composed_runs(troupe, server):
    """A handoff, a sub-pipeline, a fallback, a picture, and isolated work."""
    make_project(troupe)
    troupe.pipeline({"inner": sh("cat")}, file="sub.json")
    agents = {
        "desk": {"handoffs": ["expert"]},
        "expert": {"fallback": ["lab/spare"]},
        "sub": {"pipeline": "./sub.json"},
        "coder": {"preset": "coder", "allow": ["*"]},
    }
    steps = ["desk", "sub", isolated("draft", "coder"), {"apply": "draft"}]
    server.script = [
        Reply(calls=[Call("transfer_to_expert")]),
        HttpError(404, "No such model", "model_not_found"),
        "Advice",
        Reply(calls=[Call("write_file", {"path": "new.txt", "content": "kept in a blob\n"})]),
        "Written",
    ]
    prices = {name: {"input": 3, "output": 15} for name in ("lab/m", "lab/spare")}
    file = troupe.pipeline(agents, steps=steps, name="composed", prices=prices)
    troupe.run(file, "Look", "--attach", troupe.write("picture.png", png()))

    agents = {"bad": sh("false"), "good": sh("echo good")}
    steps = [{"parallel": ["bad", "good"]}]
    file = troupe.pipeline(agents, steps=steps, name="failing", approve=["good"])
    (request,) = troupe.run(file, status=4)["pending"]
    troupe.wait_for_event("run_failing", request["run"])
    troupe("cancel", request["run"])


def record_compaction(troupe, server):
    def model(request):
        if "working notes" in request.system:
            return "Notes"
        if len(server.requests) > last:
            return "Done"
        page = Call("page", {"number": len(server.requests)})
        return Reply("Thinking. " * 150, calls=[page])

    last, server.script = len(server.requests) + 10, model
    agent = {"tools": ["page"], "allow": ["*"], "context_tokens": 2500, "max_tokens": 600}
    tools = {"page": sh("cat; seq 2000", parameters={"type": "object"})}
    troupe.run(troupe.pipeline({"a": agent}, tools=tools, name="compacted"))


def record_facts(troupe):
    """An eval's scores, and a schedule."""
    cases = troupe.write("cases.csv", "task,expect_output\nyes,yes\nno,yes\n")
    troupe("eval", troupe.pipeline({"a": sh("cat")}, name="scored"), cases, "--name", "scores")
    schedule = {"schedule": {"cron": "@yearly", "task": "tick"}}
    file = troupe.pipeline({"a": sh("cat")}, name="yearly", triggers=schedule)
    with Gateway(troupe, file, command="serve"):
        wait_for(lambda: troupe("schedules", "--json").json)


def record_scripted_open_runs(troupe):
    """A script travels with its run, so these can be finished with no model server."""

    def scripted(name, agents, replies, **keys):
        troupe.write("replies.json", json.dumps(replies))
        return troupe.pipeline(agents, name=name, model="script/replies.json", **keys)

    def calls(tool, **arguments):
        return {"calls": [{"tool": tool, "arguments": arguments}]}

    agents = {
        "lead": {"delegates": ["helper"]},
        "helper": {"description": "Asks", "tools": ["ask_user"]},
    }
    replies = {
        "lead": [calls("helper", task="Find out"), "It is settled"],
        "helper": [calls("ask_user", question="Which colour?"), "Found out"],
    }
    troupe.run(scripted("asking", agents, replies), "Decide", *ANYWHERE, status=4)

    replies = {"a": [f"reply {number}" for number in range(LONG_TURNS + 1)]}
    file = scripted("long", {"a": {"keep_turns": 2}}, replies)
    troupe("chat", file, *ANYWHERE, stdin="".join(f"p{number}\n" for number in range(LONG_TURNS)))

    file = scripted("row", ["a", "b"], {"a": ["First"], "b": ["Second"]}, approve=["a", "b"])
    batch = ["batch", file, rows(troupe, 2), "--name", "rows", "--jobs", 1, *ANYWHERE]
    first, second = troupe(*batch, status=4).lines
    # The second row is left out when the batch gets a budget, and joins that at its next call.
    troupe("cancel", first["id"])
    batch[2] = rows(troupe, 1)
    troupe(*batch, "--budget", 1, status=None)
    troupe("approve", second["pending"][0]["id"])
    troupe("resume", second["id"], status=4)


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
        record_composed_runs(troupe, server)
        record_compaction(troupe, server)
        record_facts(troupe)
        record_open_runs(troupe, server)
        record_scripted_open_runs(troupe)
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
