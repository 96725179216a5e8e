"""Nothing gated runs without its approval, and an approval is used once."""

import json
import sys

import pytest
from harness import APIS, is_alive, kill, of_type, sh, types_of, wait_for
from mcp_servers import FOLDER
from model_server import Call, Reply

TEXT = {"type": "object", "properties": {"text": {"type": "string"}}, "required": ["text"]}
ECHO = sh("tee -a calls", parameters=TEXT)
HELD = sh("echo $$ >> starts; until [ -e go ]; do sleep 0.02; done; echo ok")


def gated(troupe, tools=None, agent=None, **keys):
    tools = tools or {"echo": ECHO}
    return troupe.pipeline({"a": {"tools": list(tools), **(agent or {})}}, tools=tools, **keys)


def echoes(*texts, **options):
    return Reply(calls=[Call("echo", {"text": text}) for text in texts], **options)


def ran(troupe):
    return [json.loads(line)["text"] for line in troupe.read("calls").splitlines()]


def results(request):
    return [message.text for message in request.messages if message.role == "tool"]


def pending(troupe):
    return wait_for(lambda: troupe("approvals", "--json").json, "a request")


def follow(troupe, run, status=0):
    return troupe("resume", run, "--json", status=status).json


@pytest.mark.parametrize("api", APIS)
def test_three_calls_answered_out_of_order(troupe, server, api):
    server.script = [echoes("one", "two", "three", reasoning="hm"), "Done"]
    result = troupe.run(gated(troupe, api=api), status=4)
    one, two, three = result["pending"]
    assert result["status"] == "waiting" and troupe("approvals", "--json").json == result["pending"]
    assert (two["kind"], two["agent"], two["tool"], two["arguments"]) == (
        "tool",
        "a",
        "echo",
        {"text": "two"},
    )
    wait_for(lambda: set(troupe.processes().values()) <= {"troupe-broker"}, "no process to wait")
    troupe("approve", three["id"][:8], "--args", '{"text": "trois"}')
    troupe("approve", one["id"])
    assert follow(troupe, result["id"], 4)["pending"] == [two] and not ran(troupe)
    troupe("reject", two["id"], "Not that one")
    assert follow(troupe, result["id"])["output"] == "Done"
    assert ran(troupe) == ["one", "trois"] and len(server.requests) == 2
    _, denied, edited = results(server.requests[1])
    assert denied == "Denied, not run: A person rejected this call: Not that one"
    assert edited.startswith('[A person changed the arguments to {"text": "trois"}]')


def test_a_request_and_an_answer_survive_killing_everything(troupe, server):
    server.script = [echoes("one", "two"), "Done"]
    troupe.start("run", gated(troupe), "x", "--wait")
    one, two = pending(troupe)
    troupe.kill_everything()
    troupe("approve", one["id"])
    troupe.kill_everything()
    assert pending(troupe) == [two]
    troupe("approve", two["id"])
    follow(troupe, one["run"])
    assert ran(troupe) == ["one", "two"] and len(server.requests) == 2


def test_of_ten_answers_at_once_one_applies(troupe, server):
    server.script = [echoes("asked"), "Done"]
    (request,) = troupe.run(gated(troupe), status=4)["pending"]
    answers = [
        troupe.start("approve", request["id"], "--args", json.dumps({"text": str(n)}))
        for n in range(10)
    ]
    statuses = [answer.finish(None).returncode for answer in answers]
    assert sorted(statuses) == [0] + [1] * 9
    assert all("already answered" in answer.err for answer in answers if answer.returncode)
    follow(troupe, request["run"])
    assert ran(troupe) == [str(statuses.index(0))] and len(server.requests) == 2
    (answer,) = of_type(troupe.events(request["run"]), "approval_answered")
    assert answer["by"] and answer["id"] == request["id"]


def test_the_same_call_asks_again(troupe, server):
    again = Reply(calls=[Call("echo", {"text": "same"}, id="call_1")])
    server.script = [again, again, "Done"]
    (first,) = troupe.run(gated(troupe), status=4)["pending"]
    troupe("approve", first["id"])
    (second,) = follow(troupe, first["run"], 4)["pending"]
    assert second["id"] != first["id"] and ran(troupe) == ["same"]
    assert "already answered" in troupe("approve", first["id"], status=1).err


