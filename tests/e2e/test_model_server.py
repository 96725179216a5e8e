"""The other tests trust the model server to refuse, to misbehave on cue and to bill. It does."""

import http.client
import json
import ssl
from contextlib import closing

import pytest
from model_server import Call, Gate, HttpError, Message, ModelServer, Prices, Reply, Tool, Usage

CHAT, RESPONSES, ANTHROPIC = "chat/completions", "responses", "messages"
CAP = {CHAT: "max_tokens", RESPONSES: "max_output_tokens", ANTHROPIC: "max_tokens"}
MARK = {"cache_control": {"type": "ephemeral"}}
USER = {"role": "user", "content": "task"}
ASSISTANT = {"role": "assistant", "content": "draft"}
each_api = pytest.mark.parametrize("api", CAP)


@pytest.fixture
def server():
    with ModelServer() as started:
        yield started


def body(api, *items, cap=100, **fields):
    extra = {
        CHAT: {"stream_options": {"include_usage": True}},
        RESPONSES: {"include": ["reasoning.encrypted_content"]},
        ANTHROPIC: {},
    }[api]
    history = {"input" if api == RESPONSES else "messages": list(items or [USER])}
    return {"model": "m", "stream": True, CAP[api]: cap, **history, **extra, **fields}


def tool(api, name):
    function = {"name": name, "parameters": {"type": "object"}}
    return {
        CHAT: {"type": "function", "function": function},
        RESPONSES: {"type": "function", **function},
        ANTHROPIC: {"name": name, "input_schema": {"type": "object"}},
    }[api]


def call(api, id="c1", state=None):
    """The items of a reply that calls f, after the reasoning "hmm" if there is a state."""
    function = {"name": "f", "arguments": "{}"}
    if api == CHAT:
        signed = {"extra_content": {"google": {"thought_signature": state}}} if state else {}
        calls = [{"id": id, "type": "function", "function": function, **signed}]
        return [
            {"role": "assistant", "content": None, "tool_calls": calls, "reasoning_content": "hmm"}
        ]
    if api == RESPONSES:
        thought = {"type": "reasoning", "id": "rs_1", "summary": [], "encrypted_content": state}
        return [thought] * bool(state) + [{"type": "function_call", "call_id": id, **function}]
    thought = {"type": "thinking", "thinking": "hmm", "signature": state}
    use = {"type": "tool_use", "id": id, "name": "f", "input": {}}
    return [{"role": "assistant", "content": [thought] * bool(state) + [use]}]


def result(api, id="c1"):
    block = {"type": "tool_result", "tool_use_id": id, "content": "42"}
    return {
        CHAT: {"role": "tool", "tool_call_id": id, "content": "42"},
        RESPONSES: {"type": "function_call_output", "call_id": id, "output": "42"},
        ANTHROPIC: {"role": "user", "content": [block]},
    }[api]


def connect(server):
    return http.client.HTTPConnection("127.0.0.1", server.port, timeout=30)


def send(server, api, content=None, connection=None, **headers):
    connection = connection or connect(server)
    usual = {"authorization": f"Bearer {server.key}", "x-api-key": server.key}
    usual["anthropic-version"] = "2023-06-01"
    connection.request("POST", f"/v1/{api}", json.dumps(content or body(api)), usual | headers)
    return connection


def post(server, api, content=None, **headers):
    with closing(send(server, api, content, **headers)) as connection:
        response = connection.getresponse()
        return response.status, response.read().decode()


def values(stream, key):
    """Every value under that key, at any depth, in any event."""
    found = []
    for line in stream.splitlines():
        if line.startswith("data: {"):
            json.loads(line[6:], object_hook=lambda o: found.append(o.get(key)) or o)
    return [value for value in found if value is not None]


def text(api, stream):
    pieces = values(stream, {CHAT: "content", RESPONSES: "delta", ANTHROPIC: "text"}[api])
    return "".join(pieces)


def read_until(response, part):
    stream = ""
    while part not in stream:
        line = response.readline().decode()
        assert line
        stream += line
    return stream


def refused(server, api, content=None, **headers):
    bill = server.bill
    status, answer = post(server, api, content, **headers)
    refusal = server.refusals.pop()
    assert (status, json.loads(answer)["error"]["message"]) == (refusal.status, refusal.message)
    assert server.bill == bill
    return status, refusal.rule


