"""Which endings of a reply count as an answer, and which are final."""

import pytest
from harness import APIS, nanousd, of_type
from model_server import Call, HttpError, Reply

COUNT = {"type": "object", "properties": {"n": {"type": "integer"}}, "required": ["n"]}
RESPONSES = "openai-responses"


@pytest.mark.parametrize(
    ("api", "code", "message"),
    [
        (RESPONSES, "bio_policy", "Blocked."),
        (RESPONSES, "misalignment_policy_violation", "Blocked."),
        ("openai-chat", "cyber_policy", "Blocked."),
        ("anthropic", "api_error", "Output blocked by content filtering policy"),
    ],
)
def test_a_policy_block_inside_a_stream_is_final(troupe, server, api, code, message):
    server.script = lambda _: Reply("Half", fault="error", error=HttpError(400, message, code))
    result = troupe.run(troupe.pipeline(["a"], api=api), status=1)
    assert len(server.requests) == 1 and "policy blocked" in result["error"]
    (hold,) = of_type(troupe.events(result["id"]), "call_reserved")
    assert nanousd(result["unconfirmed_usd"]) == hold["reserved_nanousd"]


@pytest.mark.parametrize("api", APIS)
@pytest.mark.parametrize("reason", ["content_filter", "guardrail_intervened"])
def test_a_policy_block_as_a_stop_reason_is_a_refusal(troupe, server, api, reason):
    server.script = [Reply("Half a sen", stop=reason)]
    result = troupe.run(troupe.pipeline(["a"], api=api), status=1)
    assert result["turns"][0]["finish"] == "refusal"
    assert (nanousd(result["cost_usd"]), result["unconfirmed_usd"]) == (server.bill, 0)


@pytest.mark.parametrize("api", APIS)
def test_a_reply_that_ends_in_a_fault_is_asked_for_again(troupe, server, api):
    server.script = [Reply("Half a sen", stop="network_error"), "Whole."]
    result = troupe.run(troupe.pipeline(["a"], api=api))
    assert result["output"] == "Whole." and nanousd(result["cost_usd"]) == server.bill


@pytest.mark.parametrize("api", APIS)
def test_an_unknown_ending_fails_by_name_and_runs_nothing(troupe, server, api):
    server.script = [Reply("Half a sen", calls=[Call("list_files")], stop="moon_phase")]
    result = troupe.run(troupe.pipeline({"a": {"tools": ["list_files"]}}, api=api), status=1)
    assert '"moon_phase"' in result["error"] and len(server.requests) == 1
    assert not of_type(troupe.events(result["id"]), "tool_started")


def test_commentary_is_not_part_of_the_answer(troupe, server):
    server.script = [Reply('{"n":3}', commentary="Let me count.")]
    result = troupe.run(troupe.pipeline({"a": {"output_schema": COUNT}}, api=RESPONSES))
    assert (result["output"], result["data"]) == ('{"n":3}', {"n": 3})


def test_commentary_alone_is_not_an_answer_and_goes_back_with_its_phase(troupe, server):
    server.script = [Reply(commentary="Let me count."), Reply("Three.", commentary="")]
    assert troupe.run(troupe.pipeline(["a"], api=RESPONSES))["output"] == "Three."
    _, reply, note = server.requests[1].messages
    assert (reply.text, reply.phases) == ("Let me count.", ["commentary"])
    assert "final answer" in note.text


def test_a_phase_outlasts_a_trim(troupe, server):
    looking = Reply(commentary="Looking.", calls=[Call("list_files")], reasoning="hm")
    server.script = [looking, looking, HttpError(400, code="context_length_exceeded"), "Done."]
    troupe.run(troupe.pipeline({"a": {"tools": ["list_files"]}}, api=RESPONSES))
    (kept,) = [message for message in server.requests[3].messages if message.role == "assistant"]
    assert (kept.states, kept.phases) == ([], ["commentary"])
