"""The MCP client against a server that misbehaves, through tests/unit/tools/mcp/driver.c."""

import json
import os
import socket
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path
from urllib.parse import urlsplit

import pytest
from harness import BUILD, TIMEOUT_S, is_alive, wait_for
from mcp_servers import FOLDER, running

KEY = "made-up-key-for-mcp"
EFFECTS = "The call may have had effects."
NOT_RUN = "The call was not run."
# Seconds. A test that expects a timeout uses the short one, which the handshake must also fit.
SHORT, LONG = TIMEOUT_S, 60

on_both_transports = pytest.mark.parametrize("transport", ["stdio", "http"])


class Client:
    def __init__(self, process, log):
        self.process, self.log = process, log
        opened = self.read()
        self.tools, self.error = opened.get("tools"), opened.get("error")

    def read(self):
        return json.loads(self.process.stdout.readline())

    def send(self, order):
        print(json.dumps(order), file=self.process.stdin, flush=True)

    def call(self, tool, **arguments):
        self.send({"tool": tool, "arguments": arguments})
        return tuple(self.read())

    def close(self):
        self.process.stdin.close()
        assert self.process.wait(LONG) == 0

    def received(self, method):
        lines = self.log.read_text().split("\n")[:-1]
        return [entry for entry in map(json.loads, lines) if entry.get("method") == method]

    def calls(self):
        return [entry["params"]["name"] for entry in self.received("tools/call")]

    def peak_mib(self):
        status = Path(f"/proc/{self.process.pid}/status").read_text()
        return int(status.split("VmHWM:")[1].split()[0]) // 1024


@pytest.fixture
def connect(tmp_path):
    def connect(*quirks, server=None, timeout=LONG, turn=LONG, key=KEY):
        log = tmp_path / "received"
        server = server or [sys.executable, FOLDER / "mock.py", log, *quirks]
        if "http" in quirks:
            server = [stack.enter_context(running(server, MCP_TEST_KEY=key))]
        driver = [BUILD / "tests/unit/tools/mcp/mcp-driver", BUILD / "bin/troupe-guardian"]
        process = subprocess.Popen(
            [*driver, str(timeout * 1000), str(turn * 1000), *server],
            env={"PATH": os.environ["PATH"], "MCP_TEST_KEY": key, "G_SLICE": "always-malloc"},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
        )
        client = Client(stack.enter_context(process), log)
        client.address = server[0]
        stack.callback(client.close)
        return client

    with ExitStack() as stack:
        yield connect


@pytest.mark.parametrize(
    ("quirks", "starts"),
    [
        ("", 1),
        ("slow", 1),
        ("ignores_probe", 1),
        ("ignores_probe slow", 1),
        ("dies_on_probe", 2),
        ("dies_on_probe slow", 2),
        ("new", 1),
        ("new slow", 1),
        ("http", 0),
        ("new http", 0),
    ],
)
def test_either_handshake_is_found_without_a_long_wait(connect, quirks, starts):
    # A client that waited for its timeout would outlast the test's own.
    client = connect(*quirks.split(), timeout=3600, turn=3600)
    assert client.call("echo", text="héllo\n") == ("succeeded", "héllo\n")
    assert len(client.received("start")) == starts
    [call] = client.received("tools/call")
    assert ("_meta" in call["params"]) == ("new" in quirks)
    assert len(client.received("notifications/initialized")) == ("new" not in quirks)


@pytest.mark.parametrize(
    ("server", "parts"),
    [
        (["no-such-program"], ["could not start", "no-such-program", "install it"]),
        (
            ["sh", "-c", r'printf "bad\n\033[2Jkey $MCP_TEST_KEY" >&2; exit 2'],
            ["exited with status 2", "by hand", "key [redacted MCP_TEST_KEY]"],
        ),
        (
            ["sh", "-c", "echo Usage; sleep 600"],
            [f"its timeout is {SHORT} s", "raise its", "Usage"],
        ),
        (["sh", "-c", "yes >&2"], ["did not answer in time"]),
        (["yes"], ["did not answer in time"]),
        (["yes", '{"id": 1, "method": "ping"}'], ["did not answer in time"]),
        (["cat", "/dev/zero"], ["more than 16 MiB"]),
    ],
)
def test_a_server_that_never_starts_gives_one_timely_line(connect, server, parts):
    # A server that only floods has nothing to do in time, and wastes a core until it is stopped.
    timeout = 1 if parts == ["did not answer in time"] else SHORT
    error = connect(server=server, timeout=timeout, turn=3600).error
    assert error.startswith("the MCP server s ")
    assert error.isprintable()
    assert [part for part in parts if part not in error] == []


