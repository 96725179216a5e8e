"""Where the broker is, and sockets to it."""

import contextlib
import fcntl
import hashlib
import os
import re
import secrets
import stat
import struct
from pathlib import Path

import zmq

from . import program
from .errors import Unreachable

Socket = zmq.Socket[bytes]
StrPath = str | os.PathLike[str]

FLOCK = struct.Struct("hhqqi4x")
BROKER_BYTE = 0
TOOLS_VARIABLE = "TROUPE_TOOLS_AUTHORIZATION"
_OWN_TOOLS_SECRET = secrets.token_hex(24)


def tools_authorization() -> str:
    """The header with which workers may call the tools that this process serves."""
    return os.environ.get(TOOLS_VARIABLE) or f"Bearer {_OWN_TOOLS_SECRET}"


def new_id() -> str:
    return secrets.token_hex(8)


def _read_keys(path: str) -> dict[str, bytes]:
    if not path:
        raise Unreachable("a broker on TCP needs a key file, made by `troupe keys add` on its host")
    try:
        text = Path(path).read_bytes()
    except OSError as error:
        raise Unreachable(f"the key file {path}: {error.strerror}") from None
    found = re.findall(rb'(broker|public|secret)-key = "([^"\s]{40})"', text)
    keys = {name.decode(): key for name, key in found}
    if len(keys) != 3:
        raise Unreachable(f"{path} is not a troupe key file; `troupe keys add` prints one")
    return keys


def _read_address(text: str) -> tuple[str, int]:
    match = re.fullmatch(r"(tcp://.+):([0-9]+)", text.strip())
    if not match or not 0 < int(match[2]) < 65535:
        raise Unreachable(f"a broker's address is tcp://HOST:PORT or local, not {text!r}")
    return match[1], int(match[2])


def _find_home() -> Path:
    state = os.environ.get("XDG_STATE_HOME") or Path.home() / ".local" / "state"
    return Path(os.environ.get("TROUPE_HOME") or Path(state, "troupe")).absolute()


class Uplink:
    """One peer's identity. On the broker's host it holds the lock that says that it is alive."""

    def __init__(self, broker: str | None, key: StrPath | None) -> None:
        self.id = new_id()
        self.broker = os.environ.get("TROUPE_BROKER", "") if broker is None else broker
        self.is_remote = self.broker not in ("", "local")
        self.key_path = os.environ.get("TROUPE_KEY", "") if key is None else os.fspath(key)
        if self.is_remote:
            self.addresses = [_read_address(address) for address in self.broker.split(",")]
            self._keys = _read_keys(self.key_path)
            return
        if key is not None and not self.broker:
            raise Unreachable("a key goes with a broker's address")
        program.find()
        self.home = _find_home()
        try:
            self._open_home()
        except OSError as error:
            raise Unreachable(f"cannot use the state directory {self.home}: {error}") from None

    def _open_home(self) -> None:
        self.home.mkdir(0o700, parents=True, exist_ok=True)
        status = self.home.stat()
        if status.st_uid != os.geteuid() or status.st_mode & stat.S_ISVTX:
            raise PermissionError("it is shared or another user's; set TROUPE_HOME to your own")
        self._locks = os.open(self.home / "locks", os.O_RDWR | os.O_CREAT, 0o600)
        self._directory = os.open(self.home, os.O_RDONLY | os.O_DIRECTORY)
        self._lock(fcntl.F_OFD_SETLK, 1 + (int(self.id, 16) >> 2))

    def _lock(self, command: int, byte: int) -> int:
        request = FLOCK.pack(fcntl.F_WRLCK, os.SEEK_SET, byte, 1, 0)
        return int(FLOCK.unpack(fcntl.fcntl(self._locks, command, request))[0])

    def environment(self) -> dict[str, str]:
        """In which the `troupe` program means the same broker."""
        env = {**os.environ, "TROUPE_BROKER": self.broker, TOOLS_VARIABLE: tools_authorization()}
        if self.is_remote:
            return {**env, "TROUPE_KEY": os.path.abspath(self.key_path)}
        return {**env, "TROUPE_HOME": str(self.home)}

    def workspace(self, path: StrPath | None) -> str:
        """On a fleet it is a folder within each worker's own, and so stays relative."""
        return os.fspath(path or ".") if self.broker else os.path.abspath(path or ".")

    def check_home(self) -> None:
        """Raises if the state directory has been deleted or moved since it was opened."""
        with contextlib.suppress(FileNotFoundError, NotADirectoryError):
            if self.is_remote or os.path.samestat(
                os.fstat(self._locks), (self.home / "locks").stat()
            ):
                return
        raise Unreachable(
            f"the state directory {self.home} was deleted or moved while troupe was using it"
        )

    def ensure_broker(self) -> None:
        if not self.is_remote and self._lock(fcntl.F_OFD_GETLK, BROKER_BYTE) == fcntl.F_UNLCK:
            program.call(["status", "--json"], self.environment(), Unreachable)

    def socket(self, kind: int) -> Socket:
        """A DEALER or a SUB, for `connect`."""
        socket: Socket = zmq.Context.instance().socket(kind)
        socket.linger = 0
        socket.reconnect_ivl, socket.reconnect_ivl_max = 5, 200
        name = self.id
        if self.is_remote:
            socket.curve_serverkey = self._keys["broker"]
            socket.curve_publickey = self._keys["public"]
            socket.curve_secretkey = self._keys["secret"]
            # ZeroMQ's own heartbeats must stay off: if one times out while the receive queue is
            # full, libzmq aborts. The kernel notices a lost host, and pings notice a frozen broker.
            socket.tcp_keepalive, socket.tcp_maxrt = 1, 10000
            socket.tcp_keepalive_idle, socket.tcp_keepalive_intvl = 5, 1
            socket.connect_timeout, socket.handshake_ivl = 2000, 10000
            name += hashlib.sha256(self._keys["public"]).hexdigest()[:16]
        if kind == zmq.DEALER:
            socket.routing_id = name.encode()
            socket.immediate = socket.probe_router = 1
        return socket

    def connect(self, socket: Socket) -> None:
        for_events = socket.type == zmq.SUB
        if not self.is_remote:
            # A socket's path may have only 107 bytes.
            name = "events.sock" if for_events else "broker.sock"
            socket.connect(f"ipc:///proc/self/fd/{self._directory}/{name}")
            return
        for host, port in self.addresses:
            socket.ipv6 = "[" in host
            try:
                socket.connect(f"{host}:{port + for_events}")
            except zmq.ZMQError as error:
                raise Unreachable(f"cannot connect to {host}:{port}: {error}") from None

    def reconnect(self, socket: Socket) -> None:
        """For a DEALER on TCP: drops every connection, and connects again."""
        for host, port in self.addresses:
            with contextlib.suppress(zmq.ZMQError):
                socket.disconnect(f"{host}:{port}")
        self.connect(socket)

    def close(self) -> None:
        if not self.is_remote:
            os.close(self._locks)
            os.close(self._directory)
