"""Conversations: send, chat, interrupt, clear and close."""

import json
import os
import subprocess

import pytest
from harness import APIS, PROGRAM, SANITIZED, kill, nanousd, sh, wait_for
from model_server import Call, Gate, HttpError, Reply

TURNS = int(os.environ.get("TROUPE_TEST_TURNS", "200"))
STEP = {"type": "object", "properties": {"n": {"type": "integer"}}}
STAGED = sh(
    "n=$(tr -dc 0-9); touch at$n; until [ -e go$n ]; do sleep 0.02; done; echo ok", parameters=STEP
)


def send(troupe, target, prompt, *arguments, **options):
    return troupe("send", target, prompt, "--json", *arguments, **options).json


def said(request):
    return [message.text for message in request.messages]


@pytest.mark.parametrize("api", APIS)
def test_a_conversation_outlasts_its_processes(troupe, server, api):
    server.script = [Reply("Hello", reasoning="hm"), "Ada"]
    first = send(troupe, troupe.pipeline(["a"], api=api), "I am Ada")
    assert (first["status"], first["output"]) == ("idle", "Hello")
    troupe.kill_everything()
    assert troupe("send", first["id"][:6], stdin="Who am I?").out == "Ada\n"
    assert said(server.requests[1]) == ["I am Ada", "Hello", "Who am I?"]
    result = troupe.show(first["id"])
    assert len(result["turns"]) == 2 and nanousd(result["cost_usd"]) == server.bill
    assert [(row["status"], row["turns"], row["task"]) for row in troupe("ps", "--json").json] == [
        ("idle", 2, "I am Ada")
    ]


def test_the_agent_must_be_clear(troupe, server):
    file = troupe.pipeline({"a": {}, "b": {"instructions": "Bee"}, "c": sh("cat")}, steps=["a"])
    assert "--agent: a, b" in troupe("send", file, "x", status=2).err
    assert "is a command" in troupe("send", file, "x", "--agent", "c", status=None).err
    troupe("send", file, "x", "--agent", "b")
    assert server.requests[0].system == "Bee"
    assert "not a conversation" in troupe("send", troupe.run(file)["id"], "x", status=1).err


def test_a_refused_or_failed_send_changes_nothing(troupe, server):
    gate = Gate()
    server.script = [
        Reply("One", gate=gate),
        Reply(calls=[Call("no_such_tool")]),
        HttpError(400, "No."),
        "Two",
    ]
    run = troupe(
        "send", troupe.pipeline({"a": {"tools": ["list_files"]}}), "1", "--detach"
    ).out.strip()
    gate.wait_for_arrivals()
    assert "turn in flight" in send(troupe, run, "too soon", status=1)["error"]
    assert "turn in flight" in troupe("clear", run, status=1).err
    gate.open()
    troupe("resume", run)
    failed = send(troupe, run, "doomed", status=1)
    assert (failed["status"], len(failed["turns"]), len(failed["conversation"])) == ("idle", 1, 2)
    assert (
        "HTTP 400" in failed["error"]
        and failed["output"] is None
        and nanousd(failed["cost_usd"]) == server.bill
    )
    assert send(troupe, run, "2")["error"] is None
    assert said(server.requests[3]) == ["1", "One", "2"]


@pytest.mark.parametrize("api", APIS)
def test_a_failed_turn_stays_in_the_history_once_it_has_begun_a_tool(troupe, server, api):
    def script(request):
        if request.number == 2:
            return HttpError(400, "No.")
        has_paid = any(message.role == "tool" for message in request.messages)
        return "It is paid" if has_paid else Reply(calls=[Call("pay")])

    server.script = script
    pay = sh("echo x >> payments; echo paid", description="Pays")
    file = troupe.pipeline({"a": {"tools": ["pay"], "allow": ["pay"]}}, tools={"pay": pay}, api=api)
    run = send(troupe, file, "Pay the bill", status=1)["id"]
    troupe("stop")
    assert send(troupe, run, "Pay the bill")["output"] == "It is paid"
    assert troupe.read("payments") == "x\n"


