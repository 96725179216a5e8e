"""`troupe serve`: published pipelines, callers, and conversations over HTTP."""

import base64
import json
import runpy
import signal
import socket
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from gateway import OPENAPI, SERVING, check_schema, serve
from harness import ROOT, nanousd, of_type, sh, wait_for
from model_server import Call, Gate, Reply
from test_attachments import png

NO_SUCH_ID = "0123456789abcdef"
TOPIC = {"topic": {"type": "string"}, "words": {"type": "integer", "minimum": 1, "default": 5}}


def post_file(troupe, **keys):
    task = "Write ${{ inputs.words }} words on ${{ inputs.topic }}."
    return troupe.pipeline(["writer", "editor"], file="post.json", inputs=TOPIC, task=task, **keys)


def chat_file(troupe, **keys):
    return troupe.pipeline(["helper"], file="chat.json", **keys)


def all_runs(troupe):
    return troupe("ps", "--all", "--json").json


def test_a_caller_lists_starts_follows_and_finds_its_runs(troupe, server):
    with serve(troupe, post_file(troupe, description="Writes a post")) as web:
        app = {"token": web.token("app", "caller")}
        (listed,) = web.get("/api/pipelines", **app)["pipelines"]
        assert listed == web.get("/api/pipelines/post", **app)
        assert (listed["description"], listed["conversations"]) == ("Writes a post", False)
        assert listed["input_schema"]["properties"] == TOPIC
        assert listed["input_schema"]["required"] == ["topic"]

        picture = {"name": "a.png", "data": base64.b64encode(png()).decode()}
        body = {"inputs": {"topic": "tides"}, "metadata": {"ticket": "T-17"}, "attach": [picture]}
        result = web.post("/api/pipelines/post/runs?wait=true", body, status=201, **app)
        assert (result["status"], result["output"], result["caller"]) == ("done", "Reply 2.", "app")
        assert nanousd(result["cost_usd"]) == server.bill
        first = troupe.show(result["id"])["conversation"][0]
        assert first["text"] == "Write 5 words on tides."
        assert first["attachments"][0]["name"] == "a.png"

        def found(query):
            return [row["id"] for row in web.get(f"/api/runs?{query}", **app)["runs"]]

        wait_for(lambda: found("metadata=ticket%3DT-17") == [result["id"]])
        assert found("q=t-17") == found("metadata=ticket") == [result["id"]]
        assert found("metadata=ticket%3DT-1") == found("metadata=other") == []
        events = web.stream(f"run={result['id']}", **app).until("run_finished")
        assert events[0]["metadata"] == {"ticket": "T-17"}
        assert "You are writer" not in json.dumps(events)
        assert str(troupe.workspace) not in json.dumps(events)


def test_an_idempotency_key_gives_one_run_for_each_caller(troupe, server):
    file = chat_file(troupe)
    path, key = "/api/pipelines/chat/runs?wait=true", {"Idempotency-Key": "order-1"}
    with serve(troupe, file) as web, ThreadPoolExecutor() as pool:
        one, two = web.token("one", "caller"), web.token("two", "caller")

        def start(token, task="Hello", status=201):
            return web.post(path, {"task": task}, token=token, headers=key, status=status)

        (run,) = {result["id"] for result in pool.map(start, [one] * 4)}
        assert start(one, "Another", 409)["code"] == "conflict"
        assert len(server.requests) == 1
        assert start(two)["id"] != run
    with serve(troupe, file) as web:
        assert (start(one)["id"], len(server.requests)) == (run, 2)


