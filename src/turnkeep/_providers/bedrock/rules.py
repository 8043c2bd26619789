"""What Bedrock's Converse API requires of a request. `render.py` and the shared repair pass see to it."""

from turnkeep._wire import fixes
from turnkeep._wire.families import claude
from turnkeep._wire.rules import Fix, Rule, Rulebook, enforced_by, refusal

DOCUMENT = Fix(
    "document", "a document lacks text beside it or a plain, unique name", "the text or the name is supplied"
)
NO_TOOLS = Fix(
    "no-tools", "the history has tool calls but no tools are declared", "a placeholder tool is declared"
)


RULES = Rulebook(
    Rule(
        "B1",
        "The tool results in a turn must match the calls in the turn before it, one to one.",
        refusal("exceeds the number of toolUse blocks"),
        (
            fixes.UNANSWERED,
            fixes.ORPHAN,
            fixes.LATE_RESULT,
            fixes.CALL_COPY,
            fixes.RESULT_COPY,
            fixes.ID_REUSED,
        ),
    ),
    Rule(
        "B2",
        "A call's id and a tool's name may use only a limited set of characters, and at most 64 of them.",
        "botocore, `ToolUseId` and `ToolName`",
        (fixes.ID_INVALID, fixes.NAME),
    ),
    Rule(
        "B3",
        "A text may not be blank, a message or a result may not be empty, and a block may not have an "
        "unknown key.",
        refusal("text field in the ContentBlock object"),
        (fixes.BLANK, fixes.EMPTY, fixes.EMPTY_USER, fixes.EMPTY_RESULT, fixes.KEYS),
    ),
    Rule(
        "B4",
        "Most models need the request to begin with a user turn.",
        refusal("A conversation must start with a user message"),
        (fixes.STARTS_WRONG,),
    ),
    Rule(
        "B5",
        "If the history has tool calls, the request must declare tools.",
        "pydantic-ai, `models/bedrock.py`",
        (NO_TOOLS,),
    ),
    Rule(
        "B6",
        "Llama, Pixtral and Palmyra need tool results to be alone in their turn. For other models, Turnkeep "
        "keeps documents and videos out of that turn, because some have refused them there.",
        refusal("Conversation blocks and tool result blocks cannot be provided in the same turn"),
        (fixes.AFTER_RESULT,),
        enforced=enforced_by("meta", "mistral", "writer"),
    ),
    Rule(
        "B7",
        "A reply's text must come before its calls.",
        "LiteLLM, `_sort_bedrock_assistant_content_blocks`",
        (fixes.TEXT_AFTER_CALL,),
    ),
    Rule(
        "B8",
        "Reasoning and other opaque blocks must be sent back unchanged, and only to the family of models "
        "that wrote them.",
        "botocore, `ReasoningTextBlock`",
        (fixes.REASONING_FOREIGN, fixes.REASONING_UNSIGNED, fixes.FOREIGN_BLOCK),
    ),
    Rule(
        "B9",
        "Only some models accept a status on a tool result, or media inside one.",
        refusal("This model doesn't support the status field"),
        (fixes.RESULT_MEDIA,),
    ),
    Rule(
        "B10",
        "Only user turns may hold media, with at most 20 images and 5 documents. Each document needs text "
        "beside it and a unique name.",
        refusal("A text block must be included when using documents"),
        (fixes.MEDIA, fixes.MEDIA_TEXT, *fixes.OF_FILES, DOCUMENT),
    ),
    Rule(
        "B11",
        "A request may have at most four cache points. None may come first, directly after another, or "
        "directly after a document or video.",
        "pydantic-ai, `models/bedrock.py`",
        (fixes.CACHE_MARKS,),
    ),
    Rule(
        "B12",
        "Not every model accepts a system message among the turns, although the format has that role.",
        "botocore, `ConversationRole`",
        (fixes.LATER_SYSTEM,),
    ),
    *claude.RULES,
)
