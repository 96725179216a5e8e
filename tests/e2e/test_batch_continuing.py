"""A batch that stops early, is killed, or is run again after an edit."""

import csv
import json
import os
import re
import shlex
import socket
import subprocess
from collections import Counter

import pytest
from harness import WAIT_SECONDS, nanousd, sh, wait_for
from model_server import Call, Gate, HttpError, Reply
from test_attachments import png, sent

TICKETS = int(os.environ.get("TROUPE_TEST_TICKETS", "300"))
SCHEMA = {"type": "object", "required": ["team"], "properties": {"team": {"type": "string"}}}


def tasks(troupe, count):
    return troupe.write("t.txt", "".join(f"t{i}\n" for i in range(count)))


def task_of(request):
    return request.messages[0].text


def last_line(command):
    return command.err.splitlines()[-1]


def next_command(command):
    return last_line(command).partition(": troupe ")[2]


def read_csv(troupe, name):
    with (troupe.workspace / name).open(newline="") as file:
        return list(csv.DictReader(file))


@pytest.mark.parametrize(
    ("error", "cause"),
    [
        (HttpError(401), "key_refused"),
        (HttpError(400, body='{"error": {"message": "API key not valid"}}'), "key_refused"),
        (HttpError(402), "no_credit"),
        (HttpError(404), "no_model"),
        (HttpError(400), "bad_request"),
        (HttpError(503), "provider"),
    ],
)
def test_it_stops_when_all_rows_would_fail_alike(troupe, server, error, cause):
    server.script = lambda request: error
    file = troupe.pipeline(["a"], provider={"patience_s": 0.2})
    stopped = troupe("batch", file, tasks(troupe, 60), "--jobs", 4, status=1)
    assert len(stopped.lines) < 25 and stopped.lines[0]["cause"]["kind"] == cause
    assert f"{60 - len(stopped.lines)} not started" in last_line(stopped)

    server.script = lambda request: "fine"
    rows = troupe(*shlex.split(next_command(stopped))).lines
    assert len(rows) == 60 and rows[0]["id"] == stopped.lines[0]["id"]


def test_it_stops_for_a_server_that_is_not_there(troupe):
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        provider = {"base_url": f"http://127.0.0.1:{unused.getsockname()[1]}/v1", "retries": 0}
        stopped = troupe(
            "batch", troupe.pipeline(["a"], provider=provider), tasks(troupe, 60), status=1
        )
    assert len(stopped.lines) <= 8 and stopped.lines[0]["cause"]["kind"] == "unreachable"


def test_failures_of_single_rows_do_not_stop_it_whatever_they_say(troupe, server):
    server.script = lambda request: "fine" if task_of(request) == "t0" else HttpError(400)
    command = troupe("batch", troupe.pipeline(["a"]), tasks(troupe, 40), "--jobs", 1, status=1)
    assert "(1 done, 39 failed)" in last_line(command)
    file = troupe.pipeline({"a": sh("echo HTTP 401: invalid API key, budget exceeded >&2; exit 1")})
    assert len(troupe("batch", file, tasks(troupe, 30), status=1).lines) == 30


def test_a_spent_budget_stops_it_and_every_outcome_is_named(troupe, server):
    second_row_was_sent = Gate()

    def script(request):
        if task_of(request) != "t1":
            return Reply("word " * 70, gate=second_row_was_sent)
        second_row_was_sent.open()
        return HttpError(400)

    server.script = script
    file = troupe.pipeline({"a": {"max_tokens": 100}})
    arguments = ("batch", file, tasks(troupe, 100), "--out", "r.csv", "--jobs", 2)
    stopped = troupe(*arguments, "--budget", 0.02, status=1)
    counts = Counter(row["status"] for row in read_csv(troupe, "r.csv"))
    assert counts["failed"] == 1 and counts["paused"] in (1, 2) and counts.total() == 100
    assert (
        f"({counts['done']} done, 1 failed, {counts['paused']} paused (budget), "
        f"{counts['not_started']} not started); to continue with a larger --budget: troupe batch "
    ) in last_line(stopped)
    assert "row 2: " in stopped.err and "HTTP 400" in stopped.err and "exceeded" in stopped.err

    _, line = troupe("ps").out.splitlines()
    assert f"{counts['done']} done" in line and "1 failed" in line and "rows of r.csv" in line
    heading, *listed = troupe("ps", "--batch", "r.csv").out.splitlines()
    assert heading.split()[1] == "ROW" and listed[1].split()[1:3] == ["2", "failed"]
    assert len(listed) == 100 - counts["not_started"]
    assert "no batch" in troupe("ps", "--batch", "other", status=1).err


