#!/usr/bin/env python3
"""Measures turns a second through `troupe batch`; docs/performance.md has the method.

Run scripts/test once first, which builds the server.
"""

import argparse
import contextlib
import json
import os
import resource
import statistics
import subprocess
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

BUILD = Path(__file__).resolve().parents[2] / "build"
TROUPE = BUILD / "bin" / "troupe"
AGENTS = ["writer", "reviewer", "editor"]
REPLY_CHARACTERS = 400


def children_cpu_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


@contextlib.contextmanager
def bench_server() -> Iterator[int]:
    """Yields its port. It exits when its standard input closes."""
    path = BUILD / "tests/bench/bench-server"
    with subprocess.Popen([path], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as server:
        yield int(server.stdout.readline())


def write_batch(directory: Path, port: int, runs: int) -> dict[str, str]:
    """Writes p.json and tasks, and returns the environment to run them in."""
    pipeline = {
        "model": "local/bench",
        "providers": {"local": {"base_url": f"http://127.0.0.1:{port}/v1"}},
        "agents": {name: {"instructions": f"You are the {name}."} for name in AGENTS},
    }
    (directory / "p.json").write_text(json.dumps(pipeline))
    (directory / "tasks").write_text("".join(f"Write about topic {i}.\n" for i in range(runs)))
    return {"PATH": os.defpath, "TROUPE_HOME": str(directory / "state")}


@contextlib.contextmanager
def foreground_broker(env: dict[str, str]) -> Iterator[subprocess.Popen[bytes]]:
    """Our own child, so that its CPU time is counted."""
    with subprocess.Popen([TROUPE, "broker"], env=env) as broker:
        while not Path(env["TROUPE_HOME"], "broker.sock").exists() and broker.poll() is None:
            time.sleep(0.001)
        try:
            yield broker
        finally:
            broker.terminate()


def measure(directory: Path, port: int, runs: int, jobs: int) -> tuple[float, float]:
    """Turns a second, and milliseconds of CPU a turn over all of troupe's processes."""
    env = write_batch(directory, port, runs)
    cpu_before = children_cpu_seconds()
    started = time.perf_counter()
    with foreground_broker(env):
        command = [TROUPE, "batch", "p.json", "tasks", "--jobs", str(jobs)]
        output = subprocess.check_output(command, cwd=directory, env=env)
        seconds = time.perf_counter() - started
    cpu_seconds = children_cpu_seconds() - cpu_before

    turns = [turn for line in output.splitlines() for turn in json.loads(line)["turns"]]
    assert [len(turn["text"]) for turn in turns] == [REPLY_CHARACTERS] * runs * len(AGENTS)
    return len(turns) / seconds, 1000 * cpu_seconds / len(turns)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=1000)
    parser.add_argument("--jobs", type=int, default=64)
    parser.add_argument("--repeats", type=int, default=7)
    options = parser.parse_args()
    samples = []
    with bench_server() as port:
        for _ in range(options.repeats):
            # Under build/, since /tmp may be in memory, where a sync costs nothing.
            with tempfile.TemporaryDirectory(dir=BUILD) as directory:
                samples.append(measure(Path(directory), port, options.runs, options.jobs))
    rates, cpu = zip(*samples, strict=True)
    print(f"turns/s: median {statistics.median(rates):.0f} ({min(rates):.0f} to {max(rates):.0f})")
    print(f"CPU ms a turn: median {statistics.median(cpu):.2f} ({min(cpu):.2f} to {max(cpu):.2f})")


if __name__ == "__main__":
    main()
