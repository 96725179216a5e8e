"""The `troupe` program, which loads pipelines and starts the local broker and private workers."""

import contextlib
import shutil
import subprocess
from collections.abc import Mapping
from pathlib import Path
from typing import Literal

from .codec import Variables
from .errors import NotInstalled, TroupeError

Parting = Literal["now", "draining", "detached"]


def find() -> Path:
    path = shutil.which("troupe")
    if path is None:
        raise NotInstalled(
            "there is no `troupe` program on PATH; install troupe, or add its build/bin to PATH"
        )
    return Path(path).absolute()


def _complaint(errors: str, status: int) -> str:
    return errors.strip().removeprefix("troupe: ") or f"troupe exited with status {status}"


def call(
    arguments: list[str],
    env: Mapping[str, str],
    failure: type[TroupeError],
    *,
    stdin: str = "",
    directory: Path | None = None,
    may_report_failure: bool = False,
) -> str:
    """Returns what it prints. With `may_report_failure`, it does so whatever the exit status."""
    done = subprocess.run(
        [find(), *arguments],
        input=stdin,
        capture_output=True,
        encoding="utf-8",
        errors="replace",
        env=env,
        cwd=directory,
    )
    if done.returncode and not (may_report_failure and done.stdout):
        raise failure(_complaint(done.stderr, done.returncode))
    return done.stdout


class PrivateWorker:
    """It has this process's keys, takes only the runs that name it, and dies with the process."""

    def __init__(self, env: Mapping[str, str]) -> None:
        names = [name for name in env if name.isprintable()]
        self.variables = Variables(
            set=[name for name in names if env[name]], empty=[n for n in names if not env[n]]
        )
        # In its own session, so that Ctrl-C is for this process to handle.
        self._process = subprocess.Popen(
            [find(), "worker", "--private"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            encoding="utf-8",
            errors="replace",
            env=env,
            start_new_session=True,
        )
        assert self._process.stdout
        self.id: str = self._process.stdout.readline().strip()
        if not self.id:
            _, errors = self._process.communicate()
            raise TroupeError(_complaint(errors, self._process.returncode))

    def is_alive(self) -> bool:
        return self._process.poll() is None

    def part(self, how: Parting) -> None:
        with contextlib.suppress(BrokenPipeError):
            self._process.communicate(f"{how}\n")
