"""Tool calls of one step that run at the same time."""

import sys

import pytest
from harness import kill, needs_sandbox, of_type, sh, wait_for
from mcp_servers import FOLDER
from model_server import Call, Reply

pytestmark = pytest.mark.usefixtures("shown_as_sent")

NUMBER = {"type": "object", "properties": {"n": {"type": "integer"}}, "required": ["n"]}
READ_N = "n=$(tr -dc 0-9); echo $n >> began"


def until(condition):
    return f"until {condition}; do sleep 0.01; done"


def calls_then_results(server, calls):
    def reply(request):
        results = [message.text.strip() for message in request.messages if message.role == "tool"]
        return " | ".join(results) if results else Reply(calls=calls)

    server.script = reply


def numbered(count, tool="work"):
    return [Call(tool, {"n": n}) for n in range(count)]


def pipeline(troupe, script, allow=("work",), more_tools=(), **keys):
    tool = sh(f"{READ_N}; {script}; echo $n", description="Works", parameters=NUMBER, **keys)
    agent = {"tools": ["work", *more_tools], "allow": list(allow)}
    return troupe.pipeline({"a": agent}, tools={"work": tool})


def began(troupe):
    return sorted(map(int, troupe.read("began").split()))


@pytest.mark.parametrize("keys", [{}, pytest.param({"sandbox": {}}, marks=needs_sandbox)])
def test_ten_calls_that_wait_for_each_other_all_finish(troupe, server, keys):
    calls_then_results(server, numbered(10))
    file = pipeline(troupe, until("[ $(wc -l < began) = 10 ]"), parallel=True, **keys)
    assert troupe.run(file)["output"] == " | ".join(map(str, range(10)))


@pytest.mark.parametrize(("parallel", "most"), [(True, 16), (False, 1)])
def test_no_more_run_at_once_than_may(troupe, server, parallel, most):
    calls_then_results(server, numbered(20))
    run = troupe.run(pipeline(troupe, "true", parallel=parallel))["id"]
    running = [0]
    for event in troupe.events(run):
        step = {"tool_started": 1, "tool_finished": -1}.get(event["type"], 0)
        running.append(running[-1] + step)
    assert max(running) == most and began(troupe) == list(range(20))


def test_a_read_does_not_pass_a_write_before_it(troupe, server):
    read = Call("read_file", {"path": "f"})
    write = Call("write_file", {"path": "f", "content": "new"})
    troupe.write("f", "old")
    calls_then_results(server, [read, read, write, read, read])
    tools = ["read_file", "write_file"]
    results = troupe.run(troupe.pipeline({"a": {"tools": tools, "allow": tools}}))["output"]
    results = results.split(" | ")
    assert ["old" in r for r in results[:2]] + ["new" in r for r in results[3:]] == [True] * 4


def test_a_result_that_came_early_outlasts_its_actor(troupe, server):
    calls_then_results(server, numbered(3))
    script = until("[ $n != 0 ]")
    running = troupe.start("run", pipeline(troupe, script, parallel=True), "Go")
    troupe.wait_for_event("tool_finished", count=2)
    wait_for(lambda: began(troupe) == [0, 1, 2], "the slow call to begin")
    kill(troupe.busy_actor())
    unknown, *others = running.finish().out.strip().split(" | ")
    assert "outcome is unknown" in unknown and others == ["1", "2"]
    assert began(troupe) == [0, 1, 2]


def test_an_interrupt_ends_them_all_and_only_repeatable_ones_run_again(troupe, server):
    calls_then_results(server, numbered(3))
    file = pipeline(troupe, until("[ -e go ]"), parallel=True, idempotent=True)
    running = troupe.start("run", file, "Go")
    wait_for(lambda: troupe.read("began").count("\n") == 3)
    run = troupe.only_run()
    troupe("interrupt", run)
    running.finish(status=None)
    troupe.write("go", "")
    assert troupe("resume", run).out == "0 | 1 | 2\n"
    assert began(troupe) == [0, 0, 1, 1, 2, 2]


def test_each_gated_call_needs_its_own_approval(troupe, server):
    calls_then_results(server, numbered(3))
    result = troupe.run(pipeline(troupe, "true", allow=(), parallel=True), status=4)
    first, second, third = result["pending"]
    troupe("approve", first["id"])
    troupe("reject", second["id"], "Not that one")
    troupe("approve", third["id"])
    output = wait_for(lambda: troupe.show(result["id"])["output"])
    assert "Not that one" in output.split(" | ")[1] and began(troupe) == [0, 2]
    assert len(of_type(troupe.events(result["id"]), "tool_started")) == 2


def test_calls_to_one_mcp_server_overlap(troupe, server):
    calls_then_results(server, [Call("s__meet", {"count": 3})] * 3)
    mcp = {"command": [sys.executable, str(FOLDER / "meeting.py")]}
    agent = {"tools": ["s"], "allow": ["s"]}
    file = troupe.pipeline({"a": agent}, tools={"s": {"mcp": mcp, "parallel": True}})
    assert troupe.run(file)["output"] == "met | met | met"
