"""The values that a run is given by name."""

import os
from pathlib import Path
from typing import cast

from . import messages
from .attachments import upload
from .errors import InvalidRequest
from .link import Link
from .loader import Loaded
from .pydantic_models import Fields, as_dict

Inputs = Fields


async def _file_value(
    link: Link, request: messages.Submit, name: str, path: os.PathLike[str]
) -> str:
    """A text file's text; or the name of an image or a PDF, which is attached to the task."""
    _, found = await upload(link, "", path)
    if not found:
        return Path(path).read_text(encoding="utf-8-sig")
    if request.fork or not (request.task or request.default_task):
        raise InvalidRequest(f'the input "{name}" can be an image or a PDF only in a new run')
    (attachment,) = found
    while any(other.name == attachment.name for other in request.attachments):
        attachment.name = f"{name}-{attachment.name}"
    request.attachments = [*request.attachments, attachment]
    return attachment.name


async def add_inputs(link: Link, request: messages.Submit, inputs: Inputs | None) -> None:
    """A path stands for the file if its input is a file, and otherwise for its own name."""
    values = as_dict(inputs or {})
    for declared in cast(Loaded, request.pipeline).get("inputs", ()):
        name = declared["name"]
        if declared.get("is_file") and isinstance(path := values.get(name), os.PathLike):
            values[name] = await _file_value(link, request, name, path)
    request.inputs = values or None
