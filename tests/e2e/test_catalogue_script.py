"""The script that writes the catalogue, on two small packages in the real ones' formats."""

import json
import subprocess
import sys
from zipfile import ZipFile

import pytest
from harness import ROOT

SCRIPT = ROOT / "scripts/catalogue/write_catalogue.py"
GENAI_PROVIDERS = [
    "anthropic",
    "deepseek",
    "google",
    "groq",
    "mistral",
    "openai",
    "openrouter",
    "x-ai",
]


def price(usd_in, usd_out):
    return f"ModelPrice(input_mtok=Decimal('{usd_in}'), output_mtok=Decimal('{usd_out}'))"


def genai(name, prices):
    return f"ModelInfo(id='{name}', match=ClauseEquals(equals='{name}'), prices={prices})"


def litellm(**keys):
    prices = {"input_cost_per_token": 2e-6, "output_cost_per_token": 3e-6}
    return {"litellm_provider": "groq", "mode": "chat", **prices, **keys}


@pytest.fixture
def write(tmp_path):
    def wheel(name, path, data, licence):
        with ZipFile(tmp_path / f"{name}.whl", "w") as archive:
            metadata = f"Name: {name}\nVersion: 1.2\nLicense-Expression: {licence}\n"
            archive.writestr(f"{name}.dist-info/METADATA", metadata)
            archive.writestr(f"{name}.dist-info/licenses/LICENSE", "Copyright its makers\n")
            archive.writestr(f"{name}/{path}", data)
        return tmp_path / f"{name}.whl"

    def run(groq_models=(), entries=None, licence="MIT"):
        providers = ", ".join(
            f"Provider(id='{name}', models=[{', '.join(groq_models if name == 'groq' else [])}])"
            for name in GENAI_PROVIDERS
        )
        source = f"raise SystemExit('it was run')\nproviders: list = [{providers}]"
        data = json.dumps(entries or {})
        wheels = [
            wheel("genai_prices", "data.py", source, licence),
            wheel("litellm", "model_prices_and_context_window_backup.json", data, licence),
        ]
        output = tmp_path / "catalogue.def"
        command = [sys.executable, "-B", SCRIPT, *wheels, output, "--day", "2027-01-02"]
        subprocess.run(command, check=True, capture_output=True, env={})
        return output.read_text()

    return run


def test_each_price_is_the_higher_of_the_two_at_each_tier(write):
    entry = litellm(input_cost_per_token_above_200k_tokens=6e-6, cache_read_input_token_cost=5e-7)
    text = write([genai("m", price(4, 1))], {"groq/m": entry})
    assert "PRICES({NULL, 0, 4, 0.5, 4, 3}, {NULL, 200000, 6, 0.5, 6, 3})" in text


def test_the_dearest_hour_and_announced_changes_are_kept(write):
    def dated(day, prices):
        when = f"StartDateConstraint(start_date=datetime.date({day}))"
        return f"ConditionalPrice(constraint={when}, prices={prices})"

    hours = "TimeOfDateConstraint(start_time=datetime.time(1, 0), end_time=datetime.time(4, 0))"
    periods = [
        f"ConditionalPrice(prices={price(9, 9)})",
        dated("2026, 8, 1", price(1, 2)),
        dated("2027, 3, 1", price(5, 2)),
        f"ConditionalPrice(constraint={hours}, prices={price(2, 4)})",
    ]
    text = write([genai("m", f"[{', '.join(periods)}]")])
    assert 'PRICES({NULL, 0, 2, 2, 2, 4}, {"2027-03-01", 0, 5, 5, 5, 4})' in text


def test_only_chat_models_are_kept_with_their_limits_and_ends(write):
    old = litellm(max_input_tokens=100, max_output_tokens=10, supports_vision=True)
    text = write(
        entries={
            "groq/old": old | {"deprecation_date": "2027-02-03", "successor_model": "groq/new"},
            "groq/new": litellm(),
            "groq/web-search": litellm(),
            "groq/vectors": litellm(mode="embedding"),
            "elsewhere/m": litellm(litellm_provider="elsewhere"),
        }
    )
    assert text[text.index("WRITTEN") :].splitlines() == [
        'WRITTEN("2027-01-02")',
        'SOURCE("genai_prices 1.2 (MIT licence, Copyright its makers)")',
        'SOURCE("litellm 1.2 (MIT licence, Copyright its makers)")',
        'MODEL("groq/new", 0, 0, UNKNOWN, UNKNOWN, UNKNOWN, PRICES({NULL, 0, 2, 2, 2, 3}))',
        'MODEL("groq/old", 100, 10, NO, YES, UNKNOWN, PRICES({NULL, 0, 2, 2, 2, 3}),'
        ' .last_day = "2027-02-03", .successor = "groq/new")',
        'MODEL("groq/web-search", 0, 0, UNKNOWN, UNKNOWN, UNKNOWN, NO_PRICES)',
    ]


def test_a_changed_licence_stops_it(write):
    with pytest.raises(subprocess.CalledProcessError) as failure:
        write(licence="Proprietary")
    assert b"has changed" in failure.value.stderr
