"""Anthropic Messages."""

import re
from collections.abc import Iterator
from itertools import pairwise

from .exchange import Answer, Call, Event, HttpError, Json, Message, Refusal, Request, State, Tool
from .media import ANTHROPIC_TYPES, read_content
from .rules import check_fields, parts_of, require, text_of

NAME = "anthropic"
PING = b'event: ping\ndata: {"type": "ping"}\n\n'
# fmt: off
FIELDS = {
    "model", "max_tokens", "system", "messages", "tools", "tool_choice", "thinking",
    "output_config", "stream", "temperature", "top_p", "top_k", "stop_sequences", "metadata",
    "service_tier", "cache_control", "context_management",
}
ERROR_TYPES = {
    401: "authentication_error", 402: "billing_error", 403: "permission_error",
    404: "not_found_error", 413: "request_too_large", 429: "rate_limit_error",
    529: "overloaded_error",
}
# fmt: on
CACHE_MARKS_MAX = 4
OLD_VERSION, VERSION = "2023-06-01", "2026-10-21"
SAMPLING_FIELDS = {"temperature", "top_p", "top_k"}


def check_headers(headers: dict[str, str], key: str | None) -> None:
    is_bearer = headers.get("authorization") == f"Bearer {key}"
    if key is not None and headers.get("x-api-key") != key and not is_bearer:
        raise Refusal("key", "invalid x-api-key", 401)
    is_spoken = headers.get("anthropic-version") in (OLD_VERSION, VERSION)
    require(is_spoken, "version", "anthropic-version: not a valid version")


def overflow(tokens: int, limit: int) -> Refusal:
    return Refusal("context", f"prompt is too long: {tokens} tokens > {limit} maximum")


def error_body(error: HttpError) -> Json:
    usual = "api_error" if error.status >= 500 else "invalid_request_error"
    kind = error.code or ERROR_TYPES.get(error.status, usual)
    return {"type": "error", "error": {"type": kind, "message": error.message}}


def _text(blocks: list[Json]) -> str:
    for block in blocks:
        is_filled = text_of([block]).strip()
        require(is_filled, "empty_text", "text content blocks must contain non-whitespace text")
    return text_of(blocks)


def _read_user_block(block: Json) -> Message:
    is_result = block["type"] == "tool_result"
    content = block.get("content", "") if is_result else [block]
    if not isinstance(content, str):
        _text([part for part in content if part["type"] == "text"])
    message = read_content("tool" if is_result else "user", content, ANTHROPIC_TYPES)
    message.cache_mark = "cache_control" in block
    if is_result:
        message.call_id, message.is_error = block["tool_use_id"], block.get("is_error", False)
    return message


def _read_reply(blocks: list[Json]) -> Message:
    reply = Message("assistant", cache_mark=any("cache_control" in block for block in blocks))
    for block in blocks:
        if block["type"] == "tool_use":
            require(isinstance(block["input"], dict), "malformed", "input: not a dictionary")
            is_plain = re.fullmatch(r"[a-zA-Z0-9_-]+", block["id"])
            require(is_plain, "call_id", "tool_use.id: must match ^[a-zA-Z0-9_-]+$")
            reply.calls.append(Call(block["name"], block["input"], block["id"]))
        elif block["type"] in ("thinking", "redacted_thinking"):
            require(not reply.text and not reply.calls, "state_invalid", "thinking must come first")
            reply.states.append(State(block.get("signature", ""), block.get("thinking", "")))
        else:
            reply.text += _text([block])
    return reply


def _check_enums(schema: object) -> None:
    if isinstance(schema, dict):
        is_mixed = isinstance(schema.get("enum"), list) and isinstance(schema.get("type"), list)
        require(not is_mixed, "schema", "Invalid schema: Enum value does not match declared type")
        schema = list(schema.values())
    for inner in schema if isinstance(schema, list) else []:
        _check_enums(inner)