@pytest.mark.parametrize(
    ("quirks", "parts"),
    [
        ("alien", ["1999-01-01", "use a release"]),
        ("endless_pages", ["more than 1000 pages"]),
        ("http locked", ["HTTP 401", "bad key [redacted MCP_TEST_KEY]", "headers_env"]),
    ],
)
def test_a_server_that_cannot_be_used_is_explained(connect, quirks, parts):
    error = connect(*quirks.split()).error
    assert [part for part in parts if part not in error] == []


def test_a_header_needs_its_variable(connect):
    assert "MCP_TEST_KEY is empty" in connect("http", key="").error


@pytest.mark.parametrize(("quirk", "names"), [("paged", "abc"), ("cursor_loop", "ab")])
def test_pages_are_followed(connect, quirk, names):
    assert list(connect(quirk).tools) == [f"s__{name}" for name in names]


@on_both_transports
def test_errors_are_results(connect, transport):
    client = connect(transport)
    assert client.call("fail") == ("failed", "no such city")
    assert client.call("rpc_error") == (
        "failed",
        "The MCP server s answered tools/call with error -32602: no such session.",
    )
    assert client.calls() == ["fail", "rpc_error"]


@on_both_transports
def test_ping_is_answered_and_other_requests_refused(connect, transport):
    assert connect(transport).call("ask") == ("succeeded", "[{}, -32601]")


@on_both_transports
def test_a_result_is_redacted_and_capped(connect, transport):
    end, text = connect(transport).call("leak")
    assert end == "succeeded"
    assert text.startswith("[redacted MCP_TEST_KEY]é")
    assert text.endswith("éthe end")
    assert len(text.encode()) < 33 * 1024


def test_noise_on_standard_output_is_passed_over(connect):
    assert connect().call("noisy") == ("succeeded", "a\ufffdb")


def test_a_flood_on_standard_error_is_drained(connect):
    client = connect()
    assert client.call("flood_stderr") == ("succeeded", "flooded")
    assert client.peak_mib() < 100


@on_both_transports
def test_an_endless_message_is_cut_off(connect, transport):
    client = connect(transport)
    end, text = client.call("endless")
    assert end == "unknown"
    assert "more than 16 MiB" in text
    assert client.peak_mib() < 200
    assert client.call("echo") == ("succeeded", "done")


def test_a_slow_call_is_cancelled_and_its_late_reply_ignored(connect):
    client = connect(timeout=SHORT)
    assert client.call("late") == (
        "unknown",
        f"The MCP server s did not answer in time (its timeout is {SHORT} s). {EFFECTS}",
    )
    assert client.call("echo", text="fresh") == ("succeeded", "fresh")
    [cancelled] = client.received("notifications/cancelled")
    assert cancelled["params"]["requestId"] == client.received("tools/call")[0]["id"]
    assert len(client.received("start")) == 1


@pytest.mark.parametrize(
    ("quirks", "tool", "sign"),
    [
        ("stdio", "late", "notifications/cancelled"),
        ("new", "late", "notifications/cancelled"),
        ("http", "hang", "notifications/cancelled"),
        ("new http", "hang", "hung up"),
    ],
)
def test_the_vigil_cancels_a_call(connect, quirks, tool, sign):
    client = connect(*quirks.split())
    client.send({"tool": tool, "arguments": {}})
    wait_for(client.calls, "the call")
    client.send(None)
    assert client.read() == ["abandoned", f"The MCP server s was interrupted. {EFFECTS}"]
    wait_for(lambda: client.received(sign), sign)


@on_both_transports
def test_the_end_of_the_turn_abandons_a_call(connect, transport):
    end, text = connect(transport, turn=SHORT).call("hang")
    assert end == "abandoned"
    assert text.endswith(f"the turn's time ran out. {EFFECTS}")


