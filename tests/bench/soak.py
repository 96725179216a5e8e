"""Samples the broker's resident memory over one long batch; scripts/soak runs it."""

import argparse
import json
import math
import re
import statistics
import subprocess
import sys
import time
from pathlib import Path

from rig import TROUPE, bench_server, foreground_broker, scratch, write_batch

SAMPLES = 100
JOBS = 64
# The broker's memory follows the pool of warm actors, which takes about 70,000 turns to reach its
# peak. Each run has three turns.
WARM_UP_RUNS = 24_000
# Leaking the smallest block of malloc in each run would add about 2 MiB between the two medians.
GROWTH_KIB_MAX = 900


def resident_kib(pid: int) -> int:
    return int(re.search(r"VmRSS:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[1])


def sample(directory: Path, port: int, runs: int, jobs: int) -> list[int]:
    env = write_batch(directory, port, runs)
    command = [TROUPE, "batch", "p.json", "tasks", "--jobs", str(jobs)]
    samples = []
    done = 0
    with (
        foreground_broker(env) as broker,
        subprocess.Popen(command, cwd=directory, env=env, stdout=subprocess.PIPE) as batch,
    ):
        for line in batch.stdout:
            done += json.loads(line)["status"] == "done"
            if broker.poll() is not None:
                batch.kill()
                sys.exit(f"the broker ended after {done} runs")
            if done * SAMPLES // runs > len(samples):
                samples.append(resident_kib(broker.pid))
                if len(samples) % (SAMPLES // 10) == 0:
                    print(f"{done:9,} runs {samples[-1]:9,} KiB", flush=True)
    if batch.returncode or done != runs:
        sys.exit(f"{done} of {runs} runs were done; the batch's status was {batch.returncode}")
    print(f"journal: {(directory / 'state/journal.db').stat().st_size // 2**20:,} MiB")
    return samples


def main() -> None:
    parser = argparse.ArgumentParser(prog="scripts/soak")
    parser.add_argument("--runs", type=int, default=100_000)
    parser.add_argument("--jobs", type=int, default=JOBS)
    parser.add_argument("--warm-up", type=int, default=WARM_UP_RUNS)
    options = parser.parse_args()
    if options.warm_up < 0 or options.runs < max(2 * options.warm_up, SAMPLES):
        parser.error(f"--runs must be at least {SAMPLES}, and at least twice --warm-up")
    started = time.monotonic()
    with bench_server() as server, scratch() as directory:
        samples = sample(directory, server.port, options.runs, options.jobs)
    tenth = SAMPLES // 10
    warm = samples[math.ceil(options.warm_up * SAMPLES / options.runs) :]
    early = statistics.median_low(warm[:tenth])
    late = statistics.median_low(warm[-tenth:])
    print(
        f"{options.runs:,} runs in {time.monotonic() - started:.0f} s. Median of the tenth after "
        f"the first {options.warm_up:,} runs {early:,} KiB, of the last tenth {late:,} KiB "
        f"({late - early:+,}); peak {max(samples):,} KiB"
    )
    if late - early > GROWTH_KIB_MAX:
        sys.exit(f"the broker's memory is not flat: it grew by more than {GROWTH_KIB_MAX} KiB")


if __name__ == "__main__":
    main()
