"""OpenAI Chat Completions. Reasoning is streamed as DeepSeek does, and signed as Gemini does."""

from collections.abc import Iterator

from .exchange import Answer, Call, Event, HttpError, Json, Message, Refusal, Request, State, Tool
from .media import CHAT_TYPES, read_content
from .rules import check_arguments, check_fields, require

NAME = "openai-chat"
PING = b": keep-alive\n\n"
# fmt: off
FIELDS = {
    "model", "messages", "tools", "tool_choice", "parallel_tool_calls", "response_format",
    "max_tokens", "max_completion_tokens", "stream", "stream_options", "reasoning_effort",
    "temperature", "top_p", "stop", "seed", "frequency_penalty", "presence_penalty", "verbosity",
    "user", "metadata", "store", "service_tier", "prompt_cache_key",
}
MESSAGE_FIELDS = {
    "role", "content", "name", "refusal", "tool_calls", "tool_call_id", "reasoning_content",
}
# fmt: on
SERVER_ERROR = HttpError(500, "The server had an error.", "server_error")
NO_SIGNATURE = "skip_thought_signature_validator"


def check_headers(headers: dict[str, str], key: str | None) -> None:
    if key is not None and headers.get("authorization") != f"Bearer {key}":
        raise Refusal("key", "Incorrect API key provided.", 401, "invalid_api_key")


def overflow(tokens: int, limit: int) -> Refusal:
    message = f"This model's maximum context length is {limit} tokens, but you sent {tokens}."
    return Refusal("context", message, code="context_length_exceeded")


def error_body(error: HttpError) -> Json:
    kind = "server_error" if error.status >= 500 else "invalid_request_error"
    return {"error": {"message": error.message, "type": kind, "param": None, "code": error.code}}


def read_tool(function: Json) -> Tool:
    return Tool(function["name"], function.get("description", ""), function["parameters"])


def _read_message(item: Json) -> Message:
    check_fields(item, MESSAGE_FIELDS)
    require(item.get("tool_calls") != [], "empty_tool_calls", "tool_calls: empty array.")
    content = item.get("content")
    require(content is not None or item.get("tool_calls"), "empty_text", "content: got null.")
    message = read_content(item["role"], content or "", CHAT_TYPES)
    require(message.role == "user" or not message.media, "media", "Only a user may send media.")
    message.call_id = item.get("tool_call_id")
    message.reasoning = item.get("reasoning_content")
    for call in item.get("tool_calls") or []:
        function = call["function"]
        check_arguments(function["arguments"])
        message.calls.append(Call(function["name"], function["arguments"], call["id"]))
        if "extra_content" in call:
            signature = call["extra_content"]["google"]["thought_signature"]
            message.states += [State(signature)] if signature != NO_SIGNATURE else []
    return message


def read(request: Request) -> None:
    body = request.body
    check_fields(body, FIELDS | request.vendor_fields)
    request.max_tokens = body.get("max_completion_tokens", body.get("max_tokens"))
    request.tools = [read_tool(tool["function"]) for tool in body.get("tools", [])]
    if body.get("response_format", {}).get("type") == "json_schema":
        request.schema = body["response_format"]["json_schema"]["schema"]
    for message in map(_read_message, body["messages"]):
        if message.role in ("system", "developer"):
            require(not request.messages, "role_order", "A system message must come first.")
            request.system += message.text
        else:
            request.messages.append(message)


def state_binding(answer: Answer) -> str | None:
    """What is signed along with the state; None if this reply can carry none."""
    return "" if answer.reply.calls else None


def _usage(answer: Answer) -> Json:
    usage = answer.request.usage
    return {
        "prompt_tokens": usage.input,
        "completion_tokens": usage.output,
        "total_tokens": usage.input + usage.output,
        "prompt_tokens_details": {"cached_tokens": usage.cache_read},
        "completion_tokens_details": {"reasoning_tokens": usage.reasoning},
    }


def opening_events(answer: Answer) -> Iterator[Event]:
    reply = answer.reply
    yield _delta(answer, {"role": "assistant", "content": ""})
    if reply.reasoning:
        yield _delta(answer, {"reasoning_content": reply.reasoning})
    for piece in answer.pieces(reply.text):
        yield _delta(answer, {"refusal" if reply.stop == "refusal" else "content": piece}, piece)
    for index, call in enumerate(reply.calls):
        function = {"name": call.name, "arguments": ""}
        first: Json = {"index": index, "id": call.id, "type": "function", "function": function}
        if answer.state and index == 0:
            first["extra_content"] = {"google": {"thought_signature": answer.state.token}}
        yield _delta(answer, {"tool_calls": [first]})
        for piece in answer.pieces(str(call.arguments)):
            more = {"index": index, "function": {"arguments": piece}}
            yield _delta(answer, {"tool_calls": [more]}, piece)


def closing_events(answer: Answer) -> Iterator[Event]:
    reply = answer.reply
    stop = reply.stop or ("tool_calls" if reply.calls else "stop")
    choice = {"index": 0, "delta": {}, "finish_reason": "stop" if stop == "refusal" else stop}
    yield Event(None, _chunk(answer, [choice]))
    if reply.usage and (answer.request.body.get("stream_options") or {}).get("include_usage"):
        yield Event(None, _chunk(answer, []) | {"usage": _usage(answer)})
    yield Event(None, "[DONE]")


def error_events(answer: Answer) -> Iterator[Event]:
    yield Event(None, error_body(answer.reply.error or SERVER_ERROR))


def _chunk(answer: Answer, choices: list[Json]) -> Json:
    return {
        "id": f"chatcmpl-{answer.request.number}",
        "object": "chat.completion.chunk",
        "created": 1,
        "model": answer.request.model,
        "choices": choices,
    }


def _delta(answer: Answer, delta: Json, piece: str = "") -> Event:
    choice = {"index": 0, "delta": delta, "finish_reason": None}
    return Event(None, _chunk(answer, [choice]), len(piece))
