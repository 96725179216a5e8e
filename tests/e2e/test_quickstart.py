"""scripts/quickstart in a copy of the clone, with the real programs and no download or compiler.

The model hub is a loopback server, `llama-server` is the test model server, and `cmake` copies the
programs that it is asked for from the build under test.
"""

import http.server
import shutil
import socket
import subprocess
import sys
import threading
from pathlib import Path

import pytest
from harness import BUILD, ROOT, WAIT_SECONDS, Command, is_alive

CMAKE = f"""#!/bin/sh -e
[ "$1" = --build ] || exit 0
mkdir -p "$2/bin"
bin=$2/bin
shift 2
if [ "$1" = --target ]; then shift; else set -- "troupe*"; fi
cd {BUILD}/bin
cp -u $* "$bin"
"""
LLAMA_SERVER = f"""#!{sys.executable}
import os, pathlib, signal, sys
sys.path.insert(0, "{ROOT}/tests/e2e")
from model_server import ModelServer
from model_server.connection import Connection

def value_of(option):
    return sys.argv[sys.argv.index(option) + 1]

pathlib.Path.home().joinpath("server.pid").write_text(str(os.getpid()))
weights = pathlib.Path(value_of("--model")).read_text()
HEALTHY = b"HTTP/1.1 200 OK\\r\\nContent-Length: 0\\r\\n\\r\\n"
Connection.do_GET = lambda self: self.wfile.write(HEALTHY)
ModelServer(lambda request: f"From {{weights}}.", key=None, port=int(value_of("--port")))
signal.pause()
"""
HIDDEN = {"apt-get", "dnf", "cmake", "llama-server", "micromamba", "mamba", "conda", "nproc"}
SCRIPTED_ANSWER = "(scripted) The sky is blue"


class Clone:
    def __init__(self, troupe):
        self.troupe, self.root = troupe, troupe.workspace
        self.log = troupe.write("log", "")
        self.weights = b"GGUF weights"
        self.said_before_downloads = []
        for folder in ("scripts", "examples"):
            shutil.copytree(ROOT / folder, self.root / folder)
        self.add_program("cmake", CMAKE)
        self.add_program("nproc", "#!/bin/sh\necho 1\n")  # Estimates depend on the cores.
        for program in Path("/usr/bin").iterdir():
            if program.name not in HIDDEN:
                (self.root / "path" / program.name).symlink_to(program)

        clone = self

        class Hub(http.server.BaseHTTPRequestHandler):
            def do_GET(self):
                clone.said_before_downloads.append(clone.log.read_text())
                self.send_response(200 if clone.weights else 404)
                self.end_headers()
                self.wfile.write(clone.weights)

        self.hub = http.server.HTTPServer(("127.0.0.1", 0), Hub)
        threading.Thread(target=self.hub.serve_forever, args=[0.01], daemon=True).start()

    def add_program(self, name, text):
        self.troupe.write(f"path/{name}", text, 0o755)

    def quickstart(self, *arguments, status=0, **env):
        env |= {
            "PATH": self.root / "path",
            "HF_ENDPOINT": f"http://127.0.0.1:{self.hub.server_port}",
        }
        with self.log.open("w") as log:
            command = Command(
                [self.root / "scripts/quickstart", *arguments],
                env=self.troupe.env | env,
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=log,
                text=True,
            )
        self.troupe.started.append(command)
        out, _ = command.communicate(timeout=2 * WAIT_SECONDS)
        assert command.returncode == status, self.log.read_text()
        return out.strip(), self.log.read_text()


@pytest.fixture
def clone(troupe):
    copy = Clone(troupe)
    yield copy
    copy.hub.shutdown()
    copy.hub.server_close()


def test_a_scripted_run_and_an_estimate_come_before_the_first_download(troupe, clone):
    clone.add_program("llama-server", LLAMA_SERVER)
    out, _ = clone.quickstart("Why is the sea salty?")
    (said,) = clone.said_before_downloads
    assert said.index("SCRIPTED") < said.index(SCRIPTED_ANSWER) < said.index("ready in about a min")
    assert f"use {clone.root}/path/llama-server" in said
    assert out == "From GGUF weights."
    assert [run["status"] for run in troupe("ps", "--all", "--json").json] == ["done", "done"]
    assert not is_alive(int(Path(troupe.env["HOME"], "server.pid").read_text()))
    assert (clone.root / "build/bin/troupe-web").exists()

    out, said = clone.quickstart()
    assert out == "From GGUF weights." and SCRIPTED_ANSWER not in said
    assert len(clone.said_before_downloads) == 1


@pytest.mark.parametrize(
    ("programs", "step", "minutes"),
    [([], "compile llama.cpp", 13), (["mamba"], "install llama.cpp with mamba", 2)],
)
def test_the_estimate_says_where_the_server_will_come_from(clone, programs, step, minutes):
    for name in programs:
        clone.add_program(name, "#!/bin/sh\nexit 1\n")
    clone.weights = b""  # The model is fetched first, so it never gets as far as the server.
    out, said = clone.quickstart(status=1)
    first = clone.said_before_downloads[0]
    assert SCRIPTED_ANSWER in first and step in first
    assert f"about {minutes} minutes, at 100 Mbit/s" in first
    assert out == "" and "cannot download" in said


def test_a_running_server_is_used_and_nothing_is_fetched(clone, server):
    server.key = None
    out, said = clone.quickstart(LLAMA_URL=server.url)
    assert out == "Reply 2." and SCRIPTED_ANSWER not in said
    assert clone.said_before_downloads == []


def test_a_named_server_that_is_down_is_refused_before_the_build(clone):
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        _, said = clone.quickstart(
            status=1, LLAMA_URL=f"http://127.0.0.1:{unused.getsockname()[1]}/v1"
        )
    assert "unset LLAMA_URL" in said and not (clone.root / "build").exists()


def test_a_server_that_refuses_its_options_is_quoted(clone):
    clone.add_program("llama-server", "#!/bin/sh\necho 'unknown argument: --jinja'\nexit 1\n")
    _, said = clone.quickstart(status=1)
    assert "unknown argument: --jinja" in said and "take it off PATH" in said


def test_a_wrong_model_is_refused_before_the_build(clone):
    _, said = clone.quickstart("--model", "7B", status=2)
    assert "360M or 1.7B" in said and not (clone.root / "build").exists()
