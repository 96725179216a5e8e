"""Batches and evals. The `troupe` program runs them, so they follow the command line's rules."""

import contextlib
import dataclasses
import os
import signal
import subprocess
import tempfile
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import IO, Any, TypeAlias, TypedDict

from . import codec, program, shapes
from .errors import InvalidPipeline, InvalidRequest, TroupeError
from .exact_json import json_text, json_value
from .loader import STDIN
from .pipeline import Pipeline, source_of
from .pydantic_models import Fields, as_dict
from .uplink import StrPath, Uplink, new_id
from .waiting import Waiter

# A file, or the rows themselves. A row that is a string is a task.
Table: TypeAlias = "StrPath | Iterable[Fields | str]"
EXIT_USAGE = 2


class TableOptions(TypedDict, total=False):
    """The options that `troupe batch` and `troupe eval` share."""

    id: str | None
    task: str | None
    inputs: Fields | None
    out: StrPath | None
    name: str | None
    limit: int | None
    jobs: int | None
    budget_usd: float | None
    workspace: StrPath | None
    format: str | None
    decimal: str | None


class BatchOptions(TableOptions, total=False):
    model: str | None
    redo: bool
    keep_done: bool
    rerun: bool
    isolated: bool
    wait: bool


class EvalOptions(TableOptions, total=False):
    against: Sequence[Pipeline | StrPath] | Pipeline | StrPath
    models: Sequence[str] | str
    judge: Pipeline | StrPath | None
    repeat: int | None
    min_pass: float | None


def _with_defaults(known: type, given: Mapping[str, Any]) -> dict[str, Any]:
    if unknown := given.keys() - known.__annotations__.keys():
        raise TypeError(f"unexpected keyword argument {min(unknown)!r}")
    return {name: given.get(name) for name in known.__annotations__}


@dataclasses.dataclass(frozen=True)
class Row:
    id: str | int | float
    input: dict[str, Any]
    result: shapes.Result


@dataclasses.dataclass(frozen=True)
class Batch:
    name: str | None  # pass it again, with the same `out`, to continue the batch
    rows: list[Row]  # those that were started, in order
    ok: bool  # every row is done
    messages: list[str]  # what the command says on standard error


class Variant(codec.Shape):
    name: str
    model: str | None = None
    passed: int
    total: int
    errors: int
    unscored: int
    pass_rate: float | None = None
    interval: list[float]
    cost_usd: float | None = None
    judge_cost_usd: float | None = None
    seconds: float


class CaseScore(codec.Shape):
    passed: int
    total: int
    reason: str | None = None


class Case(codec.Shape):
    id: codec.Json
    differs: bool
    variants: list[CaseScore]


@dataclasses.dataclass(frozen=True)
class Eval:
    name: str
    variants: list[Variant]
    cases: list[Case]
    ok: bool  # every run has a score, and no variant is under min_pass
    messages: list[str]


def _flags(options: Mapping[str, object]) -> Iterator[str]:
    for keyword, value in options.items():
        flag = "--" + keyword.replace("_", "-")
        if value is True:
            yield flag
        elif isinstance(value, list):
            yield from (f"{flag}={item}" for item in value)
        elif value is not None and value is not False:
            yield f"{flag}={value}"


