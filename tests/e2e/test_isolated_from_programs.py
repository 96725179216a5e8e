"""Isolated work over HTTP and from the two libraries."""

import json

import troupe as sdk
from gateway import Gateway
from harness import needs_sandbox, sh
from test_c_sdk import c, prefix, says  # noqa: F401
from test_isolated import WINNER, isolated, make_project
from test_python_sdk import client  # noqa: F401

pytestmark = needs_sandbox


def test_a_patch_of_several_chunks_over_http(troupe):
    make_project(troupe)
    agents = {"long": sh("seq 400000 >numbers"), "idle": sh("true")}
    file = troupe.pipeline(agents, steps=[isolated("long", "long"), isolated("idle", "idle")])
    with Gateway(troupe) as web:
        run = web.submit(file)
        web.wait(run, "done")
        assert [patch["name"] for patch in web.get(f"/api/runs/{run}")["patches"]] == [*agents]
        patch = web.request("GET", f"/api/runs/{run}/diff?name=long").text
        assert patch.endswith("\n+400000\n") and patch == troupe("diff", run, "long").out
        assert web.request("GET", f"/api/runs/{run}/diff?name=idle").text == ""
        assert "long, idle" in web.get(f"/api/runs/{run}/diff", status=404)["error"]


def test_from_python(client, troupe):  # noqa: F811
    make_project(troupe)
    builder = sdk.PipelineBuilder().participants(fix=sh("echo new >app.txt"))
    pipeline = builder.add(sdk.isolated("fix", name="one")).add(sdk.apply("one")).build()
    result = client.run(pipeline, "t")
    assert client.get_run(result.id).diff(result.patches[0]).endswith(b"-old\n+new\n")
    assert troupe.read("app.txt") == "new\n"


def test_from_c(c, troupe):  # noqa: F811
    make_project(troupe)
    c.do("builder p", says("judge", {"winner": "b"}))
    c.do(("option", "judge", "output_schema", json.dumps(WINNER)))
    for name in "abc":
        c.do(f"command {name} touch {name}", f"isolated {name}", f"add {name}", "end")
    c.do("add judge", "apply_chosen judge winner", "apply c", "build", "start go")
    assert c("wait")["status"] == "done"
    assert [(troupe.workspace / name).exists() for name in "abc"] == [False, True, True]
