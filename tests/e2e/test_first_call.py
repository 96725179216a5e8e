"""The broker reserves a turn's first call with its assignment, where it can tell the prompt's size.

A record that an actor asked for names that report, so a hold without one came with the assignment.
"""

import pytest
from harness import nanousd, of_type

SCHEMA = {"type": "object", "properties": {"n": {"type": "integer"}}}


def holds(troupe, run):
    return of_type(troupe.events(run), "call_reserved")


def was_asked_for(hold):
    return "report" in hold


@pytest.mark.parametrize(
    "settings",
    [{}, {"instructions": "Answer in ${{ inputs.language }}."}, {"output_schema": SCHEMA}],
    ids=["plain", "template", "schema"],
)
def test_it_holds_what_the_actor_would_ask_for(troupe, server, settings):
    """The actor asks again if the hold is too small for the request that it has built."""
    server.script = lambda request: '{"n": 1}'
    inputs = {"language": {"default": "a language with a very long name " * 9}}
    file = troupe.pipeline({"a": settings, "b": settings}, budget=5, inputs=inputs)
    result = troupe.run(file)
    assert [was_asked_for(hold) for hold in holds(troupe, result["id"])] == [False, False]
    assert all(hold["held_tokens"] > 0 for hold in holds(troupe, result["id"]))
    assert len(server.requests) == 2 and nanousd(result["cost_usd"]) == server.bill


def test_a_conversations_later_turns_count_from_the_providers_own_figure(troupe, server):
    server.script = lambda request: "ok"
    run = troupe("send", troupe.pipeline(["a"], budget=5), "word " * 2000, "--json").json["id"]
    troupe("send", run, "again")
    first, second = holds(troupe, run)
    assert not was_asked_for(first) and not was_asked_for(second)
    assert second["held_tokens"] < first["held_tokens"] / 2


def test_an_agent_with_tools_asks(troupe, server):
    server.script = ["ok"]
    run = troupe.run(troupe.pipeline({"a": {"tools": ["list_files"]}}, budget=5))["id"]
    assert [was_asked_for(hold) for hold in holds(troupe, run)] == [True]


def test_a_call_that_does_not_fit_is_not_made(troupe, server):
    result = troupe.run(troupe.pipeline(["a"], budget=0.000001), status=3)
    assert holds(troupe, result["id"]) == [] and server.requests == []
