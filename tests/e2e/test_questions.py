"""An agent or an MCP server asks a person a question, and is given the answer."""

import contextlib
import json
import sys
import time

import pytest
import troupe as sdk
from gateway import Gateway
from harness import TIMEOUT_S, kill, of_type, sh, wait_for
from mcp_servers import FOLDER, running
from model_server import Call, Reply
from test_approvals import follow, pending, results
from test_python_sdk import become

ASKING_SERVER = [sys.executable, str(FOLDER / "asking.py")]
COLOUR = Call("ask_user", {"question": "Which colour?", "choices": ["red", "blue"]})


def asker(troupe, **keys):
    return troupe.pipeline({"a": {"tools": ["ask_user"]}}, **keys)


def test_a_steps_questions_wait_together_with_no_process(troupe, server):
    size, blank = Call("ask_user", {"question": "Size?"}), Call("ask_user", {"question": " "})
    server.script = [Reply(calls=[COLOUR, Call("echo", {}), size, blank]), "Done"]
    file = troupe.pipeline({"a": {"tools": ["ask_user", "echo"]}}, tools={"echo": sh("echo ran")})
    result = troupe.run(file, status=4)
    call, colour, size = result["pending"]
    assert (colour["kind"], colour["text"]) == ("question", "Which colour?")
    assert colour["choices"] == ["red", "blue"] and "2. blue" in troupe("approvals").out
    wait_for(lambda: set(troupe.processes().values()) <= {"troupe-broker"}, "no process to wait")

    assert "is a question" in troupe("approve", colour["id"], status=1).err
    assert "empty" in troupe("answer", colour["id"], " ", status=1).err
    assert "asks for approval" in troupe("answer", call["id"], "yes", status=1).err
    troupe("answer", colour["id"][:8], 'neither: "${{ task }}"')
    assert "already answered" in troupe("answer", colour["id"], "red", status=1).err
    troupe.kill_everything()
    troupe("reject", size["id"], "You choose")
    troupe("approve", call["id"])
    assert follow(troupe, result["id"])["output"] == "Done"
    assert [text.strip() for text in results(server.requests[1])] == [
        'neither: "${{ task }}"',
        "ran",
        "Failed: The person declined to answer: You choose",
        "Failed: The question is empty.",
    ]
    assert len(server.requests) == 2


def test_a_question_in_a_plan_is_asked_once_the_plan_is_approved(troupe, server):
    server.script = [Reply(calls=[COLOUR]), "Done"]
    result = troupe.run(troupe.pipeline({"a": {"tools": ["ask_user"], "plan": True}}), status=4)
    [plan] = result["pending"]
    troupe("approve", plan["id"])
    [question] = follow(troupe, result["id"], status=4)["pending"]
    troupe("answer", question["id"], "red")
    follow(troupe, result["id"])
    assert results(server.requests[1]) == ["red"]


@pytest.mark.parametrize("command", ["run", "chat"])
def test_at_a_terminal(troupe, server, command):
    server.script = [Reply(calls=[COLOUR, Call("ask_user", {"question": "Why\x1b[2J?"})]), "Done"]
    terminal = troupe.terminal(command, asker(troupe), *(["go"] if command == "run" else []))
    if command == "chat":
        terminal.expect("> ")
        terminal.type("go\n")
    terminal.expect("2. blue")
    terminal.expect("Your answer")
    terminal.type("2\n")
    terminal.expect("Why<U+001B>[2J?")
    terminal.expect("Your answer")
    terminal.type("n\n")
    terminal.expect("Done")
    assert results(server.requests[1]) == ["blue", "n"]


def test_a_delegates_question_says_whose_it_is(troupe, server):
    paint = Call("painter", {"task": "Paint"})
    server.script = [Reply(calls=[paint]), Reply(calls=[COLOUR]), "Painted", "Done"]
    painter = {"description": "Paints", "tools": ["ask_user"]}
    notify = {"command": ["sh", "-c", "cat >> told"], "events": ["approval_requested"]}
    file = troupe.pipeline({"lead": {"delegates": ["painter"]}, "painter": painter}, notify=notify)
    result = troupe.run(file, status=4)
    [question] = result["pending"]
    assert (question["agent"], question["parent"]) == ("painter", "lead")
    assert "painter, working for lead, has a question" in troupe("approvals").out
    told = json.loads(wait_for(lambda: troupe.read("told")))
    assert (told["agent"], told["display"]) == ("painter", "Which colour?\n\n- red\n\n- blue")
    troupe("answer", question["id"], "red")
    assert follow(troupe, result["id"])["output"] == "Done"
    assert results(server.requests[2]) == ["red"]


