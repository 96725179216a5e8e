"""The work to time. Each feature makes its case from a size and from seeded random content."""

import csv
import io
import json
import random
import struct
import zlib
from collections.abc import Callable
from dataclasses import dataclass, field, replace

from .model import Call, Reply

KB = 1000
ASCII_WORDS = ["the", "of", "invoice", "parser", "and", "retry", "a", "ledger", "42", "fails."]
WORDS = [*ASCII_WORDS * 4, '"quoted"', "C:\\temp", "naïve", "請求書", "🙂", "<b>", "end.\n", "a\tb"]
RECORD_SCHEMA = {
    "type": "object",
    "required": ["sku", "price", "note", "tags"],
    "additionalProperties": False,
    "properties": {
        "sku": {"type": "string", "pattern": "^[A-Z]{2}-[0-9]+$"},
        "price": {"type": "number", "minimum": 0},
        "note": {"anyOf": [{"type": "null"}, {"type": "string", "maxLength": 500}]},
        "tags": {"type": "array", "items": {"enum": ASCII_WORDS}},
    },
}
RECORDS_SCHEMA = {"type": "array", "uniqueItems": True, "items": RECORD_SCHEMA}
ANSWER = "All of it is finished."

Job = dict[str, object]


@dataclass
class Case:
    """`job` is for interfaces.py. `replies` has those of each agent, in order."""

    pipeline: dict[str, object]
    replies: dict[str, list[Reply]]
    job: Job = field(default_factory=lambda: {"do": "run", "task": "Do the work."})
    files: dict[str, str | bytes] = field(default_factory=dict)
    # What the job must print, and what the last request to the model must hold.
    prints: str = ANSWER
    sends: str = ""
    # A case that is run first, untimed. The job is about its run.
    earlier: "Case | None" = None


@dataclass
class Feature:
    name: str
    unit: str
    small: int
    large: int
    make: Callable[[int], Case]


FEATURES: list[Feature] = []


def feature(unit: str, small: int, large: int) -> Callable:
    def register(make: Callable[[int], Case]) -> Callable[[int], Case]:
        FEATURES.append(Feature(make.__name__.replace("_", "-"), unit, small, large, make))
        return make

    return register


