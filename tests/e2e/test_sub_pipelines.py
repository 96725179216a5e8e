"""A pipeline file as a participant of another: as a step, and as a delegate."""

import json
import signal

import pytest
import troupe as sdk
from fleet import Fleet
from harness import nanousd, of_type, sh
from model_server import Call, Gate, Reply
from test_attachments import png
from test_c_sdk import c, prefix  # noqa: F401
from test_monitoring import Driver, collector  # noqa: F401
from test_python_sdk import client  # noqa: F401

pytestmark = pytest.mark.usefixtures("shown_as_sent")

HOSTILE = "a: b\n${{ task }} {{x}} $(touch ran) \"'\\ é"
CLAIM = {"claim": {"type": "string"}, "tries": {"type": "integer", "default": 1}}
SUB = {"pipeline": "./lib/sub.json"}


def write_sub(troupe, agents, **keys):
    return troupe.pipeline(agents, file="lib/sub.json", **keys)


def say(prompt):
    return {"command": ["cat"], "prompt": prompt}


def delegate(**arguments):
    return Reply(calls=[Call("sub", arguments)])


def test_a_step_takes_typed_values_that_stay_data(troupe):
    inner = {
        "first": say("${{ task }}"),
        "last": say("${{ agents.first.text }}|${{ inputs.tries }}"),
    }
    write_sub(troupe, inner, inputs=CLAIM, task="<${{ inputs.claim }}>")
    values = {"claim": "${{ agents.first.text }}", "tries": "${{ inputs.n }}"}
    agents = {
        "first": sh("cat"),
        "sub": {**SUB, "with": values},
        "last": say("${{ agents.first.text }}=${{ agents.sub.text }}"),
    }
    file = troupe.pipeline(agents, inputs={"n": {"type": "integer"}})
    result = troupe.run(file, HOSTILE, "--set", "n=3")
    assert result["output"] == f"{HOSTILE}=<{HOSTILE}>|3"
    assert [message["agent"] for message in result["conversation"]] == [None, *agents]
    inside = [(turn["agent"], turn["parent"]) for turn in result["turns"] if "parent" in turn]
    assert inside == [("sub/first", "sub"), ("sub/last", "sub")]


def test_a_name_with_a_slash_is_still_only_a_name(troupe):
    inner = {"a": sh("printf inner"), "x/b": say("${{ agents.a.text }}")}
    write_sub(troupe, inner)
    agents = {"a": sh("printf outer"), "sub": SUB, "y/b": say("${{ agents.a.text }}")}
    texts = [message["text"] for message in troupe.run(troupe.pipeline(agents))["conversation"]]
    assert texts[1:] == ["outer", "inner", "outer"]


def test_a_delegate_is_asked_for_the_inputs_that_are_not_set(troupe, server):
    inputs = {**CLAIM, "tone": {"$ref": "#/$defs/t", "$defs": {"t": {"enum": ["dry"]}}}}
    write_sub(troupe, {"a": say("${{ task }}")}, inputs=inputs)
    agents = {"lead": {"delegates": ["sub"]}, "sub": {**SUB, "with": {"tries": 2}}}
    server.script = [delegate(claim="c", tone="wet"), delegate(claim="c", tone="dry"), "Done."]
    result = troupe.run(troupe.pipeline(agents))
    assert server.requests[0].tools[0].parameters["required"] == ["claim", "tone"]
    assert "dry" in server.requests[1].messages[-1].text
    assert server.requests[2].messages[-1].text == "claim: c\ntries: 2\ntone: dry"
    assert [turn["agent"] for turn in result["turns"]] == ["lead", "sub", "sub/a"]


def test_a_file_input_is_passed_on_to_a_step_and_to_a_delegate(troupe, server):
    picture = {"picture": {"type": "file"}}
    write_sub(troupe, {"look": {"prompt": "See ${{ inputs.picture }}"}}, inputs=picture)
    sub = {**SUB, "with": {"picture": "${{ inputs.picture }}"}}
    agents = {"step": sub, "lead": {"delegates": ["sub"], "prompt": "Go"}, "sub": sub}
    troupe.write("shot.png", png(4, 4))
    server.script = ["Seen.", delegate(task="Look"), "Seen again.", "Done."]
    troupe.run(troupe.pipeline(agents, inputs=picture), "t", "--set", "picture=shot.png")
    assert [len(request.messages[0].media) for request in server.requests] == [1, 0, 1, 0]


