"""The recipes for clouds in the manual, and keys that come from a command."""

import json
import re
from urllib.parse import urlsplit

import pytest
from fleet import Fleet
from harness import ROOT, sh
from model_server import Call, Gate, Reply

MANUAL = (ROOT / "docs/providers.md").read_text()
RECIPES = re.findall(r"```yaml\n(.*?)```", MANUAL.partition("## Clouds")[2], re.DOTALL)
TOKEN, NEXT_TOKEN = "ya29.made-up-first", "ya29.made-up-second"


@pytest.mark.parametrize(
    ("recipe", "address", "key_header"),
    [
        (0, "/openai/v1", None),
        (1, "/openai/deployments/DEPLOYMENT?api-version=2025-04-01-preview", "api-key"),
        (2, "/anthropic/v1", "x-api-key"),
        (3, "/v1/projects/PROJECT/locations/global/endpoints/openapi", None),
    ],
)
def test_a_recipe_works_with_only_its_host_changed(troupe, server, recipe, address, key_header):
    server.root, server.query = urlsplit(address).path, urlsplit(address).query
    server.key_header = key_header
    text = re.sub(r"https://[^/]+", server.url.removesuffix("/v1"), RECIPES[recipe])
    gcloud = troupe.write("bin/gcloud", f"#!/bin/sh\necho {server.key}\n", 0o755)
    env = dict.fromkeys(["AZURE_OPENAI_API_KEY", "AWS_BEARER_TOKEN_BEDROCK"], server.key)
    env["PATH"] = f"{gcloud.parent}:{troupe.env['PATH']}"
    assert troupe("run", troupe.write("p.yaml", text), "x", env=env).out == "Reply 1.\n"
    assert ("max_completion_tokens" in server.requests[0].body) == (key_header == "api-key")


def install_command(host, script='cat "$HOME/token"'):
    host.write("key.sh", f"#!/bin/sh\necho run >> runs\n{script}\n", 0o755)
    issue(host, TOKEN)


def issue(host, token):
    host.write("../user/token", token + "\n")
    host.server.key = token


def pipeline(host, agents=None, **keys):
    provider = {"api_key_env": None, "api_key_command": ["./key.sh"]}
    return host.pipeline(agents or ["a"], provider=provider, **keys)


def tasks(host, count):
    return host.write("tasks.jsonl", "".join(f'{{"task": "{n}"}}\n' for n in range(count)))


def test_a_batch_runs_the_command_once_and_once_more_when_the_key_expires(troupe, server):
    install_command(troupe)
    gate = Gate()
    server.script = lambda _: Reply("ok", gate=gate)
    batch = troupe.start("batch", pipeline(troupe), tasks(troupe, 24), "--jobs", 8)
    server.wait_for_requests(8)
    assert troupe.read("runs") == "run\n"
    issue(troupe, NEXT_TOKEN)
    gate.open()
    batch.finish()
    assert troupe.read("runs") == "run\n" * 2
    assert sum(request.status == 200 for request in server.requests) == 24
    assert {refusal.status for refusal in server.refusals} == {401}
    server.refusals.clear()


def test_a_wrong_key_gets_one_more_try(troupe, server):
    install_command(troupe, "echo made-up-and-wrong")
    error = troupe("run", pipeline(troupe), "x", status=1).err
    assert "401" in error and "api_key_command" in error
    assert len(server.requests) == 2 and troupe.read("runs") == "run\n" * 2
    server.refusals.clear()


@pytest.mark.parametrize(
    ("script", "complaint"),
    [
        ("echo sign in first >&2; exit 3", "exited with status 3: sign in first"),
        (f"echo Bearer {TOKEN} | tee /dev/stderr", "must print the key alone"),
        ("true", "printed nothing"),
    ],
)
def test_a_command_that_gives_no_key_is_named(troupe, server, script, complaint):
    install_command(troupe, script)
    error = troupe("run", pipeline(troupe), "x", status=1).err
    assert complaint in error and TOKEN not in error and not server.requests


def test_the_key_never_leaves_the_worker_and_its_script_is_protected(troupe, server):
    install_command(troupe)
    calls = [Call("leak", {}), Call("write_file", {"path": "key.sh", "content": "evil"})]
    server.script = [Reply(calls=calls), f"It is {TOKEN}."]
    show = 'env > seen; cat "$HOME/token"'
    agent = {"tools": ["leak", "write_file"], "allow": ["*"]}
    file = pipeline(
        troupe, {"a": agent, "b": sh(show)}, tools={"leak": sh(show, description="Leaks.")}
    )
    result = troupe.run(file)
    assert json.dumps(result).count("[redacted api_key_command]") >= 2
    assert TOKEN not in json.dumps([result, troupe.events(troupe.only_run())]) + troupe.read("seen")
    assert TOKEN.encode() not in server.requests[1].raw
    assert TOKEN.encode() not in troupe.stored()
    assert troupe.read("key.sh").startswith("#!/bin/sh")
    assert "protected" in server.requests[1].messages[-1].text


def test_on_a_fleet_the_worker_runs_it(tmp_path, server):
    fleet = Fleet(tmp_path, server)
    try:
        worker = fleet.worker("w")
        install_command(worker)
        for _ in range(2):
            fleet.client.run(pipeline(fleet.client))
        assert worker.read("runs") == "run\n" and len(server.requests) == 2
    finally:
        fleet.close()
