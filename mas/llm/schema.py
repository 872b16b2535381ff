"""Pydantic's JSON schemas, rewritten in the subset that every server with structured output accepts."""

from typing import Any

Schema = dict[str, Any]

# Azure refuses length, pattern, format, range and item-count keywords, so what stays is listed.
_KEPT = ("type", "enum", "description")


class _Inexpressible(Exception):
    pass


def strict_schema(schema: Schema) -> Schema | None:
    """The flat, closed form of `schema`, or None if it has none: it is recursive, open or not an object."""
    try:
        flat = _flatten(schema, schema.get("$defs", {}), ())
    except _Inexpressible:
        return None
    return flat if flat.get("type") == "object" else None


def tool_schema(schema: Schema) -> Schema:
    """The flat form of a tool's parameters, in which optional ones stay optional."""
    try:
        return _flatten(schema, schema.get("$defs", {}), (), closed=False)
    except _Inexpressible:
        return schema


def _flatten(node: Any, definitions: Schema, entered: tuple[str, ...], *, closed: bool = True) -> Schema:
    if not isinstance(node, dict):
        raise _Inexpressible
    # llama.cpp does not follow nested references.
    if "$ref" in node:
        name = node["$ref"].removeprefix("#/$defs/")
        if name in entered or name not in definitions:
            raise _Inexpressible
        beside = {key: value for key, value in node.items() if key != "$ref"}
        return _flatten(definitions[name] | beside, definitions, (*entered, name), closed=closed)

    def inner(child: Any) -> Schema:
        return _flatten(child, definitions, entered, closed=closed)

    flat = {key: node[key] for key in _KEPT if key in node}
    if "const" in node:
        flat["enum"] = [node["const"]]
    # OpenAI takes anyOf but not oneOf.
    if options := node.get("anyOf") or node.get("oneOf"):
        flat["anyOf"] = [inner(option) for option in options]
    elif node.get("type") == "object":
        if "properties" not in node:
            raise _Inexpressible
        flat["properties"] = {name: inner(child) for name, child in node["properties"].items()}
        flat["required"] = node.get("required", [])
        if closed:
            # OpenAI and Azure want every field required and no other allowed. Keys come out in this order.
            flat |= {"required": list(node["properties"]), "additionalProperties": False}
    elif "prefixItems" in node:
        # llama.cpp mishandles prefixItems, so a tuple becomes a list of any of its members.
        members = [inner(member) for member in node["prefixItems"]]
        distinct = [member for i, member in enumerate(members) if member not in members[:i]]
        flat["items"] = distinct[0] if len(distinct) == 1 else {"anyOf": distinct}
    elif node.get("type") == "array":
        flat["items"] = inner(node.get("items"))
    elif not flat.keys() & {"type", "enum"}:
        raise _Inexpressible
    return flat
