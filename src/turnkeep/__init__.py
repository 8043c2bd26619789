"""The conversation layer of an LLM agent: one history, crash-safe on disk, valid for any provider."""

import importlib
from typing import TYPE_CHECKING

from turnkeep import _released_names
from turnkeep import events as events
from turnkeep._api.conversation import Conversation
from turnkeep._api.read import read, read_all
from turnkeep._api.session import Session
from turnkeep._api.store import Store
from turnkeep._api.store import open as open
from turnkeep._errors import Conflict, Damaged, InvalidInput, NotFound, StoreUnavailable, TurnkeepError
from turnkeep._model.messages import Info, Message, Role, Times
from turnkeep._model.outcome import Outcome
from turnkeep._model.parts import (
    CompactionPart,
    FilePart,
    Part,
    ProviderPart,
    ReasoningPart,
    Result,
    ResultPart,
    Span,
    StepFinishPart,
    TextPart,
    ToolCall,
    ToolPart,
    ToolState,
    ToolStatus,
    UnknownPart,
)
from turnkeep._model.size import TokenCounter
from turnkeep._model.usage import Usage
from turnkeep._model.values import FrozenDict
from turnkeep._operations.branch import Branch
from turnkeep._operations.list_sessions import SessionInfo
from turnkeep._operations.search import SearchHit
from turnkeep._providers.profiles import Profile
from turnkeep._providers.registry import Format
from turnkeep._render.request import Request
from turnkeep._transcripts.registry import TranscriptFormat
from turnkeep._wire.rules import Repair
from turnkeep.events import Event

if TYPE_CHECKING:
    from turnkeep._agent.api import run, run_async, start, start_async, stream, stream_async
    from turnkeep._agent.tool import Tool, tool
    from turnkeep._agent.tool_context import ToolContext
    from turnkeep._api.async_twins import AsyncSession, AsyncStore, open_async
    from turnkeep._api.message_store import MessageStore
else:
    # With asyncio and pathlib, these would slow the import by half.
    _ON_FIRST_USE = {
        **dict.fromkeys(("run", "start", "stream"), "turnkeep._agent.api"),
        **dict.fromkeys(("run_async", "start_async", "stream_async"), "turnkeep._agent.api"),
        **dict.fromkeys(("Tool", "tool"), "turnkeep._agent.tool"),
        "ToolContext": "turnkeep._agent.tool_context",
        **dict.fromkeys(("AsyncSession", "AsyncStore", "open_async"), "turnkeep._api.async_twins"),
        "MessageStore": "turnkeep._api.message_store",
    }

    def __getattr__(name: str) -> object:
        if name not in _ON_FIRST_USE:
            raise AttributeError(f"module 'turnkeep' has no attribute {name!r}")
        globals()[name] = found = getattr(importlib.import_module(_ON_FIRST_USE[name]), name)
        return found

    def __dir__() -> list[str]:
        return sorted({*globals(), *__all__} - {"TYPE_CHECKING", "importlib"})


_released_names.install()

__version__ = "0.2.0"

# `open` is left out, so that `from turnkeep import *` does not hide the built-in.
__all__ = [
    "AsyncSession",
    "AsyncStore",
    "Branch",
    "CompactionPart",
    "Conflict",
    "Conversation",
    "Damaged",
    "Event",
    "FilePart",
    "Format",
    "FrozenDict",
    "Info",
    "InvalidInput",
    "Message",
    "MessageStore",
    "NotFound",
    "Outcome",
    "Part",
    "Profile",
    "ProviderPart",
    "ReasoningPart",
    "Repair",
    "Request",
    "Result",
    "ResultPart",
    "Role",
    "SearchHit",
    "Session",
    "SessionInfo",
    "Span",
    "StepFinishPart",
    "Store",
    "StoreUnavailable",
    "TextPart",
    "Times",
    "TokenCounter",
    "Tool",
    "ToolCall",
    "ToolContext",
    "ToolPart",
    "ToolState",
    "ToolStatus",
    "TranscriptFormat",
    "TurnkeepError",
    "UnknownPart",
    "Usage",
    "open_async",
    "read",
    "read_all",
    "run",
    "run_async",
    "start",
    "start_async",
    "stream",
    "stream_async",
    "tool",
]
