"""troupe alone, at sizes that the comparison does not reach. Each part returns its samples."""

import contextlib
import json
import os
import secrets
import signal
import subprocess
import sys
import time
from collections import defaultdict
from pathlib import Path

import msgpack
import zmq
from rig import (
    AGENTS,
    REPLY,
    TROUPE,
    UNTIL_RELEASED_MS,
    batch_command,
    bench_server,
    check_results,
    children_cpu_seconds,
    foreground_broker,
    processes_of,
    pss_mib,
    scratch,
    timed_batch,
    wait_until,
    write_batch,
)

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "e2e"))

from model_server import ModelServer

OPEN_CALLS = 5000
CONVERSATIONS = 100000
RUNS, SHORT_RUNS, JOBS = 2000, 200, 64
TLS_RUNS = 100
REQUESTS_AT_ONCE = 128


def ask(env, *arguments, cwd=None):
    return json.loads(subprocess.check_output([TROUPE, *arguments, "--json"], cwd=cwd, env=env))


def actors_of(env):
    return [pid for pid, name in processes_of(env).items() if name == "troupe-actor"]


def open_calls(repeats):
    with bench_server(UNTIL_RELEASED_MS) as server, scratch() as directory:
        env = write_batch(directory, server.port, OPEN_CALLS)
        command = batch_command(OPEN_CALLS)
        with (
            foreground_broker(env) as broker,
            subprocess.Popen(command, cwd=directory, env=env, stdout=subprocess.PIPE) as batch,
        ):
            try:
                wait_until(lambda: server.open_calls() == OPEN_CALLS, "every call to open")
                actor_mib, broker_mib = pss_mib(actors_of(env)) / OPEN_CALLS, pss_mib([broker.pid])
            finally:
                server.release()
                check_results(batch.communicate()[0], OPEN_CALLS)
    return {
        f"{OPEN_CALLS:,} calls open: MiB an actor": [actor_mib],
        f"{OPEN_CALLS:,} calls open: the broker's MiB": [broker_mib],
    }


def growth(repeats):
    samples = defaultdict(list)
    with bench_server() as server:

        def cost_of_a_turn(directory, runs):
            """By the clock and of CPU. A short batch's cost is taken off, as that of starting."""
            short = timed_batch(directory, server.port, SHORT_RUNS, JOBS)
            long = timed_batch(directory, server.port, SHORT_RUNS + runs, JOBS)
            return [(more - less) / runs for more, less in zip(long, short, strict=True)]

        def compare(what, large, small):
            for kind, more, less in zip(("time", "CPU"), large, small, strict=True):
                samples[f"Ten times the {what}: {kind} a turn, as a ratio"].append(more / less)

        for _ in range(repeats):
            with scratch() as small, scratch() as large:
                compare("runs", cost_of_a_turn(large, 10 * RUNS), cost_of_a_turn(small, RUNS))
                compare("history stored", cost_of_a_turn(large, RUNS), cost_of_a_turn(small, RUNS))
    return samples


class Client:
    """It keeps many requests in flight, which a command for each conversation could not."""

    def __init__(self, env):
        self.socket = zmq.Context.instance().socket(zmq.DEALER)
        self.socket.routing_id = secrets.token_hex(8).encode()
        self.socket.rcvtimeo, self.socket.linger = 60000, 0
        self.socket.connect(f"ipc://{env['TROUPE_HOME']}/broker.sock")
        self.next_id = 1

    def ask(self, requests):
        for number, request in enumerate(requests, self.next_id):
            self.socket.send(msgpack.packb({"v": 1, "id": number, **request}))
        self.next_id += len(requests)
        answers = [msgpack.unpackb(self.socket.recv()) for _ in requests]
        assert not [answer for answer in answers if answer["type"] == "refused"], answers
        return sorted(answers, key=lambda answer: answer["id"])

    def take_turns(self, runs, worker):
        self.ask([{"type": "prompt", "run": run, "text": "Hi", "worker": worker} for run in runs])
        shown = self.ask([{"type": "show", "run": run, "wait": True} for run in runs])
        assert all(answer["result"]["output"] == REPLY for answer in shown)
        return {answer["result"]["status"] for answer in shown}


