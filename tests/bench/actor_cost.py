#!/usr/bin/env python3
"""Measures what actors cost: a step with a long history, open calls, and streams.

Run it as root, which can read the memory of a process that holds keys:

    build/venv/bin/python tests/bench/actor_cost.py [PART]...

Each part returns its samples by title, as those of scale.py do.
"""

import argparse
import contextlib
import itertools
import json
import random
import resource
import socket
import subprocess
import threading
import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any

from rig import (
    TROUPE,
    UNTIL_RELEASED_MS,
    batch_command,
    bench_server,
    check_results,
    foreground_broker,
    processes_of,
    pss_mib,
    scratch,
    wait_until,
    write_batch,
)
from tables import print_measures

Samples = dict[str, list[float]]

STEP_BYTES, HISTORY_BYTES = 8000, 1000000
FILES = 200
TIMED_STEPS, MANY_STEPS = 20, 4000
OPEN_CALLS = 1000
STREAMS, TOKENS_A_SECOND, STREAM_SECONDS = 500, 20, 5


def cpu_ms(pids: Iterable[int]) -> float:
    """Of the threads that these processes have now."""
    paths = [path for pid in pids for path in Path(f"/proc/{pid}/task").glob("*/schedstat")]
    return sum(int(path.read_text().split()[0]) for path in paths) / 1e6


def queued_seconds(pids: Iterable[int]) -> float:
    """How long they have been ready to run, with no CPU."""
    return sum(int(Path(f"/proc/{pid}/schedstat").read_text().split()[1]) for pid in pids) / 1e9


def named(env: dict[str, str], name: str) -> list[int]:
    return [pid for pid, other in processes_of(env).items() if other == name]


def event(**chunk: Any) -> bytes:
    return b"data: %s\n\n" % json.dumps(chunk).encode()


def read_request(connection: socket.socket) -> int:
    """Returns the size of its body."""
    with connection.makefile("rb") as stream:
        lines = list(iter(lambda: stream.readline().strip().lower(), b""))
        size = next(int(line[15:]) for line in lines if line.startswith(b"content-length:"))
        return len(stream.read(size))


