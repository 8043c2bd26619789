"""An OpenCode export, into the model."""

from turnkeep._errors import InvalidInput
from turnkeep._formats.fields import Json, as_list, as_object, object_at
from turnkeep._formats.names import OPENCODE
from turnkeep._model import codec
from turnkeep._model.calls import with_open_calls
from turnkeep._model.message import NO_ORIGIN, Message, with_origin
from turnkeep._model.setup import Setup
from turnkeep._model.values import freeze


def read_message(data: Json) -> Message:
    try:
        message = codec.from_json(freeze(data))
    except ValueError as error:
        raise InvalidInput(str(error)) from None
    if message.info.origin is NO_ORIGIN:
        message = with_origin(message, format=OPENCODE)
    return with_open_calls(message, "running")


def read_all(export: Json) -> tuple[list[Message], int]:
    """Every message, and how many of them stand. The rest were reverted."""
    messages = []
    for index, item in enumerate(as_list(export.get("messages"), '"messages"')):
        try:
            messages.append(read_message(as_object(item, "a message")))
        except InvalidInput as error:
            raise InvalidInput(f"messages[{index}]: {error}") from None
    reverted = object_at(object_at(export, "info"), "revert").get("messageID")
    return messages, next((index for index, one in enumerate(messages) if one.id == reverted), len(messages))


def read_export(export: Json) -> tuple[list[Message], Setup]:
    messages, standing = read_all(export)
    return messages[:standing], Setup()
