"""Holds the gateway to its OpenAPI file with schemathesis. scripts/test-openapi runs this, with no
network but its own loopback."""

import collections
import copy
import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
from gateway import OPENAPI, OPERATIONS, OWNER, resolved, serve
from harness import PROGRAM, ROOT, Command, sh

SETTINGS = Path(__file__).with_name("openapi")
SECRET = "a made-up secret for webhooks"
# troupe starts every command through troupe-guardian, which is left out.
PROGRAMS = [
    PROGRAM.with_name(f"troupe{part}") for part in ("", "-broker", "-spawner", "-web", "-worker")
]


class Confined:
    """Starts troupe where the only files are its programs, their libraries and the test's own."""

    def __init__(self, troupe):
        self.troupe = troupe
        linked = subprocess.check_output(["ldd", *PROGRAMS], text=True)
        self.bwrap = ["bwrap", "--dev", "/dev", "--proc", "/proc", "--tmpfs", "/tmp"]
        for file in {*map(str, PROGRAMS), *re.findall(r"(/\S+) \(0x", linked)}:
            self.bwrap += ["--ro-bind", file, file]
        self.bwrap += ["--bind", troupe.home.parent, troupe.home.parent]

    def start(self, *arguments, env):
        command = Command(
            [*self.bwrap, PROGRAM, *arguments],
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            cwd=self.troupe.workspace,
            env=self.troupe.env | env,
            encoding="utf-8",
        )
        self.troupe.started.append(command)
        return command


@pytest.fixture
def document(troupe):
    """The OpenAPI file. An operation that needs a run in some state gets one as its example."""
    subprocess.run(["git", "init", "-q"], cwd=troupe.workspace, env=troupe.env, check=True)
    steps = [{"isolated": {"name": "one", "steps": ["a"]}}]
    ids = {"getDiff": troupe.run(troupe.pipeline({"a": sh("echo new >file")}, steps=steps))["id"]}
    plain = troupe.pipeline(["sorter"], file="plain.json")
    gated = troupe.pipeline(["sorter"], approve=True)
    ids["forkRun"] = ids["getRequest"] = troupe.run(plain)["id"]
    for name in ("cancelRun", "interruptRun", "resumeRun"):
        ids[name] = troupe.run(gated, status=4)["id"]
    troupe("interrupt", ids["resumeRun"])
    ids["answerApproval"] = troupe.run(gated, status=4)["pending"][0]["id"]
    for name in ("sendPrompt", "clearConversation", "closeConversation"):
        ids[name] = troupe("send", plain, "Hello", "--json", "--once").json["id"]
    troupe("stop")

    copied = copy.deepcopy(OPENAPI)
    for method, path in OPERATIONS:
        operation = copied["paths"][path][method.lower()]
        if example := ids.get(operation["operationId"]):
            operation["parameters"][0] = {
                **resolved(operation["parameters"][0]),
                "example": example,
            }
    return copied


@pytest.fixture
def check(troupe, tmp_path, document):
    """Runs schemathesis on the document. Gives the operations that succeeded at least once."""
    assert Path("/proc/net/route").read_text().count("\n") <= 1, "run scripts/test-openapi"
    log = tmp_path / "statuses"
    env = {"HOOK_SECRET": SECRET, "STATUS_LOG": log}
    hook = {"webhook": {"secret_env": "HOOK_SECRET"}}
    files = [
        troupe.pipeline(["sorter"], file="triage.yaml", triggers=hook),
        troupe.pipeline(["sorter"], file="typed.yaml", inputs={"count": {"type": "integer"}}),
    ]
    web = serve(Confined(troupe), *files, env={"HOOK_SECRET": SECRET})
    command = {"task": "t", "pipeline": {"agents": {"a": {"command": [str(PROGRAM), "--version"]}}}}
    assert "troupe-guardian" in web.post("/api/runs?wait=true", command, status=201)["error"]

    def run(*arguments):
        (tmp_path / "openapi.json").write_text(json.dumps(document))
        finished = subprocess.run(
            [
                Path(sys.executable).with_name("schemathesis"),
                *("--config-file", SETTINGS / "schemathesis.toml", "run", "openapi.json"),
                *("--url", web.url, "--header", f"Authorization: Bearer {OWNER}"),
                *("--checks", "all", "--generation-database", "none"),
                *("--seed", os.environ["SEED"], "--max-examples", os.environ["EXAMPLES"]),
                *arguments,
            ],
            cwd=tmp_path,
            env={"PYTHONPATH": SETTINGS, **env},
        )
        statuses = collections.defaultdict(collections.Counter)
        for method, path, status in map(str.split, log.read_text().splitlines()):
            statuses[method, path][int(status)] += 1
        routes = [route for route in OPERATIONS if route in statuses]
        for route in routes:
            print(*route, dict(sorted(statuses[route].items())))
        assert finished.returncode == 0
        return {route for route in routes if min(statuses[route]) < 300}

    yield run
    troupe("stop")
    web.process.finish()


def test_every_operation(check):
    # An operation that only ever refused has not been tested.
    assert check() == set(OPERATIONS)


def test_generated_pipelines(check, document):
    """The OpenAPI file takes any object as a `pipeline`, and a random one never loads. So these
    are drawn from the schema of pipeline files."""
    text = (ROOT / "scripts/packaging/pipeline.schema.json").read_text()
    pipeline = json.loads(text.replace("#/definitions/", "#/components/schemas/file-"))
    schemas = document["components"]["schemas"]
    schemas |= {f"file-{name}": part for name, part in pipeline.pop("definitions").items()}
    schemas["Submission"] = {
        "type": "object",
        "required": ["task", "pipeline"],
        "additionalProperties": False,
        "properties": {"task": {"const": "t"}, "pipeline": pipeline},
    }
    only = (
        "--include-operation-id",
        "submitRun",
        "--mode",
        "positive",
        "--phases",
        "coverage,fuzzing",
    )
    assert check(*only, "--generation-allow-x00", "false") == {("POST", "/api/runs")}
