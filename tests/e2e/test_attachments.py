"""Images and PDFs, from a user's file or a tool's result to the provider and its bill."""

import contextlib
import json
import random
import sqlite3
import struct
import sys
import zlib

import pytest
from harness import APIS, ROOT, nanousd, needs_sandbox, of_type, sh
from model_server import Call, Reply
from network import network_fleet

pytestmark = pytest.mark.usefixtures("shown_as_sent")

SAMPLES = sorted((ROOT / "tests/fuzz/seeds/media").iterdir())


def png(width=40, height=30, noise=0):
    """One bit a pixel, so a huge picture is a small file. `noise` adds that many bytes."""

    def chunk(kind, body):
        checked = kind + body
        return struct.pack(">I", len(body)) + checked + struct.pack(">I", zlib.crc32(checked))

    return b"".join(
        [
            b"\x89PNG\r\n\x1a\n",
            chunk(b"IHDR", struct.pack(">IIBBBBB", width, height, 1, 0, 0, 0, 0)),
            chunk(b"noIs", random.Random(noise).randbytes(noise)),
            chunk(b"IDAT", zlib.compress(bytes((1 + (width + 7) // 8) * height))),
            chunk(b"IEND", b""),
        ]
    )


def pdf(words=10):
    """One page, whose text is compressed."""
    text = zlib.compress(b"BT (" + b"word " * words + b") Tj ET")
    bodies = [
        b"<</Type/Catalog/Pages 2 0 R>>",
        b"<</Type/Pages/Kids[3 0 R]/Count 1>>",
        b"<</Type/Page/Parent 2 0 R/MediaBox[0 0 612 792]/Contents 4 0 R>>",
        b"<</Filter/FlateDecode/Length %d>>\nstream\n%b\nendstream" % (len(text), text),
    ]
    file, table = b"%PDF-1.4\n", b"xref\n0 5\n0000000000 65535 f \n"
    for number, body in enumerate(bodies, 1):
        table += b"%010d 00000 n \n" % len(file)
        file += b"%d 0 obj\n%b\nendobj\n" % (number, body)
    return file + table + b"trailer\n<</Size 5/Root 1 0 R>>\nstartxref\n%d\n%%%%EOF\n" % len(file)


def sent(request):
    return [media.content for message in request.messages for media in message.media]


def flags(*paths):
    return [word for path in paths for word in ("--attach", path)]


def names(holder):
    return [attachment["name"] for attachment in holder["attachments"]]


def text_only_pipeline(troupe, agent=None):
    troupe.env["OPENAI_API_KEY"] = troupe.server.key
    document = {
        "providers": {"openai": {"base_url": troupe.server.url}},
        "agents": {"a": {"model": "openai/o3-mini", **(agent or {})}},
    }
    return troupe.write("text-only.json", json.dumps(document))


@pytest.mark.parametrize("api", APIS)
def test_every_format_reaches_every_agent_and_a_fork(troupe, server, api):
    notes = troupe.write("notes.txt", "Some notes")
    result = troupe.run(troupe.pipeline(["a", "b"], api=api), "Look", *flags(*SAMPLES, notes))
    troupe("fork", result["id"], "--from", "b")
    assert [sent(request) for request in server.requests] == [[p.read_bytes() for p in SAMPLES]] * 3
    assert any("Some notes" in message.text for message in server.requests[0].messages)
    started = troupe.events(result["id"])[0]
    assert names(result["conversation"][0]) == names(started) == [path.name for path in SAMPLES]
    images = [each for each in started["attachments"] if each["media_type"] != "application/pdf"]
    assert {(image["width"], image["height"]) for image in images} == {(40, 30)}
    assert "red.png (image/png, 40x30" in troupe("show", result["id"]).out


def test_a_conversation_keeps_each_prompts_own(troupe, server):
    first, second = troupe.write("1.png", png(1)), troupe.write("2.pdf", pdf())
    troupe("chat", troupe.pipeline(["a"]), *flags(first), stdin="One\nTwo\n")
    troupe("send", troupe.only_run(), "Three", *flags(second))
    prompts = [message for message in server.requests[2].messages if message.role == "user"]
    assert [[m.content for m in prompt.media] for prompt in prompts] == [[png(1)], [], [pdf()]]


@pytest.mark.parametrize(
    "api, reasoning", [*((api, "tools") for api in APIS), ("openai-chat", "schema")]
)
def test_read_file_returns_them(troupe, server, api, reasoning):
    troupe.write("a.png", png())
    troupe.write("cut.png", png()[:-9])
    troupe.write("b.pdf", pdf())
    paths = ["a.png", "cut.png", "b.pdf"]
    server.script = [Reply(calls=[Call("read_file", {"path": path}) for path in paths]), "Seen"]
    if reasoning == "schema":
        actions = [{"tool": "read_file", "arguments": {"path": path}} for path in paths]
        server.script = [
            json.dumps({"actions": actions, "completed": False}),
            json.dumps({"actions": [], "completed": True, "answer": "Seen"}),
        ]
    file = troupe.pipeline({"a": {"tools": ["read_file"], "reasoning": reasoning}}, api=api)
    results = of_type(troupe.events(troupe.run(file)["id"]), "tool_finished")
    results.sort(key=lambda result: result["action"])
    assert sent(server.requests[1]) == [png(), pdf()]
    assert (names(results[0]), names(results[2])) == (["a.png"], ["b.pdf"])
    assert "cut.png is a damaged PNG file" in results[1]["output"]


def test_a_file_with_a_key_in_it_is_not_stored(troupe, server):
    troupe.write("a.pdf", pdf() + server.key.encode())
    server.script = [Reply(calls=[Call("read_file", {"path": "a.pdf"})]), "Done"]
    troupe.run(troupe.pipeline({"a": {"tools": ["read_file"]}}))
    assert "a.pdf has a key in it" in server.requests[1].messages[-1].text
    assert not sent(server.requests[1])


MCP_SERVER = """
import base64, json, sys
def encoded(path):
    return base64.b64encode(open(path, "rb").read()).decode()
results = {
    "initialize": {"protocolVersion": "2025-11-25", "capabilities": {"tools": {}}},
    "tools/list": {"tools": [{"name": "shot", "inputSchema": {"type": "object"}}]},
    "tools/call": {"content": [
        {"type": "image", "mimeType": "image/jpeg", "data": encoded("a.png")},
        {"type": "resource", "resource": {"uri": "file:///b.pdf", "blob": encoded("b.pdf")}},
    ]},
}
for request in map(json.loads, sys.stdin):
    result = results.get(request["method"])
    answer = {"result": result} if result else {"error": {"code": -32601, "message": "no"}}
    if "id" in request:
        print(json.dumps({"jsonrpc": "2.0", "id": request["id"], **answer}), flush=True)
"""


def test_an_mcp_result_returns_them(troupe, server):
    troupe.write("a.png", png(noise=3 << 20))
    troupe.write("b.pdf", pdf())
    server.script = [Reply(calls=[Call("camera__shot")]), "Seen"]
    file = troupe.pipeline(
        {"a": {"tools": ["camera"], "allow": ["*"]}},
        api="anthropic",
        tools={"camera": {"mcp": {"command": [sys.executable, "-c", MCP_SERVER]}}},
    )
    (result,) = of_type(troupe.events(troupe.run(file)["id"]), "tool_finished")
    assert names(result) == ["part-1.png", "b.pdf"]
    assert sent(server.requests[1]) == [png(noise=3 << 20), pdf()]


@pytest.mark.parametrize("options", [{}, pytest.param({"sandbox": {}}, marks=needs_sandbox)])
def test_a_command_gets_a_folder_of_them(troupe, options):
    script = 'cd "$TROUPE_ATTACHMENTS"; pwd; ls; cat * | wc -c'
    files = flags(troupe.write("x/a.png", png(1)), troupe.write("y/a.png", png(2)))
    output = troupe.run(troupe.pipeline({"c": sh(script, **options)}), "x", *files)["output"]
    folder, *listing = output.split()
    assert listing == ["001-a.png", "002-a.png", str(len(png(1) + png(2)))]
    assert not (troupe.workspace / folder).exists()


def test_a_model_that_cannot_take_one_is_never_sent_it(troupe, server):
    image = troupe.write("a.png", png())
    file = text_only_pipeline(troupe, {"tools": ["read_file"]})
    refusal = "openai/o3-mini takes no images, so it cannot read a.png"
    for command in ("run", "send"):
        assert refusal in troupe(command, file, "Look", *flags(image), status=1).err
    assert not server.requests
    server.script = [Reply(calls=[Call("read_file", {"path": "a.png"})]), "I cannot"]
    troupe.run(file)
    assert refusal in server.requests[1].messages[-1].text and not sent(server.requests[1])


def test_bad_files_are_refused_before_any_call(troupe, server):
    flipped = bytearray(png())
    flipped[-20] ^= 1
    cases = {
        **{f"cut-{path.name}": (path.read_bytes()[:-8], "cut short") for path in SAMPLES},
        "flipped.png": (bytes(flipped), "a checksum in it is wrong"),
        "error-page.jpg": (b"<html>Not found</html>", "is not a PNG, JPEG, GIF, WebP or PDF"),
        "empty.png": (b"", "is not a PNG"),
        "sound.wav": (b"RIFF\xff\0\0\0WAVEfmt \0\0", "nor a PNG, JPEG, GIF, WebP or PDF"),
        "heavy.png": (png(noise=20 << 20), "limit of 20 MiB"),
        "heavy.pdf": (pdf() + bytes(48 << 20), "limit of 48 MiB"),
        "wide.png": (png(16385, 1), "16385x1 pixels, and the limit is 16384"),
        "wide-for-it.png": (png(8001, 1), "the Anthropic API's limit is 8000"),
        "heavy-for-it.png": (png(noise=8 << 20), "the Anthropic API's limit of 7.5 MiB"),
    }
    file = troupe.pipeline(["a"], api="anthropic")
    for name, (content, cause) in cases.items():
        command = troupe("run", file, "x", *flags(troupe.write(name, content)), status=None)
        assert command.returncode and name in command.err and cause in command.err, command.err
    many = flags(*[troupe.write("a.png", png())] * 101)
    assert "limit of 100 files" in troupe("run", file, "x", *many, status=2).err
    rows = [{"task": "x", "attach": "a.png"}, {"task": "x", "attach": ["flipped.png"]}]
    troupe.write("rows.jsonl", "\n".join(map(json.dumps, rows)))
    assert "rows.jsonl:2: flipped.png" in troupe("batch", file, "rows.jsonl", status=2).err
    assert not server.requests and not troupe("ps", "--all", "--json").json


def test_a_named_batch_redoes_a_row_whose_file_has_changed(troupe, server):
    rows = troupe.write("rows.jsonl", json.dumps({"task": "x", "attach": ["a.png"]}))
    for width in (1, 1, 2):
        troupe.write("a.png", png(width))
        troupe("batch", troupe.pipeline(["a"]), rows, "--name", "n")
    assert [sent(request) for request in server.requests] == [[png(1)], [png(2)]]


def priced(troupe, model, api):
    price = {"input": 3, "output": 15, "cached_input": 0.3, "cache_write": 3.75}
    agents = {"a": {"max_tokens": 16}}
    return troupe.pipeline(agents, api=api, model=f"lab/{model}", prices={f"lab/{model}": price})


@pytest.mark.parametrize(
    "model, api",
    [("claude-x", "anthropic"), ("gpt-6", "openai-responses"), ("unknown", "openai-chat")],
)
def test_small_files_that_count_as_much_stay_within_their_holds(troupe, server, model, api):
    for name, content in {"a.png": png(8000, 3000), "a.pdf": pdf(600_000)}.items():
        attach = flags(troupe.write(name, content))
        result = troupe.run(priced(troupe, model, api), "x", *attach)
        (hold,) = of_type(troupe.events(result["id"]), "call_reserved")
        request = server.requests[-1]
        assert request.usage.input > max(2900, len(content) / 2)
        assert hold["reserved_nanousd"] >= request.cost == nanousd(result["cost_usd"])


@pytest.mark.parametrize("api", APIS)
def test_the_bill_for_a_batch_never_passes_its_ceiling(troupe, server, api):
    rows = []
    for n in range(24):
        troupe.write(f"{n}.png", png(3000 + n, 3000))
        rows.append(json.dumps({"task": "x", "attach": f"{n}.png"}))
    file = priced(troupe, "claude-x", api)
    troupe.write("rows.jsonl", "\n".join(rows))
    results = troupe("batch", file, "rows.jsonl", "--budget", 0.1, "--jobs", 12, status=None).lines
    assert nanousd(0.07) < server.bill <= nanousd(0.1)
    assert sum(nanousd(result["cost_usd"]) for result in results) == server.bill


def test_an_image_for_100_runs_on_a_fleet_is_stored_once_and_goes_with_the_last(tmp_path):
    image = png(noise=5_000_000)
    with network_fleet(tmp_path) as fleet:
        client, server = fleet.client, fleet.server

        def stored():
            """The bytes of every blob but the pipeline's, which is small."""
            with contextlib.closing(sqlite3.connect(fleet.main.home / "journal.db")) as journal:
                sizes = journal.execute("SELECT total(length(body)) FROM chunks GROUP BY hash")
                return sum(size for (size,) in sizes if size > 10_000)

        def answer(request):
            is_same = sent(request) == [image]
            request.raw, request.body, request.messages = b"", {}, []
            return str(is_same)

        server.script = answer
        fleet.worker("far")
        client.write("a.png", image)
        client.write("rows.jsonl", (json.dumps({"task": "x", "attach": "a.png"}) + "\n") * 99)
        file = client.pipeline(["a"])
        outputs = [row["output"] for row in client("batch", file, "rows.jsonl", "--jobs", 3).lines]
        last = client("send", file, "x", *flags("a.png"), "--json").json
        assert [*outputs, last["output"]] == ["True"] * 100
        assert stored() == len(image)
        assert (fleet.main.home / "journal.db").stat().st_size < 1.5 * len(image)
        assert client("prune", "--older-than", "0s", "--json").json["runs"] == 99
        assert stored() == len(image)
        client("close", last["id"])
        assert client("prune", "--older-than", "0s", "--json").json["runs"] == 1
        assert stored() == 0


@pytest.mark.parametrize(
    ("name", "content", "advice"),
    [("a.pdf", pdf(), "a PDF may fill"), ("a.txt", "word " * 20_000, "send less")],
    ids=["pdf", "text"],
)
def test_a_budget_too_small_for_the_input_does_not_blame_max_tokens(
    troupe, server, name, content, advice
):
    troupe.write(name, content)
    file = troupe.pipeline(["reader"])
    stopped = troupe("run", file, "Read it", "--attach", name, "--budget", 0.2, status=3)
    assert advice in stopped.err and "max_tokens" not in stopped.err
    assert server.requests == []