def bad_bodies():
    for api in CAP:
        yield api, "trailing_assistant", body(api, USER, ASSISTANT)
        yield api, "dangling_call", body(api, USER, *call(api), USER)
        yield api, "dangling_call", body(api, USER, *call(api))
        yield api, "dangling_result", body(api, USER, *call(api), result(api, "other"))
        yield api, "call_id", body(api, USER, *call(api, ""), result(api, ""))
        yield api, "call_id", body(api, USER, *[*call(api), result(api)] * 2)
        yield api, "empty_text", body(api, USER, ASSISTANT | {"content": " \n"}, USER)
        yield api, "output_cap", body(api, cap=None)
        yield api, "tool_name", body(api, tools=[tool(api, "files.read")])
        yield api, "tool_name", body(api, tools=[tool(api, "f" * 65)])
        yield api, "tool_name", body(api, tools=[tool(api, "f")] * 2)
        yield api, "unknown_field", body(api, colour="red")
        yield api, "not_streamed", body(api, stream=False)
        yield api, "malformed", body(api, {"role": "user", "content": 5})
        yield api, "state_invalid", body(api, USER, *call(api, state="forged"), result(api))
    yield CHAT, "empty_tool_calls", body(CHAT, USER, ASSISTANT | {"tool_calls": []}, USER)
    yield CHAT, "role_order", body(CHAT, USER, {"role": "system", "content": "late"}, USER)
    yield ANTHROPIC, "role_order", body(ANTHROPIC, USER, USER)
    yield ANTHROPIC, "empty_text", body(ANTHROPIC, system=[{"type": "text", "text": ""}])
    yield RESPONSES, "call_id", body(RESPONSES, USER, *call(RESPONSES, "c" * 65))
    nullable = {"format": {"schema": {"type": ["string", "null"], "enum": ["a", None]}}}
    yield ANTHROPIC, "schema", body(ANTHROPIC, output_config=nullable)
    marked = {"type": "text", "text": "a", **MARK}
    yield ANTHROPIC, "cache_marks", body(ANTHROPIC, system=[marked] * 5)


@pytest.mark.parametrize(("api", "rule", "content"), list(bad_bodies()))
def test_a_bad_body_is_refused(server, api, rule, content):
    assert refused(server, api, content) == (400, rule)


@each_api
def test_other_refusals(server, api):
    assert refused(server, api, authorization="Bearer no", **{"x-api-key": "no"}) == (401, "key")
    assert refused(server, ANTHROPIC, **{"anthropic-version": ""}) == (400, "version")
    assert refused(server, "absent", body(api)) == (404, "path")
    server.script = []
    assert refused(server, api) == (400, "script")
    server.script = lambda request: 1 / 0
    assert refused(server, api) == (400, "script")
    server.context_tokens = 1
    assert refused(server, api) == (400, "context")


def test_anthropics_current_version_refuses_a_temperature(server):
    warm, current = body(ANTHROPIC, temperature=1), {"anthropic-version": "2026-10-21"}
    assert post(server, ANTHROPIC, warm)[0] == 200
    assert refused(server, ANTHROPIC, warm, **current) == (400, "unknown_field")


def test_anthropic_takes_its_key_in_either_header(server):
    assert post(server, ANTHROPIC, authorization="")[0] == 200
    assert post(server, ANTHROPIC, **{"x-api-key": ""})[0] == 200


@each_api
def test_reasoning_state_must_come_back_unchanged(server, api):
    server.script = [Reply(calls=[Call("f", id="c1")], reasoning="hmm"), "kept", "trimmed"]
    key = {CHAT: "thought_signature", RESPONSES: "encrypted_content", ANTHROPIC: "signature"}[api]
    state = values(post(server, api)[1], key)[-1]

    def again(state, first=USER, **fields):
        return body(api, first, *call(api, state=state), result(api), **fields)

    assert refused(server, api, again(None)) == (400, "state_missing")
    assert refused(server, api, again(state + "x")) == (400, "state_invalid")
    assert refused(server, api, again(state, model="other")) == (400, "state_invalid")
    if api == CHAT:
        forgetful = again(state)
        del forgetful["messages"][1]["reasoning_content"]
        assert refused(server, api, forgetful) == (400, "state_missing")
    assert text(api, post(server, api, again(state))[1]) == "kept"
    trimmed = USER | {"content": "a note"}
    if api == ANTHROPIC:
        assert refused(server, api, again(state, trimmed)) == (400, "state_moved")
    assert text(api, post(server, api, again(None, trimmed))[1]) == "trimmed"


@each_api
def test_the_log_is_the_same_for_each_api(server, api):
    shape = {"type": "json_schema", "schema": {"type": "object"}}
    fields = {
        CHAT: {"response_format": {"type": "json_schema", "json_schema": shape}},
        RESPONSES: {"instructions": "Be brief.", "text": {"format": shape}},
        ANTHROPIC: {"system": "Be brief.", "output_config": {"format": shape}},
    }[api]
    system = [{"role": "system", "content": "Be brief."}] * (api == CHAT)
    items = [*system, USER, *call(api), result(api)]
    post(server, api, body(api, *items, tools=[tool(api, "f")], **fields))
    [request] = server.requests
    assert (request.model, request.system, request.max_tokens) == ("m", "Be brief.", 100)
    assert request.tools == [Tool("f", "", {"type": "object"})]
    assert request.schema == {"type": "object"}
    assert request.messages == [
        Message("user", "task"),
        Message("assistant", calls=[Call("f", {}, "c1")]),
        Message("tool", "42", call_id="c1"),
    ]


