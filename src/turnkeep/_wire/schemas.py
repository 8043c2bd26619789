"""Repairs to a tool's JSON Schema. Each edits the schema in place, and says whether it had to."""

import re
from collections.abc import Callable, Iterator
from typing import Any

from turnkeep._wire import fixes
from turnkeep._wire.fields import Json
from turnkeep._wire.rules import Fix

_UNIONS = ("anyOf", "oneOf", "allOf")
# Keywords whose value is a schema or a list of them, and those whose value maps names to schemas.
_NESTED = (*_UNIONS, "any_of", "items", "prefixItems", "additionalProperties", "not", "if", "then", "else")
_NAMED = ("properties", "$defs", "definitions", "patternProperties")
_TYPES: dict[str, type] = {"required": list, "properties": dict}
# Generators write null for a keyword that is unset. Only `const` and `default` can mean it.
_NEVER_NULL = (
    *_NESTED,
    *_NAMED,
    *("type", "title", "description", "enum", "format", "pattern", "examples"),
    *("minimum", "maximum", "minLength", "maxLength", "minItems", "maxItems"),
)
_DEFINITIONS = ("$defs", "definitions")
_DEEPEST_UNION = 8


def nodes(schema: object) -> Iterator[Json]:
    """The schema and every schema inside it. A property that is called "items" is not a keyword."""
    if isinstance(schema, list):
        for one in schema:
            yield from nodes(one)
    elif isinstance(schema, dict):
        yield schema
        for key in _NESTED:
            yield from nodes(schema.get(key))
        for key in _NAMED:
            yield from nodes(list(named.values()) if isinstance(named := schema.get(key), dict) else None)


def is_of(node: Json, kind: str) -> bool:
    kinds = node.get("type")
    return any(str(one).lower() == kind for one in (kinds if isinstance(kinds, list) else [kinds]))


def drop_nulls(schema: Json) -> bool:
    nulls = [(node, key) for node in nodes(schema) for key in _TYPES if node.get(key, ()) is None]
    for node, key in nulls:
        del node[key]
    return bool(nulls)


def modernise(schema: Json) -> bool:
    if changed := any([_modernise(node) for node in nodes(schema)]):
        schema.pop("$schema", None)
    return changed


def _modernise(node: Json) -> bool:
    before = dict(node)
    for key, kind in _TYPES.items():
        if not isinstance(node.get(key, kind()), kind):
            del node[key]
    for key in _NEVER_NULL:
        if node.get(key, ()) is None:
            del node[key]
    if isinstance(node.get("items"), list):
        node["prefixItems"], node["items"] = node["items"], node.pop("additionalItems", {})
    for bound in ("Minimum", "Maximum"):
        if isinstance(node.get(key := f"exclusive{bound}"), bool) and node.pop(key) and bound.lower() in node:
            node[key] = node.pop(bound.lower())
    required = [name for name, one in node.get("properties", {}).items() if _requires_itself(one)]
    if required:
        node["required"] = [
            *node.get("required", ()),
            *(n for n in required if n not in node.get("required", ())),
        ]
    return node != before


def _requires_itself(property: object) -> bool:
    return isinstance(property, dict) and property.get("required") is True


def merge_root(schema: Json) -> bool:
    """The merged schema allows all that the branches did, and says in words what it no longer enforces."""
    if not any(key in schema for key in _UNIONS):
        return False
    choices: list[list[str]] = []
    branches = _branches(schema)
    if branches and all(one.get("additionalProperties") is False for one in branches):
        schema.setdefault("additionalProperties", False)
    _define_shared(schema)
    properties, required = _flattened(schema, schema, choices, 0)
    for key in (*_UNIONS, "required", "discriminator"):
        schema.pop(key, None)
    schema |= {"type": "object", "properties": properties} | ({"required": required} if required else {})
    if all(choices) and choices:
        said = (
            "Give one of these sets of arguments: " + "; ".join(", ".join(names) for names in choices) + "."
        )
        schema["description"] = f"{schema.get('description') or ''} {said}".lstrip()
    return True


def _branches(schema: Json) -> list[Json]:
    listed = (one for key in _UNIONS if isinstance(schema.get(key), list) for one in schema[key])
    return [_resolved(one, schema) for one in listed if isinstance(one, dict) and not is_of(one, "null")]


def _define_shared(schema: Json) -> None:
    """zod points from one branch into another. What it points at must outlive the branches."""
    into_branches = tuple(f"#/{key}/" for key in _UNIONS)
    pointing = [node for node in nodes(schema) if str(node.get("$ref")).startswith(into_branches)]
    for node, target in [(node, _target(node["$ref"], schema)) for node in pointing]:
        if target is not None and isinstance(defined := schema.setdefault("$defs", {}), dict):
            name = re.sub(r"\W", "_", node["$ref"][2:])
            defined[name], node["$ref"] = target, f"#/$defs/{name}"


