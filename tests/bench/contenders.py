"""How troupe and each peer are started on the workload. scripts/bench installs the peers."""

import contextlib
import json
import os
import subprocess
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

from rig import (
    AGENTS,
    BUILD,
    REPLY,
    TROUPE,
    batch_command,
    check_results,
    foreground_broker,
    free_ports,
    is_listening,
    processes_of,
    wait_until,
    write_batch,
)

PEERS = Path(__file__).parent / "peers"
CACHE = Path(os.environ.get("TROUPE_BENCH_CACHE", Path.home() / ".cache/troupe-bench"))
PYTHON = CACHE / "python-peers/bin/python"
NODE = CACHE / "node/bin/node"
PEER_SETTINGS = {
    "LANGSMITH_TRACING": "false",
    "AGENT_FRAMEWORK_USER_AGENT_DISABLED": "true",
    "OPENAI_AGENTS_DISABLE_TRACING": "1",
    "TEMPORAL_VERSION_CHECK_DISABLED": "1",
    # Restate's SDK would otherwise print two lines for each run.
    "RESTATE_LOGGING": "ERROR",
}
# Four partitions are quicker on a small machine than the default of 24.
RESTATE_CONFIG = """\
disable-telemetry = true
listen-mode = "tcp"
bind-ip = "127.0.0.1"
advertised-host = "127.0.0.1"
bind-address = "{node}"
default-num-partitions = 4

[ingress]
bind-address = "{ingress}"

[admin]
bind-address = "{admin}"
"""

# Waits for a batch to end, and checks its replies. It returns the seconds that the batch took after
# its start and its warm-up, or None if the contender cannot tell.
Finish = Callable[[], float | None]


def peer_environment(directory: Path) -> dict[str, str]:
    return {"PATH": os.defpath, "HOME": str(directory), **PEER_SETTINGS}


@contextlib.contextmanager
def running_server(command: list[str | Path], directory: Path, ports: list[int]) -> Iterator[None]:
    """It is killed at the end, so that it is not charged for the CPU of shutting down."""
    path, env = directory / "server.log", peer_environment(directory)
    with (
        path.open("w") as log,
        subprocess.Popen(command, cwd=directory, env=env, stdout=log, stderr=log) as server,
    ):
        try:
            while not all(map(is_listening, ports)):
                assert server.poll() is None, f"{command[0]} failed: {path.read_text()}"
                time.sleep(0.005)
            yield
        finally:
            server.kill()


@contextlib.contextmanager
def restate_server(directory: Path) -> Iterator[list[str]]:
    ports = free_ports(3)
    node, ingress, admin = (f"127.0.0.1:{port}" for port in ports)
    config = directory / "restate.toml"
    config.write_text(RESTATE_CONFIG.format(node=node, ingress=ingress, admin=admin))
    [program] = CACHE.glob("on_restate/node_modules/@restatedev/*-linux-*/bin/restate-server")
    with running_server([program, "--config-file", config], directory, ports):
        yield [ingress, admin]


@contextlib.contextmanager
def temporal_server(directory: Path) -> Iterator[list[str]]:
    """The development server, with its database on disk in SQLite's quicker journal mode."""
    port, http_port, metrics_port = free_ports(3)
    command = [
        *(CACHE / "temporal/bin/temporal", "server", "start-dev", "--headless"),
        *("--ip=127.0.0.1", f"--port={port}", f"--http-port={http_port}"),
        *(f"--metrics-port={metrics_port}", "--db-filename=temporal.db"),
        "--sqlite-pragma=journal_mode=WAL",
        "--dynamic-config-value=frontend.enableServerVersionCheck=false",
    ]
    with running_server(command, directory, [port]):
        yield [f"127.0.0.1:{port}"]


Setup = Callable[[Path], contextlib.AbstractContextManager[list[str]]]


def arguments(*words: str) -> Setup:
    return lambda directory: contextlib.nullcontext(list(words))


NO_ARGUMENTS = arguments()


@dataclass
class Peer:
    """A program that follows peers/workload.py. Its setup yields its further arguments."""

    name: str
    command: list[str | Path]
    is_durable: bool = False
    setup: Setup = NO_ARGUMENTS

    @contextlib.contextmanager
    def batch(
        self, directory: Path, port: int, runs: int, jobs: int, warm_up_runs: int = 0
    ) -> Iterator[Finish]:
        """The warm-up is among the runs."""
        timed_runs = runs - warm_up_runs
        workload = [f"http://127.0.0.1:{port}/v1", *map(str, [timed_runs, jobs, warm_up_runs])]

        def finish() -> float:
            output = process.communicate()[0]
            assert process.returncode == 0, f"{self.name} failed"
            report = json.loads(output)
            assert report["runs"] == [[REPLY] * len(AGENTS)] * timed_runs, f"{self.name} is wrong"
            return report["seconds"]

        with (
            self.setup(directory) as further,
            subprocess.Popen(
                [*self.command, *workload, *further],
                cwd=directory,
                env=peer_environment(directory),
                stdout=subprocess.PIPE,
            ) as process,
        ):
            yield finish

    def cold_seconds(self, directory: Path, port: int) -> float:
        started = time.perf_counter()
        with self.batch(directory, port, 1, 1) as finish:
            finish()
            return time.perf_counter() - started


class Troupe:
    name = "troupe"
    is_durable = True

    @contextlib.contextmanager
    def batch(
        self, directory: Path, port: int, runs: int, jobs: int, warm_up_runs: int = 0
    ) -> Iterator[Finish]:
        """A batch starts its own actors, so it has no warm-up and no time without its start."""
        env, command = write_batch(directory, port, runs), batch_command(jobs)
        with (
            foreground_broker(env),
            subprocess.Popen(command, cwd=directory, env=env, stdout=subprocess.PIPE) as process,
        ):
            yield lambda: check_results(process.communicate()[0], runs)

    def cold_seconds(self, directory: Path, port: int) -> float:
        env = write_batch(directory, port, 1)
        started = time.perf_counter()
        command = [TROUPE, "run", "p.json", "Write about topic 0.", "--json"]
        output = subprocess.check_output(command, cwd=directory, env=env)
        seconds = time.perf_counter() - started
        check_results(json.dumps(json.loads(output)).encode(), 1)
        wait_until(lambda: not processes_of(env), "troupe's processes to end")
        return seconds


Contender = Troupe | Peer
OURS = Troupe()
# The strongest come first.
ALL_PEERS = {
    "eino": Peer("Eino (Go)", [CACHE / "bin/on_eino"]),
    "restate": Peer(
        "Restate (JS)", [NODE, CACHE / "on_restate/on_restate.mjs"], True, restate_server
    ),
    "openai-agents": Peer(
        "OpenAI Agents (JS)", [NODE, CACHE / "on_openai_agents/on_openai_agents.mjs"]
    ),
    "langgraph": Peer("LangGraph", [PYTHON, PEERS / "on_langgraph.py"]),
    "langgraph-sqlite": Peer(
        "LangGraph with SQLite", [PYTHON, PEERS / "on_langgraph.py"], True, arguments("state.db")
    ),
    "agent-framework": Peer("Microsoft Agent Framework", [PYTHON, PEERS / "on_agent_framework.py"]),
    "temporal": Peer("Temporal (Go)", [CACHE / "bin/on_temporal"], True, temporal_server),
    "bare": Peer("Bare libcurl loop", [BUILD / "tests/bench/bare-loop"]),
}
