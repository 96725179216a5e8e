"""Batches and evals from Python."""

import asyncio

import pytest
import troupe as sdk
from harness import nanousd, wait_for
from model_server import Gate, HttpError, Reply
from test_attachments import png, sent
from test_python_sdk import client, lab, python, schema  # noqa: F401

# ruff: noqa: F811


def test_a_batch_of_dicts_on_a_built_pipeline(troupe, server, client):
    server.script = lambda request: '{"n": "[1]"}'
    pipeline = lab(server, a=sdk.agent(output_schema=schema(n={"type": "string"}))).build()
    shot = troupe.write("a.png", png())
    rows = ({"key": f"0{i}", "body": f"b{i}", "attach": [shot]} for i in range(3))
    batch = client.batch(
        pipeline, rows, id="key", task="<${{ inputs.body }}>", limit=2, out="r.csv"
    )
    assert batch.ok and troupe.read("r.csv").count("done") == 2
    assert [(row.id, row.input["body"], row.result.data) for row in batch.rows] == [
        ("00", "b0", {"n": "[1]"}),
        ("01", "b1", {"n": "[1]"}),
    ]
    assert sum(nanousd(row.result.cost_usd) for row in batch.rows) == server.bill
    assert sent(server.requests[0]) == [png()]


def test_a_stopped_batch_is_continued_by_its_name(troupe, server, client):
    server.script = ["one", HttpError(401), "two", "three"]
    pipeline = lab(server, a=sdk.agent()).build()
    stopped = client.batch(pipeline, ["a", "b", "c"], jobs=1)
    assert not stopped.ok and stopped.rows[1].result.cause.kind == "key_refused"
    assert stopped.messages[-1] == "2 of 3 rows are not done (1 done, 1 failed, 1 not started)"
    seen = []
    again = client.batch(pipeline, ["a", "b", "c"], jobs=1, name=stopped.name, on_row=seen.append)
    assert again.ok and [row.result.output for row in seen] == ["one", "two", "three"]


def test_cancelling_an_async_batch_pauses_it(troupe, server, client):
    gate = Gate()
    server.script = lambda request: Reply("x", gate=gate if request.number > 1 else None)

    async def main():
        first_row = asyncio.Event()

        async def on_row(row):
            first_row.set()

        async with sdk.AsyncClient() as other:
            rows = ["a", "b", "c"]
            batch = asyncio.create_task(other.batch("p.json", rows, jobs=1, on_row=on_row))
            await first_row.wait()
            await asyncio.to_thread(gate.wait_for_arrivals, 1)
            batch.cancel()
            with pytest.raises(asyncio.CancelledError):
                await batch

    troupe.pipeline(["a"])
    asyncio.run(main())
    assert [(run.batch_row, run.reason) for run in client.runs()] == [("2", "interrupted")]


def test_bad_rows_raise(troupe, server, client):
    with pytest.raises(sdk.InvalidRequest, match=r"rows:2: the task is empty.*\nrows:3: "):
        client.batch(troupe.pipeline(["a"]), ["a", " ", {"task": 5}])
    assert server.requests == []


def test_an_eval(troupe, server, client):
    server.script = lambda request: request.system
    yes, no = (lab(server, a=sdk.agent(word)).name(word).build() for word in ("yes", "no"))
    cases = troupe.write("c.csv", "id;task;expect_output\n1;a;yes\n2;b;yes\n3;c;no\n")
    report = client.eval(yes, cases, against=no, min_pass=0.5)
    assert [(v.name, v.passed, v.total) for v in report.variants] == [("yes", 2, 3), ("no", 1, 3)]
    assert not report.ok and "under --min-pass" in report.messages[-1]
    assert (report.cases[2].id, report.cases[2].variants[0].passed) == ("3", 0)


def test_an_eval_stops_when_its_python_process_dies(troupe, server):
    gate = Gate()
    server.script = lambda request: Reply("x", gate=gate)
    troupe.pipeline(["a"])
    cases = "[{'task': str(i), 'expect_output': 'x'} for i in range(9)]"
    script = python(troupe, "-c", f"import troupe; troupe.Client().eval('p.json', {cases}, jobs=1)")
    gate.wait_for_arrivals(1)
    script.kill()
    wait_for(lambda: "paused" in troupe("ps").out, "the run to pause")
    assert len(server.requests) == 1


def test_a_request_is_answered_by_its_id(troupe, client):
    file = troupe.pipeline({"a": {"command": ["cat"]}}, approve=["a"])
    (row,) = client.batch(file, ["x"]).rows
    with pytest.raises(sdk.Refused, match="there is no request 'nope'"):
        client.respond("nope", "approve")
    assert client.respond(row.result.pending[0].id, "approve").wait().status == "done"
