"""What the same run costs through each interface, in CPU time of all processes.

    build/venv/bin/python tests/bench/interface_cost.py [--runs N] [runs] [sleeping] [width]

The model server's CPU time is left out, and so is that of the HTTP load generator, which is no
part of troupe. A Python program's includes the start of the interpreter.
"""

import argparse
import asyncio
import contextlib
import ctypes
import http.client
import json
import os
import re
import subprocess
import sys
import time
import urllib.parse
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import rig
from tables import print_table

AT_ONCE = 64
TOKEN = "a-made-up-token-for-the-benchmark"
PACKAGE = Path(__file__).resolve().parents[2] / "actors/sdk/python"
PR_SET_CHILD_SUBREAPER = 36
# The bytes of each agent's instructions, and of the task.
SIZES = {"small": (20, 20), "large": (20_000, 20_000)}
IDLE_S = 5
LIST = {"type": "object", "properties": {"items": {"type": "array"}}, "required": ["items"]}

Env = dict[str, str]


def prose(size: int) -> str:
    return " ".join(f"Point {number} matters." for number in range(size))[:size]


def write_workload(directory: Path, port: int, runs: int, size: str) -> Env:
    env = rig.write_batch(directory, port, runs)
    instruction_bytes, task_bytes = SIZES[size]
    pipeline = json.loads((directory / "p.json").read_text())
    for agent in pipeline["agents"].values():
        agent["instructions"] += " " + prose(instruction_bytes)
    (directory / "p.json").write_text(json.dumps(pipeline))
    task = prose(task_bytes)
    (directory / "tasks").write_text("".join(f"Topic {i}. {task}\n" for i in range(runs)))
    return {**env, "PATH": f"{rig.TROUPE.parent}:{env['PATH']}", "PYTHONPATH": str(PACKAGE)}


@contextlib.contextmanager
def gateway(directory: Path, env: Env) -> Iterator[Callable[[], http.client.HTTPConnection]]:
    command = [rig.TROUPE, "serve", "p.json", "--listen", "127.0.0.1:0"]
    env = {**env, "TROUPE_WEB_TOKEN": TOKEN}
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    with subprocess.Popen(command, cwd=directory, env=env, **pipes) as process:
        try:
            url = next(
                found[0] for line in process.stdout if (found := re.search("http://\\S+", line))
            )
            port = urllib.parse.urlsplit(url).port
            yield lambda: http.client.HTTPConnection("127.0.0.1", port)
        finally:
            process.terminate()


def post(connection: http.client.HTTPConnection, path: str, body: dict[str, str]) -> bytes:
    headers = {"Authorization": f"Bearer {TOKEN}", "Content-Type": "application/json"}
    connection.request("POST", path, json.dumps(body).encode(), headers)
    response = connection.getresponse()
    answer = response.read()
    assert response.status < 300, answer
    return answer


def by_program(*command: object) -> Callable[[Path, Env], bytes]:
    return lambda directory, env: subprocess.check_output(
        list(map(str, command)), cwd=directory, env=env
    )


def by_http(path: str, **fields: str) -> Callable[[Path, Env], bytes]:
    def run_all(directory: Path, env: Env) -> bytes:
        tasks = iter((directory / "tasks").read_text().splitlines())
        with gateway(directory, env) as connect, ThreadPoolExecutor(AT_ONCE) as pool:

            def lane(_: int) -> list[bytes]:
                with contextlib.closing(connect()) as connection:
                    return [post(connection, path, {"task": task, **fields}) for task in tasks]

            lanes = list(pool.map(lane, range(AT_ONCE)))
        return b"\n".join(answer.strip() for answers in lanes for answer in answers)

    return run_all


def python_program(style: str) -> None:
    """The user's side. It prints as much of each result as the check reads."""
    import troupe

    tasks = Path("tasks").read_text().splitlines()

    def report(result: troupe.Result) -> None:
        sys.stdout.write(json.dumps({"turns": [{"text": t.text} for t in result.turns]}) + "\n")

    async def lane(client: troupe.AsyncClient, left: Iterator[str]) -> None:
        for task in left:
            report(await client.run("p.json", task))

    async def run_all() -> None:
        async with troupe.AsyncClient() as client:
            left = iter(tasks)
            await asyncio.gather(*(lane(client, left) for _ in range(AT_ONCE)))

    if style == "async":
        return asyncio.run(run_all())
    with troupe.Client() as client, ThreadPoolExecutor(AT_ONCE) as pool:
        for result in pool.map(lambda task: client.run("p.json", task), tasks):
            report(result)


INTERFACES = {
    "batch": by_program(*rig.batch_command(AT_ONCE)),
    "HTTP, published": by_http("/api/pipelines/p/runs?wait=true"),
    "HTTP, by file": by_http("/api/runs?wait=true", file="p.json"),
    "Python, async": by_program(sys.executable, __file__, "--as-python-program", "async"),
    "Python, threads": by_program(sys.executable, __file__, "--as-python-program", "threads"),
    "C": by_program(rig.BUILD / "tests/bench/library-runs", "p.json", "tasks", AT_ONCE),
}


def own_children() -> set[int]:
    lists = Path("/proc/self/task").glob("*/children")
    return {int(pid) for path in lists for pid in path.read_text().split()}


