"""The Python package in an async application: the client, participants, tools and Pydantic."""

import asyncio
import gc
import inspect
import json
import os
import re
import signal
import socket
import threading
from typing import Annotated, Literal

import httpx
import pydantic
import pytest
import troupe as sdk
import zmq
from harness import ROOT, SANITIZED, WAIT_SECONDS, kill, sh, wait_for
from model_server import Call, Gate, Reply
from test_python_sdk import EXAMPLES, become, lab, python, served
from troupe import events, subscriptions


@pytest.fixture
def host(troupe, monkeypatch):
    become(monkeypatch, troupe)
    return troupe


def run(main):
    """Calls `main` with an AsyncClient."""

    async def with_client():
        async with asyncio.timeout(4 * WAIT_SECONDS), sdk.AsyncClient() as client:
            return await main(client)

    return asyncio.run(with_client())


def call_once(tool, arguments):
    """A model that calls the tool, and then repeats its result."""

    def script(request):
        if len(request.messages) == 1:
            return Reply(calls=[Call(tool, arguments)])
        return f"It said: {request.messages[-1].text}"

    return script


def zmq_sockets():
    gc.collect()  # or those that earlier tests dropped could go between two counts
    return sum(type(each) is zmq.Socket and not each.closed for each in gc.get_objects())


def cat():
    return sdk.PipelineBuilder().participants(a=sdk.command("cat")).build()


# The client


def test_the_blocking_classes_have_every_async_method():
    for name in ("Client", "Run", "Conversation"):
        blocking, original = getattr(sdk, name), getattr(sdk, f"Async{name}")
        public = [each for each in dir(original) if not each.startswith("_")]
        assert public == [each for each in dir(blocking) if not each.startswith("_")]
        for each in public:
            if inspect.isfunction(method := getattr(blocking, each)):
                wanted = inspect.signature(getattr(original, each)).parameters
                assert inspect.signature(method).parameters == wanted


def test_conversations_that_await_approval_hold_no_thread(host, server):
    count = 100 if SANITIZED else 1000
    server.script = call_once("note", {})
    note = sh("echo noted", description="Notes")
    pipeline = lab(server, a=sdk.agent(tools=["note"])).tools(note=note).build()

    async def main(client):
        requests = asyncio.Queue()

        async def on_event(update):
            if isinstance(update, events.ApprovalRequested):
                await requests.put(update)

        chats = await asyncio.gather(*(client.converse(pipeline) for _ in range(count)))
        sockets = zmq_sockets()
        turns = [asyncio.create_task(chat.turn("Go", on_event=on_event)) for chat in chats]
        asked = {(each := await requests.get()).run: each.id for _ in chats}
        ours = [each for each in threading.enumerate() if each.name.startswith("troupe")]
        assert len(ours) <= 5 and zmq_sockets() == sockets + 1
        assert len(await client.pending()) == count and not any(turn.done() for turn in turns)
        assert (await client.run(cat(), "at once")).output == "at once"
        await asyncio.gather(*(chat.respond(asked[chat.id], "approve") for chat in chats))
        return {outcome.text.strip() for outcome in await asyncio.gather(*turns)}

    assert run(main) == {"It said: noted"}


def test_a_stream_has_text_and_every_event_though_its_inbox_overflows(host, server, monkeypatch):
    gate = Gate()
    server.script = [Reply("Hello there", gate=gate, after=5), "Again"]

    async def main(client):
        chat = await client.converse(lab(server, a=sdk.agent()).build())
        async for update in chat.stream("Hi"):
            if isinstance(update, sdk.Delta) and update.text == "Hello":
                gate.open()
        monkeypatch.setattr(subscriptions, "INBOX_MESSAGES_MAX", 1)
        seen = [each async for each in chat.stream("More") if isinstance(each, sdk.Event)]
        numbers = [each.run_seq for each in seen]
        assert numbers == list(range(numbers[0], numbers[-1] + 1))
        assert (seen[0].type, seen[-1].type) == ("prompt", "turn_finished")
        return [turn.text for turn in await chat.history()]

    assert run(main) == ["Hello there", "Again"]


