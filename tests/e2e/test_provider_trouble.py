"""Waiting out a provider, falling back to another model, and the default output cap."""

import socket
import time

import pytest
from harness import APIS, kill, nanousd, of_type, wait_for
from model_server import Call, Gate, HttpError, ModelServer, Prices, Reply

NO_CREDIT = HttpError(402, "Insufficient balance")


@pytest.fixture
def spare():
    with ModelServer(prices=Prices(input=6, output=30)) as other:
        yield other
        assert other.refusals == []


def with_fallback(troupe, server, spare, agent=None, lab=None, spare_api="openai-chat", **keys):
    troupe.env["SPARE_KEY"] = spare.key
    providers = {
        "lab": {"api": "openai-chat", "base_url": server.url, "api_key_env": "LAB_KEY"},
        "spare": {"api": spare_api, "base_url": spare.url, "api_key_env": "SPARE_KEY"},
    }
    providers["lab"].update(lab or {})
    prices = {"lab/m": {"input": 3, "output": 15}, "spare/m": {"input": 6, "output": 30}}
    agents = {"a": {"fallback": ["spare/m"], "max_tokens": 200, **(agent or {})}}
    return troupe.pipeline(agents, providers=providers, prices=prices, **keys)


def rows(troupe, count):
    return troupe.write("rows.txt", "".join(f"row {n}\n" for n in range(count)))


def test_an_outage_is_waited_out_with_no_process_and_one_probe_at_a_time(troupe, server):
    server.script = lambda request: HttpError(503, "Overloaded")
    command = troupe.start("batch", troupe.pipeline(["a"]), rows(troupe, 40), "--jobs", 16)
    assert "waits for its provider" in command.stderr.readline()
    wait_for(lambda: troupe.status()["actors"] == [], "every actor to go")
    assert "HTTP 503" in troupe("ps", "--json").json[0]["obstacle"]
    assert [row["state"] for row in troupe.status()["providers"]] == ["down"]
    assert len(server.requests) < 16 + 8
    server.script = lambda request: "Fine"
    assert [row["status"] for row in command.finish().lines] == ["done"] * 40


def test_patience_ends_in_a_pause_that_resume_all_picks_up(troupe, server):
    server.script = lambda request: HttpError(503, "Overloaded")
    result = troupe.run(troupe.pipeline(["a"], provider={"patience_s": 2}), status=1)
    assert (result["status"], result["reason"]) == ("paused", "provider")
    assert "Overloaded" in result["error"]
    server.script = lambda request: "Fine"
    troupe("resume", "--all")
    wait_for(lambda: troupe.show(result["id"])["output"] == "Fine")


def test_a_conversation_keeps_the_prompt_that_its_provider_paused(troupe, server):
    server.script = lambda request: HttpError(503)
    file = troupe.pipeline(["a"], provider={"patience_s": 1})
    result = troupe("send", file, "Hello", "--json", status=1).json
    assert (result["status"], result["reason"]) == ("paused", "provider")
    server.script = lambda request: "Hi"
    assert troupe("resume", result["id"]).out == "Hi\n"


def test_a_long_retry_after_holds_every_run_and_outlasts_the_broker(troupe, server):
    server.script = [HttpError(429, headers={"Retry-After": "1800"})]
    file = troupe.pipeline(["a"])
    first = troupe("run", file, "x", "--detach").out.strip()
    wait_for(lambda: troupe.show(first).get("obstacle"))
    kill(troupe.status()["broker_pid"])
    second = troupe("run", file, "y", "--detach").out.strip()
    wait_for(lambda: troupe.show(second).get("obstacle"))
    assert len(server.requests) == 1
    troupe("cancel", first)
    assert troupe.events(first)[-1]["status"] == "cancelled"


def test_a_retry_after_past_patience_pauses_at_once(troupe, server):
    server.script = [HttpError(429, headers={"Retry-After": "7200"})]
    result = troupe.run(troupe.pipeline(["a"]), status=1)
    assert result["reason"] == "provider" and "7200 s" in result["error"]


def test_a_rate_limit_is_found_and_kept_to(troupe, server):
    accepted = []

    def script(request):
        now = time.monotonic()
        if sum(now - at < 0.5 for at in accepted) >= 10:
            return HttpError(429)
        accepted.append(now)
        return "Fine"

    server.script = script
    done = troupe("batch", troupe.pipeline(["a"]), rows(troupe, 150), "--jobs", 32).lines
    assert [row["status"] for row in done] == ["done"] * 150
    assert len(server.requests) < 150 * 4 / 3


def test_dropped_connections_cost_about_one_hold_for_each_open_call(troupe, server):
    gate = Gate()
    server.script = lambda r: Reply("x", fault="drop", gate=gate) if r.number <= 17 else "Fine"
    file = troupe.pipeline({"a": {"max_tokens": 1000}})
    command = troupe.start("batch", file, rows(troupe, 16), "--jobs", 16, "--budget", 20)
    gate.wait_for_arrivals(16)
    gate.open()
    assert [row["status"] for row in command.finish().lines] == ["done"] * 16
    # The seventeenth was a lone probe, and not one of sixteen second tries.
    assert server.requests[17].arrived - server.requests[16].arrived >= 2


