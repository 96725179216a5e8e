"""effort, request and the default output cap, as they reach the provider."""

import json

import pytest
import troupe as sdk

CHAT, RESPONSES = "openai-chat", "openai-responses"
REASONING_FIELDS = {"reasoning", "reasoning_effort", "thinking", "output_config"}
HIGH = {"output_config": {"effort": "high"}}
OFF = {"thinking": {"type": "disabled"}}
BUDGETED = {"thinking": {"type": "enabled", "budget_tokens": 16384}}


def pipeline(troupe, model, api=CHAT, top=None, **keys):
    """The model's provider is the test server, under the name that the model gives it."""
    provider = {"api": api, "base_url": troupe.server.url, "api_key_env": "LAB_KEY"}
    document = {"providers": {model.partition("/")[0]: provider}, **(top or {})}
    return troupe.write(
        "p.json", json.dumps(document | {"agents": {"a": {"model": model, **keys}}})
    )


def sent(troupe, file, *arguments):
    troupe.run(file, "x", *arguments)
    return troupe.server.requests[-1].body


@pytest.mark.parametrize(
    ("model", "api", "effort", "fields"),
    [
        ("openai/gpt-6-luna", RESPONSES, "high", {"reasoning": {"effort": "high"}}),
        ("openai/gpt-6-luna", RESPONSES, None, {}),
        ("gemini/m", CHAT, "none", {"reasoning_effort": "none"}),
        ("openrouter/m", CHAT, "low", {"reasoning": {"effort": "low"}}),
        ("deepseek/m", CHAT, "max", {"reasoning_effort": "max"}),
        ("deepseek/m", CHAT, "none", OFF),
        ("lab/claude-sonnet-5-5", "anthropic", "high", HIGH),
        ("lab/claude-sonnet-5", "anthropic", "none", OFF),
        ("lab/claude-opus-4-6", "anthropic", None, {}),
        ("lab/claude-opus-4-6", "anthropic", "high", HIGH | {"thinking": {"type": "adaptive"}}),
        ("lab/us.anthropic.claude-opus-4-5-20251101", "anthropic", "high", HIGH | BUDGETED),
        ("lab/claude-haiku-4-5", "anthropic", "high", BUDGETED),
        ("lab/claude-sonnet-4-20250514", "anthropic", "high", BUDGETED),
    ],
)
def test_effort_is_spelled_for_the_model(troupe, server, model, api, effort, fields):
    server.vendor_fields = fields.keys() & {"reasoning", "thinking"}
    body = sent(troupe, pipeline(troupe, model, api, effort=effort))
    assert {key: body[key] for key in body.keys() & REASONING_FIELDS} == fields


def test_request_is_merged_with_what_troupe_sends(troupe, server):
    request = {"reasoning": {"summary": "auto"}, "include": ["x"], "metadata": {"model": "mine"}}
    file = pipeline(troupe, "lab/m", RESPONSES, effort="low", request=request | {"top_p": 7})
    file.write_text(file.read_text().replace(": 7}", ": 0.12345678901234567890}"))
    body = sent(troupe, file)
    assert body["reasoning"] == {"effort": "low", "summary": "auto"}
    assert body["include"] == ["reasoning.encrypted_content", "x"]
    assert body["metadata"] == {"model": "mine"}
    assert b'"top_p":0.12345678901234567890' in server.requests[0].raw


def test_effort_shares_its_object_with_a_schema_and_sampling_gets_the_old_version(troupe, server):
    server.script = ["{}"]
    schema = {"type": "object", "properties": {}, "additionalProperties": False}
    keys = {"effort": "low", "output_schema": schema, "request": {"top_p": 0.9}}
    body = sent(troupe, pipeline(troupe, "anthropic/claude-sonnet-5-5", "anthropic", **keys))
    assert body["output_config"].keys() == {"effort", "format"} and body["top_p"] == 0.9


