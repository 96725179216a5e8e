"""Runs the real programs, each test with its own state directory and a scrubbed environment."""

import contextlib
import fcntl
import itertools
import json
import os
import pty
import select
import signal
import struct
import subprocess
import termios
import time
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("TROUPE_BUILD", ROOT / "build"))
PROGRAM = BUILD / "bin" / "troupe"
WAIT_SECONDS = 60
# The shortest timeout to give troupe when something must be done before it passes, such as starting
# a program. No gate can hold a real clock, so this leaves a busy machine room to stall.
TIMEOUT_S = 5
SANITIZED = b"__asan_init" in PROGRAM.read_bytes()
APIS = ["openai-chat", "openai-responses", "anthropic"]

needs_sandbox = pytest.mark.skipif(
    subprocess.run("bwrap --unshare-all --ro-bind / / true", shell=True).returncode != 0,
    reason="bubblewrap cannot make namespaces here",
)


def wait_for(condition, what="the condition"):
    """Returns the first true value of the condition."""
    deadline = time.monotonic() + WAIT_SECONDS
    while not (value := condition()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.01)
    return value


def is_alive(pid):
    """Its files and locks are held until its last thread has ended, which may not be the first."""
    try:
        is_zombie = Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0] == "Z"
        return not is_zombie or len(os.listdir(f"/proc/{pid}/task")) > 1
    except OSError:
        return False


def kill(pid):
    with contextlib.suppress(ProcessLookupError):
        os.kill(pid, signal.SIGKILL)
    wait_for(lambda: not is_alive(pid), f"process {pid} to die")


def nanousd(usd):
    return round(usd * 1e9)


def sh(script, **options):
    """A command participant or tool."""
    return {"command": ["sh", "-c", script], **options}


def types_of(events):
    return [event["type"] for event in events]


def of_type(events, kind):
    return [event for event in events if event["type"] == kind]


class Command(subprocess.Popen):
    def finish(self, status=0, stdin=None):
        """Waits for it, checks its exit status, and keeps its output as `out` and `err`."""
        self.out, self.err = self.communicate(stdin, timeout=2 * WAIT_SECONDS)
        assert "Sanitizer" not in self.err and "runtime error" not in self.err, self.err
        assert status in (None, self.returncode), f"{self.returncode}\n{self.out}\n{self.err}"
        return self

    @property
    def json(self):
        return json.loads(self.out)

    @property
    def lines(self):
        return [json.loads(line) for line in self.out.split("\n") if line]


class Terminal:
    """A command on a real pseudo-terminal."""

    def __init__(self, troupe, arguments, env=None, stdout=None):
        self.fd, other = pty.openpty()
        fcntl.ioctl(other, termios.TIOCSWINSZ, struct.pack("4H", 40, 120, 0, 0))
        self.process = subprocess.Popen(
            ["setsid", "--ctty", PROGRAM, *map(str, arguments)],
            stdin=other,
            stdout=stdout or other,
            stderr=other,
            cwd=troupe.workspace,
            env={**troupe.env, "TERM": "xterm", **(env or {})},
        )
        os.close(other)
        troupe.started.append(self.process)
        self.raw = b""
        self.seen = 0

    @property
    def text(self):
        return self.raw.decode(errors="replace").replace("\r\n", "\n")

    def _read(self):
        assert select.select([self.fd], [], [], WAIT_SECONDS)[0], f"it shows only: {self.text}"
        try:
            chunk = os.read(self.fd, 65536)
        except OSError:
            return False
        self.raw += chunk
        return bool(chunk)

    def expect(self, text):
        """Waits for the text to appear after whatever was expected last."""
        while (at := self.raw.find(text.encode(), self.seen)) < 0:
            assert self._read(), f"it ended without {text!r}: {self.text}"
        self.seen = at + len(text.encode())

    def type(self, keys):
        os.write(self.fd, keys.encode())

    def finish(self, status=0):
        while self._read():
            pass
        os.close(self.fd)
        assert self.process.wait(WAIT_SECONDS) == status, self.text
        return self


