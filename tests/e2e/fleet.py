"""A fleet on loopback: brokers, workers and clients, each with a state directory of its own."""

import contextlib
import os
import shutil
import socket
import subprocess
import tempfile
from pathlib import Path

import pytest
from harness import TIMEOUT_S, Troupe, wait_for

# Held until this process ends.
PORT_CLAIMS = contextlib.ExitStack()
# For tests of these timeouts. Shorter ones would also pass while a busy machine is merely slow.
QUICK = {"TROUPE_BROKER_TIMEOUT_S": str(TIMEOUT_S), "TROUPE_WORKER_TIMEOUT_S": str(TIMEOUT_S + 1)}
PAST_QUICK_S = TIMEOUT_S + 1.5


def free_ports():
    """The first of two in a row. They are below the range that connections take theirs from.

    A port is unbound until its broker starts, and again whenever that is killed. So each pair is
    claimed from other test processes by holding an abstract socket that is named after it.
    """
    for port in range(10000, 30000, 2):
        with contextlib.suppress(OSError), contextlib.ExitStack() as claim:
            claim.enter_context(socket.socket(socket.AF_UNIX)).bind(f"\0troupe-test-port-{port}")
            with socket.socket() as first, socket.socket() as second:
                first.bind(("127.0.0.1", port))
                second.bind(("127.0.0.1", port + 1))
            PORT_CLAIMS.push(claim.pop_all())
            return port
    raise AssertionError("no ports are free")


def rows(host, count):
    return host.write("rows.txt", "".join(f"row {n}\n" for n in range(count)))


def places(events):
    return [event["posting"]["name"] for event in events if "posting" in event]


class Postgres:
    """A server of the test's own, reached only by its socket in a private folder."""

    def __init__(self):
        found = sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb"))
        found = found or list(Path("/usr/bin").glob("initdb"))  # where Fedora has it
        if not found:
            pytest.skip("PostgreSQL is not installed; scripts/test installs it")
        self.programs = found[-1].parent
        self.folder = Path(tempfile.mkdtemp(prefix="troupe-pg-"))
        # It refuses to run as root.
        self.user = "nobody" if os.geteuid() == 0 else None
        if self.user:
            shutil.chown(self.folder, self.user)
        self._run("initdb", "--no-sync", "--auth=trust", "--username=troupe", "--encoding=UTF8")
        self.databases = 0
        self.start()

    def _run(self, program, *arguments, stdin=None):
        environment = {
            "PGDATA": str(self.folder / "data"),
            "PGHOST": str(self.folder),
            "PGUSER": "troupe",
        }
        command = [self.programs / program, *arguments]
        return subprocess.run(
            command,
            input=stdin,
            env=environment,
            user=self.user,
            cwd="/",
            check=True,
            capture_output=True,
            text=True,
        ).stdout

    def start(self):
        options = f"-c listen_addresses= -k {self.folder}"
        self._run("pg_ctl", "start", "--wait", "--log", self.folder / "log", "--options", options)

    def stop(self):
        self._run("pg_ctl", "stop", "--wait", "--mode=immediate")

    def sql(self, url, statement):
        return self._run("psql", "--no-psqlrc", "-At", url, "-c", statement).strip()

    def dump(self, url):
        return self._run("pg_dump", "--no-owner", url)

    def restore(self, url, dump):
        self._run("psql", "--no-psqlrc", "--set=ON_ERROR_STOP=1", url, stdin=dump)

    def new_database(self, *options):
        self.databases += 1
        self._run("createdb", *options, f"journal{self.databases}")
        return f"postgresql:///journal{self.databases}?host={self.folder}&user=troupe"

    def close(self):
        self.stop()
        shutil.rmtree(self.folder)


class Fleet:
    """`main` is the first broker's host, and `client` has an operator's key and no provider's."""

    def __init__(self, directory, server, store=None, brokers=1, env=None):
        self.directory, self.server, self.store, self.env = directory, server, store, env or {}
        self.hosts = []
        self.addresses = [self.broker_address(index) for index in range(brokers)]
        self.main = self.host("broker0")
        self.worker_key = self.key("workers", "worker")
        self.client = self.peer("ops", "operator")
        self.main.broker = self.start_broker(self.main, 0)
        self.client.status()

    def broker_address(self, index):
        return f"tcp://127.0.0.1:{free_ports()}"

    def make_host(self, name):
        return Troupe(self.directory / name, self.server)

    def host(self, name):
        (self.directory / name).mkdir()
        host = self.make_host(name)
        host.env |= self.env
        self.hosts.append(host)
        return host

    def start_broker(self, host, index):
        store = ["--store", self.store] if self.store else []
        return host.start("broker", "--listen", self.addresses[index], *store)

    def key(self, name, role):
        path = self.directory / f"{name}.key"
        path.write_text(self.main("keys", "add", name, "--role", role).out)
        return path

    def peer(self, name, role):
        host = self.host(name)
        host.env |= {
            "TROUPE_BROKER": ",".join(self.addresses),
            "TROUPE_KEY": str(self.key(name, role)),
        }
        del host.env["LAB_KEY"]
        return host

    def worker(self, name, *arguments, key=None, env=None):
        host = self.host(name)
        where = ["--broker", ",".join(self.addresses), "--key", key or self.worker_key]
        host.worker = host.start("worker", "--name", name, *where, *arguments, env=env)
        wait_for(lambda: name in self.worker_names(), f"{name} to join")
        return host

    def worker_names(self):
        return [worker["name"] for worker in self.client.status()["workers"]]

    def close(self):
        for host in self.hosts:
            host.kill_everything()
        for host in self.hosts:
            for command in host.started:
                if command.stderr and not command.stderr.closed:
                    command.finish(None)
            host.close()
