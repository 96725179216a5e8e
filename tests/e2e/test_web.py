"""The gateway: its API, who may use it, and its events."""

import contextlib
import json
import os
import re
import signal
import socket
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import openapi_spec_validator
import pytest
from fleet import Fleet, free_ports
from gateway import OPENAPI, OPERATIONS, OWNER, SERVING, Gateway
from harness import ROOT, SANITIZED, kill, nanousd, of_type, sh, wait_for
from model_server import Call, Gate, Reply

NO_SUCH_ID = "0123456789abcdef"
ROLES = ["observer", "approver", "operator"]
HELD = sh("touch started; until [ -e go ]; do sleep 0.02; done; echo ok", idempotent=True)
TEXT = {"type": "object", "properties": {"text": {"type": "string"}}, "required": ["text"]}


@pytest.fixture
def web(troupe):
    with Gateway(troupe) as gateway:
        yield gateway


def listed(web, query, total):
    """The list follows the journal by a moment."""

    def found():
        page = web.get(f"/api/runs?{query}")
        return page["complete"] and page["total"] == total and page

    return wait_for(found, f"{total} runs for {query}")


def answers(troupe, run):
    return of_type(troupe.events(run), "approval_answered")


@pytest.mark.usefixtures("same_day")
def test_every_route_is_as_the_openapi_file_says(troupe, server, web):
    openapi_spec_validator.validate(OPENAPI)
    source = (ROOT / "actors/web/server/routes.c").read_text()
    served = re.findall(r'{"([A-Z]+)", "([^"]+)", PEER_(\w+),\s+\w+(,\s+CALLERS)?', source)
    assert {(method, path, role, bool(callers)) for method, path, role, callers in served} == {
        (*route, op.get("x-role", "owner").upper(), "x-callers" in op)
        for route, op in OPERATIONS.items()
    }
    assert web.get("/api/openapi.json") == OPENAPI
    assert web.get("/api/me")["name"] == "owner"

    web.request("PUT", "/api/budgets/team", {"max_usd": 1, "warn_usd": 0.5, "per": "day"})
    team = web.request("PUT", "/api/budgets/team", {"max_usd": 2}).json
    assert (team["max_usd"], team["warn_usd"], team["per"]) == (2, 0.5, "day")
    agents = {"held": HELD, "writer": {}}
    file = troupe.pipeline(agents, approve=["writer"], budget={"shared": "team"})
    run = web.submit(file.name)
    wait_for(lambda: (troupe.workspace / "started").exists())
    assert [actor["run"] for actor in web.get("/api/status")["actors"]] == [run]
    web.post(f"/api/runs/{run}/interrupt", status=202)
    assert web.wait(run, "paused")["reason"] == "interrupted"
    troupe.write("go", "")
    web.post(f"/api/runs/{run}/resume", {"budget_usd": 1}, status=202)
    (request,) = web.wait(run, "waiting")["pending"]
    listed(web, "status=waiting", 1)
    request |= {"name": "p", "task": "the task", "run_status": "waiting"}
    assert web.get("/api/approvals") == {"approvals": [request], "next": None}
    assert request["url"] == f"{web.url}/approvals/{request['id']}"
    path = f"/api/approvals/{request['id']}"
    assert web.get(path) == {**request, "state": "open", "answer": None}
    web.post(path, {"verdict": "approve"})
    assert web.wait(run, "done") == troupe.show(run)
    assert web.stream(f"run={run}").until("run_finished") == troupe.events(run)
    assert "already ended" in web.post(f"/api/runs/{run}/cancel", status=409)["error"]

    assert listed(web, "status=done", 1)["runs"] == troupe("ps", "--all", "--json").json
    assert nanousd(web.get("/api/budgets")["budgets"][0]["spent_usd"]) == server.bill > 0
    spend = web.get("/api/spend?per=day&count=2")
    assert sum(nanousd(period["cost_usd"]) for period in spend["periods"]) == server.bill
    assert [(p["name"], nanousd(p["cost_usd"])) for p in spend["pipelines"]] == [("p", server.bill)]
    web.request("GET", "/metrics")

    other = web.submit(file)
    (request,) = web.wait(other, "waiting")["pending"]
    web.post(f"/api/runs/{other}/cancel", status=202)
    web.wait(other, "cancelled")
    assert web.get(f"/api/approvals/{request['id']}")["state"] == "void"

    subprocess.run(["git", "init", "-q"], cwd=troupe.workspace, env=troupe.env, check=True)
    steps = [{"isolated": {"name": "one", "steps": ["a"]}}]
    attempt = web.submit(troupe.pipeline({"a": sh("echo new >file")}, steps=steps))
    web.wait(attempt, "done")
    assert web.request("GET", f"/api/runs/{attempt}/diff").text.endswith("+new\n")
    assert web.get("/api/schedules") == {"schedules": []}
    assert web.get(f"/api/runs/{other}/story")["nodes"][0]["kind"] == "run"
    assert json.loads(web.get(f"/api/runs/{other}/request")["body"])["model"] == "m"
    assert web.get("/api/scores?batch=none") == {"scores": None}
    assert web.succeeded == set(OPERATIONS) - SERVING


