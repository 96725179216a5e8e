#!/usr/bin/env python3
"""Measures what a fleet costs its broker, and a standby's takeover; docs/fleet.md has the method.

Run scripts/test once first, then: build/venv/bin/python tests/bench/fleet_cost.py
"""

import argparse
import contextlib
import os
import socket
import socketserver
import statistics
import subprocess
import sys
import threading
import time
import types
from collections.abc import Iterator
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "e2e"))

from fleet import Fleet, Postgres, rows
from harness import is_alive, kill, wait_for
from rig import AGENTS, UNTIL_RELEASED_MS, bench_server, scratch

WORKERS = 4
FEW_ACTORS = 16
SAMPLE_SECONDS = 10
TOKENS_A_SECOND = 50


class EndlessReply(socketserver.BaseRequestHandler):
    def handle(self) -> None:
        with contextlib.suppress(OSError):
            self.request.recv(65536)
            self.request.sendall(b"HTTP/1.1 200 OK\r\nContent-Type: text/event-stream\r\n\r\n")
            while True:
                self.request.sendall(b'data: {"choices":[{"delta":{"content":"word "}}]}\n\n')
                time.sleep(1 / TOKENS_A_SECOND)


@contextlib.contextmanager
def streaming_server() -> Iterator[types.SimpleNamespace]:
    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), EndlessReply) as server:
        server.socket.listen(socket.SOMAXCONN)
        threading.Thread(target=server.serve_forever).start()
        try:
            yield types.SimpleNamespace(port=server.server_address[1])
        finally:
            server.shutdown()


