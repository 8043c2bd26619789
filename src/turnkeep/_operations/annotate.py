"""An application's own notes on a message."""

from collections.abc import Mapping

from turnkeep._engine.change import Change
from turnkeep._errors import InvalidInput
from turnkeep._model.arguments import describe
from turnkeep._model.messages import Message, with_metadata
from turnkeep._model.values import EMPTY, FrozenDict, freeze


def expect_metadata(value: object) -> FrozenDict:
    if value is None:
        return EMPTY
    if not isinstance(value, Mapping):
        raise InvalidInput(f"metadata must be a dict, not {describe(value)}")
    frozen: FrozenDict = freeze(value)
    return frozen


def annotate(change: Change, message_id: str, values: FrozenDict) -> Message:
    """Applies to every copy of the message, so that its notes are the same on any branch."""
    tree = change.tree
    for number in tree.numbers_of(message_id):
        change.update(number, with_metadata(change.get(number), values))
    return change.get(tree.number_of(message_id))


def annotated(change: Change, message: Message, values: FrozenDict) -> Message:
    """Stores the notes that came with an add. A retry changes nothing, and so leaves the notes alone."""
    return annotate(change, message.id, values) if values and change else message