def test_a_caller_cannot_reach_the_run_of_another(troupe):
    with serve(troupe, chat_file(troupe)) as web:
        owner, other = web.token("one", "caller"), web.token("two", "caller")
        runs = [
            web.post("/api/pipelines/chat/conversations", status=201, token=owner)["id"],
            troupe.run("chat.json")["id"],
        ]
        unknown = web.get(f"/api/runs/{NO_SUCH_ID}", token=other, status=404)
        for run in runs:
            for path in (f"runs/{run}", f"events?run={run}", f"events?run={run[:8]}"):
                assert web.get(f"/api/{path}", token=other, status=404) == unknown
            for order in ("prompts", "clear", "close", "interrupt", "cancel"):
                path = f"/api/runs/{run}/{order}"
                assert web.post(path, {"text": "Hi"}, token=other, status=404) == unknown
        wait_for(lambda: web.get("/api/runs")["total"] == 2)
        page = web.get("/api/runs?caller=one", token=other)
        assert (page["runs"], page["total"], sum(page["counts"].values())) == ([], 0, 0)
        assert [row["id"] for row in web.get("/api/runs", token=owner)["runs"]] == runs[:1]
        assert web.get(f"/api/runs/{runs[0]}", token=owner)["status"] == "idle"
    assert "caller" in troupe("keys", "add", "k", "--role", "caller", status=None).err
    assert troupe("keys", "list", "--json").json == []


def test_bad_requests_start_nothing(troupe, server):
    notes = troupe.pipeline(["reader"], file="notes.json", inputs={"notes": {"type": "file"}})
    with serve(troupe, post_file(troupe), notes) as web:
        app = {"token": web.token("app", "caller")}
        good = {"inputs": {"topic": "tides"}}
        for body, words in [
            ({}, "topic"),
            ({"inputs": {"topic": "t", "words": 0}}, "words"),
            ({"inputs": {"topic": "t", "wrods": 1}}, "wrods"),
            ({"inputs": []}, "object"),
            (good | {"task": " "}, "empty"),
            (good | {"task": "x" * (5 << 20)}, "4 MiB"),
            (good | {"metadata": {"n": 1}}, "strings"),
            (good | {"metadata": {"n": "x" * 3000}}, "2048"),
            (good | {"attach": [{"name": "a.png", "data": "aGk="}]}, "a.png"),
        ]:
            assert words in web.post("/api/pipelines/post/runs", body, status=422, **app)["error"]
        for name in ("budget_usd", "file", "workspace", "model"):
            refusal = web.post("/api/pipelines/post/runs", good | {name: 1}, status=400, **app)
            assert name in refusal["error"]
        web.post("/api/pipelines/post.json/runs", good, status=404, **app)
        huge = {"Content-Length": str(106 << 20)}
        web.post("/api/pipelines/post/runs", b"", headers=huge, status=413, **app)
        assert all_runs(troupe) == []

        private = str(troupe.write("private.txt", "not for callers"))
        body = {"inputs": {"notes": private}}
        web.post("/api/pipelines/notes/runs?wait=true", body, status=201, **app)
        assert server.requests[0].messages[-1].text == f"notes: {private}"


def test_many_small_files_take_little_memory(troupe):
    data = base64.b64encode(b"x" * 200).decode()
    files = [{"name": f"{n}.txt", "data": data} for n in range(3000)]
    with serve(troupe, troupe.pipeline({"count": sh("grep -c '<file name'")})) as web:

        def peak_kib():
            status = Path(f"/proc/{web.process.pid}/status").read_text()
            return int(status.partition("VmHWM:")[2].split()[0])

        before = peak_kib()
        result = web.post("/api/pipelines/p/runs?wait=true", {"attach": files}, status=201)
        assert result["output"] == "3000\n" and peak_kib() - before < 200 << 10


def test_a_caller_can_neither_approve_nor_pass_a_budget(troupe, server):
    gated = troupe.pipeline(["writer"], file="gated.json", approve=["writer"])
    with serve(troupe, gated, chat_file(troupe, budget={"max_usd": 0.000001})) as web:
        app = {"token": web.token("app", "caller")}
        poor = web.post("/api/pipelines/chat/runs?wait=true", {"task": "t"}, status=201, **app)
        assert (poor["status"], poor["reason"]) == ("paused", "budget")
        web.post(f"/api/runs/{poor['id']}/resume", {"budget_usd": 1}, status=403, **app)
        web.post(f"/api/runs/{poor['id']}/fork", {"from": "helper"}, status=403, **app)
        assert server.requests == []

        refusal = web.post("/api/pipelines/gated/conversations", status=409, **app)
        assert "approval" in refusal["error"]
        run = web.post("/api/pipelines/gated/runs?wait=true", {"task": "t"}, status=201, **app)
        answer = f"/api/approvals/{run['pending'][0]['id']}"
        web.post(answer, {"verdict": "approve"}, status=403, **app)
        web.post(answer, {"verdict": "approve"})
        assert web.get(f"/api/runs/{run['id']}?wait=true", **app)["status"] == "done"


