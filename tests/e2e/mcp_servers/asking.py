"""A server on the official Python package whose tools ask the user. With "http" it serves HTTP, and
first prints its URL. With "http old" it refuses the revision that has no handshake."""

import socket
import sys
from typing import Annotated, Literal

import uvicorn
from mcp.server import MCPServer
from mcp.server.mcpserver import Elicit, ElicitationResult, Resolve
from pydantic import BaseModel
from starlette.responses import Response

server = MCPServer("tables")


class Party(BaseModel):
    name: str
    guests: int


class Seat(BaseModel):
    where: Literal["inside", "outside"]


def ask_party() -> Elicit[Party]:
    return Elicit("Who is coming?", Party)


def ask_seat() -> Elicit[Seat]:
    return Elicit("Where?", Seat)


@server.tool()
def book(
    party: Annotated[Party, Resolve(ask_party)],
    seat: Annotated[ElicitationResult[Seat], Resolve(ask_seat)],
) -> str:
    """Books a table."""
    where = seat.data.where if seat.action == "accept" else seat.action
    return f"{party.name}, {party.guests}, {where}"


def without_new_revision(app):
    async def serve(scope, receive, send):
        is_new = (b"mcp-protocol-version", b"2026-07-28") in scope.get("headers", [])
        await (Response(status_code=400) if is_new else app)(scope, receive, send)

    return serve


if "http" in sys.argv:
    listener = socket.create_server(("127.0.0.1", 0))
    print(f"http://127.0.0.1:{listener.getsockname()[1]}/mcp", flush=True)
    app = server.streamable_http_app()
    app = without_new_revision(app) if "old" in sys.argv else app
    uvicorn.Server(uvicorn.Config(app, log_level="warning")).run([listener])
else:
    server.run()