def test_each_route_takes_a_token_of_its_role(web):
    tokens = {role: web.token(f"an-{role}", role) for role in ROLES}
    forged = "an-operator." + tokens["observer"].partition(".")[2]
    caller = web.token("a-caller", "caller")
    for (method, template), operation in OPERATIONS.items():
        if operation.get("security") == []:
            continue
        path = template.format(id=NO_SUCH_ID, name="team")
        status = web.request(method, path, token=caller, status=None).status
        is_open = "x-callers" in operation and path != "/api/events"
        assert status in ((200, 400, 404, 422) if is_open else (403,)), (method, path)
        for token in [None, OWNER[:-1], tokens["operator"] + "0", forged, "owner.", "../locks.0"]:
            response = web.request(method, path, token=token, status=401)
            assert response.headers["WWW-Authenticate"] == "Bearer"
        web.request(method, f"{path}?token={OWNER}&access_token={OWNER}", token=None, status=401)
        for role, token in tokens.items():
            status = web.request(method, path, token=token, status=None).status
            is_allowed = ROLES.index(role) >= ROLES.index(operation["x-role"])
            assert status in ((200, 400, 404, 422) if is_allowed else (403,)), (method, path, role)


def test_tokens_are_stored_hashed_and_can_be_revoked(troupe):
    with Gateway(troupe, env={"TROUPE_WEB_TOKEN": None}) as web:
        owner = re.fullmatch(r"http://127.0.0.1:\d+/#token=([0-9a-f]{64})", web.printed)[1]
        token = web.token("on.call@ops", "approver")
        assert web.get("/api/me", token=owner)["role"] == "operator"
        assert web.get("/api/me", token=token)["name"] == "on.call@ops"
        assert (
            "already" in troupe("tokens", "add", "on.call@ops", "--role", "observer", status=1).err
        )
        for name, role in [("../up", "observer"), ("owner", "observer"), ("x", "worker")]:
            troupe("tokens", "add", name, "--role", role, status=2)
        (row,) = troupe("tokens", "list", "--json").json
        assert (row["name"], row["role"]) == ("on.call@ops", "approver")
        stored = b"".join(path.read_bytes() for path in troupe.home.rglob("*") if path.is_file())
        stream = web.stream(token=token)
        troupe("tokens", "revoke", "on.call@ops")
        web.get("/api/me", token=token, status=401)
        assert list(stream) == []
        troupe("tokens", "revoke", "on.call@ops", status=1)
    for secret in (owner, token.rpartition(".")[2]):
        assert secret.encode() not in stored and secret not in web.process.err


def test_a_token_that_is_revoked_between_head_and_body_does_nothing(troupe, web):
    token, body = web.token("leaver", "operator"), b'{"max_usd": 5}'
    head = (
        f"PUT /api/budgets/team HTTP/1.1\r\nHost: 127.0.0.1:{web.port}\r\n"
        f"Authorization: Bearer {token}\r\nExpect: 100-continue\r\n"
        f"Content-Length: {len(body)}\r\n\r\n"
    )
    with socket.create_connection(("127.0.0.1", web.port), 10) as peer, peer.makefile("rb") as said:
        peer.sendall(head.encode())
        assert (said.readline().split()[1], said.readline()) == (b"100", b"\r\n")
        troupe("tokens", "revoke", "leaver")
        peer.sendall(body)
        assert said.readline().split()[1] == b"401"
    assert "team" not in json.dumps(web.get("/api/budgets"))


def test_the_owners_token_is_not_printed_or_given_to_runs(troupe, web):
    assert web.printed == f"{web.url}/"
    probe = sh('echo "${TROUPE_WEB_TOKEN:-unset}"', env=["TROUPE_WEB_TOKEN"])
    assert web.wait(web.submit(troupe.pipeline({"a": probe})), "done")["output"].strip() == "unset"


