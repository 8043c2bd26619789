"""A provider's stream, event by event, as the reply that it adds up to."""

from turnkeep._errors import InvalidInput
from turnkeep._ingest import detect
from turnkeep._ingest.reply import read_reply
from turnkeep._model.messages import Message
from turnkeep._providers.registry import FOR_PLAIN_MESSAGES
from turnkeep._wire.ending import cause_of, failure_in
from turnkeep._wire.fields import Json
from turnkeep._wire.provider import Provider

# Where the exceptions of the SDKs have the provider's words.
_HOLD_AN_EVENT = ("body", "details", "response")


class StreamedReply:
    def __init__(self, provider: Provider) -> None:
        self.provider, self.accumulator = provider, provider.stream()

    def feed(self, event: Json) -> None:
        self.accumulator.feed(event)
        self.accumulator.error = self.accumulator.error or failure_in(event)

    def broken_by(self, error: Exception) -> None:
        """Notes an exception as the reply's error, unless the connection only dropped after the end.

        The SDKs raise an error event as an exception, and do not pass the event on.
        """
        is_event = any(getattr(error, name, None) for name in _HOLD_AN_EVENT)
        if not self.accumulator.error and (is_event or not self.accumulator.finished):
            self.accumulator.error = cause_of(f"{type(error).__name__}: {error}".removesuffix(": "))

    def message(self, modes: frozenset[str]) -> Message:
        so_far = self.accumulator
        return read_reply(
            self.provider, so_far.response(), False, modes=modes, finished=so_far.finished, error=so_far.error
        )


def begun_by(event: Json, expected: Provider | None, asked: Provider | None) -> StreamedReply | None:
    """Starts a reply. Returns None for an event that shows no format, such as a ping.

    The caller said that the stream is in the `expected` format, and its request was in the `asked` one.
    """
    if (provider := detect.of_event(event)) is None:
        return StreamedReply(expected or asked or FOR_PLAIN_MESSAGES) if failure_in(event) else None
    if expected not in (None, provider):
        raise InvalidInput(
            f"this stream is in the {provider.name} format, not in {expected and expected.name}"
        )
    return StreamedReply(provider)
