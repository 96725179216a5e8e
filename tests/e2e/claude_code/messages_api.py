"""As much of the Messages API as the real Claude Code needs, on loopback."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

INPUT_TOKENS, CACHED_TOKENS, OUTPUT_TOKENS = 1000, 500, 100
HANG = object()


class Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def begin(self, status, content_type):
        self.send_response(status)
        self.send_header("Content-Type", content_type)
        self.end_headers()

    def event(self, kind, **fields):
        self.wfile.write(
            f"event: {kind}\ndata: {json.dumps({'type': kind, **fields})}\n\n".encode()
        )

    def refuse(self, status):
        self.begin(status, "application/json")
        error = {"type": "invalid_request_error", "message": "The mock says no."}
        self.wfile.write(json.dumps({"type": "error", "error": error}).encode())

    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        if self.path.partition("?")[0] != "/v1/messages":
            return self.refuse(404)
        api = self.server
        api.requests.append(request)
        number = len(api.requests)
        reply = api.script.pop(0) if api.script else "Done"
        if isinstance(reply, int):
            return self.refuse(reply)
        self.begin(200, "text/event-stream")
        usage = {"input_tokens": INPUT_TOKENS, "cache_read_input_tokens": CACHED_TOKENS}
        message = {"id": f"msg_{number}", "type": "message", "role": "assistant", "content": []}
        message |= {"model": request["model"], "usage": {**usage, "output_tokens": 1}}
        self.event("message_start", message=message)
        calls = reply if isinstance(reply, list) else []
        for index, (name, arguments) in enumerate(calls):
            block = {"type": "tool_use", "id": f"toolu_{number}_{index}", "name": name, "input": {}}
            delta = {"type": "input_json_delta", "partial_json": json.dumps(arguments)}
            self.event("content_block_start", index=index, content_block=block)
            self.event("content_block_delta", index=index, delta=delta)
            self.event("content_block_stop", index=index)
        if not calls:
            delta = {"type": "text_delta", "text": "Thinking" if reply is HANG else reply}
            self.event("content_block_start", index=0, content_block={"type": "text", "text": ""})
            self.event("content_block_delta", index=0, delta=delta)
            if reply is HANG:
                return api.closing.wait()
            self.event("content_block_stop", index=0)
        stop = {"stop_reason": "tool_use" if calls else "end_turn"}
        self.event("message_delta", delta=stop, usage={"output_tokens": OUTPUT_TOKENS})
        return self.event("message_stop")


class MessagesApi(ThreadingHTTPServer):
    """Each item of `script` answers one request: text, a list of (tool, arguments), an HTTP
    status, or HANG."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.script, self.requests = [], []
        self.closing = threading.Event()
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def __exit__(self, *_):
        self.closing.set()
        self.shutdown()
        self.server_close()
