"""A person at the command line, who submits runs, answers requests and resumes what stops.

Each permission goes into the ledger before troupe hears of it, so the ledger has the true order.
"""

import random
import time
from collections import Counter

from . import workload
from .workload import BUDGET, DIARY, LEDGER, token_in

RUNS_AT_ONCE = 8
# About 20 calls, so that the ceiling is reached again and again.
TOP_UP_NANOUSD = 200_000_000
REJECTED_SHARE = 0.25
ISOLATED_EVERY = 4
# Enough for checkpoints, which are not written for a while after a call has been lost.
FIRST_PROMPTS = 90


class Supervisor:
    def __init__(self, troupe, seed):
        self.troupe = troupe
        self.seed = seed
        self.office, self.copy = workload.write_office(troupe), workload.write_copy(troupe)
        self.clock = workload.write_clock(troupe)
        self.gateway = self.prompt = self.diary = None
        self.prompts = 0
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
        file = self.office if self.submitted % ISOLATED_EVERY else self.copy
        picture = self.troupe.write(f"{task}.png", workload.picture_for(task))
        if run := self.command("run", file, task, "--attach", picture, "--detach").out.strip():
            self.accepted[task] = run

    def next_prompt(self):
        self.prompts += 1
        return f"{DIARY} note {self.prompts}"

    def begin_diary(self):
        prompts = "".join(f"{self.next_prompt()}\n" for _ in range(FIRST_PROMPTS))
        # With the trial's short timeouts, a stall of the machine could end this command's worker.
        patient = {"TROUPE_BROKER_TIMEOUT_S": None, "TROUPE_WORKER_TIMEOUT_S": None}
        self.troupe("chat", workload.write_diary(self.troupe), stdin=prompts, env=patient)
        self.diary = self.troupe.only_run()

    def tend_diary(self, row, takes_more):
        """A prompt may be refused, or find no room in the budget. The next one then follows."""
        if self.prompt and self.prompt.poll() is None:
            return
        if self.prompt:
            assert self.prompt.finish(None).returncode >= 0, self.prompt.err
        self.prompt = None
        if row["status"] == "idle" and takes_more:
            self.prompt = self.troupe.start("send", self.diary, self.next_prompt())
        elif row["status"] == "idle":
            self.command("close", self.diary)

    def serve_clock(self):
        if self.gateway and self.gateway.poll() is None:
            return
        if self.gateway:
            assert self.gateway.finish(None).returncode >= 0, self.gateway.err
        self.counts["starts of the gateway"] += 1
        self.gateway = self.troupe.start("serve", self.clock, "--listen", "127.0.0.1:0")

    def stop_clock(self):
        self.gateway.terminate()
        self.gateway.finish(None)

    def ticks(self):
        return sum(row["name"] == "clock" for row in self.troupe("ps", "--all", "--json").json)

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
            self.permit((row["id"], row["updated"]), "rerun", row["task"].split()[0])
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
        for row in rows:
            if row["id"] == self.diary:
                self.tend_diary(row, takes_more)
        if takes_more:
            self.serve_clock()
        for _ in range(RUNS_AT_ONCE - len(rows) if takes_more else 0):
            self.submit()
        return rows

    def budgets(self):
        return self.troupe("budget", "show", "--json").json
