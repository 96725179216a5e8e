"""Images and PDFs: how each API spells them, and what it demands of them."""

import base64
import struct

from .exchange import Json, Media, Message, Refusal
from .rules import check_fields, parts_of, require

PDF = "application/pdf"
ANTHROPIC_BASE64_BYTES_MAX = 10 << 20
ANTHROPIC_SIDE_MAX = 8000
PAGE_PIXELS = (1275, 1650)
# The types of each API's parts: text, image and PDF.
ANTHROPIC_TYPES = ("text", "image", "document")
CHAT_TYPES = ("text", "image_url", "file")
RESPONSES_TYPES = ("input_text", "input_image", "input_file")


def _png_size(content: bytes) -> tuple[int, int]:
    assert content.startswith(b"\x89PNG") and content[-8:-4] == b"IEND"
    return struct.unpack_from(">II", content, 16)


def _jpeg_size(content: bytes) -> tuple[int, int]:
    assert content.startswith(b"\xff\xd8") and content.endswith(b"\xff\xd9")
    at = 2
    while content[at + 1] not in (0xC0, 0xC2):
        at += 2 + struct.unpack_from(">H", content, at + 2)[0]
    height, width = struct.unpack_from(">HH", content, at + 5)
    return width, height


def _gif_size(content: bytes) -> tuple[int, int]:
    assert content.startswith(b"GIF8") and content.endswith(b";")
    return struct.unpack_from("<HH", content, 6)


def _webp_size(content: bytes) -> tuple[int, int]:
    assert content[8:15] == b"WEBPVP8"
    if content[15:16] == b" ":
        return struct.unpack_from("<HH", content, 26)
    start, bits = (21, 14) if content[15:16] == b"L" else (24, 24)
    height, width = divmod(int.from_bytes(content[start : start + 6], "little"), 1 << bits)
    return width + 1, height % (1 << bits) + 1


SIZE_READERS = {
    "image/png": _png_size,
    "image/jpeg": _jpeg_size,
    "image/gif": _gif_size,
    "image/webp": _webp_size,
}


def _decode(media_type: str, data: str, is_pdf: bool, detail: str = "auto") -> Media:
    content = base64.b64decode(data, validate=True)
    if is_pdf:
        is_whole = content.startswith(b"%PDF-") and b"%%EOF" in content[-1024:]
        require(media_type == PDF and is_whole, "media", "The PDF is not valid.")
        return Media(media_type, content, PAGE_PIXELS, "high")
    try:
        return Media(media_type, content, SIZE_READERS[media_type](content), detail)
    except (AssertionError, KeyError, struct.error) as error:
        raise Refusal("media", f"Could not process the image as {media_type}.") from error


def _decode_url(url: str, is_pdf: bool, detail: str = "auto") -> Media:
    head, _, data = url.partition(";base64,")
    require(head.startswith("data:") and data, "media", "Expected a base64 data URL.")
    require(detail in ("auto", "low", "high", "original"), "media", "detail: not a known value.")
    return _decode(head.removeprefix("data:"), data, is_pdf, detail)


def _read_anthropic(part: Json) -> Media:
    check_fields(part, {"type", "source", "cache_control"})
    source, is_pdf = part["source"], part["type"] == "document"
    check_fields(source, {"type", "media_type", "data"})
    require(source["type"] == "base64", "media", "source.type: expected base64.")
    media = _decode(source["media_type"], source["data"], is_pdf)
    fits = len(source["data"]) <= ANTHROPIC_BASE64_BYTES_MAX
    require(is_pdf or (fits and max(media.size) <= ANTHROPIC_SIDE_MAX), "media", "Too large.")
    return media


def _read_part(part: Json) -> Media:
    kind = part["type"]
    if kind in ANTHROPIC_TYPES:
        return _read_anthropic(part)
    if kind in CHAT_TYPES:
        check_fields(part, {"type", kind})
    fields = part[kind] if kind in CHAT_TYPES else {k: v for k, v in part.items() if k != "type"}
    if kind.endswith("file"):
        check_fields(fields, {"filename", "file_data"})
        require(fields.get("filename"), "media", "Missing required parameter: filename.")
        return _decode_url(fields["file_data"], True)
    url = "url" if kind in CHAT_TYPES else "image_url"
    check_fields(fields, {url, "detail"})
    return _decode_url(fields[url], False, fields.get("detail", "auto"))


def read_content(role: str, content: object, types: tuple[str, str, str]) -> Message:
    message = Message(role)
    for part in parts_of(content, types[0]):
        require(part["type"] in types, "malformed", f"Expected a part of a type in {types}.")
        if part["type"] == types[0]:
            message.text += part["text"]
        else:
            message.media.append(_read_part(part))
    return message