def test_a_server_that_was_never_reached_fails_quickly(troupe):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{closed.getsockname()[1]}/v1"
        result = troupe.run(troupe.pipeline(["a"], provider={"base_url": url}), status=1)
    assert result["status"] == "failed" and "cannot reach" in result["error"]


def test_a_request_that_alone_keeps_being_cut_off_is_not_paid_for_all_hour(troupe, server):
    def script(request):
        return Reply("xx", fault="drop", after=1) if request.messages[0].text == "bad" else "Fine"

    server.script = script
    file = troupe.pipeline(["a"])
    bad = troupe.start("run", file, "bad", "--json")
    wait_for(lambda: troupe.run(file, "good") and bad.poll() is not None)
    assert bad.finish(1).json["status"] == "failed"


@pytest.mark.parametrize("error", [NO_CREDIT, HttpError(404, "No such model")])
def test_a_call_falls_back_at_once_when_waiting_cannot_help(troupe, server, spare, error):
    server.script = [error]
    result = troupe.run(with_fallback(troupe, server, spare))
    assert [turn["model"] for turn in result["turns"]] == ["spare/m"]
    assert nanousd(result["cost_usd"]) == spare.bill > 0


def test_a_bad_request_does_not_fall_back(troupe, server, spare):
    server.script = [HttpError(400)]
    troupe.run(with_fallback(troupe, server, spare), status=1)
    assert spare.requests == []


def test_the_last_models_error_ends_the_turn(troupe, server, spare):
    server.script = [NO_CREDIT]
    spare.script = [HttpError(404, "No such model")]
    assert "No such model" in troupe.run(with_fallback(troupe, server, spare), status=1)["error"]


def test_fixed_retries_are_used_up_before_the_fallback(troupe, server, spare):
    server.script = [HttpError(503)] * 2
    result = troupe.run(with_fallback(troupe, server, spare, lab={"retries": 1}))
    assert (len(server.requests), result["turns"][0]["model"]) == (2, "spare/m")


def test_calls_return_to_the_first_model_once_it_recovers(troupe, server, spare):
    server.script = lambda request: HttpError(503)
    file = with_fallback(troupe, server, spare)
    troupe.start("watch")  # which keeps the broker up between the runs
    assert troupe.run(file)["turns"][0]["model"] == "spare/m"
    server.script = lambda request: "Back"
    wait_for(lambda: troupe.run(file)["turns"][0]["model"] == "lab/m")


@pytest.mark.parametrize("api", APIS)
def test_a_turn_changes_model_between_two_steps(troupe, server, spare, api):
    server.script = [Reply(calls=[Call("list_files")], reasoning="hmm"), NO_CREDIT]
    # It nearly fills the cap, and so costs more than a hold at the first model's prices.
    long = "word" * 3990
    spare.script = [long]
    agent = {"tools": ["list_files"], "max_tokens": 4000}
    file = with_fallback(troupe, server, spare, agent, spare_api=api, budget=1)
    result = troupe.run(file)
    assert result["output"] == long and spare.requests[0].messages[-1].role == "tool"
    holds = of_type(troupe.events(result["id"]), "call_reserved")
    assert [hold.get("fallback") for hold in holds] == [None, None, 1]
    assert holds[2]["reserved_nanousd"] >= spare.requests[0].cost


def test_the_bill_stays_under_the_ceiling_with_a_dearer_fallback(troupe, server, spare):
    long = "word " * 200
    server.script = lambda request: long if request.number < 5 else HttpError(503)
    spare.script = lambda request: long
    file = with_fallback(troupe, server, spare, lab={"patience_s": 1})
    arguments = ("--jobs", 8, "--budget", 0.1)
    done = troupe("batch", file, rows(troupe, 40), *arguments, status=None).lines
    assert spare.bill > 0 and server.bill + spare.bill <= nanousd(0.1)
    assert sum(nanousd(row["cost_usd"]) for row in done) == server.bill + spare.bill


@pytest.mark.parametrize(("budget", "low", "high"), [(5, 32000, 32000), (0.25, 8193, 31999)])
def test_the_default_cap_shrinks_to_fit_a_budget(troupe, server, budget, low, high):
    troupe.env["ANTHROPIC_API_KEY"] = server.key
    document = {
        "model": "anthropic/claude-sonnet-5-5",
        "providers": {"anthropic": {"base_url": server.url}},
        "prices": {},
    }
    troupe.run(troupe.pipeline(["a"], budget=budget, **document))
    assert low <= server.requests[0].body["max_tokens"] <= high
    troupe.run(troupe.pipeline(["a"], budget=0.05, **document), status=3)
    troupe.run(troupe.pipeline({"a": {"max_tokens": 32000}}, budget=0.25, **document), status=3)
    assert len(server.requests) == 1
