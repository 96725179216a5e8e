"""parallel, repeat, route, for_each and fork."""

import json
import re

import pytest
from fleet import Fleet
from harness import APIS, kill, nanousd, of_type, sh, types_of, wait_for
from model_server import Call, Gate, HttpError, Reply


def schema(**properties):
    return {"type": "object", "properties": properties, "required": list(properties)}


JUDGE = {"output_schema": schema(ok={"type": "boolean"})}
TRIAGE = {"output_schema": schema(team={"enum": ["billing", "tech", "other"]})}
PLANNER = {"output_schema": schema(items={"type": "array"})}
UNTIL_OK = {"agent": "judge", "field": "ok", "equals": True}


def flow(troupe, steps, special=None, **keys):
    """Each agent's instructions start with its name."""
    kinds = {"judge": JUDGE, "triage": TRIAGE, "planner": PLANNER, **(special or {})}
    names = ["a", "b", "c", "d", *kinds]
    agents = {name: {"instructions": name, **kinds.get(name, {})} for name in names}
    for agent in agents.values():
        if "command" in agent:
            del agent["instructions"]
    return troupe.pipeline(agents, steps=steps, **keys)


def who(request):
    return request.system.split()[0]


def by_agent(**replies):
    """A list is used up in order. Any other agent says its name and the request's number."""
    scripts = {name: iter(r) if isinstance(r, list) else r for name, r in replies.items()}

    def script(request):
        reply = scripts.get(who(request), f"{who(request)}{request.number}")
        reply = next(reply) if hasattr(reply, "__next__") else reply
        return json.dumps(reply) if isinstance(reply, dict) else reply

    return script


def speakers(result):
    return [message["agent"] for message in result["conversation"][1:]]


def repeat(steps, most=5, **keys):
    return {"repeat": {"steps": steps, "until": UNTIL_OK, "max": most, **keys}}


def for_each(steps, **keys):
    return {"for_each": {"agent": "planner", "field": "items", "steps": steps, **keys}}


def route(cases, **keys):
    return {"route": {"agent": "triage", "field": "team", "cases": cases, **keys}}


@pytest.mark.parametrize("api", APIS)
def test_branches_see_the_same_and_join_in_declared_order(troupe, server, api):
    gate = Gate()
    server.script = by_agent(a=[Reply("slow", gate=gate), "summary"], b="quick", c="after b")
    command = troupe.start(
        "run", flow(troupe, [{"parallel": [["b", "c"], "a"]}, "a"], api=api), "x", "--json"
    )
    server.wait_for_requests(3)
    gate.open()
    result = command.finish().json
    assert speakers(result) == ["b", "c", "a", "a"] and result["output"] == "summary"
    first = {who(request): request for request in server.requests[:3]}
    assert first["a"].messages == first["b"].messages and len(first["a"].messages) == 1
    last = "".join(message.text for message in server.requests[3].messages)
    assert last.index("quick") < last.index("after b") < last.index("slow")


def test_a_last_parallel_yields_every_branch_in_order(troupe, server):
    gate = Gate()
    server.script = by_agent(a=Reply("A", gate=gate), b="B")
    command = troupe.start("run", flow(troupe, [{"parallel": ["a", "b"]}]), "x")
    run = troupe.only_run()
    wait_for(lambda: any(turn["finish"] for turn in troupe.show(run)["turns"]))
    gate.open()
    assert command.finish().out == "A\n\nB\n"
    assert [output["messages"] for output in troupe.show(run)["outputs"]] == [2, 3]


def test_a_failed_branch_is_the_only_one_redone(troupe, server):
    server.script = by_agent(b=[HttpError(400), "B"])
    result = troupe.run(flow(troupe, [{"parallel": ["a", "b", ["c", "d"]]}]), status=1)
    assert result["error"].startswith("b: ") and len(server.requests) == 4
    assert speakers(troupe("resume", result["id"], "--json").json) == list("abcd")
    assert [who(request) for request in server.requests[4:]] == ["b"]


def test_killing_the_broker_with_two_of_three_branches_finished(troupe, server):
    gate = Gate()
    server.script = by_agent(b=Reply("B", gate=gate))
    command = troupe.start("run", flow(troupe, [{"parallel": ["a", "b", "c"]}, "d"]), "x", "--json")
    run = troupe.only_run()
    wait_for(lambda: [turn["finish"] for turn in troupe.show(run)["turns"]].count("done") == 2)
    gate.wait_for_arrivals()
    kill(troupe.status()["broker_pid"])
    gate.open()
    assert speakers(command.finish().json) == list("abcd") and len(server.requests) == 4
    assert types_of(troupe.events(run)).count("joined") == 3


