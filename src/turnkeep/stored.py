"""The types of the fields in which Turnkeep keeps its own notes, such as `Info.origin` and `TextPart.wire`.

They are here so that every annotation can be named. Their fields follow the stored format.
"""

from turnkeep._model.messages import Place
from turnkeep._model.origin import (
    Binding,
    Flaw,
    Origin,
    Recorder,
    RequestNotes,
    ResponseNotes,
    Source,
    Spelling,
)
from turnkeep._model.parts import CacheTokens, CallNotes, CompactionNotes, Item, ResultNotes, Tokens, Wire

__all__ = [
    "Binding",
    "CacheTokens",
    "CallNotes",
    "CompactionNotes",
    "Flaw",
    "Item",
    "Origin",
    "Place",
    "Recorder",
    "RequestNotes",
    "ResponseNotes",
    "ResultNotes",
    "Source",
    "Spelling",
    "Tokens",
    "Wire",
]
