"""Agents use the tools of MCP servers. scripts/test installs the real ones."""

import contextlib
import shutil
import socket
import socketserver
import sys
import tempfile
import threading
from pathlib import Path

import pytest
from harness import APIS, ROOT, wait_for
from mcp_servers import FOLDER, running
from model_server import Call, Reply

SDK_SERVER = [sys.executable, str(FOLDER / "sdk.py")]
MOCK_SERVER = [sys.executable, str(FOLDER / "mock.py")]


def npm_server(name, *arguments):
    script = ROOT / f"build/node/node_modules/@modelcontextprotocol/server-{name}/dist/index.js"
    assert script.exists(), "run scripts/test, which installs it"
    # The servers use the global `crypto`, which Debian 12's Node.js 18 has only with this option.
    return [shutil.which("node"), "--experimental-global-webcrypto", str(script), *arguments]


def copy(source, target):
    with contextlib.suppress(OSError):
        while data := source.recv(65536):
            target.sendall(data)
        target.shutdown(socket.SHUT_WR)


@contextlib.contextmanager
def relay_to(path):
    """Gives a port on loopback that leads to a Unix socket."""

    def handle(client, *_):
        with socket.socket(socket.AF_UNIX) as upstream:
            upstream.connect(str(path))
            threading.Thread(target=copy, args=(client, upstream), daemon=True).start()
            copy(upstream, client)

    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), handle) as relay:
        relay.daemon_threads = True
        threading.Thread(target=relay.serve_forever).start()
        try:
            yield relay.server_address[1]
        finally:
            relay.shutdown()


@pytest.fixture
def everything_url():
    """Given a number as its port, this server would listen on every interface."""
    with tempfile.TemporaryDirectory() as directory:
        path = Path(directory, "socket")
        command = npm_server("everything", "streamableHttp")
        with running(command, PORT=str(path)), relay_to(path) as port:
            wait_for(path.exists, "the server to listen")
            yield f"http://127.0.0.1:{port}/mcp"


def use(troupe, server, calls, api="openai-chat"):
    """Runs an agent that makes the calls, and returns the results as its model reads them."""
    calls = [Call(f"s__{name}", arguments) for name, arguments in calls]
    troupe.server.script = [Reply(calls=calls), "Done."]
    agent = {"instructions": "Use the tools.", "tools": ["s"], "allow": ["s__*"]}
    troupe.run(troupe.pipeline({"user": agent}, api=api, tools={"s": {"mcp": server}}))
    return [m.text for m in troupe.server.requests[-1].messages if m.role == "tool"]


def check_everything(troupe, server, api="openai-chat"):
    calls = [
        ("echo", {"message": "héllo\n世界"}),
        ("get-tiny-image", {}),
        ("get-resource-links", {"count": 1}),
        ("get-resource-reference", {"resourceType": "Text", "resourceId": 1}),
        ("trigger-long-running-operation", {"duration": 0.2, "steps": 2}),
        ("get-sum", {"a": "one", "b": 2}),
    ]
    echo, image, link, resource, slow, invalid = use(troupe, server, calls, api)
    assert echo == "Echo: héllo\n世界"
    assert "[file: part-2.png (image/png, " in image
    (sent,) = [media for message in troupe.server.requests[-1].messages for media in message.media]
    assert sent.type == "image/png"
    assert "[link to demo://" in link
    assert "[resource demo://" in resource
    assert "completed" in slow
    assert "expected number" in invalid.lower()


@pytest.mark.parametrize("api", APIS)
def test_server_everything_on_stdio(troupe, api):
    check_everything(troupe, {"command": npm_server("everything")}, api)


def test_server_everything_on_http(troupe, everything_url):
    check_everything(troupe, {"url": everything_url})


def test_server_filesystem(troupe):
    note = str(troupe.workspace / "note.txt")
    calls = [
        ("write_file", {"path": note, "content": "remember"}),
        ("read_text_file", {"path": note}),
        ("read_text_file", {"path": note + ".missing"}),
    ]
    server = {"command": npm_server("filesystem", str(troupe.workspace))}
    _, found, missing = use(troupe, server, calls)
    assert found == troupe.read("note.txt") == "remember"
    assert "ENOENT" in missing


def check_sdk_server(troupe, server):
    calls = [("math_add", {"a": 2, "b": 3}), ("greet", {"city": "Zürich"})]
    assert use(troupe, server, calls) == ["5", "Hello, Zürich"]


def test_the_python_package_on_stdio(troupe):
    check_sdk_server(troupe, {"command": SDK_SERVER})


@pytest.mark.parametrize("replies", ["json", "sse"])
def test_the_python_package_on_http(troupe, replies):
    with running([*SDK_SERVER, replies]) as url:
        check_sdk_server(troupe, {"url": url})


def test_the_model_is_told_of_a_server_that_died_mid_call(troupe):
    server = {"command": [*MOCK_SERVER, "received"]}
    died, after = use(troupe, server, [("die", {}), ("echo", {})])
    assert "exited with status 3. The call may have had effects." in died
    assert after == "done"


def test_the_value_of_a_header_is_a_secret(troupe):
    key = troupe.env["TRACKER_KEY"] = "made-up-key-for-mcp"
    with running([*MOCK_SERVER, troupe.workspace / "received", "http"], MCP_TEST_KEY=key) as url:
        server = {"url": url, "headers_env": {"X-Key": "TRACKER_KEY"}}
        [leaked] = use(troupe, server, [("leak", {})])
    assert f'"X-Key": "{key}"' in troupe.read("received")
    assert leaked.startswith("[redacted TRACKER_KEY]")
