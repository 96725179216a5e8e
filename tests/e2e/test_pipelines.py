"""What participants see, what a run yields, and what fails it."""

import json
import os
import sys

import pytest
from harness import APIS, is_alive, nanousd, of_type, sh, types_of
from model_server import HttpError, Reply

THREE = ["writer", "reviewer", "editor"]


@pytest.mark.parametrize("api", APIS)
def test_participants_run_in_order_and_the_bill_matches(troupe, server, api):
    server.script = ["Draft ✍", "Review 評", "Final"]
    result = troupe.run(troupe.pipeline(THREE, api=api), "Écris")

    assert (result["status"], result["output"], result["error"]) == ("done", "Final", None)
    assert result["conversation"] == [
        {"role": "user", "agent": None, "text": "Écris"},
        {"role": "assistant", "agent": "writer", "text": "Draft ✍"},
        {"role": "assistant", "agent": "reviewer", "text": "Review 評"},
        {"role": "assistant", "agent": "editor", "text": "Final"},
    ]
    assert result["outputs"] == [
        {"agent": "editor", "kind": "output", "text": "Final", "messages": 4}
    ]
    assert [r.system for r in server.requests] == [f"You are {name}." for name in THREE]
    seen = server.requests[2].messages
    assert {message.role for message in seen} == {"user"}
    assert "[writer]:\nDraft ✍" in "".join(message.text for message in seen)
    assert (nanousd(result["cost_usd"]), result["unconfirmed_usd"]) == (server.bill, 0)
    assert [(t["input_tokens"], t["output_tokens"]) for t in result["turns"]] == [
        (r.usage.input, r.usage.output) for r in server.requests
    ]


@pytest.mark.parametrize("api", APIS)
def test_only_an_agents_own_replies_are_the_assistants(troupe, server, api):
    server.script = ["Draft 1", "Too long", "Draft 2"]
    file = troupe.pipeline(["writer", "critic"], api=api, steps=["writer", "critic", "writer"])
    assert troupe("run", file, "Go").out == "Draft 2\n"
    assert [(m.role, m.text) for m in server.requests[2].messages] == [
        ("user", "Go"),
        ("assistant", "Draft 1"),
        ("user", "[critic]:\nToo long"),
    ]


def test_only_the_named_participants_yield(troupe, server):
    file = troupe.pipeline(THREE, output_from=["reviewer"], intermediate_output_from=["writer"])
    result = troupe.run(file)
    assert [(o["agent"], o["kind"], o["messages"]) for o in result["outputs"]] == [
        ("writer", "intermediate", 2),
        ("reviewer", "output", 3),
    ]
    assert (result["output"], len(server.requests)) == ("Reply 2.", 3)
    events = troupe.events(result["id"])
    assert [e["text"] for e in of_type(events, "intermediate")] == ["Reply 1."]
    assert [e["text"] for e in of_type(events, "output")] == ["Reply 2."]


def test_with_only_intermediates_there_is_no_output(troupe):
    file = troupe.pipeline(["a", "b"], intermediate_output_from=["a"])
    assert troupe.run(file)["output"] is None
    plain = troupe("run", file, "again")
    assert (plain.out, plain.err) == ("", "a:\nReply 3.\n")


@pytest.mark.parametrize("api", APIS)
@pytest.mark.parametrize(
    ("reply", "finish", "cause"),
    [
        (Reply("Half a sen", stop="length"), "length", "raise max_tokens"),
        (Reply("No.", stop="refusal"), "refusal", "refused"),
        (HttpError(400, "Unsupported value"), "error", "Unsupported value"),
    ],
)
def test_a_bad_turn_fails_the_run_and_keeps_the_work(troupe, server, api, reply, finish, cause):
    server.script = ["Good", reply]
    command = troupe("run", troupe.pipeline(THREE, api=api), "x", "--json", status=1)
    result = command.json
    assert (result["status"], result["output"]) == ("failed", None)
    assert cause in result["error"] and result["error"].startswith("reviewer: ")
    assert cause in command.err and command.err.count("\n") == 1
    assert [turn["finish"] for turn in result["turns"]] == ["done", finish]
    assert [m["text"] for m in result["conversation"]] == ["x", "Good"]
    assert nanousd(result["cost_usd"]) == server.bill

    server.script = ["Better", "Best"]
    assert troupe("resume", result["id"]).out == "Best\n"
    (first,), (again,) = server.requests[1].messages, server.requests[2].messages
    assert again.text.startswith(first.text)
    added = again.text.removeprefix(first.text)
    assert "Your last reply was cut off" in added if finish == "length" else added == ""


