"""The pipelines, and a model whose every reply and tool call can be told from all others.

All that has an effect appends a line to the ledger: its kind, and a token that names that call.
"""

import json
import random
import re
import subprocess
import threading
import time

from harness import sh
from model_server import Call, Gate, HttpError, Prices, Reply
from test_attachments import png

LEDGER = "ledger"
NO_TOKEN = "none"
BUDGET = "chaos"
# With input nearly free and replies near the cap, a call costs most of its hold, so a budget that
# is overdrawn by a few calls shows in the bill.
PRICES = Prices(input=0.01, output=100, cache_read=0.01)
MAX_TOKENS = 100
REPLY_BYTES = 360
REPLY_SECONDS_MAX = 0.15
# Of each so many requests, these find the first model down, and these find its fallback down too.
OUTAGE_PERIOD = 150
FIRST_MODEL_DOWN = range(30, 45)
BOTH_MODELS_DOWN = range(33, 36)
# A lone run probes ever more rarely, and would take minutes to use up an outage's requests.
OUTAGE_SECONDS_MAX = 3
# The conversation's task, which each of its prompts and replies names.
DIARY = "task-0"

# It stays for a while after its effect, and leaves a process behind for its guardian to find.
LINGER = "setsid sleep 600 >/dev/null 2>&1 & sleep 0.1"
TOKEN = {"type": "object", "properties": {"token": {"type": "string"}}, "required": ["token"]}


def appender(kind):
    """Takes the first token in its standard input."""
    token = "token=$(grep -o 'task-[0-9/]*' | head -n 1)"
    return f"{token}; echo {kind} ${{token:-{NO_TOKEN}}} >> {LEDGER}; {LINGER}; echo ok"


def write_file(troupe, name, agents, **keys):
    provider = {"api": "openai-chat", "base_url": troupe.server.url, "api_key_env": "LAB_KEY"}
    price = {"input": PRICES.input, "output": PRICES.output}
    return troupe.pipeline(
        agents,
        name=name,
        file=f"{name}.json",
        budget={"shared": BUDGET},
        providers={"lab": provider, "spare": provider},
        prices={"lab/m": price, "spare/s": price},
        **keys,
    )


def agent(name, *tools, **keys):
    """It may use its tools unasked, unless `allow` says otherwise."""
    tooling = {"tools": list(tools), "allow": list(tools)} if tools else {}
    return {
        "instructions": name,
        "description": f"The {name}",
        "max_tokens": MAX_TOKENS,
        "fallback": ["spare/s"],
        **tooling,
        **keys,
    }


def write_office(troupe):
    """Tools, a job, a wakeup, a delegate, a handoff and approvals."""
    tools = ["append", "publish", "run_background", "schedule_wakeup"]
    agents = {
        "scribe": agent("scribe", *tools, allow=["append", "run_background"], delegates=["clerk"]),
        "clerk": agent("clerk", "append"),
        "desk": agent("desk", handoffs=["expert"]),
        "expert": agent("expert"),
        # With no tools and no fallback, its first call is reserved along with its lease.
        "editor": {"instructions": "editor", "max_tokens": MAX_TOKENS},
        "stamp": sh(appender("stamp")),
    }
    own_tools = {
        name: sh(appender(name), parameters=TOKEN, parallel=True) for name in ("append", "publish")
    }
    steps = ["scribe", "desk", "editor", "stamp"]
    return write_file(troupe, "office", agents, tools=own_tools, steps=steps, approve=["editor"])


def write_copy(troupe):
    """Edits a private copy, and applies its patch to the workspace."""
    troupe.write(".gitignore", "*\n!*.notes\n")
    git = "git -c user.name=t -c user.email=t@t"
    script = f"git init -q; git add -f .gitignore; {git} commit -qm Start"
    subprocess.run(["sh", "-ec", script], cwd=troupe.workspace, env=troupe.env, check=True)
    jot = "token=$(grep -o 'task-[0-9/]*'); echo $token >> ${token%%/*}.notes; sleep 0.1; echo ok"
    return write_file(
        troupe,
        "copy",
        {"copyist": agent("copyist", "jot")},
        tools={"jot": sh(jot, parameters=TOKEN)},
        steps=[{"isolated": {"name": "draft", "steps": ["copyist"]}}, {"apply": "draft"}],
    )


def write_diary(troupe):
    """A conversation, whose small context is summarised again and again."""
    return write_file(troupe, "diary", {"diarist": agent("diarist", context_tokens=1000)})


def write_clock(troupe):
    schedule = {"every": "2s", "task": "tick"}
    tick = {"tick": sh("sleep 0.1", idempotent=True)}
    return write_file(troupe, "clock", tick, triggers={"schedule": schedule})


def picture_for(task):
    return png(noise=100 + int(task.removeprefix("task-")))


def task_of(request):
    return re.search(rb"task-\d+", request.raw)[0].decode()


def number_in(reply):
    """Of the request that a recorded reply answered."""
    return int(re.search(r"reply (\d+)", json.dumps(reply))[1])


def token_in(arguments):
    return re.search(r"task-[\d/]+", json.dumps(arguments))[0]


class Model:
    def __init__(self, seed):
        self.seed = seed
        self.calm_requests = None  # how many came before the outages began
        self.outage_starts = {}  # by period

    def _is_down(self, request):
        if self.calm_requests is None:
            return False
        period, place = divmod(request.number - self.calm_requests, OUTAGE_PERIOD)
        if place not in (FIRST_MODEL_DOWN if request.model == "m" else BOTH_MODELS_DOWN):
            return False
        now = time.monotonic()
        return now - self.outage_starts.setdefault(period, now) < OUTAGE_SECONDS_MAX

    def __call__(self, request):
        task = task_of(request)
        if self._is_down(request):
            return HttpError(503)
        if task == DIARY:
            return f"{task} reply {request.number} ."
        calls = self._calls(request, task) if request.system.startswith("scribe") else []
        if request.system.startswith("desk"):
            calls = [Call("transfer_to_expert")]
        if request.system.startswith("copyist") and len(request.messages) < 5:
            calls = [Call("jot", {"token": f"{task}/{request.number}"})]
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