class Command(contextlib.ExitStack):
    """One call of the program, with the temporary files that stand for Python's values."""

    def __init__(self, uplink: Uplink, waiter: Waiter) -> None:
        super().__init__()
        self._uplink, self._waiter = uplink, waiter
        self._names: dict[str, str] = {}  # what messages should call each temporary file
        self._passed: list[int] = []
        self._stdin: IO[str] | None = None
        self._directory: str | None = None
        self.ok = False
        self.messages: list[str] = []

    def _file_of(self, lines: Iterable[str]) -> IO[str]:
        file = self.enter_context(tempfile.TemporaryFile("w+", encoding="utf-8"))  # noqa: SIM115
        file.writelines(f"{line}\n" for line in lines)
        file.seek(0)
        return file

    def _pass(self, file: IO[str], name: str) -> str:
        self._passed.append(file.fileno())
        self._names[f"/dev/fd/{file.fileno()}"] = name
        return f"/dev/fd/{file.fileno()}"

    def pipeline(self, pipeline: Pipeline | StrPath) -> str:
        """The first that was built in code is standard input, so its path never changes."""
        source = source_of(pipeline)
        if not source.text:
            return source.file
        if not self._stdin:
            self._stdin, self._directory = self._file_of([source.text]), source.directory
            return STDIN
        if source.directory != self._directory:
            raise InvalidPipeline("the pipelines were built in different directories")
        return self._pass(self._file_of([source.text]), "the pipeline")

    def _table(self, table: Table) -> list[str]:
        if isinstance(table, str | os.PathLike):
            return ["--", os.path.abspath(table)]
        if isinstance(table, Mapping):
            raise TypeError("the table is one dict; pass a list with a dict for each row")
        rows = ({"task": row} if isinstance(row, str) else as_dict(row) for row in table)
        return ["--format=json", "--", self._pass(self._file_of(map(json_text, rows)), "rows")]

    def _keep_messages(self, errors: str) -> None:
        for path, name in self._names.items():
            errors = errors.replace(f"{path}:", f"{name}:").replace(f"{path} ", f"{name} ")
        # The command that continues it would name files that are gone.
        lines = (line.partition("; to continue")[0] for line in errors.splitlines())
        self.messages = [line.removeprefix("troupe: ") for line in lines]

    async def _follow(
        self, process: subprocess.Popen[bytes], on_line: Callable[[Any], object]
    ) -> None:
        """A batch can take hours, so it has a thread of its own and not one of the waiter's."""
        assert process.stdout
        thread = ThreadPoolExecutor(1, "troupe-batch")
        try:
            while True:
                line = thread.submit(process.stdout.readline)
                await self._waiter.until_done(line)
                if not line.result():
                    return
                await self._waiter.finish_callback(on_line(json_value(line.result())))
        except BaseException:
            # As Ctrl-C would, this pauses the rows that are running.
            process.send_signal(signal.SIGINT)
            raise
        finally:
            ending = thread.submit(process.communicate)
            thread.shutdown(wait=False)
            await self._waiter.until_done(ending)

    async def run(
        self,
        command: str,
        pipeline: str,
        table: Table,
        options: dict[str, Any],
        on_line: Callable[[Any], object],
    ) -> None:
        options["set"] = [
            f"{name}={os.fspath(v) if isinstance(v, str | os.PathLike) else json_text(v)}"
            for name, v in as_dict(options.pop("inputs") or {}).items()
        ]
        options["out"] = options["out"] and os.path.abspath(options["out"])
        options["budget"] = options.pop("budget_usd")
        options["workspace"] = self._uplink.workspace(options["workspace"])
        *table_flags, path = self._table(table)
        errors = self._file_of([])
        process = subprocess.Popen(
            [program.find(), command, "--json", *_flags(options), *table_flags, pipeline, path],
            stdin=self._stdin or subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=errors,
            pass_fds=self._passed,
            env=self._uplink.environment(),
            cwd=self._directory,
            start_new_session=True,
        )
        await self._follow(process, on_line)
        errors.seek(0)
        self._keep_messages(errors.read())
        self.ok = process.returncode == 0
        if process.returncode == EXIT_USAGE:
            raise InvalidRequest("\n".join(self.messages))


def _listed(some: Any) -> list[Any]:
    return [some] if isinstance(some, Pipeline | str | os.PathLike) else list(some or ())


def _made_up_name() -> str:
    """In the form that the program gives a batch with no name."""
    return f"unnamed-{new_id()}"


async def run_batch(
    uplink: Uplink,
    waiter: Waiter,
    pipeline: Pipeline | StrPath,
    table: Table,
    on_row: Callable[[Row], object] | None,
    given: BatchOptions,
) -> Batch:
    options = _with_defaults(BatchOptions, given)
    rows: list[Row] = []
    if not (options["name"] or options["out"] or options["redo"] or options["keep_done"]):
        options["name"] = _made_up_name()

    take: Callable[[Row], object] = on_row or rows.append

    def on_line(line: dict[str, Any]) -> object:
        return take(
            Row(line["input_id"], line["input"], codec.read(shapes.Result, line, printed=True))
        )

    with Command(uplink, waiter) as command:
        await command.run("batch", command.pipeline(pipeline), table, options, on_line)
    return Batch(options["name"], rows, command.ok, command.messages)


async def run_eval(
    uplink: Uplink,
    waiter: Waiter,
    pipeline: Pipeline | StrPath,
    cases: Table,
    given: EvalOptions,
) -> Eval:
    options = _with_defaults(EvalOptions, given)
    reports: list[dict[str, Any]] = []
    options["name"] = options["name"] or _made_up_name()
    with Command(uplink, waiter) as command:
        first = command.pipeline(pipeline)
        options["model"] = _listed(options.pop("models"))
        options["against"] = [command.pipeline(other) for other in _listed(options["against"])]
        options["judge"] = options["judge"] and command.pipeline(options["judge"])
        await command.run("eval", first, cases, options, reports.append)
    if not reports:
        raise TroupeError("\n".join(command.messages))
    variants = [codec.read(Variant, variant, printed=True) for variant in reports[0]["variants"]]
    scored = [codec.read(Case, case, printed=True) for case in reports[0]["cases"]]
    return Eval(options["name"], variants, scored, command.ok, command.messages)
