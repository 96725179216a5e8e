"""One judge for each promise. Each yields a line for every breach that the evidence shows."""

import re
from collections import Counter

from harness import nanousd, of_type

from .workload import DIARY, NO_TOKEN, number_in, picture_for, task_of, token_in


def named(evidence, name):
    return [row for row in evidence.rows if row["name"] == name]


def no_run_lost(evidence):
    ids = {row["id"] for row in evidence.rows}
    for task, run in evidence.accepted.items():
        if run not in ids:
            yield f"{task} was accepted as {run}, which the journal does not have"
    for task, runs in Counter(row["task"] for row in evidence.rows).items():
        if runs > 1 and task != "tick":
            yield f"{task} became {runs} runs"
    for row in evidence.rows:
        if row["status"] != "done":
            yield f"{row['id']} was left {row['status']} ({row['reason']})"
        elif row["name"] == "office" and ("stamp", row["task"]) not in evidence.ledger:
            yield f"{row['id']} is done, but its last participant never ran"


def no_record_lost(evidence):
    def mark(event):
        return event["seq"], event["run"], event["type"], event["time"]

    events = evidence.events
    for lost in set(map(mark, evidence.published)) - set(map(mark, events)):
        yield f"{lost} was published, but is not in the journal"
    if [event["seq"] for event in events] != list(range(1, len(events) + 1)):
        yield "the journal's numbers have a gap or a repeat"


def no_recorded_call_repeated(evidence):
    """The same question may be put once for each reservation made before its reply is recorded.

    Arrival times would not do: a stopped actor can send its attempt after its successor's.
    """
    asked = Counter(request.raw for request in evidence.requests)
    answered = set()
    for run, events in evidence.journal.items():
        attempts = 0
        for event in events:
            attempts += event["type"] == "call_reserved"
            if event["type"] == "model_call" and event.get("reply"):
                request = evidence.requests[number_in(event["reply"]) - 1]
                if request.raw in answered or asked[request.raw] > attempts:
                    yield f"{run}: request {request.number} was recorded, and also made again"
                answered.add(request.raw)
                attempts = 0


def no_call_repeated_at_all(evidence):
    recorded = {number_in(event["reply"]) for event in evidence.events if event.get("reply")}
    served = [request for request in evidence.requests if request.status == 200]
    asked = Counter(request.raw for request in served)
    for request in served:
        if asked[request.raw] > 1 or request.number not in recorded:
            yield f"request {request.number}, for {task_of(request)}, was repeated or not recorded"
    if evidence.budget["unconfirmed_usd"]:
        yield f"${evidence.budget['unconfirmed_usd']} is unconfirmed"


def beyond_permission(ledger, kind, permit, free):
    """The tokens that took effect more often than `free` times plus the permits until then."""
    used = Counter()
    for line_kind, token in ledger:
        used[token] += (line_kind == kind) - (line_kind == f"permit-{permit}")
        if line_kind == kind and used[token] > free:
            yield token


def nothing_rerun(evidence):
    for kind, permit in ("append", "append"), ("job", "run_background"), ("stamp", "rerun"):
        for token in beyond_permission(evidence.ledger, kind, permit, free=1):
            yield f"{kind} {token} ran again unasked"


def each_command_had_its_input(evidence):
    for kind, token in evidence.ledger:
        if token == NO_TOKEN:
            yield f"{kind} ran without its input"


def every_result_had_its_effect(evidence):
    ledger = set(evidence.ledger)
    for events in evidence.journal.values():
        started = {event["call_id"]: event for event in of_type(events, "tool_started")}
        for end in of_type(events, "tool_finished"):
            if end["tool"] in ("append", "publish") and end["outcome"] == "ok":
                start = started.get(end["call_id"])
                if not start or (end["tool"], token_in(start["arguments"])) not in ledger:
                    yield f"{end['call_id']} of {end['run']} is recorded as ok, but had no effect"
        jobs = {event["job_id"]: event for event in of_type(events, "job_started")}
        for end in of_type(events, "job_finished"):
            token = token_in(jobs[end["job_id"]]["command"])
            if end.get("exit_status") == 0 and ("job", token) not in ledger:
                yield f"job {token} is recorded as exited, but had no effect"


def each_wakeup_and_job_heard_once(evidence):
    for row in evidence.rows:
        events = evidence.journal[row["id"]]
        heard = Counter(event["source"] for event in of_type(events, "prompt"))
        for source, kind in ("wakeup", "wakeup_scheduled"), ("job", "job_started"):
            due = len(of_type(events, kind))
            if row["status"] == "done" and heard[source] != due:
                yield f"{row['id']} has {due} {kind}, and heard of {heard[source]}"


def each_delegation_and_handoff_made_once(evidence):
    for row in named(evidence, "office"):
        events = evidence.journal[row["id"]]
        calls = Counter(event["call_id"] for event in of_type(events, "delegated"))
        if any(times > 1 for times in calls.values()):
            yield f"{row['id']} started a delegate twice for one call"
        ends = [e["agent"] for e in of_type(events, "turn_finished") if e["finish"] == "done"]
        if row["status"] == "done" and (ends.count("desk"), ends.count("expert")) != (1, 1):
            yield f"{row['id']} finished the turns {ends}"