def test_over_http(troupe, server):
    server.script = [Reply(calls=[COLOUR]), "Done"]
    with Gateway(troupe) as gateway:
        run = gateway.submit(asker(troupe))
        [question] = gateway.wait(run, "waiting")["pending"]
        target = f"/api/approvals/{question['id']}"
        gateway.post(target, {"verdict": "approve"}, status=422)
        gateway.post(target, {"verdict": "answer", "text": "blue"})
        gateway.wait(run, "done")
        assert gateway.get(target)["answer"]["text"] == "blue"
    assert results(server.requests[1]) == ["blue"]


def test_from_python(troupe, server, monkeypatch):
    server.script = [Reply(calls=[COLOUR]), "Done"]
    waiting = troupe.run(asker(troupe), status=4)
    become(monkeypatch, troupe)
    with sdk.Client() as client:
        run = client.get_run(waiting["id"])
        [question] = run.pending()
        assert (question.kind, question.choices) == ("question", ["red", "blue"])
        run.respond(question, "answer", "blue")
        assert run.wait().output == "Done"
    assert results(server.requests[1]) == ["blue"]


def with_server(troupe, **definition):
    agent = {"tools": ["s"], "allow": ["s__*"]}
    return troupe.pipeline({"a": agent}, tools={"s": definition})


def question_about(troupe, text):
    def find():
        return next((row for row in pending(troupe) if row["text"] == text), None)

    return wait_for(find, f"the question {text}")


@pytest.mark.parametrize("way", ["stdio", "stdio old", "http", "http old"])
def test_the_official_sdks_elicitation(troupe, server, way):
    server.script = [Reply(calls=[Call("s__book", {})]), "Done"]
    with contextlib.ExitStack() as stack:
        if "http" in way:
            url = stack.enter_context(running([*ASKING_SERVER, *way.split()]))
            file = with_server(troupe, mcp={"url": url}, timeout_s=TIMEOUT_S)
        else:
            # A server that never sees the first request is taken for an old one.
            skip = ["sh", "-c", 'read first; exec "$@"', "sh"] if "old" in way else []
            file = with_server(troupe, mcp={"command": [*skip, *ASKING_SERVER]})
        run = troupe.run(file, status=4)["id"]
        party = question_about(troupe, "Who is coming?")
        assert (party["kind"], party["elicitation"]["server"]) == ("question", "s")
        assert "JSON object" in troupe("answer", party["id"], "Ann", status=1).err
        assert "guests" in troupe("answer", party["id"], '{"name": "Ann"}', status=1).err
        if "http" in way:
            overdue = party["time"] / 1000 + TIMEOUT_S + 0.2
            wait_for(lambda: time.time() > overdue, "the timeout to pass")
        troupe("answer", party["id"], '{"name": "Ann", "guests": 2}')
        seat = question_about(troupe, "Where?")
        assert seat["choices"] == ["inside", "outside"]
        troupe(*(["reject", seat["id"]] if way == "stdio" else ["answer", seat["id"], "inside"]))
        assert follow(troupe, run)["output"] == "Done"
    [booked] = results(server.requests[1])
    assert booked.startswith("Ann, 2, decline" if way == "stdio" else "Ann, 2, inside")


def ask_for_a_visit(troupe, server):
    visit = {"mode": "url", "url": "https://example.com/sign-in"}
    server.script = [Reply(calls=[Call("s__elicit", visit)]), "Done"]
    file = with_server(
        troupe, mcp={"command": [sys.executable, str(FOLDER / "mock.py"), "log", "new"]}
    )
    [question] = troupe.run(file, status=4)["pending"]
    return question


def test_a_page_to_visit_is_shown_and_needs_consent(troupe, server):
    question = ask_for_a_visit(troupe, server)
    shown = troupe("approvals").out
    assert "The MCP server s asks" in shown and "https://example.com/sign-in" in shown
    troupe("answer", question["id"], "no", status=1)
    troupe("approve", question["id"])
    follow(troupe, question["run"])
    assert json.loads(results(server.requests[1])[0]) == {"name": {"action": "accept"}}


def test_a_servers_question_is_void_once_its_call_is_cut_off(troupe, server):
    question = ask_for_a_visit(troupe, server)
    kill(troupe.busy_actor())
    wait_for(lambda: of_type(troupe.events(question["run"]), "approval_voided"))
    assert "void" in troupe("approve", question["id"], status=1).err
    follow(troupe, question["run"])
    assert "the outcome is unknown" in results(server.requests[1])[0]