def test_branches_have_their_own_approvals_and_share_the_budget(troupe, server):
    server.script = by_agent(a=[Reply(calls=[Call("shell", {"command": "true"})]), "A"])
    file = flow(
        troupe,
        [{"parallel": ["a", "b"]}, "c"],
        {"a": {"tools": ["shell"]}},
        approve=["b"],
        budget=0.14,
    )
    result = troupe.run(file, status=4)
    assert sorted(request["kind"] for request in result["pending"]) == ["reply", "tool"]
    for request in result["pending"]:
        troupe("reject" if request["kind"] == "tool" else "approve", request["id"])
    assert speakers(troupe("resume", result["id"], "--json").json) == list("abc")
    events = types_of(troupe.events(result["id"]))
    calls = [kind for kind in events if kind in ("call_reserved", "model_call")]
    assert calls == ["call_reserved", "model_call"] * 4


@pytest.mark.parametrize("api", APIS)
def test_repeat_ends_when_its_field_says_so_and_yields_the_last_round(troupe, server, api):
    server.script = by_agent(
        a=[Reply(f"Draft {n}", reasoning="hm") for n in range(3)],
        judge=[{"ok": False}] * 2 + [{"ok": True}],
    )
    file = flow(
        troupe,
        [repeat(["a", "judge"])],
        output_from=["a"],
        intermediate_output_from=["judge"],
        api=api,
    )
    result = troupe.run(file)
    assert speakers(result) == ["a", "judge"] * 3 and result["output"] == "Draft 2"
    assert [output["kind"] for output in result["outputs"]] == ["intermediate"] * 3 + ["output"]


@pytest.mark.parametrize("api", APIS)
def test_an_agent_can_repeat_by_itself(troupe, server, api):
    server.script = by_agent(judge=[Reply('{"ok": false}', reasoning="hm")] * 2 + [{"ok": True}])
    assert troupe.run(flow(troupe, [repeat(["judge"])], api=api))["data"] == {"ok": True}


@pytest.mark.parametrize("api", APIS)
@pytest.mark.parametrize("body", [["a"], [{"parallel": ["a", "b"]}]], ids=["plain", "parallel"])
def test_keep_turns_holds_across_rounds(troupe, server, api, body):
    server.script = by_agent(judge=[{"ok": False}] * 11 + [{"ok": True}])
    keep = {"keep_turns": 2}
    special = {"a": keep, "judge": {**JUDGE, **keep}}
    troupe.run(flow(troupe, ["c", repeat([*body, "judge"], most=12)], special, api=api))
    for name in ("a", "judge"):
        requests = [request for request in server.requests if who(request) == name]
        seen = [" ".join(message.text for message in request.messages) for request in requests]
        assert len({len(re.findall(r"\ba\d+", text)) for text in seen[3:]}) == 1
        assert "the task" in seen[-1] and "c1" in seen[-1]
        assert not re.search(r"\ba[23]\b", seen[-1])


def test_reaching_max_fails_unless_the_file_goes_on(troupe, server):
    server.script = by_agent(judge={"ok": False})
    result = troupe.run(flow(troupe, [repeat(["a", "judge"], 2), "b"]), status=1)
    assert "after 2 rounds, the ok of judge is still not true" in result["error"]
    flow(troupe, [repeat(["a", "judge"], 3, on_max="continue"), "b"])
    assert speakers(troupe("resume", result["id"], "--reload", "--json").json) == [
        "a",
        "judge",
    ] * 3 + ["b"]
    assert len(server.requests) == 7


def test_a_command_can_be_the_judge(troupe):
    script = """[ -e tried ] && echo '{"ok": true}' || echo '{"ok": false}'; touch tried"""
    assert (
        len(
            troupe.run(flow(troupe, [repeat(["a", "judge"])], {"judge": sh(script, **JUDGE)}))[
                "turns"
            ]
        )
        == 4
    )
    failed = troupe.run(
        flow(troupe, [repeat(["a", "judge"])], {"judge": sh("echo yes", **JUDGE)}), status=1
    )
    assert "does not follow its output_schema" in failed["error"]


@pytest.mark.parametrize(
    "team, default, expected",
    [
        ("tech", {}, ["b", "c", "d"]),
        ("other", {"default": ["a"]}, ["a", "d"]),
        ("other", {"default": []}, ["d"]),
        ("other", {}, None),
    ],
)
def test_route(troupe, server, team, default, expected):
    server.script = by_agent(triage={"team": team})
    steps = ["triage", route({"billing": "a", "tech": ["b", "c"]}, **default), "d"]
    result = troupe.run(flow(troupe, steps), status=0 if expected else 1)
    if expected:
        assert speakers(result)[1:] == expected
    else:
        assert 'the team of triage is "other", which has no case' in result["error"]


