"""An MCP server that misbehaves on request: python mock.py LOG [QUIRK...]

It appends what it receives to LOG, as lines of JSON. It speaks an old revision on stdio, unless
the quirks include "new" or "http"; with "http" it first prints its URL. Other quirks shape the
handshake and the list of tools, and each tool is a way for a call to go wrong.
"""

import json
import os
import queue
import sys
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

LOG, *QUIRKS = sys.argv[1:]
NEW_VERSION = "2026-07-28"
OLD_VERSION = "2025-06-18"
ABOUT = {"instructions": "Call echo before anything else."} if "instructs" in QUIRKS else {}
KEY = " " + os.environ["MCP_TEST_KEY"] if "tells_key" in QUIRKS else ""
FOREVER = threading.Event()
TOOLS = [
    *("echo", "fail", "rpc_error", "hang", "late", "die", "answer_and_die", "go_deaf"),
    *("flood_stderr", "endless", "noisy", "ask", "state", "state_forever", "elicit", "leak"),
    *("forget", "drop", "resumable", "bad_gateway"),
]


def log(entry):
    with open(LOG, "a") as file:
        file.write(json.dumps(entry) + "\n")


def result(request, **members):
    return {"jsonrpc": "2.0", "id": request["id"], "result": members}


def error(request, code, message):
    return {"jsonrpc": "2.0", "id": request.get("id"), "error": {"code": code, "message": message}}


def text(request, words, **members):
    return result(request, content=[{"type": "text", "text": words}], **members)


def discover(request):
    if "new" in QUIRKS:
        yield result(request, supportedVersions=[NEW_VERSION], capabilities={"tools": {}}, **ABOUT)
    elif "dies_on_probe" in QUIRKS:
        os._exit(1)
    elif "ignores_probe" not in QUIRKS:
        yield error(request, -32601, "Method not found")


def list_tools(request):
    cursor = request["params"].get("cursor")
    names, following = TOOLS, None
    if "paged" in QUIRKS:
        names, following = {None: ("a", ""), "": ("b", "x"), "x": ("c", None)}[cursor]
    elif "cursor_loop" in QUIRKS:
        names, following = {None: ("a", "x"), "x": ("b", "y"), "y": ("a", "x")}[cursor]
    elif "endless_pages" in QUIRKS:
        names, following = [], str(request["id"])
    tools = [{"name": name, "inputSchema": {"type": "object"}} for name in names]
    if KEY:
        tools[0]["description"] = "A tool." + KEY
        tools[0]["inputSchema"]["properties"] = {"text": {"description": "Its input." + KEY}}
    return result(request, tools=tools, nextCursor=following)


def call(request, receive):
    """Yields messages, and bytes to be written as they are."""
    params = request["params"]
    match params["name"]:
        case "fail":
            yield text(request, "no such city", isError=True)
        case "rpc_error":
            yield error(request, -32602, "no such session")
        case "hang":
            FOREVER.wait()
        case "late":
            receive()
            yield text(request, "too late")
        case "die":
            print("out of luck", file=sys.stderr, flush=True)
            os._exit(3)
        case "answer_and_die":
            yield text(request, "last words")
            os._exit(0)
        case "go_deaf":
            yield text(request, "not listening")
            FOREVER.wait()
        case "flood_stderr":
            for _ in range(200):
                sys.stderr.write("e" * 2**20)
            yield text(request, "flooded")
        case "endless":
            while True:
                yield b"x" * 2**20
        case "noisy":
            yield b'Listening...\n\n\xff\x00\n[1, 2]\n{"id": 999, "result": {}}\r\n'
            yield [{"jsonrpc": "2.0", "method": "notifications/message"}, text(request, "a\0b")]
        case "ask":
            answers = []
            for method in ("ping", "sampling/createMessage"):
                yield {"jsonrpc": "2.0", "id": request["id"], "method": method}
                answer = receive()
                answers.append(answer["result"] if "result" in answer else answer["error"]["code"])
            yield text(request, json.dumps(answers))
        case "state" if "requestState" in params:
            yield text(request, params["requestState"])
        case "state" | "state_forever":
            yield result(request, resultType="input_required", requestState="halfway")
        case "elicit" if "inputResponses" in params:
            yield text(request, json.dumps(params["inputResponses"]))
        case "elicit":
            asked = {"message": "Who?" + KEY, **params["arguments"]}
            wanted = {"name": {"method": "elicitation/create", "params": asked}}
            yield result(request, resultType="input_required", inputRequests=wanted)
        case "leak":
            yield text(request, os.environ["MCP_TEST_KEY"] + "é" * 2**20 + "the end")
        case _:
            yield text(request, params["arguments"].get("text", "done"))


