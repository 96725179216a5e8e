"""An agent that waits at each step is taken over at each step, and its loops are still caught."""

import pytest
from model_server import Call, Reply

LONGEST_CYCLE = 32


@pytest.mark.parametrize("cycle", [1, LONGEST_CYCLE])
def test_delegating_in_a_cycle_is_warned_at_three_rounds_and_ended_at_six(troupe, server, cycle):
    first_steps = ["one of a kind", "another"]
    tasks = [*first_steps, *[f"task {number}" for number in range(cycle)] * 7]
    warned = []

    def lead(request):
        warned.append("in a loop" in request.messages[-1].text)
        return Reply(calls=[Call("helper", {"task": tasks[len(warned) - 1]})])

    server.script = lambda r: lead(r) if r.tools else f"The findings on {r.messages[0].text}"
    agents = {
        "lead": {"delegates": ["helper"], "max_steps": 300, "max_delegations": 300},
        "helper": {"description": "Helps"},
    }
    result = troupe.run(troupe.pipeline(agents), status=1)
    [turn] = [turn for turn in result["turns"] if turn["agent"] == "lead"]
    assert (turn["finish"], turn["steps"]) == ("loop", len(first_steps) + 6 * cycle)
    assert warned.index(True) == len(first_steps) + 3 * cycle
