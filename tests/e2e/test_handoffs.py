"""An agent hands its step, or a conversation, over to another."""

import json

import pytest
import troupe as sdk
from harness import APIS, nanousd, of_type, sh
from model_server import Call, Gate, Reply
from test_c_sdk import c, prefix  # noqa: F401
from test_python_sdk import client  # noqa: F401

pytestmark = pytest.mark.usefixtures("shown_as_sent")

VERDICT = {"type": "object", "properties": {"ok": {"type": "boolean"}}, "required": ["ok"]}


def desk(**keys):
    """`keys` adds to each agent, by its name."""
    agents = {
        "desk": {"handoffs": ["billing", "tech"]},
        "billing": {"description": "Handles refunds", "handoffs": ["desk"]},
        "tech": {},
    }
    return {
        name: {"instructions": f"You are {name}.", **agent, **keys.get(name, {})}
        for name, agent in agents.items()
    }


def transfer(name, text=""):
    return Reply(text, calls=[Call(f"transfer_to_{name}")])


def speakers(server):
    return [request.system.split(".")[0].split()[-1] for request in server.requests]


@pytest.mark.parametrize("api", APIS)
def test_the_receiver_gets_the_text_and_none_of_the_givers_tools(troupe, server, api):
    troupe.write("notes.txt", "only the desk reads this")
    agents = {**desk(desk={"tools": ["read_file"]}), "last": sh("cat")}
    server.script = [
        Reply(calls=[Call("read_file", {"path": "notes.txt"})]),
        transfer("billing", "Order 7 was charged twice."),
        "Refunded.",
    ]
    result = troupe.run(troupe.pipeline(agents, api=api))
    assert result["output"] == "Refunded."
    assert [(turn["agent"], turn.get("handoff")) for turn in result["turns"]] == [
        ("desk", "billing"),
        ("billing", None),
        ("last", None),
    ]
    giver, _, receiver = server.requests
    assert "Handles refunds" in giver.tools[1].description
    assert [tool.name for tool in receiver.tools] == ["transfer_to_desk"]
    assert not any(message.calls or message.role == "tool" for message in receiver.messages)
    assert b"the task" in receiver.raw and b"charged twice" in receiver.raw
    assert b"only the desk" not in receiver.raw


@pytest.mark.parametrize("api", APIS)
def test_only_the_first_of_several_is_taken_and_no_call_is_left_unanswered(troupe, server, api):
    agents = desk(desk={"tools": ["mark"], "allow": ["mark"]})
    calls = [Call("transfer_to_billing"), Call("transfer_to_tech"), Call("mark")]
    server.script = [Reply(calls=calls), transfer("desk"), "Anything else?"]
    file = troupe.pipeline(agents, api=api, tools={"mark": sh("echo ran >>log")})
    assert troupe.run(file)["output"] == "Anything else?"
    assert speakers(server) == ["desk", "billing", "desk"] and troupe.read("log") == ""


def test_a_ping_pong_is_stopped_as_a_loop(troupe, server):
    server.script = lambda request: transfer("billing" if "desk." in request.system else "desk")
    result = troupe.run(troupe.pipeline(desk()), status=1)
    assert result["turns"][-1]["finish"] == "loop" and "handing over" in result["error"]
    assert len(server.requests) == 5


def test_the_receivers_reply_is_read_and_reviewed_as_the_steps(troupe, server):
    schema = {"output_schema": VERDICT}
    agents = desk(desk=schema, billing=schema, tech=schema)
    agents["yes"] = {"command": ["cat"], "prompt": "ok is ${{ agents.desk.data.ok }}"}
    steps = ["desk", {"route": {"agent": "desk", "field": "ok", "cases": {"true": ["yes"]}}}]
    server.script = [transfer("billing"), '{"ok": true}']
    waiting = troupe.run(troupe.pipeline(agents, steps=steps, approve=["desk"]), status=4)
    (request,) = waiting["pending"]
    assert (request["agent"], json.loads(request["text"])) == ("billing", {"ok": True})
    troupe("approve", request["id"])
    assert troupe("resume", waiting["id"]).out == "ok is true\n"


def test_the_receiver_has_its_own_gates(troupe, server):
    agents = desk(desk={"tools": ["pay"], "allow": ["pay"]}, billing={"tools": ["pay"]})
    server.script = [transfer("billing"), Reply(calls=[Call("pay")])]
    file = troupe.pipeline(agents, tools={"pay": sh("echo paid >>log")})
    (request,) = troupe.run(file, status=4)["pending"]
    assert (request["agent"], request["tool"], troupe.read("log")) == ("billing", "pay", "")


def test_a_crash_after_a_handoff_repeats_nothing_of_the_givers(troupe, server):
    gate = Gate()
    server.script = [transfer("billing"), Reply("lost", gate=gate), "Refunded."]
    troupe.start("run", troupe.pipeline(desk()), "the task")
    gate.wait_for_arrivals()
    troupe.kill_everything()
    gate.open()
    assert troupe("resume", troupe.only_run()).out == "Refunded.\n"
    assert speakers(server) == ["desk", "billing", "billing"]


