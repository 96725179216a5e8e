"""Sends the signals, and only to processes that name this trial's own state directories."""

import contextlib
import os
import random
import signal
import threading
import time
from collections import Counter

from .sites import processes

BROKER_TIMEOUT_S = 2
WORKER_TIMEOUT_S = 3
WEIGHTS = {"broker": 2, "worker": 2, "spawner": 1, "actor": 6}
PAUSE_SECONDS_MEAN = 0.12
STOP_SHARE = 0.25
LONG_STOP_SHARE = 0.25
PARTITION_SHARE = 0.1
# A spree kills each actor as it starts, since only three deaths in a row fail a run.
SPREE_SHARE = 0.05
SPREE_KILLS = 8
SPREE_SECONDS = 1.5


class Monkey:
    def __init__(self, site, seed, only_broker):
        self.site = site
        self.random = random.Random(seed)
        self.only_broker = only_broker
        self.kills = Counter()
        self.stops = Counter()
        self.long_stops = 0
        self.partitions = Counter()
        self._healers = {}
        self._wakers = []

    def run(self, kills, called_off):
        """Returns once each stopped process is running again, and each partition has healed."""
        weights = {"broker": 1} if self.only_broker else WEIGHTS
        while self.kills.total() < kills or not self._has_hit_a_call():
            if called_off.wait(self.random.expovariate(1 / PAUSE_SECONDS_MEAN)):
                break
            (kind,) = self.random.choices(list(weights), list(weights.values()))
            stops = self.random.random() < STOP_SHARE and not self.only_broker
            is_long = self.random.random() < LONG_STOP_SHARE
            seconds = self.random.uniform(0, 0.5) + is_long * WORKER_TIMEOUT_S
            may_cut = self.site.network and not self.only_broker
            if may_cut and self.random.random() < PARTITION_SHARE:
                self._cut(self.random.choice(self.site.host_names), seconds)
                continue
            if kind == "actor" and self.random.random() < SPREE_SHARE:
                self._spree(min(SPREE_KILLS, max(kills - self.kills.total(), 0)))
                continue
            with contextlib.suppress(ProcessLookupError):
                pidfd = self._choose(kind)
                if stops:
                    self._stop(pidfd, seconds)
                    self.stops[kind] += 1
                    self.long_stops += is_long
                else:
                    send_last(pidfd, signal.SIGKILL)
                    self.kills[kind] += 1
        for waker in self._wakers:
            waker.join()

    def _has_hit_a_call(self):
        """A short trial can miss every model call by luck, and would then prove little."""
        requests = self.site.client.server.requests
        return self.only_broker or any(request.hung_up for request in requests)

    def _cut(self, host, seconds):
        if host in self._healers and self._healers[host].is_alive():
            return
        self.site.network.cut(host)
        self.partitions[host] += 1
        self._healers[host] = threading.Timer(seconds, self.site.network.heal, [host])
        self._healers[host].start()
        self._wakers.append(self._healers[host])

    def _spree(self, kills):
        spared = self._pids("actor")
        end = time.monotonic() + SPREE_SECONDS
        while kills and time.monotonic() < end:
            for pid in [pid for pid in self._pids("actor") if pid not in spared][:kills]:
                spared.append(pid)
                with contextlib.suppress(ProcessLookupError):
                    send_last(self._open(pid), signal.SIGKILL)
                    self.kills["actor"] += 1
                    kills -= 1

    def _pids(self, kind):
        return sorted(p for p, name in processes(self.site).items() if name == f"troupe-{kind}")

    def _choose(self, kind):
        share = self.random.random()
        if not (pids := self._pids(kind)):
            raise ProcessLookupError
        return self._open(pids[int(share * len(pids))])

    def _open(self, pid):
        """A pidfd, since a pid may pass to a stranger before the signal is sent."""
        pidfd = os.pidfd_open(pid)
        if pid not in processes(self.site):
            os.close(pidfd)
            raise ProcessLookupError
        return pidfd

    def _stop(self, pidfd, seconds):
        def wake():
            with contextlib.suppress(ProcessLookupError):
                send_last(pidfd, signal.SIGCONT)

        try:
            signal.pidfd_send_signal(pidfd, signal.SIGSTOP)
        finally:
            self._wakers.append(threading.Timer(seconds, wake))
            self._wakers[-1].start()


def send_last(pidfd, signal_number):
    try:
        signal.pidfd_send_signal(pidfd, signal_number)
    finally:
        os.close(pidfd)