@contextlib.contextmanager
def troupe_at_work(env: Env) -> Iterator[None]:
    """Afterwards every process has ended and been waited for, so its CPU time has been counted."""
    ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, 1)
    others = own_children()
    with rig.foreground_broker(env):
        try:
            yield
        finally:
            subprocess.run([rig.TROUPE, "stop"], env=env, check=True, capture_output=True)
    while orphans := own_children() - others:
        os.waitpid(orphans.pop(), 0)


def run_cpu_ms(interface: str, size: str, runs: int) -> float:
    """For each run of three turns, from the start of the broker to its exit."""
    with rig.bench_server() as server, rig.scratch() as directory:
        env = write_workload(directory, server.port, runs, size)
        before = rig.children_cpu_seconds()
        with troupe_at_work(env):
            output = INTERFACES[interface](directory, env)
        seconds = rig.children_cpu_seconds() - before
    rig.check_results(output, runs)
    return 1000 * seconds / runs


def cpu_seconds_of(pids: list[int]) -> float:
    stats = (path for pid in pids for path in Path(f"/proc/{pid}/task").glob("*/schedstat"))
    return sum(int(path.read_text().split()[0]) for path in stats) / 1e9


def sleeping_runs(runs: int) -> dict[str, float]:
    """What is left on the machine once that many detached runs are asleep."""
    with rig.bench_server() as server, rig.scratch() as directory:
        env = rig.write_batch(directory, server.port, 0)
        pipeline = json.loads((directory / "p.json").read_text())
        pipeline["agents"] = {"watcher": {"every": "1h"}}
        (directory / "p.json").write_text(json.dumps(pipeline))

        def troupe(*words: str) -> bytes:
            return subprocess.check_output([rig.TROUPE, *words], cwd=directory, env=env)

        def are_asleep() -> bool:
            return [row["status"] for row in json.loads(troupe("ps", "--json"))] == [
                "sleeping"
            ] * runs

        with troupe_at_work(env):
            for number in range(runs):
                troupe("run", "p.json", f"Watch topic {number}.", "--detach")
            rig.wait_until(are_asleep, "the runs to sleep")
            time.sleep(IDLE_S)
            pids = list(rig.processes_of(env))
            before = cpu_seconds_of(pids)
            time.sleep(IDLE_S)
            return {
                "Processes": len(pids),
                "Percent of a core": 100 * (cpu_seconds_of(pids) - before) / IDLE_S,
            }


def calls_at_once(way: str, asked: int) -> int:
    """How many model calls come to be open together, of that many that could be."""
    with rig.bench_server(rig.UNTIL_RELEASED_MS) as server, rig.scratch() as directory:
        env = rig.write_batch(directory, server.port, asked)
        pipeline = json.loads((directory / "p.json").read_text())
        items = json.dumps({"items": list(range(asked))})
        pipeline["agents"] = {
            "lister": {"command": ["echo", items], "output_schema": LIST},
            "writer": {},
        }
        each = {"agent": "lister", "field": "items", "steps": ["writer"], "jobs": asked}
        pipeline["steps"] = ["lister", {"for_each": each}]
        (directory / "each.json").write_text(json.dumps(pipeline))
        with troupe_at_work(env), contextlib.ExitStack() as stack:
            if way == "API":
                connection = stack.enter_context(gateway(directory, env))()
                for number in range(asked):
                    post(connection, "/api/pipelines/p/runs", {"task": f"Topic {number}."})
            else:
                for_each = [rig.TROUPE, "run", "each.json", "Go."]
                command = for_each if way == "for_each" else rig.batch_command(asked)
                quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
                process = stack.enter_context(
                    subprocess.Popen(command, cwd=directory, env=env, **quiet)
                )
                stack.callback(process.kill)
            most, grown_at = 0, time.monotonic()
            while most < asked and time.monotonic() - grown_at < IDLE_S:
                if (count := server.open_calls()) > most:
                    most, grown_at = count, time.monotonic()
                time.sleep(0.05)
            return most


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--runs", type=int, default=1000)
    parser.add_argument("--as-python-program", help=argparse.SUPPRESS)
    parser.add_argument("parts", nargs="*", help="runs, sleeping or width; by default all")
    options = parser.parse_args()
    if options.as_python_program:
        return python_program(options.as_python_program)
    parts = options.parts or ["runs", "sleeping", "width"]
    if set(parts) - {"runs", "sleeping", "width"}:
        parser.error("the parts are runs, sleeping and width")
    if "runs" in parts:
        table = {name: {} for name in INTERFACES}
        for size in SIZES:
            costs = {name: run_cpu_ms(name, size, options.runs) for name in INTERFACES}
            for name, cost in costs.items():
                table[name][f"CPU ms for a {size} run"] = [cost]
                table[name][f"Over a batch's {size} row"] = [cost / costs["batch"]]
        print_table("Interface", table)
    if "sleeping" in parts:
        figures = {name: [value] for name, value in sleeping_runs(options.runs).items()}
        print_table("Started with `--detach`", {f"{options.runs:,} sleeping runs": figures})
    if "width" in parts:
        column, ways = f"Calls at once, of {options.runs:,}", ["--jobs", "for_each", "API"]
        print_table("Way", {way: {column: [calls_at_once(way, options.runs)]} for way in ways})


if __name__ == "__main__":
    main()
