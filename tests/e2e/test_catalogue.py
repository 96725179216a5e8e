"""The model catalogue: what budgets charge by it, what lists it, and the docs that rely on it."""

import datetime
import json
import re
import subprocess

import pytest
from harness import ROOT
from model_server import HttpError, Prices

CATALOGUE = ROOT / "actors/loader/catalogue.def"
WRITTEN = datetime.date.fromisoformat(re.search(r'WRITTEN\("(.*)"\)', CATALOGUE.read_text())[1])
PROVIDERS = ["anthropic", "deepseek", "gemini", "groq", "mistral", "openai", "openrouter", "xai"]


@pytest.fixture
def pipeline_on(troupe, server):
    """A file whose provider, built in or not, is the test server."""

    def write(model, agent=None, **keys):
        provider = {"base_url": server.url, "api_key_env": "LAB_KEY"}
        name = model.split("/")[0]
        server.vendor_fields = {"provider"} if name == "openrouter" else set()
        if name not in PROVIDERS:
            provider["api"] = "openai-chat"
        document = {"model": model, "providers": {name: provider}, "agents": {"a": agent or {}}}
        return troupe.write("p.json", json.dumps(document | keys))

    return write


def reply_with_usage(tokens_in, tokens_out, **usage):
    """A whole Chat Completions stream, for counts and fields that the server would not give."""
    chunk = {
        "choices": [{"index": 0, "delta": {"content": "Done."}, "finish_reason": "stop"}],
        "usage": {"prompt_tokens": tokens_in, "completion_tokens": tokens_out, **usage},
    }
    body = f"data: {json.dumps(chunk)}\n\ndata: [DONE]\n\n"
    return HttpError(200, body=body, headers={"Content-Type": "text/event-stream"})


def entry_for(troupe, name):
    (entry,) = (entry for entry in troupe("models", name, "--json").json if entry["model"] == name)
    return entry


def test_the_pipeline_in_the_readme_runs_under_a_budget(troupe, server):
    text = re.search(r"```yaml\n(.*?)```", (ROOT / "README.md").read_text(), re.DOTALL)[1]
    model = re.search(r"^model: (\S+)", text, re.MULTILINE)[1]
    provider, name = model.split("/", 1)
    file = troupe.write(
        "notes.yaml", f"{text}providers: {{{provider}: {{base_url: {server.url}}}}}"
    )
    commit = "git init -q; git -c user.name=a -c user.email=a@example.com commit -q --allow-empty"
    subprocess.run(
        ["sh", "-ec", f"{commit} -m 'Add search'"], cwd=troupe.workspace, env=troupe.env, check=True
    )
    troupe.env[f"{provider.upper()}_API_KEY"] = server.key
    server.script = ["A draft.", "The notes."]
    server.prices = Prices(input=2, output=10)

    result = troupe.run(file, "Version 1.4, for end users", "--budget", "0.50")

    assert result["output"] == "The notes."
    assert [request.model for request in server.requests] == [name, name]
    assert "Add search" in server.requests[0].messages[-1].text
    assert round(result["cost_usd"] * 1e9) == server.bill > 0


def models_named_in_the_project():
    """Each provider/model in the docs, the examples and the programs' own messages."""
    pattern = rf"(?<![\w./@-])(?:{'|'.join(PROVIDERS)})/[\w./:-]*\w"
    paths = [ROOT / "README.md"]
    for folder in ("docs", "examples", "actors", "broker", "common", "scripts"):
        paths += (path for path in (ROOT / folder).rglob("*") if path.is_file())
    for path in paths:
        if path == CATALOGUE or path.parent == ROOT / "scripts/catalogue" or path.suffix == ".pyc":
            continue
        text = path.read_text(errors="replace").replace("\\-", "-")  # as a man page writes it
        for name in re.findall(pattern, text):
            # Paths of URLs, such as openai/v1, and placeholders, such as openai/MODEL.
            if not re.fullmatch(r"\w+/(v\d.*|[A-Z_]+)", name):
                yield name, str(path.relative_to(ROOT))