def test_cancelling_a_run_pauses_it_and_closing_ends_every_wait(host, server):
    gate = Gate()
    server.script = lambda _: Reply("late", gate=gate)

    async def main(client):
        running = asyncio.create_task(client.run(lab(server, a=sdk.agent()).build(), "x"))
        await asyncio.to_thread(gate.wait_for_arrivals)
        running.cancel()
        with pytest.raises(asyncio.CancelledError):
            await running
        (row,) = [row async for row in client.runs()]
        result = await (await client.get_run(row.id)).wait()
        assert (result.status, result.reason) == ("paused", "interrupted")
        waiting = asyncio.ensure_future(anext(client.events(after=10**9)))
        await client.status()
        await client.close()
        with pytest.raises(sdk.TroupeError, match="closed"):
            await waiting

    run(main)


def test_a_waiting_turn_outlasts_the_broker(host, server):
    server.script = call_once("note", {})
    note = sh("echo noted", description="Notes")

    async def main(client):
        chat = await client.converse(
            lab(server, a=sdk.agent(tools=["note"])).tools(note=note).build()
        )

        async def on_event(update):
            if isinstance(update, events.ApprovalRequested):
                kill((await client.status()).broker_pid)
                await chat.respond(update.id, "approve")

        return await chat.turn("Go", on_event=on_event)

    assert run(main).text.strip() == "It said: noted"


def test_the_blocking_client_works_inside_a_loop_and_its_iterator_outlives_that(host):
    threads = set()

    async def main(client):
        result = client.run(cat(), "x", on_event=lambda _: threads.add(threading.current_thread()))
        updates = client.get_run(result.id).events()
        return next(updates), updates

    with sdk.Client() as client:
        first, rest = asyncio.run(main(client))
        assert first.run_seq == 1 and list(rest)[-1].status == "done"
    assert threads == {threading.current_thread()}


def test_a_forked_child_makes_its_own_client(host):
    program = """
import os, troupe
cat = troupe.PipelineBuilder().participants(a=troupe.command("cat")).build()
with troupe.Client() as client:
    client.run(cat, "before")
    if not os.fork():
        try:
            client.status()
        except troupe.TroupeError as error:
            print(error)
        client.close()
        with troupe.Client() as own:
            print(own.run(cat, "child").output, flush=True)
        os._exit(0)
    os.wait()
    print(client.run(cat, "parent").output)
"""
    lines = python(host, "-c", program).finish().out.splitlines()
    assert lines == ["a forked child needs a client of its own", "child", "parent"]


# Participants


def test_an_async_participant_takes_many_turns_at_once_on_the_callers_loop(host):
    async def main(client):
        everyone, loop = asyncio.Barrier(40), asyncio.get_running_loop()

        @sdk.participant("shout")
        async def shout(turn):
            assert asyncio.get_running_loop() is loop
            await everyone.wait()
            if turn.text == "t0":
                asyncio.current_task().cancel()
                await asyncio.sleep(0)
            return turn.text.upper()

        pipeline, threads = served(), threading.active_count()
        async with sdk.serving(shout, concurrency=40):
            results = await asyncio.gather(*(client.run(pipeline, f"t{n}") for n in range(40)))
            assert threading.active_count() - threads < 10
        assert len((await client.status()).workers) == 1
        return results

    cancelled, *rest = run(main)
    assert cancelled.error.endswith("CancelledError")
    assert [result.output for result in rest] == [f"T{n}" for n in range(1, 40)]