def _flattened(node: Json, root: Json, choices: list[list[str]], depth: int) -> tuple[Json, list[str]]:
    node = _resolved(node, root)
    properties = dict(node["properties"]) if isinstance(node.get("properties"), dict) else {}
    required = list(map(str, node["required"])) if isinstance(node.get("required"), list) else []
    for key in _UNIONS if depth < _DEEPEST_UNION else ():
        given = [one for one in node[key] if isinstance(one, dict)] if isinstance(node.get(key), list) else []
        branches = [_flattened(one, root, choices, depth + 1) for one in given if not is_of(one, "null")]
        variants: dict[str, list[Any]] = {}
        for name, one in (item for found, _ in branches for item in found.items()):
            if one not in variants.setdefault(name, []):
                variants[name].append(one)
        for name, ones in variants.items():
            joined = ones[0] if len(ones) == 1 else {"allOf" if key == "allOf" else "anyOf": ones}
            if name not in properties:
                properties[name] = joined
            elif key == "allOf" or all(name in found for found, _ in branches):
                properties[name] = _both(properties[name], joined)
        needs = [names for _, names in branches]
        required += [n for names in needs for n in names if key == "allOf" or all(n in one for one in needs)]
        if key != "allOf" and any(names != needs[0] for names in needs):
            choices += needs
    return properties, list(dict.fromkeys(required))


def _both(one: object, other: object) -> object:
    if isinstance(one, dict) and isinstance(other, dict) and one | other == other | one:
        return one | other
    return {"allOf": [one, other]}


def _target(pointer: str, root: Json) -> Json | None:
    target: Any = root
    for step in pointer[2:].split("/"):
        if isinstance(target, list):
            target = {str(index): one for index, one in enumerate(target)}
        target = target.get(step.replace("~1", "/").replace("~0", "~")) if isinstance(target, dict) else None
    return target if isinstance(target, dict) else None


def _resolved(node: Json, root: Json) -> Json:
    """The node, with a reference into the same schema replaced by what it points at."""
    if not isinstance(pointer := node.get("$ref"), str) or not pointer.startswith("#/"):
        return node
    own = {key: value for key, value in node.items() if key != "$ref"}
    return node if (target := _target(pointer, root)) is None else target | own


def inline_root(schema: Json) -> bool:
    if "type" in schema or (resolved := _resolved(schema, schema)) is schema:
        return False
    schema.clear()
    schema |= resolved
    return True


def wrap_value(schema: Json) -> bool:
    """A call's arguments are always an object, so anything else goes under one name."""
    if not (_is_no_object(schema) or ((branches := _branches(schema)) and all(map(_is_no_object, branches)))):
        return False
    if is_of(schema, "object"):
        if schema.get("properties"):
            return False
        # A schema with no type has been given that of no arguments.
        del schema["type"]
        schema.pop("properties", None)
    stay = tuple(f"#/{key}/" for key in _DEFINITIONS)
    for node in nodes(schema):
        if (
            isinstance(to := node.get("$ref"), str)
            and to.partition("/")[0] == "#"
            and not to.startswith(stay)
        ):
            node["$ref"] = f"#/properties/input{to[1:]}"
    inner = {key: schema.pop(key) for key in list(schema) if key not in (*_DEFINITIONS, "$schema")}
    schema |= {"type": "object", "properties": {"input": inner}, "required": ["input"]}
    return True


def _is_no_object(node: Json) -> bool:
    values = [node["const"]] if "const" in node else node.get("enum")
    if values and isinstance(values, list):
        return not any(isinstance(value, dict) for value in values)
    return node.get("type") is not None and not is_of(node, "object")


def make_object(schema: Json) -> bool:
    if isinstance(schema.get("type"), str) and is_of(schema, "object"):
        return False
    schema["type"] = "object"
    return True


def drop_root_keywords(schema: Json) -> bool:
    return bool([schema.pop(key) for key in ("not", "enum", "const") if key in schema])


def items_adder(items: Json) -> Callable[[Json], bool]:
    def add_items(schema: Json) -> bool:
        bare = [node for node in nodes(schema) if is_of(node, "array") and node.get("items") is None]
        for node in bare:
            # A target that needs a type for the items does not read a tuple's own.
            of_tuple = node.get("prefixItems") if items else None
            node["items"] = {"anyOf": of_tuple} if of_tuple else dict(items)
        return bool(bare)

    return add_items


def add_root_properties(schema: Json) -> bool:
    lacks = "properties" not in schema
    schema.setdefault("properties", {})
    return lacks


def add_all_properties(schema: Json) -> bool:
    return any([add_root_properties(node) for node in nodes(schema) if is_of(node, "object")])


def drop_unknown_required(schema: Json) -> bool:
    changed = False
    for node in nodes(schema):
        required = node.get("required") or []
        if (known := [name for name in required if str(name) in (node.get("properties") or ())]) != required:
            node["required"], changed = known, True
    return changed


Step = tuple[Fix, Callable[[Json], bool]]

# What every provider needs, or takes at no cost.
BASIC: tuple[Step, ...] = (
    (fixes.SCHEMA_NULL, drop_nulls),
    (fixes.SCHEMA_DRAFT, modernise),
    (fixes.SCHEMA_ROOT, inline_root),
    (fixes.SCHEMA_ROOT, wrap_value),
    (fixes.SCHEMA_UNION, merge_root),
    (fixes.SCHEMA_ROOT, make_object),
)
