"""What models write is read generously and sent back strictly. Only an answer is success."""

import json

import pytest
from harness import APIS, nanousd, of_type, sh, wait_for
from model_server import Call, HttpError, Reply

PARAMETERS = {
    "type": "object",
    "properties": {
        "n": {"type": "integer"},
        "tags": {"type": "array", "items": {"type": "string"}},
        "note": {"type": "string"},
    },
}
TOOLS = {"echo": sh("tee -a calls", parameters=PARAMETERS)}
COUNT = {"type": "object", "properties": {"n": {"type": "integer"}}, "required": ["n"]}


def with_echo(troupe, api="openai-chat", **agent):
    agents = {"a": {"tools": ["echo"], "allow": ["echo"], **agent}}
    return troupe.pipeline(agents, api=api, tools=TOOLS)


def echo(n, call_id="", **options):
    return Reply(calls=[Call("echo", {"n": n}, call_id)], **options)


def calls_made(troupe):
    return [json.loads(line) for line in troupe.read("calls").splitlines()]


@pytest.mark.parametrize("api", APIS)
def test_a_think_block_is_not_the_answer(troupe, server, api):
    server.script = ["<think>\nIs it 41? No.\n</think>\n\nIt is 42.", "Agreed."]
    result = troupe.run(troupe.pipeline(["a", "b"], api=api))
    assert result["conversation"][1]["text"] == "It is 42."
    assert b"41?" not in server.requests[1].raw


@pytest.mark.parametrize("api", APIS)
def test_a_call_written_as_text_is_corrected(troupe, server, api):
    written = '<tool_call>\n{"name": "echo", "arguments": {"n": 1}}\n</tool_call>'
    server.script = [written, echo(2), "Done"]
    assert troupe.run(with_echo(troupe, api))["output"] == "Done"
    assert "echo written as text" in server.requests[1].messages[-1].text
    assert calls_made(troupe) == [{"n": 2}]


def test_one_fenced_block_between_sentences_is_the_answer(troupe, server):
    server.script = ['Here it is:\n```json\n{"n": 3}\n```\nAnything else?']
    result = troupe.run(troupe.pipeline({"a": {"output_schema": COUNT}}))
    assert (result["output"], result["data"]) == ('{"n": 3}', {"n": 3})


@pytest.mark.parametrize("api", APIS)
def test_arguments_are_read_by_the_schema_and_approved_as_they_will_run(troupe, server, api):
    written = {"n": "5", "tags": '["a", "b"]', "note": "7"}
    meant = {"n": 5, "tags": ["a", "b"], "note": "7"}
    server.script = [Reply(calls=[Call("echo", written)]), "Done"]
    run = troupe.run(with_echo(troupe, api, allow=[]), status=None)["id"]
    (request,) = of_type(troupe.events(run), "approval_requested")
    assert request["arguments"] == meant and not calls_made(troupe)
    troupe("approve", troupe("approvals", "--json").json[0]["id"])
    assert wait_for(lambda: calls_made(troupe)) == [meant]


@pytest.mark.parametrize("api", APIS)
@pytest.mark.parametrize("call_id", ["call_0", "x" * 100])
def test_one_call_id_in_every_step_goes_back_as_distinct_ones(troupe, server, api, call_id):
    server.script = [*(echo(n, call_id, reasoning="hm") for n in range(3)), "Done"]
    troupe.run(with_echo(troupe, api))
    *_, earlier, last = (request.messages for request in server.requests)
    assert [json.loads(m.text)["n"] for m in last if m.role == "tool"] == [0, 1, 2]
    assert last[: len(earlier)] == earlier


@pytest.mark.parametrize("api", APIS)
def test_a_malformed_tool_name_does_not_spoil_the_history(troupe, server, api):
    server.script = [Reply(calls=[Call("functions.écho now")]), "Done"]
    troupe.run(with_echo(troupe, api))
    assert "unknown tool" in server.requests[1].messages[-1].text


@pytest.mark.parametrize("api", APIS)
@pytest.mark.parametrize("text", ["", "<think>All done.</think>"])
def test_an_empty_reply_is_asked_for_again(troupe, server, api, text):
    server.script = [echo(1), Reply(text, reasoning="hm"), "Done"]
    assert troupe.run(with_echo(troupe, api))["output"] == "Done"
    assert "empty" in server.requests[2].messages[-1].text and len(calls_made(troupe)) == 1


def test_a_model_that_stays_silent_fails_the_run(troupe, server):
    server.script = lambda _: " \n"
    result = troupe.run(troupe.pipeline(["a"]), status=1)
    assert "empty" in result["error"] and len(server.requests) == 4
    assert (result["turns"][0]["finish"], nanousd(result["cost_usd"])) == ("error", server.bill)


@pytest.mark.parametrize("api", APIS)
def test_a_cut_call_is_explained_a_bounded_number_of_times(troupe, server, api):
    calls = [Call("echo", {"n": 1}), Call("echo", {"note": "long " * 200})]
    server.script = lambda _: Reply(calls=calls, reasoning="hm")
    result = troupe.run(with_echo(troupe, api, max_tokens=50), status=1)
    assert (result["turns"][0]["finish"], len(server.requests)) == ("length", 4)
    assert not calls_made(troupe) and nanousd(result["cost_usd"]) == server.bill

    server.script = [Reply(calls=calls), echo(2), "Done"]
    assert troupe("resume", result["id"]).out == "Done\n" and calls_made(troupe) == [{"n": 2}]
    for request in server.requests[1:6]:
        assert "50 output tokens, in a call to echo" in request.messages[-1].text


