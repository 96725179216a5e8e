"""Work that has no end of its own has a daily ceiling, even if nobody sets one."""

import pytest
from gateway import serve
from harness import sh
from model_server import HttpError

# A reply of 300 tokens would cost $30.
DEAR = {"prices": {"lab/m": {"input": 0, "output": 100_000}}}
TASK = {"task": "t"}


def budgets(troupe):
    rows = troupe("budget", "show", "--json").json
    return {row["name"]: (row["max_usd"], row["per"]) for row in rows}


def start(web, name, **options):
    return web.post(f"/api/pipelines/{name}/runs?wait=true", TASK, status=201, **options)


def test_callers_share_a_daily_ceiling_that_the_publisher_can_raise(troupe, server):
    # The call fits on no day, so it makes no difference if a new one begins meanwhile.
    file = troupe.pipeline({"a": {"max_tokens": 300}}, **DEAR)
    with serve(troupe, file) as web:
        app = {"token": web.token("app", "caller")}
        result = start(web, "p", **app)
        assert (result["status"], result["reason"]) == ("paused", "budget")
        chat = web.post("/api/pipelines/p/conversations", {}, status=201, **app)["id"]
        said = web.post(f"/api/runs/{chat}/prompts?wait=true", {"text": "t"}, status=None, **app)
        assert said["prompt"]["finish"] == "budget" and not server.requests
        assert budgets(troupe) == {"default:p": (25, "day")}
        troupe("budget", "set", "default:p", 1000)
    with serve(troupe, file) as web:
        assert start(web, "p", **app)["status"] == "done"
    assert budgets(troupe) == {"default:p": (1000, "day")}


def test_which_published_pipelines_have_it(troupe, server):
    troupe("budget", "set", "own", 3)
    files = [
        troupe.pipeline(["a"], file="small.json", budget=1),
        troupe.pipeline(["a"], file="large.json", budget=40),
        troupe.pipeline(["a"], file="shares.json", budget={"shared": "own"}),
        troupe.pipeline(["a"], file="unpriced.json", prices={}),
        troupe.pipeline({"a": sh("cat")}, file="free.json"),
    ]
    with serve(troupe, *files) as web:
        results = [start(web, file.stem) for file in files]
    assert {result["status"] for result in results} == {"done"}
    assert [result.get("shared_budget") for result in results] == [
        "default:small",
        "default:large",
        "own",
        "default:unpriced",
        None,
    ]
    assert budgets(troupe) == {
        "default:small": (25, "day"),
        "default:large": (40, "day"),
        "default:unpriced": (25, "day"),
        "own": (3, None),
    }
    assert "shared_budget" not in troupe.run(files[0])


def test_a_schedule_stops_at_it(troupe, server):
    triggers = {"schedule": {"every": "1s", "task": "t"}}
    file = troupe.pipeline({"a": {"max_tokens": 300}}, triggers=triggers, **DEAR)
    assert "default:p, which starts at $25" in troupe("check", file).out
    with serve(troupe, file):
        troupe.wait_for_event("run_paused", count=2)
    assert not server.requests


def test_an_agent_that_repeats_for_ever_stops_at_it(troupe, server):
    agents = {"a": {"every": "1s", "max_tokens": 300}}
    file = troupe.pipeline(agents, name="disk watch " + "x" * 50, **DEAR)
    stopped = troupe("run", file, "t", status=3)
    assert "`troupe budget set default:disk_watch_xxx" in stopped.err and not server.requests


@pytest.mark.parametrize(
    ("agent", "keys", "options", "expected"),
    [
        ({}, {}, [], "default:p"),
        ({"max_turns": 50}, {}, [], None),
        ({}, {"budget": 100}, [], None),
        ({}, {}, ["--budget", 100], None),
    ],
)
def test_a_limit_of_your_own_replaces_it(troupe, agent, keys, options, expected):
    file = troupe.pipeline({"a": {"every": "1d", **agent}}, **keys)
    result = troupe("send", file, "t", "--once", "--json", *options).json
    assert result.get("shared_budget") == expected


def test_a_batchs_ceiling_replaces_it(troupe):
    file = troupe.pipeline({"a": {"every": "1d", "max_tokens": 300}}, **DEAR)
    stopped = troupe("batch", file, troupe.write("rows.txt", "t\n"), "--budget", 1, status=3)
    assert "the batch's budget" in stopped.err and budgets(troupe) == {}


def test_a_reload_that_adds_every_brings_it(troupe, server):
    server.script = lambda request: HttpError(400)
    run = troupe.run(troupe.pipeline(["a"]), status=1)["id"]
    troupe.pipeline({"a": {"every": "1d"}})
    troupe("resume", run, "--reload", "--detach")
    assert troupe.show(run)["shared_budget"] == "default:p"
