"""Published pipelines as MCP tools, called by the official clients for Python and Node."""

import contextlib
import json

import anyio
import httpx2
import pytest
from gateway import run_in_node, serve
from harness import PROGRAM, sh, wait_for
from jsonschema import Draft202012Validator
from mcp import Client, MCPError, StdioServerParameters
from mcp.client.streamable_http import streamable_http_client

VERDICT = {"type": "object", "properties": {"ok": {"type": "boolean"}}, "required": ["ok"]}


@pytest.fixture
def files(troupe):
    return [
        troupe.pipeline(
            {"writer": {}, "judge": sh("echo '{\"ok\": true}'", output_schema=VERDICT)},
            file="post.json",
            description="Writes a post",
            inputs={"topic": {"type": "string"}},
            task="Write on ${{ inputs.topic }}.",
        ),
        troupe.pipeline({"echo": sh("cat")}, file="gated.json", approve=["echo"]),
        troupe.pipeline(["a"], file="poor.json", budget={"max_usd": 0.000001}),
    ]


def statuses(troupe, name):
    return sorted(r["status"] for r in troupe("ps", "--all", "--json").json if r["name"] == name)


async def use_the_tools(troupe, client):
    tools = {tool.name: tool for tool in (await client.list_tools()).tools}
    assert tools["post"].description == "Writes a post"
    assert tools["post"].input_schema["properties"] == {"topic": {"type": "string"}}
    assert tools["gated"].input_schema["required"] == ["task"]
    result = await client.call_tool("post", {"topic": "tides"})
    assert (result.is_error, result.structured_content) == (False, {"ok": True})
    assert json.loads(result.content[0].text) == {"ok": True}

    for name, arguments, words in [
        ("post", {"topic": 1}, "topic"),
        ("poor", {"task": "t"}, "budget"),
    ]:
        failed = await client.call_tool(name, arguments)
        assert failed.is_error and words in failed.content[0].text
    with pytest.raises(MCPError, match="no tool"):
        await client.call_tool("nothing", {})

    notes = []

    async def approve(progress, _total, message):
        notes.append(progress)
        if "approval" in message and troupe("approvals", "--json").json:
            troupe("approve", message[-16:])

    approved = await client.call_tool("gated", {"task": "Hello"}, progress_callback=approve)
    assert approved.content[0].text == "Hello"
    assert len(notes) >= 3 and notes == sorted(set(notes))

    with anyio.CancelScope() as scope:

        async def cancel(_progress, _total, message):
            if "approval" in message:
                scope.cancel()

        await client.call_tool("gated", {"task": "Hello"}, progress_callback=cancel)
    await anyio.to_thread.run_sync(
        wait_for, lambda: statuses(troupe, "gated") == ["cancelled", "done"]
    )
    assert statuses(troupe, "post") == ["done"]


@pytest.mark.parametrize("mode, revision", [("auto", "2026-07-28"), ("legacy", "2025-11-25")])
@pytest.mark.parametrize("transport", ["http", "stdio"])
def test_the_python_client(troupe, server, files, transport, mode, revision):
    async def main():
        async with contextlib.AsyncExitStack() as stack:
            if transport == "http":
                web = stack.enter_context(serve(troupe, *files))
                headers = {"Authorization": f"Bearer {web.token('app', 'caller')}"}
                http = httpx2.AsyncClient(headers=headers, timeout=60, trust_env=False)
                await stack.enter_async_context(http)
                target = streamable_http_client(f"{web.url}/mcp", http_client=http)
            else:
                target = StdioServerParameters(
                    command=str(PROGRAM),
                    args=["mcp", *map(str, files)],
                    env=troupe.env,
                    cwd=troupe.workspace,
                )
            client = await stack.enter_async_context(Client(target, mode=mode))
            assert client.protocol_version == revision
            await use_the_tools(troupe, client)

    anyio.run(main)
    assert [request.messages[-1].text for request in server.requests] == ["Write on tides."]


