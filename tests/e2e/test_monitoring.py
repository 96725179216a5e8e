"""Metrics, traces and the timeline, made from the records of real runs."""

import contextlib
import json
import os
import re
import signal
import subprocess
import threading
from collections import Counter
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest
from fleet import QUICK
from gateway import Gateway
from harness import (
    BUILD,
    ROOT,
    SANITIZED,
    Troupe,
    kill,
    nanousd,
    needs_sandbox,
    of_type,
    sh,
    wait_for,
)
from model_server import Call, Gate, HttpError, ModelServer, Reply
from opentelemetry.proto.collector.trace.v1 import trace_service_pb2 as otlp

DRIVER = BUILD / "tests/unit/telemetry/telemetry-driver"
PROMTOOL = ROOT / "build/promtool/promtool"
NAME = 'a "b" \\ é'
CAPTURE = "OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT"
SECRETS = ["private-task", "private-argument", "private-result", "private-reply", "private-error"]


class Collector(ThreadingHTTPServer):
    """Takes everything once `answers`, of (status, body), has run out. Answers while `awake`."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.env = {"OTEL_EXPORTER_OTLP_ENDPOINT": self.url}
        self.answers, self.requests, self.bodies = [], [], []
        self.awake = threading.Event()
        self.awake.set()

    def take(self):
        spans = []
        while self.bodies:
            message = otlp.ExportTraceServiceRequest.FromString(body := self.bodies.pop(0))
            message.DiscardUnknownFields()
            assert message.ByteSize() == len(body)
            (group,) = message.resource_spans
            self.resource = attributes(group.resource)
            spans += group.scope_spans[0].spans
        return spans


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        self.server.requests.append((self.path, self.headers))
        self.server.awake.wait()
        status, answer = self.server.answers.pop(0) if self.server.answers else (200, b"")
        if status == 200:
            self.server.bodies.append(body)
        with contextlib.suppress(OSError):
            self.send_response(status)
            self.send_header("Content-Length", str(len(answer)))
            self.end_headers()
            self.wfile.write(answer)

    def log_message(self, *_):
        pass


@pytest.fixture
def collector():
    with Collector() as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.awake.set()
        server.shutdown()


def attributes(holder):
    return {
        pair.key: getattr(pair.value, pair.value.WhichOneof("value")) for pair in holder.attributes
    }


class Driver(subprocess.Popen):
    def __init__(self, troupe, *arguments, env=None):
        pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
        command = [DRIVER, *map(str, arguments)]
        super().__init__(command, env=troupe.env | (env or {}), encoding="utf-8", **pipes)
        troupe.started.append(self)
        self.read()

    def read(self):
        self.page = ""
        while (line := self.stdout.readline()) not in ("", "# EOF\n"):
            self.page += line
        lines = [line.rpartition(" ") for line in self.page.splitlines() if line[0] != "#"]
        self.samples = {name: float(value) for name, _, value in lines}
        assert len(self.samples) == len(lines)

    def again(self):
        print(file=self.stdin, flush=True)
        self.read()
        return self

    def total(self, name, label=""):
        pattern = rf"troupe_{name}($|\{{.*{re.escape(label)})"
        return sum(value for key, value in self.samples.items() if re.match(pattern, key))

    def finish(self, status=0):
        self.err = self.communicate(timeout=30)[1]
        assert self.returncode == status, self.err
        return self


def check_with_promtool(page):
    done = subprocess.run(
        [PROMTOOL, "check", "metrics"], input=page, capture_output=True, encoding="utf-8"
    )
    assert (done.returncode, done.stdout + done.stderr) == (0, "")


def check_tree(spans):
    ids = {span.span_id for span in spans}
    assert len(ids) == len(spans) and {len(id) for id in ids} == {8}
    assert [len(id) for id in {span.trace_id for span in spans}] == [16]
    (root,) = [span for span in spans if not span.parent_span_id]
    assert all(span.parent_span_id in ids for span in spans if span is not root)
    assert all(0 < span.start_time_unix_nano <= span.end_time_unix_nano for span in spans)


def timeline(troupe, run):
    """The cells of its two tables."""
    text = troupe("show", run).out.rpartition("\ntimeline · ")[2]
    assert max(map(len, text.splitlines())) <= 80
    rows, totals = text.split("\n\n")[:2]
    return rows.splitlines()[2:], {
        cells[0]: cells[1:] for line in totals.splitlines()[1:] if (cells := re.split("  +", line))
    }


def titles(rows):
    return [re.search(r"s  +([a-z].*?)  +[·█░]", row)[1] for row in rows if "wait for" not in row]


@pytest.fixture(scope="module")
def story(tmp_path_factory):
    """One run with a retry, an approval, a tool, a denial, a failure and a resume."""
    script = [
        HttpError(500, headers={"Retry-After": "0"}),
        Reply(calls=[Call("echo", {"text": "private-argument"}), Call("banned")]),
        "private-reply",
    ]
    with ModelServer(script) as server:
        troupe = Troupe(tmp_path_factory.mktemp("story"), server)
        text = {"type": "object", "properties": {"text": {"type": "string"}}}
        tools = {"echo": sh("echo private-result", parameters=text), "banned": sh("true")}
        agents = {
            "a": {"tools": list(tools), "deny": ["banned"]},
            "b": sh("test -e go || { echo private-error >&2; exit 1; }; echo fine"),
        }
        watcher = troupe.start("watch")  # keeps the broker up
        troupe("budget", "set", "team", "2")
        file = troupe.pipeline(agents, tools=tools, name=NAME, budget={"shared": "team"})
        (request,) = troupe.run(file, "private-task", status=4)["pending"]
        troupe.id = request["run"]
        troupe.waiting = troupe("show", troupe.id).out
        troupe("approve", request["id"])
        wait_for(lambda: troupe.show(troupe.id)["status"] == "failed")
        troupe.write("go", "")
        troupe("resume", troupe.id)
        troupe.history = troupe.events(troupe.id)
        yield troupe
        watcher.kill()
        troupe.close()


def test_metrics_agree_with_the_bill_and_satisfy_promtool(story):
    driver = Driver(story).finish()
    check_with_promtool(driver.page)
    samples, requests = driver.samples, story.server.requests
    assert samples['troupe_runs_started_total{pipeline="a \\"b\\" \\\\ é"}'] == 1
    assert nanousd(driver.total("cost_usd_total")) == story.server.bill > 0
    assert nanousd(samples['troupe_budget_spent_usd{budget="team"}']) == story.server.bill
    assert samples['troupe_budget_max_usd{budget="team"}'] == 2
    assert driver.total("tokens_total") == sum(r.usage.input + r.usage.output for r in requests[1:])
    for name, label, count in [
        ("model_calls_total", '"ok"', 2),
        ("model_calls_total", '"error"', 1),
        ("model_call_duration_seconds_bucket", '"+Inf"', 3),
        ("turns_total", '"done"', 2),
        ("turns_total", 'agent="b",finish="error"', 1),
        ("tool_calls_total", 'tool="banned",outcome="denied"', 1),
        ("tool_duration_seconds_count", "", 1),
        ("runs_finished_total", "", 2),
        ("runs", '"done"', 1),
        ("approvals_total", '"approve"', 1),
    ]:
        assert driver.total(name, label) == count, (name, label)
    asked, answered = (e["time"] for e in story.history if e["type"].startswith("approval_"))
    assert samples["troupe_approval_wait_seconds_sum"] == (answered - asked) / 1000
    for key, count in samples.items():
        if bound := re.fullmatch(r'troupe_approval_wait_seconds_bucket\{le="(.*)"\}', key):
            assert count == (answered - asked <= float(bound[1]) * 1000)
    manual = (ROOT / "docs/monitoring.md").read_text()
    for name in re.findall(r"# TYPE troupe_(\w+)", driver.page):
        assert f"`{name}`" in manual


def test_label_values_are_bounded(story):
    driver = Driver(story, "--copies", 1000, "--distinct").finish()
    check_with_promtool(driver.page)
    assert driver.page.count("\ntroupe_runs_started_total{") == 201
    assert driver.total("runs_started_total", '"(other)"') == 800
    assert driver.total("run_duration_seconds_count") == 1000


def test_a_run_is_one_trace_with_no_content(story, collector):
    env = {
        "OTEL_EXPORTER_OTLP_HEADERS": "x-key = made%20up==, x-team=a",
        "OTEL_RESOURCE_ATTRIBUTES": "service.name=outranked,region=x",
        "OTEL_SERVICE_NAME": "ours",
    }
    Driver(story, env=collector.env | env).finish()
    assert b"private" not in b"".join(collector.bodies)
    spans = [span for span in collector.take() if not span.name.startswith("wait")]
    ((path, headers),) = collector.requests
    assert (path, headers["Content-Type"]) == ("/v1/traces", "application/x-protobuf")
    assert (headers["x-key"], headers["x-team"]) == ("made up==", "a")
    assert collector.resource == {"service.name": "ours", "region": "x"}
    check_tree(spans)
    names = {span.span_id: span.name for span in spans}
    root = f"invoke_workflow {NAME}"
    assert [(s.name, names.get(s.parent_span_id), s.status.code) for s in spans] == [
        ("chat m", "invoke_agent a", 2),
        ("chat m", "invoke_agent a", 0),
        ("approval echo", "invoke_agent a", 0),
        ("execute_tool echo", "invoke_agent a", 0),
        ("execute_tool banned", "invoke_agent a", 2),
        ("chat m", "invoke_agent a", 0),
        ("invoke_agent a", root, 0),
        ("invoke_agent b", root, 2),
        (root, None, 2),
        ("invoke_agent b", root, 0),
        ("invoke_workflow (resumed)", root, 0),
    ]
    chat, billed = attributes(spans[1]), story.server.requests[1]
    assert spans[1].kind == spans[1].SPAN_KIND_CLIENT
    assert (chat["gen_ai.operation.name"], chat["gen_ai.provider.name"]) == ("chat", "lab")
    assert chat["gen_ai.usage.input_tokens"] == billed.usage.input
    assert chat["gen_ai.response.finish_reasons"].values[0].string_value == "tool_call"
    assert nanousd(chat["troupe.cost_usd"]) == billed.cost
    assert spans[8].start_time_unix_nano == story.history[0]["time"] * 10**6


def test_a_summary_has_a_span_of_its_own_name(troupe, server, collector):
    step = Reply("word " * 400, calls=[Call("list_files")])
    server.script = [step, step, HttpError(400, code="context_length_exceeded"), "Notes", "Done"]
    watcher = troupe.start("watch")  # keeps the broker up
    troupe.run(troupe.pipeline({"a": {"tools": ["list_files"]}}))
    Driver(troupe, env=collector.env).finish()
    watcher.kill()
    (span,) = [span for span in collector.take() if "troupe.call.purpose" in attributes(span)]
    assert (span.name, attributes(span)["troupe.call.purpose"]) == ("summary m", "summary")


def test_content_is_sent_on_request_to_the_endpoint_for_traces(story, collector):
    own = {"OTEL_EXPORTER_OTLP_TRACES_ENDPOINT": collector.url + "/as/is", CAPTURE: "true"}
    Driver(story, env=collector.env | own).finish()
    assert all(secret.encode() in b"".join(collector.bodies) for secret in SECRETS)
    assert collector.requests[0][0] == "/as/is"
    last = [attributes(span) for span in collector.take() if span.name == "chat m"][-1]
    parts = [{"type": "text", "content": "private-reply"}]
    assert json.loads(last["gen_ai.output.messages"]) == [
        {"role": "assistant", "parts": parts, "finish_reason": "stop"}
    ]
    assert collector.resource == {"service.name": "troupe"}


def test_traces_can_be_off_and_bad_settings_are_named(story, collector):
    for env in [{"OTEL_EXPORTER_OTLP_ENDPOINT": ""}, {"OTEL_SDK_DISABLED": "TRUE"}]:
        assert Driver(story, env=collector.env | env).finish().total("spans_queued") == 0
    for suffix, value in [
        ("ENDPOINT", "made-up:4318"),
        ("HEADERS", "x=made-up%0d%0ay: z"),
        ("PROTOCOL", "grpc"),
        ("TIMEOUT", "5s"),
    ]:
        name = f"OTEL_EXPORTER_OTLP_{suffix}"
        err = Driver(story, env=collector.env | {name: value}).finish(1).err
        assert name in err and "made-up" not in err
    assert not collector.requests


def test_a_restart_breaks_no_trace(story, collector):
    def spans_of(*parts):
        for arguments in parts:
            Driver(story, *arguments, env=collector.env).finish()
        return [span for span in collector.take() if not span.name.startswith("wait")]

    whole = spans_of([])
    for kind in ["call_reserved", "approval_requested", "tool_started"]:
        seq = of_type(story.history, kind)[0]["seq"]
        assert spans_of(["--until", seq], ["--after", seq, "--recall"]) == whole
        blind = spans_of(["--until", seq], ["--after", seq])
        check_tree(blind)
        assert [span.span_id for span in blind] == [span.span_id for span in whole]
        assert attributes(blind[8])["troupe.start_unseen"]


def test_a_collectors_answers_are_heeded(story, collector):
    partly = otlp.ExportTraceServiceResponse(partial_success={"rejected_spans": 2})
    env = collector.env | {"OTEL_BSP_SCHEDULE_DELAY": "200"}
    collector.answers = [(503, b""), (200, partly.SerializeToString())]
    driver = Driver(story, env=env)
    wait_for(lambda: driver.again().total("spans_queued") == 0)
    count = len(collector.take())
    assert driver.finish().total("spans_sent_total") == count - 2
    assert driver.total("spans_dropped_total", "rejected") == 2 and driver.err.count("503") == 1
    collector.answers = [(400, b"no")]
    driver = Driver(story, env=env)
    wait_for(lambda: driver.again().total("spans_queued") == 0)
    assert driver.finish().total("spans_dropped_total", "rejected") == count - len(collector.take())
    assert driver.total("spans_dropped_total") > 0


def test_memory_is_bounded_with_many_open_runs_and_a_silent_collector(story, collector):
    collector.awake.clear()
    copies, last = 50_000, of_type(story.history, "model_call")[0]["seq"]
    driver = Driver(story, "--copies", copies, "--until", last, env=collector.env)
    peak_kib = re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{driver.pid}/status").read_text())[1]
    assert int(peak_kib) < 80_000 or SANITIZED
    overflowed = driver.total("spans_dropped_total", "overflowed")
    assert overflowed > 0 and driver.total("spans_dropped_total", "forgotten") > 0
    assert overflowed + driver.total("spans_queued") == copies == driver.total("model_calls_total")
    assert f"{copies - overflowed:.0f} spans were not sent" in driver.finish().err


@pytest.mark.parametrize("verb", ["run", "send"])
def test_the_timeline_tells_an_interrupted_call_from_a_failed_one(troupe, server, verb):
    gate = Gate()
    server.script = [HttpError(500), Reply("Never", gate=gate)]
    command = troupe.start(verb, troupe.pipeline(["a"]), "t")
    gate.wait_for_arrivals()
    run = troupe.only_run()
    troupe("interrupt", run)
    command.finish(130)
    outcomes = re.findall(r"model m \((\w+)\)", troupe("show", run).out)
    # An actor that is too slow to stop is killed, and its call is then lost.
    assert outcomes in (["error", "interrupted"], ["error", "lost"])


def test_the_timeline_of_a_run(story):
    rows, totals = timeline(story, story.id)
    assert titles(rows) == [
        "turn a",
        "model m (error)",
        "model m",
        "approval echo",
        "tool echo",
        "tool banned (denied)",
        "model m",
        "turn b (error)",
        "turn b",
    ]
    assert totals["turn a"][-2:] == totals["model m"][-2:] and totals["model m"][0] == "3"
    assert float(totals["turn a"][-1][1:]) == pytest.approx(story.server.bill / 1e9, rel=0.06)
    assert "approval echo (open)" in story.waiting


def test_a_long_timeline_keeps_its_slowest_turn_and_all_its_money(troupe, server):
    slow = "s" * 60
    agents = {f"a{n}": {} for n in range(30)}
    agents |= {slow: sh("sleep 0.5; echo x")} | {f"b{n}": {} for n in range(30)}
    rows, totals = timeline(troupe, troupe.run(troupe.pipeline(agents))["id"])
    assert len(rows) <= 50 and len(totals) <= 22 and any("turn sss" in row for row in rows)
    skipped = [int(found[1]) for row in rows if (found := re.search(r"… (\d+) more", row))]
    assert sum(skipped) + len(rows) - len(skipped) >= 121
    assert sum(int(cells[0]) for title, cells in totals.items() if "turn" in title) == 61
    tokens = sum(request.usage.input + request.usage.output for request in server.requests)
    assert totals["model m"][::2] == ["60", str(tokens)]


def test_a_lost_call_that_is_reported_late_counts_once(troupe, server, collector):
    gate = Gate()
    server.script = [Reply("Late", gate=gate)]
    run = troupe("run", troupe.pipeline(["a"]), "x", "--detach", env=QUICK).out.strip()
    gate.wait_for_arrivals()
    troupe.start("watch")  # keeps the broker up
    worker = troupe.status()["workers"][0]["pid"]
    busy = Driver(troupe).finish()
    os.kill(worker, signal.SIGSTOP)
    wait_for(lambda: troupe.show(run)["reason"] == "no_worker")
    unconfirmed = troupe.show(run)["unconfirmed_usd"]
    assert Driver(troupe).finish().total("unconfirmed_usd") == unconfirmed > 0
    assert "≤$" in timeline(troupe, run)[1]["model m"][-1]
    gate.open()
    wait_for(lambda: troupe.show(run)["unconfirmed_usd"] == 0)
    kill(worker)
    troupe("resume", run)

    assert busy.total("worker_busy_slots") == busy.total("actors", '"busy"') == 1
    driver = Driver(troupe, env=collector.env).finish()
    assert driver.total("model_calls_total") == 1 and driver.total("unconfirmed_usd") == 0
    assert nanousd(driver.total("cost_usd_total")) == server.bill
    check_tree(spans := collector.take())
    names = Counter(span.name for span in spans)
    assert names["chat m"] == names["late_report m"] == 1
    assert sum(nanousd(attributes(s).get("troupe.cost_usd", 0)) for s in spans) == server.bill
    rows, totals = timeline(troupe, run)
    assert titles(rows) == ["turn a", "model m (late)"] and totals["model m"][-1][0] == "$"


@needs_sandbox
def test_a_job_is_a_span_of_the_turn_that_started_it(troupe, server, collector):
    job = Call("run_background", {"command": "sleep 0.4; exit 3"})
    server.script = lambda request: Reply(calls=[job]) if len(request.messages) == 1 else "Seen"
    agent = {"tools": ["run_background"], "allow": ["run_background"]}
    troupe.start("watch")  # keeps the broker up
    run = troupe.run(troupe.pipeline({"a": agent}))["id"]
    assert Driver(troupe, env=collector.env).finish().total("job_duration_seconds_sum") >= 0.4
    check_tree(spans := collector.take())
    (span,) = [span for span in spans if span.name == "job job-1"]
    assert span.parent_span_id == next(s.span_id for s in spans if s.name == "invoke_agent a")
    assert attributes(span)["process.exit.code"] == 3
    assert "job-1 (failed)" in titles(timeline(troupe, run)[0])


def test_the_gateway_serves_metrics_and_sends_the_trace_of_a_run_under_way(
    troupe, server, collector
):
    troupe("budget", "set", "team", "1")
    file = troupe.pipeline(["a", "b"], approve=["a"], budget={"shared": "team"})
    result = troupe.run(file, status=4)
    with Gateway(troupe, env=collector.env) as web:
        web.post(f"/api/approvals/{result['pending'][0]['id']}", {"verdict": "approve"})
        wait_for(lambda: web.get("/api/runs?status=done")["total"], "the run to be done")
        page = web.request("GET", "/metrics", token=web.token("prometheus", "observer")).text
    check_with_promtool(page)
    samples = dict(line.rsplit(" ", 1) for line in page.splitlines() if line[0] != "#")
    assert samples["troupe_broker_up"] == samples['troupe_runs{status="done"}'] == "1"
    assert samples['troupe_approvals_total{verdict="approve"}'] == "1"
    assert nanousd(float(samples['troupe_budget_spent_usd{budget="team"}'])) == server.bill
    spans = collector.take()
    check_tree(spans)
    names = ["approval reply", "chat m", "invoke_agent b", "invoke_workflow p"]
    assert sorted(span.name for span in spans if not span.name.startswith("wait")) == names
    assert not any("troupe.start_unseen" in attributes(span) for span in spans)