def test_a_conversation_over_http(troupe, server):
    with serve(troupe, chat_file(troupe)) as web:
        app = {"token": web.token("app", "caller")}
        run = web.post("/api/pipelines/chat/conversations", {}, status=201, **app)["id"]

        def say(text, key, status=202, wait="true"):
            path, headers = f"/api/runs/{run}/prompts?wait={wait}", {"Idempotency-Key": key}
            return web.post(path, {"text": text}, status=status, headers=headers, **app)

        first = say("Hello", "1")["prompt"]
        assert (first["reply"], first["finish"]) == ("Reply 1.", "done")
        assert say("More", "2")["prompt"]["reply"] == "Reply 2."
        assert [m.text for m in server.requests[1].messages[-3:]] == ["Hello", "Reply 1.", "More"]
        assert say("Hello", "1")["prompt"] == first and len(server.requests) == 2
        assert say("Other", "1", 409)["code"] == "conflict"
        say(" ", "3", 422)

        web.post(f"/api/runs/{run}/clear", status=202, **app)
        gate = Gate()
        server.script = lambda _: Reply("Slow reply", gate=gate, after=4)
        stream = web.stream(f"run={run}&deltas=true", **app)
        assert say("Anew", "4", wait="false")["prompt"]["finish"] is None
        gate.wait_for_arrivals(1)
        assert "Hello" not in [m.text for m in server.requests[2].messages]
        assert stream.until("delta")[-1]["text"] in ("S", "Sl", "Slo", "Slow")
        assert say("Too soon", "5", 409)["code"] == "turn_in_flight"
        gate.open()
        assert say("Anew", "4")["prompt"]["reply"] == "Slow reply"
        assert say("Hello", "1")["prompt"] == first | {"reply": None}
        assert web.post(f"/api/runs/{run}/close", status=202, **app)["id"] == run
        assert say("Late", "6", 409)["code"] == "closed"


def test_an_operator_forks_a_run(troupe, server):
    with serve(troupe, post_file(troupe)) as web:
        body = {"inputs": {"topic": "tides"}}
        run = web.post("/api/pipelines/post/runs?wait=true", body, status=201)["id"]
        fork = web.post(f"/api/runs/{run}/fork?wait=true", {"from": "editor"}, status=201)
        assert fork["output"] == "Reply 3." and fork["id"] != run
        assert (
            "nobody" in web.post(f"/api/runs/{run}/fork", {"from": "nobody"}, status=422)["error"]
        )


def test_waiting_requests_end_with_their_client_their_token_or_the_gateway(troupe):
    held = sh("until [ -e go ]; do sleep 0.02; done; echo ok")
    with serve(troupe, troupe.pipeline({"held": held})) as web, ThreadPoolExecutor() as pool:
        token = web.token("app", "caller")
        run = web.post("/api/pipelines/p/runs", {"task": "t"}, status=201, token=token)["id"]
        path = f"/api/runs/{run}?wait=true"
        head = f"GET {path} HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer {token}\r\n\r\n"

        def is_full():
            stream = web.stream(f"run={run}", status=None, token=token)
            stream.connection.close()
            return stream.response.status == 503

        sockets = [socket.create_connection(("127.0.0.1", web.port)) for _ in range(256)]
        for waiter in sockets:
            waiter.sendall(head.encode())
        web.get(f"/api/runs/{run}", token=token)
        wait_for(is_full)
        web.post("/api/pipelines/p/runs?wait=true", {"task": "t"}, status=503, token=token)
        assert len(all_runs(troupe)) == 1
        # Callers cannot crowd out the dashboard.
        assert web.stream(f"run={run}").until("run_started")
        for waiter in sockets[1:]:
            waiter.close()
        wait_for(lambda: not is_full())
        last = web.connect()
        last.request("GET", path, headers={"Authorization": f"Bearer {web.token('o', 'observer')}"})
        troupe("tokens", "revoke", "app")
        with sockets[0]:
            assert b" 401 " in sockets[0].recv(100)
        ending = pool.submit(last.getresponse)
        web.process.send_signal(signal.SIGTERM)
        assert ending.result().status == 503
        web.process.finish()
    troupe.write("go", "")
    wait_for(lambda: troupe.show(run)["status"] == "done")


