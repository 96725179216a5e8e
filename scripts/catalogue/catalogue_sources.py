"""Reads the data in the genai-prices and litellm wheels, without importing either."""

import ast
import datetime
import email
import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from decimal import Decimal
from pathlib import Path
from typing import Any
from zipfile import ZipFile

from catalogue_rates import Quote, Tiers, price_at

Entry = dict[str, Any]

# troupe's built-in providers that charge, with the id of each in genai-prices.
PROVIDERS = {
    "anthropic": "anthropic",
    "deepseek": "deepseek",
    "gemini": "google",
    "groq": "groq",
    "mistral": "mistral",
    "openai": "openai",
    "openrouter": "openrouter",
    "xai": "x-ai",
}
GENAI_KEYS = {
    "input": ["input_mtok"],
    "cached_input": ["cache_read_mtok"],
    "cache_write": ["cache_write_mtok"],
    "output": ["output_mtok", "output_reasoning_mtok"],
}
LITELLM_KEYS = {
    "input": ["input_cost_per_token"],
    "cached_input": ["cache_read_input_token_cost"],
    "cache_write": ["cache_creation_input_token_cost"],
    "output": ["output_cost_per_token", "output_cost_per_reasoning_token"],
}


def credit(wheel: Path) -> str:
    """The package's name, version, licence and copyright."""
    with ZipFile(wheel) as archive:

        def text(suffix: str) -> str:
            (name,) = (name for name in archive.namelist() if name.endswith(suffix))
            return archive.read(name).decode()

        metadata = email.message_from_string(text(".dist-info/METADATA"))
        holder = re.search(r"^Copyright .*", text(".dist-info/licenses/LICENSE"), re.MULTILINE)
    if metadata["License-Expression"] != "MIT" or not holder:
        raise ValueError(f"the licence of {wheel.name} has changed; see whether it allows this use")
    return f"{metadata['Name']} {metadata['Version']} (MIT licence, {holder[0].strip()})"


def evaluate(node: ast.expr) -> Any:
    """genai-prices ships its data as calls of constructors. Each becomes a dict of its keywords."""
    match node:
        case ast.Call(func=ast.Name(id="Decimal"), args=[digits]):
            return Decimal(ast.literal_eval(digits))
        case ast.Call(func=ast.Attribute(attr="date"), args=parts):
            return datetime.date(*map(ast.literal_eval, parts)).isoformat()
        case ast.Call(func=ast.Name(), args=[], keywords=keywords):
            return {keyword.arg: evaluate(keyword.value) for keyword in keywords}
        case ast.List(elts=items):
            return [evaluate(item) for item in items]
        case ast.Constant(value=value):
            return value
    return ast.unparse(node)


def highest_tiers(alternatives: list[Tiers]) -> Tiers:
    starts = {start for tiers in alternatives for start in tiers}
    return {start: max(price_at(tiers, start) for tiers in alternatives) for start in starts}


def make_quote(stated: dict[str, list[Tiers]]) -> list[Quote]:
    """Empty unless both input and output have a price."""
    quote = {kind: highest_tiers(tiers) for kind, tiers in stated.items() if tiers}
    return [quote] if {"input", "output"} <= quote.keys() else []


def matches(clause: Entry, name: str) -> bool:
    ((test, operand),) = clause.items()
    match test:
        case "or_":
            return any(matches(part, name) for part in operand)
        case "and_":
            return all(matches(part, name) for part in operand)
        case "equals":
            return bool(name == operand.lower())
        case "starts_with":
            return name.startswith(operand.lower())
        case "ends_with":
            return name.endswith(operand.lower())
        case "contains":
            return operand.lower() in name
        case "regex":
            return bool(re.search(operand, name))
    raise ValueError(f"genai-prices has a new kind of match: {test}")


def spellings(clause: Entry) -> Iterator[str]:
    """The whole names that a clause gives."""
    for part in clause.get("or_", []):
        yield from spellings(part)
    if name := clause.get("equals") or clause.get("starts_with"):
        yield name.lower()


def genai_tiers(price: Decimal | Entry) -> Tiers:
    if not isinstance(price, dict):
        return {0: price}
    return {0: price["base"]} | {tier["start"]: tier["price"] for tier in price["tiers"]}


@dataclass
class GenaiModel:
    entry: Entry

    def periods(self) -> list[tuple[Entry, Entry]]:
        """Each set of prices after its constraint. A later set overrides an earlier one."""
        prices = self.entry["prices"]
        sets = prices if isinstance(prices, list) else [{"prices": prices}]
        return [(each.get("constraint") or {}, each["prices"]) for each in sets]

    def change_days(self) -> set[str]:
        return {when["start_date"] for when, _ in self.periods() if "start_date" in when}

    def has_fee(self) -> bool:
        return any("requests_kcount" in prices for _, prices in self.periods())

    def quotes(self, day: str) -> list[Quote]:
        """One for each set of prices that applies at some hour of the day."""
        current: list[Entry] = []
        for when, prices in self.periods():
            if when.keys() - {"start_date", "start_time", "end_time"}:
                raise ValueError(f"genai-prices has a new kind of constraint: {when}")
            if not current or when.get("start_date", day) <= day:
                current = [*current, prices] if "start_time" in when else [prices]
        if current == [{}] and self.entry["id"].endswith(":free"):
            return [{"input": {0: Decimal(0)}, "output": {0: Decimal(0)}}]
        return [
            quote
            for prices in current
            for quote in make_quote(
                {
                    kind: [genai_tiers(prices[key]) for key in keys if prices.get(key) is not None]
                    for kind, keys in GENAI_KEYS.items()
                }
            )
        ]


def read_genai_prices(wheel: Path) -> dict[str, list[GenaiModel]]:
    """The models of each of troupe's providers, in the order in which they are matched."""
    with ZipFile(wheel) as archive:
        module = ast.parse(archive.read("genai_prices/data.py"))
    (data,) = (node.value for node in module.body if isinstance(node, ast.AnnAssign) and node.value)
    models = {provider["id"]: provider["models"] for provider in evaluate(data)}
    return {ours: list(map(GenaiModel, models[theirs])) for ours, theirs in PROVIDERS.items()}


def litellm_tiers(entry: Entry, key: str) -> Tiers:
    tiers = {0: Decimal(entry[key]) * 1_000_000}
    for name, price in entry.items():
        if tier := re.fullmatch(rf"{key}_above_(\d+)k_tokens", name):
            tiers[int(tier[1]) * 1000] = Decimal(price) * 1_000_000
    return tiers


def litellm_quotes(entry: Entry) -> list[Quote]:
    """Its main prices are those of the peak hours, so its off-peak ones are not read."""
    if "tiered_pricing" in entry:
        raise ValueError(f"litellm has a new kind of tiers: {entry['tiered_pricing']}")
    return make_quote(
        {
            kind: [litellm_tiers(entry, key) for key in keys if entry.get(key) is not None]
            for kind, keys in LITELLM_KEYS.items()
        }
    )


def read_litellm(wheel: Path) -> dict[str, Entry]:
    """The entries of troupe's providers, by provider/model."""
    with ZipFile(wheel) as archive:
        text = archive.read("litellm/model_prices_and_context_window_backup.json")
    entries: dict[str, Entry] = {}
    for key, entry in json.loads(text, parse_float=Decimal).items():
        provider = entry.get("litellm_provider")
        name = f"{provider}/{key.removeprefix(f'{provider}/')}".lower()
        # A model may be there with and without its provider's name. The first is the one in use.
        if provider in PROVIDERS and (name not in entries or key.lower() == name):
            entries[name] = entry
    return entries