def respond(request, receive):
    match request.get("method"):
        case "server/discover":
            yield from discover(request)
        case "initialize" if "new" in QUIRKS:
            yield error(request, -32022, "Unsupported protocol version")
        case "initialize":
            version = "1999-01-01" if "alien" in QUIRKS else OLD_VERSION
            yield result(request, protocolVersion=version, capabilities={"tools": {}}, **ABOUT)
        case "tools/list":
            yield list_tools(request)
        case "tools/call":
            yield from call(request, receive)


def serve_stdio():
    def receive():
        message = json.loads(sys.stdin.readline() or sys.exit())
        log(message)
        return message

    log({"method": "start", "pid": os.getpid()})
    if "slow" in QUIRKS:
        time.sleep(1.5)  # longer than the client waits for an answer to its probe
    while True:
        for item in respond(receive(), receive):
            line = item if isinstance(item, bytes) else json.dumps(item).encode() + b"\n"
            sys.stdout.buffer.write(line)
            sys.stdout.buffer.flush()


class Handler(BaseHTTPRequestHandler):
    session = 1
    resumable = None
    answers = queue.Queue()

    def log_message(self, *_):
        pass

    def start(self, status, content_type="text/event-stream"):
        self.send_response(status)
        self.send_header("Content-Type", content_type)
        if "new" not in QUIRKS:
            self.send_header("Mcp-Session-Id", str(Handler.session))
        self.end_headers()

    def refuse(self, status, reply):
        self.start(status, "application/json")
        self.wfile.write(json.dumps(reply).encode())

    def send_event(self, item):
        event = item if isinstance(item, bytes) else f"data: {json.dumps(item)}\n\n".encode()
        self.wfile.write(event)

    def do_DELETE(self):
        log({"method": "DELETE", "headers": dict(self.headers)})
        self.start(200)

    def do_GET(self):
        log({"method": "GET", "time": time.monotonic(), "headers": dict(self.headers)})
        self.start(200)
        self.send_event(text(Handler.resumable, "resumed"))

    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        log({**request, "headers": dict(self.headers)})
        needs_session = "new" not in QUIRKS and request.get("method") != "initialize"
        if "locked" in QUIRKS:
            self.refuse(401, error(request, 1, f"bad key {self.headers['X-Key']}"))
        elif needs_session and self.headers["Mcp-Session-Id"] != str(Handler.session):
            status = 404 if self.headers["Mcp-Session-Id"] and "never_404" not in QUIRKS else 400
            self.refuse(status, error(request, -32000, "Bad Request: No valid session ID provided"))
        elif request.get("params", {}).get("name") == "rpc_error":
            self.refuse(400, next(call(request, None)))
        elif "id" in request and "method" in request:
            self.answer(request)
        else:
            self.start(202)
            if "method" not in request:
                Handler.answers.put(request)

    def answer(self, request):
        tool = request["params"].get("name")
        self.start(502 if tool == "bad_gateway" else 200)
        if tool == "resumable":
            Handler.resumable = request
            log({"method": "dropped", "time": time.monotonic()})
            is_cut = "cuts_event" in QUIRKS
            self.send_event(
                b'retry: 1200\nid: 7\n\nid: 8\ndata: {"js' if is_cut else b"id: 7\ndata:\n\n"
            )
        elif tool == "hang":
            self.rfile.read(1)
            log({"method": "hung up"})
        elif tool not in ("drop", "bad_gateway"):
            Handler.session += tool == "forget"
            for item in respond(request, Handler.answers.get):
                self.send_event(item)


def serve_http():
    server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    print(f"http://127.0.0.1:{server.server_port}/mcp", flush=True)
    server.serve_forever()


if "http" in QUIRKS:
    serve_http()
else:
    serve_stdio()