@pytest.mark.parametrize("transport", ["http", "stdio"])
def test_the_node_client(troupe, files, transport):
    if transport == "http":
        with serve(troupe, *files) as web:
            said = run_in_node(
                troupe, "mcp.cjs", "http", f"{web.url}/mcp", web.token("a", "caller")
            )
    else:
        said = run_in_node(troupe, "mcp.cjs", "stdio", PROGRAM, "mcp", *files)
    assert said["tools"] == ["post", "gated", "poor"]
    assert (
        said["whole"]["structuredContent"] == said["streamed"]["structuredContent"] == {"ok": True}
    )
    assert "echo is working" in said["progress"]
    assert statuses(troupe, "gated") == ["cancelled"]


def request(number, method, **params):
    return {"jsonrpc": "2.0", "id": number, "method": method, "params": params}


def test_only_the_client_that_made_a_call_can_cancel_it(troupe, files):
    cancel = {"jsonrpc": "2.0", "method": "notifications/cancelled", "params": {"requestId": 1}}
    with serve(troupe, *files) as web:
        mine, theirs = web.token("mine", "caller"), web.token("theirs", "caller")
        call = request(1, "tools/call", name="gated", arguments={"task": "t"})
        session = {"Mcp-Session-Id": "one"}
        response = web.request("POST", "/mcp", call, token=mine, headers=session, via=web.connect())
        (pending,) = web.wait(troupe.only_run(), "waiting")["pending"]
        web.post("/mcp", cancel, token=theirs, headers=session, status=202)
        web.post("/mcp", cancel, token=mine, headers={"Mcp-Session-Id": "two"}, status=202)
        web.post(f"/api/approvals/{pending['id']}", {"verdict": "approve"})
        assert b'"isError":false' in response.read()


def test_a_request_that_is_sent_again_in_its_session_pays_once(troupe, server):
    with serve(troupe, troupe.pipeline(["a"])) as web:

        def reply(number, session):
            call = request(number, "tools/call", name="p", arguments={"task": "t"})
            headers = {"Mcp-Session-Id": session} if session else {}
            stream = web.request("POST", "/mcp", call, headers=headers, via=web.connect())
            answer = json.loads(stream.read().rpartition(b"data: ")[2])
            return answer["result"]["content"][0]["text"]

        calls = [(1, "one"), (1, "one"), (2, "one"), (1, "two"), (1, None), (1, None)]
        assert [reply(*call) for call in calls] == [f"Reply {n}." for n in (1, 1, 2, 3, 4, 5)]


def test_standard_input_survives_bad_lines_and_its_end_cancels_the_calls(troupe, files):
    process = troupe.start("mcp", *files)

    def say(line):
        process.stdin.write((line if isinstance(line, str) else json.dumps(line)) + "\n")
        process.stdin.flush()
        return json.loads(process.stdout.readline())

    future = {"io.modelcontextprotocol/protocolVersion": "2099-01-01"}
    for line, code in [
        ("\n{nonsense", -32700),
        ("[]", -32600),
        ({"jsonrpc": "2.0", "id": [], "method": "ping"}, -32600),
        (request(1, "resources/list"), -32601),
        (request(2, "tools/list", _meta=future), -32022),
    ]:
        assert say(line)["error"]["code"] == code
    assert say(request(3, "tools/call", name="gated", arguments=[]))["result"]["isError"]
    call = request(
        4, "tools/call", name="gated", arguments={"task": "t"}, _meta={"progressToken": 1}
    )
    note = say(call)
    while "approval" not in note["params"]["message"]:
        note = json.loads(process.stdout.readline())
    # With no further event, progress still comes, so that a client does not give up.
    assert json.loads(process.stdout.readline())["params"]["message"] == note["params"]["message"]
    process.finish()
    assert statuses(troupe, "gated") == ["cancelled"]


def test_an_input_keeps_its_own_references(troupe):
    names = {"type": "array", "items": {"$ref": "#/$defs/n"}, "$defs": {"n": {"type": "string"}}}
    with serve(troupe, troupe.pipeline({"echo": sh("cat")}, inputs={"names": names})) as web:
        (tool,) = web.post("/mcp", request(1, "tools/list"))["result"]["tools"]
    validator = Draft202012Validator(tool["inputSchema"])
    assert validator.is_valid({"names": ["a"]}) and not validator.is_valid({"names": [1]})
