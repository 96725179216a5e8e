"""The step loop, on every API and both ways of reasoning."""

import itertools
import json

import pytest
from harness import APIS, TIMEOUT_S, is_alive, kill, nanousd, of_type, sh, types_of, wait_for
from model_server import Call, Gate, Reply

pytestmark = pytest.mark.usefixtures("shown_as_sent")

TEXT = {"type": "object", "properties": {"text": {"type": "string"}}, "required": ["text"]}
ECHO = sh("tee -a calls", parameters=TEXT, description="Repeats")
HELD = "echo $$ >> starts; until [ -e go ]; do sleep 0.02; done; echo finished"
VERDICT = {
    "type": "object",
    "properties": {"ok": {"type": "boolean"}},
    "required": ["ok"],
    "additionalProperties": False,
}


def with_tools(troupe, tools=None, api="openai-chat", **agent):
    tools = tools or {"echo": ECHO}
    agent = {"tools": list(tools), "allow": ["*"], **agent}
    return troupe.pipeline({"a": agent}, api=api, tools=tools)


def echo(text, **options):
    return Reply(calls=[Call("echo", {"text": text})], **options)


def results(request):
    return [message.text for message in request.messages if message.role == "tool"]


def step(*actions, answer=""):
    calls = [{"tool": tool, "arguments": arguments} for tool, arguments in actions]
    fields = {"situation": "s", "task": [], "actions": calls, "completed": bool(answer)}
    return json.dumps({**fields, "answer": answer})


@pytest.mark.parametrize("api", APIS)
def test_tools_run_in_order_and_reasoning_goes_back(troupe, server, api):
    both = [Call("echo", {"text": "é1"}), Call("echo", {"text": "2"})]
    server.script = [
        Reply("Looking", calls=both, reasoning="hm"),
        echo("3", reasoning="so"),
        "Done",
    ]
    result = troupe.run(with_tools(troupe, api=api))
    assert (result["output"], result["turns"][0]["steps"]) == ("Done", 3)
    assert [json.loads(text)["text"] for text in results(server.requests[2])] == ["é1", "2", "3"]
    assert [tuple(tool) for tool in server.requests[0].tools] == [("echo", "Repeats", TEXT)]
    assert nanousd(result["cost_usd"]) == server.bill
    events = troupe.events(result["id"])
    assert types_of(events)[2:10] == [
        *["step_started", "call_reserved", "model_call", "decision"],
        *["tool_started", "tool_finished"] * 2,
    ]
    reserved = [event["reserved_nanousd"] for event in of_type(events, "call_reserved")]
    assert all(
        hold >= request.cost for hold, request in zip(reserved, server.requests, strict=True)
    )


def test_tool_traffic_stays_with_its_own_agent(troupe, server):
    server.script = [echo("private", reasoning="hm"), "Draft", "Notes", "Final"]
    agents = {"a": {"tools": ["echo"], "allow": ["echo"]}, "b": {"model": "lab/other"}}
    troupe.run(
        troupe.pipeline(agents, api="anthropic", tools={"echo": ECHO}, steps=["a", "b", "a"])
    )
    assert b"private" not in server.requests[2].raw and b"signature" not in server.requests[2].raw
    assert "private" in results(server.requests[3])[0]


@pytest.mark.parametrize("api", APIS)
def test_every_call_gets_one_result_that_says_what_happened(troupe, server, api):
    tools = {"echo": ECHO, "broken": sh("echo why >&2; exit 2"), "wipe": sh("echo x > wiped")}
    calls = [
        Call("nonesuch"),
        Call("echo", {"text": 5}),
        Call("echo", '{"text": "a", "text": "b"}'),
        Call("broken"),
        Call("wipe"),
        Call("echo", {"text": "fine"}),
    ]
    server.script = [Reply(calls=calls), "Done"]
    troupe.run(with_tools(troupe, tools, api, deny=["wi*"]))
    unknown, wrong, twice, failed, denied, fine = results(server.requests[1])
    assert unknown == 'Failed: unknown tool "nonesuch". You have echo, broken.'
    assert "$.text" in wrong and "duplicate" in twice and "status 2.\nwhy" in failed
    assert denied.startswith("Denied, not run") and not troupe.read("wiped")
    assert troupe.read("calls") == fine


@pytest.mark.parametrize("api", APIS)
def test_a_call_cut_off_by_the_token_limit_does_not_run(troupe, server, api):
    server.script = lambda _: Reply(calls=[Call("touch"), Call("touch", "")], stop="length")
    result = troupe.run(with_tools(troupe, {"touch": sh("echo x >> ran")}, api), status=1)
    assert result["turns"][0]["finish"] == "length" and not troupe.read("ran")
    server.script = ["Done"]
    troupe("resume", result["id"])


def test_large_output_keeps_its_head_and_tail(troupe, server):
    flood = sh("echo head; yes é | head -c 50000000; echo tail")
    server.script = [Reply(calls=[Call("flood")]), "Done"]
    troupe.run(with_tools(troupe, {"flood": flood}))
    (text,) = results(server.requests[1])
    assert text.startswith("head") and text.endswith("tail\n") and "\ufffd" not in text
    assert len(text.encode()) < 33 * 1024