def test_a_run_goes_on_once_its_route_has_the_case(troupe, server):
    server.script = by_agent(triage={"team": "other"})
    run = troupe.run(flow(troupe, ["triage", route({"tech": "a"}), "c"]), status=1)["id"]
    flow(troupe, ["triage", route({"tech": "a", "other": "b"}), "c"])
    assert speakers(troupe("resume", run, "--reload", "--json").json) == ["triage", "b", "c"]
    assert len(server.requests) == 3


@pytest.mark.parametrize(
    "field, label, value, impossible",
    [
        ({"anyOf": [{"enum": ["yes", "no"]}, {"type": "null"}]}, "yes", "yes", "true"),
        ({"anyOf": [{"type": "boolean"}, {"type": "null"}]}, "yes", True, "10"),
        ({"type": "integer", "maximum": 5}, "5", 5, "10"),
        ({"const": "10"}, "10", "10", "11"),
    ],
)
def test_a_label_is_read_as_its_schema_says(troupe, server, field, label, value, impossible):
    server.script = by_agent(triage={"team": value})
    special = {"triage": {"output_schema": schema(team=field)}}
    file = flow(troupe, ["triage", route({label: "a"}, default="b")], special)
    assert speakers(troupe.run(file)) == ["triage", "a"]
    file = flow(troupe, ["triage", route({impossible: "a"})], special)
    assert "can never be" in troupe("check", file, status=2).err


@pytest.mark.parametrize("api", APIS)
def test_for_each_gives_each_item_alone_and_joins_in_order(troupe, server, api):
    server.script = by_agent(planner={"items": ["é", {"n": 2}, ""]})
    result = troupe.run(flow(troupe, ["planner", for_each(["a"], jobs=2), "a"], api=api))
    assert [m["text"] for m in result["conversation"] if not m["agent"]][1:] == ["é", '{"n":2}', ""]
    assert speakers(result) == ["planner", *[None, "a"] * 3, "a"]
    # The third item starts only once the planner and one of the first two have finished.
    events = types_of(troupe.events(result["id"]))
    order = [kind for kind in events if kind in ("item_started", "turn_finished")]
    assert order[:4] == ["turn_finished", "item_started", "item_started", "turn_finished"]
    assert all(request.raw.count(b"this item") == 1 for request in server.requests[1:4])


def test_no_items_and_a_failing_item(troupe, server):
    server.script = by_agent(planner=[{"items": []}, {"items": list("12345")}])
    file = flow(
        troupe,
        ["planner", for_each(["c"], jobs=1), "b"],
        {"c": sh("tee -a seen | grep -v 3 || cat ok")},
    )
    assert speakers(troupe.run(file)) == ["planner", "b"]
    failed = troupe.run(file, status=1)
    assert failed["error"].startswith("item 3: c: ")
    troupe.write("ok", "mended")
    troupe("resume", failed["id"])
    assert troupe.read("seen") == "123345"


def test_no_item_begins_while_a_failed_one_has_a_branch_at_work(troupe, server):
    failure, slow, second = Gate(), Gate(), Gate()

    def script(request):
        if who(request) == "planner":
            return json.dumps({"items": [f"item {n}" for n in range(12)]})
        if not request.messages[-1].text.endswith("item 0"):
            return Reply("fine", gate=second)
        return HttpError(400, gate=failure) if who(request) == "a" else Reply("slow", gate=slow)

    def finishes():
        return [turn["finish"] for turn in troupe.show(run)["turns"]]

    server.script = script
    file = flow(troupe, ["planner", for_each([{"parallel": ["a", "b"]}], jobs=2)])
    command = troupe.start("run", file, "x")
    run = troupe.only_run()
    server.wait_for_requests(5)
    failure.open()
    wait_for(lambda: "error" in finishes())
    second.open()
    wait_for(lambda: finishes().count("done") >= 3)
    slow.open()
    command.finish(1)
    assert len(server.requests) == 5