def test_each_participant_has_its_own_process(troupe):
    events = troupe.events(troupe.run(troupe.pipeline(THREE))["id"])
    pids = {event["pid"] for event in of_type(events, "turn_started")}
    assert len(pids) == 3 and not any(map(is_alive, pids))
    assert [event["run_seq"] for event in events] == list(range(1, len(events) + 1))
    assert (types_of(events)[0], types_of(events)[-1]) == ("run_started", "run_finished")


def test_a_long_pipeline_retires_actors_to_make_room(troupe):
    agents = {f"a{i}": {} if i % 2 else {"command": ["cat"]} for i in range(40)}
    rows = troupe("batch", troupe.pipeline(agents), "-", "--jobs", 1, stdin="x\n").lines
    assert [turn["finish"] for turn in rows[0]["turns"]] == ["done"] * 40


def test_text_passes_through_commands_unchanged(troupe, server):
    server.script = ["one\ntwo ✓\n"]
    file = troupe.pipeline({"a": {}, "up": sh("tr a-z A-Z"), "same": {"command": ["cat"]}})
    assert troupe.run(file)["output"] == "ONE\nTWO ✓\n"


def test_a_command_can_read_the_whole_conversation(troupe):
    result = troupe.run(troupe.pipeline({"a": {}, "b": {"command": ["cat"], "input": "json"}}))
    assert json.loads(result["output"]) == result["conversation"][:2]


def test_large_texts_travel_in_pages(troupe):
    task = "é" * (2 * 1024 * 1024 - 1)
    cats = {name: {"command": ["cat"]} for name in "abcdefghi"}
    file = troupe.pipeline({**cats, "size": {"command": ["wc", "-c"], "input": "json"}})
    result = troupe.run(file, "-", stdin=task)
    assert [m["text"] == task for m in result["conversation"]] == [True] * 10 + [False]
    assert int(result["output"]) > 10 * len(task.encode())
    assert len(troupe.events(result["id"])) == 33


@pytest.mark.parametrize(
    ("agent", "cause"),
    [
        (sh("echo partial; echo it broke >&2; exit 3"), "exited with status 3: it broke"),
        (sh("kill -SEGV $$"), "SIGSEGV"),
        (sh("exec sleep 600", timeout_s=0.2), "timed out after 0.2 s"),
        (sh("yes"), "more than the 4 MiB"),
        ({"command": ["no-such-program"]}, "no-such-program"),
    ],
)
def test_a_failing_command_fails_the_run(troupe, server, agent, cause):
    result = troupe.run(troupe.pipeline({"first": agent, "second": {}}), status=1)
    assert cause in result["error"] and server.requests == []


def test_a_command_runs_in_the_workspace_and_is_found_beside_the_file(troupe):
    troupe.write("conf/where.sh", "#!/bin/sh\npwd\n", 0o755)
    elsewhere = troupe.write("other/x", "").parent
    file = troupe.pipeline({"a": {"command": ["./where.sh"]}}, file="conf/p.json")
    assert troupe("run", file, "x").out == f"{troupe.workspace}\n"
    assert troupe("run", file, "x", "--workspace", "other").out == f"{elsewhere}\n"


def test_a_command_leaves_no_descendant(troupe):
    script = "setsid sleep 600 & echo $!"
    assert not is_alive(int(troupe.run(troupe.pipeline({"a": sh(script)}))["output"]))


def test_a_command_inherits_none_of_an_actors_tuning(troupe):
    script = "import os; print(os.sched_getscheduler(0), os.getenv('LD_BIND_NOW'))"
    file = troupe.pipeline({"a": {"command": [sys.executable, "-c", script]}})
    assert troupe("run", file, "x").out == f"{os.sched_getscheduler(0)} None\n"


def test_keys_stay_out_of_children_and_the_journal(troupe, server):
    troupe.write("leak.txt", server.key)
    server.script = [HttpError(400, f"Bad key {server.key}")]
    agents = {"a": sh("env; cat leak.txt", env=["SHARED"]), "b": {}}
    env = {"SHARED": "yes", "PRIVATE": "not-for-children", "OPENAI_API_KEY": "sk-another-made-up"}
    result = troupe.run(troupe.pipeline(agents), status=1, env=env)
    text = result["turns"][0]["text"]
    assert "SHARED=yes" in text and "PRIVATE" not in text and "[redacted LAB_KEY]" in text
    assert "[redacted LAB_KEY]" in result["error"]
    assert b"sk-another" not in repr(server.requests[0].headers).encode()
    assert server.key.encode() not in troupe.stored()
