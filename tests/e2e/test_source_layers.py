"""The build refuses an include that points up a layer, and the linter finds include cycles."""

import json
import shlex
import subprocess
import sys
from pathlib import Path

import pytest
from harness import BUILD, ROOT


def preprocess_in(folder, header):
    """Includes the header with the compiler and the flags that the build uses for that folder."""
    commands = json.loads((BUILD / "compile_commands.json").read_text())
    entry = next(each for each in commands if Path(each["file"]).parent == ROOT / folder)
    words = shlex.split(entry["command"])
    return subprocess.run(
        [*words[: words.index("-o")], "-E", "-x", "c", "-"],
        input=f'#include "{header}"\n',
        cwd=entry["directory"],
        capture_output=True,
        text=True,
    )


@pytest.mark.parametrize(
    "folder, allowed, refused",
    [
        ("common/base", "common/base/error.h", "common/protocol/shape.h"),
        ("actors/runtime/child", "common/protocol/shape.h", "actors/runtime/lease.h"),
        ("actors/tools/sandbox", "actors/runtime/lease.h", "actors/tools/toolbox.h"),
        ("actors/web", "actors/client/client.h", "actors/web/api/api.h"),
        ("actors/web", "actors/client/client.h", "actors/cli/options.h"),
        ("actors/cli", "actors/client/client.h", "actors/web/gateway.h"),
        ("actors/worker", "common/protocol/record.h", "broker/core/core.h"),
        ("broker/core/state", "common/protocol/record.h", "broker/core/core.h"),
        ("broker/core", "broker/core/core.h", "common/transport/socket.h"),
        ("broker/server", "common/transport/socket.h", "actors/connection/link.h"),
    ],
)
def test_the_build_refuses_an_include_that_points_up(folder, allowed, refused):
    assert (ROOT / refused).is_file()
    down = preprocess_in(folder, allowed)
    assert down.returncode == 0, down.stderr
    up = preprocess_in(folder, refused)
    assert up.returncode != 0
    assert refused in up.stderr


def check_includes(top, includes):
    """Runs the check on files that each include the one header given, or nothing."""
    for name, header in includes.items():
        (top / name).parent.mkdir(parents=True, exist_ok=True)
        (top / name).write_text(f"#include {header}\n" if header else "")
    command = [sys.executable, ROOT / "scripts/check_includes.py", *includes]
    return subprocess.run(command, cwd=top, capture_output=True, text=True)


def ring_of_modules(count):
    headers = {f"a/m{n}.h": None for n in range(count)}
    return headers | {f"a/m{n}.c": f'"a/m{(n + 1) % count}.h"' for n in range(count)}


@pytest.mark.parametrize(
    "includes",
    [
        ring_of_modules(3),
        {"a/top/x.c": '"a/x.h"', "a/x.h": '"a/low/x.h"', "a/low/x.h": None},
        {"a/limits.h": None, "a/x.c": "<limits.h>"},
    ],
)
def test_the_linter_accepts(tmp_path, includes):
    result = check_includes(tmp_path, includes)
    assert (result.returncode, result.stdout, result.stderr) == (0, "", "")


@pytest.mark.parametrize(
    "includes, complaint",
    [
        (ring_of_modules(4), "more than 3 modules include each other: a/m0, a/m1, a/m2, a/m3"),
        ({"a/x.h": '"b/x.h"', "b/x.h": '"c/x.h"', "c/x.h": '"a/x.h"'}, "each other: a/, b/, c/"),
        ({"a/x.h": '"a/b/x.h"', "a/b/x.h": '"a/x.h"'}, "each other: a/*, a/b/"),
        # No two leaf folders form a cycle, but their parents do.
        ({"a/p/x.h": '"b/x.h"', "b/x.h": '"a/q/x.h"', "a/q/x.h": None}, "each other: a/, b/"),
        ({"a/x.c": '"../b/x.h"', "b/x.h": None}, "a/x.c: write the include of ../b/x.h"),
        ({"a/x.c": '"b/x.h"', "a/b/x.h": None}, "a/x.c: write the include of b/x.h"),
    ],
)
def test_the_linter_refuses(tmp_path, includes, complaint):
    result = check_includes(tmp_path, includes)
    assert result.returncode == 1
    assert complaint in result.stdout


@pytest.mark.parametrize("program", ["troupe", "troupe-broker", "troupe-worker"])
def test_a_program_that_makes_no_http_request_does_not_load_libcurl(program):
    """It brings thirty other libraries, which would double the time that each start takes."""
    linked = subprocess.check_output(["ldd", BUILD / "bin" / program], text=True)
    assert "libzmq" in linked and "libcurl" not in linked
