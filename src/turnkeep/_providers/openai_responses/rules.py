"""What OpenAI's Responses API requires of a request. `render.py` and the shared repair pass see to it."""

from turnkeep._wire import fixes
from turnkeep._wire.families import openai
from turnkeep._wire.families.by_name import maker_of
from turnkeep._wire.rules import Fix, Rule, Rulebook, enforced_by, refusal

PART_TYPE = Fix(
    "part-type", "a text part has the type that belongs to the other role", "the part is given the right type"
)
ARGUMENTS_SIZE = Fix(
    "arguments-size",
    "the arguments of {} are over the size limit",
    "a placeholder is sent in place of the arguments",
    carried=True,
)
ITEM_ID = Fix(
    "item-id", "the item id {} is malformed, repeated or lacks its reasoning item", "the id is left out"
)
CALL_SHAPE = Fix(
    "call-shape", "call {} has no output of its own type", "the call is sent as an ordinary function call"
)


RULES = Rulebook(
    Rule(
        "R1",
        "Each tool call needs an output, as text or as content that the model accepts.",
        refusal("No tool output found for function call"),
        (fixes.UNANSWERED, fixes.NULL_RESULT, fixes.RESULT_MEDIA),
    ),
    Rule(
        "R2",
        "Each output must answer a call that has no other output.",
        refusal("No tool call found for function call output"),
        (fixes.ORPHAN, fixes.RESULT_COPY, fixes.UNPAIRED_SERVER),
    ),
    Rule(
        "R3",
        "A reasoning item must be followed by the item that it produced.",
        refusal("provided without its required following item"),
        (fixes.REASONING_LAST,),
        enforced=enforced_by("", "openai"),
    ),
    Rule(
        "R4",
        "An item that is sent with its id needs the reasoning item that came with it.",
        refusal("provided without its required 'reasoning' item"),
        (fixes.OPAQUE,),
    ),
    Rule(
        "R5",
        "Reasoning needs its encrypted content, unless the server has stored the item.",
        refusal("Items are not persisted when store is set to false"),
        (fixes.REASONING_UNSIGNED,),
    ),
    Rule(
        "R6",
        "Encrypted reasoning works only for the backend and account that issued it.",
        refusal("invalid_encrypted_content"),
        (fixes.REASONING_FOREIGN,),
    ),
    Rule(
        "R7",
        "An item's id needs the prefix of its type, and may have at most 64 characters.",
        refusal("Expected an ID that begins with 'msg'"),
        (ITEM_ID,),
    ),
    Rule(
        "R8",
        "A call's id may have at most 64 characters.",
        refusal("call_id': string too long"),
        (fixes.ID_INVALID,),
    ),
    Rule(
        "R9",
        "No item or call may appear twice.",
        refusal("Duplicate item found with id"),
        (fixes.CALL_COPY, fixes.ID_REUSED),
    ),
    Rule(
        "R10",
        "An item may not have keys that belong only to responses or to other formats.",
        refusal("Unknown parameter: 'input[1].status'"),
        (fixes.KEYS,),
        enforced=enforced_by("", "openai"),
    ),
    Rule(
        "R11",
        "A message needs content, and each part of it must be of a type that its role allows.",
        refusal("Invalid value: 'input_text'"),
        (fixes.EMPTY, fixes.EMPTY_USER, PART_TYPE, fixes.MEDIA, fixes.MEDIA_TEXT),
        enforced=lambda host, fix: fix is not PART_TYPE or maker_of(host) in ("", "openai"),
    ),
    Rule(
        "R12",
        "A reply's `phase` should be sent back with it, or the model may stop early.",
        "openai, `types/responses/response_output_message_param.py`",
    ),
    Rule(
        "R13",
        "Some backends refuse reasoning in plain text, so it is sent back only to the backend that wrote it.",
        refusal("Expected an array with maximum length 0"),
    ),
    Rule(
        "R14",
        "Models that do not reason refuse reasoning items. The repairs for this are reported under R6.",
        refusal("Reasoning input items can only be provided to a reasoning"),
    ),
    Rule(
        "R15",
        "A call needs a valid name. Its arguments may have at most 1,048,576 characters, and each key at "
        "most 256.",
        refusal("arguments': string too long"),
        (fixes.NAME, ARGUMENTS_SIZE),
    ),
    Rule(
        "R16",
        "A built-in tool's items can be sent only to the backend that issued them. A shell, patch or "
        "computer call needs an output of its own type.",
        "openai, `types/responses/response_input_item_param.py`",
        (fixes.FOREIGN_BLOCK, CALL_SHAPE),
    ),
    Rule(
        "R17",
        "A compaction item must be sent back whole, and only the backend that issued it can read it.",
        "openai, `types/responses/response_compaction_item_param_param.py`",
    ),
    Rule(
        "D3",
        "DeepSeek allows no message between a call and its output.",
        refusal("No tool output found for tool call"),
        (fixes.LATE_RESULT, fixes.TEXT_AFTER_CALL),
        enforced=enforced_by("deepseek"),
    ),
    *openai.RULES,
    tolerated=(fixes.BLANK,),
)
