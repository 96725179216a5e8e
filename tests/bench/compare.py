"""troupe, its peers and a bare loop, in turn on one server. scripts/bench installs the peers."""

import json
import os
import statistics
import subprocess
import time
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

from rig import (
    AGENTS,
    BUILD,
    REPLY,
    TROUPE,
    UNTIL_RELEASED_MS,
    batch_command,
    bench_server,
    check_results,
    processes_of,
    pss_mib,
    scratch,
    timed_batch,
    wait_until,
    write_batch,
)

RUNS, JOBS = 1000, 64
SERIAL_RUNS = 100
OPEN_CALLS = 1000
COLD_RUNS_A_REPEAT = 4
PEERS = Path(__file__).parent / "peers"
PYTHON = BUILD / "bench/venv/bin/python"
TELEMETRY_OFF = {
    "LANGSMITH_TRACING": "false",
    "AGENT_FRAMEWORK_USER_AGENT_DISABLED": "true",
    "OPENAI_AGENTS_DISABLE_TRACING": "1",
}
RATE = "Turns a second"
OVERALL_RATE = "The same, from start to exit"
CPU = "CPU a turn, ms"
COLD = "Cold run, ms"
LATENCY = "One at a time, ms a turn"
MEMORY = f"MiB with {OPEN_CALLS:,} calls open"


@dataclass
class Pace:
    """The times are seconds for a turn."""

    runs: int
    overall: float
    warm: float
    cpu: float


@dataclass
class Program:
    """One that follows peers/workload.py."""

    name: str
    command: list[str | Path]
    arguments: tuple[str, ...] = ()

    def start(self, directory, port, runs, jobs, warm_up_runs=0):
        numbers = map(str, [runs, jobs, warm_up_runs])
        return subprocess.Popen(
            [*self.command, f"http://127.0.0.1:{port}/v1", *numbers, *self.arguments],
            cwd=directory,
            env={"PATH": os.defpath, "HOME": str(directory), **TELEMETRY_OFF},
            stdout=subprocess.PIPE,
        )

    def finish(self, process, runs):
        output = process.communicate()[0]
        assert process.returncode == 0, f"{self.name} failed"
        report = json.loads(output)
        assert report["runs"] == [[REPLY] * len(AGENTS)] * runs, f"{self.name} is wrong"
        return report["seconds"], report["cpu_seconds"]

    def batch(self, directory, port, runs, jobs):
        warm_up_runs, started = runs // 10, time.perf_counter()
        seconds, cpu = self.finish(self.start(directory, port, runs, jobs, warm_up_runs), runs)
        overall = (time.perf_counter() - started) / ((runs + warm_up_runs) * len(AGENTS))
        turns = runs * len(AGENTS)
        return Pace(runs + warm_up_runs, overall, seconds / turns, cpu / turns)

    def cold_seconds(self, directory, port):
        started = time.perf_counter()
        self.finish(self.start(directory, port, 1, 1), 1)
        return time.perf_counter() - started

    def pids(self, process):
        return [process.pid]


class Troupe:
    name = "troupe"

    def batch(self, directory, port, runs, jobs):
        """A batch starts its own actors, so it has no time without its start."""
        seconds, cpu = (s / (runs * len(AGENTS)) for s in timed_batch(directory, port, runs, jobs))
        return Pace(runs, seconds, seconds, cpu)

    def start(self, directory, port, runs, jobs):
        self.env = write_batch(directory, port, runs)
        command = batch_command(jobs)
        return subprocess.Popen(command, cwd=directory, env=self.env, stdout=subprocess.PIPE)

    def finish(self, process, runs):
        check_results(process.communicate()[0], runs)
        wait_until(lambda: not processes_of(self.env), "troupe's processes to end")

    def cold_seconds(self, directory, port):
        env = write_batch(directory, port, 1)
        started = time.perf_counter()
        command = [TROUPE, "run", "p.json", "Write about topic 0.", "--json"]
        output = subprocess.check_output(command, cwd=directory, env=env)
        seconds = time.perf_counter() - started
        check_results(json.dumps(json.loads(output)).encode(), 1)
        wait_until(lambda: not processes_of(env), "troupe's processes to end")
        return seconds

    def pids(self, process):
        return [process.pid, *processes_of(self.env)]


