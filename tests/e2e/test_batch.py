import json
import signal

import pytest
from harness import nanousd, of_type, sh
from model_server import Gate, HttpError, Reply


def echo(request):
    return request.messages[0].text.upper()


def test_results_keep_the_input_order_and_jobs_is_a_limit(troupe, server):
    first, others = Gate(), Gate()
    server.script = lambda r: Reply(echo(r), gate=first if echo(r) == "T0" else others)
    tasks = troupe.write("tasks.txt", "".join(f"t{i}\n" for i in range(12)))
    command = troupe.start("batch", troupe.pipeline(["a"]), tasks, "--jobs", 3)
    server.wait_for_requests(3)
    others.open()
    server.wait_for_requests(12)
    first.open()
    rows = command.finish().lines
    assert [(row["input_id"], row["output"]) for row in rows] == [
        (i + 1, f"T{i}") for i in range(12)
    ]
    assert server.peak_concurrency == 3 and "conversation" not in rows[0] and command.err == ""
    assert sum(nanousd(row["cost_usd"]) for row in rows) == server.bill


def test_warm_actors_are_reused_by_the_same_agent_only_and_forget(troupe, server):
    rows = troupe("batch", troupe.pipeline(["a", "b"]), "-", "--jobs", 1, stdin="x\ny\nz\n").lines
    starts = [e for row in rows for e in of_type(troupe.events(row["id"]), "turn_started")]
    assert len({(e["agent"], e["pid"]) for e in starts}) == len({e["pid"] for e in starts}) == 2
    assert len({request.connection for request in server.requests}) == 2
    assert [m.text for m in server.requests[4].messages] == ["z"]


def test_files_read_as_people_save_them(troupe):
    file = troupe.pipeline({"a": {"command": ["cat"]}})
    text = troupe.write("t.txt", "\ufeffpremière\r\n\r\n  \r\n第二 \rlast")
    rows = troupe("batch", file, text, "--full").lines
    assert [(r["input_id"], r["output"]) for r in rows] == [
        (1, "première"),
        (4, "第二"),
        (5, "last"),
    ]
    assert len(rows[0]["conversation"]) == 2
    lines = troupe.write(
        "t.JSONL", '\ufeff{"id":"é","task":"a\\nb"}\r\n\r\n{"id":7,"task":"c"}\r\n'
    )
    rows = troupe("batch", file, lines).lines
    assert [(r["input_id"], r["output"]) for r in rows] == [("é", "a\nb"), (7, "c")]


@pytest.mark.parametrize(
    ("second", "cause"),
    [
        (b"{broken", "one JSON object"),
        (b'{"id": 2}', 'no "task"'),
        (b'{"id": 1, "task": "b"}', "used twice"),
        (b'{"id": [], "task": "b"}', "text or a number"),
        (b'{"task": " "}', "empty"),
        (b'{"task": "\xe9"}', "UTF-8"),
    ],
)
def test_a_bad_row_is_found_before_anything_runs(troupe, server, second, cause):
    tasks = troupe.write("t.jsonl", b'{"id": 1, "task": "a"}\n' + second)
    error = troupe("batch", troupe.pipeline(["a"]), tasks, status=2).err
    assert "t.jsonl:2: " in error and cause in error and server.requests == []


def test_a_named_batch_pays_only_for_what_is_not_done(troupe, server):
    def second_agent_fails_on_b(r):
        return HttpError(400) if (echo(r)[0], r.system) == ("B", "You are y.") else "fine"

    server.script = second_agent_fails_on_b
    arguments = ("batch", troupe.pipeline(["x", "y"]), "-", "--name", "n")
    before = troupe(*arguments, stdin="a\nb\na\n", status=1)
    assert [row["status"] for row in before.lines] == ["done", "failed", "done"]
    assert "1 of 3 rows" in before.err and len(server.requests) == 6

    server.script = lambda request: "fine"
    after = troupe(*arguments, stdin="new\na\nb\na\n").lines
    assert [row["id"] for row in after[1:]] == [row["id"] for row in before.lines]
    assert len(server.requests) == 6 + 2 + 1


