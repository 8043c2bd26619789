"""What Anthropic's Messages API requires of a request. `render.py` and the shared repair pass see to it."""

from turnkeep._wire import common_rules, fixes
from turnkeep._wire.families import claude
from turnkeep._wire.rules import Fix, Rule, Rulebook, refusal

MOVED_SYSTEM = Fix(
    "moved-system",
    "a system message comes just before a user turn",
    "the system message is moved after that turn",
)
UNDECLARED = Fix(
    "undeclared", "a {} block names a tool that is not declared", "a note is sent in place of the block"
)
COMPACTED = Fix(
    "compacted",
    "a signed compaction block is not at the start",
    "the messages that it summarises are left out",
)
DECLINED = Fix(
    "declined", "a block comes from a model that a fallback took over from", "the block is left out"
)
EMPTY_COMPACTION = Fix(
    "empty-compaction", "a compaction block has empty content", "its content is sent as null"
)


RULES = Rulebook(
    Rule(
        "A1",
        "Every tool call must have a result in the next user turn.",
        refusal("ids were found without tool_result blocks immediately after"),
        (fixes.UNANSWERED,),
    ),
    Rule(
        "A2",
        "A tool result must answer a call in the turn just before it.",
        refusal("unexpected tool_use_id found in tool_result blocks"),
        (fixes.ORPHAN, fixes.LATE_RESULT),
    ),
    Rule(
        "A4",
        "No two calls in one reply may have the same id. Turnkeep also replaces an id that an earlier reply "
        "used.",
        refusal("tool_use ids must be unique"),
        (fixes.CALL_COPY, fixes.ID_REUSED),
    ),
    Rule(
        "A5",
        "A tool call may have only one result.",
        refusal("each tool_use must have a single result"),
        (fixes.RESULT_COPY,),
    ),
    Rule(
        "A6",
        "A call's id and a tool's name may hold only letters, digits, `_` and `-`.",
        refusal("tool_use.id: String should match pattern"),
        (fixes.ID_INVALID, fixes.NAME),
    ),
    Rule(
        "A7",
        "A text block may not be blank, and a message may not be empty.",
        refusal("text content blocks must be non-empty"),
        (fixes.BLANK, fixes.EMPTY, fixes.EMPTY_USER),
    ),
    Rule(
        "A8",
        "An error result must contain text, and nothing but text.",
        refusal("content cannot be empty if is_error is true"),
        (fixes.EMPTY_RESULT, fixes.RESULT_MEDIA),
    ),
    Rule(
        "A11",
        "A request needs at least one turn. Older models need it to begin with a user turn or a compaction "
        "block.",
        refusal('first message must use the "user" role'),
        (fixes.STARTS_WRONG,),
    ),
    Rule(
        "A13",
        "A thinking block needs the complete signature that Anthropic gave it.",
        refusal("Invalid signature in thinking block"),
        (fixes.REASONING_FOREIGN, fixes.REASONING_UNSIGNED),
    ),
    Rule(
        "A20",
        "A server tool's call needs its result block, and that block needs its call.",
        refusal("must have a corresponding server_tool_use block"),
        (fixes.UNPAIRED_SERVER,),
    ),
    Rule(
        "A21",
        "Server tool blocks and citations must have come from Anthropic.",
        refusal("Invalid encrypted_content in search_result block"),
        (fixes.OPAQUE, fixes.FOREIGN_BLOCK),
    ),
    Rule(
        "A22",
        "A block that refers to a tool needs that tool declared in the request.",
        refusal("not found in available tools"),
        (UNDECLARED,),
    ),
    Rule(
        "A23",
        "A request may have at most four cache marks, and a one-hour mark may not come after a shorter one.",
        refusal("A maximum of 4 blocks with cache_control"),
        (fixes.CACHE_MARKS,),
    ),
    Rule(
        "A24",
        "Only some models accept a system message among the turns, and only after a user turn and before a "
        "reply.",
        refusal("role 'system' must precede an 'assistant' message or end the array"),
        (fixes.LATER_SYSTEM, MOVED_SYSTEM),
    ),
    Rule(
        "A25",
        "A block may not have an unknown key, even one whose value is null.",
        refusal("Extra inputs are not permitted"),
        (fixes.KEYS,),
    ),
    Rule(
        "A27",
        "A signed compaction block must come first. Its content may be null, but may not be empty.",
        "anthropic, `types/beta/beta_compaction_block_param.py`",
        (COMPACTED, EMPTY_COMPACTION),
    ),
    Rule(
        "A28",
        "A fallback block must keep its place, and the thinking and tool calls before it must be left out.",
        "anthropic, `types/beta/beta_fallback_block_param.py`",
        (DECLINED,),
    ),
    common_rules.A26._replace(fixes=(fixes.MEDIA, fixes.MEDIA_TEXT, *fixes.OF_FILES)),
    *claude.RULES,
)