def test_a_budget_leaves_it_idle(troupe, server):
    server.script = [Reply("word" * 300, calls=[Call("list_files")]), "Done"]
    file = troupe.pipeline({"a": {"max_tokens": 400, "tools": ["list_files"]}}, budget=0.001)
    refused = send(troupe, file, "1", status=3)
    assert (refused["status"], refused["turns"], refused["conversation"]) == ("idle", [], [])
    assert "budget exceeded" in refused["error"]
    short = send(troupe, refused["id"], "2", "--budget", "0.012", status=3)
    assert (short["status"], [turn["finish"] for turn in short["turns"]]) == ("idle", ["budget"])
    troupe("clear", refused["id"])
    send(troupe, refused["id"], "3", status=3)
    assert send(troupe, refused["id"], "4", "--budget", "1")["output"] == "Done"


@pytest.mark.parametrize("api", APIS)
@pytest.mark.parametrize("point", ["request", "stream", "approval", 1, 2, 3, "next call"])
def test_an_interrupt_anywhere_leaves_a_transcript_that_is_accepted(troupe, server, api, point):
    gate = Gate()
    held = {"request": {"gate": gate}, "stream": {"gate": gate, "after": 8}}.get(point, {})
    step = Reply(
        "Looking", calls=[Call("staged", {"n": n}) for n in (1, 2, 3)], reasoning="hm", **held
    )
    server.script = [step, Reply("Never", gate=gate)]
    agent = {"tools": ["staged"], "allow": [] if point == "approval" else ["staged"]}
    for n in range(1, point if isinstance(point, int) else 4):
        troupe.write(f"go{n}", "")
    command = troupe.start(
        "send",
        troupe.pipeline({"a": agent}, api=api, tools={"staged": STAGED}),
        "Go",
        "--wait",
        "--json",
    )
    if point == "approval":
        wait_for(lambda: troupe("approvals", "--json").json)
    elif isinstance(point, int):
        wait_for((troupe.workspace / f"at{point}").exists)
    else:
        gate.wait_for_arrivals()
    troupe("interrupt", troupe.only_run())
    result = command.finish(130).json
    assert (result["status"], result["turns"][0]["finish"], result["pending"]) == (
        "idle",
        "interrupted",
        [],
    )
    assert nanousd(result["cost_usd"] + result["unconfirmed_usd"]) >= server.bill

    server.script = ["Fine"]
    assert len(send(troupe, result["id"], "And now?")["turns"]) == 2
    outcomes = [m.text.split()[0] for m in server.requests[-1].messages if m.role == "tool"]
    if isinstance(point, int):
        assert outcomes == ["ok"] * (point - 1) + ["Interrupted:"] + ["Denied,"] * (3 - point)
    else:
        assert outcomes == {"approval": ["Denied,"] * 3, "next call": ["ok"] * 3}.get(point, [])


@pytest.mark.parametrize("api", APIS)
def test_a_cut_off_call_does_not_spoil_the_next_turn(troupe, server, api):
    server.script = [*[Reply("So", calls=[Call("list_files")], stop="length")] * 4, "Fine"]
    result = send(troupe, troupe.pipeline({"a": {"tools": ["list_files"]}}, api=api), "1", status=1)
    assert [turn["finish"] for turn in send(troupe, result["id"], "2")["turns"]] == [
        "length",
        "done",
    ]


@pytest.mark.parametrize("how", ["resume", "interrupt"])
def test_a_turn_that_lost_its_worker_is_finished_or_given_up(troupe, server, how):
    server.script = [Reply("Never", fault="stall"), "Next", "Last"]
    command = troupe.start("send", troupe.pipeline(["a"]), "1")
    server.wait_for_requests(1)
    kill(command.pid)
    run = troupe.only_run()
    wait_for(lambda: troupe.show(run)["reason"] == "no_worker")
    assert "troupe resume" in troupe("send", run, "2", status=1).err
    troupe(how, run)
    assert len(send(troupe, run, "2")["turns"]) == 2


