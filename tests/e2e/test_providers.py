"""Retries, timeouts and what each attempt is charged."""

import json
import socket

import pytest
from harness import APIS, TIMEOUT_S, nanousd, of_type
from model_server import HttpError, ModelServer, Reply


@pytest.mark.parametrize("api", APIS)
@pytest.mark.parametrize("fault", ["drop", "end", "error", "stall", "pings"])
def test_a_broken_stream_is_retried_and_charged_in_full(troupe, server, api, fault):
    server.script = [Reply("Lost words", fault=fault, after=4), "Whole reply"]
    provider = {"idle_timeout_s": TIMEOUT_S} if fault in ("stall", "pings") else {}
    result = troupe.run(troupe.pipeline(["a"], api=api, provider=provider))
    assert result["output"] == "Whole reply"
    assert nanousd(result["cost_usd"]) == server.requests[1].cost
    (first, _) = of_type(troupe.events(result["id"]), "call_reserved")
    assert nanousd(result["unconfirmed_usd"]) == first["reserved_nanousd"] > server.requests[0].cost


def test_retry_after_is_obeyed_and_a_refused_attempt_is_free(troupe, server):
    server.script = [HttpError(429, headers={"Retry-After": "1.5"}), HttpError(503), "Fine"]
    result = troupe.run(troupe.pipeline(["a"]))
    assert server.requests[1].arrived - server.requests[0].arrived >= 1.5
    assert (nanousd(result["cost_usd"]), result["unconfirmed_usd"]) == (server.bill, 0)
    assert result["turns"][0]["steps"] == 1


def test_retries_are_bounded(troupe, server):
    server.script = lambda request: HttpError(500, "Down")
    result = troupe.run(troupe.pipeline(["a"], provider={"retries": 1}), status=1)
    assert len(server.requests) == 2 and "Down" in result["error"] and "2 times" in result["error"]


def test_being_out_of_money_is_not_retried(troupe, server):
    server.script = [HttpError(429, "You exceeded your quota", code="insufficient_quota")]
    assert "quota" in troupe.run(troupe.pipeline(["a"]), status=1)["error"]


def test_a_turn_has_a_time_limit(troupe, server):
    server.script = [Reply("x", fault="stall")]
    result = troupe.run(troupe.pipeline({"a": {"timeout_s": 0.5}}), status=1)
    assert "raise timeout_s" in result["error"]


def test_a_wrong_key_names_its_variable(troupe, server):
    command = troupe("run", troupe.pipeline(["a"]), "x", status=1, env={"LAB_KEY": "wrong-key-1"})
    assert "LAB_KEY" in command.err and [r.rule for r in server.refusals] == ["key"]
    server.refusals.clear()


def test_an_unreachable_server_is_one_line_and_costs_nothing(troupe):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{closed.getsockname()[1]}/v1"
        file = troupe.pipeline(["a"], provider={"base_url": url, "retries": 1})
        command = troupe("run", file, "x", "--json", status=1)
    assert url in command.err and command.err.count("\n") == 1
    assert (command.json["cost_usd"], command.json["unconfirmed_usd"]) == (0, 0)


def test_an_unknown_cost_is_null(troupe, server):
    result = troupe.run(troupe.pipeline(["a"], prices={}))
    assert result["cost_usd"] is None and result["turns"][0]["output_tokens"] > 0

    server.script = [Reply("No count", usage=False)]
    result = troupe.run(troupe.pipeline(["a"]))
    assert (result["cost_usd"], result["turns"][0]["input_tokens"]) == (None, None)
    assert nanousd(result["unconfirmed_usd"]) > server.requests[1].cost


@pytest.mark.parametrize("api", APIS)
def test_long_instructions_are_cached_and_priced_so(troupe, server, api):
    file = troupe.pipeline({"a": {"instructions": "Be brief. " * 1000}}, api=api)
    rows = troupe("batch", file, "-", "--jobs", 1, stdin="one\ntwo\n").lines
    assert rows[1]["turns"][0]["cached_input_tokens"] > 2000
    assert sum(nanousd(row["cost_usd"]) for row in rows) == server.bill


def test_https_is_verified_and_its_connection_kept(troupe):
    with ModelServer(tls=True) as secure:
        file = troupe.pipeline(["a"], provider={"base_url": secure.url})
        assert "certificate" in troupe.run(file, status=1)["error"]
        trusting = {"SSL_CERT_FILE": str(secure.ca_file)}
        troupe("batch", file, "-", "--jobs", 1, stdin="1\n2\n3\n", env=trusting)
        assert len(secure.requests) == 3 and len({r.connection for r in secure.requests}) == 1


def test_each_command_uses_its_own_key(troupe, server):
    server.key = None
    file = troupe.pipeline(["a"])
    keys = [f"made-up-key-{i}" for i in range(4)]
    for command in [troupe.start("run", file, key[-1], env={"LAB_KEY": key}) for key in keys]:
        command.finish()
    used = {r.messages[0].text: r.headers["authorization"] for r in server.requests}
    assert used == {key[-1]: f"Bearer {key}" for key in keys}


def test_a_cache_write_at_openai_costs_a_quarter_more_than_input(troupe, server):
    counts = {"prompt_tokens": 100, "completion_tokens": 1}
    usage = {**counts, "prompt_tokens_details": {"cache_write_tokens": 100}}
    whole = {"choices": [{"message": {"content": "Hi"}, "finish_reason": "stop"}], "usage": usage}
    server.script = [HttpError(200, body=json.dumps(whole))]
    openai = {"api": "openai-chat", "base_url": server.url, "api_key_env": "LAB_KEY"}
    prices = {"openai/m": {"input": 4, "output": 10}}
    file = troupe.pipeline(["a"], model="openai/m", providers={"openai": openai}, prices=prices)
    assert nanousd(troupe.run(file)["cost_usd"]) == 100 * 5000 + 10000
