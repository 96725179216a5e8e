"""Usage, from tests/bench: python -m features [--interfaces A,B] [--scale N] [FEATURE]...

Each figure is one sample from nothing: it includes starting the broker, the interface and the
actors. Its CPU is that of all their processes, without the model's server or the HTTP client.
"""

import argparse
import contextlib
import ctypes
import json
import os
import random
import shutil
import subprocess
import time
from pathlib import Path

from rig import BUILD, children_cpu_seconds, foreground_broker, scratch
from tables import figure, print_table

from .cases import FEATURES, Case
from .interfaces import INTERFACES, PYTHON_PACKAGE, CommandLine, Interface, Place
from .model import Model, model_server, render

PR_SET_CHILD_SUBREAPER = 36


def place_in(directory: Path) -> Place:
    env = {
        "PATH": f"{BUILD / 'bin'}:{os.defpath}",
        "LANG": "C.UTF-8",
        "HOME": str(directory / "home"),
        "TROUPE_HOME": str(directory / "state"),
        "TROUPE_WEB_TOKEN": "a-made-up-token-for-the-benchmark",
        "HOOK_SECRET": "a-made-up-secret-for-the-benchmark",
        "PYTHONPATH": str(PYTHON_PACKAGE),
        "PYTHONPYCACHEPREFIX": str(BUILD / "bench-pycache"),
    }
    return Place(directory / "work", env)


def write_files(case: Case, place: Place, model: Model) -> None:
    agents = {n: {**own, "model": f"local/{n}"} for n, own in case.pipeline["agents"].items()}
    providers = {"local": {"base_url": f"http://127.0.0.1:{model.server_port}/v1"}}
    place.workspace.mkdir()
    pipeline = {**case.pipeline, "agents": agents, "providers": providers}
    (place.workspace.parent / "p.json").write_text(json.dumps(pipeline))
    for name, content in case.files.items():
        path = place.workspace / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
    subprocess.run(["git", "init", "--quiet"], cwd=place.workspace, env=place.env, check=True)


def rendered_replies(case: Case) -> dict[str, list[bytes]]:
    return {
        name: [render(reply, number) for number, reply in enumerate(replies)]
        for name, replies in case.replies.items()
    }


def reap_all() -> None:
    """Detached workers too, which this process adopts so that their CPU is counted."""
    with contextlib.suppress(ChildProcessError):
        while True:
            os.wait()


def timed(case: Case, interface: Interface, model: Model) -> tuple[float, float]:
    """Seconds of CPU and by the clock."""
    cpu_before, started = children_cpu_seconds(), time.perf_counter()
    with foreground_broker(interface.place.env):
        printed = interface.do(case.job)
        seconds = time.perf_counter() - started
    reap_all()
    assert case.prints in printed, f"{interface.name} printed {printed[-500:]!r}"
    assert case.sends.encode() in model.last_request, f"it sent {model.last_request[-1500:]!r}"
    model.check_all_used()
    return children_cpu_seconds() - cpu_before, seconds


def run_earlier(case: Case, place: Place, model: Model) -> None:
    model.load(rendered_replies(case.earlier))
    timed(case.earlier, CommandLine(place), model)
    with foreground_broker(place.env):
        case.job["run"] = CommandLine(place).ask("ps", "--all")[0]["id"]


def measure(case: Case, interfaces: list[type[Interface]], model: Model) -> dict[str, str]:
    """Each interface starts from the same files and the same journal."""
    replies, cells = rendered_replies(case), {}
    with scratch() as directory:
        place, state = place_in(directory), directory / "state"
        write_files(case.earlier or case, place, model)
        state.mkdir(0o700)
        if case.earlier:
            run_earlier(case, place, model)
        saved_state = state.rename(directory / "saved-state")
        original_files = set(place.workspace.iterdir())
        for interface in (each for each in interfaces if each.offers(case.job)):
            shutil.copytree(saved_state, state, ignore=shutil.ignore_patterns("*.sock"))
            model.load(replies)
            cpu, seconds = timed(case, interface(place), model)
            cells[interface.name] = f"{figure(1000 * cpu)} / {figure(1000 * seconds)}"
            shutil.rmtree(state)
            for made in set(place.workspace.iterdir()) - original_files:
                made.unlink()
    return cells


def main() -> None:
    features = {feature.name: feature for feature in FEATURES}
    interfaces = {interface.name.lower(): interface for interface in INTERFACES}
    parser = argparse.ArgumentParser(prog="python -m features", description=__doc__)
    parser.add_argument("--interfaces", type=lambda text: text.split(","), default=list(interfaces))
    parser.add_argument("--scale", type=float, default=1, help="multiplies the large sizes")
    parser.add_argument("features", nargs="*", metavar="FEATURE", default=list(features))
    options = parser.parse_args()
    if set(options.features) - set(features) or set(options.interfaces) - set(interfaces):
        parser.error(
            f"the features are {', '.join(features)}; the interfaces, {', '.join(interfaces)}"
        )

    assert ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0) == 0
    chosen, table = [interfaces[name] for name in options.interfaces], {}
    with model_server() as model:
        for feature in (features[name] for name in options.features):
            for size in feature.small, max(feature.small, round(feature.large * options.scale)):
                random.seed(f"{feature.name} {size}")
                cells = measure(feature.make(size), chosen, model)
                table[f"`{feature.name}`, {feature.unit}: {size:,}"] = cells
    print_table("ms of CPU / ms by the clock", table)


main()
