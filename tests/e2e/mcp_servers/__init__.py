"""MCP servers for the tests to talk to."""

import os
import subprocess
from contextlib import contextmanager
from pathlib import Path

FOLDER = Path(__file__).parent


@contextmanager
def running(command, **variables):
    """Runs a server for the length of the block, and gives the first line that it prints."""
    with subprocess.Popen(
        command,
        env={"PATH": os.environ["PATH"], **variables},
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        text=True,
    ) as process:
        try:
            yield process.stdout.readline().strip()
        finally:
            process.kill()