def test_plain_functions_take_turns_at_once_and_sigterm_lets_them_finish(host):
    program = """
import os, time, troupe
@troupe.participant("shout")
def shout(turn):
    open(turn.text, "w").close()
    while not os.path.exists("go"):
        time.sleep(0.01)
    return turn.text.upper()
troupe.serve(shout, concurrency=3)
"""
    service = python(host, "-c", program)
    with sdk.Client() as client:
        runs = [client.start(served(), name) for name in "abc"]
        wait_for(lambda: all(os.path.exists(name) for name in "abc"))
        service.send_signal(signal.SIGTERM)
        host.write("go", "")
        assert [each.wait().output for each in runs] == list("ABC") and service.finish()
    for wrong in (0, 129):
        with pytest.raises(ValueError, match="from 1 to 128"):
            sdk.serving(sdk.participant("p")(str), concurrency=wrong)


def test_an_error_in_the_block_cancels_the_turns_in_hand(host):
    async def main(client):
        began = asyncio.Event()

        @sdk.participant("shout")
        async def forever(turn):
            began.set()
            await asyncio.Event().wait()

        with pytest.raises(ZeroDivisionError):
            async with sdk.serving(forever):
                started = await client.start(served(), "x")
                await began.wait()
                raise ZeroDivisionError
        return await started.wait()

    assert run(main).reason == "outcome_unknown"


# Pydantic, and tools


class Item(pydantic.BaseModel):
    kind: Literal["item"]
    count: int = pydantic.Field(gt=0)


class Gift(pydantic.BaseModel):
    kind: Literal["gift"]


class Order(pydantic.BaseModel):
    lines: list[Annotated[Item | Gift, pydantic.Field(discriminator="kind")]]
    for_whom: str = pydantic.Field(alias="forWhom")


class Tree(pydantic.BaseModel):
    branches: list["Tree"]


ORDER = {"lines": [{"kind": "item", "count": 2}], "forWhom": "me"}


def test_pydantic_classes_are_schemas_inputs_and_results(host, server):
    order = Order(**ORDER)
    server.script = [json.dumps(ORDER)]
    pipeline = (
        lab(server, a=sdk.agent(output_schema=Order), f=sdk.external("f", output_schema=Tree))
        .inputs(order=Order)
        .task("For ${{ inputs.order.forWhom }}")
        .build()
    )
    tree = Tree(branches=[Tree(branches=[])])
    with sdk.Client() as client, sdk.serving(sdk.participant("f")(lambda turn: tree)):
        result = client.run(pipeline, inputs={"order": order})
        with pytest.raises(sdk.InvalidRequest, match="forWhom"):
            client.run(pipeline, inputs={"order": {"lines": []}})
    assert server.requests[0].messages[0].text == "For me"
    assert sdk.parse(Tree, result) == tree and sdk.parse(Order, result.turns[0].text) == order
    assert sdk.parse(dict[str, list], result) == result.data
    with pytest.raises(ValueError, match=r"reply\.lines: Field required"):
        sdk.parse(Order, result)


def test_a_tool_takes_pydantic_classes():
    @sdk.tool
    def place(orders: list[Order]) -> Order:
        return orders[0]

    def climb(tree: Tree): ...

    assert "$defs" not in json.dumps(place.parameters)
    output, failed = place._run({"orders": [ORDER]})
    assert (json.loads(output), failed) == (ORDER, False)
    output, failed = place._run({"orders": [{**ORDER, "lines": [{"kind": "item", "count": 0}]}]})
    assert failed and output.startswith("arguments.orders[0].lines.0.item.count: ")
    with pytest.raises(TypeError, match="Tree holds itself"):
        sdk.tool(climb)


def test_the_package_does_not_import_pydantic(host):
    program = "import sys, troupe; troupe.parse(int, '1'); print('pydantic' in sys.modules)"
    assert python(host, "-c", program).finish().out == "False\n"


