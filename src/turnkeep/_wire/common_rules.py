"""The rules that hold for every provider."""

from turnkeep._wire import fixes
from turnkeep._wire.rules import Rule, Rulebook, refusal

A26 = Rule(
    "A26",
    "An image must be of the type that its label says. "
    "Claude also limits the kinds, sizes and number of files.",
    refusal("Image does not match the provided media type"),
    (fixes.MEDIA_TYPE,),
)
T2 = Rule("T2", "The request must fit the `budget` that you gave.", "Your own argument", (fixes.TRIMMED,))
# What a repair is reported under if its provider names no rule for it, so that none is ever made in silence.
X6 = Rule("X6", "A request can hold only what its format has a place for.", "The format itself")

RULES = Rulebook(
    A26,
    Rule(
        "A29",
        "A call has one result. Only Anthropic takes interim ones, and only with its wait tool declared.",
        "anthropic, `types/tool_result_block_param.py`",
        (fixes.INTERIM,),
    ),
    Rule(
        "X1",
        "Text may not hold half of a surrogate pair, on which the SDKs crash before they send.",
        refusal("no low surrogate in string"),
        (fixes.SURROGATE,),
    ),
    Rule(
        "X5",
        "A provider's built-in tool can be declared to that provider alone.",
        "Each SDK's types for tools",
        (fixes.FOREIGN_TOOL,),
    ),
    X6,
    Rule("T1", "A result must fit the `result_limit` that you set.", "Your own setting", (fixes.CAPPED,)),
    T2,
)
