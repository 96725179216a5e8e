"""A person at the command line, who submits runs, answers requests and resumes what stops.

Each permission goes into the ledger before troupe hears of it, so the ledger has the true order.
"""

import random
import time
from collections import Counter

from .workload import BUDGET, LEDGER, token_in, write_pipeline

RUNS_AT_ONCE = 8
# About 20 calls, so that the ceiling is reached again and again.
TOP_UP_NANOUSD = 200_000_000
REJECTED_SHARE = 0.25


class Supervisor:
    def __init__(self, troupe, seed):
        self.troupe = troupe
        self.seed = seed
        self.file = write_pipeline(troupe)
        self.submitted = 0
        self.accepted = {}  # run ids by task, where the command printed one
        self.ceilings = []  # (seconds since 1970, the same by time.monotonic(), nano-dollars)
        self.counts = Counter()
        self.permissions = set()
        self.top_up()

    def command(self, *arguments):
        """It may fail, as when its worker is killed, but it must not crash."""
        command = self.troupe(*arguments, status=None)
        assert command.returncode in (0, 1), f"{arguments}: {command.returncode} {command.err}"
        self.counts["commands that failed"] += command.returncode
        return command

    def permit(self, occasion, kind, token):
        if occasion not in self.permissions:
            self.permissions.add(occasion)
            with (self.troupe.workspace / LEDGER).open("a") as ledger:
                ledger.write(f"permit-{kind} {token}\n")

    def top_up(self):
        ceiling = (len(self.ceilings) + 1) * TOP_UP_NANOUSD
        self.ceilings.append((time.time(), time.monotonic(), ceiling))
        self.troupe("budget", "set", BUDGET, f"{ceiling / 1e9:.9f}")

    def submit(self):
        self.submitted += 1
        task = f"task-{self.submitted}"
        if run := self.command("run", self.file, task, "--detach").out.strip():
            self.accepted[task] = run

    def answer(self, request):
        if request["kind"] == "reply":
            self.permit(request["id"], "stamp", token_in(request["text"]))
        else:
            token = token_in(request["arguments"])
            if random.Random(f"{self.seed} {token}").random() < REJECTED_SHARE:
                self.command("reject", request["id"])
                return
            self.permit(request["id"], request["tool"], token)
        self.command("approve", request["id"])

    def resume(self, row):
        options = []
        if row["reason"] == "outcome_unknown":
            self.permit((row["id"], row["updated"]), "rerun", row["task"])
            options.append("--rerun")
        self.command("resume", row["id"], "--detach", *options)

    def tend(self, takes_more):
        """One round. Returns the runs that were not done as it began."""
        rows = [row for row in self.troupe("ps", "--all", "--json").json if row["status"] != "done"]
        for request in self.troupe("approvals", "--json").json:
            self.answer(request)
        if any(row["reason"] == "budget" for row in rows):
            (budget,) = self.budgets()
            if budget["left_usd"] + budget["held_usd"] < TOP_UP_NANOUSD / 1e9 / 2:
                self.top_up()
        for row in rows:
            if row["status"] in ("paused", "failed") and row["reason"] != "no_worker":
                self.resume(row)
        if any(row["reason"] == "no_worker" for row in rows):
            self.command("resume", "--all", "--detach")
        for _ in range(RUNS_AT_ONCE - len(rows) if takes_more else 0):
            self.submit()
        return rows

    def budgets(self):
        return self.troupe("budget", "show", "--json").json
