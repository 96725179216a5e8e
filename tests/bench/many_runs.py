"""Times the gateway on a large journal; scripts/bench-web runs it."""

import argparse
import contextlib
import http.client
import json
import statistics
import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from rig import TROUPE, bench_server, foreground_broker, scratch, write_batch
from soak import resident_kib

TOKEN = "for-the-benchmark"
REPEATS = 21
MEDIAN_MS_MAX = 100
ROUNDS, ROUND_RUNS = 5, 2000


class Gateway:
    def __init__(self, process: subprocess.Popen[str]) -> None:
        self.pid = process.pid
        self.address = process.stdout.readline().split("/")[2]

    def open(self, path: str) -> http.client.HTTPResponse:
        connection = http.client.HTTPConnection(self.address, timeout=60)
        connection.request("GET", path, headers={"Authorization": f"Bearer {TOKEN}"})
        response = connection.getresponse()
        if response.status != 200:
            sys.exit(f"{path}: {response.read().decode()}")
        return response

    def get(self, path: str) -> Any:
        return json.load(self.open(path))

    def wait_for_done(self, runs: int) -> None:
        deadline = time.monotonic() + 60
        while (total := self.get("/api/runs?status=done&limit=1")["total"]) != runs:
            if time.monotonic() > deadline:
                sys.exit(f"the gateway lists {total} of {runs} runs")
            time.sleep(0.05)


@contextlib.contextmanager
def gateway(env: dict[str, str]) -> Iterator[Gateway]:
    command = [TROUPE, "web", "--listen", "127.0.0.1:0"]
    env = {**env, "TROUPE_WEB_TOKEN": TOKEN}
    with subprocess.Popen(command, env=env, stdout=subprocess.PIPE, text=True) as process:
        try:
            yield Gateway(process)
        finally:
            process.terminate()


def batch(directory: Path, env: dict[str, str], runs: int) -> float:
    """Runs a second, with one turn each."""
    pipeline = json.loads((directory / "p.json").read_text())
    pipeline["agents"] = {"writer": pipeline["agents"]["writer"]}
    (directory / "one.json").write_text(json.dumps(pipeline))
    tasks = "".join(f"Write about topic {i}.\n" for i in range(runs)).encode()
    command = [TROUPE, "batch", "one.json", "-", "--jobs", "64"]
    started = time.monotonic()
    subprocess.run(
        command, cwd=directory, env=env, input=tasks, stdout=subprocess.DEVNULL, check=True
    )
    return runs / (time.monotonic() - started)


def catch_up(web: Gateway, stream: http.client.HTTPResponse) -> None:
    """As EventSource would, if the gateway has closed the stream for its silence."""
    last, seq = web.get("/api/status")["seq"], 0
    started = time.monotonic()
    while True:
        with contextlib.suppress(http.client.IncompleteRead, ConnectionError):
            for line in stream:
                if not line.startswith(b"data: ") or not line.endswith(b"\n"):
                    continue
                if json.loads(line.removeprefix(b"data: "))["seq"] != (seq := seq + 1):
                    sys.exit(f"the stalled reader missed event {seq}")
                if seq == last:
                    seconds = time.monotonic() - started
                    print(f"the stalled reader had all {seq:,} events in {seconds:.0f} s")
                    return
        stream = web.open(f"/api/events?after={seq}")


def time_requests(web: Gateway, runs: int) -> None:
    last_task = f"/api/runs?q=topic+{runs - 1}."
    if web.get(last_task)["total"] != 1:
        sys.exit("the search does not find the last task")
    for path in (
        "/api/runs",
        "/api/runs?status=failed",
        last_task,
        "/api/runs?before=5000",
        "/api/spend",
        "/metrics",
    ):
        times_ms = []
        for _ in range(REPEATS):
            started = time.monotonic()
            web.open(path).read()
            times_ms.append(1000 * (time.monotonic() - started))
        median_ms = statistics.median(times_ms)
        print(f"{path:32} median {median_ms:5.1f} ms, slowest {max(times_ms):5.1f}")
        if median_ms > MEDIAN_MS_MAX:
            sys.exit(f"that is slower than {MEDIAN_MS_MAX} ms")


def compare_pace(directory: Path, env: dict[str, str]) -> None:
    paces: dict[str, list[float]] = {"no gateway": [], "a gateway": [], "and a stalled reader": []}
    for _ in range(ROUNDS):
        paces["no gateway"].append(batch(directory, env, ROUND_RUNS))
        with gateway(env) as web:
            while not web.get("/api/runs?limit=1")["complete"]:
                time.sleep(0.05)
            paces["a gateway"].append(batch(directory, env, ROUND_RUNS))
            with web.open("/api/events?deltas=true"):
                paces["and a stalled reader"].append(batch(directory, env, ROUND_RUNS))
    for name, values in paces.items():
        median = statistics.median(values)
        print(f"{name:22}{median:6.0f} runs/s ({min(values):.0f} to {max(values):.0f})")


def main() -> None:
    parser = argparse.ArgumentParser(prog="scripts/bench-web")
    parser.add_argument("--runs", type=int, default=100_000)
    runs = parser.parse_args().runs
    with bench_server() as server, scratch() as directory:
        env = write_batch(directory, server.port, 0)
        with foreground_broker(env):
            with gateway(env) as web:
                stalled = web.open("/api/events?after=0")
                print(f"{runs:,} runs, at {batch(directory, env, runs):.0f} a second")
                started = time.monotonic()
                web.wait_for_done(runs)
                print(f"all were listed as done {time.monotonic() - started:.1f} s later")
                catch_up(web, stalled)
                print(f"the gateway holds {resident_kib(web.pid) // 1024} MiB")
            started = time.monotonic()
            with gateway(env) as web:
                web.wait_for_done(runs)
                print(f"a new gateway listed them all in {time.monotonic() - started:.1f} s")
                time_requests(web, runs)
            compare_pace(directory, env)


if __name__ == "__main__":
    main()