def send_reply(connection: socket.socket, delta: dict[str, Any], request_bytes: int) -> None:
    reason = "tool_calls" if "tool_calls" in delta else "stop"
    usage = {"prompt_tokens": request_bytes // 4, "completion_tokens": 20}
    body = event(choices=[{"delta": delta, "finish_reason": reason}], usage=usage)
    connection.sendall(b"HTTP/1.1 200 OK\r\nContent-Length: %d\r\n\r\n%s" % (len(body), body))


def write_sources(directory: Path) -> None:
    """Like code: short lines, with indents and quotes that JSON must escape."""
    words = random.Random(1)
    for number in range(FILES):
        lines = (f'    item_{words.getrandbits(24)} = find("name", {n})\n' for n in range(400))
        (directory / f"{number}.txt").write_text("".join(lines)[:STEP_BYTES])


def reading_agent(
    settings: dict[str, Any], goes_on: Callable[[dict[str, str], int, int], bool]
) -> None:
    """Runs an agent that reads a file at each step. While the actor waits for each reply,
    `goes_on` gets the environment, the step's number and the request's size."""
    with socket.create_server(("127.0.0.1", 0)) as listener, scratch() as directory:
        listener.settimeout(60)
        env = write_batch(directory, listener.getsockname()[1], 0)
        pipeline = json.loads((directory / "p.json").read_text())
        agent = {"tools": ["read_file"], "max_steps": 2 * MANY_STEPS, **settings}
        (directory / "p.json").write_text(json.dumps({**pipeline, "agents": {"reader": agent}}))
        write_sources(directory)
        command = [TROUPE, "run", "p.json", "Read them.", "--json"]
        with (
            foreground_broker(env),
            subprocess.Popen(command, cwd=directory, env=env, stdout=subprocess.PIPE) as run,
            listener.accept()[0] as connection,
        ):
            for step in itertools.count(1):
                size = read_request(connection)
                if not goes_on(env, step, size):
                    break
                # The offset makes each call a new one, so that none is taken for a loop.
                arguments = {"path": f"{step % FILES}.txt", "offset": 1 + step // FILES}
                function = {"name": "read_file", "arguments": json.dumps(arguments)}
                call = {"index": 0, "id": f"call_{step}", "function": function}
                send_reply(connection, {"tool_calls": [call]}, size)
            send_reply(connection, {"content": "Read."}, size)
            assert json.loads(run.communicate()[0])["output"] == "Read."


def long_history(repeats: int) -> Samples:
    samples = defaultdict(list)
    title = "A step that adds 8 KB to 1 MB of history: CPU ms"
    marks: list[tuple[int, float, float]] = []

    def goes_on(env: dict[str, str], step: int, size: int) -> bool:
        if size >= HISTORY_BYTES and (not marks or step == marks[0][0] + TIMED_STEPS):
            marks.append((step, cpu_ms(processes_of(env)), cpu_ms(named(env, "troupe-actor"))))
        return len(marks) < 2

    for _ in range(repeats):
        marks.clear()
        reading_agent({}, goes_on)
        _, in_all, in_actor = (
            (last - first) / TIMED_STEPS for first, last in zip(*marks, strict=True)
        )
        samples[f"{title} in all"].append(in_all)
        samples[f"{title} in the actor"].append(in_actor)
    return samples


def many_steps(repeats: int) -> Samples:
    """The context is trimmed at about 1 MB, so memory rises and falls. Each figure is a peak."""
    samples = {}

    def goes_on(env: dict[str, str], step: int, size: int) -> bool:
        if step % (MANY_STEPS // 4) == 0:
            (actor,) = named(env, "troupe-actor")
            status = Path(f"/proc/{actor}/status").read_text()
            peak_kib = int(status.partition("VmHWM:")[2].split()[0])
            samples[f"The actor's peak resident MiB after {step:,} steps"] = [peak_kib / 1024]
        return step < MANY_STEPS

    reading_agent({"context": "trim", "context_tokens": HISTORY_BYTES // 4}, goes_on)
    return samples


def open_calls(repeats: int) -> Samples:
    title = f"{OPEN_CALLS:,} calls open: MiB"
    with bench_server(UNTIL_RELEASED_MS) as server, scratch() as directory:
        env = write_batch(directory, server.port, OPEN_CALLS)
        command = batch_command(OPEN_CALLS)
        with (
            foreground_broker(env) as broker,
            subprocess.Popen(command, cwd=directory, env=env, stdout=subprocess.PIPE) as batch,
        ):
            try:
                wait_until(lambda: server.open_calls() == OPEN_CALLS, "every call to open")
                return {
                    f"{title} in all": [pss_mib({batch.pid, broker.pid, *processes_of(env)})],
                    f"{title} in the actors": [pss_mib(named(env, "troupe-actor"))],
                    f"{title} in the broker": [pss_mib([broker.pid])],
                }
            finally:
                server.release()
                check_results(batch.communicate()[0], OPEN_CALLS)


@contextlib.contextmanager
def endless_replies() -> Iterator[tuple[int, list[socket.socket]]]:
    """Yields a port, and the connections that are being sent tokens."""
    streams: list[socket.socket] = []
    stopping = threading.Event()
    token = event(choices=[{"delta": {"content": "word "}}])

    def accept(listener: socket.socket) -> None:
        with contextlib.suppress(OSError):
            while True:
                connection = listener.accept()[0]
                read_request(connection)
                connection.sendall(b"HTTP/1.1 200 OK\r\n\r\n")
                streams.append(connection)

    def send_tokens() -> None:
        while not stopping.wait(1 / TOKENS_A_SECOND):
            for connection in streams:
                with contextlib.suppress(OSError):
                    connection.sendall(token)

    with socket.create_server(("127.0.0.1", 0), backlog=socket.SOMAXCONN) as listener:
        threads = [
            threading.Thread(target=accept, args=[listener]),
            threading.Thread(target=send_tokens),
        ]
        for thread in threads:
            thread.start()
        try:
            yield listener.getsockname()[1], streams
        finally:
            stopping.set()
            listener.shutdown(socket.SHUT_RDWR)
            for thread in threads:
                thread.join()
            for connection in streams:
                connection.close()


@contextlib.contextmanager
def running(
    arguments: list[Any], env: dict[str, str], directory: Path, output: str
) -> Iterator[None]:
    with (
        (directory / output).open("wb") as file,
        subprocess.Popen(arguments, cwd=directory, env=env, stdout=file, stderr=file) as process,
    ):
        try:
            yield
            assert process.poll() is None, (directory / output).read_text()[-1000:]
        finally:
            process.terminate()


def streams(repeats: int) -> Samples:
    """One run is watched throughout, and its own cost is counted as that of the others."""
    title = f"{STREAMS:,} replies streaming while one run is watched"
    most_files = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
    with endless_replies() as (port, open_streams), scratch() as directory:
        env = write_batch(directory, port, STREAMS - 1)
        start = [TROUPE, "run", "p.json", "Go on.", "--detach"]
        with foreground_broker(env) as broker:
            run = subprocess.check_output(start, cwd=directory, env=env, text=True).split()[0]

            def deltas() -> int:
                return (directory / "seen").read_text().count('"delta"')

            with running([TROUPE, "watch", run, "--json", "--deltas"], env, directory, "seen"):
                wait_until(deltas, "the watched run's text")
                started = time.monotonic()
                with running(batch_command(STREAMS), env, directory, "results"):
                    wait_until(lambda: len(open_streams) == STREAMS, "every call to open")
                    opened = time.monotonic()
                    queued = queued_seconds(named(env, "troupe-spawner"))
                    cpu_before, deltas_before = cpu_ms([broker.pid]), deltas()
                    time.sleep(STREAM_SECONDS)
                    share = (cpu_ms([broker.pid]) - cpu_before) / 1000 / (time.monotonic() - opened)
                    assert deltas() > deltas_before, "the watched run's text stopped coming"
            subprocess.run([TROUPE, "cancel", run], env=env, check=True, capture_output=True)
    return {
        f"{title}: seconds until the last began": [opened - started],
        f"{title}: seconds that the spawner waited for a CPU": [queued],
        f"{title}: the broker's CPU ms a second": [1000 * share],
        f"{title}: streams for one core, by proportion": [STREAMS / share],
    }


PARTS = {part.__name__: part for part in (long_history, many_steps, open_calls, streams)}


def main() -> None:
    global STREAMS, TOKENS_A_SECOND
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("parts", nargs="*", metavar="PART", help=", ".join(PARTS))
    parser.add_argument("--repeats", type=int, default=3, help="of long_history")
    parser.add_argument("--streams", type=int, default=STREAMS)
    parser.add_argument("--tokens-a-second", type=int, default=TOKENS_A_SECOND)
    options = parser.parse_args()
    STREAMS, TOKENS_A_SECOND = options.streams, options.tokens_a_second
    if unknown := set(options.parts) - set(PARTS):
        parser.error(f"no such part: {', '.join(unknown)}")
    for name in options.parts or PARTS:
        print_measures(PARTS[name](options.repeats))


if __name__ == "__main__":
    main()