def test_a_fork_keeps_a_step_that_was_handed_over(troupe, server):
    agents = {**desk(), "last": {"instructions": "You are last."}}
    server.script = [transfer("billing"), "Refunded.", "One.", "Two."]
    first = troupe.run(troupe.pipeline(agents))
    fork = troupe("fork", first["id"], "--from", "last", "--json").json
    assert fork["conversation"][:-1] == first["conversation"][:-1] and fork["output"] == "Two."
    assert speakers(server) == ["desk", "billing", "last", "last"]
    refused = troupe("fork", first["id"], "--from", "billing", status=None)
    assert refused.returncode and "no step for billing" in refused.err


def test_in_a_chat_the_receiver_stays_until_it_is_cleared(troupe, server):
    agents = {"finder": {"instructions": "You are finder.", "prompt": "Find ${{ task }}"}}
    agents |= desk(billing={"delegates": ["finder"]})
    server.script = [
        transfer("billing"),
        "Which order?",
        Reply(calls=[Call("finder", {"task": "order 7"})]),
        "Paid twice.",
        "Refunded.",
        "Hello.",
    ]
    chat = troupe("chat", troupe.pipeline(agents), stdin="A refund\nSeven\n/clear\nHi\n")
    assert chat.out.split("\n") == ["Which order?", "Refunded.", "Hello.", ""]
    assert speakers(server) == ["desk", "billing", "billing", "finder", "billing", "desk"]
    assert [message.text for message in server.requests[3].messages] == ["Find order 7"]


def test_a_turn_from_python_ends_with_the_last_reply(client, troupe, server):  # noqa: F811
    asks = Reply(calls=[Call("tech", {"task": "Is it down?"})])
    server.script = [transfer("billing"), asks, "No.", "Which order?", "Refunded."]
    conversation = client.converse(troupe.pipeline(desk(billing={"delegates": ["tech"]})))
    first = conversation.turn("A refund")
    assert (first.text, first.steps, nanousd(first.cost_usd)) == ("Which order?", 3, server.bill)
    assert conversation.turn("Seven").text == conversation.last.text == "Refunded."
    assert speakers(server) == ["desk", "billing", "tech", "billing", "billing"]


def test_a_turn_from_c_ends_with_the_last_reply(c, troupe, server):  # noqa: F811
    asks = Reply(calls=[Call("tech", {"task": "Is it down?"})])
    server.script = [transfer("billing"), asks, "No.", "Which order?", "Refunded."]
    c.do(("load", troupe.pipeline(desk(billing={"delegates": ["tech"]}))), "converse")
    assert [c("turn", text)["output"] for text in ("A refund", "7")] == [
        "Which order?",
        "Refunded.",
    ]
    assert speakers(server) == ["desk", "billing", "tech", "billing", "billing"]


def test_check_show_and_watch_tell_of_it(troupe, server):
    file = troupe.pipeline(desk(desk={"delegates": ["finder"]}) | {"finder": {}})
    assert "↳ hands over to billing" in troupe("check", file).out
    assert 'n3 -.->|"hands over to"| n1' in troupe("check", file, "--mermaid").out
    asks = Reply(calls=[Call("finder", {"task": "Who?"})])
    server.script = [asks, "Ann.", transfer("billing", "Over to you."), "Refunded."]
    text = troupe.terminal("run", file, "t").finish().text
    assert text.count("Over to you.") == 1 and "[hands over to billing]" in text
    run = troupe.only_run()
    shown = troupe("show", run).out
    assert "desk · handed over to billing" in shown and "finder for desk · " in shown
    assert of_type(troupe.events(run), "turn_finished")[1]["handoff"] == "billing"


def test_a_reloaded_conversation_stays_with_the_receiver(troupe, server):
    server.script = [transfer("billing"), "Which order?", "Refunded."]
    troupe("chat", troupe.pipeline(desk()), stdin="A refund\n")
    troupe.pipeline(desk(billing={"instructions": "You are edited."}))
    troupe("resume", troupe.only_run(), "--reload")
    assert troupe("send", troupe.only_run(), "Seven").out == "Refunded.\n"
    assert speakers(server) == ["desk", "billing", "edited"]


def test_a_function_can_take_over(client, troupe, server):  # noqa: F811
    @sdk.participant("refunds")
    def refunds(turn):
        return "Refunded."

    agents = {"desk": {"handoffs": ["billing"]}, "billing": {"external": "refunds"}}
    server.script = [transfer("billing")]
    with sdk.serving(refunds):
        assert client.run(troupe.pipeline(agents), "A refund").output == "Refunded."


def test_a_giver_with_a_prompt_is_sent_it_again_in_the_next_round(troupe, server):
    agents = desk(desk={"prompt": "Sort out ${{ task }}"})
    until = {"agent": "desk", "field": "ok", "equals": True}
    agents["desk"]["output_schema"] = agents["billing"]["output_schema"] = VERDICT
    agents["tech"]["output_schema"] = VERDICT
    steps = [{"repeat": {"steps": ["desk"], "until": until, "max": 2}}]
    server.script = [transfer("billing"), '{"ok": false}', '{"ok": true}']
    troupe.run(troupe.pipeline(agents, steps=steps), "order 7")
    assert speakers(server) == ["desk", "billing", "desk"]
    assert "".join(m.text for m in server.requests[2].messages).count("Sort out order 7") == 2
