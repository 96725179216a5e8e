"""Pipelines, from a file or built in code. Either way the `troupe` program is what reads them."""

from __future__ import annotations

import contextlib
import json
import os
from collections.abc import Mapping, Sequence
from typing import Any, Literal, Self, TypeAlias

from . import codec, shapes
from .errors import InvalidPipeline
from .exact_json import plain
from .loader import STDIN, LoadProcess, Source, accepted
from .uplink import StrPath

# A participant's name, one of the nested steps below, or several of them in order.
Step: TypeAlias = "str | Mapping[str, object] | Sequence[Step]"
Scalar = str | int | float | bool | None


def _given(**keys: object) -> dict[str, object]:
    return {key: value for key, value in keys.items() if value is not None}


def _in_order(step: Step) -> Sequence[Step]:
    return [step] if isinstance(step, str | Mapping) else step


def agent(instructions: str | None = None, **keys: object) -> dict[str, object]:
    """A model agent. The keys are those of a pipeline file, here and below."""
    return _given(instructions=instructions, **keys)


def command(*argv: StrPath, **keys: object) -> dict[str, object]:
    """A participant or a tool that runs a program."""
    return _given(command=list(argv), **keys)


def external(service: str, **keys: object) -> dict[str, object]:
    """A participant that some process serves under that name."""
    return _given(external=service, **keys)


def sub_pipeline(
    file: StrPath, inputs: Mapping[str, object] | None = None, **keys: object
) -> dict[str, object]:
    """A participant that is another pipeline file. `inputs` is its `with`."""
    return _given(pipeline=file, **{"with": inputs}, **keys)


def mcp(*argv: StrPath, **keys: object) -> dict[str, object]:
    """The tools of an MCP server that troupe starts, such as a script that calls `serve_tools`."""
    return {"mcp": command(*argv, **keys)}


def parallel(*branches: Step) -> Step:
    return {"parallel": branches}


def repeat(
    *steps: Step,
    agent: str,
    field: str | None = None,
    equals: Scalar = None,
    exit: int | None = None,
    max: int,
    on_max: Literal["fail", "continue"] = "fail",
) -> Step:
    """Until that field of that agent's reply equals the value, or that command exits so."""
    until = _given(agent=agent, exit=exit)
    if field is not None:
        until |= {"field": field, "equals": equals}
    return {"repeat": {"steps": steps, "until": until, "max": max, "on_max": on_max}}


def route(
    *, agent: str, field: str, cases: Mapping[Any, Step], default: Step | None = None
) -> Step:
    branches = {label: _in_order(step) for label, step in cases.items()}
    otherwise = None if default is None else _in_order(default)
    return {"route": _given(agent=agent, field=field, cases=branches, default=otherwise)}


def for_each(*steps: Step, agent: str, field: str, jobs: int | None = None) -> Step:
    return {"for_each": _given(agent=agent, field=field, steps=steps, jobs=jobs)}


def isolated(*steps: Step, name: str) -> Step:
    """They work in a private copy of the workspace, and their changes become a patch."""
    return {"isolated": {"name": name, "steps": steps}}


def apply(
    name: str | None = None,
    *,
    agent: str | None = None,
    field: str | None = None,
    tags: list[str] | None = None,
) -> Step:
    """Applies the patch of that name, or the one that a field of an agent's reply names."""
    return {"apply": _given(name=name, agent=agent, field=field, tags=tags)}


class Pipeline:
    """One that has been validated. `definition` has every default filled in."""

    def __init__(self, source: Source) -> None:
        self.source = source
        with contextlib.closing(LoadProcess(os.environ)) as process:
            loaded = process.load(source.request(fleet=bool(os.environ.get("TROUPE_BROKER"))))
        self.definition = codec.read(shapes.Pipeline, accepted(loaded)["pipeline"])

    @classmethod
    def load(cls, path: StrPath) -> Self:
        return cls(source_of(path))


def source_of(pipeline: Pipeline | StrPath) -> Source:
    return pipeline.source if isinstance(pipeline, Pipeline) else Source(os.path.abspath(pipeline))


class PipelineBuilder:
    """Each method sets or adds to the key of a pipeline file that it is named for."""

    def __init__(self, name: str = "pipeline") -> None:
        self._document: dict[str, Any] = {"name": name}

    def _set(self, key: str, value: object) -> Self:
        self._document[key] = value
        return self

    def _extend(self, key: str, items: Sequence[object]) -> Self:
        return self._set(key, [*self._document.get(key, []), *items])

    def _define(self, key: str, entries: Mapping[str, object]) -> Self:
        known = self._document.get(key, {})
        if twice := sorted(known.keys() & entries.keys()):
            raise InvalidPipeline(f'"{twice[0]}" is in the {key} already')
        return self._set(key, {**known, **entries})

    def name(self, name: str) -> Self:
        return self._set("name", name)

    def model(self, model: str) -> Self:
        return self._set("model", model)

    def inputs(self, /, **schemas: Mapping[str, object] | type) -> Self:
        return self._define("inputs", schemas)

    def task(self, template: str) -> Self:
        return self._set("task", template)

    def provider(self, name: str, **keys: object) -> Self:
        return self._define("providers", {name: keys})

    def price(self, model: str, **usd_per_million_tokens: float) -> Self:
        return self._define("prices", {model: usd_per_million_tokens})

    def tools(self, /, **tools: Mapping[str, object]) -> Self:
        return self._define("tools", tools)

    def participants(self, /, **participants: Mapping[str, object]) -> Self:
        return self._define("agents", participants)

    def add(self, *steps: Step) -> Self:
        """Appends to the flow. With no steps at all, the participants go in order."""
        return self._extend("steps", steps)

    def output_from(self, *names: str) -> Self:
        return self._extend("output_from", names)

    def intermediate_output_from(self, *names: str) -> Self:
        return self._extend("intermediate_output_from", names)

    def approval(self, *names: str) -> Self:
        """A person reviews these participants' replies; with no names, everyone's."""
        if names and self._document.get("approve") is not True:
            return self._extend("approve", names)
        return self._set("approve", True)

    def budget(
        self,
        max_usd: float | None = None,
        *,
        warn_usd: float | None = None,
        shared: str | None = None,
    ) -> Self:
        return self._set("budget", _given(max_usd=max_usd, warn_usd=warn_usd, shared=shared))

    def notify(self, *argv: StrPath, **keys: object) -> Self:
        return self._set("notify", command(*argv, **keys))

    def to_json(self) -> str:
        """The text of a pipeline file."""
        return json.dumps(self._document, ensure_ascii=False, indent=2, default=plain)

    def build(self) -> Pipeline:
        """Raises InvalidPipeline. Relative paths start from the current directory."""
        return Pipeline(Source(STDIN, self.to_json(), os.getcwd()))
