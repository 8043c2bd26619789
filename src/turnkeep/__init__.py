"""The conversation layer of an LLM agent: one history, crash-safe on disk, valid for any provider."""

import importlib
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
from turnkeep._sessions.branching import Branch
from turnkeep._sessions.catalogue import SearchHit, SessionInfo
from turnkeep._sessions.session import Session
from turnkeep._sessions.store import Store
from turnkeep._sessions.store import open as open

if TYPE_CHECKING:
    from turnkeep._loop import Outcome, run, run_async
    from turnkeep._sessions.aio import AsyncSession, AsyncStore, open_async
    from turnkeep._sessions.message_store import MessageStore
else:
    # With asyncio and pathlib, these would slow the import by half.
    _ON_FIRST_USE = {
        **dict.fromkeys(("Outcome", "run", "run_async"), "turnkeep._loop"),
        **dict.fromkeys(("AsyncSession", "AsyncStore", "open_async"), "turnkeep._sessions.aio"),
        "MessageStore": "turnkeep._sessions.message_store",
    }

    def __getattr__(name: str) -> object:
        if name not in _ON_FIRST_USE:
            raise AttributeError(f"module 'turnkeep' has no attribute {name!r}")
        globals()[name] = found = getattr(importlib.import_module(_ON_FIRST_USE[name]), name)
        return found

    def __dir__() -> list[str]:
        return sorted({*globals(), *__all__} - {"TYPE_CHECKING", "importlib"})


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