class Troupe:
    def __init__(self, directory, server):
        self.server = server
        self.home = directory / "state"
        self.workspace = directory / "work"
        self.workspace.mkdir()
        (directory / "user").mkdir()
        self.started = []
        self.env = {
            "PATH": f"{PROGRAM.parent}:/usr/bin:/bin",
            "HOME": str(directory / "user"),
            "LANG": "C.UTF-8",
            "TROUPE_HOME": str(self.home),
            "LAB_KEY": server.key,
            "G_SLICE": "always-malloc",
        }

    def use_store(self, url):
        """As `troupe broker --store URL` leaves it."""
        self.home.mkdir(0o700)
        (self.home / "store").write_text(url)

    def write(self, name, text, mode=0o644):
        path = self.workspace / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
        path.chmod(mode)
        return path

    def read(self, name):
        """The text of a file in the workspace, or "" if there is none."""
        path = self.workspace / name
        return path.read_text() if path.exists() else ""

    def pipeline(self, agents, *, api="openai-chat", provider=None, file="p.json", **keys):
        """A file on the test server. A list of names stands for agents that are told their name."""
        if isinstance(agents, list):
            agents = {name: {"instructions": f"You are {name}."} for name in agents}
        lab = {"api": api, "base_url": self.server.url, "api_key_env": "LAB_KEY"}
        document = {
            "model": "lab/m",
            "providers": {"lab": {**lab, **(provider or {})}},
            "prices": {"lab/m": {"input": 3, "output": 15, "cached_input": 0.3}},
            "agents": agents,
            **keys,
        }
        return self.write(file, json.dumps(document, indent=1))

    def start(self, *arguments, env=None):
        """A variable whose value is None is removed."""
        merged = {**self.env, **(env or {})}
        command = Command(
            [PROGRAM, *map(str, arguments)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            cwd=self.workspace,
            env={name: value for name, value in merged.items() if value is not None},
            encoding="utf-8",
        )
        self.started.append(command)
        return command

    def __call__(self, *arguments, status=0, stdin=None, env=None):
        return self.start(*arguments, env=env).finish(status, stdin)

    def terminal(self, *arguments, **options):
        return Terminal(self, arguments, **options)

    def run(self, file, task="the task", *arguments, **options):
        return self("run", file, task, "--json", *arguments, **options).json

    def show(self, run):
        return self("show", run, "--json").json

    def status(self):
        return self("status", "--json").json

    def events(self, run):
        """All of them, once the run has stopped."""
        return self("watch", run, "--json").lines

    def only_run(self):
        (row,) = wait_for(lambda: self("ps", "--all", "--json").json, "a run")
        return row["id"]

    def busy_actor(self):
        def the_only_one():
            pids = [actor["pid"] for actor in self.status()["actors"] if actor["run"]]
            return len(pids) == 1 and pids[0]

        return wait_for(the_only_one, "one busy actor")

    def wait_for_event(self, kind, *run, count=1):
        """Waits until the journal has that many, in one run or in all of them."""
        watcher = self.start("watch", *run, "--json", "--from", 1)
        found = (line for line in watcher.stdout if json.loads(line)["type"] == kind)
        assert next(itertools.islice(found, count - 1, None), None), f"no {kind} came"
        watcher.kill()

    def wait_until_no_worker(self):
        """A command that leaves its run waiting may return before its worker has gone. Until then,
        an answer continues the run on that worker, with that command's variables."""
        wait_for(lambda: not self.status()["workers"], "every worker to leave")

    def start_broker(self, *arguments, env=None):
        """Unlike a broker that a command starts, this one stays when it has no client."""
        broker = self.start("broker", *arguments, env=env)
        wait_for((self.home / "broker.sock").exists, "the broker")
        return broker

    def processes(self):
        """Our broker, workers, spawners and actors, which all name the state directory."""
        found = {}
        for path in Path("/proc").glob("[0-9]*"):
            with contextlib.suppress(OSError):
                words = (path / "cmdline").read_bytes().split(b"\0")
                if b"troupe-" in words[0] and words[1] == bytes(self.home):
                    found[int(path.name)] = (path / "comm").read_text().strip()
        return found

    def stored(self):
        """All the bytes in the state directory. troupe is stopped first, since it deletes some of
        the files as it exits."""
        self("stop")
        wait_for(lambda: not self.processes(), "troupe's processes to end")
        return b"".join(path.read_bytes() for path in self.home.rglob("*") if path.is_file())

    def kill_everything(self):
        """Stopped first, so that none of them can start a successor."""
        victims = [command.pid for command in self.started if command.poll() is None]
        while new := {*victims, *self.processes()}:
            for signal_number in (signal.SIGSTOP, signal.SIGKILL):
                for pid in new:
                    with contextlib.suppress(ProcessLookupError):
                        os.kill(pid, signal_number)
            wait_for(lambda: not any(map(is_alive, new)), "every process to die")
            victims = []

    def close(self):
        """Checks that troupe leaves nothing behind, and that no sanitizer spoke."""
        try:
            for command in self.started:
                if command.poll() is None:
                    command.kill()
                    command.wait()
            if self.processes():
                self("stop")
            wait_for(lambda: not self.processes(), "troupe's processes to end")
        finally:
            self.kill_everything()
        log = self.home / "troupe.log"
        text = log.read_text() if log.is_file() else ""
        for alarm in ("Sanitizer", "runtime error", "ERROR", "CRITICAL", "refused this"):
            assert alarm not in text, text