def test_a_tool_runs_in_this_process_once_it_is_approved(host, server):
    server.script = call_once("shop__place", {"order": ORDER})
    placed = []

    @sdk.tool
    async def place(order: Order) -> int:
        placed.append((order, asyncio.get_running_loop()))
        return order.lines[0].count

    class Arguments(pydantic.BaseModel):
        order: Order

    edited = Order(lines=[Item(kind="item", count=5)], forWhom="you")

    async def main(client):
        async with sdk.serving_tools(place) as shop:
            pipeline = lab(server, a=sdk.agent(tools=["shop"])).tools(shop=shop).build()
            (request,) = (await client.run(pipeline, "x")).pending
            assert placed == []
            # The tools keep no session, so no actor has to stay for them.
            assert [a for a in (await client.status()).actors if a.run == request.run] == []
            waiting = await client.respond(request, "approve", arguments=Arguments(order=edited))
            assert (await waiting.wait()).output.endswith("5")
        assert placed == [(edited, asyncio.get_running_loop())]

    run(main)


def test_tools_are_only_for_those_with_the_secret(host, monkeypatch):
    calls = []

    @sdk.tool
    def note() -> None:
        calls.append(1)

    monkeypatch.setenv("TROUPE_TOOLS_AUTHORIZATION", "Bearer made-up")
    call = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": "note"}}
    with sdk.serving_tools(note) as tools:
        url = tools["mcp"]["url"]
        for headers in ({}, {"Authorization": "Bearer other"}):
            assert httpx.post(url, json=call, headers=headers).status_code == 401
        assert calls == []
        httpx.post(url, json=call, headers={"Authorization": "Bearer made-up"}).raise_for_status()
        assert calls == [1]
        taken = sdk.serving_tools(note, port=httpx.URL(url).port)
        with pytest.raises(sdk.TroupeError, match="cannot serve tools on port"), taken:
            pass


# Examples


def test_the_manuals_async_program(troupe):
    manual = (ROOT / "docs/sdk-python.md").read_text()
    program = re.search(r"```python\n(import asyncio.*?)```", manual, re.S)[1]
    assert python(troupe, "-c", program).finish().out == "['ONE', 'TWO']\nTHREE\n"


def server_sent_events(response):
    for line in response.iter_lines():
        if line.startswith("event: "):
            name = line.removeprefix("event: ")
        elif line.startswith("data: "):
            yield name, json.loads(line.removeprefix("data: "))


def test_the_fastapi_example(troupe, server):
    """A copy that differs in where its provider is."""
    here = f'.provider("openai", base_url="{server.url}").budget('
    troupe.write("app.py", (EXAMPLES / "fastapi_chat.py").read_text().replace(".budget(", here))
    gate, refund = Gate(), {"order": 7, "dollars": 12.5}
    server.script = [
        Reply(calls=[Call("shop__pay_refund", {"refund": refund})]),
        Reply("Paid in full.", gate=gate, after=4),
    ]
    env = {"MODEL": "openai/gpt-4o-mini", "OPENAI_API_KEY": server.key, "TOOLS_PORT": "0"}
    address = str(troupe.workspace / "app.sock")
    app = python(troupe, "-m", "uvicorn", "app:app", "--uds", address, env=env)

    def is_listening():
        with socket.socket(socket.AF_UNIX) as probe:
            return probe.connect_ex(address) == 0

    wait_for(lambda: app.poll() is not None or is_listening(), "the application to start")
    assert app.poll() is None, app.finish(None).err
    transport = httpx.HTTPTransport(uds=address)
    with httpx.Client(transport=transport, base_url="http://app", timeout=WAIT_SECONDS) as web:
        chat = f"/chats/{web.post('/chats').json()['id']}"
        with web.stream("POST", f"{chat}/messages", json={"text": "Refund me"}) as response:
            stream = server_sent_events(response)
            name, approval = next(stream)
            assert (name, approval["arguments"]) == ("approval", {"refund": refund})
            assert web.get("/refunds").json() == []
            answer = f"{chat}/approvals/{approval['id']}"
            assert web.post(answer, json={"approve": True}).status_code == 204
            streamed = ""
            while streamed != "Paid":
                streamed += next(stream)[1]["text"]
            gate.open()
            assert list(stream)[-1] == ("reply", {"text": "Paid in full."})
        assert web.post(answer, json={"approve": True}).status_code == 400
        assert web.get("/refunds").json() == [refund]