def test_a_timeout_ends_the_tool_and_its_children(troupe, server):
    slow = sh("setsid sleep 600 & echo $! > child; wait", timeout_s=TIMEOUT_S)
    server.script = [Reply(calls=[Call("slow")]), "Done"]
    troupe.run(with_tools(troupe, {"slow": slow}))
    assert "timed out" in results(server.requests[1])[0]
    assert not is_alive(int(troupe.read("child")))


def test_max_steps_fails_the_run_and_resume_keeps_the_steps(troupe, server):
    server.script = lambda request: echo(f"a different call, number {request.number}")
    result = troupe.run(with_tools(troupe, max_steps=3), status=1)
    assert (result["turns"][0]["finish"], len(server.requests)) == ("max_steps", 3)
    server.script = ["Done"]
    assert troupe("resume", result["id"]).out == "Done\n"
    assert len(results(server.requests[3])) == len(troupe.read("calls").splitlines()) == 3


@pytest.mark.parametrize("api", APIS)
def test_a_loop_is_warned_at_three_and_ended_at_six_across_a_crash(troupe, server, api):
    gate = Gate()
    server.script = lambda r: echo("same", gate=gate if r.number == 5 else None)
    command = troupe.start("run", with_tools(troupe, api=api), "x", "--json")
    gate.wait_for_arrivals()
    kill(troupe.busy_actor())
    result = command.finish(1).json
    assert (result["turns"][0]["finish"], result["turns"][0]["steps"]) == ("loop", 6)
    warned = ["loop" in request.messages[-1].text for request in server.requests]
    assert warned[:4] == [False, False, False, True]
    assert of_type(troupe.events(result["id"]), "loop_warning")


def test_progress_is_not_taken_for_a_loop(troupe, server):
    poll = sh("echo x >> polls; wc -l < polls")
    write = [Call("write_file", {"path": "f", "content": f"v{i}"}) for i in range(8)]
    edit = [
        Call("edit_file", {"path": "f", "old_text": f"v{i}", "new_text": f"v{i - 1}"})
        for i in range(7, 0, -1)
    ]
    search = [Call("search_files", {"pattern": f"absent{i}"}) for i in range(8)]
    say_ok = [Call("ok", {"n": i}) for i in range(8)]
    calls = [*[Call("poll")] * 8, *write, *edit, *search, *say_ok]
    server.script = [*(Reply(calls=[call]) for call in calls), "Done"]
    tools = ["poll", "ok", "write_file", "edit_file", "search_files"]
    agents = {"a": {"tools": tools, "allow": ["*"]}}
    result = troupe.run(troupe.pipeline(agents, tools={"poll": poll, "ok": sh("echo ok")}))
    assert of_type(troupe.events(result["id"]), "loop_warning") == [] and troupe.read("f") == "v0"


@pytest.mark.parametrize("api", APIS)
def test_schema_guided_reasoning(troupe, server, api):
    server.script = [
        step(("echo", {"text": "first"})),
        "I forgot the format.",
        step(),
        "```json\n" + step(("echo", {"text": "last"}), answer="All done") + "\n```",
    ]
    result = troupe.run(with_tools(troupe, api=api, reasoning="schema"))
    assert result["output"] == "All done" and "last" in troupe.read("calls")
    first = server.requests[0]
    assert first.tools == [] and "echo: Repeats" in first.system
    assert "situation" in (first.schema or {}).get("required", first.system)
    feedback = [request.messages[-1].text for request in server.requests[1:]]
    assert feedback[0] == 'Result of echo:\n{"text":"first"}\n'
    assert "not valid JSON" in feedback[1] and "no action" in feedback[2]


def test_a_tools_own_references_survive_in_the_step_schema(troupe, server):
    parameters = {
        "type": "object",
        "properties": {"at": {"$ref": "#/$defs/point"}},
        "$defs": {"point": {"type": "integer"}},
    }
    server.script = [step(answer="x")]
    troupe.run(with_tools(troupe, {"t": sh("cat", parameters=parameters)}, reasoning="schema"))
    target = server.requests[0].schema
    (choice,) = target["properties"]["actions"]["items"]["anyOf"]
    for name in choice["properties"]["arguments"]["properties"]["at"]["$ref"].split("/")[1:]:
        target = target[int(name) if name.isdigit() else name]
    assert target == {"type": "integer"}


def test_dithering_is_a_loop(troupe, server):
    server.script = lambda request: step()
    result = troupe.run(with_tools(troupe, reasoning="schema"), status=1)
    assert (result["turns"][0]["finish"], len(server.requests)) == ("loop", 6)