def test_an_unnamed_batch_keeps_its_budget_and_its_odd_arguments(troupe, server):
    server.script = lambda request: "word " * 70
    file = troupe.pipeline({"a": {"max_tokens": 100}})
    options = ("--task", "It's:\n${{ task }} é", "--jobs", 1, "--budget", 0.005)
    stopped = troupe("batch", file, tasks(troupe, 6), *options, status=3)
    shell = {"env": troupe.env, "cwd": troupe.workspace, "timeout": WAIT_SECONDS}
    for budget, status in [("", 3), ("--budget 1", 0)]:
        line = "troupe " + next_command(stopped).replace("--budget 0.005", budget)
        assert subprocess.run(["bash", "-c", line], **shell).returncode == status
    assert [task_of(request) for request in server.requests] == [f"It's:\nt{i} é" for i in range(6)]


def test_an_early_stop_keeps_the_results_of_earlier_attempts(troupe, server):
    server.script = lambda r: HttpError(400) if task_of(r) == "t0" else "fine"
    arguments = ("batch", troupe.pipeline(["a"]), tasks(troupe, 20), "--out", "r.csv", "--jobs", 1)
    troupe(*arguments, "--limit", 15, status=1)
    server.script = lambda request: HttpError(401)
    troupe(*arguments, status=1)
    statuses = [row["status"] for row in read_csv(troupe, "r.csv")]
    assert statuses == ["failed", *["done"] * 14, *["not_started"] * 5]


def test_answers_to_other_instructions_are_not_mixed_in(troupe, server):
    server.script = lambda request: request.system
    arguments = ("batch", "p.json", tasks(troupe, 4), "--name", "n")

    def outputs(*options):
        return [row["output"] for row in troupe(*arguments, *options).lines]

    troupe.pipeline({"a": {"instructions": "old"}})
    outputs("--limit", 2)
    limits = {"max_tokens": 50, "max_steps": 3, "timeout_s": 99}
    troupe.pipeline({"a": {"instructions": "old", **limits}}, budget={"max_usd": 1})
    assert outputs("--limit", 2) == ["old", "old"]
    assert "another model" in troupe(*arguments, "--model", "local/other", status=2).err
    for edit in ({"temperature": 0.5}, {"prompt": "x"}, {"instructions": "new"}):
        troupe.pipeline({"a": {"instructions": "old", **edit}})
        error = troupe(*arguments, status=2).err
        assert "2 of 4 rows" in error and "--redo" in error and "--keep-done" in error
    assert len(server.requests) == 2

    assert outputs("--keep-done") == ["old", "old", "new", "new"]
    for _ in range(2):
        assert outputs("--redo") == ["new"] * 4 and len(server.requests) == 6
    assert len(troupe("ps", "--batch", "n", "--json").json) == 4


def test_a_finished_step_of_an_unfinished_row_counts_as_an_answer(troupe, server):
    server.script = lambda r: HttpError(400) if r.system == "b" else r.system
    arguments = ("batch", "p.json", tasks(troupe, 1), "--name", "n", "--full")
    troupe.pipeline({"a": {"instructions": "old"}, "b": {"instructions": "b"}})
    troupe(*arguments, status=1)
    troupe.pipeline({"a": {"instructions": "new"}, "b": {"instructions": "mended"}})
    troupe(*arguments, status=2)
    (row,) = troupe(*arguments, "--redo").lines
    assert [message["text"] for message in row["conversation"]] == ["t0", "new", "mended"]


