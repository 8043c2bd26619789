"""Tools in OpenAI's two formats, as OpenAI and the other servers that speak them take them."""

from turnkeep._wire import fixes, schemas
from turnkeep._wire.families import gemini
from turnkeep._wire.families.by_name import maker_of
from turnkeep._wire.families.hosts import GATEWAY
from turnkeep._wire.fields import Json
from turnkeep._wire.quirks import Quirks
from turnkeep._wire.rules import Rule, enforced_by, refusal
from turnkeep._wire.tools import Mended, Tool, function_tool, mend_schema

RULES = (
    Rule(
        "S7",
        "For OpenAI, a tool's schema needs `properties` at its root, and may not have `not`, `enum` or "
        "`const` there. Cerebras needs `properties` in every object.",
        refusal("object schema missing properties"),
        (fixes.SCHEMA_PROPERTIES, fixes.SCHEMA_ROOT_KEYWORD),
        enforced=enforced_by("", "openai"),
    ),
    Rule(
        "S8",
        "In a strict tool, each object must require all its properties and allow no others.",
        refusal("'required' is required to be supplied and to be an array including every key in properties"),
        (fixes.SCHEMA_STRICT,),
    ),
)

_NOT_STRICT = ("allOf", "oneOf", "not", "if")


def tool_of(spec: Json, format: str) -> Tool:
    return function_tool(spec, format)._replace(strict=spec.get("strict") is True)


def mend(spec: Json, profile: Quirks) -> list[Mended]:
    # An empty schema stands for no arguments, which OpenAI takes and others do not.
    schema, maker = spec.get("parameters"), maker_of(profile)
    was_empty = schema == {}
    taken = [fixes.SCHEMA_PROPERTIES] if was_empty else []
    if maker not in ("deepseek", "moonshot", "anthropic") and (was_empty or maker not in ("", "openai")):
        taken.append(fixes.SCHEMA_ROOT)
    if maker == "google":
        return mend_schema(schema, gemini.OWN_DIALECT, [*taken, fixes.SCHEMA_REQUIRED])
    add_properties = schemas.add_all_properties if profile.host == "cerebras" else schemas.add_root_properties
    steps = [
        *schemas.BASIC,
        (fixes.SCHEMA_ROOT_KEYWORD, schemas.drop_root_keywords),
        (fixes.SCHEMA_ITEMS, schemas.items_adder({})),
        (fixes.SCHEMA_PROPERTIES, add_properties),
    ]
    if maker == "moonshot":
        steps.append((fixes.SCHEMA_REQUIRED, schemas.drop_unknown_required))
    made = mend_schema(schema, steps, [*taken, fixes.SCHEMA_REQUIRED])
    if (
        spec.get("strict") is True
        and maker in ("", "openai")
        and not all(map(_can_be_strict, schemas.nodes(schema)))
    ):
        spec["strict"] = False
        made.append(Mended(fixes.SCHEMA_STRICT, not was_empty))
    return made


def _can_be_strict(node: Json) -> bool:
    if node.get("items") == {} or any(key in node for key in _NOT_STRICT):
        return False
    if not schemas.is_of(node, "object"):
        return True
    required = node.get("required", ())
    return node.get("additionalProperties") is False and all(
        one in required for one in node.get("properties", ())
    )


def runs_at_gateway(tool: Tool, profile: Quirks) -> bool | None:
    """Whether the host runs one of OpenRouter's own tools, or None if the tool is not one.

    OpenRouter may be behind any model's name, except one that is plainly its maker's own.
    """
    if tool.schema is not None or not tool.name.startswith("openrouter:"):
        return None
    return profile.host in ("openrouter", GATEWAY) or not profile.family
