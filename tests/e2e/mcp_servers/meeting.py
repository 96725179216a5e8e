"""A server whose one tool answers only once several calls of it have begun."""

import time
import uuid
from pathlib import Path

from mcp.server import MCPServer

server = MCPServer("meeting")


@server.tool()
def meet(count: int) -> str:
    """Waits for the others."""
    Path(f"arrived-{uuid.uuid4()}").touch()
    while len(list(Path().glob("arrived-*"))) < count:
        time.sleep(0.01)
    return "met"


server.run()