def test_a_named_batch_goes_on_with_an_edited_pipeline_and_repeats_nothing(troupe):
    mail = sh("tee -a sent")
    arguments = ("batch", troupe.pipeline({"mail": mail, "a": sh("grep good")}), "-", "--name", "n")
    troupe(*arguments, stdin="good\nbad\n", status=1)
    troupe.pipeline({"mail": mail, "a": sh("echo mended")})
    command = troupe(*arguments, stdin="good\nbad\n")
    assert [row["output"] for row in command.lines] == ["good\n", "mended\n"]
    assert troupe.read("sent").count("bad") == 1 and "2 of 2 rows were taken up" in command.err


@pytest.mark.parametrize("steps", ["the same", "changed"])
@pytest.mark.parametrize("ending", ["exec sleep 600", "kill -KILL $$"])
def test_a_repeat_does_not_hide_an_unknown_outcome(troupe, steps, ending):
    file = troupe.pipeline({"a": sh(f"echo ran >> log; {ending}", timeout_s=0.5)})
    arguments = ("batch", file, troupe.write("t.txt", "x\n"), "--name", "n")
    troupe(*arguments, status=1)
    effects = troupe.read("log")
    troupe.pipeline({"a" if steps == "the same" else "b": sh("echo ran >> log; echo ok")})
    command = troupe(*arguments, status=1)
    assert (command.lines[0]["reason"], troupe.read("log")) == ("outcome_unknown", effects)
    assert "1 only with --rerun" in command.err
    assert troupe(*arguments, "--rerun").lines[0]["output"] == "ok\n"
    assert troupe.read("log") == effects + "ran\n"


def test_a_name_does_not_reach_across_files_or_workspaces(troupe):
    elsewhere = troupe.write("other/x", "").parent
    here = troupe.pipeline({"a": sh("pwd")})
    there = troupe.pipeline({"a": sh("echo other file")}, file="other/p.json")
    outputs = [
        troupe("batch", file, "-", "--name", "n", *more, stdin="x").lines[0]["output"]
        for file, *more in ([here], [here, "--workspace", elsewhere], [there])
    ]
    assert outputs == [f"{troupe.workspace}\n", f"{elsewhere}\n", "other file\n"]


def test_json_lines_are_known_in_a_pipe(troupe):
    file = troupe.pipeline({"a": {"command": ["cat"]}})
    (row,) = troupe("batch", file, "-", stdin='\n{"id": "k", "task": "t"}\n').lines
    assert (row["input_id"], row["output"]) == ("k", "t")


@pytest.mark.parametrize(("how", "status"), [("ctrl-c", 130), ("stop", 1), ("kill", None)])
def test_a_stopped_batch_starts_no_more_and_can_be_finished(troupe, server, how, status):
    gate = Gate()
    server.script = lambda r: Reply(echo(r), gate=gate if r.number > 4 else None)
    rows = "".join(json.dumps({"id": i, "task": f"t{i}"}) + "\n" for i in range(10))
    arguments = ("batch", troupe.pipeline(["a"]), troupe.write("t.jsonl", rows), "--name", "n")
    command = troupe.start(*arguments, "--jobs", 2)
    gate.wait_for_arrivals(2)
    if how == "ctrl-c":
        command.send_signal(signal.SIGINT)
    elif how == "stop":
        troupe("stop")
    else:
        troupe.kill_everything()
    command.finish(status)
    assert len(server.requests) == 6
    gate.open()
    assert [row["output"] for row in troupe(*arguments).lines] == [f"T{i}" for i in range(10)]
    assert len(server.requests) == 12


def test_the_same_named_batch_twice_at_once_runs_each_row_once(troupe, server):
    tasks = troupe.write("t.txt", "".join(f"t{i}\n" for i in range(30)))
    arguments = ("batch", troupe.pipeline(["a"]), tasks, "--name", "n")
    first, second = troupe.start(*arguments), troupe.start(*arguments)
    assert first.finish().lines == second.finish().lines and len(server.requests) == 30