def test_the_project_names_only_models_that_are_served(troupe):
    """Judged on the catalogue's own day, so that only a new catalogue or a new name can fail it."""
    soon = (WRITTEN + datetime.timedelta(days=60)).isoformat()
    served = {
        entry["model"]
        for entry in troupe("models", "--json").json
        # The source of the limits drops a model some time after it has ended.
        if entry["output_limit"]
        and (entry["last_day"] >= soon if entry["last_day"] else not entry["deprecated"])
    }
    named = set(models_named_in_the_project())
    assert len(named) > 20 and "anthropic/claude-sonnet-4-5" not in served
    assert sorted((name, path) for name, path in named if name not in served) == []


@pytest.mark.parametrize(
    "model",
    [
        "anthropic/claude-sonnet-5-5",
        "anthropic/claude-haiku-5-5",
        "openai/gpt-6-luna",
        "gemini/gemini-3.8-flash",
        "xai/grok-4.7",
        "mistral/mistral-large-4",
        "openrouter/anthropic/claude-sonnet-5.5",
    ],
)
def test_a_current_model_runs_under_a_budget(troupe, server, pipeline_on, model):
    if model.startswith(("mistral/", "openrouter/")):  # they give their usage unasked
        server.script = [reply_with_usage(10, 10)]
    result = troupe.run(pipeline_on(model, budget=5))
    assert result["status"] == "done" and result["cost_usd"] > 0


@pytest.mark.parametrize(
    "model, tokens_in, usd",
    [
        ("deepseek/deepseek-v4-pro", 100_000, 0.16368),  # at its peak hours
        ("groq/openai/gpt-oss-120b", 100_000, 0.03868),
        ("xai/grok-4.5", 199_999, 0.447998),
        ("xai/grok-4.5", 200_000, 0.896),
        ("openrouter/openai/gpt-5.5", 300_000, 3.36),  # only OpenAI's own entry has this tier
    ],
)
def test_a_call_is_charged_at_todays_price(troupe, server, pipeline_on, model, tokens_in, usd):
    server.script = [reply_with_usage(tokens_in, 8000)]
    assert troupe.run(pipeline_on(model))["cost_usd"] == pytest.approx(usd)


@pytest.mark.parametrize(
    "model, usage, own_price, usd",
    [
        ("openrouter/openai/gpt-5.5", {"cost": 0.25}, None, 0.25),
        ("openrouter/openai/gpt-5.5", {"cost": 0.25}, {"input": 1, "output": 1}, 0.002),
        ("xai/grok-4.5", {"cost_in_usd_ticks": 2_500_000_000}, None, 0.25),
        ("xai/grok-4.5", {"cost_in_usd_ticks": 0}, None, 0.008),  # as a reseller fills it in
    ],
)
def test_a_reported_cost_wins_over_a_list_price(
    troupe, server, pipeline_on, model, usage, own_price, usd
):
    server.script = [reply_with_usage(1000, 1000, **usage)]
    file = pipeline_on(model, prices={model: own_price} if own_price else {})
    assert troupe.run(file)["cost_usd"] == pytest.approx(usd)


def test_no_price_is_made_up_for_an_unknown_model(troupe, pipeline_on):
    error = troupe("check", pipeline_on("openai/unheard-of", budget=1), status=2).err
    advice = error[error.index("a budget needs the price of openai/unheard-of") :]
    assert "troupe models" in advice and not re.search(r"\d", advice)


OWN_PRICE = {"input": 2, "output": 6}


@pytest.mark.parametrize(
    "model, price",
    [
        ("xai/grok-4.5", None),
        ("xai/grok-4.5", OWN_PRICE),
        ("openrouter/x-ai/grok-4.5", None),
        ("openrouter/x-ai/grok-4.5:nitro", OWN_PRICE),
        ("cloud/us.xai.Grok-4.5", OWN_PRICE),
        ("cloud/my-deployment", OWN_PRICE | {"max_reasoning_tokens": 500_000}),
    ],
)
def test_reasoning_that_the_cap_leaves_out_is_held(troupe, server, pipeline_on, model, price):
    server.script = [reply_with_usage(10, 200, total_tokens=30_210)]
    file = pipeline_on(model, {"max_tokens": 200}, prices={model: price} if price else {})

    stopped = troupe("run", file, "task", "--budget", "0.01", status=3)
    assert server.requests == []
    assert "does not cap this model's reasoning" in stopped.err
    assert "lower max_tokens" not in stopped.err

    assert 3 < troupe("check", file, "--json").json["first_reservation_usd"]["a"] < 3.01
    assert troupe.run(file, "task", "--budget", "3.01")["cost_usd"] == pytest.approx(0.18122)
    assert server.requests[0].max_tokens == 200


