"""Files on their way to a run, and from a run to a function."""

import dataclasses
import json
import os
from collections.abc import Sequence

from . import codec, messages, program, shapes
from .errors import Refused
from .link import Link, expect
from .uplink import StrPath

Attach = StrPath | Sequence[StrPath]


@dataclasses.dataclass(frozen=True)
class File:
    """An image or a PDF that was attached to a message."""

    name: str
    media_type: shapes.MediaType
    data: bytes = dataclasses.field(repr=False)


async def upload(link: Link, text: str, attach: Attach) -> tuple[str, list[shapes.Attachment]]:
    """Returns the text followed by any text files, and references to the other files."""
    paths = [attach] if isinstance(attach, str | os.PathLike) else attach
    if not paths:
        return text, []
    arguments = ["upload", "--", *(os.fspath(path) for path in paths)]
    link.check()
    env = link.uplink.environment()
    stored = json.loads(await link.waiter.call(lambda: program.call(arguments, env, Refused)))
    references = [codec.read(shapes.Attachment, each) for each in stored["attachments"]]
    return "\n\n".join(filter(None, [text, stored["text"]])), references


async def download(link: Link, run: str | None, blob: shapes.Blob, lease: int = 0) -> bytes | None:
    """None if the broker has taken the lease back."""
    data = bytearray()
    while len(data) < blob.size:
        request = messages.Download(run=run, lease=lease, hash=blob.hash, offset=len(data))
        if isinstance(answer := await link.answer_to(request), messages.Halt):
            return None
        data += expect(messages.Chunk, answer).data
    return bytes(data)