def test_host_and_origin(troupe):
    port = free_ports()
    public = "https://troupe.example"
    with Gateway(troupe, "--listen", f"127.0.0.1:{port}", "--public-url", f"{public}/") as web:
        assert web.url == public
        web.port = port
        for status, host, origin in [
            (200, f"localhost:{port}", f"http://localhost:{port}"),
            (200, "[::1]:9000", "http://[::1]:9000"),
            (200, "troupe.example", public),
            (200, f"127.0.0.1:{port}", public),
            (403, "troupe.example", "http://troupe.example"),
            (403, f"other.example:{port}", None),
            (403, f"localhost.other.example:{port}", None),
            (403, f"localhost@other.example:{port}", None),
            (403, f"localhost:{port}", f"http://localhost:{port + 1}"),
            (403, f"localhost:{port}", "null"),
            (403, "troupe.example", f"{public}.other.example"),
        ]:
            headers = {"Host": host, **({"Origin": origin} if origin else {})}
            for path in ("/", "/api/runs"):
                response = web.request("GET", path, headers=headers, status=status)
                assert "Access-Control-Allow-Origin" not in response.headers
        assert "in use" in troupe("web", "--listen", f"127.0.0.1:{port}", status=1).err
    troupe("web", "--listen", "127.0.0.1", status=2)
    troupe("web", "--public-url", f"{public}/path", status=2)


def test_the_dashboard_is_built_in_and_every_response_has_the_policy(web):
    folder = ROOT / "actors/web/dashboard"
    responses = [web.request("GET", "/api/runs"), web.request("GET", "/api/nothing", status=404)]
    for path in ("/", "/workers", f"/runs/{NO_SUCH_ID}", f"/approvals/{NO_SUCH_ID}"):
        responses.append(web.request("GET", path, token=None))
        assert responses[-1].text == (folder / "index.html").read_text()
    for file in folder.glob("*.js"):
        responses.append(web.request("GET", f"/dashboard/{file.name}", token=None))
        assert responses[-1].text == file.read_text()
    for path in ("/dashboard/../openapi.json", "/dashboard/tsconfig.json", "/openapi.json"):
        responses.append(web.request("GET", path, token=None, status=401))
    for response in responses:
        policy = response.headers["Content-Security-Policy"]
        assert {"default-src 'none'", "img-src 'self'", "frame-ancestors 'none'"} < set(
            policy.split("; ")
        )
        assert "unsafe" not in policy and response.headers["Referrer-Policy"] == "no-referrer"
        assert response.headers["X-Content-Type-Options"] == "nosniff"


def test_bad_requests(troupe, web):
    file = str(troupe.pipeline(["a"]))
    os.mkfifo(troupe.workspace / "pipe")
    keyless = {"model": "anthropic/claude-sonnet-4-5", "agents": {"a": {}}}
    malformed = [
        (b"{", "JSON object"),
        (b"[]", "JSON object"),
        (b'{"task": "\xff"}', "JSON object"),
        ({"file": file, "task": "t", "budgte": 1}, "budgte"),
        ({"file": file, "task": "t", "budget_usd": -1}, "dollars"),
        ({"task": "t"}, "either"),
    ]
    unusable = [
        ({"file": file}, "task"),
        ({"file": file, "task": " "}, "empty"),
        ({"file": file, "task": "t", "id": "1"}, "16 hexadecimal"),
        ({"file": "pipe", "task": "t"}, "not a file"),
        ({"pipeline": {"agnets": {}}, "task": "t"}, "pipeline:1: "),
        ({"pipeline": keyless, "task": "t"}, "ANTHROPIC_API_KEY is not set"),
    ]
    for status, cases in [(400, malformed), (422, unusable)]:
        for body, words in cases:
            assert words in web.post("/api/runs", body, status=status)["error"]
    web.request("PUT", "/api/budgets/team%00mate", {"max_usd": 1}, status=422)
    assert web.get("/api/budgets")["budgets"] == []
    web.post("/api/runs", b"", headers={"Content-Length": str(106 << 20)}, status=413)
    for query in ("runs?limit=0", "runs?status=%ff", "spend?count=367", "events?after=-1"):
        web.get(f"/api/{query}", status=400)
    for path in (f"runs/{NO_SUCH_ID}", "runs/%ff", f"approvals/{NO_SUCH_ID}", "events?run=1"):
        web.get(f"/api/{path}", status=404)
    assert web.request("DELETE", "/api/runs", status=405).headers["Allow"] == "GET, POST"
    assert listed(web, "q=%ff%00", 0) and troupe("ps", "--all", "--json").json == []


