"""The Python client keeps one `troupe load` going, and never runs an outdated pipeline."""

import json
import os
import subprocess
from pathlib import Path

import msgpack
import pytest
import troupe as sdk
from harness import PROGRAM, is_alive, kill
from test_python_sdk import client  # noqa: F401


def loaders():
    def is_ours(path):
        try:
            parent = int((path / "stat").read_text().rpartition(")")[2].split()[1])
            return parent == os.getpid() and (path / "cmdline").read_text().endswith("\0load\0")
        except OSError:
            return False

    return [int(path.name) for path in Path("/proc").glob("[0-9]*") if is_ours(path)]


def rewrite(path, old, new):
    """With the same size, times and inode, so that only the content tells."""
    before = path.stat()
    path.write_text(path.read_text().replace(old, new))
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))


def test_each_run_sees_the_files_as_they_are_then(troupe, server, client):  # noqa: F811
    server.script = ["ok"] * 3
    instructions = troupe.write("a.md", "Be brief.")
    file = troupe.pipeline({"a": {"instructions_file": "a.md", "max_tokens": 100}})
    client.run(file, "x")
    (loader,) = loaders()
    rewrite(instructions, "brief", "witty")
    client.run(file, "x")
    rewrite(file, "100", "200")
    client.run(file, "x")
    assert [(r.system, r.max_tokens) for r in server.requests] == [
        ("Be brief.", 100),
        ("Be witty.", 100),
        ("Be witty.", 200),
    ]
    instructions.unlink()
    with pytest.raises(sdk.InvalidPipeline, match=r"a\.md"):
        client.run(file, "x")
    assert loaders() == [loader]


def test_each_run_sees_the_variables_and_the_directory_as_they_are_then(
    troupe,
    server,
    client,  # noqa: F811
    monkeypatch,
):
    server.script = ["ok"] * 2
    file = troupe.pipeline({"a": {"model": "lab/${SIZE}"}, "where": {"command": ["pwd"]}})
    for size in ["small", "large"]:
        (folder := troupe.workspace / size).mkdir()
        monkeypatch.chdir(folder)
        monkeypatch.setenv("SIZE", size)
        assert client.run(file, "x").output.strip() == str(folder)
    assert [request.model for request in server.requests] == ["small", "large"]


def test_a_loader_that_died_is_replaced_and_none_outlives_the_client(troupe, client):  # noqa: F811
    file = troupe.pipeline({"a": {"command": ["cat"]}})
    client.run(file, "x")
    kill(*loaders())
    assert client.run(file, "y").output == "y"
    (second,) = loaders()
    client.close()
    assert not is_alive(second)


def test_a_bad_request_is_refused_and_the_next_is_served(troupe):
    good = {"file": str(troupe.pipeline({"a": {"command": ["cat"]}})), "directory": "/"}
    bad = [{}, {**good, "for": "fun"}, {**good, "directory": "/no/such"}, {**good, "model": 5}]
    lines = [b"\xff{", *(json.dumps(request).encode() for request in [*bad, good])]
    done = subprocess.run(
        [PROGRAM, "load"], input=b"\n".join(lines), env=troupe.env, capture_output=True, check=True
    )
    unpacker = msgpack.Unpacker()
    unpacker.feed(done.stdout)
    assert [answer["type"] for answer in unpacker] == ["refused"] * 5 + ["definition"]
