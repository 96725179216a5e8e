"""Prices in US dollars for a million tokens, and how the prices of several sources are combined."""

from collections.abc import Iterable, Mapping, Sequence
from decimal import Decimal
from typing import NamedTuple

# A price by the number of input tokens above which it applies. The base price is at 0.
Tiers = Mapping[int, Decimal]
# One source's tiers for "input" and "output", and for "cached_input" and "cache_write" if stated.
Quote = Mapping[str, Tiers]


class Rate(NamedTuple):
    above_input_tokens: int
    input: Decimal
    cached_input: Decimal
    cache_write: Decimal
    output: Decimal


def price_at(tiers: Tiers, tokens: int) -> Decimal:
    return tiers[max(start for start in tiers if start <= tokens)]


def highest(quotes: Iterable[Quote], kind: str, tokens: int) -> Decimal | None:
    return max((price_at(quote[kind], tokens) for quote in quotes if kind in quote), default=None)


def highest_rates(quotes: Sequence[Quote], cache_write_factor: Decimal) -> list[Rate]:
    """Rates that are below no quote at any size of input, so that a hold is never too low."""
    starts = {start for quote in quotes for tiers in quote.values() for start in tiers}
    rates: list[Rate] = []
    for start in sorted(starts):
        plain = highest(quotes, "input", start) or Decimal(0)
        cached = highest(quotes, "cached_input", start)
        # Some sources give 0, or only a storage fee, where a write costs what plain input does.
        written = max(highest(quotes, "cache_write", start) or 0, plain * cache_write_factor)
        output = highest(quotes, "output", start) or Decimal(0)
        rate = Rate(start, plain, plain if cached is None else cached, Decimal(written), output)
        if not rates or rate[1:] != rates[-1][1:]:
            rates.append(rate)
    return rates
