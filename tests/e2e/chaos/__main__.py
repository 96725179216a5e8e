"""One long trial; scripts/chaos runs it."""

import argparse
import contextlib
import json
import random
import shutil
import sys
import tempfile
import time
from pathlib import Path

from fleet import Postgres
from harness import BUILD, Troupe
from model_server import ModelServer
from network import network_fleet

from .judges import verdicts
from .sites import ManyHosts, OneHost
from .trial import environment, run_trial

BREACHES_SHOWN = 5

parser = argparse.ArgumentParser(prog="scripts/chaos")
parser.add_argument("--kills", type=int, default=1000)
parser.add_argument("--seed", type=int, default=random.randrange(10**6))
parser.add_argument("--only-broker", action="store_true")
parser.add_argument("--postgresql", action="store_true")
parser.add_argument("--fleet", action="store_true")
options = parser.parse_args()
print(f"seed: {options.seed}", flush=True)

started = time.monotonic()
directory = Path(tempfile.mkdtemp(prefix="chaos-", dir=BUILD.resolve()))
env = environment(options.only_broker)
with contextlib.ExitStack() as stack:
    store = None
    if options.postgresql or options.fleet:
        store = stack.enter_context(contextlib.closing(Postgres())).new_database()
    if options.fleet:
        site = ManyHosts(
            stack.enter_context(network_fleet(directory, store=store, brokers=2, env=env))
        )
    else:
        site = OneHost(Troupe(directory, stack.enter_context(ModelServer())))
        site.client.env |= env
        stack.callback(site.client.kill_everything)
        if store:
            site.client.use_store(store)
    evidence = run_trial(site, options.kills, options.seed, options.only_broker)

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
    (directory / "events.json").write_text(json.dumps(evidence.journal, indent=1))
    (directory / "all.log").write_text(evidence.log)
    sys.exit(f"the events, the log and the ledger are in {directory}")
shutil.rmtree(directory)
