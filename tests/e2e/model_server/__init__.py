"""A strict, scriptable model server on 127.0.0.1, for tests.

It streams OpenAI's /v1/chat/completions and /v1/responses and Anthropic's /v1/messages.

    with ModelServer(["A draft.", Reply(calls=[Call("read_file", {"path": "a"})]), "Done."]) as s:
        ...  # give the client s.url (it ends in /v1) and s.key
        assert s.refusals == []
        assert s.requests[0].messages[-1].text == "the task"
        assert s.bill == nanousd_reported_by_the_client

The script is a list with one entry for each accepted request, or a function from the Request to
an entry, and `server.script` can be replaced at any time. The function is called for one request
at a time and must not block: hold a reply with a Gate. With no script, request N gets "Reply N."

    "text"                                       the same as Reply("text")
    Reply("text", calls=[Call("f", {"a": 1})])   Call("f", '{"a": ') sends those very characters
    Reply(calls=[...], reasoning="hmm")          with a signature or encrypted state to send back
    Reply("text", stop="length")                 or "refusal", or the API's own word
    Reply("text", commentary="Let me see.")      on Responses, two messages with their phases
    Reply("text", usage=False)                   billed, but no usage is reported
    Reply("Hello there", fault="drop", after=5)  "Hello", then the fault. The faults:
        "drop"   the connection closes             "error"  an error event inside the 200
        "end"    the body ends, with no last event "stall"  silence until the client hangs up
        "pings"  a stall with keep-alive pings
    Reply(fault="error", error=HttpError(...))   that error's code and message, inside the 200
    Reply("Hello there", gate=gate, after=5)     "Hello", and the rest once gate.open() is called
    HttpError(429, headers={"Retry-After": "1"}) in the API's error shape, or with body="<html>"

`after` counts characters of text and then of arguments. Without it a gate, "drop" or "stall" comes
before the first byte, and the other faults after the first event. With both, the gate comes first.

Waiting: server.wait_for_requests(n), gate.wait_for_arrivals(n), and for anything else
server.wait_until(lambda: server.requests[0].hung_up). Each fails the test after `timeout` seconds.

The log: `requests` has every Request, refused ones too, in a form that is the same for the three
APIs (see exchange.py). `active` and `peak_concurrency` count the requests being answered.

Refusals: a request that some real server would refuse gets that API's status and error body, uses
up no script entry, and adds a Refusal to `refusals`, whose `rule` is one of

    path, key, version, malformed, unknown_field, output_cap, tool_name, role_order,
    trailing_assistant, empty_text, empty_tool_calls, dangling_call, dangling_result, call_id,
    cache_marks, schema, context (past `context_tokens`), state_missing, state_invalid, state_moved

or, for what this server cannot answer: not_streamed, and script (it ran out, or it raised).
Reasoning state must come back unchanged, to the same API and model, with the calls that it came
with. Once the history before it has changed it may be left out, and for Anthropic it must be.
In chat, a call that came with reasoning_content always needs it. No call id may come twice.

With `server.silent_window` set it acts as Ollama: a longer prompt is counted as if it had been cut
to fit, and /api/ps tells the size.

The bill: `bill` and each request's `cost` are integer nano-dollars, at `prices` (3 and 15 USD for
a million tokens). A token is four bytes. A reply past the output cap is cut and stops for length.
A Reply is billed in full as its request arrives, whatever becomes of the stream; a refusal or an
HttpError is free. A repeated prefix of `cache_tokens_min` or more is read from a cache; Anthropic
needs cache_control for that, and charges for the write.

ModelServer(tls=True) serves HTTPS with the certificate in `ca_file`; key=None accepts any key.
"""

from .billing import Prices
from .exchange import Call, Gate, HttpError, Message, Refusal, Reply, Request, Tool, Usage
from .server import ModelServer

__all__ = [
    "Call",
    "Gate",
    "HttpError",
    "Message",
    "ModelServer",
    "Prices",
    "Refusal",
    "Reply",
    "Request",
    "Tool",
    "Usage",
]
