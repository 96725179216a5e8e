"""Each way in to a published pipeline, together with the other features, and on a fleet."""

import asyncio
import base64
import contextlib
import json
from concurrent.futures import ThreadPoolExecutor

import pytest
import troupe as sdk
from fleet import Fleet
from gateway import Gateway, serve
from harness import kill, nanousd, sh, wait_for
from model_server import Call, Gate, HttpError, Reply
from test_attachments import png
from test_python_sdk import become
from test_serving_openai import ask, client_of, texts
from test_serving_webhooks import HOOK, SECRET, as_github, deliver

PRICES = {f"lab/{name}": {"input": 3, "output": 15, "cached_input": 0.3} for name in ("m", "gone")}
DESK = {
    "desk": {"instructions": "SECRET desk", "handoffs": ["billing"]},
    "billing": {"instructions": "SECRET billing", "delegates": ["clerk"], "tools": ["ask_user"]},
    "clerk": {"instructions": "SECRET clerk", "model": "lab/gone", "fallback": ["lab/m"]},
}
OUTPUT = "Refunded in May."


def desk_script(request):
    """The desk hands over. Billing delegates, asks a person, and replies with their answer."""
    results = [message.text for message in request.messages if message.role == "tool"]
    if request.model == "gone":
        return HttpError(404, "No such model", code="model_not_found")
    if "SECRET desk" in request.system:
        return Reply("One moment.", calls=[Call("transfer_to_billing")])
    if "SECRET clerk" in request.system:
        return "Invoice 7"
    calls = [Call("clerk", {"task": "Find it"}), Call("ask_user", {"question": "When?"})]
    return f"Refunded {results[1]}." if results[1:] else Reply(calls=[calls[len(results)]])


def by_openai(web, _token):
    with client_of(web, "chat") as client:
        chunks = list(ask(client, stream=True, stream_options={"include_usage": True}))
    usage = chunks[-1].usage
    assert usage.prompt_tokens * 3000 + usage.completion_tokens * 15000 == nanousd(usage.cost_usd)
    return "".join(texts(chunks))


def by_mcp(web, token):
    call = {"name": "p", "arguments": {"task": "Hello"}}
    message = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": call}
    response = web.request("POST", "/mcp", message, token=token, via=web.connect())
    return json.loads(response.read().partition(b"data: ")[2])["result"]["content"][0]["text"]


def by_webhook(web, _token):
    return web.wait(deliver(web, b"Hello", as_github(b"Hello"))["id"], "done")["output"]


def by_conversation(web, token):
    run = web.post("/api/pipelines/p/conversations", status=201, token=token)["id"]
    picture = {"name": "a.png", "data": base64.b64encode(png()).decode()}

    def say():
        """The same prompt again is how a caller waits for it after a person has been asked."""
        path, body = f"/api/runs/{run}/prompts?wait=true", {"text": "Hello", "attach": [picture]}
        return web.post(path, body, status=202, token=token, headers={"Idempotency-Key": "1"})

    return wait_for(lambda: say()["prompt"]["reply"])


def by_schedule(web, _token):
    return web.wait(wait_for(lambda: web.get("/api/runs")["runs"])[-1]["id"], "done")["output"]


@pytest.fixture
def fleet(tmp_path, server):
    with contextlib.closing(Fleet(tmp_path, server)) as fleet:
        fleet.worker("pool")
        yield fleet


@pytest.mark.parametrize("place", ["troupe", "fleet"])
@pytest.mark.parametrize("way", [by_openai, by_mcp, by_webhook, by_conversation, by_schedule])
def test_a_handoff_a_delegate_a_fallback_and_a_question_outlast_the_broker(
    request, server, way, place
):
    fleet = request.getfixturevalue("fleet") if place == "fleet" else None
    host = fleet.client if fleet else request.getfixturevalue("troupe")
    server.script = desk_script
    triggers = {"schedule": {"every": "1s", "task": "Hello"}} if way is by_schedule else HOOK
    file = host.pipeline(DESK, prices=PRICES, triggers=triggers, budget=5)
    with ThreadPoolExecutor() as pool, serve(host, file, env={"HOOK": SECRET}) as web:
        reply = pool.submit(way, web, web.token("app", "caller"))
        (question,) = wait_for(lambda: web.get("/api/approvals")["approvals"])
        paid = len(server.requests), server.bill
        kill(host.status()["broker_pid"])
        if fleet:
            fleet.start_broker(fleet.main, 0)
        assert nanousd(host.show(question["run"])["cost_usd"]) == paid[1]
        assert len(server.requests) == paid[0]
        web.post(f"/api/approvals/{question['id']}", {"verdict": "answer", "text": "in May"})
        assert reply.result() == OUTPUT


def test_a_caller_is_shown_nothing_of_the_publishers(troupe, server):
    server.script = desk_script
    with serve(troupe, troupe.pipeline(DESK, prices=PRICES)) as web:
        app = {"token": web.token("app", "caller")}
        run = web.post("/api/pipelines/p/runs?wait=true", {"task": "t"}, status=201, **app)
        web.post(f"/api/runs/{run['id']}/interrupt", status=202, **app)
        web.wait(run["id"], "paused")
        web.post(f"/api/runs/{run['id']}/resume", {"reload": True}, status=202)
        web.post(f"/api/approvals/{run['pending'][0]['id']}", {"verdict": "reject"})
        seen = [run, web.stream(f"run={run['id']}", **app).until("run_finished")]
        seen += [web.get(f"/api/{path}", **app) for path in (f"runs/{run['id']}", "pipelines")]
    for private in ("SECRET", str(troupe.workspace), "LAB_KEY"):
        assert private not in json.dumps(seen)


