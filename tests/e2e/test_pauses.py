"""Time in which a process could not run is not held against anyone, but a real hang is noticed."""

import contextlib
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

from fleet import QUICK
from harness import ROOT, TIMEOUT_S, is_alive, of_type, sh, wait_for
from model_server import Gate, Reply

TURN_TIMEOUT_S = TIMEOUT_S + 3
HELD = "echo $$ >> starts; until [ -e go ]; do sleep 0.05; done; echo Finished"
SERVICE = """
import os, time, troupe

@troupe.participant("held")
def held(turn):
    open("called", "w").write("yes")
    while not os.path.exists("go"):
        time.sleep(0.05)
    return "Served"

troupe.serve(held)
"""


def family(pid):
    """The process and its descendants, parents first."""
    found = [pid]
    for children in Path(f"/proc/{pid}/task").glob("*/children"):
        with contextlib.suppress(OSError):
            for child in children.read_text().split():
                found += family(int(child))
    return found


def send_all(pids, signal_number):
    for pid in pids:
        with contextlib.suppress(ProcessLookupError):
            os.kill(pid, signal_number)


def test_everything_carries_on_after_a_pause_longer_than_every_timeout(troupe, server):
    troupe.env |= QUICK
    gate = Gate()
    server.script = [Reply("Answered", gate=gate)]
    kinds = {"model": {}, "tool": sh(HELD), "python": {"external": "held"}}
    agents = {name: {**kind, "timeout_s": TURN_TIMEOUT_S} for name, kind in kinds.items()}
    file = troupe.pipeline(agents, steps=[{"parallel": list(agents)}])
    environment = {**troupe.env, "PYTHONPATH": str(ROOT / "actors/sdk/python")}
    service = subprocess.Popen(
        [sys.executable, "-c", SERVICE], cwd=troupe.workspace, env=environment
    )
    troupe.started.append(service)
    # Python is slow to start, so it does that before any turn's time begins.
    wait_for(lambda: troupe.status()["workers"], "the service to join")
    command = troupe.start("run", file, "x", "--json")
    gate.wait_for_arrivals()
    wait_for(lambda: troupe.read("starts") and troupe.read("called"))

    (broker,) = [pid for pid, name in troupe.processes().items() if name == "troupe-broker"]
    pids = [broker, *family(command.pid), service.pid]
    send_all(pids, signal.SIGSTOP)
    time.sleep(TURN_TIMEOUT_S + 0.5)
    # The broker resumes first, and so looks for its worker before that can speak.
    send_all([broker], signal.SIGCONT)
    assert len(troupe.status()["workers"]) == 2
    send_all(pids, signal.SIGCONT)
    troupe.write("go", "")
    gate.open()

    result = command.finish().json
    assert sorted(turn["text"].strip() for turn in result["turns"]) == [
        "Answered",
        "Finished",
        "Served",
    ]
    assert len(server.requests) == len(troupe.read("starts").split()) == 1
    assert not of_type(troupe.events(result["id"]), "actor_died")


def test_a_command_survives_a_pause_of_its_guardians(troupe):
    command = troupe.start("run", troupe.pipeline({"tool": sh(HELD)}), "x")
    wait_for(lambda: troupe.read("starts"))
    _, outer, inner, *_ = family(troupe.busy_actor())
    send_all([outer, inner], signal.SIGSTOP)
    wait_for(lambda: "(stopped)" in Path(f"/proc/{inner}/status").read_text())
    send_all([outer], signal.SIGCONT)
    troupe.write("go", "")
    assert command.finish().out == "Finished\n"


def test_a_command_that_keeps_stopping_its_guardian_ends_with_its_actor(troupe):
    script = "echo $$ > starts; while :; do kill -STOP $PPID; done"
    troupe.start("run", troupe.pipeline({"tool": sh(script)}), "x")
    shell = int(wait_for(lambda: troupe.read("starts")))
    assert is_alive(shell)
    os.kill(troupe.busy_actor(), signal.SIGKILL)
    wait_for(lambda: not is_alive(shell), "the command to be killed")


def test_an_actor_that_does_not_exit_when_told_to_is_killed(troupe, server):
    """A run that waits for a person dismisses its warm actors, and keeps its worker."""
    gate = Gate()
    server.script = ["First", Reply("Second", gate=gate)]
    file = troupe.pipeline(["a", "b"], approve=["b"])
    run = troupe("run", file, "x", "--detach").out.strip()
    gate.wait_for_arrivals()
    (warm,) = [actor["pid"] for actor in troupe.status()["actors"] if not actor["run"]]
    os.kill(warm, signal.SIGSTOP)
    gate.open()
    wait_for(lambda: not is_alive(warm), "the actor to be killed")
    assert troupe.show(run)["status"] == "waiting"
