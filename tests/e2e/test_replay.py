"""`troupe export` and `troupe replay`."""

import json
import shutil
import subprocess
import sys

import pytest
import test_compaction as compaction
import troupe as sdk
from harness import APIS, PROGRAM, ROOT, needs_sandbox, sh
from model_server import Call, HttpError, Reply
from recorded_requests import assert_replays, assert_requests_are_shown_as_sent, replay_elsewhere
from test_attachments import png
from test_isolated import make_project
from test_python_sdk import become


def noting(name, then="cat", **keys):
    """A command whose every run shows in the file `effects`."""
    return sh(f"echo {name} >>effects; {then}", **keys)


def with_effects(troupe, api="openai-chat", instructions="Look it up.", file="p.json", **keys):
    book = {
        "mcp": {
            "command": ["sh", "-c", 'echo mcp >>effects; exec python3 -c "$0"', compaction.PAGES]
        }
    }
    agents = {
        "first": noting("command"),
        "a": {
            "instructions": instructions,
            "tools": ["t", "book", "write_file", "read_file"],
            "allow": ["*"],
        },
        "b": {"instructions": "Check it."},
    }
    return troupe.pipeline(
        agents,
        api=api,
        file=file,
        tools={"t": noting("tool", description="Repeats."), "book": book},
        notify=noting("notify", "true", events=["run_finished"]),
        **keys,
    )


def run_with_effects(troupe, server, api="openai-chat"):
    troupe.write("shot.png", png())
    troupe.write("seen.png", png(50))
    server.script = [
        Reply(calls=[Call("t", {"x": 1}), compaction.read(1, 80)], reasoning="hm"),
        Reply(calls=[Call("read_file", {"path": name}) for name in ("seen.png", "none")]),
        Reply(calls=[Call("write_file", {"path": "made.txt", "content": "new"})]),
        "Found.",
        "Checked.",
    ]
    file = with_effects(troupe, api, budget={"max_usd": 5})
    return troupe.run(file, "go", "--attach", "shot.png")["id"]


@needs_sandbox
@pytest.mark.parametrize("api", APIS)
def test_an_export_replays_elsewhere_with_no_key_no_network_and_no_effects(
    troupe, server, api, tmp_path
):
    run = run_with_effects(troupe, server, api)
    assert set(troupe.read("effects").split()) == {"command", "tool", "mcp", "notify"}
    other, scratch = tmp_path / "other", tmp_path / "scratch"
    other.mkdir()
    scratch.mkdir()
    troupe("export", run, "--out", other / "run.jsonl")
    assert server.key not in (other / "run.jsonl").read_text()
    for path in troupe.workspace.iterdir():
        path.unlink()
    env = {"PATH": "/usr/bin:/bin", "TROUPE_HOME": str(other / "state"), "TMPDIR": str(scratch)}
    offline = ["bwrap", "--dev-bind", "/", "/", "--unshare-net"]
    replay = subprocess.run(
        [*offline, PROGRAM, "replay", "run.jsonl"],
        cwd=other,
        env=env,
        capture_output=True,
        text=True,
    )
    assert (replay.returncode, replay.stdout) == (0, "same: 5 of 5 requests as recorded\n"), replay
    assert [path.name for path in other.iterdir()] == ["run.jsonl"]
    assert list(troupe.workspace.iterdir()) == list(scratch.iterdir()) == []


def test_an_edit_shows_as_the_first_difference(troupe, server):
    run = run_with_effects(troupe, server)
    effects = troupe.read("effects")
    troupe("replay", run, "--file", "p.json", env={"LAB_KEY": None})
    edited = with_effects(troupe, instructions="Look it over.", file="edited.json")
    assert troupe("replay", run[:6], "--file", edited, status=1).out == (
        "request 1, by a, differs at messages[0].content\n"
        '  recorded: "Look it up."\n'
        '  replayed: "Look it over."\n'
        "differs: 1 of 5 requests as recorded\n"
    )
    assert (troupe.read("effects"), troupe.only_run(), len(server.requests)) == (effects, run, 5)


