"""Usage, bad input, listings, and what a terminal shows."""

import stat
import subprocess

import pytest
from harness import PROGRAM, sh
from model_server import Gate, Reply

CAT = {"a": {"command": ["cat"]}}
HOSTILE = "red \x1b[31m bell \x07 csi \x9b2J back \u202e"


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["frobnicate"], "no command 'frobnicate'"),
        (["run"], "usage: troupe run FILE"),
        (["run", "p.json", "two", "words"], "quote"),
        (["run", "p.json", "x", "--nope"], "no option '--nope'"),
        (["run", "p.json", "x", "--model"], "needs a value"),
        (["run", "absent.yaml", "x"], "absent.yaml"),
        (["run", "typo.yaml", "x"], 'typo.yaml:3: unknown key "instrutions"'),
        (["run", "p.json", " "], "task is empty"),
        (["run", "p.json", "x", "--attach", "absent.txt"], "absent.txt"),
        (["run", "p.json", "x", "--attach", "binary"], "binary:1: this is not UTF-8"),
        (["run", "p.json", "x", "--attach", "/dev/zero"], "limit of 4 MiB"),
        (["run", "p.json", "x", "--workspace", "absent"], "workspace absent"),
        (["run", "p.json", "x", "--model", "openai/gpt-5"], "OPENAI_API_KEY is not set"),
        (["batch", "p.json", "-"], "no tasks"),
        (["batch", "p.json", "-", "--jobs", "0"], "from 1 to"),
        (["check", "typo.yaml"], '"instructions"'),
    ],
)
@pytest.mark.sqlite
def test_bad_input_is_one_line_and_starts_nothing(troupe, arguments, cause):
    troupe.pipeline(["a"])
    troupe.write("typo.yaml", "model: local/m\nagents:\n  a: {instrutions: x}\n")
    troupe.write("binary", b"\x89PNG\0")
    command = troupe(*arguments, status=2)
    assert cause in command.err and command.err.count("\n") == 1 and command.out == ""
    assert not troupe.home.exists()


def test_the_task_comes_from_an_argument_standard_input_or_files(troupe):
    file = troupe.pipeline(CAT)
    troupe.write("notes.txt", "\ufeffnaïve\r\n")
    assert troupe("run", file, "--", "- a bullet").out == "- a bullet\n"
    assert troupe("run", file, stdin="piped").out == "piped\n"
    attached = troupe("run", file, "Read", "--attach", "notes.txt", env={"LANG": "C"})
    assert attached.out == 'Read\n\n<file name="notes.txt">\nnaïve\n</file>\n'
    assert attached.err == ""


@pytest.mark.sqlite
def test_check_draws_the_flow_and_needs_no_key(troupe, server):
    file = troupe.pipeline({"writer": {"max_tokens": 1000}, "lint": sh("cat")})
    command = troupe("check", file, env={"LAB_KEY": None})
    assert command.out.index("writer") < command.out.index("lint") and "$0.01" in command.out
    assert "LAB_KEY" in command.err and server.requests == [] and not troupe.home.exists()


def test_listings(troupe, server):
    assert troupe("ps", "--all", "--json").json == []
    gate = Gate()
    server.script = ["Done", Reply("Held", gate=gate)]
    file = troupe.pipeline(["a"], name="listed")
    done = troupe.run(file)["id"]
    held = troupe("run", file, "second", "--detach").out.strip()
    gate.wait_for_arrivals()

    assert [(r["id"], r["status"]) for r in troupe("ps", "--json").json] == [(held, "running")]
    assert [r["id"] for r in troupe("ps", "--all", "--json").json] == [held, done]
    assert held in troupe("ps").out and "Done" in troupe("show", done[:8].upper()).out
    status = troupe.status()
    ((worker,), (actor,)) = status["workers"], status["actors"]
    assert (actor["run"], actor["agent"], actor["worker"]) == (held, "a", worker["name"])
    assert troupe.processes()[actor["pid"]] == "troupe-actor" and held in troupe("status").out
    assert "no run 'zz'" in troupe("show", "zz", status=1).err
    assert stat.S_IMODE(troupe.home.stat().st_mode) == 0o700


