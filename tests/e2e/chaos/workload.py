"""The pipeline, and a model whose every reply and tool call can be told from all others.

All that has an effect appends a line to the ledger: its kind, and a token that names that call.
"""

import json
import random
import re
import threading

from harness import sh
from model_server import Call, Gate, Prices, Reply

LEDGER = "ledger"
BUDGET = "chaos"
# With input nearly free and replies near the cap, a call costs most of its hold, so a budget that
# is overdrawn by a few calls shows in the bill.
PRICES = Prices(input=0.01, output=100, cache_read=0.01)
MAX_TOKENS = 100
REPLY_BYTES = 360
REPLY_SECONDS_MAX = 0.15

# It stays for a while after its effect, and leaves a process behind for its guardian to find.
LINGER = "setsid sleep 600 >/dev/null 2>&1 & sleep 0.1"
TOKEN = {"type": "object", "properties": {"token": {"type": "string"}}, "required": ["token"]}


def appender(kind):
    """Takes the first token in its standard input."""
    return f"echo {kind} $(grep -o 'task-[0-9/]*' | head -n 1) >> {LEDGER}; {LINGER}; echo ok"


def write_pipeline(troupe):
    tools = ["append", "publish", "run_background", "schedule_wakeup"]
    model_agent = {"max_tokens": MAX_TOKENS}
    return troupe.pipeline(
        {
            "scribe": {
                **model_agent,
                "instructions": "scribe",
                "tools": tools,
                "allow": ["append", "run_background"],
                "delegates": ["clerk"],
            },
            "clerk": {
                **model_agent,
                "instructions": "clerk",
                "description": "Files things",
                "tools": ["append"],
                "allow": ["append"],
            },
            "editor": {**model_agent, "instructions": "editor"},
            "stamp": sh(appender("stamp")),
        },
        tools={
            name: sh(appender(name), parameters=TOKEN, parallel=True)
            for name in ("append", "publish")
        },
        approve=["editor"],
        budget={"shared": BUDGET},
        prices={"lab/m": {"input": PRICES.input, "output": PRICES.output}},
    )


def task_of(request):
    return re.search(r"task-\d+", request.messages[0].text)[0]


def number_in(reply):
    """Of the request that a recorded reply answered."""
    return int(re.search(r"reply (\d+)", json.dumps(reply))[1])


def token_in(arguments):
    return re.search(r"task-[\d/]+", json.dumps(arguments))[0]


class Model:
    def __init__(self, seed):
        self.seed = seed

    def __call__(self, request):
        task = task_of(request)
        calls = self._calls(request, task) if request.system.startswith("scribe") else []
        if request.system.startswith("clerk") and len(request.messages) == 1:
            calls = [Call("append", {"token": f"{task}/{request.number}/{n}"}) for n in (1, 2)]
        room = REPLY_BYTES - sum(len(call.name + call.arguments) for call in calls)
        gate = Gate()
        seconds = random.Random(f"{self.seed} {request.number}").uniform(0, REPLY_SECONDS_MAX)
        threading.Timer(seconds, gate.open).start()
        return Reply(f"{task} reply {request.number} ".ljust(room, "."), calls, gate=gate, after=4)

    def _calls(self, request, task):
        made = [call for message in request.messages for call in message.calls]
        last = request.messages[-1]
        if last.role == "tool" and "outcome is unknown" in last.text:
            # As real models do, it tries the very same call once more.
            doubted = made[-1]
            if sum(call.arguments == doubted.arguments for call in made) == 1:
                return [Call(doubted.name, doubted.arguments)]
        token = f"{task}/{request.number}"
        plan = [
            Call("append", {"token": token}),
            Call("publish", {"token": token}),
            Call("clerk", {"task": token}),
            Call("run_background", {"command": f"echo job {token} >> {LEDGER}; {LINGER}"}),
            Call("schedule_wakeup", {"delay_secs": 1, "prompt": "Wake up", "reason": "chaos"}),
        ]
        random.Random(f"{self.seed} {task}").shuffle(plan)
        return [call for call in plan if call.name not in {done.name for done in made}][:1]