def test_an_inline_pipeline_can_be_submitted_twice_and_a_long_result_comes_whole(troupe, web):
    loud = sh("echo >> turns; head -c 200000 /dev/zero | tr '\\0' x")
    body = {"id": NO_SUCH_ID, "task": "t", "pipeline": {"agents": dict.fromkeys("abc", loud)}}
    for _ in range(2):
        assert web.post("/api/runs", body, status=201)["id"] == NO_SUCH_ID
    result = web.wait(NO_SUCH_ID, "done")
    assert result == troupe.show(NO_SUCH_ID) and troupe.read("turns") == "\n" * 3
    brief = web.get(f"/api/runs/{NO_SUCH_ID}?detail=brief")
    assert brief == {**result, "conversation": []}


def test_search_filters_and_pages(troupe):
    file = troupe.pipeline({"a": sh("grep -v 7")}, name="tickets")
    troupe("batch", file, "-", stdin="".join(f"Größe {n}\n" for n in range(20)), status=1)
    with Gateway(troupe) as web:
        assert listed(web, "", 20)["counts"]["failed"] == 2
        newest = troupe.run(troupe.pipeline({"a": sh("cat")}, name="other"))["id"]
        assert listed(web, "status=done", 19)["runs"][0]["id"] == newest
        page = listed(web, "q=GR%C3%96SSE+ticket&status=failed,paused", 2)
        assert {row["task"] for row in page["runs"]} == {"Größe 7", "Größe 17"}
        assert page["counts"]["done"] == 18
        (row,) = listed(web, f"q={newest[:12]}&name=other", 1)["runs"]
        listed(web, f"since={row['started']}", 1)
        pages = [web.get("/api/runs?limit=7")]
        while pages[-1]["next"]:
            pages.append(web.get(f"/api/runs?limit=7&before={pages[-1]['next']}"))
        rows = [row for page in pages for row in page["runs"]]
        assert len(pages) == 3 and rows == troupe("ps", "--all", "--json").json


def test_a_colleague_answers_under_their_tokens_name(troupe, server, web):
    server.script = [Reply(calls=[Call("echo", {"text": "one"})]), "Done"]
    tools = {"echo": sh("tee calls", parameters=TEXT)}
    result = troupe.run(troupe.pipeline({"a": {"tools": ["echo"]}}, tools=tools), status=4)
    path, token = f"/api/approvals/{result['pending'][0]['id']}", web.token("lead", "approver")
    for bad in ({"verdict": "yes"}, {"verdict": "approve", "by": "x"}):
        web.post(path, bad, token=token, status=400)
    for bad in ({"verdict": "revise"}, {"verdict": "approve", "arguments": {"text": 1}}):
        web.post(path, bad, token=token, status=422)
    web.post(path, {"verdict": "approve", "arguments": {"text": "uno"}}, token=token)
    assert "approved by lead" in web.post(path, {"verdict": "reject"}, status=409)["error"]
    web.wait(result["id"], "done")
    assert json.loads(troupe.read("calls")) == {"text": "uno"}
    assert [answer["by"] for answer in answers(troupe, result["id"])] == ["lead"]
    assert web.get(path)["answer"]["by"] == "lead"


def test_an_answer_stands_when_the_gateway_lacks_a_key(troupe):
    result = troupe.run(troupe.pipeline(["a", "b"], approve=["a"]), status=4)
    troupe.wait_until_no_worker()
    with Gateway(troupe, env={"LAB_KEY": None}) as web:
        answered = web.post(f"/api/approvals/{result['pending'][0]['id']}", {"verdict": "approve"})
        assert answered["status"] == "paused" and "LAB_KEY is not set" in answered["warning"]
        assert "LAB_KEY" in web.post(f"/api/runs/{result['id']}/resume", status=409)["error"]
    assert troupe("resume", result["id"]).out == "Reply 2.\n"


def test_events_resume_and_a_late_reader_gets_the_text_so_far(troupe, server, web):
    gate = Gate()
    server.script = [Reply("Hello there", gate=gate, after=5), "Bye"]
    first = web.stream("deltas=true")
    run = web.submit(troupe.pipeline(["a", "b"]))
    *before, delta = first.until("delta")
    first.connection.close()
    resume = {"Last-Event-ID": str(before[-1]["seq"])}
    late = web.stream(f"run={run}&deltas=true&after=0", headers=resume)
    (again,) = late.until("delta")
    assert (again["text"], again["offset"], again["call"]) == ("Hello", 0, delta["call"])
    kill(troupe.status()["broker_pid"])
    gate.open()
    after = [event for event in late.until("run_finished") if event["type"] != "delta"]
    assert before + after == troupe.events(run)
    assert web.stream(headers=resume).until("run_finished") == after