def test_clear_and_close(troupe, server):
    server.script = ["One", Reply(calls=[Call("list_files")]), "Afresh"]
    file = troupe.pipeline(
        {"a": {"instructions": "Be kind", "tools": ["list_files"], "plan": True}}
    )
    run = send(troupe, file, "1")["id"]
    (plan,) = send(troupe, run, "2", status=4)["pending"]
    troupe("clear", run)
    result = troupe.show(run)
    assert (result["status"], result["turns"], result["conversation"], result["pending"]) == (
        "idle",
        [],
        [],
        [],
    )
    assert nanousd(result["cost_usd"]) == server.bill
    assert "void" in troupe("approve", plan["id"], status=1).err
    send(troupe, run, "3")
    assert (server.requests[2].system, said(server.requests[2])) == ("Be kind", ["3"])
    troupe("close", run)
    assert "is closed" in troupe("send", run, "4", status=1).err
    assert "is closed" in troupe("chat", run, status=1).err
    assert troupe.show(run)["status"] == "done"


@pytest.mark.parametrize("api", APIS)
def test_keep_turns(troupe, server, api):
    server.script = lambda request: Reply(f"r{request.number}", reasoning="hm")
    troupe("chat", troupe.pipeline({"a": {"keep_turns": 2}}, api=api), stdin="1\n2\n3\n4\n5\n")
    assert said(server.requests[4]) == ["3", "r3", "4", "r4", "5"]


@pytest.mark.parametrize("api", APIS)
def test_a_long_conversation_is_trimmed(troupe, server, api):
    server.context_tokens = 1000
    server.script = lambda request: Reply("word" * 100, reasoning="hm")
    file = troupe.pipeline({"a": {"context": "trim"}}, api=api)
    troupe("chat", file, stdin="".join(f"p{n}\n" for n in range(30)))
    assert {refusal.rule for refusal in server.refusals} == {"context"} and len(server.refusals) < 8
    server.refusals.clear()
    assert (
        len(troupe.show(troupe.only_run())["turns"]) == 30
        and said(server.requests[-1])[-1] == "p29"
    )


def test_chat_from_a_file_as_people_save_it(troupe, server):
    out = troupe(
        "chat", troupe.pipeline(["a"]), stdin="\ufeffone\r\n\r\n/clear\r\n/usr/bin \\\r\né\r\n"
    ).out
    assert out == "Reply 1.\nReply 2.\n" and [said(r) for r in server.requests] == [
        ["one"],
        ["/usr/bin \né"],
    ]


def test_chat_at_a_terminal(troupe, server):
    gate = Gate()
    server.script = ["Hello", Reply("Once upon a time", gate=gate, after=9), "Again"]
    terminal = troupe.terminal("chat", troupe.pipeline(["a"]))
    for typed, shown in [
        ("héllox\x7f 世界\n", "Hello"),
        ("junk\x03", "\r\n"),
        ("story\n", "Once upon"),
    ]:
        terminal.expect("> ")
        terminal.type(typed)
        terminal.expect(shown)
    terminal.type("\x03")
    terminal.expect("interrupted")
    for typed, shown in [
        ("/cost\n", "2 turns"),
        ("/history\n", "héllo 世界"),
        ("/clear\n", "Cleared"),
        ("\x1b[A" * 4 + "\n", "Again"),
    ]:
        terminal.expect("> ")
        terminal.type(typed)
        terminal.expect(shown)
    terminal.expect("> ")
    terminal.type("\x04")
    terminal.finish()
    assert [said(request)[-1] for request in server.requests] == ["héllo 世界", "story", "story"]
    assert (troupe.home / "chat_history").stat().st_mode & 0o077 == 0


def test_ctrl_d_during_a_turn_leaves_after_it_and_ctrl_space_does_not(troupe, server):
    gate = Gate()
    server.script = [Reply("Whole", gate=gate)]
    terminal = troupe.terminal("chat", troupe.pipeline({"a": {}}))
    terminal.expect("> ")
    terminal.type("\x00hello\n")
    gate.wait_for_arrivals()
    terminal.type("\x04")
    gate.open()
    terminal.expect("Whole")
    assert "takes the conversation up again" in terminal.finish().text


