"""Speaks Claude Code's duplex protocol, with its traps.

If a prompt's last line is a JSON list, each item is a step: a method of Child and its arguments.
Anything else gets "Reply N". What it is told goes to child.log, in the working directory.
"""

import json
import os
import queue
import subprocess
import sys
import threading
import time
import uuid
from pathlib import Path

CALL_USD = 0.0045
FLAGS = dict(word.partition("=")[::2] for word in sys.argv[1:])


class TurnEnded(Exception):
    pass


def log(**fields):
    with open("child.log", "a") as file:
        file.write(json.dumps({"pid": os.getpid(), **fields}) + "\n")


def emit(kind, **fields):
    print(json.dumps({"type": kind, **fields}), flush=True)


class Child:
    def __init__(self):
        self.session = FLAGS.get("--resume", str(uuid.uuid4()))
        self.saved = Path(f"session-{self.session}")
        if "--resume" in FLAGS and not self.saved.exists():
            lost = {"startup_failure_reason": "resume_target_not_found", "total_cost_usd": 0}
            emit("result", subtype="error_during_execution", is_error=True, **lost)
            sys.exit(1)
        self.saved.touch()
        self.earlier_usd = float(self.saved.read_text() or 0)
        self.calls = self.reported_calls = self.turns = 0
        self.inbox = queue.Queue()
        threading.Thread(target=self.listen, daemon=True).start()

    def listen(self):
        with open(0, closefd=False) as lines:
            for line in lines:
                log(heard=json.loads(line))
                self.inbox.put(json.loads(line))
        self.inbox.put(None)

    @property
    def total_usd(self):
        return self.earlier_usd + self.calls * CALL_USD

    def end(self, subtype="success", is_error=False, **fields):
        calls, self.reported_calls = self.calls - self.reported_calls, self.calls
        tokens = {"inputTokens": 10, "cacheReadInputTokens": 20, "cacheCreationInputTokens": 30}
        own = {name: count * calls for name, count in {**tokens, "outputTokens": 5}.items()}
        if "--old" not in FLAGS:
            fields["model_usage_since_last_result"] = {"m": {**own, "costUSD": calls * CALL_USD}}
        emit("result", subtype=subtype, is_error=is_error, total_cost_usd=self.total_usd, **fields)
        raise TurnEnded

    def call_model(self):
        self.calls += 1
        if self.calls * CALL_USD >= float(FLAGS.get("--max-budget-usd", "inf")):
            self.end("error_max_budget_usd", True, errors=["Reached maximum budget"])

    def receive(self, withdraw=(), until=None):
        while not (until and os.path.exists(until)):
            try:
                line = self.inbox.get(timeout=0.01)
            except queue.Empty:
                continue
            if line["type"] != "control_request":
                return line["response"]
            for request in withdraw:
                emit("control_cancel_request", request_id=request)
            self.end("error_during_execution", True)
        return None

    def stream(self, *pieces):
        events = [{"content_block": {"type": "text"}}]
        for event in events + [{"delta": {"type": "text_delta", "text": p}} for p in pieces]:
            emit("stream_event", event=event, parent_tool_use_id=None)

    def say(self, text):
        self.stream(text)
        self.end(result=text, stop_reason="end_turn")

    def write_call(self, tool, arguments):
        call = f"toolu_{uuid.uuid4().hex}"
        block = {"type": "tool_use", "id": call, "name": tool, "input": arguments}
        emit("assistant", message={"content": [block]})
        return call

    def give_result(self, call, content, is_error=False):
        block = {"type": "tool_result", "tool_use_id": call, "content": content}
        emit("user", message={"content": [{**block, "is_error": is_error}]})

    def request(self, tool, arguments):
        call = self.write_call(tool, arguments)
        request = {"subtype": "can_use_tool", "tool_name": tool, "input": arguments}
        emit("control_request", request_id=f"r-{call}", request={**request, "tool_use_id": call})
        return call

    def unasked(self, tool, arguments, output, times=1):
        self.give_result(self.write_call(tool, arguments), output * times)

    def ask(self, *calls):
        """All at once. It logs the arguments that an allowed call ran with."""
        waiting = [f"r-{self.request(*call)}" for call in calls]
        while waiting:
            response = self.receive(withdraw=waiting)
            request, answer = waiting.pop(0), response["response"]
            assert response["request_id"] == request
            if answer["behavior"] == "allow":
                log(ran=answer["updatedInput"])
                self.give_result(request[2:], [{"type": "text", "text": "It ran."}])
            else:
                self.give_result(request[2:], answer["message"], True)

    def ask_and_withdraw(self, call, until):
        call = self.request(*call)
        assert self.receive(until=until) is None
        emit("control_cancel_request", request_id=f"r-{call}")
        self.give_result(call, "Cancelled", True)

    def ask_something_new(self):
        emit("control_request", request_id="new", request={"subtype": "elicitation"})
        assert self.receive()["subtype"] == "error"

    def wait(self, until="never"):
        Path("waiting").touch()
        self.receive(until=until)

    def go_deaf(self):
        log(descendant=subprocess.Popen(["sleep", "600"], start_new_session=True).pid)
        Path("waiting").touch()
        time.sleep(600)

    def print(self, text, times=1):
        print(text * times, flush=True)

    def leak(self):
        key = os.environ["MY_TOKEN"]
        self.stream(key[:5], key[5:], ".")
        self.wait("go")
        self.unasked("Read", {"path": key}, key)
        self.ask(["Bash", {"command": key}])
        self.say(key)

    def die(self, complaint):
        print(complaint, file=sys.stderr, flush=True)
        os._exit(7)

    def take_turn(self, steps):
        emit("system", subtype="init", session_id=self.session)
        self.turns += 1
        try:
            self.call_model()
            for name, *arguments in steps:
                getattr(self, name)(*arguments)
            self.say(f"Reply {self.turns}")
        except TurnEnded:
            pass

    def fail(self, text):
        self.end("success", True, result=text)

    def stop_for(self, reason):
        self.end(result="Half a rep", stop_reason=reason)

    def speak_later(self, until):
        """Takes a turn that nobody asked for, as it does when a background task ends."""

        def later():
            while not os.path.exists(until):
                time.sleep(0.01)
            self.take_turn([["say", "Unasked"]])
            Path("spoke").touch()

        threading.Thread(target=later, daemon=True).start()

    def serve(self):
        while line := self.inbox.get():
            if line["type"] == "user":
                last = line["message"]["content"].rpartition("\n")[2]
                self.take_turn(json.loads(last) if last.startswith("[[") else [])
        self.saved.write_text(str(self.total_usd))


log(arguments=sys.argv[1:])
Child().serve()