@contextlib.contextmanager
def running_fleet(
    postgres: Postgres | None,
    model: contextlib.AbstractContextManager,
    slots: int,
    brokers: int = 1,
) -> Iterator[Fleet]:
    with model as provider, scratch() as directory:
        server = types.SimpleNamespace(url=f"http://127.0.0.1:{provider.port}/v1", key="made-up")
        store = postgres.new_database() if postgres else None
        # The tests' setting for GLib's allocator is not what users run with.
        fleet = Fleet(directory, server, store, brokers, env={"G_SLICE": ""})
        with contextlib.closing(fleet):
            for number in range(WORKERS):
                fleet.worker(f"w{number}", "--slots", slots // WORKERS)
            yield fleet


def cpu_ms(pid: int) -> float:
    """User and system time, over all threads."""
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2].split()
    return 1000 * (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def cpu_ms_a_second(pid: int) -> float:
    before = cpu_ms(pid)
    time.sleep(SAMPLE_SECONDS)
    return (cpu_ms(pid) - before) / SAMPLE_SECONDS


def resident_kib(pid: int) -> int:
    return int(Path(f"/proc/{pid}/status").read_text().partition("VmRSS:")[2].split()[0])


def start_batch(fleet: Fleet, runs: int, jobs: int) -> subprocess.Popen[str]:
    client = fleet.client
    return client.start("batch", client.pipeline(AGENTS), rows(client, runs), "--jobs", jobs)


def turn_cost(postgres: Postgres | None, runs: int, jobs: int) -> dict[str, float]:
    with running_fleet(postgres, bench_server(), slots=max(jobs, WORKERS)) as fleet:
        pids = {"broker": fleet.main.broker.pid}
        if postgres:
            session = "SELECT pid FROM pg_stat_activity WHERE application_name = 'troupe'"
            session += " AND datname = current_database()"
            pids["database session"] = int(postgres.sql(fleet.store, session))
        start_batch(fleet, 2 * jobs, jobs).finish()  # starts the actors
        before = {name: cpu_ms(pid) for name, pid in pids.items()}
        results = start_batch(fleet, runs, jobs).finish().lines
        turns = sum(len(result["turns"]) for result in results)
        assert turns == runs * len(AGENTS)
        return {
            f"{name}'s CPU ms a turn, {jobs} at a time": (cpu_ms(pid) - before[name]) / turns
            for name, pid in pids.items()
        }


def actor_cost(postgres: Postgres | None, actors: int) -> dict[str, float]:
    """What each further actor adds, with its run, while it waits for the model."""
    with running_fleet(postgres, bench_server(UNTIL_RELEASED_MS), slots=2 * actors) as fleet:
        pid = fleet.main.broker.pid

        def grow(by: int, to: int) -> tuple[int, int]:
            start_batch(fleet, by, by)
            wait_for(lambda: len(fleet.client.status()["actors"]) == to, f"{to} actors")
            return resident_kib(pid), len(list(Path(f"/proc/{pid}/fd").iterdir()))

        few = grow(FEW_ACTORS, FEW_ACTORS)
        many = grow(actors, FEW_ACTORS + actors)
        waiting_ms = cpu_ms_a_second(pid)
        return {
            f"broker's MiB with {FEW_ACTORS} actors": few[0] / 1024,
            "broker's KiB an actor": (many[0] - few[0]) / actors,
            "broker's descriptors an actor": (many[1] - few[1]) / actors,
            f"broker's CPU ms a second, {FEW_ACTORS + actors} actors waiting": waiting_ms,
        }


def stream_cost(postgres: Postgres | None, actors: int) -> dict[str, float]:
    with running_fleet(postgres, streaming_server(), slots=actors) as fleet:
        batch = start_batch(fleet, actors, actors)
        wait_for(lambda: len(fleet.client.status()["actors"]) == actors, "the actors")
        unwatched = cpu_ms_a_second(fleet.main.broker.pid)
        watcher = fleet.client.start("watch", "--json", "--deltas")
        watched = cpu_ms_a_second(fleet.main.broker.pid)
        assert batch.poll() is None and watcher.poll() is None
        title = f"broker's CPU ms a second, {actors} replies streaming"
        return {title: unwatched, f"{title} and all watched": watched}


def takeover(postgres: Postgres, actors: int) -> dict[str, float]:
    """From SIGKILL until a new command has the standby's answer."""
    with running_fleet(postgres, bench_server(UNTIL_RELEASED_MS), slots=actors, brokers=2) as fleet:
        standby = fleet.start_broker(fleet.host("broker1"), 1)
        assert "standing by" in standby.stderr.readline()
        start_batch(fleet, actors, actors)
        wait_for(lambda: len(fleet.client.status()["actors"]) == actors, "the actors")
        pids = [actor["pid"] for actor in fleet.client.status()["actors"]]
        killed = time.monotonic()
        kill(fleet.main.broker.pid)
        assert fleet.client.status()["broker_pid"] == standby.pid
        seconds = time.monotonic() - killed
        assert all(map(is_alive, pids))
        return {f"seconds to take over, {actors} calls in flight": seconds}


def report(store: str, samples: list[dict[str, float]]) -> None:
    for name in samples[0]:
        values = [sample[name] for sample in samples]
        spread = f"{min(values):.2f} to {max(values):.2f}"
        print(f"{store}: {name}: median {statistics.median(values):.2f} ({spread})", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=1000)
    parser.add_argument("--jobs", type=int, default=64)
    parser.add_argument("--actors", type=int, default=256)
    parser.add_argument("--repeats", type=int, default=3)
    options = parser.parse_args()
    repeats = range(options.repeats)
    with contextlib.closing(Postgres()) as database:
        for store, postgres in (("SQLite", None), ("PostgreSQL", database)):
            report(store, [turn_cost(postgres, options.runs, options.jobs) for _ in repeats])
            report(store, [turn_cost(postgres, options.runs // 10, 1) for _ in repeats])
            report(store, [actor_cost(postgres, options.actors) for _ in repeats])
            report(store, [stream_cost(postgres, options.jobs) for _ in repeats])
        report("PostgreSQL", [takeover(database, options.jobs) for _ in range(2 * options.repeats)])


if __name__ == "__main__":
    main()