def each_picture_arrived_whole(evidence):
    for request in evidence.requests:
        sent = [media.content for media in request.messages[0].media]
        if request.system.startswith(("scribe", "copyist")) and sent != [
            picture_for(task_of(request))
        ]:
            yield f"request {request.number} lacks the picture of {task_of(request)}"


def each_isolated_edit_applied_once(evidence):
    for row in named(evidence, "copy"):
        events = evidence.journal[row["id"]]
        started = {event["call_id"]: event for event in of_type(events, "tool_started")}
        notes = Counter(evidence.notes.get(row["task"], []))
        for end in of_type(events, "tool_finished"):
            if end["outcome"] == "ok" and row["status"] == "done":
                token = token_in(started[end["call_id"]]["arguments"])
                if notes[token] != 1:
                    yield f"the edit {token} is in the workspace {notes[token]} times"


def the_conversation_forgot_nothing(evidence):
    """The reply of each turn that was done, but for the last, must be part of a later request."""
    (diary,) = named(evidence, "diary")
    ends = of_type(evidence.journal[diary["id"]], "turn_finished")
    replies = [number_in(end["text"]) for end in ends if end["finish"] == "done"]
    sent = {
        int(number)
        for request in evidence.requests
        if task_of(request) == DIARY
        for number in re.findall(rb"reply (\d+)", request.raw)
    }
    for number in set(replies[:-1]) - sent:
        yield f"reply {number} was never sent back to the model"


def each_tick_started_one_run(evidence):
    ticks = Counter(row["metadata"]["tick"] for row in named(evidence, "clock"))
    for tick, runs in ticks.items():
        if runs > 1:
            yield f"the tick at {tick} started {runs} runs"
    if not evidence.ticks_after_last_signal:
        yield "the schedule started no run after the last signal"


def nothing_gated_without_approval(evidence):
    for token in beyond_permission(evidence.ledger, "publish", "publish", free=0):
        yield f"publish {token} ran with no approval of its own"
    approved = set()
    for kind, task in evidence.ledger:
        if kind == "permit-stamp":
            approved.add(task)
        elif kind == "stamp" and task not in approved:
            yield f"the reply for {task} was passed on before it was approved"


def no_ceiling_passed(evidence):
    """By the server's bill, and more strictly by the journal, which counts the holds too."""
    bill = 0
    for request in sorted(evidence.requests, key=lambda request: request.arrived):
        bill += request.cost
        ceiling = max(limit for _, since, limit in evidence.ceilings if since <= request.arrived)
        if bill > ceiling:
            yield f"request {request.number} took the bill to {bill}, past {ceiling}"

    charges = {}
    for event in evidence.events:
        if event["type"] == "model_call":
            charge = (event.get("cost_nanousd") or 0) + event.get("unconfirmed_nanousd", 0)
            charges[event["run"], event["call"]] = charge
        elif event["type"] == "call_reserved":
            charges[event["run"], event["run_seq"]] = event["reserved_nanousd"]
            by = (event["time"] + 1) / 1000
            ceiling = max(limit for since, _, limit in evidence.ceilings if since <= by)
            if sum(charges.values()) > ceiling:
                yield f"event {event['seq']} holds {sum(charges.values())} in all, past {ceiling}"


def the_bill_is_accounted_for(evidence):
    billed = Counter()
    for request in evidence.requests:
        billed[task_of(request)] += request.cost
    spent = unconfirmed = 0
    for row in evidence.rows:
        least, doubt = nanousd(row["cost_usd"]), nanousd(row["unconfirmed_usd"])
        spent, unconfirmed = spent + least, unconfirmed + doubt
        bill = billed[row["task"].split()[0]]
        if not least <= bill <= least + doubt:
            yield f"{row['id']} was billed {bill}, and charged {least} + {doubt}"
    counted = [nanousd(evidence.budget[f"{key}_usd"]) for key in ("spent", "unconfirmed", "held")]
    if counted != [spent, unconfirmed, 0]:
        yield f"the budget counts {counted}, and its runs {spent} + {unconfirmed}"


def no_process_left(evidence):
    for process in evidence.left_running:
        yield f"{process} outlived every run"


def nothing_crashed(evidence):
    alarm = "Sanitizer|runtime error|ERROR|CRITICAL|refused this|Assertion|damaged"
    yield from re.findall(f".*(?:{alarm}).*", evidence.log)
    for death in of_type(evidence.events, "actor_died"):
        if re.search("exited with|SIG(?!KILL)", death["cause"]):
            yield f"an actor of {death['run']} {death['cause']}"
    for refusal in evidence.refusals:
        yield f"the model server refused a request: {refusal}"


JUDGES = [
    no_run_lost,
    no_record_lost,
    no_recorded_call_repeated,
    nothing_rerun,
    each_command_had_its_input,
    every_result_had_its_effect,
    each_wakeup_and_job_heard_once,
    each_delegation_and_handoff_made_once,
    each_picture_arrived_whole,
    each_isolated_edit_applied_once,
    the_conversation_forgot_nothing,
    each_tick_started_one_run,
    nothing_gated_without_approval,
    no_ceiling_passed,
    the_bill_is_accounted_for,
    no_process_left,
    nothing_crashed,
]


def verdicts(evidence):
    """The breaches, by the judge's name."""
    judges = [*JUDGES, no_call_repeated_at_all] if evidence.only_broker else JUDGES
    return {judge.__name__.replace("_", " "): list(judge(evidence)) for judge in judges}