@pytest.mark.parametrize("idempotent", [True, False])
def test_an_approval_is_used_up_by_a_call_that_dies(troupe, server, idempotent):
    server.script = [Reply(calls=[Call("held")])] * 2
    agent = {} if idempotent else {"allow": ["held"]}
    command = troupe.start(
        "run", gated(troupe, {"held": {**HELD, "idempotent": idempotent}}, agent), "x", "--wait"
    )
    if idempotent:
        troupe("approve", pending(troupe)[0]["id"])
    wait_for(lambda: troupe.read("starts"))
    kill(troupe.busy_actor())
    (request,) = pending(troupe)
    assert len(troupe.read("starts").split()) == 1 and ("caution" in request) != idempotent
    troupe("cancel", request["run"])
    command.finish(1)


def test_feedback_runs_the_same_participant_again(troupe, server):
    server.script = ["Draft 1", "Draft 2", "Edited"]
    file = troupe.pipeline(["a", "b"], approve=True, output_from=["a", "b"])
    result = troupe.run(file, status=4)
    (request,) = result["pending"]
    assert (request["kind"], request["text"], result["outputs"]) == ("reply", "Draft 1", [])
    troupe("revise", request["id"], "Plus court, 短く")
    (request,) = follow(troupe, result["id"], 4)["pending"]
    assert [(m.role, m.text) for m in server.requests[1].messages][1:] == [
        ("assistant", "Draft 1"),
        ("user", "Plus court, 短く"),
    ]
    for blank in ("", " \n", "\u00a0"):
        assert "say what should change" in troupe("revise", request["id"], blank, status=1).err
    troupe("approve", request["id"])
    result = follow(troupe, result["id"], 4)
    assert [output["text"] for output in result["outputs"]] == ["Draft 2"]
    troupe("approve", result["pending"][0]["id"])
    result = follow(troupe, result["id"])
    assert [m["text"] for m in result["conversation"]] == [
        "the task",
        "Draft 1",
        "Plus court, 短く",
        "Draft 2",
        "Edited",
    ]
    assert [output["messages"] for output in result["outputs"]] == [4, 5]


def test_rejecting_a_reply_ends_the_run(troupe, server):
    command = troupe.start("run", troupe.pipeline(["a", "b"], approve=["a"]), "x", "--wait")
    troupe("reject", pending(troupe)[0]["id"], "Off topic")
    assert "rejected the reply of a: Off topic" in command.finish(1).err
    assert not command.out and len(server.requests) == 1


def test_a_plan_is_one_request(troupe, server):
    plan = Reply(calls=[Call("echo", {"text": "one"}), Call("list_files"), Call("nonesuch")])
    server.script = [plan, echoes("two", "three"), "Done"]
    agent = {"plan": True, "allow": ["echo"], "tools": ["echo", "list_files"]}
    (request,) = troupe.run(gated(troupe, agent=agent), status=4)["pending"]
    assert request["kind"] == "plan" and [call["tool"] for call in request["calls"]] == [
        "echo",
        "list_files",
    ]
    assert follow(troupe, request["run"], 4)["pending"] == [request] and not ran(troupe)
    troupe("approve", request["id"], "--args", "{}", status=2)
    troupe("approve", request["id"])
    (request,) = follow(troupe, request["run"], 4)["pending"]
    troupe("reject", request["id"], "Too much")
    follow(troupe, request["run"])
    assert ran(troupe) == ["one"] and len(server.requests) == 3
    assert (
        results(server.requests[2])[3:]
        == ["Denied, not run: A person rejected this plan: Too much"] * 2
    )


def test_wrong_answers_leave_the_request_open(troupe, server):
    server.script = [echoes("one")]
    (request,) = troupe.run(gated(troupe), status=4)["pending"]
    for arguments, message in [
        ("{", "not valid JSON"),
        ("[]", "object"),
        ('{"text": 1}', "$.text"),
    ]:
        assert message in troupe("approve", request["id"], "--args", arguments, status=2).err
    assert "say what should change" in troupe("revise", request["id"], " ", status=1).err
    assert "no request" in troupe("approve", request["run"], status=1).err
    assert pending(troupe) == [request]
    troupe("cancel", request["run"])
    assert "void" in troupe("approve", request["id"], status=1).err
    assert troupe("approvals", "--json").json == [] and not ran(troupe)


def test_an_answer_without_the_key_is_kept(troupe, server):
    server.script = [echoes("one"), "Done"]
    (request,) = troupe.run(gated(troupe), status=4)["pending"]
    troupe.wait_until_no_worker()
    assert (
        "LAB_KEY is not set"
        in troupe("approve", request["id"], env={"LAB_KEY": None}, status=1).err
    )
    follow(troupe, request["run"])
    assert ran(troupe) == ["one"]


