"""Runs the supervisor against the monkey, lets the runs finish, and gathers the evidence."""

import contextlib
import fcntl
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import msgpack
import zmq
from harness import kill, wait_for

from .monkey import BROKER_TIMEOUT_S, WORKER_TIMEOUT_S, Monkey
from .supervisor import Supervisor
from .workload import LEDGER, PRICES, Model

# After the last signal, for the runs under way to finish.
FINISH_SECONDS = 60


@dataclass
class Evidence:
    only_broker: bool
    accepted: dict  # run ids by task
    rows: list  # of `troupe ps --all`
    journal: dict  # each run's events
    published: list  # the events that a subscriber saw at the time
    requests: list  # the model server's log
    refusals: list
    ceilings: list
    budget: dict  # of `troupe budget show`
    ledger: list  # (kind, token)
    left_running: list
    log: str
    counts: dict

    @property
    def events(self):
        return sorted((e for run in self.journal.values() for e in run), key=lambda e: e["seq"])


def in_workspace(troupe):
    """The command lines, by pid, of tools and jobs and all that they started."""
    found = {}
    for path in Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(OSError):
            if (path / "cwd").readlink() == troupe.workspace:
                found[int(path.name)] = (path / "cmdline").read_text().replace("\0", " ")
    return found


def still_running(troupe):
    found = list({**troupe.processes(), **in_workspace(troupe)}.items())
    # A guardian has neither mark, but shares its worker's lock.
    with (troupe.home / "locks").open() as locks:
        try:
            fcntl.lockf(locks, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except OSError:
            found.append("the holder of a lock")
    return found


def listen(endpoint, over):
    """Returns what was published meanwhile, but for what each new broker says at first."""
    published = []
    with zmq.Context() as context, context.socket(zmq.SUB) as socket:
        socket.linger = 0
        socket.reconnect_ivl = 5
        socket.subscribe("event.")
        socket.connect(endpoint)
        while not over.is_set():
            if socket.poll(100):
                published.append(msgpack.unpackb(socket.recv_multipart()[1]))
    return published


def wreak_havoc(supervisor, monkey, kills):
    """Returns the events that were published."""
    over = threading.Event()
    with ThreadPoolExecutor(2) as pool:
        try:
            published = pool.submit(listen, supervisor.troupe.status()["events"], over)
            supervisor.tend(takes_more=True)
            signals = pool.submit(monkey.run, kills, over)
            while not signals.done():
                supervisor.tend(takes_more=True)
            signals.result()
            deadline = time.monotonic() + FINISH_SECONDS
            while supervisor.tend(takes_more=False) and time.monotonic() < deadline:
                pass
        finally:
            over.set()
    return published.result()


def count(evidence):
    kinds = Counter(event["type"] for event in evidence.events)
    details = Counter(
        (event["type"], event.get(field))
        for event in evidence.events
        for field in ("reason", "outcome", "end", "status", "verdict", "source")
    )
    return {
        "runs": len(evidence.rows),
        "events": kinds.total(),
        "events seen by a subscriber": len(evidence.published),
        "model calls served": len(evidence.requests),
        "model calls recorded": sum(bool(event.get("reply")) for event in evidence.events),
        "ledger": dict(Counter(kind for kind, _ in evidence.ledger)),
        "tools of unknown outcome": details["tool_finished", "unknown"],
        "jobs": kinds["job_started"],
        "jobs lost": details["job_finished", "lost"],
        "wakeups": details["prompt", "wakeup"],
        "approved": details["approval_answered", "approve"],
        "rejected": details["approval_answered", "reject"],
        "actors that died at work": kinds["actor_died"],
        "pauses": {why: n for (kind, why), n in details.items() if kind == "run_paused" and why},
        "failures resumed": details["run_finished", "failed"],
        "USD": {
            "billed": sum(request.cost for request in evidence.requests) / 1e9,
            **{key: evidence.budget[f"{key}_usd"] for key in ("spent", "unconfirmed", "max")},
        },
    }


def run_trial(troupe, kills, seed, only_broker):
    server = troupe.server
    server.script, server.prices = Model(seed), PRICES
    # The leak checker's helper looks like the process that it checks, which never ends if the
    # helper is killed.
    troupe.env["ASAN_OPTIONS"] = "detect_leaks=0"
    if not only_broker:
        troupe.env["TROUPE_BROKER_TIMEOUT_S"] = str(BROKER_TIMEOUT_S)
        troupe.env["TROUPE_WORKER_TIMEOUT_S"] = str(WORKER_TIMEOUT_S)
    supervisor = Supervisor(troupe, seed)
    monkey = Monkey(troupe, seed, only_broker)
    try:
        published = wreak_havoc(supervisor, monkey, kills)
        with contextlib.suppress(AssertionError):
            wait_for(lambda: not still_running(troupe))
        left_running = still_running(troupe)
    finally:
        troupe.kill_everything()
        for pid in in_workspace(troupe):
            kill(pid)

    rows = troupe("ps", "--all", "--json").json
    evidence = Evidence(
        only_broker=only_broker,
        accepted=supervisor.accepted,
        rows=rows,
        journal={row["id"]: troupe.events(row["id"]) for row in rows},
        published=published,
        requests=server.requests,
        refusals=server.refusals,
        ceilings=supervisor.ceilings,
        budget=supervisor.budgets()[0],
        ledger=[tuple(line.split()) for line in troupe.read(LEDGER).splitlines()],
        left_running=left_running,
        log=(troupe.home / "troupe.log").read_text(),
        counts={
            "SIGKILL": dict(monkey.kills),
            "SIGSTOP": dict(monkey.stops),
            "stops past the timeouts": monkey.long_stops,
            **supervisor.counts,
        },
    )
    evidence.counts |= count(evidence)
    return evidence
