"""OpenAI Responses, with nothing stored between requests."""

from collections.abc import Iterator

from . import api_chat
from .exchange import Answer, Call, Event, Json, Message, Request, State
from .media import RESPONSES_TYPES, read_content
from .rules import check_arguments, check_fields, require, text_of

NAME = "openai-responses"
PING = api_chat.PING
# fmt: off
FIELDS = {
    "model", "instructions", "input", "tools", "tool_choice", "parallel_tool_calls", "text",
    "max_output_tokens", "reasoning", "store", "include", "stream", "temperature", "top_p",
    "truncation", "user", "metadata", "service_tier", "prompt_cache_key",
}
# fmt: on
CALL_ID_LENGTH_MAX = 64
PHASES = (None, "commentary", "final_answer")

check_headers = api_chat.check_headers
overflow = api_chat.overflow
error_body = api_chat.error_body


def _read_item(request: Request, item: Json) -> None:
    kind, role, messages = item.get("type", "message"), item.get("role"), request.messages
    if kind == "function_call_output":
        messages.append(read_content("tool", item["output"], RESPONSES_TYPES))
        messages[-1].call_id = item["call_id"]
    elif kind == "message" and role in ("system", "developer"):
        request.system += text_of(item["content"], "input_text")
    elif kind == "message" and role != "assistant":
        messages.append(read_content(item["role"], item["content"], RESPONSES_TYPES))
    else:
        # One reply is a run of items.
        if not messages or messages[-1].role != "assistant":
            messages.append(Message("assistant"))
        _read_reply_item(messages[-1], kind, item)


def _read_reply_item(reply: Message, kind: str, item: Json) -> None:
    if kind == "message":
        reply.text += text_of(item["content"], "output_text")
        reply.phases.append(item.get("phase"))
        require(item.get("phase") in PHASES, "malformed", "phase: not a known value.")
    elif kind == "function_call":
        check_arguments(item["arguments"])
        require(len(item["call_id"]) <= CALL_ID_LENGTH_MAX, "call_id", "call_id: string too long.")
        reply.calls.append(Call(item["name"], item["arguments"], item["call_id"]))
    else:
        require(kind == "reasoning", "malformed", f"Unknown item type {kind!r}.")
        require("summary" in item, "malformed", "Missing required parameter: summary.")
        reply.states.append(State(item.get("encrypted_content") or "", item["id"]))


def read(request: Request) -> None:
    body = request.body
    check_fields(body, FIELDS)
    request.max_tokens = body.get("max_output_tokens")
    request.system = body.get("instructions") or ""
    request.tools = [api_chat.read_tool(tool) for tool in body.get("tools", [])]
    request.schema = body.get("text", {}).get("format", {}).get("schema")
    items = body["input"]
    items = [{"role": "user", "content": items}] if isinstance(items, str) else items
    ids = [item["id"] for item in items if "id" in item]
    require(len(set(ids)) == len(ids), "call_id", "Duplicate item found.")
    for item, following in zip(items, [*items[1:], {}], strict=False):
        require(
            item.get("type") != "reasoning"
            or following.get("type") == "function_call"
            or following.get("role") == "assistant",
            "state_invalid",
            "A reasoning item was provided without its required following item.",
        )
        _read_item(request, item)


def state_binding(answer: Answer) -> str | None:
    is_wanted = "reasoning.encrypted_content" in answer.request.body.get("include", [])
    return f"rs_{answer.request.number}" if is_wanted else None


def _message(item_id: str, text: str) -> Json:
    part = {"type": "output_text", "text": text, "annotations": []}
    message = {"type": "message", "id": item_id, "role": "assistant", "status": "completed"}
    return message | {"content": [part]}


