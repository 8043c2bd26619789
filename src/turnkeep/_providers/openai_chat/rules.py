"""What one Chat server or another requires of a request. `render.py` and the shared repair pass see to it."""

from turnkeep._wire import fixes
from turnkeep._wire.families import openai
from turnkeep._wire.families.by_name import maker_of
from turnkeep._wire.quirks import Quirks
from turnkeep._wire.rules import Fix, Rule, Rulebook, enforced_by, refusal

ID_MISTRAL = Fix(
    "id-mistral",
    "the call id {} is not nine letters or digits",
    "the call and its result get a new id",
    carried=True,
)
EMPTY_CALLS = Fix("empty-calls", "the reply's list of tool calls is empty", "the list is left out")
ALTERNATE = Fix(
    "alternate",
    "two messages in a row have the same role",
    "user messages are merged, and a short user turn is put between replies",
)
TEXT_WITH_CALL = Fix(
    "text-with-call", "a reply has both text and tool calls", "the text is sent as a turn of its own"
)
REASONING_MISSING = Fix(
    "reasoning-missing",
    "a reply with tool calls has no `reasoning_content`",
    "a placeholder is sent as its reasoning",
)


def _unless_overlooked(host: Quirks, fix: Fix) -> bool:
    """Reasoning is only a key here, which a lenient server overlooks."""
    return not (host.unknown_keys and fix is fixes.REASONING_FOREIGN)


def _refuses_media(host: Quirks, fix: Fix) -> bool:
    """Later models and other hosts take an image in a tool message, though they may not see it."""
    return fix is not fixes.RESULT_MEDIA or not maker_of(host) or (host.family, host.host) == ("gpt-4", "")


def _refuses_no_content(host: Quirks, fix: Fix) -> bool:
    if fix is fixes.NULL_RESULT:
        return maker_of(host) in ("", "openai", "deepseek", "mistral")
    return fix is not fixes.REASONING_LAST or maker_of(host) == "moonshot"


def _by_mistral(host: Quirks, fix: Fix) -> bool:
    return maker_of(host) == "mistral" and host.host not in ("openrouter", "ollama")


RULES = Rulebook(
    Rule(
        "C1",
        "A reply with tool calls must be directly followed by a tool message for each call.",
        refusal("must be followed by tool messages responding to each 'tool_call_id'"),
        (fixes.UNANSWERED, fixes.LATE_RESULT),
    ),
    Rule(
        "C2",
        "A tool message must answer a call that comes before it.",
        refusal("must be a response to a preceding message with 'tool_calls'"),
        (fixes.ORPHAN,),
    ),
    Rule(
        "C3",
        "A call's id may have at most 40 characters.",
        refusal("Expected a string with maximum length 40"),
        (fixes.ID_INVALID,),
        enforced=enforced_by("", "openai"),
    ),
    Rule(
        "C4",
        "A message's content may be null only if it has tool calls, and may never be an empty list.",
        refusal("expected a string, got null"),
        (fixes.EMPTY, fixes.EMPTY_USER, fixes.NULL_RESULT, fixes.REASONING_LAST),
        enforced=_refuses_no_content,
    ),
    Rule(
        "C5",
        "A reply's list of tool calls may not be empty.",
        refusal("tool_calls': empty array"),
        (EMPTY_CALLS,),
        enforced=enforced_by("", "openai", "deepseek"),
    ),
    Rule(
        "C6",
        "The name of a tool or a speaker may hold only letters, digits, `_` and `-`.",
        refusal("function.name': string does not match pattern"),
        (fixes.NAME,),
        enforced=enforced_by("", "openai", "anthropic", "deepseek", "mistral"),
    ),
    Rule(
        "C7",
        "Only a user message may hold media, and only of the kinds that the model accepts.",
        refusal("Image URLs are only allowed for messages with role 'user'"),
        (fixes.RESULT_MEDIA, fixes.MEDIA, fixes.MEDIA_TEXT),
        enforced=_refuses_media,
    ),
    Rule(
        "D1",
        "DeepSeek's and Kimi's thinking models need `reasoning_content` on each reply that has calls.",
        refusal("reasoning_content in the thinking mode must be passed back"),
        (REASONING_MISSING,),
    ),
    Rule(
        "D2",
        "DeepSeek and Mistral refuse two tool calls with the same id.",
        refusal("Duplicate value for 'tool_call_id'"),
        (fixes.ID_REUSED,),
        enforced=enforced_by("deepseek", "mistral"),
    ),
    Rule(
        "G14",
        "Gemini needs a signature in the `extra_content` of each reply's first tool call.",
        "pydantic-ai, `models/openai/_chat_completions.py`",
        (fixes.SIGNATURE_MISSING,),
    ),
    Rule(
        "L4",
        "Some chat templates need the user and the assistant to take turns.",
        refusal("conversation roles must alternate"),
        (ALTERNATE,),
        enforced=enforced_by("mistral", "perplexity"),
    ),
    Rule(
        "M1",
        "Mistral's older models need call ids of exactly nine letters or digits.",
        refusal("must be a-z, A-Z, 0-9, with a length of 9"),
        (ID_MISTRAL,),
        enforced=_by_mistral,
    ),
    Rule(
        "M2",
        "Mistral needs exactly as many results as calls.",
        refusal("Not the same number of function calls and responses"),
        (fixes.CALL_COPY, fixes.RESULT_COPY),
    ),
    Rule(
        "M3",
        "Some Mistral servers refuse a user's message straight after a result.",
        refusal("Unexpected role 'user' after role 'tool'"),
        (fixes.AFTER_RESULT,),
        enforced=_by_mistral,
    ),
    Rule(
        "M4",
        "Mistral refuses a system message after a reply or a tool result. The repairs for this are reported "
        "under L2.",
        refusal("Unexpected role 'system' after role 'tool'"),
    ),
    Rule(
        "M5",
        "Mistral refuses a request that ends on a reply. The repairs for this are reported under L5.",
        refusal("Expected last role User or Tool"),
    ),
    Rule(
        "M6",
        "Some servers refuse any key or block that they do not know, even a null one.",
        refusal("extra_forbidden"),
        (fixes.KEYS, fixes.OPAQUE, fixes.FOREIGN_BLOCK, fixes.REASONING_FOREIGN),
        enforced=_unless_overlooked,
    ),
    Rule(
        "M7",
        "Mistral's oldest models refuse a message that has both text and tool calls.",
        refusal("either content or tool_calls, but not both"),
        (TEXT_WITH_CALL,),
        enforced=_by_mistral,
    ),
    *openai.RULES,
    tolerated=(fixes.BLANK,),
)
