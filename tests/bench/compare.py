"""troupe, its peers and a bare loop, in turn on one server. Each part returns a table."""

import statistics
import time
from collections import defaultdict
from collections.abc import Callable

from contenders import OURS, Contender, Peer
from rig import (
    AGENTS,
    UNTIL_RELEASED_MS,
    Server,
    bench_server,
    children_cpu_seconds,
    children_pss_mib,
    memory_samples,
    scratch,
    wait_until,
)

RUNS, LONG_RUNS, JOBS = 1000, 10000, 64
SERIAL_RUNS = 100
OPEN_CALLS = 1000
SECONDS_A_THOUSAND_RUNS = 30
LATENCY_SECONDS = 8
RATE = "Turns a second, from start to exit"
WARM_RATE = "The same, once warm"
CPU = "CPU a turn, ms"
PEAK = "Peak MiB"

Figures = dict[str, float]
Samples = dict[str, list[float]]
Table = dict[str, dict[str, list[float] | str]]


def pace(contender: Contender, server: Server, runs: int, jobs: int) -> Figures:
    warm_up_runs, turns = runs // 10, runs * len(AGENTS)
    calls_before, cpu_before = server.calls_by_turn(), children_cpu_seconds()
    with scratch() as directory:
        started = time.perf_counter()
        with contender.batch(directory, server.port, runs, jobs, warm_up_runs) as finish:
            warm_seconds = finish()
            rate = turns / (time.perf_counter() - started)
    cpu_seconds = children_cpu_seconds() - cpu_before
    made = [now - then for now, then in zip(server.calls_by_turn(), calls_before, strict=True)]
    wanted = [runs * (turn < len(AGENTS)) for turn in range(len(made))]
    assert made == wanted, f"{contender.name} did not send each conversation whole: {made}"
    warm_rate = (runs - warm_up_runs) * len(AGENTS) / warm_seconds if warm_seconds else rate
    return {RATE: rate, WARM_RATE: warm_rate, CPU: 1000 * cpu_seconds / turns}


def in_turn(
    contenders: list[Contender],
    repeats: int,
    seconds_each: float,
    measure: Callable[[Contender], Figures],
) -> dict[str, Samples]:
    """Each repeat takes all in turn, as a machine drifts. A slow one sits out the later repeats,
    once another would take it past `seconds_each`."""
    samples = {contender.name: defaultdict(list) for contender in contenders}
    spent = dict.fromkeys(samples, 0.0)
    for repeat in range(repeats):
        for contender in contenders:
            if spent[contender.name] * (repeat + 1) > seconds_each * repeat:
                continue
            started = time.monotonic()
            for name, value in measure(contender).items():
                samples[contender.name][name].append(value)
            spent[contender.name] += time.monotonic() - started
    return samples


def throughput(peers: list[Peer], repeats: int, runs: int = RUNS) -> Table:
    contenders, measured = [OURS, *peers], set()

    def measure(contender: Contender) -> Figures:
        if contender.name in measured:
            return pace(contender, server, runs, JOBS)
        measured.add(contender.name)
        with memory_samples(besides=server.process.pid) as memory:
            return {**pace(contender, server, runs, JOBS), PEAK: max(memory)}

    with bench_server() as server:
        samples = in_turn(contenders, 1 + repeats, SECONDS_A_THOUSAND_RUNS * runs / 1000, measure)
    # Reading memory slows a short run, so the first round's times count only for want of others.
    times = {
        name: {column: values[1:] or values for column, values in own.items()}
        for name, own in samples.items()
    }
    our_rate = statistics.median(times[OURS.name][RATE])
    return {
        contender.name: {
            "Survives a crash": "yes" if contender.is_durable else "no",
            **times[contender.name],
            "troupe's speed over it": [our_rate / statistics.median(times[contender.name][RATE])],
            "Samples": [len(times[contender.name][RATE])],
        }
        for contender in contenders
    }


def latency(peers: list[Peer], repeats: int) -> Table:
    def measure(contender: Contender) -> Figures:
        serial_rate = pace(contender, server, SERIAL_RUNS, 1)[WARM_RATE]
        with scratch() as directory:
            cold_ms = 1000 * contender.cold_seconds(directory, server.port)
        return {"One at a time, ms a turn": 1000 / serial_rate, "Cold run, ms": cold_ms}

    with bench_server() as server:
        return in_turn([OURS, *peers], repeats, LATENCY_SECONDS, measure)


def open_calls_mib(contender: Contender) -> float:
    with (
        bench_server(UNTIL_RELEASED_MS) as server,
        scratch() as directory,
        contender.batch(directory, server.port, OPEN_CALLS, OPEN_CALLS) as finish,
    ):
        try:
            wait_until(lambda: server.open_calls() == OPEN_CALLS, f"{contender.name}'s calls")
            return children_pss_mib(besides=server.process.pid)
        finally:
            server.release()
            finish()


def memory(peers: list[Peer]) -> Table:
    column = f"MiB with {OPEN_CALLS:,} calls open"
    return {contender.name: {column: [open_calls_mib(contender)]} for contender in [OURS, *peers]}