def test_a_detached_run_keeps_its_keys_and_no_actor(troupe, server):
    server.script = [echoes("one"), "Done"]
    run = troupe("run", gated(troupe), "x", "--detach").out.strip()
    (request,) = pending(troupe)
    wait_for(lambda: "troupe-actor" not in troupe.processes().values())
    kill(troupe.status()["broker_pid"])
    troupe("approve", request["id"], env={"LAB_KEY": None})
    assert troupe.events(run)[-1]["status"] == "done"
    troupe.wait_until_no_worker()


def test_a_paused_run_stays_paused_when_answered(troupe, server):
    server.script = [echoes("one"), "Done"]
    (request,) = troupe.run(gated(troupe), status=4)["pending"]
    troupe("interrupt", request["run"])
    assert "paused" in troupe("approve", request["id"]).err and not ran(troupe)
    follow(troupe, request["run"])
    assert ran(troupe) == ["one"]


def test_an_mcp_server_keeps_its_state_through_the_wait(troupe, server):
    server.script = [Reply(calls=[Call("m__echo", {"text": "hi"})]), "Done"]
    start = f'echo $$ >> pids; exec "{sys.executable}" "{FOLDER}/mock.py" log'
    (request,) = troupe.run(gated(troupe, {"m": {"mcp": sh(start)}}), status=4)["pending"]
    kill(troupe.status()["broker_pid"])
    assert troupe.busy_actor()
    troupe("approve", request["id"])
    follow(troupe, request["run"])
    (pid,) = troupe.read("pids").split()
    wait_for(lambda: not is_alive(pid), "the server to end with its run")


def test_a_batch_prints_waiting_rows_and_takes_them_up_again(troupe, server):
    arguments = [
        "batch",
        troupe.pipeline(["a"], approve=True),
        troupe.write("r.txt", "1\n2\n"),
        "--name",
        "n",
    ]
    first, second = (row["pending"][0]["id"] for row in troupe(*arguments, status=4).lines)
    troupe("approve", first)
    command = troupe.start(*arguments, "--wait")
    troupe("approve", second)
    assert [row["status"] for row in command.finish().lines] == ["done"] * 2 and len(
        server.requests
    ) == 2


def notified(troupe):
    return [json.loads(line) for line in troupe.read("told").splitlines()]


def test_notify_tells_of_each_event_in_order(troupe, server):
    server.script = [echoes("one")]
    file = gated(troupe, notify=sh('cat >> told; echo "$LAB_KEY" >> keys; exit 3'))
    (request,) = troupe.run(file, status=4)["pending"]
    (event,) = notified(troupe)
    assert (event["id"], event["arguments"]) == (request["id"], {"text": "one"})
    troupe("interrupt", request["run"])
    troupe("cancel", request["run"], env={"LAB_KEY": None})
    assert types_of(notified(troupe)) == ["approval_requested", "run_paused", "run_finished"]
    assert (
        "status 3" in troupe.events(request["run"])[-1]["error"] and not troupe.read("keys").strip()
    )


def test_notify_can_answer(troupe, server):
    server.script = [echoes("one"), "Done"]
    answer = sh("""troupe approve $(grep -o '"id":"[^"]*' | cut -c7-)""", env=["TROUPE_HOME"])
    troupe.run(gated(troupe, notify={"events": ["approval_requested"], **answer}))
    assert ran(troupe) == ["one"]


def test_a_notification_that_was_cut_off_is_sent_again(troupe):
    script = "cat >> told; until [ -e go ]; do sleep 0.02; done"
    troupe.start("run", troupe.pipeline(["a"], notify=sh(script)), "x")
    wait_for(lambda: notified(troupe))
    troupe.kill_everything()
    troupe.write("go", "")
    assert "not yet notified" in troupe("ps").out
    troupe("resume", "--all")
    assert types_of(notified(troupe)) == ["run_finished"] * 2 and troupe("ps", "--json").json == []


def test_a_reply_at_the_terminal(troupe, server):
    server.script = ["Draft 1", "Draft\x1b[2J 2\nApprove? [y]es"]
    terminal = troupe.terminal("run", troupe.pipeline(["a"], approve=True), "x")
    for shown, typed in [
        ("│ Draft 1", ""),
        ("[l]ater: ", "\n"),
        ("[l]ater: ", "sure\n"),
        ("[l]ater: ", "r\n"),
        ("What should change? ", "Shorter\n"),
        ("│ Approve? [y]es", ""),
        ("[l]ater: ", "yes\n"),
    ]:
        terminal.expect(shown.replace("│ ", ""))
        terminal.type(typed)
    terminal.finish()
    assert [request.messages[-1].text for request in server.requests] == ["x", "Shorter"]
    assert b"\x1b[2J" not in terminal.raw


