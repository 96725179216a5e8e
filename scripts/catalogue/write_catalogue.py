"""Writes the model catalogue from two wheels. scripts/update-catalogue fetches them and runs it."""

import argparse
import datetime
import json
import re
from dataclasses import dataclass, field
from decimal import ROUND_CEILING, Decimal
from pathlib import Path

from catalogue_rates import Rate, highest_rates
from catalogue_sources import (
    Entry,
    GenaiModel,
    credit,
    litellm_quotes,
    matches,
    read_genai_prices,
    read_litellm,
    spellings,
)

# genai-prices does not say what kind a model is, and litellm calls a few of these chat models.
NOT_CHAT = re.compile(
    r"embed|moderation|whisper|transcribe|tts|realtime|\blive\b|voice|ocr|image|banana|lyria"
    r"|orpheus|:batch$|^openai/(ft:|text-|ada|babbage|curie|davinci|container|.*-instruct|.*\.ft-)"
)
# genai-prices also files under a provider what only Vertex AI or OpenRouter serves.
SERVED_ELSEWHERE = re.compile(
    r"^gemini/(?!gemini|gemma)|-maas$|^openai/gpt-oss|^openrouter/[^/]*$"
    r"|^(?!openrouter/|groq/)[^/]*/.*[/:@]"
)
# These search the web for a fee on each call, so prices for tokens would make a hold too low.
HAS_FEES = re.compile(r"\bsearch|deep-research|/perplexity/.*sonar|[-:]online$")
# OpenRouter's names for the vendors that alone set the prices of their models.
VENDORS = {"anthropic": "anthropic", "google": "gemini", "openai": "openai", "x-ai": "xai"}
ANTHROPIC_CACHE_WRITE_FACTOR = Decimal("1.25")
TRAITS = {
    "reasons": "supports_reasoning",
    "images": "supports_vision",
    "pdfs": "supports_pdf_input",
}

HEADER = """\
/* catalogue.def - written by scripts/update-catalogue from the sources below. Do not edit.
 *
 * MODEL(name, context window, output limit, reasons, takes images, takes PDFs, prices, ...)
 * A limit of 0 is unknown. Each price is {first day, above input tokens, input, cached input,
 * cache write, output}, in US dollars for a million tokens. Models are sorted by name. */"""


@dataclass
class Model:
    name: str  # provider/model
    is_alias: bool
    facts: Entry = field(default_factory=dict)  # in litellm's terms
    litellm: list[Entry] = field(default_factory=list)  # every entry with a price for it
    genai: list[GenaiModel] = field(default_factory=list)


def is_chat(name: str, entry: Entry | None) -> bool:
    if NOT_CHAT.search(name):
        return False
    if entry is None:
        return not SERVED_ELSEWHERE.search(name)
    writes_text = "text" in entry.get("supported_output_modalities", ["text"])
    return entry.get("mode") in ("chat", "responses") and writes_text


def find_names(
    litellm: dict[str, Entry], genai: dict[str, list[GenaiModel]], day: str
) -> dict[str, bool]:
    """Every chat model's name, and whether it is only another spelling of one."""
    names = dict.fromkeys(litellm, False)
    for provider, models in genai.items():
        for model in (model for model in models if model.quotes(day)):
            for name in spellings(model.entry["match"]):
                if name[-1].isalnum():
                    names.setdefault(f"{provider}/{name}", True)
            if matches(model.entry["match"], name := model.entry["id"].lower()):
                names[f"{provider}/{name}"] = False
    return {name: alias for name, alias in names.items() if is_chat(name, litellm.get(name))}


def add_vendor(model: Model, models: dict[str, Model]) -> None:
    """OpenRouter's entries lack traits and some tiers, which the vendor's own entry has."""
    route = re.fullmatch(r"openrouter/([^/]+)/([^:]+)", model.name)
    if not route or route[1] not in VENDORS:
        return
    name = route[2].replace(".", "-") if route[1] == "anthropic" else route[2]
    if not (own := models.get(f"{VENDORS[route[1]]}/{name}")):
        return
    # Not the last day: OpenRouter may go on serving the model from a cloud.
    shared = {*TRAITS.values(), "max_input_tokens", "max_output_tokens"}
    model.facts = {key: own.facts[key] for key in shared & own.facts.keys()} | model.facts
    model.litellm += own.litellm
    model.genai += own.genai


