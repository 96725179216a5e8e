"""A published pipeline as a model, called by OpenAI's own clients for Python and Node."""

import base64
from concurrent.futures import ThreadPoolExecutor

import openai
import pytest
from gateway import run_in_node, serve
from harness import kill, nanousd, sh, wait_for
from model_server import Call, Gate, Reply
from test_attachments import png

HELLO = [{"role": "user", "content": "Hello"}]


def client_of(web, name="app", attempts=None, **options):
    """`attempts` receives each request that the client sends."""
    hooks = {"request": [attempts.append]} if attempts is not None else {}
    return openai.OpenAI(
        base_url=f"{web.url}/v1",
        api_key=web.token(name, "caller"),
        http_client=openai.DefaultHttpxClient(event_hooks=hooks, trust_env=False),
        **options,
    )


def ask(client, messages=HELLO, model="p", **fields):
    return client.chat.completions.create(model=model, messages=messages, **fields)


def texts(chunks):
    return (c.choices[0].delta.content for c in chunks if c.choices and c.choices[0].delta.content)


def all_runs(troupe):
    return troupe("ps", "--all", "--json").json


def test_a_whole_completion(troupe, server):
    file = troupe.pipeline(["writer", "editor"], inputs={"tone": {"default": "plain"}})
    with serve(troupe, file) as web, client_of(web) as client:
        assert [model.id for model in client.models.list()] == ["p"]
        assert web.get("/v1/models")["data"] == [web.get("/v1/models/p")]
        url = "data:image/png;base64," + base64.b64encode(png()).decode()
        parts = [
            {"type": "text", "text": "This?"},
            {"type": "image_url", "image_url": {"url": url}},
        ]
        messages = [
            {"role": "system", "content": "Be brief."},
            {"role": "assistant", "content": "Hi."},
            {"role": "user", "content": parts},
        ]
        extra = {"inputs": {"tone": "dry"}}
        completion = ask(client, messages, metadata={"a": "b"}, temperature=0, extra_body=extra)
        assert completion.choices[0].message.content == "Reply 2."
        result = troupe.show(completion.id.removeprefix("chatcmpl-"))
        task = result["conversation"][0]
        assert (
            task["text"].index("Be brief.") < task["text"].index("Hi.") < task["text"].index("This")
        )
        assert len(task["attachments"]) == 1
        assert (result["inputs"], result["metadata"]["a"]) == ({"tone": "dry"}, "b")
        usage = completion.usage
        assert usage.prompt_tokens * 3000 + usage.completion_tokens * 15000 == server.bill
        assert nanousd(usage.cost_usd) == server.bill
        web.post("/v1/chat/completions", {"model": "p", "messages": HELLO})
        assert server.requests[2].messages[-1].text == "Hello"


def test_the_last_agent_is_streamed_as_it_writes(troupe, server):
    gate = Gate()
    server.script = ["A draft.", Reply("\nÉtoile du nord. \n", gate=gate, after=7)]
    with serve(troupe, troupe.pipeline(["writer", "editor"])) as web, client_of(web) as client:
        stream = ask(client, stream=True, stream_options={"include_usage": True})
        early = next(texts(stream))
        gate.open()
        rest = list(stream)
    assert early + "".join(texts(rest)) == troupe.show(troupe.only_run())["output"]
    assert rest[-2].choices[0].finish_reason == "stop"
    assert nanousd(rest[-1].usage.cost_usd) == server.bill


def test_text_that_is_not_the_output_is_never_streamed(troupe, server):
    server.script = [Reply("Let me see.", calls=[Call("note", {})]), "Done."]
    agents = {"a": {"tools": ["note"], "allow": ["note"]}}
    file = troupe.pipeline(agents, tools={"note": sh("echo ok", description="Notes")})
    with serve(troupe, file) as web, client_of(web) as client:
        assert list(texts(ask(client, stream=True))) == ["Done."]


def test_a_stream_whose_text_was_replaced_ends_with_an_error(troupe, server):
    gate = Gate()
    server.script = [Reply("First attempt", gate=gate, fault="drop", after=5), "Second attempt"]
    with serve(troupe, troupe.pipeline(["a"])) as web, client_of(web) as client:
        stream = ask(client, stream=True)
        assert next(texts(stream)).startswith("F")
        gate.open()
        with pytest.raises(openai.APIError, match="void"):
            list(stream)