def test_a_thousand_items_under_one_budget_on_four_slots(tmp_path, server):
    server.script = by_agent(planner={"items": list(range(1000))}, a="ok")
    fleet = Fleet(tmp_path, server)
    try:
        fleet.worker("w", "--slots", 4)
        file = flow(
            fleet.client, ["planner", for_each(["a"], jobs=16)], {"a": {"max_tokens": 10}}, budget=5
        )
        result = fleet.client.run(file)
    finally:
        fleet.close()
    assert [int(m["text"]) for m in result["conversation"][2::2]] == list(range(1000))
    assert len(server.requests) == 1001 and server.peak_concurrency <= 4
    assert nanousd(result["cost_usd"]) == server.bill and len(result["outputs"]) == 1000


def nested(depth):
    return {"parallel": [[nested(depth - 1)]]} if depth else "a"


def test_the_deepest_flow_runs(troupe):
    assert troupe.run(flow(troupe, [nested(6)]))["output"] == "Reply 1."


@pytest.mark.parametrize(
    "steps, message",
    [
        ([nested(7)], "nested more than 6 deep"),
        ([{"paralel": ["a"]}], 'did you mean "parallel"'),
        ([{"parallel": []}], "needs a list of branches"),
        ([["a", "b"]], "a step is an agent's name, or a map"),
        ([{"repeat": {"steps": ["judge"], "until": UNTIL_OK}}], "max"),
        (
            [{"repeat": {"steps": ["a"], "until": {**UNTIL_OK, "agent": "a"}, "max": 2}}],
            "no output_schema",
        ),
        (
            [{"repeat": {"steps": ["judge"], "until": {**UNTIL_OK, "field": "okk"}, "max": 2}}],
            'did you mean "ok"',
        ),
        (
            [{"repeat": {"steps": ["judge"], "until": {**UNTIL_OK, "equals": "si"}, "max": 2}}],
            "can never be",
        ),
        (["judge", repeat(["a"])], "could never change"),
        ([route({"tech": "a"})], "may not have run"),
        ([{"parallel": ["triage", route({"tech": "a"})]}], "may not have run"),
        (["triage", route({"tech": "planner"}, default="a"), for_each(["b"])], "may not have run"),
        (["triage", route({"teck": "a"})], 'can never be "teck"'),
        (
            ["judge", route({"yes": "a", "True": "b"}, agent="judge", field="ok")],
            'already a case for "true"',
        ),
        (
            ["judge", {"for_each": {"agent": "judge", "field": "ok", "steps": ["a"]}}],
            "needs an array",
        ),
    ],
)
def test_check_refuses(troupe, steps, message):
    error = troupe("check", flow(troupe, steps), status=2).err
    assert message in error and error.count("\n") == 1 and "p.json:" in error


def test_check_draws(troupe):
    steps = [
        "triage",
        route({"tech": [repeat(["a", "judge"])]}, default=[{"parallel": ["b", ["c", "d"]]}]),
    ]
    file = flow(troupe, steps)
    lines = [re.split(r"(?<=\S)  ", line)[0] for line in troupe("check", file).out.splitlines()[3:]]
    assert lines[:6] == [
        "→ triage",
        "→ route by triage.team",
        "  tech:",
        "    → repeat until judge.ok is true, at most 5 times",
        "      → a",
        "      → judge",
    ]
    diagram = troupe("check", file, "--mermaid").out
    assert (
        diagram.startswith("flowchart TD\n")
        and '-->|"tech"|' in diagram
        and '-->|"again"|' in diagram
    )


def test_parallel_text_is_not_mixed_at_a_terminal(troupe, server):
    gate = Gate()
    server.script = by_agent(a=Reply("Alpha and the rest", gate=gate, after=5), b="Beta")
    terminal = troupe.terminal(
        "run", flow(troupe, [{"parallel": ["a", "b"]}, "c"]), "x", env={"NO_COLOR": "1"}
    )
    terminal.expect("Beta")
    gate.open()
    text = terminal.finish().text
    assert "b\nBeta\n" in text and "a\nAlpha and the rest\n" in text and text.count("\nc3\n") == 1


def test_a_fork_keeps_what_came_before_and_pays_for_the_rest(troupe, server):
    server.script = by_agent(planner={"items": list("xyz")})
    steps = ["planner", {"parallel": ["d", for_each(["a", "b"], jobs=1)]}, "c"]
    original = troupe.run(flow(troupe, steps))
    paid, calls = server.bill, len(server.requests)
    edited = flow(troupe, steps, {"b": {"instructions": "b, but better"}}, file="edited.json")
    fork = troupe("fork", original["id"], "--from", "b", "--file", edited, "--json").json
    assert [request.system for request in server.requests[calls:]] == ["b, but better"] * 3 + ["c"]
    assert (
        speakers(fork) == speakers(original)
        and fork["conversation"][:5] == original["conversation"][:5]
    )
    assert (
        nanousd(fork["cost_usd"]) == server.bill - paid and troupe.show(original["id"]) == original
    )
    assert of_type(troupe.events(fork["id"]), "run_started")[0]["forked_from"] == original["id"]


