"""A server on the official Python package. With "json" or "sse" it serves HTTP, and first prints
its URL."""

import socket
import sys
from typing import Annotated

import uvicorn
from mcp.server import MCPServer
from pydantic import Field

server = MCPServer("sums")


@server.tool(name="math.add")
def add(a: int, b: int) -> int:
    """Adds two numbers."""
    return a + b


@server.tool()
def greet(city: Annotated[str, Field(json_schema_extra={"x-mcp-header": "City"})]) -> str:
    """Over HTTP, the package refuses a call whose header and argument differ."""
    return f"Hello, {city}"


if len(sys.argv) == 1:
    server.run()
else:
    listener = socket.create_server(("127.0.0.1", 0))
    print(f"http://127.0.0.1:{listener.getsockname()[1]}/mcp", flush=True)
    app = server.streamable_http_app(json_response=sys.argv[1] == "json")
    uvicorn.Server(uvicorn.Config(app, log_level="warning")).run([listener])
