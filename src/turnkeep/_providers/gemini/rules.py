"""What Gemini's generateContent requires of a request. `render.py` and the shared repair pass see to it."""

from turnkeep._wire import fixes
from turnkeep._wire.rules import Fix, Rule, Rulebook, refusal

SPLIT_RESULTS = Fix(
    "split-results",
    "the results for one reply are spread over several turns",
    "the results are joined into one turn",
)
TEXT_BESIDE = Fix(
    "text-beside",
    "other content shares a turn with tool results",
    "that content is moved to a turn of its own",
)
NO_DATA = Fix("no-data", "a part holds no data", "the part is left out")
DIALECT = Fix(
    "dialect",
    "the parameters of {} use keywords that Gemini's own schemas lack",
    "the parameters are sent as a JSON Schema",
)


RULES = Rulebook(
    Rule(
        "G1",
        "The turn after a reply must hold exactly one result for each of the reply's tool calls.",
        refusal("number of function response parts is equal to the number of function call parts"),
        (fixes.UNANSWERED, SPLIT_RESULTS, fixes.CALL_COPY, fixes.RESULT_COPY),
    ),
    Rule(
        "G2",
        "A turn with tool calls must directly follow a user turn or a turn of tool results.",
        refusal("function call turn comes immediately after a user turn"),
        (fixes.STARTS_WRONG,),
    ),
    Rule(
        "G3",
        "A turn with tool results must directly follow the turn with their calls.",
        refusal("function response turn comes immediately after a function call turn"),
        (fixes.ORPHAN, fixes.LATE_RESULT),
    ),
    Rule(
        "G4",
        "From Gemini 3 on, the first tool call of each reply since the user last spoke needs a signature.",
        refusal("Function call is missing a thought_signature"),
        (fixes.SIGNATURE_MISSING,),
    ),
    Rule(
        "G5",
        "A signature must stay on its own part, and is valid only on the backend that issued it.",
        refusal("Corrupted thought signature"),
        (fixes.REASONING_FOREIGN, fixes.OPAQUE),
    ),
    Rule(
        "G6",
        "Newer models refuse a request that ends on a reply.",
        refusal("Requests ending with a model turn are not supported"),
        (fixes.ENDS_ON_REPLY,),
    ),
    Rule(
        "G7",
        "For newer models, tool results may not share their turn with text or media. The error that Gemini "
        "gives for this is misleading.",
        refusal("Requests ending with a model turn are not supported"),
        (fixes.TEXT_FIRST, TEXT_BESIDE),
        enforced=lambda host, fix: host.family not in ("gemini-2", "gemini-3"),
    ),
    Rule(
        "G8",
        "Only Gemini 3 and later accept media inside a tool result.",
        "google-genai, `FunctionResponsePart`",
        (fixes.RESULT_MEDIA,),
    ),
    Rule(
        "G9",
        "A tool result may not have a `$ref` key, because Gemini reads it as a pointer to media.",
        refusal("does not match to a display_name"),
        (fixes.RESULT_REF,),
    ),
    Rule(
        "G10",
        "A turn may not be empty, and each part must hold data that the model accepts.",
        refusal("contents.parts must not be empty"),
        (
            NO_DATA,
            fixes.BLANK,
            fixes.EMPTY,
            fixes.EMPTY_USER,
            fixes.REASONING_LAST,
            fixes.KEYS,
            fixes.MEDIA,
            fixes.MEDIA_TEXT,
        ),
    ),
    Rule(
        "G11",
        "Arguments and tool results must be objects, names may use only a limited set of characters, and "
        "the only roles are `user` and `model`.",
        "google-genai, `FunctionResponse`",
        (fixes.NAME, fixes.ARGUMENTS, fixes.NULL_RESULT, fixes.LATER_SYSTEM),
    ),
    Rule(
        "G12",
        "A tool call may carry only an id that Gemini gave it. On Vertex it may not carry one at all.",
        refusal('Unknown name "id"'),
        (fixes.ID_REUSED, fixes.ID_INVALID),
    ),
    Rule(
        "G13",
        "The parts from Gemini's built-in tools can be sent back only to Gemini 3 and later, and not "
        "through Vertex.",
        "pydantic-ai, `models/google.py`",
        (fixes.FOREIGN_BLOCK,),
    ),
    Rule(
        "G15",
        "A tool's `parameters` may use only some of JSON Schema's keywords.",
        refusal('Unknown name "$schema"'),
        (DIALECT,),
    ),
)
