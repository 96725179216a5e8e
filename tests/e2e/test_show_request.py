"""`show --request` and `show --full`. The tests of tools, compaction, delegation and attachments
check every one of their requests too, through the fixture `shown_as_sent`."""

import sqlite3

import pytest
from harness import APIS, kill, sh, wait_for
from model_server import Call, Gate, HttpError, Reply
from recorded_requests import assert_replays, assert_requests_are_shown_as_sent

LOG = {"t": sh("cat; echo", description="Repeats its arguments.")}


def user_of_t(troupe, api="openai-chat", keys=None, **agent):
    agents = {"a": {"tools": ["t"], "allow": ["t"], **agent}}
    return troupe.pipeline(agents, api=api, tools=LOG, **(keys or {}))


@pytest.mark.parametrize("api", APIS)
def test_requests_are_numbered_as_they_were_sent_with_retries_among_them(troupe, server, api):
    call = Reply(calls=[Call("t", {"n": "é\x1b"})], reasoning="hm")
    server.script = [call, HttpError(500, headers={"Retry-After": "0"}), "Done."]
    run = troupe.run(user_of_t(troupe, api))["id"]
    shown = [troupe("show", run, "--request", n).out.encode() for n in (1, 2, 3)]
    assert shown == [request.raw for request in server.requests]
    assert "has no request 4: it has made 3" in troupe("show", run, "--request", 4, status=1).err
    assert assert_replays(troupe, run)["requests"] == 2


def test_a_fallback_a_lowered_cap_and_a_held_price_are_part_of_the_request(troupe, server):
    server.script = [HttpError(404, "The model does not exist", code="model_not_found"), "Done."]
    server.vendor_fields = {"provider", "reasoning"}
    router = {"base_url": server.url, "api_key_env": "LAB_KEY"}
    file = troupe.pipeline(
        {
            "a": {
                "model": "openrouter/gone",
                "fallback": [{"model": "openrouter/m", "effort": "low"}],
            }
        },
        model="openrouter/m",
        providers={"openrouter": router},
        prices={f"openrouter/{name}": {"input": 3, "output": 15} for name in ("gone", "m")},
    )
    run = troupe.run(file, "go", "--budget", 0.3)["id"]
    body = server.requests[1].body
    assert 8192 < server.requests[1].max_tokens < 32000 and "max_price" in body["provider"]
    assert_requests_are_shown_as_sent(troupe, server)
    assert_replays(troupe, run)


def test_a_request_is_as_it_was_before_a_reload_and_with_its_templates(troupe, server):
    server.script = [Reply(calls=[Call("t")]), "Done."]
    keys = {"inputs": {"tone": {"type": "string"}}}
    file = user_of_t(troupe, keys=keys, instructions="Be ${{ inputs.tone }}.", max_steps=1)
    run = troupe.run(file, "go", "--set", "tone=brief", status=1)["id"]
    user_of_t(troupe, keys=keys, instructions="Be very ${{ inputs.tone }}.")
    troupe("resume", run, "--reload")
    assert [request.system for request in server.requests] == ["Be brief.", "Be very brief."]
    assert_requests_are_shown_as_sent(troupe, server)
    assert "before the run's pipeline was reloaded" in troupe("replay", run, status=1).out


def test_a_request_of_several_pages_is_whole_and_the_journal_holds_it_once(troupe, server):
    text = "".join(f"{n} " for n in range(3000))
    server.script = [Reply(calls=[Call("t", {"n": n, "text": text})]) for n in range(20)] + [
        "Done."
    ]
    run = troupe.run(user_of_t(troupe, max_steps=30))["id"]
    assert len(server.requests[-1].raw) > 512 * 1024
    assert troupe("show", run, "--request", 21).out.encode() == server.requests[-1].raw
    sent = sum(len(request.raw) for request in server.requests)
    assert len(troupe("watch", run, "--json").out) < sent / 4


def test_a_call_under_way_is_shown_and_said_to_be_unchecked(troupe, server):
    gate = Gate()
    server.script = [Reply("Late.", gate=gate), "Done."]
    command = troupe.start("run", troupe.pipeline(["a"]), "go")
    gate.wait_for_arrivals()
    shown = troupe("show", troupe.only_run(), "--request", 1)
    assert shown.out.encode() == server.requests[0].raw and "not checked" in shown.err
    kill(troupe.busy_actor())
    command.finish()
    gate.open()
    assert_replays(troupe, troupe.only_run())


@pytest.mark.sqlite
def test_a_request_that_does_not_have_its_digest_is_not_shown(troupe):
    run = troupe.run(troupe.pipeline(["a"]), "the tusk")["id"]
    troupe("stop")
    wait_for(lambda: not troupe.processes())
    with sqlite3.connect(troupe.home / "journal.db") as journal:
        (seq, body) = journal.execute("SELECT seq, body FROM records ORDER BY seq").fetchone()
        changed = body.replace(b"tusk", b"task")
        journal.execute("UPDATE records SET body = ? WHERE seq = ?", (changed, seq))
    journal.close()
    shown = troupe("show", run, "--request", 1, status=1)
    assert shown.out == "" and "does not have the recorded digest" in shown.err


def test_full_has_every_prompt_call_and_result_in_order(troupe, server):
    long = "word " * 500 + "end\nb · request 9"
    server.script = [Reply("Let me see.", calls=[Call("t", {"x": 1})]), long, "A title"]
    agents = {
        "a": {"instructions": "Look first.", "tools": ["t"], "allow": ["t"]},
        "count": sh("wc -w"),
        "b": {"prompt": "Name ${{ agents.count.text }} words"},
    }
    run = troupe.run(troupe.pipeline(agents, tools=LOG))["id"]
    out = troupe("show", run, "--full").out
    parts = [
        "\ntask\n  the task\n",
        "a · instructions\n  Look first.\n",
        "a · request 1 to lab/m · reply\n  Let me see.\n",
        'a · call t\n  {"x": 1}\n',
        "a · result of t · ok\n  {",
        "word " * 500 + "end\n  b · request 9\n",
        "count · reply\n  505\n",
        "b · prompt\n  Name 505",
        "b · request 3 to lab/m · reply\n  A title\n",
    ]
    at = 0
    for part in parts:
        assert (at := out.find(part, at)) >= 0, f"{part}\n{out}"
