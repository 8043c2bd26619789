"""The types of the fields that Turnkeep keeps for itself, such as `Info.origin` and `TextPart.wire`.

Import them from `turnkeep.stored` if you need to name one in an annotation. Their own fields follow the
stored format, and an application should not need to read them.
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
