"""Which public name goes on which page. A test fails if one is left out."""

from typing import NamedTuple


class Page(NamedTuple):
    file: str
    title: str
    opening: str
    # As they are spelled after `turnkeep.`, with spaces between.
    names: str


PAGES = (
    Page(
        "session.md",
        "Sessions",
        "A session is one stored conversation. You open it from a `Store`, add to it, and ask it for a "
        "request in any provider's format. Any member that reads or writes the store can raise "
        "`StoreUnavailable` or `Damaged`, and an argument that is not valid raises `InvalidInput`.",
        "Session Branch AsyncSession",
    ),
    Page(
        "store.md",
        "Stores",
        "A store holds many sessions in a folder, SQLite, PostgreSQL or memory. "
        "[The topic on stores](../topics/stores.md) helps you choose one.",
        "open Store SessionInfo SearchHit open_async AsyncStore MessageStore",
    ),
    Page(
        "conversation.md",
        "Conversations",
        "A `Conversation` is a history that lives in memory and never changes. Use one to convert or "
        "inspect a history without storing it.",
        "read read_all Conversation TranscriptFormat",
    ),
    Page(
        "messages.md",
        "Messages and requests",
        "These are the values that sessions and conversations hand out. The package is typed for "
        "`mypy --strict` and Pyright. Only JSON whose shape is yours or a provider's has `Any` inside.",
        "Message Role ToolCall ToolStatus Usage Request Repair Format Profile TokenCounter "
        "Part TextPart ReasoningPart FilePart ToolPart ToolState ResultPart Result ProviderPart "
        "CompactionPart StepFinishPart UnknownPart Info Times Span FrozenDict stored",
    ),
    Page(
        "runs.md",
        "Runs and tools",
        "A run calls the model and its tools until the model has answered. "
        "[The topic on runs](../topics/runs.md) explains leases, stopping and recovery.",
        "run stream start run_async stream_async start_async Outcome tool Tool ToolContext",
    ),
    Page(
        "events.md",
        "Events",
        "`stream` and `Session.follow` yield these events, which are the same for every provider. Their "
        "classes are in the module `turnkeep.events`.",
        "Event events.RunStarted events.MessageStarted events.TextDelta events.ReasoningDelta "
        "events.MessageFinished events.ApprovalRequested events.ToolStarted events.ToolFinished "
        "events.Compacted events.RunFailed events.RunFinished",
    ),
    Page(
        "errors.md",
        "Errors",
        "Each error's message names the place, the cause and what to do next. An exception from your model "
        "function, such as an SDK's, reaches you unchanged.",
        "TurnkeepError InvalidInput NotFound Conflict Damaged StoreUnavailable",
    ),
    Page(
        "integrations.md",
        "Integrations",
        "The modules of `turnkeep.integrations` connect Turnkeep to other libraries. `ai_sdk` serves the "
        "Vercel AI SDK's `useChat`, as [the guide to web servers](../guides/web-server.md) shows. `mcp` "
        "gives a run the tools of an MCP server, and `openai_agents` stores the OpenAI Agents SDK's "
        "sessions.",
        "integrations.ai_sdk.accept integrations.ai_sdk.ui_stream integrations.ai_sdk.ui_messages "
        "integrations.ai_sdk.HEADERS integrations.mcp.tools integrations.openai_agents.Session",
    ),
)

# Their members are those of their sync twins, so their docstrings say only what differs.
ASYNC_TWINS = ("AsyncSession", "AsyncStore")

# `tool` and `Tool` would otherwise share an anchor.
HEADINGS = {"Tool": "`Tool` objects"}

INDEX_OPENING = """\
These pages list everything that Turnkeep offers. They are made from the source code, so `help()` and your
editor show the same text. The names below are attributes of `turnkeep`, except that the modules under
`turnkeep.integrations` and `turnkeep.stored` must be imported. Apart from `turnkeep.__version__`, any name
that is not listed here is private. The examples assume `import turnkeep`.

[The command](command.md) describes `turnkeep` on the command line, and [Rules and repairs](rules.md) lists
what each provider requires of a request."""
