"""What the benchmarks share: the model server, the workload, and readings of processes."""

import contextlib
import json
import os
import resource
import socket
import subprocess
import tempfile
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

BUILD = Path(__file__).resolve().parents[2] / "build"
TROUPE = BUILD / "bin" / "troupe"
AGENTS = ["writer", "reviewer", "editor"]
REPLY = "".join(f"[piece {number:02} of twenty]" for number in range(1, 21))
UNTIL_RELEASED_MS = 3600000


def wait_until(condition: Callable[[], object], what: str, seconds: float = 300) -> None:
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.05)


def free_ports(count: int) -> list[int]:
    with contextlib.ExitStack() as stack:
        held = [stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(count)]
        return [listener.getsockname()[1] for listener in held]


def is_listening(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def children_cpu_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def pss_mib(pids: Iterable[int]) -> float:
    """Shared pages are divided among their users. Only root can read it of a process with keys."""
    texts = (Path(f"/proc/{pid}/smaps_rollup").read_text() for pid in pids)
    return sum(int(text.partition("\nPss:")[2].split()[0]) for text in texts) / 1024


def descendants(pid: int) -> list[int]:
    found = []
    for path in Path(f"/proc/{pid}/task").glob("*/children"):
        with contextlib.suppress(OSError):
            found += map(int, path.read_text().split())
    return found + [later for child in found for later in descendants(child)]


def children_pss_mib(besides: int) -> float:
    """Of every process that this one started, directly or not, and that has not ended."""
    total = 0.0
    for pid in set(descendants(os.getpid())) - {besides}:
        with contextlib.suppress(OSError, IndexError):
            total += pss_mib([pid])
    return total


@contextlib.contextmanager
def memory_samples(besides: int) -> Iterator[list[float]]:
    """Samples children_pss_mib, less often as time goes on, so that a long run is not slowed."""
    samples, done, started = [], threading.Event(), time.monotonic()

    def sample() -> None:
        while not done.wait(0.01 + (time.monotonic() - started) / 20):
            samples.append(children_pss_mib(besides))

    sampler = threading.Thread(target=sample)
    sampler.start()
    try:
        yield samples
    finally:
        done.set()
        sampler.join()


def processes_of(env: dict[str, str]) -> dict[int, str]:
    """The broker, workers, spawners and actors, which all name the state directory."""
    found = {}
    for path in Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(OSError):
            if (path / "cmdline").read_text().split("\0")[1:2] == [env["TROUPE_HOME"]]:
                found[int(path.name)] = (path / "comm").read_text().strip()
    return found


@dataclass
class Server:
    process: subprocess.Popen[bytes]
    port: int

    def ask(self, question: bytes) -> int:
        self.process.stdin.write(question)
        return int(self.process.stdout.readline())

    def open_calls(self) -> int:
        return self.ask(b"?")

    def calls_by_turn(self) -> list[int]:
        """How many have quoted no earlier reply, how many one, and so on."""
        return [self.ask(str(quotes).encode()) for quotes in range(10)]

    def release(self) -> None:
        self.ask(b"!")


@contextlib.contextmanager
def bench_server(delay_ms: int = 0) -> Iterator[Server]:
    command = [BUILD / "tests/bench/bench-server", "--delay-ms", str(delay_ms)]
    with subprocess.Popen(command, bufsize=0, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as p:
        yield Server(p, int(p.stdout.readline()))


@contextlib.contextmanager
def scratch() -> Iterator[Path]:
    """Under build/, since /tmp may be in memory, where a sync costs nothing."""
    with tempfile.TemporaryDirectory(dir=BUILD) as directory:
        yield Path(directory)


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


def batch_command(jobs: int) -> list[str | Path]:
    return [TROUPE, "batch", "p.json", "tasks", "--jobs", str(jobs)]


def check_results(output: bytes, runs: int) -> None:
    results = map(json.loads, output.splitlines())
    replies = [[turn["text"] for turn in result["turns"]] for result in results]
    assert replies == [[REPLY] * len(AGENTS)] * runs, "a reply is wrong or missing"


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


def timed_batch(directory: Path, port: int, runs: int, jobs: int) -> tuple[float, float]:
    """Seconds by the clock and of CPU, with the start of the broker and of every actor."""
    env = write_batch(directory, port, runs)
    cpu_before = children_cpu_seconds()
    started = time.perf_counter()
    with foreground_broker(env):
        output = subprocess.check_output(batch_command(jobs), cwd=directory, env=env)
        seconds = time.perf_counter() - started
    check_results(output, runs)
    return seconds, children_cpu_seconds() - cpu_before
