"""The values that a run is given by name."""

import os
from pathlib import Path

from . import messages
from .attachments import upload
from .errors import InvalidRequest
from .link import Link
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
    files = {declared.name for declared in request.pipeline.inputs if declared.is_file}
    values = as_dict(inputs or {})
    for name, value in values.items():
        if isinstance(value, os.PathLike):
            is_file = name in files
            values[name] = (
                await _file_value(link, request, name, value) if is_file else os.fspath(value)
            )
    request.inputs = values or None