@pytest.mark.parametrize(
    ("agents", "what"),
    [
        ({"a": {}, "b": {"temperature": 0}}, "request 2, by b, differs at temperature"),
        ({"a": {}, "b": {}, "c": {}}, "c takes a turn that the recording does not have"),
        ({"a": {}, "c": {}}, "c takes a turn that the recording does not have"),
        ({"a": {}, "b": sh("touch ran")}, "request 2, by b, is not made"),
    ],
)
def test_other_edits_differ_too(troupe, agents, what):
    run = troupe.run(troupe.pipeline({"a": {}, "b": {}}))["id"]
    assert replay_elsewhere(
        troupe, run, "--file", troupe.pipeline(agents), status=1
    ).out.startswith(what)
    assert not (troupe.workspace / "ran").exists()


def test_a_step_that_is_left_out_is_a_difference(troupe):
    run = troupe.run(troupe.pipeline({"a": {}, "b": {}, "c": sh("cat")}))["id"]
    out = troupe("replay", run, "--file", troupe.pipeline({"a": {}, "b": {}}), status=1).out
    assert "c does not give its recorded reply: the replay does not reach that turn" in out


def test_the_task_is_made_again_from_the_recorded_inputs(troupe):
    def file(task):
        return troupe.pipeline(["a"], inputs={"topic": {"type": "string"}}, task=task)

    run = troupe("run", file("On ${{ inputs.topic }}"), "--set", "topic=tides", "--json").json["id"]
    assert_replays(troupe, run)
    out = troupe("replay", run, "--file", file("About ${{ inputs.topic }}"), status=1).out
    assert '"On tides"' in out and '"About tides"' in out


def test_loops_lists_and_branches(troupe, server):
    def script(request):
        if request.schema and "items" in request.schema["properties"]:
            return json.dumps({"items": ["x", "x", "y"]})
        if request.schema:
            return json.dumps({"ok": len(request.messages) > 3})
        return f"Reply {request.number}."

    def answering(name, schema):
        return {
            "output_schema": {"type": "object", "properties": {name: schema}, "required": [name]}
        }

    server.script = script
    agents = {
        "judge": answering("ok", {"type": "boolean"}),
        "split": answering("items", {"type": "array", "items": {"type": "string"}}),
        **{name: {} for name in ("each", "left", "right")},
    }
    steps = [
        {
            "repeat": {
                "steps": ["judge"],
                "until": {"agent": "judge", "field": "ok", "equals": True},
                "max": 5,
            }
        },
        "split",
        {"for_each": {"agent": "split", "field": "items", "steps": ["each"]}},
        {"parallel": ["left", "right"]},
    ]
    result = troupe.run(troupe.pipeline(agents, steps=steps))
    report = assert_replays(troupe, result["id"])
    assert (report["requests"], report["output"]) == (len(server.requests), result["output"])


def test_delegates_handoffs_and_sub_pipelines(troupe, server):
    def script(request):
        name = request.system.split()[0]
        if any(message.role == "tool" for message in request.messages):
            return Reply(calls=[Call("transfer_to_closer")]) if name == "lead" else "Gathered."
        if name in ("lead", "middle"):
            tools = ["middle", "middle", "inner", "middle"] if name == "lead" else ["leaf"] * 2
            return Reply(calls=[Call(tool, {"task": f"t{n}"}) for n, tool in enumerate(tools)])
        return f"Reply {request.number}."

    def agent(name, **keys):
        return {"instructions": name, "description": name, **keys}

    server.script = script
    troupe.pipeline({"one": agent("one"), "two": noting("two")}, file="inner.json")
    agents = {
        "lead": agent("lead", delegates=["middle", "inner"], handoffs=["closer"]),
        "middle": agent("middle", delegates=["leaf"]),
        "leaf": agent("leaf"),
        "inner": {"description": "inner", "pipeline": "./inner.json"},
        "closer": agent("closer"),
    }
    run = troupe.run(troupe.pipeline(agents))["id"]
    assert assert_replays(troupe, run)["requests"] == len(server.requests) == 16
    assert troupe.read("effects") == "two\n"