def resident_mib(pid):
    return int(re.search(r"VmRSS:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[1]) / 1024


def test_a_stalled_reader_holds_up_nothing_and_misses_nothing(troupe, web):
    stalled = web.stream(window=4096)
    half_sent = socket.create_connection(("127.0.0.1", web.port))
    half_sent.sendall(b"GET /api/runs HTTP/1.1\r\nHost: loc")
    before_mib = resident_mib(web.process.pid)
    # 40 MB of events, which is several times what the kernel buffers.
    file = troupe.pipeline({"a": sh("head -c 200000 /dev/zero | tr '\\0' x")})
    troupe("batch", file, "-", stdin="task\n" * 100)
    listed(web, "status=done", 100)
    assert SANITIZED or resident_mib(web.process.pid) - before_mib < 25
    events = stalled.until("run_finished", 100)
    assert [event["seq"] for event in events] == list(range(1, len(events) + 1))
    run = troupe.run(file)["id"]
    assert stalled.until("run_finished") == troupe.events(run)
    half_sent.close()


@contextlib.contextmanager
def frozen(pid):
    os.kill(pid, signal.SIGSTOP)
    try:
        yield
    finally:
        os.kill(pid, signal.SIGCONT)


def test_a_gateway_that_was_frozen_catches_up_from_the_journal(troupe, web):
    """It never subscribed to the broker that published these, which fill more than one page."""
    stream = web.stream()
    broker = troupe.status()["broker_pid"]
    with frozen(web.process.pid):
        kill(broker)
        troupe("batch", troupe.pipeline(list("abcdefghij")), "-", stdin="task\n" * 20)
    events = stream.until("run_finished", 20)
    assert [event["seq"] for event in events] == list(range(1, len(events) + 1))
    assert len(events) > 1024 and listed(web, "status=done", 20)


def test_a_request_that_waits_for_the_broker_holds_up_no_other(web):
    broker = web.get("/api/status")["broker_pid"]
    with ThreadPoolExecutor() as pool:
        with frozen(broker):
            waiting = pool.submit(web.get, "/api/status")
            assert "troupe_broker_up 0" in web.request("GET", "/metrics").text
            assert web.get("/api/runs")["runs"] == [] and not waiting.done()
        assert waiting.result()["broker_pid"] == broker


def test_streams_are_bounded_and_readers_that_leave_make_room(troupe, web):
    streams = [web.stream() for _ in range(256)]
    assert "256 streams" in web.get("/api/events", status=503)["error"]
    for stream in streams:
        stream.response.close()
        stream.connection.close()
    troupe.run(troupe.pipeline(["a"]))
    wait_for(lambda: web.request("GET", "/api/events", status=None).status == 200, "room")


def test_runs_outlast_the_gateway_and_it_replaces_a_dead_worker(troupe):
    with Gateway(troupe) as web:
        run = web.submit(troupe.pipeline({"held": HELD}))
        troupe.busy_actor()
        kill(web.get("/api/status")["workers"][0]["pid"])
        assert web.wait(run, "paused")["reason"] == "no_worker"
        web.post(f"/api/runs/{run}/resume", status=202)
        web.wait(run, "running")
        stream = web.stream(f"run={run}")
    assert "run_finished" not in [event["type"] for event in stream]
    troupe.write("go", "")
    assert troupe.events(run)[-1]["status"] == "done"
    wait_for(lambda: not troupe.processes(), "its worker to leave")


def test_stop_ends_the_gateway(troupe, web):
    stream = web.stream("deltas=true")
    web.submit(troupe.pipeline(["a"]))
    stream.until("run_finished")
    troupe("stop")
    assert "stopped" in web.process.finish().err


def test_on_a_fleet(tmp_path, server):
    with contextlib.closing(Fleet(tmp_path, server)) as fleet, Gateway(fleet.client) as web:
        fleet.worker("pool-1")
        run = web.submit(fleet.client.pipeline(["a", "b"], approve=["a"]))
        (request,) = web.wait(run, "waiting")["pending"]
        token = web.token("lead", "approver")
        web.post(f"/api/approvals/{request['id']}", {"verdict": "approve"}, token=token)
        assert web.stream(f"run={run}").until("run_finished")[-1]["status"] == "done"
        assert answers(fleet.client, run)[0]["by"] == "lead (through ops)"
        assert [worker["name"] for worker in web.get("/api/status")["workers"]] == ["pool-1"]