OURS = Troupe()
BARE = Program("Bare libcurl loop", [BUILD / "tests/bench/bare-loop"])
DURABLE_PEER = Program("LangGraph with SQLite", [PYTHON, PEERS / "on_langgraph.py"], ("state.db",))
ALL_PEERS = [
    Program(
        "OpenAI Agents (JS)",
        [BUILD / "bench/node/bin/node", BUILD / "bench/js/on_openai_agents.mjs"],
    ),
    Program("Microsoft Agent Framework", [PYTHON, PEERS / "on_agent_framework.py"]),
    Program("LangGraph", [PYTHON, PEERS / "on_langgraph.py"]),
    DURABLE_PEER,
]
CONTENDERS = [OURS, *ALL_PEERS, BARE]


def checked_pace(contender, server, runs, jobs):
    before = server.calls_by_turn()
    with scratch() as directory:
        pace = contender.batch(directory, server.port, runs, jobs)
    made = [now - then for now, then in zip(server.calls_by_turn(), before, strict=True)]
    wanted = [pace.runs * (turn < len(AGENTS)) for turn in range(len(made))]
    assert made == wanted, f"{contender.name} did not send each conversation whole: {made}"
    return pace


def take_times(contender, server, samples):
    pace = checked_pace(contender, server, RUNS, JOBS)
    samples[RATE].append(1 / pace.warm)
    samples[OVERALL_RATE].append(1 / pace.overall)
    samples[CPU].append(1000 * pace.cpu)
    samples[LATENCY].append(1000 * checked_pace(contender, server, SERIAL_RUNS, 1).warm)
    for _ in range(COLD_RUNS_A_REPEAT):
        with scratch() as directory:
            samples[COLD].append(1000 * contender.cold_seconds(directory, server.port))


def memory_mib(contender):
    with (
        bench_server(UNTIL_RELEASED_MS) as server,
        scratch() as directory,
        contender.start(directory, server.port, OPEN_CALLS, OPEN_CALLS) as process,
    ):
        try:
            wait_until(lambda: server.open_calls() == OPEN_CALLS, f"{contender.name}'s calls")
            return pss_mib(contender.pids(process))
        finally:
            server.release()
            contender.finish(process, OPEN_CALLS)


def measure(repeats):
    """Samples, by contender and measure. Each repeat takes all in turn, as a machine drifts."""
    samples = {contender.name: defaultdict(list) for contender in CONTENDERS}
    with bench_server() as server:
        for _ in range(repeats):
            for contender in CONTENDERS:
                take_times(contender, server, samples[contender.name])
    for contender in CONTENDERS:
        samples[contender.name][MEMORY].append(memory_mib(contender))
    return samples


def ratios(samples):
    def median(contender, measure):
        return statistics.median(samples[contender.name][measure])

    def lead(measure, peers):
        return median(OURS, measure) / max(median(peer, measure) for peer in peers)

    fastest_cold = min(median(peer, COLD) for peer in ALL_PEERS)
    return {
        "Turns a second, over the fastest peer's": lead(RATE, ALL_PEERS),
        "The same, from start to exit": lead(OVERALL_RATE, ALL_PEERS),
        "Turns a second, over LangGraph's with SQLite": lead(RATE, [DURABLE_PEER]),
        "That too, from start to exit": lead(OVERALL_RATE, [DURABLE_PEER]),
        "The fastest peer's cold run, over troupe's": fastest_cold / median(OURS, COLD),
        "One at a time, ms a turn above the bare loop": median(OURS, LATENCY)
        - median(BARE, LATENCY),
    }