def test_a_long_listing_is_whole_and_a_shared_prefix_is_refused(troupe):
    rows = troupe("batch", troupe.pipeline(["a"]), "-", "--jobs", 16, stdin="x\n" * 1100).lines
    listed = troupe("ps", "--all", "--json").json
    assert sorted(row["id"] for row in listed) == sorted(row["id"] for row in rows)
    assert "several runs" in troupe("show", "a", status=1).err


def test_a_state_directory_may_have_a_long_path(troupe):
    troupe.home = troupe.home / ("d" * 150)
    troupe.env["TROUPE_HOME"] = str(troupe.home)
    assert troupe("run", troupe.pipeline(CAT), "x").out == "x\n"


def test_a_broker_in_the_foreground_is_the_only_one(troupe):
    broker = troupe.start_broker()
    assert troupe.status()["broker_pid"] == broker.pid
    assert "already runs" in troupe("broker", status=1).err
    troupe("stop")
    broker.finish()


def test_an_answer_that_cannot_be_written_is_a_failure(troupe):
    with open("/dev/full", "w") as full:
        arguments = [PROGRAM, "run", troupe.pipeline(CAT), "x"]
        done = subprocess.run(arguments, stdout=full, stderr=subprocess.PIPE, env=troupe.env)
    assert done.returncode == 1 and b"No space left" in done.stderr


def test_a_terminal_shows_text_as_it_streams(troupe, server):
    gate = Gate()
    server.script = [Reply("First half, second half", gate=gate, after=11), "The end"]
    terminal = troupe.terminal("run", troupe.pipeline(["writer", "editor"]), "x")
    terminal.expect("writer")
    terminal.expect("First half,")
    gate.open()
    text = terminal.finish().text
    assert "First half, second half\n" in text and text.count("The end") == 1
    assert "tokens in" in text and "$0.000" in text and "\x1b[1m" in text


def test_a_redirected_answer_is_exact_while_the_terminal_is_safe(troupe, server):
    server.script = [HOSTILE]
    with (troupe.workspace / "answer").open("w") as answer:
        file = troupe.pipeline(["a"])
        terminal = troupe.terminal("run", file, "x", env={"NO_COLOR": "1"}, stdout=answer).finish()
    assert troupe.read("answer") == HOSTILE + "\n" and "red \\u001b[31m" in terminal.text


@pytest.mark.parametrize("arguments", [["show"], ["show", "--json"], ["watch"], ["resume"], []])
def test_no_control_character_reaches_a_terminal(troupe, arguments):
    run = troupe.run(troupe.pipeline(CAT), HOSTILE)["id"]
    arguments = [*arguments, run] if arguments else ["ps", "--all"]
    text = troupe.terminal(*arguments, env={"NO_COLOR": "1"}).finish().text
    assert "red" in text and not set(text) & set("\x1b\x07\x9b\u202e")


def test_a_key_that_a_server_echoes_is_neither_shown_nor_stored(troupe, server):
    gate = Gate()
    server.script = [Reply(f"Got it: {server.key}, thanks", gate=gate, after=20)]
    file = troupe.pipeline({"a": {}, "b": sh("echo $DEPLOY_TOKEN", env=["DEPLOY_TOKEN"])})
    terminal = troupe.terminal("run", file, "x", env={"DEPLOY_TOKEN": "made-up-token"})
    terminal.expect("Got it: ")
    gate.open()
    text = terminal.finish().text
    assert "Got it: [redacted LAB_KEY], thanks" in text and "[redacted DEPLOY_TOKEN]" in text
    assert b"made-up" not in troupe.stored()


def test_ctrl_c_at_a_terminal_pauses(troupe, server):
    server.script = [Reply("Never ends", fault="stall", after=5)]
    terminal = troupe.terminal("run", troupe.pipeline(["a"]), "x")
    terminal.expect("Never")
    terminal.type("\x03")
    assert "troupe resume" in terminal.finish(130).text


def test_a_batch_shows_its_progress(troupe, server):
    gate = Gate()
    server.script = ["a", Reply("b", gate=gate)]
    tasks = troupe.write("t.txt", "1\n2\n")
    terminal = troupe.terminal("batch", troupe.pipeline(["a"]), tasks, "--jobs", 1)
    terminal.expect("1/2")
    gate.open()
    assert "2 of 2 done" in terminal.finish().text
