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

from . import sites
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
    notes: dict  # the lines that each task's patch has put in the workspace
    ticks_after_last_signal: int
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


def still_running(site):
    found = list({**sites.processes(site), **in_workspace(site.client)}.items())
    # A guardian has neither mark, but shares its worker's lock.
    for path in (path for host in site.hosts for path in host.home.glob("locks")):
        with path.open() as locks:
            try:
                fcntl.lockf(locks, fcntl.LOCK_SH | fcntl.LOCK_NB)
            except OSError:
                found.append("the holder of a lock")
    return found


def listen(site, over):
    """Returns what was published meanwhile, but for what each new broker says at first."""
    published = []
    with zmq.Context() as context, context.socket(zmq.SUB) as socket:
        socket.linger = 0
        socket.reconnect_ivl = 5
        socket.subscribe("event.")
        for host in site.broker_hosts:
            socket.connect(f"ipc://{host.home}/events.sock")
        while not over.is_set():
            if socket.poll(100):
                published.append(msgpack.unpackb(socket.recv_multipart()[1]))
    return published


def wait_for_a_tick(supervisor):
    """Returns how many runs the schedule has started meanwhile."""
    before = supervisor.ticks()
    deadline = time.monotonic() + FINISH_SECONDS
    while supervisor.ticks() == before and time.monotonic() < deadline:
        supervisor.serve_clock()
        supervisor.tend(takes_more=False)
    return supervisor.ticks() - before


def wreak_havoc(site, supervisor, monkey, kills):
    """Returns the events that were published, and the number of ticks after the last signal."""
    over = threading.Event()
    with ThreadPoolExecutor(2) as pool:
        try:
            published = pool.submit(listen, site, over)
            supervisor.tend(takes_more=True)
            signals = pool.submit(monkey.run, kills, over)
            while not signals.done():
                supervisor.tend(takes_more=True)
            signals.result()
            ticks = wait_for_a_tick(supervisor)
            supervisor.stop_clock()
            deadline = time.monotonic() + FINISH_SECONDS
            while supervisor.tend(takes_more=False) and time.monotonic() < deadline:
                pass
        finally:
            over.set()
    return published.result(), ticks


def count(evidence):
    kinds = Counter(event["type"] for event in evidence.events)
    details = Counter(
        (event["type"], event.get(field))
        for event in evidence.events
        for field in (
            "reason",
            "outcome",
            "end",
            "status",
            "verdict",
            "source",
            "purpose",
            "fallback",
            "fault",
        )
        if not isinstance(event.get(field), dict)
    )
    return {
        "runs": len(evidence.rows),
        "events": kinds.total(),
        "events seen by a subscriber": len(evidence.published),
        "model calls served": sum(request.status == 200 for request in evidence.requests),
        "model calls recorded": sum(bool(event.get("reply")) for event in evidence.events),
        "ledger": dict(Counter(kind for kind, _ in evidence.ledger)),
        "tools of unknown outcome": details["tool_finished", "unknown"],
        "jobs": kinds["job_started"],
        "jobs lost": details["job_finished", "lost"],
        "wakeups": details["prompt", "wakeup"],
        "approved": details["approval_answered", "approve"],
        "rejected": details["approval_answered", "reject"],
        "delegations": kinds["delegated"],
        "handoffs": sum(bool(event.get("handoff")) for event in evidence.events),
        "calls that met an outage": details["model_call", "outage"],
        "calls to a fallback": details["call_reserved", 1],
        "summaries": details["model_call", "summary"],
        "pictures sent": sum(bool(r.messages[0].media) for r in evidence.requests),
        "patches applied": len(evidence.notes),
        "scheduled runs": sum(row["name"] == "clock" for row in evidence.rows),
        "checkpoints": kinds["checkpoint"],
        "actors that died at work": kinds["actor_died"],
        "pauses": {why: n for (kind, why), n in details.items() if kind == "run_paused" and why},
        "failures resumed": details["run_finished", "failed"],
        "USD": {
            "billed": sum(request.cost for request in evidence.requests) / 1e9,
            **{key: evidence.budget[f"{key}_usd"] for key in ("spent", "unconfirmed", "max")},
        },
    }


def environment(only_broker):
    """For each host of a trial."""
    timeouts = {
        "TROUPE_BROKER_TIMEOUT_S": str(BROKER_TIMEOUT_S),
        "TROUPE_WORKER_TIMEOUT_S": str(WORKER_TIMEOUT_S),
    }
    # The leak checker's helper looks like the process that it checks, which never ends if the
    # helper is killed.
    return {"ASAN_OPTIONS": "detect_leaks=0", **({} if only_broker else timeouts)}


def run_trial(site, kills, seed, only_broker):
    server, model = site.client.server, Model(seed)
    server.script, server.prices = model, PRICES
    supervisor = Supervisor(site.client, seed)
    monkey = Monkey(site, seed, only_broker)
    try:
        with site.at_work():
            supervisor.begin_diary()
            model.calm_requests = len(server.requests)
            published, ticks = wreak_havoc(site, supervisor, monkey, kills)
        with contextlib.suppress(AssertionError):
            wait_for(lambda: not still_running(site))
        left_running = still_running(site)
    finally:
        for host in site.hosts:
            host.kill_everything()
        for pid in in_workspace(site.client):
            kill(pid)

    troupe, workspace = site.reader, site.client.workspace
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
        budget=troupe("budget", "show", "--json").json[0],
        ledger=[tuple(line.split()) for line in site.client.read(LEDGER).splitlines()],
        notes={path.stem: path.read_text().split() for path in workspace.glob("*.notes")},
        ticks_after_last_signal=ticks,
        left_running=left_running,
        log=sites.log(site),
        counts={
            "SIGKILL": dict(monkey.kills),
            "SIGSTOP": dict(monkey.stops),
            "stops past the timeouts": monkey.long_stops,
            "partitions": dict(monkey.partitions),
            **supervisor.counts,
        },
    )
    evidence.counts |= count(evidence)
    return evidence