@pytest.mark.parametrize("model", ["xai/unheard-of", "cloud/grok-99", "xai/grok-4.20-multi-agent"])
def test_a_budget_is_refused_where_reasoning_has_no_known_bound(troupe, server, pipeline_on, model):
    file = pipeline_on(model, prices={model: OWN_PRICE})
    error = troupe("run", file, "task", "--budget", "100", status=2).err
    assert f"a budget cannot cover {model}" in error and server.requests == []
    assert troupe.run(file)["cost_usd"] > 0


@pytest.mark.parametrize(
    "model, price",
    [("xai/grok-4.20-non-reasoning", None), ("cloud/grok-99", {"max_reasoning_tokens": 0})],
)
def test_a_grok_that_does_not_reason_needs_only_its_cap(troupe, pipeline_on, model, price):
    prices = {model: OWN_PRICE | price} if price else {}
    file = pipeline_on(model, {"max_tokens": 200}, prices=prices, budget=0.01)
    assert troupe.run(file)["output"] == "Reply 1."


def test_models_lists_those_with_a_word_in_their_name(troupe):
    out = troupe("models", "Haiku-5").out
    assert re.search(r"anthropic/claude-haiku-5-5 +\$0.10 +\$0.01 +\$0.50 +1000000 +128000", out)
    assert re.search(r"above 100000 tokens in +\$0.50 +\$0.05 +\$2.50", out)
    assert "sonnet" not in out and "genai-prices" in out and "litellm" in out
    assert "No model" in troupe("models", "unheard-of").err
    assert troupe("models", "unheard-of", "--json").json == []
    listed = {entry["model"].split("/")[0] for entry in troupe("models", "--json").json}
    assert listed == set(PROVIDERS) and not troupe.processes()


def test_a_pipeline_carries_its_models_limits_and_traits(troupe):
    text = """
        model: anthropic/claude-sonnet-5-5
        agents: {a: , b: {model: deepseek/deepseek-v4-pro}, c: {model: local/m}}"""
    agents = troupe("check", troupe.write("p.yaml", text), "--json").json["pipeline"]["agents"]
    keys = ("context_window", "output_limit", "reasons", "takes_images", "takes_pdfs")
    assert [[agent["model"].get(key) for key in keys] for agent in agents] == [
        [1_000_000, 128_000, "yes", "yes", "yes"],
        [1_000_000, 393_216, "yes", "no", "no"],
        [None] * 5,
    ]


def test_check_warns_once_of_a_model_that_has_ended(troupe, pipeline_on):
    file = pipeline_on("anthropic/claude-sonnet-4-5", agents={"a": {}, "b": {}})
    assert troupe("check", file).err == (
        "warning: anthropic/claude-sonnet-4-5 ended on 2026-11-30;"
        " its successor is anthropic/claude-sonnet-5-5\n"
    )
    assert entry_for(troupe, "anthropic/claude-sonnet-4-5")["ended"]
    assert troupe("check", pipeline_on("anthropic/claude-sonnet-5-5")).err == ""


@pytest.mark.usefixtures("same_day")
def test_check_warns_sixty_days_before_the_last(troupe, pipeline_on):
    today = datetime.datetime.now(datetime.UTC).date()
    by_day = {entry["last_day"]: entry["model"] for entry in troupe("models", "--json").json}
    for last_day in sorted(filter(None, by_day))[-12:]:
        left = (datetime.date.fromisoformat(last_day) - today).days
        warning = troupe("check", pipeline_on(by_day[last_day])).err
        words = f"{'ended' if left < 0 else 'ends'} on {last_day}"
        assert words in warning if left < 60 else warning == ""