def test_a_fork_keeps_feedback_asks_again_and_outlives_its_source(troupe, server):
    file = flow(troupe, ["a", "b", "a"], approve=["a"])
    run = troupe.run(file, status=4)["id"]
    for verb, *text in [("revise", "More"), ("approve",), ("approve",)]:
        troupe(verb, troupe.show(run)["pending"][0]["id"], *text)
        troupe("resume", run, status=None)
    fork = troupe("fork", run, "--from", "b", "--json", status=4).json
    assert troupe("prune", "--older-than", "0", "--json").json["runs"] == 1
    troupe("stop")
    troupe("approve", fork["pending"][0]["id"])
    result = troupe("resume", fork["id"], "--json").json
    assert [m["text"] for m in result["conversation"]][1:] == [
        "Reply 1.",
        "More",
        "Reply 2.",
        "Reply 5.",
        "Reply 6.",
    ]


def test_a_fork_that_cannot_keep_the_work_is_refused(troupe, server):
    run = troupe.run(flow(troupe, ["a", "b"]))["id"]
    assert "no step for c" in troupe("fork", run, "--from", "c", status=1).err
    assert "--from" in troupe("fork", run, status=2).err
    assert (
        "steps before b"
        in troupe("fork", run, "--from", "b", "--file", flow(troupe, ["c", "b"]), status=1).err
    )
    troupe("fork", run, "--from", "c", "--file", flow(troupe, ["a", "b", {"parallel": ["c", "d"]}]))
    assert len(server.requests) == 4


def test_a_fork_begins_no_item_behind_a_failed_one(troupe, server):
    server.script = by_agent(planner={"items": list(range(12))})
    run = troupe.run(flow(troupe, ["planner", for_each(["a"], jobs=2)]))["id"]
    failure, gate = Gate(), Gate()
    server.script = lambda request: (
        HttpError(400, gate=failure)
        if request.messages[-1].text.endswith("0")
        else Reply("fine", gate=gate)
    )
    command = troupe.start("fork", run, "--from", "a")
    fork = wait_for(lambda: [r["id"] for r in troupe("ps", "--json").json])[0]
    server.wait_for_requests(13 + 2)
    failure.open()
    wait_for(lambda: "error" in [turn["finish"] for turn in troupe.show(fork)["turns"]])
    gate.open()
    command.finish(1)
    assert len(server.requests) == 13 + 2


def test_a_fork_does_not_redo_unfinished_work_beside_it(troupe):
    special = {"c": sh("echo sent | tee -a log")}
    file = flow(troupe, [{"parallel": ["c", "a"]}], special, approve=["c"])
    (request,) = troupe.run(file, status=4)["pending"]
    assert "c has begun" in troupe("fork", request["run"], "--from", "a", status=1).err
    troupe("approve", request["id"])
    troupe("fork", request["run"], "--from", "a")
    assert troupe.read("log") == "sent\n"


def test_a_fork_keeps_the_rounds_that_its_source_had(troupe, server):
    server.script = by_agent(judge={"ok": False})
    run = troupe.run(flow(troupe, [repeat(["a", "judge"], 3), "b"]), status=1)["id"]
    flow(troupe, [repeat(["a", "judge"], 1, on_max="continue"), "b"])
    troupe("resume", run, "--reload")
    fork = troupe("fork", run, "--from", "b", "--json").json
    assert speakers(fork) == ["a", "judge"] * 3 + ["b"] and len(server.requests) == 8


def test_a_fork_from_a_case_not_taken_runs_the_rest(troupe, server):
    server.script = by_agent(triage={"team": "tech"})
    run = troupe.run(flow(troupe, ["triage", route({"billing": "a", "tech": "b"}), "c"]))["id"]
    troupe("fork", run, "--from", "a")
    assert [who(request) for request in server.requests[3:]] == ["c"]


def test_a_fork_keeps_no_reply_that_saw_another_conversation(troupe, server):
    server.script = by_agent(b="Fine", c="Fine")
    run = troupe.run(flow(troupe, [{"parallel": ["a", [{"parallel": ["b", "c"]}, "d"]]}]))["id"]
    edited = flow(troupe, [{"parallel": ["a", [{"parallel": ["b"]}, "d"]]}])
    troupe("fork", run, "--from", "a", "--file", edited)
    assert sorted(who(request) for request in server.requests[4:]) == ["a", "d"]
