"""What a JSON schema means when it holds a model's output, where that differs from checking a document."""

import json
from collections.abc import Iterator
from typing import Any

Schema = dict[str, Any]

_OF_NAMES = ("properties", "patternProperties", "$defs", "definitions")
_BRANCHES = ("allOf", "anyOf", "oneOf")
_OTHERS = ("items", "prefixItems", "additionalProperties")
_TYPES = ("string", "number", "integer", "boolean", "array", "object", "null")


def _children(schema: Schema, keywords: tuple[str, ...]) -> Iterator[Schema]:
    for keyword in keywords:
        value = schema.get(keyword)
        if isinstance(value, dict):
            value = list(value.values()) if keyword in _OF_NAMES else [value]
        listed = value if isinstance(value, list) else []
        yield from (child for child in listed if isinstance(child, dict))


def _walk(schema: Schema, keywords: tuple[str, ...] = (*_OF_NAMES, *_BRANCHES, *_OTHERS)) -> Iterator[Schema]:
    yield schema
    for child in _children(schema, keywords):
        yield from _walk(child, keywords)


def _combined(root: Schema) -> set[int]:
    """The ids of the subschemas that describe an object together with others."""
    waiting = []
    for one in _walk(root):
        sources = ["properties", "$ref", "anyOf", "oneOf"]
        if sum(keyword in one for keyword in sources) + len(list(_children(one, ("allOf",)))) > 1:
            waiting.append(one)
    named = {f"#/{keyword}/{name}": one for keyword in _OF_NAMES for name, one in _named(root, keyword).items()}
    found: set[int] = set()
    while waiting:
        for one in _walk(waiting.pop(), _BRANCHES):
            if id(one) not in found and isinstance(target := named.get(str(one.get("$ref"))), dict):
                waiting.append(target)
            found.add(id(one))
    return found


def _named(schema: Schema, keyword: str) -> Schema:
    return found if isinstance(found := schema.get(keyword), dict) else {}


def with_only_named_keys(schema: Schema) -> Schema:
    """Left free to add keys, a small model invents them until it runs out of tokens."""
    root: Schema = json.loads(json.dumps(schema))
    combined = _combined(root)
    for one in _walk(root):
        names, required = _named(one, "properties"), one.get("required", [])
        is_open = one.keys() & {"additionalProperties", "unevaluatedProperties", "minProperties"}
        if names and not is_open and id(one) not in combined and isinstance(required, list):
            names |= {name: {} for name in required if isinstance(name, str) and name not in names}
            one["additionalProperties"] = False
    return root


def as_arguments(parameters: Schema) -> Schema:
    """A tool's parameters. Clients make these from Python's types, and pass on names that JSON Schema lacks."""
    root = with_only_named_keys(parameters)
    for one in _walk(root):
        if isinstance(names := one.get("type"), str) and names not in _TYPES:
            one["type"] = [name.strip() for name in names.split(",")]
            if not set(one["type"]) <= set(_TYPES):
                del one["type"]
    if root.get("properties") == {} and not root.keys() & {*_BRANCHES, "$ref", "required"}:
        root.setdefault("additionalProperties", False)
    return root | {"type": "object"}
