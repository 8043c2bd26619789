"""What the Interactions API requires of a request. `render.py` and the shared repair pass see to it."""

from collections.abc import Callable

from turnkeep._wire import fixes
from turnkeep._wire.quirks import Quirks
from turnkeep._wire.rules import Fix, Rule, Rulebook, refusal

THOUGHT_LATE = Fix(
    "thought-late", "the reply has a thought but does not begin with one", "a thought is put first"
)
REPLIES_JOINED = Fix(
    "replies-joined", "the reply directly follows another reply", "a short user turn is put between them"
)
THOUGHT_UNSIGNED = Fix(
    "thought-unsigned", "a thought has no signature", "Google's placeholder signature is sent"
)
EMPTY_SUMMARY = Fix("empty-summary", "a thought's summary has an empty text", "the empty text is left out")
RESULT_NAME = Fix("result-name", "the result for {} has no name", "the result is given the name of its call")
SHARED_ID = Fix(
    "shared-id",
    "two calls in one reply have the id {}",
    "the later call and its result get a new id",
    carried=True,
)
MCP_COPIES = Fix("mcp-copies", "the MCP result for {} has `$ref` copies of itself", "the copies are left out")


def _refused(*proven: Fix) -> Callable[[Quirks, Fix], bool]:
    """Requests get a rule's other fixes too, but nothing shows that this API refuses one without them."""
    return lambda host, fix: fix in proven


RULES = Rulebook(
    Rule(
        "I1",
        "From Gemini 3 on, each reply with tool calls since the user last spoke needs a signature. A reply "
        "from another provider gets a thought with Google's placeholder signature.",
        "pydantic-ai, `models/google_interactions/__init__.py`",
        (fixes.SIGNATURE_MISSING,),
    ),
    Rule(
        "I2",
        "A reply that has a thought must begin with one, if it also has a summary, an image or a call.",
        refusal("Model turns with thought summaries must start with a thought block"),
        (THOUGHT_LATE, REPLIES_JOINED),
        enforced=_refused(THOUGHT_LATE),
    ),
    Rule(
        "I3",
        "Thoughts and the steps of built-in tools must be sent back unchanged, with their signatures, and "
        "only to the backend that issued them.",
        "Google's guide to thinking, under `Stateless mode`",
        (
            fixes.REASONING_FOREIGN,
            fixes.REASONING_UNSIGNED,
            fixes.REASONING_LAST,
            THOUGHT_UNSIGNED,
            fixes.OPAQUE,
            fixes.FOREIGN_BLOCK,
            fixes.UNPAIRED_SERVER,
        ),
        enforced=_refused(),
    ),
    Rule(
        "I4",
        "Each call needs one result, after the last call of its reply, and each result needs a call.",
        "google-genai, `FunctionResultStep`; rules G1 and G3, for the same models",
        (fixes.UNANSWERED, fixes.ORPHAN, fixes.LATE_RESULT, fixes.RESULT_COPY),
        enforced=_refused(fixes.UNANSWERED, fixes.ORPHAN),
    ),
    Rule(
        "I5",
        "A tool result needs the name of its call, although the SDK lets you leave it out.",
        refusal("Invalid input received"),
        (RESULT_NAME,),
    ),
    Rule(
        "I6",
        "A text may not be empty, whether it is in a message, a summary or a tool result.",
        refusal("Missing text in content of type text"),
        (fixes.BLANK, EMPTY_SUMMARY, fixes.EMPTY, fixes.EMPTY_USER, fixes.EMPTY_RESULT),
        enforced=_refused(fixes.BLANK, EMPTY_SUMMARY),
    ),
    Rule(
        "I7",
        "Each call needs a unique id, a valid name and an object for its arguments. A result must be a "
        "string, an object or a list of blocks.",
        "google-genai, `FunctionCallStep` and `FunctionResultStep`",
        (
            SHARED_ID,
            fixes.CALL_COPY,
            fixes.ID_REUSED,
            fixes.ID_INVALID,
            fixes.NAME,
            fixes.ARGUMENTS,
            fixes.NULL_RESULT,
        ),
        enforced=_refused(SHARED_ID, fixes.CALL_COPY, fixes.ARGUMENTS, fixes.NULL_RESULT),
    ),
    Rule(
        "I8",
        "A step or a block may have only the keys that its type defines.",
        refusal("Unknown parameter 'id' at 'input[2]'"),
        (fixes.KEYS,),
    ),
    Rule(
        "I9",
        "As in generateContent, a tool call must come after a user turn, and a request for a newer model "
        "may not end on a reply.",
        "Rules G2 and G6, for the same models",
        (fixes.STARTS_WRONG, fixes.ENDS_ON_REPLY),
        enforced=_refused(),
    ),
    Rule(
        "I10",
        "A file must be of a type that the API lists. Only Gemini 3 and later accept media inside a tool "
        "result.",
        "google-genai, `Content`; pydantic-ai, `profiles/google.py`",
        (fixes.MEDIA, fixes.MEDIA_TEXT, fixes.RESULT_MEDIA),
        enforced=_refused(),
    ),
    Rule(
        "I11",
        "A tool result may not hold the `$ref` copies that Google adds to an MCP server's result. Turnkeep "
        "sends no other `$ref` key either.",
        "pydantic-ai, `models/google_interactions/_replay.py`",
        (MCP_COPIES, fixes.RESULT_REF),
        enforced=_refused(MCP_COPIES),
    ),
    Rule(
        "I12",
        "With `previous_interaction_id`, the input must be only what came after that interaction's reply.",
        "Google's guide to streaming interactions",
    ),
    Rule(
        "I13",
        "It is not documented which models accept a `system_input` step, so Turnkeep sends one only if the "
        "message arrived as one.",
        "google-genai, `SystemInputStep`",
        (fixes.LATER_SYSTEM,),
        enforced=_refused(),
    ),
)