def test_clearing_a_conversation_does_not_renew_its_budget(troupe, server):
    server.script = lambda _: "word " * 70
    with serve(troupe, troupe.pipeline({"a": {"max_tokens": 100}}, budget=0.004)) as web:
        app = {"token": web.token("app", "caller")}
        run = web.post("/api/pipelines/p/conversations", status=201, **app)["id"]
        for _ in range(5):
            last = web.post(f"/api/runs/{run}/prompts?wait=true", {"text": "Hi"}, status=202, **app)
            web.post(f"/api/runs/{run}/clear", status=202, **app)
    assert last["prompt"]["finish"] == "budget" and 0 < server.bill <= nanousd(0.004)


def test_a_compacted_conversation_streams_and_returns_only_replies(troupe, server):
    server.script = lambda r: "NOTES" if "working notes" in r.system else "word " * 300
    file = troupe.pipeline({"a": {"context_tokens": 2500, "max_tokens": 500}})
    with serve(troupe, file) as web:
        app = {"token": web.token("app", "caller")}
        run = web.post("/api/pipelines/p/conversations", status=201, **app)["id"]
        stream = web.stream(f"run={run}&deltas=true", **app)
        for _ in range(9):
            last = web.post(f"/api/runs/{run}/prompts?wait=true", {"text": "Hi"}, status=202, **app)
            assert last["prompt"]["reply"].startswith("word word")
        events = stream.until("turn_finished", 9)
    assert any(event.get("summary") for event in events)
    assert not any("NOTES" in event["text"] for event in events if event["type"] == "delta")


def test_a_restart_with_an_edited_file_interrupts_no_request(troupe, server):
    gate = Gate()
    server.script = lambda request: Reply(request.system, gate=gate)
    file = troupe.pipeline({"a": {"instructions": "Old"}})
    with ThreadPoolExecutor() as pool:
        with serve(troupe, file) as web:
            client = client_of(web, max_retries=20)
            chat = web.post("/api/pipelines/p/conversations", status=201)["id"]
            call = pool.submit(ask, client)
            gate.wait_for_arrivals(1)
        troupe.pipeline({"a": {"instructions": "New"}})
        with serve(troupe, file, port=web.port) as web:
            gate.open()
            assert call.result().choices[0].message.content == "Old"
            assert ask(client).choices[0].message.content == "New"
            said = web.post(f"/api/runs/{chat}/prompts?wait=true", {"text": "Hi"}, status=202)
            assert said["prompt"]["reply"] == "Old" and len(server.requests) == 3


def test_a_gateway_resumes_the_served_runs_that_lost_their_worker(troupe, server):
    gate = Gate()
    server.script = lambda _: Reply("Done", gate=gate)
    file, env = troupe.pipeline(["a"], triggers=HOOK), {"HOOK": SECRET}
    web = serve(troupe, file, env=env)
    app = {"token": web.token("app", "caller")}
    chat = web.post("/api/pipelines/p/conversations", status=201, **app)["id"]
    prompt = {"body": {"text": "Hi"}, "status": 202, "headers": {"Idempotency-Key": "1"}, **app}
    web.post(f"/api/runs/{chat}/prompts", **prompt)
    hooked = deliver(web, b"Hello", as_github(b"Hello"))["id"]
    stopped = web.post("/api/pipelines/p/runs", {"task": "t"}, status=201, **app)["id"]
    own = troupe("run", file, "t", "--detach").out.strip()
    gate.wait_for_arrivals(4)
    troupe("interrupt", stopped)
    troupe.kill_everything()
    gate.open()
    with serve(troupe, file, env=env) as web:
        assert (
            web.post(f"/api/runs/{chat}/prompts?wait=true", **prompt)["prompt"]["reply"] == "Done"
        )
        assert web.wait(hooked, "done")
        reasons = [web.wait(run, "paused")["reason"] for run in (stopped, own)]
        assert reasons == ["interrupted", "no_worker"]


def test_a_request_outlasts_the_gateways_worker(troupe, server):
    gate = Gate()
    server.script = [Reply("Lost", gate=gate), "Done"]
    with ThreadPoolExecutor() as pool, serve(troupe, troupe.pipeline(["a"])) as web:
        call = pool.submit(ask, client_of(web))
        gate.wait_for_arrivals(1)
        kill(troupe.status()["workers"][0]["pid"])
        assert call.result().choices[0].message.content == "Done"


@pytest.mark.parametrize("command", [["serve", "--listen", "127.0.0.1:0"], ["mcp"]])
def test_a_missing_shared_budget_is_found_at_the_start(troupe, command):
    file = troupe.pipeline(["a"], budget={"shared": "team"})
    assert "`troupe budget set team USD`" in troupe(*command, file, status=1).err


def test_a_gateway_has_no_more_rights_than_its_key(fleet):
    host = fleet.peer("wall", "observer")
    file = host.pipeline({"a": sh("cat")})
    assert "operator's key" in host("serve", file, "--listen", "127.0.0.1:0", status=1).err
    with Gateway(host) as web:
        refusal = web.post("/api/runs", {"file": str(file), "task": "t"}, status=403)
        assert "gateway's own key" in refusal["error"]


def test_the_async_client_on_a_fleet(fleet, server, monkeypatch):
    server.script = desk_script
    file = fleet.client.pipeline(DESK, prices=PRICES)
    become(monkeypatch, fleet.client)

    async def talk(client):
        chat = await client.converse(file)
        async for update in chat.stream("Hello"):
            if isinstance(update, sdk.events.ApprovalRequested):
                await chat.respond(update.id, "answer", "in May")
        return (await chat.last()).text

    async def main():
        async with sdk.AsyncClient() as client:
            return await asyncio.gather(*(talk(client) for _ in range(5)))

    assert asyncio.run(main()) == [OUTPUT] * 5
    assert fleet.worker_names() == ["pool"]