def test_a_row_that_failed_its_schema_starts_that_turn_clean(troupe, server):
    server.script = lambda request: "not JSON"
    file = troupe.pipeline({"first": sh("echo ran >> log; cat"), "a": {"output_schema": SCHEMA}})
    arguments = ("batch", file, tasks(troupe, 1), "--name", "n")
    troupe(*arguments, status=1)
    server.script = lambda request: '{"team": "a"}'
    (row,) = troupe(*arguments).lines
    assert server.requests[-1].messages == server.requests[0].messages
    assert troupe.read("log") == "ran\n" and nanousd(row["cost_usd"]) == server.bill


def test_but_it_remembers_a_tool_that_it_called(troupe, server):
    server.script = lambda r: Reply(calls=[Call("pay")]) if len(r.messages) == 1 else "not JSON"
    agent = {"output_schema": SCHEMA, "tools": ["pay"], "allow": ["pay"]}
    file = troupe.pipeline({"a": agent}, tools={"pay": sh("echo paid >> log", description="Pay")})
    for _ in range(2):
        troupe("batch", file, tasks(troupe, 1), "--name", "n", status=1)
    assert troupe.read("log") == "paid\n"


def test_tickets_go_from_csv_to_csv_and_survive_a_kill(troupe, server):
    with (troupe.workspace / "tickets.csv").open("w", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(["Ticket", "Subject", "Body", "Attach"])
        for i in range(TICKETS):
            shot = "" if i % 10 else troupe.write(f"shots/{i}.png", png(i + 1))
            writer.writerow([f"{i:05}", f"S{i}", f'line one,\n"line" {i}', shot])
    gate, half = Gate(), TICKETS // 2

    def subject(request):
        return re.search(r"S\d+", task_of(request))[0]

    server.script = lambda r: Reply(
        json.dumps({"team": subject(r)}), gate=gate if r.number > half else None
    )
    file = troupe.pipeline({"a": {"output_schema": SCHEMA, "max_tokens": 50}})
    task = "${{ inputs.subject }}: ${{ inputs.body }}"
    arguments = ("batch", file, "tickets.csv", "--id", "ticket", "--task", task)
    arguments += ("--out", "results.csv", "--budget", TICKETS / 50)
    troupe.start(*arguments)
    gate.wait_for_arrivals(8, timeout=10 * WAIT_SECONDS)
    troupe.kill_everything()
    assert not (troupe.workspace / "results.csv").exists()
    gate.open()
    troupe(*arguments)

    rows = read_csv(troupe, "results.csv")
    assert [(r["Ticket"], r["Body"], r["status"], r["team"]) for r in rows] == [
        (f"{i:05}", f'line one,\n"line" {i}', "done", f"S{i}") for i in range(TICKETS)
    ]
    # Only the calls that the kill cut off, whose replies nobody got, were made again.
    cut_off = server.requests[half : half + 8]
    answered = server.requests[:half] + server.requests[half + 8 :]
    assert Counter(map(subject, answered)) == Counter(f"S{i}" for i in range(TICKETS))
    assert sum(nanousd(float(r["cost_usd"])) for r in rows) == server.bill - sum(
        request.cost for request in cut_off
    )
    for request in answered:
        i = int(subject(request)[1:])
        assert sent(request) == ([] if i % 10 else [png(i + 1)])
    assert server.bill < nanousd(TICKETS / 50)


def test_a_batch_killed_alone_is_finished_by_the_same_command(troupe, server):
    gate = Gate()
    server.script = lambda r: Reply(task_of(r), gate=gate if r.number > 5 else None)
    arguments = ("batch", troupe.pipeline(["a"]), tasks(troupe, 10), "--out", "r.csv", "--jobs", 1)
    command = troupe.start(*arguments)
    gate.wait_for_arrivals(1)
    command.kill()
    wait_for(lambda: "paused" in troupe("ps").out, "the row to pause")
    gate.open()
    troupe(*arguments)
    assert [row["output"] for row in read_csv(troupe, "r.csv")] == [f"t{i}" for i in range(10)]
    assert len(server.requests) == 11
