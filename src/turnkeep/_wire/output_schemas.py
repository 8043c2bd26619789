"""The schema of a structured output, in the small part of JSON Schema that providers can hold a model to."""

from turnkeep._errors import InvalidInput
from turnkeep._model.values import thaw, to_text
from turnkeep._wire import schemas
from turnkeep._wire.fields import Json

# What Anthropic's SDK sends, less the format "uri", which OpenAI does not list.
_ENFORCED = frozenset(
    {"type", "properties", "required", "additionalProperties", "items", "enum", "anyOf", "$ref", "$defs"}
    | {"title", "description", "format"}
)
_FORMATS = ("date-time", "time", "date", "duration", "email", "hostname", "ipv4", "ipv6", "uuid")


def closed(schema: Json, all_required: bool = False) -> Json | None:
    """A copy in which no object takes further keys. None if one must, or if a value may be anything.

    What a provider cannot enforce goes into the descriptions, and the loop checks it in the answer.
    """
    copy: Json = thaw(schema)
    for node in list(schemas.nodes(copy)):
        _narrow(node)
        if node.keys().isdisjoint(("type", "enum", "anyOf", "$ref")):
            return None
        if schemas.is_of(node, "object"):
            if "properties" not in node:
                return None
            node["additionalProperties"] = False
            if all_required:
                node["required"] = list(node["properties"])
    return copy


def _narrow(node: Json) -> None:
    if "$ref" in node:
        # Neither OpenAI nor Gemini takes any other keyword beside a `$ref`.
        for key in node.keys() - {"$ref", "$defs"}:
            del node[key]
    node.pop("discriminator", None)
    if "const" in node:
        node["enum"] = [node.pop("const")]
    if "oneOf" in node:
        node["anyOf"] = node.pop("oneOf")
    if "prefixItems" in node:
        node["items"] = {"anyOf": node["prefixItems"]}
    unenforced = [
        key for key in node if key not in _ENFORCED or (key == "format" and node[key] not in _FORMATS)
    ]
    if unenforced:
        words = to_text({key: node.pop(key) for key in unenforced})
        node["description"] = f"{node.get('description', '')} {words}".lstrip()


def expect_closed(schema: Json) -> Json:
    if (found := closed(schema)) is None:
        raise InvalidInput(
            "output_type has a dict with free keys, or a value of any type, which this provider's structured "
            "output cannot express; give it named fields, or a list of pairs"
        )
    return found


def strict_if_possible(name: str, schema: Json) -> Json:
    """The setting for a structured output, as both of OpenAI's formats spell it."""
    strict = closed(schema, all_required=True)
    return {"name": name, "schema": strict or schema, "strict": strict is not None}
