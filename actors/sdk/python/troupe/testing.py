"""Tests of a pipeline that need no key: scripted replies, and replays of a recorded run."""

from __future__ import annotations

import dataclasses
import json
import os
from collections.abc import Mapping, Sequence
from pathlib import Path

from . import program
from .errors import TroupeError
from .pipeline import Pipeline, source_of
from .uplink import StrPath


def script(path: StrPath, /, **replies: Sequence[str | Mapping[str, object]]) -> str:
    """Writes each agent's replies to the file, and returns the `model` that gives them."""
    Path(path).write_text(json.dumps(replies, ensure_ascii=False), encoding="utf-8")
    return f"script/{os.path.abspath(path)}"


@dataclasses.dataclass(frozen=True)
class Difference:
    """`path` is a place in the request's body, and the last two are excerpts of what is there."""

    what: str
    agent: str
    request: int | None
    path: str | None
    recorded: str | None
    replayed: str | None


@dataclasses.dataclass(frozen=True)
class Replay:
    """It is true if the replay did just what the recorded run did."""

    same: bool
    difference: Difference | None
    requests: int
    same_requests: int
    output: str | None

    def __bool__(self) -> bool:
        return self.same


def replay(
    recording: StrPath, pipeline: Pipeline | StrPath | None = None, *, model: str | None = None
) -> Replay:
    """Runs the pipeline, or else the recorded one, on an exported file or the run with that id."""
    source = source_of(pipeline) if pipeline is not None else None
    options = {"file": source and source.file, "model": model}
    flags = [f"--{name}={value}" for name, value in options.items() if value]
    target = os.path.abspath(recording) if os.path.isfile(recording) else os.fspath(recording)
    printed = program.call(
        ["replay", "--json", *flags, "--", target],
        os.environ,
        TroupeError,
        stdin=(source and source.text) or "",
        directory=source.directory if source else None,
        may_report_failure=True,
    )
    report = json.loads(printed)
    found = report.pop("difference")
    return Replay(difference=Difference(**found) if found else None, **report)