@pytest.mark.parametrize("cause", ["limit", "overflow"])
def test_compaction(troupe, server, cause):
    server.script = compaction.reading(25, 800, thought="thinking " * 100)
    server.context_tokens = 5000 if cause == "overflow" else server.context_tokens
    limit = {"context_tokens": 5000} if cause == "limit" else {}
    run = troupe.run(compaction.reader(troupe, "anthropic", **limit))["id"]
    assert compaction.summaries(server)
    assert bool(compaction.only_overflows(server)) == (cause == "overflow")
    assert assert_replays(troupe, run)["requests"] == len(server.requests)


def test_what_people_answered_is_replayed_with_nobody_asked(troupe, server):
    server.script = [Reply(calls=[Call("t", {"n": n}) for n in (1, 2)]), "Draft.", "Better."]
    tools = {"t": noting("tool", description="Repeats.")}
    file = troupe.pipeline({"a": {"tools": ["t"]}}, tools=tools, approve=True)
    result = troupe.run(file, status=4)
    first, second = (request["id"] for request in result["pending"])

    def pending():
        return troupe("resume", result["id"], "--json", status=4).json["pending"][0]["id"]

    troupe("approve", first, "--args", '{"n": 5}')
    troupe("reject", second, "not that one")
    troupe("revise", pending(), "make it better")
    troupe("approve", pending())
    troupe("resume", result["id"])
    assert assert_replays(troupe, result["id"])["output"] == "Better."
    assert troupe.read("effects") == "tool\n"


def test_a_question_has_its_recorded_answer(troupe, server):
    server.script = [Reply(calls=[Call("ask_user", {"question": "Which?"})]), "That one."]
    result = troupe.run(troupe.pipeline({"a": {"tools": ["ask_user"]}}), status=4)
    troupe("answer", result["pending"][0]["id"], "The blue one")
    troupe("resume", result["id"])
    assert assert_replays(troupe, result["id"])["requests"] == 2


@needs_sandbox
def test_isolated_work_has_its_recorded_diff_and_is_not_applied(troupe, server):
    make_project(troupe)
    server.script = [
        Reply(calls=[Call("shell", {"command": "echo new >app.txt"})]),
        "Done.",
        "Good.",
    ]
    agents = {"fixer": {"preset": "coder", "allow": ["*"]}, "judge": {}}
    steps = [{"isolated": {"name": "one", "steps": ["fixer"]}}, "judge", {"apply": "one"}]
    run = troupe.run(troupe.pipeline(agents, steps=steps))["id"]
    assert b"+new" in server.requests[2].raw and troupe.read("app.txt") == "new\n"
    troupe.write("app.txt", "old\n")
    assert_requests_are_shown_as_sent(troupe, server)
    assert assert_replays(troupe, run)["requests"] == 3
    assert troupe.read("app.txt") == "old\n"


def test_a_rejected_plan_starts_no_delegate(troupe, server):
    server.script = [Reply(calls=[Call("b", {"task": "help"})]), "Alone, then."]
    file = troupe.pipeline({"a": {"delegates": ["b"], "plan": True}, "b": {"description": "Helps"}})
    result = troupe.run(file, status=4)
    troupe("revise", result["pending"][0]["id"], "do it yourself")
    troupe("resume", result["id"])
    assert assert_replays(troupe, result["id"])["requests"] == 2


@needs_sandbox
def test_a_conversation_with_a_briefing_a_job_a_wakeup_a_failure_and_a_clear(troupe, server):
    troupe.write("AGENTS.md", "Use tabs.")
    server.script = [
        Reply(calls=[Call("run_background", {"command": "echo job >>effects; sleep 0.2"})]),
        "Started.",
        Reply(calls=[Call("schedule_wakeup", {"delay_secs": 1, "prompt": "Wake up"})]),
        "Asleep.",
        "Awake.",
        HttpError(400, "No."),
        "Second.",
        "Afresh.",
    ]
    agent = {"preset": "coder", "tools": ["run_background", "schedule_wakeup"], "allow": ["*"]}
    run = troupe("send", troupe.pipeline({"a": agent}), "one", "--json").json["id"]
    troupe("send", run, "refused", status=1)
    troupe("send", run, "two")
    troupe("clear", run)
    troupe("send", run, "three")
    troupe.write("AGENTS.md", "Use spaces.")
    assert assert_replays(troupe, run)["requests"] == 7
    troupe("replay", run, "--file", "p.json")
    assert troupe.read("effects") == "job\n"


