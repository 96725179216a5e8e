"""What the journal costs: its size for a batch, `show` of a large run, and a long conversation.

usage: python3 tests/bench/journal_cost.py [batch | show | restart] [SIZE]
SIZE is in rows, megabytes or turns.
"""

import contextlib
import json
import sqlite3
import statistics
import subprocess
import sys
import time
from pathlib import Path

import rig
from tables import print_measures

INSTRUCTIONS = "".join(f"Rule {number:05}: answer briefly.\n" for number in range(2000))
REPLY_BYTES = 100_000
KEPT_TURNS = 20
RESTARTS = 5


def troupe(directory: Path, env: dict[str, str], *arguments: str, stdin: str = "") -> str:
    command = [rig.TROUPE, *arguments]
    return subprocess.run(
        command, cwd=directory, env=env, input=stdin, capture_output=True, text=True, check=True
    ).stdout


def new_broker(env: dict[str, str]) -> contextlib.AbstractContextManager[subprocess.Popen[bytes]]:
    """The last broker's socket would be taken for a sign that this one is ready."""
    Path(env["TROUPE_HOME"], "broker.sock").unlink(missing_ok=True)
    return rig.foreground_broker(env)


def write_variant(directory: Path, file: str, **keys: object) -> None:
    """The workload's pipeline, with other agents or steps."""
    pipeline = json.loads((directory / "p.json").read_text())
    (directory / file).write_text(json.dumps({**pipeline, **keys}))


def main_thread_cpu_ms(process: subprocess.Popen[bytes]) -> float:
    return int(Path(f"/proc/{process.pid}/schedstat").read_text().split()[0]) / 1e6


def batch_journal(rows: int = 1000) -> dict[str, float]:
    """The workload, with about 60 KB of instructions for one of its agents."""
    with rig.bench_server() as server, rig.scratch() as directory:
        env = rig.write_batch(directory, server.port, rows)
        agents = {name: {} for name in rig.AGENTS} | {rig.AGENTS[0]: {"instructions": INSTRUCTIONS}}
        write_variant(directory, "p.json", agents=agents)
        with new_broker(env):
            output = subprocess.check_output(rig.batch_command(64), cwd=directory, env=env)
        rig.check_results(output, rows)
        file = directory / "state/journal.db"
        with contextlib.closing(sqlite3.connect(file)) as journal:
            query = "SELECT body FROM records UNION ALL SELECT body FROM chunks"
            bodies = [body for (body,) in journal.execute(query)]
        pipelines, replies = (
            sum(body.count(text.encode()) for body in bodies) for text in (INSTRUCTIONS, rig.REPLY)
        )
        return {
            "bytes_a_row": file.stat().st_size / rows,
            "copies_of_the_pipeline": pipelines,
            "copies_of_a_reply": replies / (rows * len(rig.AGENTS)),
        }


def timed_turn_ms(chat: subprocess.Popen[bytes]) -> float:
    started = time.perf_counter()
    chat.stdin.write(b"Go on.\n")
    assert chat.stdout.readline().decode().strip() == rig.REPLY
    return (time.perf_counter() - started) * 1000


def worst_delay_ms(directory: Path, env: dict[str, str], command: list[str | Path]) -> float:
    """How much longer than usual the slowest turn of a conversation is, while the command runs."""
    write_variant(directory, "chat.json", agents={"a": {"keep_turns": 1}})
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    chat_command = [rig.TROUPE, "chat", "chat.json"]
    with (
        new_broker(env),
        subprocess.Popen(chat_command, cwd=directory, env=env, bufsize=0, **pipes) as chat,
    ):
        usual = statistics.median(timed_turn_ms(chat) for _ in range(50))
        process = subprocess.Popen(command, env=env, stdout=subprocess.DEVNULL)
        worst = timed_turn_ms(chat)
        while process.poll() is None:
            worst = max(worst, timed_turn_ms(chat))
    assert process.returncode == 0
    return worst - usual


def show_large_run(megabytes: int = 40) -> dict[str, float]:
    """`show --json` of a finished run with that much in its replies, on a broker that has not
    loaded it."""
    replies = megabytes * 1_000_000 // REPLY_BYTES
    with rig.bench_server() as server, rig.scratch() as directory:
        env = rig.write_batch(directory, server.port, 0)
        command = ["sh", "-c", f"base64 -w0 /dev/urandom | head -c {REPLY_BYTES}"]
        agents = {name: {"command": command} for name in "ab"}
        steps = ["ab"[number % 2] for number in range(replies)]
        write_variant(directory, "large.json", agents=agents, steps=steps)
        with new_broker(env):
            troupe(directory, env, "run", "large.json", "Go.")
            run = json.loads(troupe(directory, env, "ps", "--all", "--json"))[0]["id"]
        with new_broker(env) as broker:
            troupe(directory, env, "status")
            cpu_before, started = main_thread_cpu_ms(broker), time.perf_counter()
            shown = troupe(directory, env, "show", run, "--json")
            seconds = time.perf_counter() - started
            cpu_ms = main_thread_cpu_ms(broker) - cpu_before
        assert [len(turn["text"]) for turn in json.loads(shown)["turns"]] == [REPLY_BYTES] * replies
        delay_ms = worst_delay_ms(directory, env, [rig.TROUPE, "show", run, "--json"])
        return {"seconds": seconds, "broker_cpu_ms": cpu_ms, "worst_delay_ms": delay_ms}


def first_turn_after_restart(turns: int = 100_000) -> dict[str, float]:
    """`send` to a conversation of that many real turns, from the start of a new broker to the
    reply. The agent is sent its last 20. The figures are medians."""
    with rig.bench_server() as server, rig.scratch() as directory:
        env = rig.write_batch(directory, server.port, 0)
        write_variant(directory, "chat.json", agents={"a": {"keep_turns": KEPT_TURNS}})
        with new_broker(env):
            prompts = "".join(f"Say more about topic {n}.\n" for n in range(turns))
            troupe(directory, env, "chat", "chat.json", stdin=prompts)
            (row,) = json.loads(troupe(directory, env, "ps", "--json"))
        assert row["turns"] == turns
        times, cpu = [], []
        for _ in range(RESTARTS):
            started = time.perf_counter()
            with new_broker(env) as broker:
                assert troupe(directory, env, "send", row["id"], "Go on.").strip() == rig.REPLY
                times.append((time.perf_counter() - started) * 1000)
                cpu.append(main_thread_cpu_ms(broker))
                assert broker.poll() is None, "another broker answered"
        return {"ms": statistics.median(times), "broker_cpu_ms": statistics.median(cpu)}


MEASURES = {"batch": batch_journal, "show": show_large_run, "restart": first_turn_after_restart}


def main() -> None:
    for name in sys.argv[1:2] or MEASURES:
        if name not in MEASURES:
            sys.exit(__doc__)
        figures = MEASURES[name](*map(int, sys.argv[2:3]))
        print_measures({f"{name}: {key.replace('_', ' ')}": [figures[key]] for key in figures})


if __name__ == "__main__":
    main()
