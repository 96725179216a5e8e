"""Writes a schema for each type of event into the OpenAPI file, from common/protocol/record.def."""

import json
import runpy
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[1]
FILE = ROOT / "actors/web/openapi.json"
TABLES = runpy.run_path(str(ROOT / "actors/sdk/python/generate.py"))
MARK = "x-generated"
COLUMNS = 100

Schema = dict[str, Any]

TYPES = {
    "TEXT": "string",
    "TEXTS": "string",
    "BYTES": "string",
    "BYTES_LIST": "string",
    "INT": "integer",
    "MAYBE_INT": "integer",
    "MAYBE_REAL": "number",
    "BOOL": "boolean",
}
LISTS = ("LIST", "TEXTS", "BYTES_LIST")
NEVER_NULL = ("INT", "BOOL", *LISTS)
HIDDEN_FROM_CALLERS = ("pipeline", "workspace")


def camel(name: str) -> str:
    return name.title().replace("_", "")


def reference(name: str) -> Schema:
    return {"$ref": f"#/components/schemas/{name}"}


def value_schema(macro: str, words: list[str], schemas: Schema) -> Schema:
    if macro == "JSON":
        return {}
    if macro in TYPES:
        return {"type": TYPES[macro]}
    if macro == "ONE_OF":
        return {"enum": [json.loads(choice[1]) for _, choice in TABLES["CHOICES"][words[0]]]}
    if words[0] == "pipeline":
        return {"type": "object", "description": "As `troupe check --json` prints it"}
    name = f"Event{camel(words[0])}"
    schemas[name] = {MARK: True, **object_schema(words[0], schemas)}
    return reference(name)


def object_schema(shape: str | None, schemas: Schema) -> Schema:
    properties, required = {}, []
    for macro, words in TABLES["SHAPES"][shape] if shape else []:
        name, presence = words[-2:]
        schema = value_schema(macro, words, schemas)
        if macro in LISTS:
            schema = {"type": "array", "items": schema}
        if presence == "ALWAYS" and macro not in NEVER_NULL and schema:
            schema = {"anyOf": [schema, {"type": "null"}]}
        properties[name] = schema
        if presence != "OPTIONAL" and name not in HIDDEN_FROM_CALLERS:
            required.append(name)
    return {"type": "object", "required": required, "properties": properties}


def with_events(document: Schema) -> Schema:
    schemas = {name: s for name, s in document["components"]["schemas"].items() if MARK not in s}
    mapping = {}
    for kind, shape in TABLES["types_in"]("record.h", "RECORD_").items():
        own = object_schema(shape, schemas)
        own["properties"] = {"type": {"const": kind}, **own["properties"]}
        name = f"{camel(kind)}Event"
        schemas[name] = {MARK: True, "allOf": [reference("Event"), own]}
        mapping[kind] = reference(name)["$ref"]
    discriminator = {"propertyName": "type", "mapping": mapping}
    schemas["Event"] = {**schemas["Event"], "discriminator": discriminator}
    return {**document, "components": {**document["components"], "schemas": schemas}}


def laid_out(value: Any, indent: str = "", taken: int = 0) -> str:
    """JSON in which each value that fits on its line stays there."""
    flat = json.dumps(value, ensure_ascii=False)
    if taken + len(flat) < COLUMNS or not value or not isinstance(value, (dict, list)):
        return flat
    inner = indent + "  "
    if isinstance(value, dict):
        items = [(f"{inner}{json.dumps(key)}: ", item) for key, item in value.items()]
    else:
        items = [(inner, item) for item in value]
    lines = ",\n".join(head + laid_out(item, inner, len(head)) for head, item in items)
    return f"{flat[0]}\n{lines}\n{indent}{flat[-1]}"


if __name__ == "__main__":
    FILE.write_text(laid_out(with_events(json.loads(FILE.read_text()))) + "\n")
