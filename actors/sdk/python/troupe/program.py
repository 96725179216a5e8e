"""The `troupe` program, which loads pipelines and starts the local broker and private workers."""

import contextlib
import shutil
import subprocess
from collections.abc import Mapping
from pathlib import Path

from .codec import Variables
from .errors import NotInstalled, TroupeError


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
    directory: str | None = None,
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


def start(arguments: list[str], env: Mapping[str, str]) -> subprocess.Popen[bytes]:
    """In its own session, so that Ctrl-C is for this process to handle."""
    pipe = subprocess.PIPE
    return subprocess.Popen(
        [find(), *arguments], stdin=pipe, stdout=pipe, stderr=pipe, env=env, start_new_session=True
    )


def failure_of(process: subprocess.Popen[bytes]) -> TroupeError:
    """For one that has ended before its time."""
    _, errors = process.communicate()
    return TroupeError(_complaint(errors.decode(errors="replace"), process.returncode))


class PrivateWorker:
    """It has this process's keys, takes only the runs that name it, and dies with the process."""

    def __init__(self, env: Mapping[str, str]) -> None:
        names = [name for name in env if name.isprintable()]
        self.variables = Variables(
            set=[name for name in names if env[name]], empty=[n for n in names if not env[n]]
        )
        self._process = start(["worker", "--private"], env)
        assert self._process.stdout
        self.id: str = self._process.stdout.readline().decode().strip()
        if not self.id:
            raise failure_of(self._process)

    def is_alive(self) -> bool:
        return self._process.poll() is None

    def end(self, detach: bool = False) -> None:
        with contextlib.suppress(BrokenPipeError):
            self._process.communicate(b"detached\n" if detach else b"now\n")