@pytest.mark.parametrize(
    ("line", "complaint"),
    [
        ("request: {model: x}", '"model"'),
        ("request: {n: 2}", '"n"'),
        ("request: {stream: false}", '"stream"'),
        ("request: {max_tokens: null}", '"max_tokens"'),
        ("request: {service_tier: priority}", '"service_tier"'),
        ("request: {speed: fast}", '"speed"'),
        ("request: {plugins: [{id: web}]}", '"plugins"'),
        ("request: {models: [a, b]}", '"models"'),
        ("request: {cache_control: {ttl: 1h}}", '"cache_control.ttl"'),
        ("request: {extra_body: {config: {maxOutputTokens: 9}}}", "config.maxOutputTokens"),
        ("request: {provider: {options: {x: {tools: []}}}}", "provider.options.x.tools"),
        ("request: {extra_body: '{\"n\": 2}'}", "must be a map"),
        ("request: {thinking: {budget_tokens: 40000}}", "raise max_tokens"),
        ("effort: hihg", "high"),
        ("effort: none", "always thinks"),
        ("fallback: [{model: anthropic/claude-opus-4-6, effort: xhigh}]", "later model"),
        ("fallback: [{model: local/m, request: {n: 2}}]", '"n"'),
        ("fallback: [nowhere/m]", "nowhere"),
        ("fallback: local/m", "must be a list"),
    ],
)
def test_check_names_a_mistake_at_its_line(troupe, line, complaint):
    text = f"agents:\n  a:\n    model: anthropic/claude-sonnet-5-5\n    {line}\n"
    error = troupe("check", troupe.write("p.yaml", text), status=2).err
    assert "p.yaml:4: " in error and complaint in error


@pytest.mark.parametrize(
    ("keys", "caps"),
    [
        ({"model": "anthropic/claude-sonnet-5-5"}, (32000, 8192)),
        ({"model": "anthropic/claude-sonnet-5-5", "max_tokens": 8192}, (8192, 0)),
        ({"model": "openai/gpt-6-luna", "effort": "none"}, (8192, 0)),
        ({"model": "local/m"}, (8192, 0)),
        ({"model": {"model": "local/m", "effort": "low"}}, (32000, 8192)),
    ],
)
def test_the_default_cap_leaves_room_to_reason(troupe, keys, caps):
    file = troupe.write("p.json", json.dumps({"agents": {"a": keys}}))
    model = troupe("check", file, "--json").json["pipeline"]["agents"][0]["model"]
    assert (model["max_tokens"], model.get("least_max_tokens", 0)) == caps


def test_a_fallback_has_its_own_settings_and_needs_a_key_and_a_price(troupe):
    fallback = ["groq/unlisted", {"model": "local/m", "effort": "low"}]
    keys = {"effort": "high", "request": {"seed": 1}, "max_tokens": 99, "fallback": fallback}
    check = troupe("check", pipeline(troupe, "local/x", **keys), "--json")
    models = check.json["pipeline"]["agents"][0]["fallbacks"]
    settings = [(m.get("effort"), m.get("request"), m["max_tokens"]) for m in models]
    assert settings == [(None, None, 99), ("low", None, 99)]
    assert "GROQ_API_KEY is not set" in check.err
    file = pipeline(troupe, "local/x", top={"budget": 1}, **keys)
    assert "price of groq/unlisted" in troupe("check", file, status=2).err


@pytest.mark.parametrize(
    ("arguments", "own", "limits"),
    [
        ([], None, None),
        (["--budget", 1], None, {"prompt": "0.15", "completion": "0.6"}),
        (["--budget", 1], {"prompt": 0.1, "completion": 9}, {"prompt": 0.1, "completion": "0.6"}),
    ],
)
def test_under_a_budget_openrouter_may_not_choose_a_dearer_host(
    troupe, server, arguments, own, limits
):
    server.vendor_fields = {"provider"}
    top = {"prices": {"openrouter/m": {"input": 0.15, "output": 0.6}}}
    request = {"provider": {"zdr": True} | ({"max_price": own} if own else {})}
    body = sent(troupe, pipeline(troupe, "openrouter/m", top=top, request=request), *arguments)
    assert body["provider"]["zdr"] and body["provider"].get("max_price") == limits


def test_the_python_builder_takes_the_same_keys(troupe):
    builder = sdk.PipelineBuilder().provider(
        "local", api_key_command=["echo", "key"], patience_s=60
    )
    agent = sdk.agent(model="local/m", effort="low", request={"seed": 1}, fallback=["local/n"])
    file = troupe.write("p.json", builder.participants(a=agent).to_json())
    (agent,) = troupe("check", file, "--json").json["pipeline"]["agents"]
    model = agent["model"]
    assert (model["effort"], json.loads(model["request"])) == ("low", {"seed": 1})
    assert model["provider"]["api_key_command"] == ["echo", "key"]
    assert model["provider"]["patience_ms"] == 60000 and agent["fallbacks"][0]["name"] == "n"
