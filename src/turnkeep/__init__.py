"""The conversation layer of an LLM agent: one history, crash-safe on disk, valid for any provider."""

from typing import TYPE_CHECKING

from turnkeep._conversation import Conversation
from turnkeep._errors import Conflict, Damaged, InvalidInput, NotFound, StoreUnavailable, TurnkeepError
from turnkeep._formats.profiles import Profile
from turnkeep._formats.repairs import Repair
from turnkeep._formats.requests import Request
from turnkeep._model.message import Message
from turnkeep._model.parts import (
    CompactionPart,
    FilePart,
    Part,
    ProviderPart,
    ReasoningPart,
    ResultPart,
    StepFinishPart,
    TextPart,
    ToolCall,
    ToolPart,
    UnknownPart,
)
from turnkeep._model.usage import Usage
from turnkeep._read import read
from turnkeep._sessions.aio import AsyncSession, AsyncStore, open_async
from turnkeep._sessions.branching import Branch
from turnkeep._sessions.catalogue import SearchHit, SessionInfo
from turnkeep._sessions.message_store import MessageStore
from turnkeep._sessions.session import Session
from turnkeep._sessions.store import Store
from turnkeep._sessions.store import open as open

if TYPE_CHECKING:
    from turnkeep._loop import Outcome, run, run_async
else:

    def __getattr__(name: str) -> object:
        """The loop is imported on first use, as asyncio would slow this import by a third."""
        if name not in ("Outcome", "run", "run_async"):
            raise AttributeError(f"module 'turnkeep' has no attribute {name!r}")
        from turnkeep import _loop

        globals()[name] = found = getattr(_loop, name)
        return found

    def __dir__() -> list[str]:
        return sorted({*globals(), *__all__} - {"TYPE_CHECKING"})


__version__ = "0.1.0"

# `open` is left out, so that `from turnkeep import *` does not hide the built-in.
__all__ = [
    "AsyncSession",
    "AsyncStore",
    "Branch",
    "CompactionPart",
    "Conflict",
    "Conversation",
    "Damaged",
    "FilePart",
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
    "ResultPart",
    "SearchHit",
    "Session",
    "SessionInfo",
    "StepFinishPart",
    "Store",
    "StoreUnavailable",
    "TextPart",
    "ToolCall",
    "ToolPart",
    "TurnkeepError",
    "UnknownPart",
    "Usage",
    "open_async",
    "read",
    "run",
    "run_async",
]