@pytest.mark.parametrize("api", APIS)
@pytest.mark.parametrize("reasoning", ["tools", "schema"])
def test_an_answer_that_breaks_its_schema_goes_back(troupe, server, api, reasoning):
    answers = ['{"ok": "yes"}', '```json\n{"ok": true}\n```']
    server.script = answers if reasoning == "tools" else [step(answer=text) for text in answers]
    file = troupe.pipeline({"a": {"output_schema": VERDICT, "reasoning": reasoning}}, api=api)
    result = troupe.run(file)
    assert (result["data"], result["output"]) == ({"ok": True}, '{"ok": true}')
    assert "$.ok" in server.requests[1].messages[-1].text


def test_corrections_are_bounded(troupe, server):
    server.script = lambda request: f"Not JSON {request.number}"
    result = troupe.run(troupe.pipeline({"a": {"output_schema": VERDICT}}), status=1)
    assert len(server.requests) == 4 and "3 corrections" in result["error"]


@pytest.mark.parametrize("api", APIS)
@pytest.mark.parametrize("cause", ["setting", "refusal"])
def test_a_long_context_is_trimmed_seldom_and_whole_steps_go(troupe, server, api, cause):
    numbers = itertools.count()

    def twenty_steps(request):
        n = next(numbers)
        return echo(f"step {n} " + "padding " * 100, reasoning=f"hm {n}") if n < 20 else "Done"

    server.script = twenty_steps
    if cause == "refusal":
        server.context_tokens = 4000
    setting = {"context": "trim", "context_tokens": 4000 if cause == "setting" else None}
    file = with_tools(troupe, api=api, instructions="Keep going.", max_tokens=500, **setting)
    result = troupe.run(file, "THE TASK")
    assert {refusal.rule for refusal in server.refusals} <= {"context"}
    assert bool(server.refusals) == (cause == "refusal")
    server.refusals.clear()

    last = server.requests[-1]
    assert last.system == "Keep going." and last.messages[0].text.startswith("THE TASK")
    assert last.raw.count(b"were dropped") == 1 and "step 19" in results(last)[-1]
    assert max(request.usage.input for request in server.requests) <= 4000
    events = troupe.events(result["id"])
    assert 2 <= len(of_type(events, "context_trimmed")) <= 5
    assert len(of_type(events, "tool_finished")) == 20 and result["turns"][0]["steps"] == 21


def test_a_task_that_cannot_fit_fails_at_once(troupe, server):
    server.context_tokens = 100
    result = troupe.run(troupe.pipeline({"a": {"max_tokens": 10}}), "word " * 1000, status=1)
    assert "context" in result["error"] and len(server.refusals) == 1
    server.refusals.clear()


@pytest.mark.parametrize("api", APIS)
@pytest.mark.parametrize("how", ["actor", "everything", "interrupt"])
def test_a_tool_of_unknown_outcome_is_reported_and_not_run_again(troupe, server, api, how):
    calls = [Call("echo", {"text": "1"}), Call("pay"), Call("echo", {"text": "3"})]
    server.script = [Reply(calls=calls, reasoning="hm"), "Done"]
    troupe.start("run", with_tools(troupe, {"echo": ECHO, "pay": sh(HELD)}, api), "x")
    tool = int(wait_for(lambda: troupe.read("starts")))
    run = troupe.only_run()
    if how == "actor":
        kill(troupe.busy_actor())
    elif how == "everything":
        troupe.kill_everything()
    else:
        troupe("interrupt", run)
    assert troupe("resume", run).out == "Done\n" and not is_alive(tool)
    assert "may have had effects" in results(server.requests[1])[1]
    assert (len(troupe.read("starts").split()), len(troupe.read("calls").splitlines())) == (1, 2)


@pytest.mark.parametrize("how", ["actor", "interrupt"])
def test_an_idempotent_tool_is_simply_run_again(troupe, server, how):
    server.script = [Reply(calls=[Call("look")]), "Done"]
    troupe.start("run", with_tools(troupe, {"look": sh(HELD, idempotent=True)}), "x")
    wait_for(lambda: troupe.read("starts"))
    run = troupe.only_run()
    if how == "actor":
        kill(troupe.busy_actor())
    else:
        troupe("interrupt", run)
    follower = troupe.start("resume", run)
    wait_for(lambda: len(troupe.read("starts").split()) == 2)
    troupe.write("go", "")
    follower.finish()
    assert results(server.requests[1]) == ["finished\n"]


def test_a_slow_tool_outlives_a_broker_and_runs_once(troupe, server):
    server.script = [Reply(calls=[Call("pay")]), "Done"]
    command = troupe.start("run", with_tools(troupe, {"pay": sh(HELD)}), "x")
    wait_for(lambda: troupe.read("starts"))
    kill(troupe.status()["broker_pid"])
    troupe.write("go", "")
    command.finish()
    assert results(server.requests[1]) == ["finished\n"] and len(troupe.read("starts").split()) == 1


def test_a_terminal_shows_each_tool_call(troupe, server):
    server.script = [step(("echo", {"text": "\x9bhi"}), ("gone", {})), step(answer="The answer")]
    text = troupe.terminal("run", with_tools(troupe, reasoning="schema"), "x").finish().text
    assert "▸ echo" in text and "✗ gone" in text and "\nThe answer\n" in text and "\x9b" not in text