def _items(answer: Answer) -> list[Json]:
    reply, number = answer.reply, answer.request.number
    items: list[Json] = []
    if reply.reasoning is not None:
        summary = [{"type": "summary_text", "text": reply.reasoning}] if reply.reasoning else []
        items.append({"type": "reasoning", "id": f"rs_{number}", "summary": summary})
        if answer.state:
            items[-1]["encrypted_content"] = answer.state.token
    if reply.commentary:
        items.append(_message(f"msg_{number}_c", reply.commentary) | {"phase": "commentary"})
    if reply.text:
        items.append(_message(f"msg_{number}", reply.text))
        if reply.stop == "refusal":
            items[-1]["content"] = [{"type": "refusal", "refusal": reply.text}]
        if reply.commentary is not None:
            items[-1]["phase"] = "final_answer"
    for call in reply.calls:
        items.append({"type": "function_call", "id": f"fc_{call.id}", "status": "completed"})
        items[-1] |= {"call_id": call.id, "name": call.name, "arguments": call.arguments}
    return items


def _event(kind: str, **fields: object) -> Event:
    name = f"response.{kind}"
    return Event(name, {"type": name, **fields}, len(str(fields.get("delta", ""))))


def _response(answer: Answer, kind: str, status: str, **fields: object) -> Event:
    request = answer.request
    response = {"id": f"resp_{request.number}", "object": "response", "model": request.model}
    return _event(kind, response=response | {"status": status, "output": [], **fields})


def _item_events(answer: Answer, index: int, item: Json) -> Iterator[Event]:
    place: Json = {"item_id": item["id"], "output_index": index}
    if item["type"] == "reasoning":
        added = {"type": "reasoning", "id": item["id"], "summary": []}
        yield _event("output_item.added", output_index=index, item=added)
        for part in item["summary"]:
            thought = _event("reasoning_summary_text.delta", **place, delta=part["text"])
            yield thought._replace(characters=0)
    elif item["type"] == "message":
        yield _event("output_item.added", output_index=index, item=item | {"content": []})
        part = item["content"][0]
        field = "refusal" if part["type"] == "refusal" else "text"
        place["content_index"] = 0
        yield _event("content_part.added", **place, part=part | {field: ""})
        for piece in answer.pieces(part[field]):
            yield _event(f"{part['type']}.delta", **place, delta=piece)
        yield _event(f"{part['type']}.done", **place, **{field: part[field]})
        yield _event("content_part.done", **place, part=part)
    else:
        yield _event("output_item.added", output_index=index, item=item | {"arguments": ""})
        for piece in answer.pieces(item["arguments"]):
            yield _event("function_call_arguments.delta", **place, delta=piece)
        yield _event("function_call_arguments.done", **place, arguments=item["arguments"])
    yield _event("output_item.done", output_index=index, item=item)


def opening_events(answer: Answer) -> Iterator[Event]:
    yield _response(answer, "created", "in_progress")
    for index, item in enumerate(_items(answer)):
        yield from _item_events(answer, index, item)


def closing_events(answer: Answer) -> Iterator[Event]:
    usage, stop = answer.request.usage, answer.reply.stop
    fields: Json = {"output": _items(answer), "usage": None}
    if answer.reply.usage:
        fields["usage"] = {
            "input_tokens": usage.input,
            "output_tokens": usage.output,
            "total_tokens": usage.input + usage.output,
            "input_tokens_details": {"cached_tokens": usage.cache_read},
            "output_tokens_details": {"reasoning_tokens": usage.reasoning},
        }
    status = "completed" if stop in (None, "refusal") else "incomplete"
    if status == "incomplete":
        fields["incomplete_details"] = {"reason": "max_output_tokens" if stop == "length" else stop}
    yield _response(answer, status, status, **fields)


def error_events(answer: Answer) -> Iterator[Event]:
    reported = answer.reply.error or api_chat.SERVER_ERROR
    error = {"code": reported.code, "message": reported.message}
    yield Event("error", {"type": "error", "error": error})
    yield _response(answer, "failed", "failed", error=error)
