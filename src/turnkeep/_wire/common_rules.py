"""The rules that hold for every provider."""

from turnkeep._wire import fixes
from turnkeep._wire.families.by_name import maker_of
from turnkeep._wire.rules import Rule, Rulebook, enforced_by, refusal

A26 = Rule(
    "A26",
    "An image must be of the type that its label says. Claude also limits the types, sizes and number "
    "of files.",
    refusal("Image does not match the provided media type"),
    (fixes.MEDIA_TYPE,),
    enforced=lambda host, fix: fix is not fixes.MEDIA_TYPE or maker_of(host) in ("", "anthropic", "amazon"),
)
T2 = Rule("T2", "The request must fit the `budget` that you gave.", "Your own argument", (fixes.TRIMMED,))
# A repair is reported under this rule if its provider has none for it, so that no repair is silent.
X6 = Rule(
    "X6",
    "A request can hold only what its format has a place for. Any repair that no other rule covers is "
    "reported under this one.",
    "The format itself",
)

_VALIDATORS = {
    fixes.SCHEMA_DRAFT: ("", "anthropic", "openai", "google", "moonshot", "deepseek", "xai"),
    fixes.SCHEMA_NULL: ("moonshot", "deepseek"),
}

RULES = Rulebook(
    A26,
    Rule(
        "A29",
        "A tool call may have only one result. Only Anthropic accepts interim results, and only when its "
        "wait tool is declared.",
        "anthropic, `types/tool_result_block_param.py`",
        (fixes.INTERIM,),
    ),
    Rule(
        "X1",
        "Text may not contain half of a surrogate pair, because the SDKs crash on it before they send the "
        "request.",
        refusal("no low surrogate in string"),
        (fixes.SURROGATE,),
    ),
    Rule(
        "X5",
        "A provider's built-in tool can be declared only to that provider.",
        "Each SDK's types for tools",
        (fixes.FOREIGN_TOOL,),
    ),
    X6,
    Rule(
        "X7",
        "The `cache` option needs a host that accepts cache marks or caches prompts automatically.",
        refusal("your request did not allow prompt caching"),
        (fixes.NO_CACHE, fixes.SHORT_CACHE),
    ),
    Rule(
        "X8",
        "A file must be undamaged, of a type that the model accepts, and within the host's limits on size, "
        "pixels, pages and number of files.",
        refusal("image exceeds 5 MB maximum"),
        fixes.OF_FILES,
    ),
    Rule(
        "X9",
        "A file that a provider has refused is not sent to it again.",
        "A refusal that was passed to `recover`",
        (fixes.MEDIA_REFUSED,),
    ),
    Rule(
        "S1",
        "No two tools may have the same name. OpenAI lets that pass.",
        refusal("Tool names must be unique"),
        (fixes.TOOL_TWICE,),
        enforced=enforced_by("", "anthropic", "google", "deepseek", "amazon", "zai"),
    ),
    Rule(
        "S2",
        "A tool's schema must describe an object.",
        refusal("input_schema.type: Field required"),
        (fixes.SCHEMA_ROOT,),
    ),
    Rule(
        "S3",
        "A tool's schema may not have `anyOf`, `oneOf` or `allOf` at its root.",
        refusal("input_schema does not support oneOf, allOf, or anyOf at the top level"),
        (fixes.SCHEMA_UNION,),
        enforced=enforced_by("", "anthropic", "openai", "xai"),
    ),
    Rule(
        "S4",
        "A tool's schema must be valid under draft 2020-12 of JSON Schema.",
        refusal("It must match JSON Schema draft 2020-12"),
        (fixes.SCHEMA_DRAFT, fixes.SCHEMA_NULL),
        enforced=lambda host, fix: maker_of(host) in _VALIDATORS[fix],
    ),
    Rule(
        "S5",
        "For OpenAI and Gemini, an array in a tool's schema needs `items`.",
        refusal("array schema missing items"),
        (fixes.SCHEMA_ITEMS,),
        enforced=enforced_by("", "openai", "google"),
    ),
    Rule(
        "S6",
        "For Gemini and Kimi, a tool's schema may require only properties that it defines.",
        refusal("requires unspecified property"),
        (fixes.SCHEMA_REQUIRED,),
    ),
    Rule(
        "T1", "A tool result must fit the `result_limit` that you set.", "Your own setting", (fixes.CAPPED,)
    ),
    T2,
)