@pytest.mark.parametrize(
    "keys, env, words",
    [
        ({"name": "chat"}, {}, "another `name`"),
        ({"name": "my notes"}, {}, "cannot be published"),
        ({}, {"LAB_KEY": None}, "LAB_KEY"),
        ({"triggers": {"webhook": {"secret_env": "HOOK"}}}, {}, "export HOOK="),
        ({"triggers": {"webhook": {"secret_env": "HOOK"}}}, {"HOOK": "short"}, "16 bytes"),
        ({"triggers": {"webhook": {"secret_env": "HOOK"}}}, {"HOOK": "whsec_" + "!" * 40}, "16"),
        ({"triggers": {"webhook": {}}}, {}, "secret_env"),
    ],
)
def test_what_cannot_be_published_is_refused_at_the_start(troupe, keys, env, words):
    files = chat_file(troupe), troupe.pipeline(["a"], **keys)
    assert words in troupe("serve", *files, "--listen", "127.0.0.1:0", status=2, env=env).err


def test_each_event_has_its_type_in_the_openapi_file(troupe, server):
    generator = runpy.run_path(str(ROOT / "scripts/openapi_events.py"))
    assert generator["with_events"](OPENAPI) == OPENAPI, "run scripts/sync-protocol"
    server.script = [Reply(calls=[Call("note", {})]), "Done."]
    file = troupe.pipeline(
        {"writer": {"tools": ["note"], "allow": ["note"]}, "count": sh("wc -c")},
        tools={"note": sh("echo noted", description="Notes")},
        approve=["writer"],
    )
    with serve(troupe, file) as web:
        token = web.token("app", "caller")
        run = web.post("/api/pipelines/p/runs?wait=true", {"task": "t"}, status=201, token=token)
        web.post(f"/api/approvals/{run['pending'][0]['id']}", {"verdict": "approve"})
        events = web.stream(f"run={run['id']}", token=token).until("run_finished")
    assert of_type(events, "tool_finished") and of_type(events, "approval_answered")
    mapping = OPENAPI["components"]["schemas"]["Event"]["discriminator"]["mapping"]
    for event in [*events, *troupe.events(run["id"])]:
        check_schema(event, {"$ref": mapping[event["type"]]})


def test_the_serving_page_names_every_route_and_has_valid_pipelines(troupe):
    page = (ROOT / "docs/serving.md").read_text()
    for _, path in SERVING:
        assert path.format(id="ID", name="NAME") in page
    blocks = [block.partition("```")[0] for block in page.split("```yaml\n")[1:]]
    assert blocks
    for block in blocks:
        troupe("check", troupe.write("p.yaml", block))


def test_the_reply_to_a_prompt_comes_from_the_agent_that_took_over(troupe, server):
    def script(request):
        return Reply(calls=[Call(request.tools[0].name, {})]) if request.tools else "From billing."

    server.script = script
    file = troupe.pipeline({"desk": {"handoffs": ["billing"]}, "billing": {}})
    with serve(troupe, file) as web:
        run = web.post("/api/pipelines/p/conversations", status=201)["id"]
        result = web.post(f"/api/runs/{run}/prompts?wait=true", {"text": "Hi"}, status=202)
    assert result["prompt"]["reply"] == "From billing."
