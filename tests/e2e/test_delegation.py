"""Delegates share their run's budget, slots, approvals, interrupts and recovery."""

import json
import random
from collections import Counter

import pytest
from fleet import Fleet, places
from harness import APIS, kill, nanousd, of_type, sh, wait_for
from model_server import Call, Gate, HttpError, Reply

pytestmark = pytest.mark.usefixtures("shown_as_sent")

WIDTH = 16


@pytest.fixture
def fleet(tmp_path, server):
    made = Fleet(tmp_path, server)
    yield made
    made.close()


def agent(name, **keys):
    return {"instructions": f"You are {name}.", "description": name, "max_tokens": 200, **keys}


def who(request):
    return request.system.split("You are ")[1].split(".")[0]


def results_in(request):
    return [message.text for message in request.messages if message.role == "tool"]


def tree(troupe, **keys):
    agents = {
        "lead": agent("lead", delegates=["middle"], max_tokens=600),
        "middle": agent("middle", delegates=["leaf"]),
        "leaf": agent("leaf"),
    }
    return troupe.pipeline(agents, **keys)


def tree_reply(request, gate=None):
    task = request.messages[0].text
    if results := results_in(request):
        return " ".join(results)
    if who(request) == "lead":
        return Reply(calls=[Call("middle", {"task": f"t{n}"}) for n in range(WIDTH)])
    if who(request) == "middle":
        return Reply(calls=[Call("leaf", {"task": task})])
    return Reply(f"<{task}>", gate=gate)


TREE_OUTPUT = " ".join(f"<t{n}>" for n in range(WIDTH))


def pair(troupe, helper=None, lead=None, **keys):
    agents = {
        "lead": agent("lead", delegates=["helper"], **(lead or {})),
        "helper": helper or agent("helper"),
    }
    return troupe.pipeline(agents, **keys)


def lead_asks(*tasks, helper):
    """The lead delegates these tasks in one step, and then repeats the results."""

    def reply(request):
        if who(request) != "lead":
            return helper(request)
        if results := results_in(request):
            return " | ".join(results)
        return Reply(calls=[Call("helper", {"task": task}) for task in tasks])

    return reply


@pytest.mark.parametrize("api", APIS)
def test_a_delegate_starts_from_its_task_alone(troupe, server, api):
    server.script = lead_asks("Find X", helper=lambda request: "X is 4")
    result = troupe.run(pair(troupe, api=api), "A private task")
    assert [message.text for message in server.requests[1].messages] == ["Find X"]
    assert result["output"] == "X is 4"
    assert [(t["agent"], t.get("parent")) for t in result["turns"]] == [
        ("lead", None),
        ("helper", "lead"),
    ]
    assert [m["text"] for m in result["conversation"]] == ["A private task", "X is 4"]
    assert nanousd(result["cost_usd"]) == server.bill


def test_a_tree_of_33_agents_finishes_on_two_slots(fleet, server):
    server.script = tree_reply
    fleet.worker("small", "--slots", 2)
    result = fleet.client.run(tree(fleet.client), "Go", "--budget", 1)
    assert result["output"] == TREE_OUTPUT
    assert len(server.requests) == 2 + 3 * WIDTH


def test_the_tree_pauses_at_its_ceiling_and_goes_on_from_there(troupe, server):
    server.script = tree_reply
    result = troupe.run(tree(troupe), "Go", "--budget", 0.02, status=3)
    assert len(server.requests) > 2 and server.bill <= nanousd(0.02)
    assert troupe("resume", result["id"], "--budget", 1).out == TREE_OUTPUT + "\n"
    assert len(server.requests) == 2 + 3 * WIDTH


@pytest.mark.parametrize("seed", range(3))
def test_killing_any_process_repeats_no_recorded_call(troupe, server, seed):
    dice = random.Random(seed)
    fatal_requests = set(dice.sample(range(1, 2 + 3 * WIDTH), 2))

    def reply(request):
        if request.number in fatal_requests:
            by_name = {name: pid for pid, name in sorted(troupe.processes().items())}
            kill(by_name[dice.choice(sorted(by_name))])
        return tree_reply(request)

    server.script = reply
    run = troupe("run", tree(troupe), "Go", "--detach").out.strip()
    while (result := troupe("watch", run, status=None) and troupe.show(run))["status"] != "done":
        assert result["status"] != "failed"
        troupe("resume", run, status=None)
    assert result["output"] == TREE_OUTPUT
    events = troupe.events(run)
    replies = [event for event in of_type(events, "model_call") if event.get("reply")]
    assert len(replies) == 2 + 3 * WIDTH
    assert len(of_type(events, "delegated")) == 2 * WIDTH
    # Only an attempt that was reserved, and never answered on record, may have been made again.
    assert len(server.requests) <= len(of_type(events, "call_reserved"))