def test_a_call_that_kills_the_server_is_not_repeated(connect):
    client = connect()
    assert client.call("die") == (
        "unknown",
        f"The MCP server s exited with status 3. {EFFECTS}\nThe server printed:\nout of luck",
    )
    assert client.call("echo") == ("succeeded", "done")
    assert client.calls() == ["die", "echo"]


def test_a_server_that_died_between_calls_is_replaced_unnoticed(connect):
    client = connect()
    for _ in range(6):
        assert client.call("answer_and_die") == ("succeeded", "last words")
    assert len(client.calls()) == 6


def test_restarts_are_limited(connect):
    client = connect()
    assert [client.call("die")[0] for _ in range(4)] == ["unknown"] * 4
    end, text = client.call("echo")
    assert end == "failed"
    assert text.startswith("The MCP server s keeps failing, and is not started again after 3")
    assert len(client.received("start")) == 4


@pytest.mark.parametrize("size", [1, 2**22])
def test_a_server_that_stops_reading_is_replaced(connect, size):
    client = connect(timeout=SHORT)
    client.call("go_deaf")
    end, text = client.call("echo", text="x" * size)
    assert end == "failed"
    assert "did not read the request" in text
    assert text.endswith(NOT_RUN)
    assert not is_alive(client.received("start")[0]["pid"])
    assert client.call("echo", padding="x" * size) == ("succeeded", "done")


def test_closing_ends_a_server_that_ignores_the_end_of_its_input(connect):
    client = connect()
    client.call("go_deaf")
    client.close()
    assert not is_alive(client.received("start")[0]["pid"])


def test_a_request_for_input(connect):
    client = connect("new")
    assert client.call("state") == ("succeeded", "halfway")
    assert len({call["id"] for call in client.received("tools/call")}) == 2
    end, text = client.call("elicit")
    assert end == "failed"
    assert "input that troupe cannot give" in text
    assert client.call("state_forever")[0] == "unknown"
    assert client.calls().count("state_forever") == 16


@pytest.mark.parametrize("quirks", ["http", "http never_404"])
def test_a_lost_session_is_renewed_and_the_last_one_ended(connect, quirks):
    client = connect(*quirks.split())
    client.call("forget")
    assert client.call("echo") == ("succeeded", "done")
    client.close()
    [headers] = [entry["headers"] for entry in client.received("DELETE")]
    assert headers["Mcp-Session-Id"] == "2"
    assert headers["MCP-Protocol-Version"] == "2025-06-18"
    assert headers["X-Key"] == KEY


def test_a_stateless_request_is_mirrored_in_headers(connect):
    client = connect("new", "http")
    client.call("echo")
    [headers] = [entry["headers"] for entry in client.received("tools/call")]
    assert {name: value for name, value in headers.items() if name.lower().startswith("mcp")} == {
        "MCP-Protocol-Version": "2026-07-28",
        "Mcp-Method": "tools/call",
        "Mcp-Name": "echo",
    }


@pytest.mark.parametrize("style", ["old", "new"])
@pytest.mark.parametrize("tool", ["drop", "bad_gateway"])
def test_a_call_whose_response_is_lost_is_not_repeated(connect, style, tool):
    client = connect("http", style)
    end, text = client.call(tool)
    assert end == "unknown"
    assert text.endswith(EFFECTS)
    assert client.calls() == [tool]


def test_a_dropped_stream_is_resumed(connect):
    client = connect("http")
    assert client.call("resumable") == ("succeeded", "resumed")
    assert client.received("GET")[0]["headers"]["Last-Event-ID"] == "7"
    assert client.calls() == ["resumable"]


def is_listening(url):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", urlsplit(url).port)) == 0


def test_an_http_server_that_has_gone(connect):
    client = connect("http")
    assert client.call("die")[0] == "unknown"
    # A dying process may close its connection before its listener.
    wait_for(lambda: not is_listening(client.address), "the server to go")
    end, text = client.call("echo")
    assert end == "failed"
    assert text.endswith(f"could not be reached: Connection refused. {NOT_RUN}")
