"""A provider's stream, event by event, as the reply that it adds up to."""

from turnkeep._errors import InvalidInput
from turnkeep._ingest import detect
from turnkeep._ingest.reply import read_reply
from turnkeep._model.messages import Message
from turnkeep._wire.fields import Json
from turnkeep._wire.provider import Provider


class StreamedReply:
    def __init__(self, provider: Provider) -> None:
        self.provider, self.accumulator = provider, provider.stream()

    def message(self, modes: frozenset[str]) -> Message:
        so_far = self.accumulator
        return read_reply(self.provider, so_far.response(), False, modes=modes, finished=so_far.finished)


def begun_by(event: Json, expected: Provider | None) -> StreamedReply | None:
    """None if the event is not one by which a format can be told, such as a ping."""
    if (provider := detect.of_event(event)) is None:
        return None
    if expected not in (None, provider):
        raise InvalidInput(
            f"this stream is in the {provider.name} format, not in {expected and expected.name}"
        )
    return StreamedReply(provider)
