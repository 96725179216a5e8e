"""Writes the protocol's types, from common/protocol/, into the folder that is named."""

import keyword
import re
import sys
from pathlib import Path

TABLES = Path(__file__).resolve().parents[3] / "common" / "protocol"
NOTICE = "Written by scripts/sync-protocol from common/protocol/. Do not edit."
COLUMNS = 100

# A field's macro: the type of one value, and what stands for none.
KINDS = {
    "TEXT": ("str", "None"),
    "JSON": ("Json", "None"),
    "BYTES": ("bytes", "None"),
    "INT": ("int", "0"),
    "BOOL": ("bool", "False"),
    "MAYBE_INT": ("int", "None"),
    "MAYBE_REAL": ("float", "None"),
    "ONE_OF": ("{}", "None"),
    "STRUCT": ("{}", "None"),
    "LIST": ("list[{}]", "[]"),
    "TEXTS": ("list[str]", "[]"),
    "BYTES_LIST": ("list[bytes]", "[]"),
}

# Types that have been renamed in C since the Python package released them.
RELEASED_NAMES = {
    "broker_tool": "chore",
    "broker_tool_kind": "chore_kind",
    "exit_policy": "tenure",
    "lease_kind": "duty",
    "lease_location": "posting",
}


def class_name(name: str) -> str:
    return RELEASED_NAMES.get(name, name).removeprefix("msg_").title().replace("_", "")


def read_table(path: Path) -> str:
    """Its text with no comments, and with the wire name for each RENAMED pair."""
    text = re.sub(r"/\*.*?\*/", "", path.read_text(), flags=re.DOTALL)
    return re.sub(r"\bRENAMED\(\w+,\s*(\w+)\)", r"\1", text)


def calls(text: str) -> list[tuple[str, list[str]]]:
    """Each MACRO(a, b) that has no other inside it."""
    found = re.findall(r"\b([A-Z_]+)\(([^()]*)\)", text)
    return [(macro, re.split(r",\s*", arguments)) for macro, arguments in found]


def declarations(macro: str) -> dict[str, list[tuple[str, list[str]]]]:
    text = "".join(read_table(path) for path in sorted(TABLES.glob("*.def")))
    found = re.findall(rf"^{macro}\((\w+),(.*?\))\s*\)", text, flags=re.DOTALL | re.MULTILINE)
    return {name: calls(body) for name, body in found}


SHAPES = declarations("SHAPE")
CHOICES = declarations("CHOICES")


def types_in(header: str, prefix: str) -> dict[str, str | None]:
    """The shape of each type's body."""
    return {
        words[1]: None if macro == "BARE" else (*words, f"msg_{words[1]}")[2]
        for macro, words in calls(read_table(TABLES / header))
        if macro in ("BODY", "BARE") and words[0].startswith(prefix)
    }


def field_line(macro: str, words: list[str], module: str) -> str:
    name, presence = words[-2:]
    hint, empty = KINDS[macro]
    hint = hint.format(module + class_name(words[0]))
    name += "_" if keyword.iskeyword(name) else ""
    if presence == "REQUIRED":
        return f"    {name}: {hint}"
    if empty == "None" and macro != "JSON":
        hint += " | None"
    if presence == "ALWAYS":
        return f"    {name}: {hint} = always({empty})"
    return f"    {name}: {hint} = {'many()' if empty == '[]' else empty}"


def class_text(head: str, shape: str | None, module: str) -> str:
    lines = [field_line(macro, words, module) for macro, words in (SHAPES[shape] if shape else [])]
    return "\n".join([f"class {head}:", *(lines or ["    pass"])])


def choice_text(name: str) -> str:
    words = [arguments[1] for _, arguments in CHOICES[name]]
    line = f"{class_name(name)} = Literal[{', '.join(words)}]"
    if len(line) <= COLUMNS:
        return line
    return "\n".join([f"{class_name(name)} = Literal[", *(f"    {w}," for w in words), "]"])


def add_parts(shape: str, parts: set[str]) -> None:
    for _, words in SHAPES[shape]:
        if len(words) == 3 and words[0] not in parts:
            parts.add(words[0])
            if words[0] in SHAPES:
                add_parts(words[0], parts)


def module_text(purpose: str, imports: str, base: str, blocks: list[str]) -> str:
    body = "\n\n\n".join(blocks)
    marks = {"Json": ": Json", "always": "= always(", "many": "= many("}
    names = ", ".join(sorted([base, *(name for name, mark in marks.items() if mark in body)]))
    gap = "\n\n" if body.startswith("class") else "\n"
    return f'"""{purpose}\n\n{NOTICE}\n"""\n\n{imports}from .codec import {names}\n{gap}{body}\n'


def main(folder: Path) -> None:
    parts: set[str] = set()
    for file, purpose, base, types in [
        ("messages.py", "Every message.", "Message", types_in("message.h", "MSG_")),
        ("events.py", "Every journal record.", "Event", types_in("record.h", "RECORD_")),
    ]:
        blocks = []
        for name, shape in types.items():
            blocks.append(
                class_text(f'{class_name(name)}({base}, type="{name}")', shape, "shapes.")
            )
            if shape:
                add_parts(shape, parts)
        (folder / file).write_text(module_text(purpose, "from . import shapes\n", base, blocks))
    blocks = ["\n".join(choice_text(name) for name in CHOICES if name in parts)]
    blocks += [class_text(f"{class_name(s)}(Shape)", s, "") for s in SHAPES if s in parts]
    imports = "from __future__ import annotations\n\nfrom typing import Literal\n\n"
    purpose = "What messages and events are made of."
    (folder / "shapes.py").write_text(module_text(purpose, imports, "Shape", blocks))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
