"""Tokens, the prompt cache and the price of a call."""

import hashlib
import json
import math
import re
import zlib
from dataclasses import dataclass, replace
from fractions import Fraction
from typing import NamedTuple

from .exchange import Media, Reply, Request, Usage

TOKEN_BYTES = 4
FRAMING_TOKENS = 3  # for each message


@dataclass(frozen=True)
class Prices:
    """USD for a million tokens. Cache prices default to 0.1 and 1.25 times the input's."""

    input: float = 3
    output: float = 15
    cache_read: float | None = None
    cache_write: float | None = None

    def cost(self, usage: Usage) -> int:
        """In nano-dollars, rounded up."""
        plain, output = Fraction(str(self.input)), Fraction(str(self.output))
        read = plain / 10 if self.cache_read is None else Fraction(str(self.cache_read))
        write = plain * 5 / 4 if self.cache_write is None else Fraction(str(self.cache_write))
        uncached = usage.input - usage.cache_read - usage.cache_write
        cached = usage.cache_read * read + usage.cache_write * write
        return math.ceil(1000 * (uncached * plain + cached + usage.output * output))


def count_tokens(text: str) -> int:
    return math.ceil(len(text.encode()) / TOKEN_BYTES)


def _patches(size: tuple[float, float], side: int) -> int:
    return math.ceil(size[0] / side) * math.ceil(size[1] / side)


def _image_tokens(media: Media, model: str) -> int:
    """By the model's family. Any other name is billed as gpt-4o-mini, which counts the most."""
    if "claude" in model:
        return min(_patches(media.size, 28), 4784) + 3
    if re.search(r"gpt-(5\.[4-9]|6)", model):
        patches = _patches(media.size, 32)
        return math.ceil(1.2 * (min(patches, 2500) if media.detail == "high" else patches))
    scale = min(1, 2048 / max(media.size), 768 / min(media.size))
    return 2833 + 5667 * _patches((int(media.size[0] * scale), int(media.size[1] * scale)), 512)


def _media_tokens(media: Media, model: str) -> int:
    """A PDF counts as an image of each page, and as its text once that is decompressed."""
    if media.type != "application/pdf":
        return _image_tokens(media, model)
    pages = len(re.findall(rb"/Type\s*/Page\b", media.content))
    streams = re.findall(rb"/FlateDecode[^>]*>>\s*stream\n(.*?)\nendstream", media.content, re.S)
    return pages * _image_tokens(media, model) + sum(len(zlib.decompress(s)) for s in streams) // 4


class Prefix(NamedTuple):
    digest: bytes
    tokens: int
    cache_mark: bool


def prefixes_of(request: Request) -> list[Prefix]:
    """Item i is all that comes before message i, so the last is the whole request."""
    preamble = request.system + "".join(
        json.dumps(part, ensure_ascii=False, separators=(",", ":"))
        for part in [*request.tools, request.schema]
        if part
    )
    digest = hashlib.sha256(repr((request.api, request.model, preamble)).encode())
    prefixes = [Prefix(digest.digest(), count_tokens(preamble), request.preamble_cache_mark)]
    for message in request.messages:
        text = message.text + "".join(f"{call.name}{call.arguments}" for call in message.calls)
        digest.update(
            repr((message.role, message.call_id, text, [hash(m) for m in message.media])).encode()
        )
        tokens = prefixes[-1].tokens + FRAMING_TOKENS + count_tokens(text)
        tokens += sum(_media_tokens(media, request.model) for media in message.media)
        prefixes.append(Prefix(digest.digest(), tokens, message.cache_mark))
    return prefixes


def tokens_after_truncation(prefixes: list[Prefix], window: int) -> int:
    """As Ollama counts: the oldest messages go, and a last one that is too long is cut."""
    preamble, whole = prefixes[0].tokens, prefixes[-1].tokens
    sizes = (preamble + whole - dropped.tokens for dropped in prefixes[:-1])
    return next((size for size in sizes if size < window), window // 2 + 2)


class Cache:
    def __init__(self, tokens_min: int) -> None:
        self._tokens_min = tokens_min
        self._known: set[bytes] = set()

    def use(self, prefixes: list[Prefix], needs_marks: bool) -> tuple[int, int]:
        """Returns the tokens read and the tokens charged as written."""
        stored = [
            prefix
            for prefix in prefixes
            if prefix.tokens >= self._tokens_min and (prefix.cache_mark or not needs_marks)
        ]
        reach = stored[-1].tokens if stored else 0
        hits = (p.tokens for p in prefixes if p.tokens <= reach and p.digest in self._known)
        read = max(hits, default=0)
        self._known.update(prefix.digest for prefix in stored)
        return read, reach - read if needs_marks else 0


def fit_to_cap(reply: Reply, max_tokens: int) -> tuple[Reply, int]:
    """Returns the part of the reply that the cap allows, and its tokens."""
    left = max_tokens
    was_cut = False

    def take(text: str) -> str:
        nonlocal left, was_cut
        kept = text.encode()[: left * TOKEN_BYTES].decode(errors="ignore")
        was_cut |= kept != text
        left = 0 if was_cut else left - count_tokens(text)
        return kept

    reasoning = reply.reasoning and take(reply.reasoning)
    text = take(reply.text)
    calls = [
        replace(call, arguments=take(str(call.arguments)))
        for call in reply.calls
        if take(call.name) == call.name
    ]
    stop = "length" if was_cut else reply.stop
    return replace(reply, reasoning=reasoning, text=text, calls=calls, stop=stop), max_tokens - left