@pytest.mark.parametrize(("command", "status"), [("interrupt", "paused"), ("cancel", "cancelled")])
def test_stopping_the_run_reaches_every_descendant(troupe, server, command, status):
    gate = Gate()
    server.script = lambda request: tree_reply(request, gate)
    running = troupe.start("run", tree(troupe), "Go")
    gate.wait_for_arrivals(WIDTH)
    run = troupe.only_run()
    troupe(command, run)
    running.finish(status=None)
    assert troupe.show(run)["status"] == status
    wait_for(lambda: troupe.status()["actors"] == [], "every actor to go")
    gate.open()
    if command == "interrupt":
        assert troupe("resume", run).out == TREE_OUTPUT + "\n"
        assert Counter(map(who, server.requests))["middle"] == 2 * WIDTH


def test_a_gated_call_of_a_delegate_waits_with_no_process_and_says_whose_it_is(troupe, server):
    def helper(request):
        return "Sent" if results_in(request) else Reply(calls=[Call("send", {})])

    server.script = lead_asks("Send it", helper=helper)
    tools = {"send": sh("echo once >> sent", description="Sends")}
    result = troupe.run(pair(troupe, agent("helper", tools=["send"]), tools=tools), status=4)
    (request,) = result["pending"]
    assert (request["agent"], request["parent"], request["tool"]) == ("helper", "lead", "send")
    wait_for(lambda: troupe.status()["actors"] == [], "every actor to go")
    troupe("approve", request["id"])
    wait_for(lambda: troupe.show(result["id"])["output"] == "Sent")
    assert troupe.read("sent") == "once\n"


def test_a_failure_is_a_result_that_the_parent_reads(troupe, server):
    def helper(request):
        return HttpError(400, "No good") if request.messages[0].text == "bad" else "Fine"

    server.script = lead_asks("bad", "good", helper=helper)
    failed, fine = troupe.run(pair(troupe))["output"].split(" | ")
    assert failed.startswith("Failed") and "No good" in failed and fine == "Fine"


def test_results_are_in_the_order_of_the_calls(troupe, server):
    gate = Gate()

    def helper(request):
        task = request.messages[0].text
        return Reply(task, gate=gate if task == "slow" else None)

    server.script = lead_asks("slow", "quick", helper=helper)
    running = troupe.start("run", pair(troupe), "Go")
    run = troupe.only_run()
    wait_for(lambda: any(turn["finish"] == "done" for turn in troupe.show(run)["turns"]))
    gate.open()
    assert running.finish().out == "slow | quick\n"


def test_max_delegations_bounds_the_width(troupe, server):
    server.script = lead_asks("a", "b", "c", helper=lambda request: "Fine")
    output = troupe.run(pair(troupe, lead={"max_delegations": 2}))["output"]
    assert output.startswith("Fine | Fine | ") and "the limit" in output
    assert Counter(map(who, server.requests))["helper"] == 2


def test_a_command_is_given_its_task_as_text(troupe, server):
    task = "$(touch ran) ${{ task }}: {a"
    server.script = lead_asks(task, helper=None)
    result = troupe.run(pair(troupe, {"command": ["cat"], "description": "Repeats"}))
    assert result["output"].rstrip("\n") == task


def test_a_delegate_runs_on_the_host_with_its_tags(fleet, server):
    server.script = lead_asks("Go", helper=lambda request: "Fine")
    for name in ("red", "blue"):
        fleet.worker(name, "--tag", name)
    file = pair(fleet.client, agent("helper", tags=["blue"]), lead={"tags": ["red"]})
    assert places(fleet.client.events(fleet.client.run(file)["id"]))[:2] == ["red", "blue"]


def test_a_conversation_delegates_in_each_turn(troupe, server):
    def reply(request):
        last = request.messages[-1]
        if who(request) == "helper" or last.role == "tool":
            return last.text + "!"
        return Reply(calls=[Call("helper", {"task": last.text})])

    server.script = reply
    first = troupe("send", pair(troupe), "one", "--json").json
    assert troupe("send", first["id"], "two").out == "two!!\n"
    assert json.dumps(server.requests[-2].body).count("one") == 0