@contextlib.contextmanager
def private_worker(env):
    """Yields its id."""
    command, pipe = [TROUPE, "worker", "--private"], subprocess.PIPE
    with subprocess.Popen(command, env=env, stdin=pipe, stdout=pipe, text=True) as worker:
        yield worker.stdout.readline().strip()


def open_conversations(directory, env, worker, agent, status):
    document = {**json.loads((directory / "p.json").read_text()), "agents": {"a": agent}}
    (directory / "chat.json").write_text(json.dumps(document))
    checked = ask(env, "check", "chat.json", "--for", "chat", cwd=directory)
    submit = {
        "type": "submit",
        "worker": worker,
        **{k: checked[k] for k in ("pipeline", "workspace")},
    }
    client = Client(env)
    runs = [secrets.token_hex(8) for _ in range(CONVERSATIONS // 2)]
    for first in range(0, len(runs), REQUESTS_AT_ONCE):
        some = runs[first : first + REQUESTS_AT_ONCE]
        client.ask([{**submit, "run": run} for run in some])
        assert client.take_turns(some, worker) == {status}
    return runs


def conversations(repeats):
    """Half of them are idle, and half asleep."""
    title = f"{CONVERSATIONS:,} conversations"
    samples = defaultdict(list)
    with bench_server() as server, scratch() as directory:
        env = write_batch(directory, server.port, 0)
        with foreground_broker(env) as broker, private_worker(env) as worker:
            idle = open_conversations(directory, env, worker, {}, "idle")
            asleep = open_conversations(directory, env, worker, {"every": "30d"}, "sleeping")
            wait_until(lambda: not actors_of(env), "the warm actors to leave", 90)
            samples[f"{title}: the broker's MiB, with no actor left"].append(pss_mib([broker.pid]))
            for run in idle[:repeats]:
                os.kill(ask(env, "status")["broker_pid"], signal.SIGKILL)
                started = time.perf_counter()
                command = [TROUPE, "send", run, "Again"]
                assert subprocess.check_output(command, env=env, text=True).strip() == REPLY
                seconds = time.perf_counter() - started
                samples[f"{title}: ms from killing the broker to a turn's reply"].append(
                    1000 * seconds
                )
            assert ask(env, "show", asleep[0])["status"] == "sleeping"
            subprocess.run([TROUPE, "stop"], env=env, check=True)
    return samples


def serial_cpu_ms(directory, server):
    """The authorities' file goes once each actor has made a call, so none can load it again."""
    env = write_batch(directory, server.port, TLS_RUNS)
    authorities = directory / "authorities.pem"
    authorities.write_text(server.ca_file.read_text() if server.url.startswith("https") else "")
    pipeline = json.loads((directory / "p.json").read_text())
    pipeline["providers"]["local"]["base_url"] = server.url
    (directory / "p.json").write_text(json.dumps(pipeline))

    def reply(request):
        if request.number == len(AGENTS):
            authorities.unlink()
        return REPLY

    server.script = reply
    before = children_cpu_seconds()
    with foreground_broker(env):
        env["SSL_CERT_FILE"] = str(authorities)
        check_results(subprocess.check_output(batch_command(1), cwd=directory, env=env), TLS_RUNS)
    return 1000 * (children_cpu_seconds() - before) / len(server.requests)


def https(repeats):
    samples = defaultdict(list)
    for _ in range(repeats):
        for scheme in ("HTTP", "HTTPS"):
            with ModelServer(tls=scheme == "HTTPS", key=None) as server, scratch() as directory:
                cpu_ms = serial_cpu_ms(directory, server)
            samples[f"CPU a turn over {scheme}, one at a time, ms"].append(cpu_ms)
        connections = {request.connection for request in server.requests}
        title = f"TLS handshakes for {len(server.requests)} turns of {len(AGENTS)} actors"
        samples[title].append(len(connections))
    return samples