def test_a_failed_run_its_resumption_and_its_fork(troupe, server):
    server.script = ["One.", Reply("Cut", stop="refusal"), "Two.", "Again."]
    run = troupe.run(troupe.pipeline(["a", "b"]), status=1)["id"]
    assert assert_replays(troupe, run)["requests"] == 2
    troupe("resume", run)
    assert assert_replays(troupe, run)["output"] == "Two."
    fork = troupe("fork", run, "--from", "b", "--json").json["id"]
    assert assert_replays(troupe, fork)["requests"] == 1


def test_a_function_is_replayed_without_its_process(troupe, server, monkeypatch):
    become(monkeypatch, troupe)
    file = troupe.pipeline({"shout": {"external": "shout"}, "a": {}})
    with sdk.serving(sdk.participant("shout")(lambda turn: turn.text.upper())):
        run = troupe.run(file)["id"]
    assert "THE TASK" in server.requests[0].messages[-1].text
    assert_replays(troupe, run)


def test_a_damaged_file_is_refused_and_windows_line_ends_are_not(troupe):
    troupe.write("shot.png", png())
    run = troupe.run(troupe.pipeline(["a", "b"]), "go", "--attach", "shot.png")["id"]
    text = troupe("export", run).out
    lines = text.splitlines(keepends=True)
    damaged = {
        "": "cut short or damaged",
        "model: x\n": "line 1: it is not a file that `troupe export` wrote",
        text.replace('"troupe_recording":1', '"troupe_recording":2'): "a later version",
        "".join(lines[:2]): "cut short or damaged",
        "".join(lines[:-1]): "cut short or damaged",
        text[:-20]: "line 4: it is cut short or damaged",
        text.replace('"stop":"end"', '"stop":7'): "line 2: calls: reply: stop:",
    }
    for content, error in damaged.items():
        assert error in troupe("replay", troupe.write("bad.jsonl", content), status=2).err
    troupe("replay", troupe.write("crlf.jsonl", text.replace("\n", "\r\n") + "\r\n"))


def test_from_python(troupe, server, monkeypatch):
    become(monkeypatch, troupe)

    def pipeline(instructions):
        builder = sdk.PipelineBuilder().model("local/m")
        return builder.participants(a=sdk.agent(instructions)).build()

    model = sdk.script("replies.json", a=["Scripted."])
    with sdk.Client() as client:
        run = client.start(pipeline("Be brief."), "go", model=model)
        assert run.wait().output == "Scripted."
        assert json.loads(run.request(1))["messages"][0]["content"] == "Be brief."
        run.export("run.jsonl")
    assert sdk.replay(run.id) and sdk.replay("run.jsonl", pipeline("Be brief."), model=model)
    edited = sdk.replay("run.jsonl", pipeline("Be long."), model=model)
    assert not edited and (edited.difference.request, edited.difference.replayed) == (
        1,
        '"Be long."',
    )
    with pytest.raises(sdk.TroupeError, match=r"none\.jsonl"):
        sdk.replay("none.jsonl")


def test_the_pytest_example_needs_no_key_and_notices_an_edit(troupe):
    folder = shutil.copytree(ROOT / "examples/testing", troupe.workspace / "testing")
    env = {**troupe.env, "PYTHONPATH": str(ROOT / "actors/sdk/python")}
    del env["LAB_KEY"]

    def run_pytest():
        argv = [sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider"]
        base = f"--basetemp={troupe.workspace / 'tmp'}"
        return subprocess.run(
            [*argv, base], cwd=folder, env=env, capture_output=True, text=True
        ).stdout

    assert "3 passed" in run_pytest()
    file = folder / "triage.yaml"
    file.write_text(file.read_text().replace("two sentences", "ten sentences"))
    assert "1 failed, 2 passed" in (out := run_pytest()) and "ten sentences" in out