def read(request: Request) -> None:
    body = request.body
    is_old = request.headers["anthropic-version"] == OLD_VERSION
    check_fields(body, FIELDS if is_old else FIELDS - SAMPLING_FIELDS)
    request.max_tokens = body.get("max_tokens")
    system, tools = parts_of(body.get("system") or []), body.get("tools", [])
    request.system = _text(system)
    request.tools = [Tool(t["name"], t.get("description", ""), t["input_schema"]) for t in tools]
    request.schema = body.get("output_config", {}).get("format", {}).get("schema")
    _check_enums(request.schema)

    markable = [body, *system, *tools]
    request.preamble_cache_mark = any("cache_control" in part for part in system + tools)
    for item in body["messages"]:
        check_fields(item, {"role", "content"})
        blocks = parts_of(item["content"])
        require(blocks, "empty_text", "all messages must have non-empty content")
        markable += blocks
        if item["role"] == "user":
            request.messages += map(_read_user_block, blocks)
        else:
            require(item["role"] == "assistant", "malformed", f"Unexpected role {item['role']!r}")
            request.messages.append(_read_reply(blocks))
    if "cache_control" in body:
        request.messages[-1].cache_mark = True

    alternates = all(a["role"] != b["role"] for a, b in pairwise(body["messages"]))
    require(alternates, "role_order", "roles must alternate between user and assistant")
    marks = sum("cache_control" in part for part in markable)
    require(marks <= CACHE_MARKS_MAX, "cache_marks", f"Too many cache_control blocks: {marks}")


def state_binding(answer: Answer) -> str | None:
    return answer.reply.reasoning


def _event(name: str, characters: int = 0, **fields: object) -> Event:
    return Event(name, {"type": name, **fields}, characters)


def _blocks(answer: Answer) -> Iterator[tuple[Json, list[Json]]]:
    """Each block as it starts, with its deltas."""
    reply = answer.reply
    if answer.state:
        thought = {"type": "thinking_delta", "thinking": reply.reasoning}
        signature = {"type": "signature_delta", "signature": answer.state.token}
        yield {"type": "thinking", "thinking": "", "signature": ""}, [thought, signature]
    if reply.text:
        deltas = [{"type": "text_delta", "text": piece} for piece in answer.pieces(reply.text)]
        yield {"type": "text", "text": ""}, deltas
    for call in reply.calls:
        # A call with no arguments streams only the empty piece.
        pieces = ["", *answer.pieces("" if call.arguments == "{}" else str(call.arguments))]
        deltas = [{"type": "input_json_delta", "partial_json": piece} for piece in pieces]
        yield {"type": "tool_use", "id": call.id, "name": call.name, "input": {}}, deltas


def opening_events(answer: Answer) -> Iterator[Event]:
    request, usage = answer.request, answer.request.usage
    message: Json = {"id": f"msg_{request.number}", "type": "message", "role": "assistant"}
    message |= {"model": request.model, "content": [], "stop_reason": None}
    if answer.reply.usage:
        message["usage"] = {
            "input_tokens": usage.input - usage.cache_read - usage.cache_write,
            "cache_read_input_tokens": usage.cache_read,
            "cache_creation_input_tokens": usage.cache_write,
            "output_tokens": min(1, usage.output),
        }
    yield _event("message_start", message=message)
    for index, (block, deltas) in enumerate(_blocks(answer)):
        yield _event("content_block_start", index=index, content_block=block)
        for delta in deltas:
            characters = len(delta.get("text", delta.get("partial_json", "")))
            yield _event("content_block_delta", characters, index=index, delta=delta)
        yield _event("content_block_stop", index=index)


def closing_events(answer: Answer) -> Iterator[Event]:
    reply = answer.reply
    stop = reply.stop or ("tool_use" if reply.calls else "end_turn")
    fields: Json = {"delta": {"stop_reason": "max_tokens" if stop == "length" else stop}}
    if reply.usage:
        fields["usage"] = {"output_tokens": answer.request.usage.output}
    yield _event("message_delta", **fields)
    yield _event("message_stop")


def error_events(answer: Answer) -> Iterator[Event]:
    yield Event("error", error_body(answer.reply.error or HttpError(529, "Overloaded")))