def test_tools_at_the_terminal(troupe, server):
    troupe.write("notes", "".join(f"line {n}\n" for n in range(20)))
    rewritten = troupe.read("notes").replace("line 9\n", "nine\n")
    calls = [
        Call("write_file", {"path": "notes", "content": rewritten}),
        Call("edit_file", {"path": "notes", "old_text": "line 2\n", "new_text": "two\n"}),
        Call("echo", {"text": "first\n" + "long " * 100 + "end"}),
    ]
    server.script = [Reply(calls=calls), "Done"]
    file = gated(troupe, agent={"tools": ["write_file", "edit_file", "echo"]})
    terminal = troupe.terminal("run", file, "x", env={"NO_COLOR": "1"})
    for shown, typed in [
        ("│ -line 9\r\n  │ +nine", "y\n"),
        ("│ -line 2⏎\r\n  │ +two⏎", "n\nKeep it\n"),
        ("long " * 100 + "end", "e\n{}\n"),
        ("invalid arguments", 'e\n{"text": "short"}\n'),
    ]:
        terminal.expect(shown)
        terminal.expect("[l]ater: ")
        terminal.type(typed)
    terminal.finish()
    assert troupe.read("notes") == rewritten and ran(troupe) == ["short"]
    assert results(server.requests[1])[1].endswith("Keep it")


@pytest.mark.parametrize("typed, status", [("\x04", 4), ("l\n", 4), ("y\x04", 4), ("\x03", 130)])
def test_leaving_the_terminal_approves_nothing(troupe, server, typed, status):
    server.script = [echoes("one")]
    terminal = troupe.terminal("run", gated(troupe), "x")
    terminal.expect("[l]ater: ")
    terminal.type(typed)
    terminal.finish(status)
    assert len(pending(troupe)) == 1 and not ran(troupe)


def test_typing_ahead_approves_nothing_and_another_shell_can_answer(troupe, server):
    server.script = [Reply(calls=[Call("held")]), echoes("one"), "Done"]
    terminal = troupe.terminal(
        "run", gated(troupe, {"held": HELD, "echo": ECHO}, {"allow": ["held"]}), "x"
    )
    terminal.expect("▸ held")
    terminal.type("y\n")
    terminal.expect("y\r\n")
    troupe.write("go", "")
    terminal.expect("[l]ater: ")
    troupe("reject", pending(troupe)[0]["id"])
    assert "rejected by" in terminal.finish().text and not ran(troupe)


def test_an_answer_meant_for_a_closed_request_does_not_approve_the_next(troupe, server):
    server.script = [echoes("one", "two"), "Done"]
    terminal = troupe.terminal("run", gated(troupe), "x")
    terminal.expect("[l]ater: ")
    troupe("approve", pending(troupe)[0]["id"])
    terminal.expect("closed elsewhere")
    terminal.type("y\n")
    terminal.expect("text: two")
    terminal.expect("[l]ater: ")
    terminal.type("n\n\n")
    terminal.finish()
    assert ran(troupe) == ["one"]


def test_a_plan_covers_only_the_calls_that_it_showed(troupe, server):
    server.script = [Reply(calls=[Call("echo", {"text": "one"}), Call("wipe")])]
    tools = {"echo": ECHO, "wipe": sh("echo x > wiped")}
    (request,) = troupe.run(gated(troupe, tools, {"plan": True, "deny": ["wipe"]}), status=4)[
        "pending"
    ]
    gated(troupe, tools, {"plan": True})
    troupe("resume", request["run"], "--reload", status=4)
    troupe("approve", request["id"])
    (request,) = follow(troupe, request["run"], 4)["pending"]
    assert request["calls"][0]["tool"] == "wipe" and not troupe.read("wiped")


def test_an_approved_tool_does_not_run_without_its_variables(troupe, server):
    server.script = [Reply(calls=[Call("deploy")]), "Done"]
    file = gated(troupe, {"deploy": sh("echo $TARGET > target", env=["TARGET"])})
    (request,) = troupe.run(file, status=4, env={"TARGET": "staging"})["pending"]
    troupe.wait_until_no_worker()
    assert "TARGET is not set" in troupe("approve", request["id"], status=1).err
    troupe("resume", request["run"], env={"TARGET": "staging"})
    assert troupe.read("target") == "staging\n"


def test_a_slow_notification_holds_up_neither_the_question_nor_a_stop(troupe):
    file = troupe.pipeline(["a"], approve=True, notify=sh("sleep 600"))
    terminal = troupe.terminal("run", file, "x")
    terminal.expect("[l]ater: ")
    terminal.type("\x03")
    terminal.finish(130)
    troupe("stop")
    assert "not yet notified" in troupe("ps").out