def gather(
    litellm: dict[str, Entry], genai: dict[str, list[GenaiModel]], day: str
) -> dict[str, Model]:
    models = {}
    for name, is_alias in sorted(find_names(litellm, genai, day).items()):
        provider, own_name = name.split("/", 1)
        model = models[name] = Model(name, is_alias)
        model.genai = [m for m in genai[provider] if matches(m.entry["match"], own_name)][:1]
        if name in litellm:
            model.facts, model.litellm = litellm[name], [litellm[name]]
        elif is_alias and model.genai:
            model.facts = litellm.get(f"{provider}/{model.genai[0].entry['id']}", {})
    for model in models.values():
        add_vendor(model, models)
    return models


def price_periods(model: Model, today: str) -> dict[str, list[Rate]]:
    """Today's rates, and those of each later day on which a change has been announced."""
    if HAS_FEES.search(model.name) or any(entry.has_fee() for entry in model.genai):
        return {}
    factor = ANTHROPIC_CACHE_WRITE_FACTOR if "anthropic/" in model.name else Decimal(1)
    undated = [quote for entry in model.litellm for quote in litellm_quotes(entry)]
    changes = {day for entry in model.genai for day in entry.change_days() if day > today}
    periods: dict[str, list[Rate]] = {}
    latest: list[Rate] = []
    for day in sorted({today, *changes}):
        dated = [quote for entry in model.genai for quote in entry.quotes(day)]
        if (rates := highest_rates(undated + dated, factor)) != latest:
            periods[day] = latest = rates
    return periods


def trait(facts: Entry, key: str) -> str:
    """litellm mostly leaves out what a model lacks, but also what nobody has recorded."""
    if key in facts:
        return "YES" if facts[key] else "NO"
    if key == TRAITS["pdfs"]:
        return "NO" if trait(facts, TRAITS["images"]) == "NO" else "UNKNOWN"
    return "NO" if "max_input_tokens" in facts else "UNKNOWN"


def successor(model: Model, models: dict[str, Model]) -> str | None:
    """The nearest of its successors that has no last day of its own."""
    provider = model.name.split("/")[0]
    seen = {model.name}
    while named := model.facts.get("successor_model"):
        name = f"{provider}/{named.removeprefix(f'{provider}/')}"
        if name in seen or name not in models:
            return None
        seen.add(name)
        model = models[name]
        if "deprecation_date" not in model.facts:
            return name
    return None


def format_usd(usd: Decimal) -> str:
    return f"{usd.quantize(Decimal('1e-9'), ROUND_CEILING).normalize():f}"


def format_model(model: Model, models: dict[str, Model], today: str) -> str:
    facts = model.facts
    genai = model.genai[0].entry if model.genai else {}
    last_day = facts.get("deprecation_date")
    optional = {
        "last_day": last_day and datetime.date.fromisoformat(last_day).isoformat(),
        "successor": successor(model, models),
        "is_deprecated": genai.get("deprecated") and not model.litellm,
        "is_alias": model.is_alias,
    }
    fields = [
        json.dumps(model.name),
        str(int(facts.get("max_input_tokens") or genai.get("context_window") or 0)),
        str(int(facts.get("max_output_tokens") or 0)),
        *(trait(facts, key) for key in TRAITS.values()),
    ]
    prices = [
        f"{{{'NULL' if day == today else json.dumps(day)}, {rate.above_input_tokens}, "
        f"{', '.join(map(format_usd, rate[1:]))}}}"
        for day, rates in price_periods(model, today).items()
        for rate in rates
    ]
    fields.append(f"PRICES({', '.join(prices)})" if prices else "NO_PRICES")
    fields += [f".{key} = {json.dumps(value)}" for key, value in optional.items() if value]
    return f"MODEL({', '.join(fields)})"


def format_catalogue(genai_wheel: Path, litellm_wheel: Path, today: str) -> str:
    models = gather(read_litellm(litellm_wheel), read_genai_prices(genai_wheel), today)
    lines = [
        HEADER,
        f"WRITTEN({json.dumps(today)})",
        *(f"SOURCE({json.dumps(credit(wheel))})" for wheel in (genai_wheel, litellm_wheel)),
        *(format_model(model, models, today) for model in models.values()),
    ]
    return "\n".join(lines) + "\n"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("genai_prices_wheel", type=Path)
    parser.add_argument("litellm_wheel", type=Path)
    parser.add_argument("output", type=Path)
    parser.add_argument(
        "--day",
        type=datetime.date.fromisoformat,
        default=datetime.datetime.now(datetime.UTC).date(),
        help="the day whose prices are current (default: today)",
    )
    arguments = parser.parse_args()
    text = format_catalogue(
        arguments.genai_prices_wheel, arguments.litellm_wheel, arguments.day.isoformat()
    )
    arguments.output.write_text(text)


if __name__ == "__main__":
    main()