@each_api
def test_the_cap_cuts_the_reply_and_the_bill(server, api):
    server.script = ["日本語" * 10, Reply("ok", usage=False)]
    _, stream = post(server, api, body(api, cap=2))
    assert text(api, stream) == "日本"
    assert {CHAT: '"length"', RESPONSES: "max_output_tokens", ANTHROPIC: "max_tokens"}[
        api
    ] in stream
    assert values(stream, "completion_tokens" if api == CHAT else "output_tokens")[-1] == 2
    assert server.bill == 4 * 3000 + 2 * 15000
    server.prices = Prices(input=0.1, output=0.4)
    assert values(post(server, api)[1], "usage") == []
    assert server.requests[1].cost == 4 * 100 + 400


@each_api
def test_a_repeated_prefix_is_cached(server, api):
    long = USER | {"content": "word" * 1997}
    marks = MARK if api == ANTHROPIC else {}
    post(server, api, body(api, long, **marks))
    _, stream = post(server, api, body(api, long, ASSISTANT, USER, **marks))
    first, second = server.requests
    assert first.usage == Usage(2000, 2, 0, 2000 if marks else 0)
    assert second.usage == Usage(2009, 2, 2000, 9 if marks else 0)
    assert second.cost == 2000 * 300 + 9 * (3750 if marks else 3000) + 2 * 15000
    assert values(stream, "cache_read_input_tokens" if marks else "cached_tokens") == [2000]
    post(server, api, body(api, long))
    assert server.requests[2].usage.cache_read == (0 if marks else 2000)


@each_api
def test_faults_come_on_cue_and_are_billed(server, api):
    faults = ("error", "end", "drop", "pings")
    server.script = [Reply("Hello there", fault=fault, after=5) for fault in faults]
    _, stream = post(server, api)
    assert text(api, stream) == "Hello" and values(stream, "error")
    _, stream = post(server, api)
    assert text(api, stream) == "Hello" and not values(stream, "error")
    with pytest.raises(http.client.IncompleteRead):
        post(server, api)
    with closing(send(server, api)) as connection:
        ping = "event: ping" if api == ANTHROPIC else ": keep-alive"
        assert text(api, read_until(connection.getresponse(), ping)) == "Hello"
    server.wait_until(lambda: server.requests[3].hung_up)
    assert server.bill == 4 * (4 * 3000 + 3 * 15000)


def test_a_stall_is_silent_and_a_drop_may_come_first(server):
    server.script = [Reply("x", fault="drop"), Reply("x", fault="stall")]
    with pytest.raises(http.client.RemoteDisconnected):
        post(server, CHAT)
    with closing(send(server, CHAT)) as connection:
        server.wait_for_requests(2)
        connection.sock.settimeout(0.2)
        with pytest.raises(TimeoutError):
            connection.getresponse()


def test_an_error_is_free_and_the_connection_is_kept(server):
    gate = Gate()
    busy = HttpError(529, headers={"Retry-After": "2"})
    server.script = [busy, Reply("Hello there", gate=gate, after=5)]
    with closing(send(server, ANTHROPIC)) as connection:
        response = connection.getresponse()
        assert (response.status, response.headers["Retry-After"]) == (529, "2")
        assert json.load(response)["error"]["type"] == "overloaded_error"
        assert (server.bill, server.refusals) == (0, [])
        response = send(server, ANTHROPIC, connection=connection).getresponse()
        read_until(response, '"Hello"')
        gate.wait_for_arrivals()
        assert server.active == 1
        gate.open()
        assert text(ANTHROPIC, response.read().decode()) == " there"
    assert [request.connection for request in server.requests] == [1, 1]
    assert server.peak_concurrency == 1


def test_many_requests_wait_at_one_gate(server):
    gate = Gate()
    server.script = lambda request: Reply("ok", gate=gate)
    connections = [send(server, CHAT) for _ in range(250)]
    gate.wait_for_arrivals(250)
    assert server.peak_concurrency == 250
    gate.open()
    for connection in connections:
        with closing(connection):
            assert text(CHAT, connection.getresponse().read().decode()) == "ok"


def test_tls():
    with ModelServer(["secure", Reply(fault="stall")], tls=True) as server:
        with pytest.raises(ssl.SSLCertVerificationError):
            http.client.HTTPSConnection("127.0.0.1", server.port).connect()
        trust = ssl.create_default_context(cafile=server.ca_file)
        connection = http.client.HTTPSConnection("127.0.0.1", server.port, context=trust)
        response = send(server, CHAT, connection=connection).getresponse()
        assert text(CHAT, response.read().decode()) == "secure"
        send(server, CHAT, connection=connection)
        server.wait_for_requests(2)
    with closing(connection), pytest.raises(ConnectionError):
        connection.getresponse()
