"""Hosts as network namespaces, wired to one bridge and to nothing else.

A namespace has no name and is held only by a descriptor, so none outlives its test.
"""

import contextlib
import ctypes
import os
import shutil
import subprocess

import pytest
from fleet import Fleet
from harness import Troupe
from model_server import ModelServer

CLONE_NEWNET = 0x40000000
THIS_THREAD = "/proc/thread-self/ns/net"
IP = shutil.which("ip", path="/usr/sbin:/sbin:/usr/bin:/bin")
libc = ctypes.CDLL(None, use_errno=True)


def checked(status):
    if status != 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))


@contextlib.contextmanager
def moved(move):
    with open(THIS_THREAD) as before:
        checked(move())
        try:
            yield
        finally:
            checked(libc.setns(before.fileno(), CLONE_NEWNET))


class Namespace:
    def __init__(self):
        with moved(lambda: libc.unshare(CLONE_NEWNET)):
            self.fd = os.open(THIS_THREAD, os.O_RDONLY)
        self.path = f"/proc/{os.getpid()}/fd/{self.fd}"

    def entered(self):
        """Sockets and processes that this thread makes meanwhile belong to the namespace."""
        return moved(lambda: libc.setns(self.fd, CLONE_NEWNET))

    def ip(self, *commands):
        with self.entered():
            script = "\n".join(commands)
            return subprocess.check_output([IP, "-batch", "-"], input=script, text=True)


class Network:
    def __init__(self):
        if not IP:
            pytest.skip("iproute2 is not installed; scripts/test installs it")
        try:
            self.switch = Namespace()
        except PermissionError:
            pytest.skip("making network namespaces needs CAP_SYS_ADMIN")
        self.switch.ip("link add name switch up type bridge")
        self.namespaces = {}

    def host(self, name):
        """Made when it is first named. Its address is in a range kept for documentation."""
        if name not in self.namespaces:
            host = self.namespaces[name] = Namespace()
            number = len(self.namespaces)
            host.address, host.port = f"192.0.2.{number}", f"port{number}"
            self.switch.ip(
                f"link add name {host.port} type veth peer name eth0 netns {host.path}",
                f"link set {host.port} master switch up",
            )
            host.ip(f"address add {host.address}/24 dev eth0", "link set eth0 up", "link set lo up")
        return self.namespaces[name]

    def cut(self, name):
        """Its link stays up and its packets vanish, so neither end is told."""
        self.switch.ip(f"link set {self.host(name).port} nomaster")

    def heal(self, name):
        self.switch.ip(f"link set {self.host(name).port} master switch")

    def close(self):
        for namespace in [self.switch, *self.namespaces.values()]:
            os.close(namespace.fd)


class Host(Troupe):
    def __init__(self, directory, server, namespace):
        super().__init__(directory, server)
        self.namespace = namespace

    def start(self, *arguments, env=None):
        with self.namespace.entered():
            return super().start(*arguments, env=env)


class NetworkFleet(Fleet):
    def __init__(self, network, *arguments, **options):
        self.network = network
        super().__init__(*arguments, **options)

    def broker_address(self, index):
        return f"tcp://{self.network.host(f'broker{index}').address}:7100"

    def make_host(self, name):
        return Host(self.directory / name, self.server, self.network.host(name))


@contextlib.contextmanager
def network_fleet(directory, **options):
    """The model server has a host of its own."""
    with contextlib.closing(Network()) as network:
        provider = network.host("provider")
        with provider.entered():
            server = ModelServer(host=provider.address)
        with (
            server,
            contextlib.closing(NetworkFleet(network, directory, server, **options)) as fleet,
        ):
            yield fleet
        assert server.refusals == []
