"""Where a trial runs: on one host, or on a fleet whose hosts can be cut off.

A site has the `client` that commands run on, and the `reader` that reads the journal afterwards.
"""

import contextlib
import signal
import threading

from harness import WAIT_SECONDS

RESTART_SECONDS = 0.1
WORKERS = 2


class OneHost:
    """Commands start the broker and their own workers, so nothing has to restart them."""

    def __init__(self, troupe):
        self.client = self.reader = troupe
        self.hosts = self.broker_hosts = [troupe]
        self.network = None
        self.said = []

    def at_work(self):
        return contextlib.nullcontext()


class ManyHosts:
    """A broker, its standby and two workers, which are restarted as a service manager would.

    The workers see one folder, as they would a shared volume.
    """

    def __init__(self, fleet):
        self.fleet, self.network = fleet, fleet.network
        self.client, self.reader = fleet.client, fleet.main
        self.broker_hosts = [fleet.main, fleet.host("broker1")]
        self.worker_hosts = [fleet.host(f"worker{number}") for number in range(WORKERS)]
        for host in self.worker_hosts:
            host.workspace = self.client.workspace
        self.hosts = fleet.hosts
        self.host_names = [host.home.parent.name for host in self.hosts]
        self.said = []  # by the services that have ended
        self._services = dict.fromkeys([*self.worker_hosts, *self.broker_hosts])
        self._services[fleet.main] = fleet.main.broker

    def _start(self, host):
        if host in self.broker_hosts:
            return self.fleet.start_broker(host, self.broker_hosts.index(host))
        where = ["--broker", ",".join(self.fleet.addresses), "--key", self.fleet.worker_key]
        return host.start("worker", *where, "--workspace-id", "shared", "--slots", 4)

    def _restart_until(self, over):
        ended = []
        while not over.wait(RESTART_SECONDS):
            for host, service in self._services.items():
                if not service or service.poll() is not None:
                    ended += [service] if service else []
                    self._services[host] = self._start(host)
            # A frozen actor may hold its dead worker's pipes open for a while.
            for service in ended[:-20]:
                self.said.append(service.finish(None).err)
                ended.remove(service)
        self.said += [service.finish(None).err for service in ended]

    @contextlib.contextmanager
    def at_work(self):
        over = threading.Event()
        manager = threading.Thread(target=self._restart_until, args=[over])
        manager.start()
        try:
            yield
        finally:
            over.set()
            manager.join(WAIT_SECONDS)
        for service in self._services.values():
            service.send_signal(signal.SIGTERM)
            self.said.append(service.finish(None).err)


def processes(site):
    return {pid: name for host in site.hosts for pid, name in host.processes().items()}


def log(site):
    files = [host.home / "troupe.log" for host in site.hosts]
    return "\n".join([*site.said, *(file.read_text() for file in files if file.exists())])