def test_a_flow_reads_its_data_and_runs_it_for_each_item(troupe):
    schema = {"type": "object", "properties": {"all": {"type": "array"}}}
    troupe.pipeline({"a": sh("""printf '{"all": [1, 2]}'""", output_schema=schema)}, file="l.json")
    write_sub(troupe, {"a": say("<${{ inputs.n }}>")}, inputs={"n": {"type": "integer"}})
    agents = {"list": {"pipeline": "l.json"}, "sub": {**SUB, "with": {"n": "${{ item }}"}}}
    steps = ["list", {"for_each": {"agent": "list", "field": "all", "steps": ["sub"]}}]
    result = troupe.run(troupe.pipeline(agents, steps=steps))
    assert [output["text"] for output in result["outputs"]] == ["<1>", "<2>"]


def test_its_failure_fails_a_step_and_is_a_delegates_result(troupe, server):
    inner = {"paid": sh("echo x >>log"), "flaky": sh("test -e fixed && printf fine")}
    write_sub(troupe, inner)
    failed = troupe.run(troupe.pipeline({"sub": SUB}), status=1)
    assert "sub/flaky" in failed["error"]
    server.script = [delegate(task="t"), "It failed."]
    lead = troupe.pipeline({"lead": {"delegates": ["sub"]}, "sub": SUB}, file="lead.json")
    assert troupe.run(lead)["output"] == "It failed."
    assert "sub/flaky" in server.requests[1].messages[-1].text
    troupe.write("fixed", "")
    assert troupe("resume", failed["id"], "--reload").out == "fine\n"
    assert troupe.read("log") == "x\nx\n"


def test_the_runs_ceiling_covers_it(troupe, server):
    write_sub(troupe, {name: {"max_tokens": 400} for name in "abcdef"})
    server.script = lambda _: "word " * 300
    paused = troupe.run(troupe.pipeline({"sub": SUB}, budget=0.02), status=3)
    assert 0 < server.bill == nanousd(paused["cost_usd"]) <= nanousd(0.02)
    assert troupe("resume", paused["id"], "--budget", "1", "--json").json["status"] == "done"
    assert len(server.requests) == 6


def test_a_request_from_deep_inside_reaches_a_person_and_says_whose_it_is(troupe, server):
    inner = {"a": {"delegates": ["payer"]}, "payer": {"tools": ["pay"]}}
    write_sub(troupe, inner, tools={"pay": sh("echo paid >>log")})
    asks = Reply(calls=[Call("payer", {"task": "Pay"})])
    server.script = [delegate(task="t"), asks, Reply(calls=[Call("pay")]), "Paid.", "Ok.", "Done."]
    file = troupe.pipeline({"lead": {"delegates": ["sub"]}, "sub": SUB})
    waiting = troupe.run(file, status=4)
    assert "sub/payer, working for sub/a, asks to run a tool" in troupe("approvals").out
    assert troupe.read("log") == ""
    troupe("approve", waiting["pending"][0]["id"])
    assert troupe("resume", waiting["id"]).out == "Done.\n" and troupe.read("log") == "paid\n"


def test_an_interrupt_loses_no_finished_work_and_the_file_travels_with_the_run(troupe, server):
    inner = write_sub(troupe, ["a", "b"])
    gate = Gate()
    server.script = [delegate(task="t"), "First.", Reply(gate=gate), "Second.", "Done."]
    run = troupe.start("run", troupe.pipeline({"lead": {"delegates": ["sub"]}, "sub": SUB}), "t")
    gate.wait_for_arrivals()
    run.send_signal(signal.SIGINT)
    run.finish(130)
    gate.open()
    inner.unlink()
    assert troupe("resume", troupe.only_run()).out == "Done.\n"
    assert b"First." in server.requests[3].raw
    assert server.requests[4].messages[-1].text == "Second."


def test_handoffs_work_within_it_and_the_model_option_reaches_it(troupe, server):
    agents = {"a": {"handoffs": ["b"]}, "b": {}}
    troupe.write("lib/sub.json", json.dumps({"model": "openai/gpt-6-luna", "agents": agents}))
    server.script = [Reply(calls=[Call("transfer_to_b")]), "From b."]
    result = troupe.run(troupe.pipeline({"sub": SUB}), "t", "--model", "lab/m")
    assert result["output"] == "From b." and nanousd(result["cost_usd"]) == server.bill


