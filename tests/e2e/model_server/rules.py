"""What all three APIs demand of a request. Where real servers differ, the strictest wins."""

import base64
import json
import os
import re
from collections.abc import Set
from typing import Any, NamedTuple

from .billing import Prefix
from .exchange import Json, Message, Refusal, Reply, Request, State


def require(condition: object, rule: str, message: str) -> None:
    if not condition:
        raise Refusal(rule, message)


def check_fields(item: Json, known: Set[str]) -> None:
    unknown = sorted(item.keys() - known)
    require(not unknown, "unknown_field", f"Unknown parameter: {unknown}.")


def check_arguments(text: Any) -> None:
    """vLLM and Ollama parse the arguments of earlier calls."""
    require(isinstance(text, str), "malformed", "arguments: not a string.")
    require(isinstance(json.loads(text), dict), "malformed", "arguments: not an object.")


def parts_of(content: Any, text_type: str = "text") -> list[Json]:
    """Content is a string, or a list of typed parts."""
    return [{"type": text_type, "text": content}] if isinstance(content, str) else list(content)


def text_of(content: Any, text_type: str = "text") -> str:
    parts = parts_of(content, text_type)
    for part in parts:
        require(part["type"] == text_type, "malformed", f"Expected a part of type {text_type}.")
    return "".join(part["text"] for part in parts)


def check_request(request: Request) -> None:
    require(request.model, "malformed", "model: Field required")
    require(request.body.get("stream") is True, "not_streamed", "This server only streams.")
    cap = request.max_tokens
    require(type(cap) is int and cap > 0, "output_cap", "A positive output cap is required.")
    names = [tool.name for tool in request.tools]
    require(len(set(names)) == len(names), "tool_name", "Tool names must be unique.")
    for name in names + [call.name for message in request.messages for call in message.calls]:
        is_valid = re.fullmatch(r"[a-zA-Z0-9_-]{1,64}", name)
        require(is_valid, "tool_name", f"Tool name {name!r} must match ^[a-zA-Z0-9_-]{{1,64}}$.")

    require(request.messages, "malformed", "At least one message is required.")
    for message in request.messages:
        is_known = message.role in ("user", "assistant", "tool")
        require(is_known, "malformed", f"Unexpected role {message.role!r}.")
        has_content = (
            message.role == "tool" or message.calls or message.media or message.text.strip()
        )
        require(has_content, "empty_text", "A message must have non-empty content.")
    _check_pairing(request.messages)
    require(
        request.messages[-1].role != "assistant",
        "trailing_assistant",
        "The conversation must end with a user message or a tool result.",
    )


def _check_pairing(messages: list[Message]) -> None:
    ids = [call.id for message in messages for call in message.calls]
    require(all(ids) and len(set(ids)) == len(ids), "call_id", "Each call needs an id of its own.")
    waiting: list[str] = []
    for message in messages:
        if message.role == "tool":
            is_awaited = message.call_id in waiting
            require(is_awaited, "dangling_result", f"No call awaits result {message.call_id!r}.")
            waiting.remove(str(message.call_id))
            continue
        require(not waiting, "dangling_call", f"No result follows the calls {waiting}.")
        waiting = [call.id for call in message.calls]
    require(not waiting, "dangling_call", f"No result follows the calls {waiting}.")


class _Issue(NamedTuple):
    model: tuple[str, str]
    history: bytes


class StateRegistry:
    """The reasoning state that has been handed out."""

    def __init__(self) -> None:
        self._issues: dict[State, _Issue] = {}
        self._owed: set[tuple[bytes, str]] = set()  # a history, and a call that followed it
        self._reasoned: set[tuple[str, str]] = set()  # a model, and its call with reasoning_content

    def issue(self, request: Request, history: Prefix, reply: Reply, bound_to: str) -> State:
        state = State(base64.b64encode(os.urandom(48)).decode(), bound_to)
        self._issues[state] = _Issue((request.api, request.model), history.digest)
        self._owed.update((history.digest, call.id) for call in reply.calls)
        if request.api == "openai-chat" and reply.reasoning:
            self._reasoned.update((request.model, call.id) for call in reply.calls)
        return state

    def check(self, request: Request, prefixes: list[Prefix]) -> None:
        for message, history in zip(request.messages, prefixes, strict=False):
            is_owed = any((history.digest, call.id) in self._owed for call in message.calls)
            require(
                message.states or not is_owed,
                "state_missing",
                "A call was sent back without the reasoning that came with it.",
            )
            for call in message.calls if request.api == "openai-chat" else []:
                require(
                    message.reasoning is not None or (request.model, call.id) not in self._reasoned,
                    "state_missing",
                    "reasoning_content is missing in an assistant tool call message.",
                )
            for state in message.states:
                issue = self._issues.get(state)
                if not issue or issue.model != (request.api, request.model):
                    raise Refusal("state_invalid", "The reasoning could not be verified.")
                require(
                    request.api != "anthropic" or issue.history == history.digest,
                    "state_moved",
                    "The thinking block is bound to a different conversation.",
                )
