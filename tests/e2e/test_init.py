"""`troupe init`."""

import re

import pytest

PROVIDERS = ["anthropic", "openai", "gemini", "openrouter", "groq", "deepseek", "mistral", "xai"]


@pytest.mark.parametrize("provider", PROVIDERS)
def test_it_chooses_the_provider_whose_key_is_set(troupe, provider):
    env = {"ANTHROPIC_API_KEY": "", f"{provider.upper()}_API_KEY": "made-up-key-1234"}
    assert "troupe run pipeline.yaml" in troupe("init", env=env).out
    text = troupe.read("pipeline.yaml")
    assert f"\nmodel: {provider}/" in text and "\nbudget:" in text and "made-up" not in text
    troupe("check", "pipeline.yaml", "--for", "run", env=env)


def test_the_file_runs_and_so_does_what_its_comments_offer(troupe, server):
    env = {"ANTHROPIC_API_KEY": server.key}
    troupe("init", "first.yaml", env=env)
    text = re.sub("# (tools:)", r"\1", troupe.read("first.yaml"))
    file = troupe.write(
        "first.yaml", f"{text}providers: {{anthropic: {{base_url: '{server.url}'}}}}"
    )
    assert troupe.run(file, env=env)["output"] == "Reply 2."
    assert len(server.requests[0].tools) == 3


def test_with_no_key_it_says_what_to_set(troupe):
    out = troupe("init").out
    assert "export ANTHROPIC_API_KEY=" in out and "ollama/" in out
    troupe("check", "pipeline.yaml")


@pytest.mark.parametrize("model", ["ollama/qwen3:8b", "openai/a model # with no price"])
def test_any_model_may_be_named(troupe, model):
    troupe("init", "--model", model)
    (agent, _) = troupe("check", "pipeline.yaml", "--json").json["pipeline"]["agents"]
    assert agent["model"]["name"] == model.partition("/")[2]


def test_it_overwrites_nothing(troupe):
    troupe.write("pipeline.yaml", "mine")
    assert "exists already" in troupe("init", status=1).err
    assert troupe.read("pipeline.yaml") == "mine"
