"""What the journal stores once, and what it leaves unwritten while a run is running."""

import contextlib
import json
import sqlite3

import pytest
from harness import of_type, wait_for
from model_server import Call, Gate, Reply


def stored_bytes(troupe):
    """SQLite may split a value between pages, so the file itself cannot be searched."""
    with contextlib.closing(sqlite3.connect(troupe.home / "journal.db")) as journal:
        tables = ("records", "chunks", "facts")
        rows = [row for table in tables for row in journal.execute(f"SELECT body FROM {table}")]
    return b"".join(body for (body,) in rows)


@pytest.mark.sqlite
def test_a_batch_stores_its_pipeline_and_each_reply_once(troupe, server):
    instructions = "Answer as a lighthouse keeper would. " * 40
    server.script = lambda request: f"<{request.number}>" + "The lamp is lit. " * 20
    file = troupe.pipeline({"a": {"instructions": instructions}, "b": {}})
    troupe.write("tasks", "one\ntwo\nthree\n")
    results = [json.loads(line) for line in troupe("batch", file, "tasks").out.splitlines()]
    troupe("stop")
    stored = stored_bytes(troupe)
    replies = [turn["text"] for result in results for turn in result["turns"]]
    assert [stored.count(text.encode()) for text in [instructions, *replies]] == [1] * 7

    events = troupe.events(results[-1]["id"])
    assert events[0]["pipeline"]["agents"][0]["instructions"] == instructions
    assert [event["text"] for event in of_type(events, "turn_finished")] == replies[-2:]
    assert of_type(events, "output")[0]["text"] == replies[-1]


@pytest.mark.sqlite
def test_a_tools_arguments_are_stored_once(troupe, server):
    content = "A line of the file. " * 50
    server.script = [Reply(calls=[Call("write_file", {"path": "f", "content": content})]), "Done"]
    troupe.run(troupe.pipeline({"a": {"tools": ["write_file"], "allow": ["write_file"]}}))
    troupe("stop")
    assert stored_bytes(troupe).count(content.encode()) == 1


def test_a_listing_has_the_turns_and_cost_so_far_of_a_running_run(troupe, server):
    gate = Gate()
    server.script = ["First", "Second", Reply("Third", gate=gate)]
    command = troupe.start("run", troupe.pipeline(["a", "b", "c"]), "x")
    wait_for(lambda: len(server.requests) == 3, "the third call")
    (row,) = troupe("ps", "--json").json
    assert (row["status"], row["turns"]) == ("running", 3)
    assert row["cost_usd"] == troupe.show(row["id"])["cost_usd"] > 0
    gate.open()
    command.finish()