def text(size: int) -> str:
    """About that many bytes."""
    return " ".join(random.choices(WORDS, k=size // 6 + 1)).strip()


def records(count: int) -> list[dict[str, object]]:
    return [
        {
            "sku": f"AB-{number}",
            "price": round(random.uniform(0, 900), 2),
            "note": random.choice([None, text(80)]),
            "tags": random.sample(ASCII_WORDS, 2),
        }
        for number in range(count)
    ]


def png(side: int) -> bytes:
    rows = b"".join(b"\0" + random.randbytes(3 * side) for _ in range(side))
    header = struct.pack(">IIBBBBB", side, side, 8, 2, 0, 0, 0)
    chunks = [b"IHDR" + header, b"IDAT" + zlib.compress(rows, 1), b"IEND"]
    framed = (struct.pack(f">I{len(c)}sI", len(c) - 4, c, zlib.crc32(c)) for c in chunks)
    return b"\x89PNG\r\n\x1a\n" + b"".join(framed)


def project(count: int, size: int) -> dict[str, str]:
    return {f"src/{n // 20}/{n}.txt": f"{text(size)}\nmark-{n}\n" for n in range(count)}


def table(rows: list[dict[str, object]]) -> str:
    out = io.StringIO()
    writer = csv.DictWriter(out, list(rows[0]))
    writer.writeheader()
    writer.writerows(rows)
    return out.getvalue()


def one_agent(replies: list[Reply], settings: dict | None = None, **rest: object) -> Case:
    return Case({"agents": {"a": settings or {}}}, {"a": replies}, **rest)


def tool_user(calls: list[Call], settings: dict | None = None, **rest: object) -> Case:
    """One step for each call."""
    tools = sorted({call.tool for call in calls})
    agent = {"tools": tools, "allow": tools, "max_steps": len(calls) + 1, **(settings or {})}
    return one_agent([*([call] for call in calls), ANSWER], agent, **rest)


@feature("KB of task", 1, 3000)
def task(size: int) -> Case:
    return one_agent([ANSWER], job={"do": "run", "task": text(size * KB) + " end-1"}, sends="end-1")


@feature("KB of reply", 1, 500)
def reply(size: int) -> Case:
    answer = text(size * KB)
    return one_agent([answer], prints=answer)


@feature("reads of 2 KB", 1, 200)
def read_file(size: int) -> Case:
    files = project(size, 2 * KB)
    calls = [Call("read_file", {"path": path}) for path in files]
    return tool_user(calls, files=files, sends=f"mark-{size - 1}")


@feature("KB written and edited", 1, 500)
def write_file(size: int) -> Case:
    write = Call("write_file", {"path": "a.txt", "content": f"{text(size * KB)}\nold-1\n"})
    edit = Call("edit_file", {"path": "a.txt", "old_text": "old-1", "new_text": "new-1"})
    return tool_user([write, edit, Call("search_files", {"pattern": "^new-"})], sends=":new-1")


@feature("files listed and searched", 10, 10000)
def workspace(size: int) -> Case:
    calls = [Call("list_files", {}), Call("search_files", {"pattern": f"mark-{size - 1}$"})]
    return tool_user(calls, files=project(size, 200), sends=f":mark-{size - 1}")


@feature("commands", 1, 30)
def shell(size: int) -> Case:
    calls = [Call("shell", {"command": f"seq {n} 300; echo sum-$((1 + {n}))"}) for n in range(size)]
    return tool_user(calls, files=project(100, KB), sends=f"sum-{size}")


@feature("calls", 1, 100)
def command_tool(size: int) -> Case:
    calls = [Call("shout", {"note": f"mark-{n} {text(200)}"}) for n in range(size)]
    case = tool_user(calls, sends=f"MARK-{size - 1}")
    parameters = {"type": "object", "properties": {"note": {"type": "string"}}}
    shout = {"description": "Shouts", "command": ["tr", "a-z", "A-Z"], "parameters": parameters}
    case.pipeline["tools"] = {"shout": shout}
    return case


@feature("steps of 4 KB", 30, 500)
def compaction(size: int) -> Case:
    files = project(size, 4 * KB)
    calls = [Call("read_file", {"path": path}) for path in files]
    return tool_user(calls, {"context_tokens": 20000}, files=files, sends=f"mark-{size - 1}")


@feature("records", 3, 3000)
def structured_output(size: int) -> Case:
    answer = json.dumps({"rows": records(size)}, ensure_ascii=False)
    schema = {"type": "object", "required": ["rows"], "properties": {"rows": RECORDS_SCHEMA}}
    return one_agent([answer], {"output_schema": schema}, prints=f"AB-{size - 1}")


@feature("inputs of 100 bytes", 2, 1000)
def templates(size: int) -> Case:
    values = {f"v{n}": f"{text(100)} mark-{n}" for n in range(size)}
    agent = {"instructions": "\n".join("${{ inputs.NAME }}".replace("NAME", n) for n in values)}
    job = {"do": "run", "task": "Go", "inputs": values}
    case = one_agent([ANSWER], agent, job=job, sends=f"mark-{size - 1}")
    case.pipeline["inputs"] = {name: {"type": "string"} for name in values}
    return case


@feature("records in one input", 3, 800)
def json_input(size: int) -> Case:
    job = {"do": "run", "task": "Go", "inputs": {"rows": records(size)}}
    case = one_agent([ANSWER], {"prompt": "${{ inputs.rows }}"}, job=job, sends=f"AB-{size - 1}")
    case.pipeline["inputs"] = {"rows": RECORDS_SCHEMA}
    return case


@feature("images of 480 KB", 1, 50)
def attachments(size: int) -> Case:
    files = {f"shot-{n}.png": png(400) for n in range(size)}
    job = {"do": "run", "task": "Compare them.", "attach": list(files)}
    return one_agent([ANSWER], job=job, files=files, sends=f"shot-{size - 1}.png")


@feature("delegations, 10 a step", 1, 500)
def delegates(size: int) -> Case:
    calls = [Call("b", {"task": f"{n} {text(100)}"}) for n in range(size)]
    steps = [calls[first : first + 10] for first in range(0, size, 10)]
    lead = {"delegates": ["b"], "max_delegations": size, "max_steps": len(steps) + 1}
    found = [f"{text(300)} mark-{n}" for n in range(size)]
    agents = {"a": lead, "b": {"description": "Finds out"}}
    return Case({"agents": agents}, {"a": [*steps, ANSWER], "b": found}, sends=f"mark-{size - 1}")


@feature("handoffs", 1, 60)
def handoffs(size: int) -> Case:
    agents = {f"a{n}": {"handoffs": [f"a{n + 1}"], "instructions": text(KB)} for n in range(size)}
    replies = {f"a{n}": [[Call(f"transfer_to_a{n + 1}", {})]] for n in range(size)}
    return Case({"agents": {**agents, f"a{size}": {}}}, {**replies, f"a{size}": [ANSWER]})


@feature("approvals", 1, 30)
def approvals(size: int) -> Case:
    calls = [Call("write_file", {"path": f"{n}.txt", "content": text(KB)}) for n in range(size)]
    read = Call("search_files", {"pattern": ".", "path": f"{size - 1}.txt"})
    return tool_user([*calls, read], {"allow": []}, sends=f"{size - 1}.txt:1:")


@feature("items", 2, 2000)
def for_each(size: int) -> Case:
    items = {"type": "array", "items": {"type": "string"}}
    schema = {"type": "object", "required": ["items"], "properties": {"items": items}}
    steps = ["a", {"for_each": {"agent": "a", "field": "items", "steps": ["b"]}}, "last"]
    replies = {
        "a": [json.dumps({"items": [text(60) for _ in range(size)]})],
        "b": [f"{text(200)} mark-{n}" for n in range(size)],
        "last": [ANSWER],
    }
    pipeline = {"agents": {"a": {"output_schema": schema}, "b": {}, "last": {}}, "steps": steps}
    return Case(pipeline, replies, sends=f"mark-{size - 1}")


@feature("rounds", 2, 150)
def repeat(size: int) -> Case:
    schema = {"type": "object", "required": ["ok"], "properties": {"ok": {"type": "boolean"}}}
    until = {"agent": "b", "field": "ok", "equals": True}
    pipeline = {
        "agents": {"a": {}, "b": {"output_schema": schema}},
        "steps": [{"repeat": {"steps": ["a", "b"], "until": until, "max": size}}],
        "output_from": ["a"],
    }
    drafts = [*(text(400) for _ in range(size - 1)), ANSWER]
    return Case(pipeline, {"a": drafts, "b": [json.dumps({"ok": d == ANSWER}) for d in drafts]})


@feature("prompts", 2, 60)
def conversation(size: int) -> Case:
    prompts = [f"mark-{n} {text(300)}" for n in range(size)]
    replies = [*(text(KB) for _ in range(size - 1)), ANSWER]
    return one_agent(replies, job={"do": "converse", "prompts": prompts}, sends="mark-0")


@feature("files of 50 KB written", 1, 30)
def isolated(size: int) -> Case:
    command = "base64 /dev/urandom | head -c 50000 > new-{0}.txt; echo made-$((1 + {0}))"
    calls = [Call("shell", {"command": command.format(n)}) for n in range(size)]
    case = tool_user(calls, files=project(1000, KB), prints=f"new-{size - 1}.txt")
    case.pipeline["steps"] = [{"isolated": {"name": "fix", "steps": ["a"]}}, {"apply": "fix"}]
    return replace(case, sends=f"made-{size}")


@feature("reads of 2 KB", 1, 100)
def isolated_reads(size: int) -> Case:
    case = read_file(size)
    case.pipeline["steps"] = [{"isolated": {"name": "look", "steps": ["a"]}}]
    return case


@feature("rows", 5, 1000)
def csv_batch(size: int) -> Case:
    rows = [{"id": n, "subject": text(40), "body": text(600)} for n in range(size)]
    answers = [json.dumps(record) for record in records(size)]
    job, files = {"do": "batch", "table": "rows.csv"}, {"rows.csv": table(rows)}
    settings = {"output_schema": RECORD_SCHEMA}
    return one_agent(answers, settings, job=job, files=files, prints=f"{size} done")


@feature("cases", 5, 1000)
def eval_cases(size: int) -> Case:
    rows = [{"id": n, "task": text(400), "expect_contains": "finished"} for n in range(size)]
    job, files = {"do": "eval", "table": "cases.csv"}, {"cases.csv": table(rows)}
    answers = [f"{text(200)} finished" for _ in rows]
    return one_agent(answers, job=job, files=files, prints=f"{size} passed")


def about(earlier: Case, job: Job, prints: str, **replies: list[Reply]) -> Case:
    return Case(earlier.pipeline, replies, job, prints=prints, earlier=earlier)


@feature("turns", 2, 1000)
def show(size: int) -> Case:
    return about(for_each(size), {"do": "show"}, ANSWER)


@feature("turns", 2, 1000)
def story(size: int) -> Case:
    return about(for_each(size), {"do": "story"}, ANSWER)


@feature("turns", 2, 1000)
def export(size: int) -> Case:
    return about(for_each(size), {"do": "export"}, ANSWER)


@feature("turns", 2, 1000)
def replay(size: int) -> Case:
    return about(for_each(size), {"do": "replay"}, f"{size + 2} same")


@feature("turns kept", 2, 1000)
def fork(size: int) -> Case:
    return about(for_each(size), {"do": "fork", "from": "last"}, "Again.", last=["Again."])


@feature("runs", 5, 3000)
def list_runs(size: int) -> Case:
    return about(csv_batch(size), {"do": "list"}, f"{size} runs")


@feature("requests of 20 messages, streamed", 1, 100)
def openai_endpoint(size: int) -> Case:
    def messages(n: int) -> list[dict[str, str]]:
        roles = ["system", *["user", "assistant"] * 9, "user"]
        return [{"role": role, "content": f"{text(500)} mark-{n}"} for role in roles]

    job = {"do": "complete_chats", "chats": [messages(n) for n in range(size)]}
    replies = [*(text(KB) for _ in range(size - 1)), ANSWER]
    return one_agent(replies, job=job, sends=f"mark-{size - 1}")


@feature("calls", 1, 100)
def mcp_endpoint(size: int) -> Case:
    job = {"do": "call_as_tool", "tasks": [f"{text(KB)} mark-{n}" for n in range(size)]}
    replies = [*(text(KB) for _ in range(size - 1)), ANSWER]
    return one_agent(replies, job=job, sends=f"mark-{size - 1}")


@feature("deliveries of 25 KB", 1, 100)
def webhooks(size: int) -> Case:
    bodies = [{"issue": {"title": text(60)}, "commits": records(200)} for _ in range(size)]
    case = one_agent([ANSWER] * size, job={"do": "deliver", "bodies": bodies})
    case.pipeline |= {
        "triggers": {"webhook": {"secret_env": "HOOK_SECRET"}},
        "inputs": {"issue": {"type": "object"}},
        "task": "Label it: ${{ inputs.issue.title }}",
    }
    return case