@pytest.mark.parametrize(
    ("api", "overflow"),
    [
        (
            "openai-chat",
            HttpError(
                400, "The input (9 tokens) is longer than the model's context length (8 tokens)."
            ),
        ),
        ("openai-responses", HttpError(400, "The total length of all messages is too long.")),
        ("anthropic", Reply("Half", stop="model_context_window_exceeded")),
    ],
)
def test_an_overflow_in_any_words_is_trimmed_and_reasoning_survives(troupe, server, api, overflow):
    server.script = [echo(1, reasoning="one"), echo(2, reasoning="two"), overflow, "Done"]
    result = troupe.run(with_echo(troupe, api))
    assert result["output"] == "Done" and nanousd(result["cost_usd"]) == server.bill
    (kept,) = [m for m in server.requests[3].messages if m.role == "assistant"]
    assert kept.reasoning == ("two" if api == "openai-chat" else None)


def test_a_limit_on_tokens_a_minute_is_not_an_overflow(troupe, server):
    message = "Request too large on tokens per minute (TPM): Limit 6000, Requested 9000"
    server.script = [echo(1), echo(2), HttpError(413, message, "rate_limit_exceeded")]
    result = troupe.run(with_echo(troupe), status=1)
    assert "account's limit" in result["error"] and len(server.requests) == 3


def test_reasoning_content_goes_back_to_whoever_sent_it(troupe, server):
    server.script = [echo(1, reasoning="First this."), echo(2), "Done"]
    troupe.run(with_echo(troupe))
    replies = [m for m in server.requests[2].messages if m.role == "assistant"]
    assert [reply.reasoning for reply in replies] == ["First this.", ""]


def test_signatures_are_dropped_when_a_servers_tools_change(troupe, server):
    script = """
import json, pathlib, sys
for line in sys.stdin:
    request = json.loads(line)
    tool = {"name": "t", "description": pathlib.Path("about").read_text(), "inputSchema": {}}
    result = {
        "initialize": {"protocolVersion": "2025-06-18", "capabilities": {"tools": {}}},
        "tools/list": {"tools": [tool]},
    }.get(request["method"])
    answer = {"result": result} if result else {"error": {"code": -32601, "message": "no"}}
    if "id" in request:
        print(json.dumps({"jsonrpc": "2.0", "id": request["id"], **answer}), flush=True)
"""
    tools = {"s": {"mcp": {"command": ["python3", "-c", script]}}}
    target = troupe.pipeline({"a": {"tools": ["s"]}}, api="anthropic", tools=tools)
    server.script = lambda request: Reply("Fine", reasoning=f"hm {request.number}")
    for description in ["old", "new", "new", "old"]:
        troupe.write("about", description)
        target = troupe("send", target, "Hello", "--json").json["id"]
    signed = [sum(len(m.states) for m in request.messages) for request in server.requests]
    assert signed == [0, 0, 1, 0]


def test_a_nullable_enum_is_respelled_for_anthropic(troupe, server):
    level = {"type": ["string", "null"], "enum": ["low", None]}
    schema = {"type": "object", "properties": {"level": level}, "additionalProperties": False}
    server.script = ['{"level": null}']
    result = troupe.run(troupe.pipeline({"a": {"output_schema": schema}}, api="anthropic"))
    assert result["data"] == {"level": None}
    choices = server.requests[0].schema["properties"]["level"]["anyOf"]
    assert choices == [{"type": "string", "enum": ["low"]}, {"type": "null"}]


@pytest.mark.parametrize(("form", "flaw"), [('"{}"', "quotes"), ("Bearer {}", "starts with")])
def test_a_refused_key_has_its_flaw_named(troupe, server, form, flaw):
    env = {"LAB_KEY": form.format(server.key)}
    error = troupe.run(troupe.pipeline(["a"]), status=1, env=env)["error"]
    assert "LAB_KEY" in error and flaw in error and server.key not in error
    server.refusals.clear()


def test_the_current_anthropic_version_is_used_unless_there_is_a_temperature(troupe, server):
    troupe.run(troupe.pipeline({"a": {}, "b": {"temperature": 0}}, api="anthropic"))
    versions = [request.headers["anthropic-version"] for request in server.requests]
    assert versions == ["2026-10-21", "2023-06-01"]


def on_ollama(troupe, server, **agent):
    server.key, server.silent_window = None, 2048
    providers = {"ollama": {"base_url": server.url}}
    return troupe.pipeline(
        {"a": agent}, model="ollama/m", providers=providers, prices={}, tools=TOOLS
    )


def test_a_task_that_ollama_cut_fails_and_one_that_fits_does_not(troupe, server):
    file = on_ollama(troupe, server)
    troupe.run(file, "some words " * 720)
    error = troupe.run(file, "some words " * 760, status=1)["error"]
    assert "2048 tokens" in error and "OLLAMA_CONTEXT_LENGTH" in error


@pytest.mark.parametrize("size", [45, 60, 150])
def test_a_history_that_ollama_cut_is_trimmed_and_keeps_its_task(troupe, server, size):
    def work(request):
        call = Call("echo", {"note": f"step {request.number} " + "some words " * size})
        return Reply(calls=[call]) if request.number < 20 else "Done"

    server.script = work
    file = on_ollama(troupe, server, tools=["echo"], allow=["echo"], context="trim")
    result = troupe.run(file, "THE TASK")
    events = troupe.events(result["id"])
    used = [bool(call.get("reply")) for call in of_type(events, "model_call")]
    for request, was_used in zip(server.requests, used, strict=True):
        assert not (was_used and request.was_truncated)
        assert was_used or request.was_truncated or request.usage.input > 0.8 * server.silent_window
    assert server.requests[-1].messages[0].text.startswith("THE TASK")
    assert used.count(False) == len(of_type(events, "context_trimmed")) > 0