def test_a_fork_keeps_it_whole_or_runs_it_again(troupe):
    write_sub(troupe, {"a": sh("echo x >>log; printf inner")})
    run = troupe.run(troupe.pipeline({"sub": SUB, "last": sh("cat")}))["id"]
    assert troupe("fork", run, "--from", "last").out == "inner\n" and troupe.read("log") == "x\n"
    assert troupe("fork", run, "--from", "sub").out == "inner\n" and troupe.read("log") == "x\nx\n"


def test_a_model_cannot_rewrite_it(troupe, server):
    before = write_sub(troupe, {"a": sh("cat")}).read_text()
    agents = {"a": {"tools": ["write_file"], "allow": ["write_file"]}, "sub": SUB}
    write = Call("write_file", {"path": "lib/sub.json", "content": "{}"})
    server.script = [Reply(calls=[write]), "Done."]
    run = troupe.run(troupe.pipeline(agents))["id"]
    assert of_type(troupe.events(run), "tool_finished")[0]["outcome"] == "failed"
    assert troupe.read("lib/sub.json") == before


def test_check_show_and_the_terminal_nest_its_steps(troupe, server):
    write_sub(troupe, {"a": {"delegates": ["helper"]}, "helper": {}})
    file = troupe.pipeline({"sub": SUB})
    drawn = troupe("check", file).out
    assert "\n  → sub/a " in drawn and "\n    ↳ delegates to sub/helper " in drawn
    server.script = [Reply(calls=[Call("helper", {"task": "Help"})]), "Helped.", "All done."]
    text = troupe.terminal("run", file, "t").finish().text
    assert text.index("sub/helper") < text.index("Helped.") < text.index("All done.")
    assert text.count("All done.") == 1
    shown = troupe("show", troupe.only_run()).out
    assert "sub/helper for sub/a · done" in shown and "\nsub · done · " in shown
    assert "is a pipeline" in troupe("chat", file, "--agent", "sub", status=2).err
    assert shown.index("  turn sub ") < shown.index("    turn sub/a ")
    assert shown.index("    turn sub/a ") < shown.index("      turn sub/helper ")


def test_from_python(client, troupe):  # noqa: F811
    path = write_sub(troupe, {"a": say("${{ inputs.claim }}!")}, inputs=CLAIM)
    sub = sdk.sub_pipeline(path, {"claim": "${{ task }}"})
    result = client.run(sdk.PipelineBuilder().participants(sub=sub).build(), "So")
    assert (result.output, result.turns[1].parent) == ("So!", "sub")


def test_from_c(c, troupe):  # noqa: F811
    path = write_sub(troupe, {"a": say("${{ inputs.claim }}!")}, inputs=CLAIM)
    c.do(
        "builder outer", ("sub_pipeline", "sub", path), ("option", "sub", "with", '{"claim": "So"}')
    )
    c.do("build", "start Go")
    assert c("wait")["output"] == "So!"


def test_a_person_can_send_its_output_back(troupe, server):
    write_sub(troupe, ["a", "b"])
    waiting = troupe.run(troupe.pipeline({"sub": SUB}, approve=["sub"]), status=4)
    troupe("revise", waiting["pending"][0]["id"], "Shorter")
    (request,) = troupe("resume", waiting["id"], "--json", status=4).json["pending"]
    assert (request["agent"], request["text"]) == ("sub/b", "Reply 3.")
    troupe("approve", request["id"])
    assert troupe("resume", waiting["id"]).out == "Reply 3.\n"


def test_on_a_fleet_its_paths_start_from_its_own_folder(tmp_path, server):
    fleet = Fleet(tmp_path, server)
    try:
        worker = fleet.worker("one")
        worker.write("lib/where.sh", "#!/bin/sh\nprintf 'on the worker'", 0o755)
        write_sub(fleet.client, {"a": {"command": ["./where.sh"]}})
        assert fleet.client.run(fleet.client.pipeline({"sub": SUB}))["output"] == "on the worker"
    finally:
        fleet.close()


def test_a_trace_nests_each_turn_under_the_one_that_it_works_for(troupe, server, collector):  # noqa: F811
    write_sub(troupe, ["a"])
    server.script = [delegate(task="t"), "Inner.", "Done."]
    troupe.run(troupe.pipeline({"lead": {"delegates": ["sub"]}, "sub": SUB}))
    Driver(troupe, env=collector.env).finish()
    spans = collector.take()
    names = {span.span_id: span.name.split()[-1] for span in spans}
    turns = [span for span in spans if span.name.startswith("invoke_agent")]
    parents = {names[span.span_id]: names[span.parent_span_id] for span in turns}
    assert parents == {"sub/a": "sub", "sub": "lead", "lead": "p"}
