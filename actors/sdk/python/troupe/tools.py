"""Functions as tools, and MCP to call them with."""

import asyncio
import functools
import inspect
import json
import logging
import os
import sys
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Generic, ParamSpec, TypeVar

from .exact_json import json_value
from .functions import ENDS_THE_PROGRAM, describe, text_of
from .hints import form_of_parameters

VERSIONS = ("2025-11-25", "2025-06-18", "2025-03-26", "2024-11-05")
PARSE_ERROR, INVALID_REQUEST, NO_SUCH_METHOD, INVALID_PARAMS = -32700, -32600, -32601, -32602

log = logging.getLogger("troupe")
P = ParamSpec("P")
R = TypeVar("R")
# Where async functions run. With none, each call has a loop of its own.
Loop = asyncio.AbstractEventLoop | None


class Tool(Generic[P, R]):
    """A function with a description and a schema. It can still be called."""

    def __init__(self, function: Callable[P, R]) -> None:
        functools.update_wrapper(self, function)
        self._function, self._form = function, form_of_parameters(function)
        self.name = function.__name__
        self.description = inspect.getdoc(function) or ""
        self.parameters = self._form.schema

    def __call__(self, *args: P.args, **kwargs: P.kwargs) -> R:
        return self._function(*args, **kwargs)

    def _run(self, arguments: object, loop: Loop = None) -> tuple[str, bool]:
        """Its output, and whether it failed."""
        function: Callable[..., object] = self._function
        try:
            checked = self._form.read(arguments, "arguments")
        except Exception as fault:
            return str(fault), True
        try:
            return text_of(function(**checked), loop), False
        except ENDS_THE_PROGRAM:
            raise
        except BaseException as error:
            log.exception("the tool %s failed", self.name)
            return describe(error), True


def tool(function: Callable[P, R]) -> Tool[P, R]:
    """The model is shown its name, its docstring, and a schema made from its type hints."""
    return Tool(function)


def _error(code: int, message: str) -> dict[str, object]:
    return {"error": {"code": code, "message": message}}


def _answer(
    tools: Mapping[str, Tool[..., Any]], method: str, params: Mapping[str, Any], loop: Loop
) -> dict[str, object]:
    if method == "initialize":
        wanted = params.get("protocolVersion")
        result: dict[str, object] = {
            "protocolVersion": wanted if wanted in VERSIONS else VERSIONS[0],
            "capabilities": {"tools": {}},
            "serverInfo": {"name": "troupe-python", "version": "1"},
        }
        return {"result": result}
    if method == "ping":
        return {"result": {}}
    if method == "tools/list":
        listed = [
            {"name": name, "description": each.description, "inputSchema": each.parameters}
            for name, each in tools.items()
        ]
        return {"result": {"tools": listed}}
    if method != "tools/call":
        return _error(NO_SUCH_METHOD, f"there is no method {method}")
    if (name := str(params.get("name"))) not in tools:
        return _error(INVALID_PARAMS, f"there is no tool {name}")
    text, failed = tools[name]._run(params.get("arguments") or {}, loop)
    text = text.encode(errors="replace").decode()
    return {"result": {"content": [{"type": "text", "text": text}], "isError": failed}}


def _respond(
    tools: Mapping[str, Tool[..., Any]], line: bytes, loop: Loop
) -> dict[str, object] | None:
    try:
        request = json_value(line)
    except ValueError:
        return {"id": None, **_error(PARSE_ERROR, "this is not JSON")}
    if not isinstance(request, dict) or not isinstance(request.get("params") or {}, dict):
        return {"id": None, **_error(INVALID_REQUEST, "this is not a request")}
    if "id" not in request or "method" not in request:
        return None
    return {
        "id": request["id"],
        **_answer(tools, request["method"], request.get("params") or {}, loop),
    }


def respond(tools: Mapping[str, Tool[..., Any]], request: bytes, loop: Loop = None) -> bytes | None:
    """The answer to one JSON-RPC message, or None if it needs none."""
    response = _respond(tools, request, loop)
    return json.dumps({"jsonrpc": "2.0", **response}).encode() if response else None


def by_name(tools: Sequence[Tool[..., Any]]) -> dict[str, Tool[..., Any]]:
    named = {each.name: each for each in tools}
    if len(named) < len(tools):
        raise ValueError("two of the tools have the same name")
    return named


def serve_tools(*tools: Tool[..., Any]) -> None:
    """Answers one call at a time on standard input and output, until the end of input."""
    named = by_name(tools)
    with open(os.dup(0), "rb") as requests, open(os.dup(1), "wb") as responses:
        # From here on neither a tool nor its children can read a request, or print into an answer.
        with open(os.devnull, "rb") as nothing:
            os.dup2(nothing.fileno(), 0)
        os.dup2(2, 1)
        for line in requests:
            if line.strip() and (response := respond(named, line)):
                sys.stdout.flush()
                responses.write(response + b"\n")
                responses.flush()
