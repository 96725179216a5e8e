"""Tools served from the application's own process, as an MCP server on a loopback port."""

import asyncio
import hmac
import logging
import socket
import socketserver
import threading
from collections.abc import Mapping
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler
from typing import Any

from .codec import MESSAGE_BYTES_MAX
from .errors import TroupeError
from .tools import Loop, Tool, by_name, respond
from .uplink import TOOLS_VARIABLE, tools_authorization

HOST = "127.0.0.1"
STOP_CHECK_S = 0.1


class _Server(socketserver.ThreadingTCPServer):
    """A request has a thread only while it is being answered, and closing waits for those."""

    allow_reuse_address = True
    request_queue_size = socket.SOMAXCONN

    def __init__(self, port: int, tools: Mapping[str, Tool[..., Any]], loop: Loop) -> None:
        self.tools, self.loop, self.authorization = tools, loop, tools_authorization().encode()
        super().__init__((HOST, port), _Handler)

    def handle_error(self, request: object, client_address: object) -> None:
        logging.getLogger("troupe").warning("a tool's answer was not delivered", exc_info=True)


class _Handler(BaseHTTPRequestHandler):
    server: _Server
    timeout = 10

    def do_POST(self) -> None:
        offered = self.headers.get("Authorization", "").encode("latin-1")
        length = self.headers.get("Content-Length", "")
        if not hmac.compare_digest(offered, self.server.authorization):
            self._send(HTTPStatus.UNAUTHORIZED)
        elif not length.isdecimal():
            self._send(HTTPStatus.LENGTH_REQUIRED)
        elif int(length) > MESSAGE_BYTES_MAX:
            self._send(HTTPStatus.REQUEST_ENTITY_TOO_LARGE)
        elif answer := respond(self.server.tools, self.rfile.read(int(length)), self.server.loop):
            self._send(HTTPStatus.OK, answer)
        else:
            self._send(HTTPStatus.ACCEPTED)

    def _send(self, status: HTTPStatus, body: bytes = b"") -> None:
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, format: str, *args: object) -> None:
        """The application's standard error is no place for an access log."""


class ServingTools:
    """What `serving_tools` returns."""

    def __init__(self, tools: Mapping[str, Tool[..., Any]], port: int) -> None:
        self._tools, self._port = tools, port

    def _start(self, loop: Loop) -> dict[str, object]:
        try:
            self._server = _Server(self._port, self._tools, loop)
        except OSError as error:
            raise TroupeError(f"cannot serve tools on port {self._port}: {error}") from None
        threading.Thread(
            target=self._server.serve_forever, args=[STOP_CHECK_S], name="troupe-tools", daemon=True
        ).start()
        url = f"http://{HOST}:{self._server.server_address[1]}/mcp"
        return {"mcp": {"url": url, "headers_env": {"Authorization": TOOLS_VARIABLE}}}

    def __enter__(self) -> dict[str, object]:
        return self._start(None)

    def __exit__(self, *_: object) -> None:
        self._server.shutdown()
        self._server.server_close()

    async def __aenter__(self) -> dict[str, object]:
        return self._start(asyncio.get_running_loop())

    async def __aexit__(self, *_: object) -> None:
        await asyncio.to_thread(self.__exit__)


def serving_tools(*tools: Tool[..., Any], port: int = 0) -> ServingTools:
    """Serves them during a `with` or `async with` block, which gives an entry for `tools`.

    A run remembers the port, so choose one if runs are to outlast this process.
    """
    return ServingTools(by_name(tools), port)
