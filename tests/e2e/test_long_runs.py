"""Long conversations, which are loaded from checkpoints, and large runs, loaded in slices."""

import contextlib
import sqlite3

import pytest
from harness import nanousd, of_type, sh, wait_for
from model_server import Call, Reply
from test_repeats import peer  # noqa: F401

# Enough for several checkpoints.
TURNS = 100
KEEPS_TWO = {"a": {"keep_turns": 2}}


def said(request):
    return [message.text for message in request.messages]


def chat(troupe, server, target, first=0):
    server.script = lambda request: f"re {said(request)[-1]}"
    troupe("chat", target, stdin="".join(f"p{n}\n" for n in range(first, first + TURNS)))
    return troupe.only_run()


def restart(troupe):
    troupe("stop")
    wait_for(lambda: not troupe.processes(), "every process to end")


def damage_the_first_turn(troupe):
    with contextlib.closing(sqlite3.connect(troupe.home / "journal.db")) as journal, journal:
        query = "SELECT seq FROM records WHERE instr(body, CAST('turn_finished' AS BLOB)) LIMIT 1"
        journal.execute(f"UPDATE records SET body = x'00' WHERE seq = ({query})")


@pytest.mark.parametrize("store", ["default", "postgresql"])
def test_a_long_conversation_goes_on_after_a_restart_with_nothing_lost(
    troupe, server, request, store
):
    if store == "postgresql":
        troupe.use_store(request.getfixturevalue("postgres").new_database())
    run = chat(troupe, server, troupe.pipeline(KEEPS_TWO))
    before = troupe.show(run)
    restart(troupe)
    assert troupe("send", run, "next").out == "re next\n"
    assert said(server.requests[-1]) == ["p98", "re p98", "p99", "re p99", "next"]
    (row,) = troupe("ps", "--json").json
    assert (row["turns"], row["task"], nanousd(row["cost_usd"])) == (TURNS + 1, "p0", server.bill)
    after = troupe.show(run)
    assert after["turns"][:-1] == before["turns"] and len(before["turns"]) == TURNS
    assert after["conversation"][:-2] == before["conversation"]
    assert (
        troupe("show", run, "--request", TURNS + 1).out.strip() == server.requests[-1].raw.decode()
    )
    troupe("close", run)
    assert len(of_type(troupe.events(run), "checkpoint")) > 1
    troupe("replay", run)
    assert troupe("prune", "--older-than", "0", "--json").json["runs"] == 1


@pytest.mark.sqlite
@pytest.mark.parametrize(
    "agent",
    [{"keep_turns": 2}, {"context_tokens": 600, "context": "trim"}, {"context_tokens": 1000}],
    ids=["keep_turns", "trim", "compact"],
)
def test_a_turn_does_not_read_the_records_that_are_out_of_the_context(troupe, server, agent):
    server.script = lambda request: f"Reply {request.number} " + "and so on " * 10
    troupe("chat", troupe.pipeline({"a": agent}), stdin="".join(f"p{n}\n" for n in range(TURNS)))
    run = troupe.only_run()
    restart(troupe)
    damage_the_first_turn(troupe)
    troupe("send", run, "next")
    assert "p99" in "".join(said(server.requests[-1])) and "p0" not in said(server.requests[-1])
    assert "the journal is damaged" in troupe("show", run, "--json", status=1).err


def test_an_edit_can_bring_back_turns_from_before_the_checkpoint(troupe, server):
    run = chat(troupe, server, troupe.pipeline(KEEPS_TWO))
    restart(troupe)
    troupe.pipeline({"a": {"keep_turns": 1000}})
    troupe("resume", run, "--reload")
    for prompt in ("in the same broker", "in the next"):
        troupe("send", run, prompt)
        assert said(server.requests[-1])[: 2 * TURNS : 2] == [f"p{n}" for n in range(TURNS)]
        restart(troupe)


def test_an_agent_that_is_handed_the_conversation_is_sent_all_of_it(troupe, server):
    file = troupe.pipeline({"a": {"keep_turns": 2, "handoffs": ["b"]}, "b": {}}, steps=["a"])
    server.script = lambda request: "ok"
    run = troupe("send", file, "first", "--agent", "a", "--json").json["id"]
    chat(troupe, server, run)
    restart(troupe)
    tool = server.requests[0].tools[0].name
    server.script = lambda request: Reply(calls=[Call(tool, {})]) if request.tools else "From b"
    assert troupe("send", run, "next").out == "From b\n"
    assert all(f"re p{n}" in "".join(said(server.requests[-1])) for n in range(TURNS))


@pytest.mark.sqlite
def test_every_still_repeats_the_first_prompt(troupe, server):
    server.script = lambda request: "ok"
    file = troupe.pipeline({"a": {"every": "1s", "keep_turns": 1}})
    run = troupe("send", file, "Watch the kettle", "--once", "--json").json["id"]
    for n in range(TURNS * 3 // 4):
        troupe("send", run, f"p{n}", "--once")
    restart(troupe)
    damage_the_first_turn(troupe)
    earlier = len(server.requests)
    troupe.start("resume", run)
    wait_for(lambda: len(server.requests) > earlier, "a beat")
    assert said(server.requests[earlier])[0].startswith("Watch the kettle")


def test_a_prompt_from_before_the_checkpoint_keeps_its_key(troupe, server, peer):  # noqa: F811
    run = troupe("send", troupe.pipeline(KEEPS_TWO), "first", "--json").json["id"]
    keyed = {"run": run, "text": "keyed", "key": "k", "worker": "0" * 16}
    prompt = peer.ask("prompt", **keyed)[1]["prompt"]
    peer.ask("interrupt", run=run)
    chat(troupe, server, run)
    peer.kill_broker()
    peer.connect()
    assert peer.ask("prompt", **keyed)[1]["prompt"] == prompt
    assert peer.ask("prompt", **{**keyed, "text": "other"})[1]["code"] == "conflict"
    assert (
        peer.ask("show", run=run, prompt=prompt, bare=True)[1]["prompt"]["finish"] == "interrupted"
    )


def test_a_late_actor_from_before_the_checkpoint_is_halted_and_not_refused(troupe, server, peer):  # noqa: F811
    run = chat(troupe, server, troupe.pipeline(KEEPS_TWO))
    events = troupe.events(run)
    late = {"run": run, "lease": of_type(events, "turn_started")[1]["run_seq"]}
    peer.kill_broker()
    peer.connect()
    for kind, fields in {
        "report": {"finish": {"finish": "done", "text": "late"}},
        "upload": {"blob": {"hash": "0" * 64, "size": 1}},
        "download": {"hash": "0" * 64},
    }.items():
        assert peer.ask(kind, **late, **fields)[1]["type"] == "halt", kind
    assert troupe.events(run) == events


def test_a_large_run_is_shown_whole_and_is_gone_once_pruned(troupe):
    agents = {name: sh("base64 -w0 /dev/urandom | head -c 1000000") for name in "abcdef"}
    result = troupe.run(troupe.pipeline(agents))
    restart(troupe)
    (troupe.home / "broker.sock").unlink(missing_ok=True)
    troupe.start("broker")
    wait_for(lambda: (troupe.home / "broker.sock").exists(), "the broker")
    assert troupe.show(result["id"]) == result and len(result["turns"]) == 6
    assert troupe("prune", "--older-than", "0", "--json").json["runs"] == 1
    assert "no run" in troupe("show", result["id"], status=1).err