def test_a_turn_that_starts_by_itself_in_chat_keeps_the_line_being_typed(troupe, server):
    job = Call("run_background", {"command": "until [ -e go ]; do sleep 0.02; done"})
    server.script = [Reply(calls=[job]), "Later", "Ding", "Fine"]
    agent = {"tools": ["run_background"], "allow": ["*"], "sandbox": "off"}
    terminal = troupe.terminal("chat", troupe.pipeline({"a": agent}))
    for shown, typed in [("> ", "remind me\n"), ("Later", ""), ("> ", "half"), ("half", "")]:
        terminal.expect(shown)
        terminal.type(typed)
    troupe.write("go", "")
    for shown, typed in [("Ding", ""), ("> half", " done\n"), ("Fine", ""), ("> ", "/close\n")]:
        terminal.expect(shown)
        terminal.type(typed)
    terminal.finish()
    assert said(server.requests[3])[-1] == "half done"


def store_bytes(troupe):
    troupe("stop")
    return sum(path.stat().st_size for path in troupe.home.glob("journal.db*"))


@pytest.mark.sqlite
@pytest.mark.skipif(SANITIZED, reason="it measures the store, and is slow here")
def test_the_store_grows_with_the_turns(troupe, server):
    server.script = lambda request: f"{request.number:0400}"
    target = troupe.pipeline({"a": {"keep_turns": 1}})
    sizes = []
    for count in (TURNS, 9 * TURNS):
        prompts = "".join(f"{n:0400}\n" for n in range(count))
        subprocess.run(
            [PROGRAM, "chat", target],
            input=prompts.encode(),
            env=troupe.env,
            cwd=troupe.workspace,
            stdout=subprocess.DEVNULL,
            check=True,
        )
        target = troupe.only_run()
        sizes.append(store_bytes(troupe))
    assert len(server.requests) == 10 * TURNS
    assert sizes[0] < 4 * 2**20 * TURNS / 1000 and sizes[1] <= 11 * sizes[0]


@pytest.mark.sqlite
def test_prune_gives_the_space_back_and_changes_no_budget(troupe, server):
    troupe("budget", "set", "team", "50")
    file = troupe.pipeline(["a"], budget={"shared": "team"})
    open_one = send(troupe, file, "stay")["id"]
    rows = "".join(json.dumps({"id": n, "task": "word " * 8000}) + "\n" for n in range(300))
    last = troupe("batch", file, troupe.write("r.jsonl", rows)).lines[-1]["id"]
    before, seq = store_bytes(troupe), troupe.status()["seq"]
    assert troupe("prune", "--json").json["runs"] == 0
    assert troupe("prune", "--older-than", "0", "--json").json["runs"] == 300
    assert sum(path.stat().st_size for path in troupe.home.glob("journal.db*")) < before / 20
    troupe("stop")
    assert troupe.status()["seq"] == seq and "no run" in troupe("show", last, status=1).err
    assert nanousd(troupe("budget", "show", "team", "--json").json["spent_usd"]) == server.bill
    assert len(send(troupe, open_one, "still there?")["turns"]) == 2


def test_a_prompt_cut_off_by_close_is_not_answered_by_the_last_reply(troupe, server):
    server.script = ["One", Reply("Never", fault="stall")]
    run = send(troupe, troupe.pipeline(["a"]), "1")["id"]
    command = troupe.start("send", run, "2")
    server.wait_for_requests(2)
    troupe("close", run)
    assert "closed first" in command.finish(1).err and not command.out


def test_continued_lines_end_and_a_failure_is_remembered(troupe, server):
    server.script = [HttpError(400), "Two"]
    troupe("chat", troupe.pipeline(["a"]), stdin="one\\\n\n/cost\ntwo\\\n", status=1)
    assert [said(request) for request in server.requests] == [["one"], ["two"]]
