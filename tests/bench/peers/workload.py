"""Usage of every peer: PROGRAM URL RUNS JOBS WARM_UP_RUNS

It prints {"seconds", "runs"}, where each run is the list of its replies. The seconds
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
    start = time.perf_counter()
    runs = await run_all(run, RUNS)
    print(json.dumps({"seconds": time.perf_counter() - start, "runs": runs}))
