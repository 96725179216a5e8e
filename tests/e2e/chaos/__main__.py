"""One long trial; scripts/chaos runs it."""

import argparse
import random
import shutil
import sys
import tempfile
import time
from pathlib import Path

from harness import BUILD, Troupe
from model_server import ModelServer

from .judges import verdicts
from .trial import run_trial

BREACHES_SHOWN = 5

parser = argparse.ArgumentParser(prog="scripts/chaos")
parser.add_argument("--kills", type=int, default=1000)
parser.add_argument("--seed", type=int, default=random.randrange(10**6))
parser.add_argument("--only-broker", action="store_true")
options = parser.parse_args()
print(f"seed: {options.seed}", flush=True)

started = time.monotonic()
directory = Path(tempfile.mkdtemp(prefix="chaos-", dir=BUILD.resolve()))
with ModelServer() as server:
    troupe = Troupe(directory, server)
    try:
        evidence = run_trial(troupe, options.kills, options.seed, options.only_broker)
    finally:
        troupe.kill_everything()

print(f"seconds: {time.monotonic() - started:.0f}")
for name, value in evidence.counts.items():
    if isinstance(value, dict):
        value = ", ".join(f"{key} {number}" for key, number in sorted(value.items())) or 0
    print(f"{name}: {value}")
found = verdicts(evidence)
for judge, lines in found.items():
    print(f"{'FAILED' if lines else 'ok':6} {judge}")
    for line in lines[:BREACHES_SHOWN]:
        print(f"         {line}")
    if len(lines) > BREACHES_SHOWN:
        print(f"         and {len(lines) - BREACHES_SHOWN} more")
if any(found.values()):
    sys.exit(f"the journal, the log and the ledger are in {directory}")
shutil.rmtree(directory)