def test_a_client_that_times_out_and_retries_pays_once(troupe, server):
    gate, attempts = Gate(), []
    server.script = lambda _: Reply("At last.", gate=gate)
    with serve(troupe, troupe.pipeline(["a"])) as web, ThreadPoolExecutor() as pool:
        client = client_of(web, attempts=attempts, timeout=0.5, max_retries=8)
        call = pool.submit(ask, client)
        wait_for(lambda: len(attempts) >= 3)
        gate.open()
        assert call.result().choices[0].message.content == "At last."
        assert len(server.requests) == len(all_runs(troupe)) == 1
        # The same words, asked anew or retried by another caller, are a run of their own.
        ask(client.with_options(timeout=60))
        ask(client_of(web, "other"), extra_headers={"X-Stainless-Retry-Count": "1"})
        assert len(server.requests) == 3


def test_a_retry_takes_up_its_run_after_the_gateway_was_killed(troupe, server):
    gate = Gate()
    server.script = ["Paid once.", Reply("Lost.", gate=gate), "The end."]
    file = troupe.pipeline(["first", "second"])
    with serve(troupe, file) as web, ThreadPoolExecutor() as pool:
        call = pool.submit(ask, client_of(web, max_retries=8))
        gate.wait_for_arrivals(1)
        kill(web.process.pid)
        web.process.finish(None)
        wait_for(lambda: all_runs(troupe)[0]["reason"] == "no_worker")
        with serve(troupe, file, port=web.port):
            assert call.result().choices[0].message.content == "The end."
    assert len(all_runs(troupe)) == 1


def test_a_request_waits_for_a_person_and_sends_nothing_unapproved(troupe, server):
    with serve(troupe, troupe.pipeline(["a"], approve=["a"])) as web, client_of(web) as client:
        stream = ask(client, stream=True)
        run = stream.response.headers["X-Request-Id"]
        (first,) = web.wait(run, "waiting")["pending"]
        web.post(f"/api/approvals/{first['id']}", {"verdict": "revise", "text": "Again"})
        (second,) = web.wait(run, "waiting")["pending"]
        web.post(f"/api/approvals/{second['id']}", {"verdict": "approve"})
        assert list(texts(stream)) == ["Reply 2."]


def test_failures_are_typed_and_not_retried(troupe, server):
    poor = troupe.pipeline(["a"], file="poor.json", budget={"max_usd": 0.000001})
    broken = troupe.pipeline({"a": sh("exit 3")}, file="broken.json")
    link = [{"type": "image_url", "image_url": {"url": troupe.write("a.png", png()).as_uri()}}]
    tool = {"type": "function", "function": {"name": "f"}}
    attempts = []
    with serve(troupe, troupe.pipeline(["a"]), poor, broken) as web:
        client = client_of(web, attempts=attempts)
        cases = [
            ({"model": "nothing"}, 404, "model_not_found"),
            ({"messages": []}, 400, "at least one"),
            ({"messages": [{"role": "user", "content": link}]}, 400, "data: URL"),
            ({"tools": [tool]}, 400, "own tools"),
            ({"n": 2}, 400, "only be 1"),
            ({"stream": True, "extra_body": {"inputs": {"x": 1}}}, 422, "input"),
            ({"extra_headers": {"Authorization": "Bearer no"}}, 401, "invalid_api_key"),
            ({"model": "poor"}, 402, "budget_exceeded"),
            ({"model": "broken"}, 502, "run_failed"),
        ]
        for fields, status, words in cases:
            with pytest.raises(openai.APIStatusError) as caught:
                ask(client, **fields)
            assert caught.value.status_code == status and words in str(caught.value.body)
        assert len(attempts) == len(cases)
        assert sorted(row["name"] for row in all_runs(troupe)) == ["broken", "poor"]
        with pytest.raises(openai.APIError, match="budget"):
            list(ask(client, model="poor", stream=True))
    assert server.requests == []


@pytest.mark.parametrize("mode", ["whole", "stream"])
def test_the_node_client(troupe, server, mode):
    with serve(troupe, troupe.pipeline(["a"])) as web:
        token = web.token("app", "caller")
        said = run_in_node(troupe, "openai.cjs", f"{web.url}/v1", token, "p", mode)
    assert (said["models"], said["content"]) == (["p"], "Reply 1.")
    assert nanousd(said["usage"]["cost_usd"]) == server.bill


def test_the_node_client_pays_once_too(troupe, server):
    # The command outlasts the client's timeout, so the answer can only come to a retry.
    with serve(troupe, troupe.pipeline({"a": {}, "slow": sh("sleep 1.5; cat")})) as web:
        token = web.token("app", "caller")
        said = run_in_node(troupe, "openai.cjs", f"{web.url}/v1", token, "p", "whole", 500)
    assert (said["content"], len(server.requests), len(all_runs(troupe))) == ("Reply 1.", 1, 1)
