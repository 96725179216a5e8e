"""Usage of every peer: PROGRAM URL RUNS JOBS WARM_UP_RUNS

It prints {"seconds", "cpu_seconds", "runs"}, where each run is the list of its replies. The times
leave out its start and its warm-up.
"""

import asyncio
import json
import sys
import time

URL = sys.argv[1]
RUNS, JOBS, WARM_UP_RUNS = map(int, sys.argv[2:5])
INSTRUCTIONS = {name: f"You are the {name}." for name in ("writer", "reviewer", "editor")}


async def run_all(run, count):
    slots = asyncio.Semaphore(JOBS)

    async def in_slot(number):
        async with slots:
            return await run(f"Write about topic {number}.")

    return await asyncio.gather(*map(in_slot, range(count)))


async def measure(run):
    await run_all(run, WARM_UP_RUNS)
    start, start_cpu = time.perf_counter(), time.process_time()
    runs = await run_all(run, RUNS)
    seconds, cpu_seconds = time.perf_counter() - start, time.process_time() - start_cpu
    print(json.dumps({"seconds": seconds, "cpu_seconds": cpu_seconds, "runs": runs}))
