"""Storing a reply while it streams."""

import contextlib
import itertools
import threading
import time
from collections.abc import AsyncGenerator, Callable, Generator, Iterable, Iterator, Mapping
from typing import Any

from msgspec.structs import replace

from turnkeep._engine.change import Change
from turnkeep._engine.engine import Engine
from turnkeep._engine.flusher import Flush
from turnkeep._engine.liveness import BEAT_SECONDS, this_recorder
from turnkeep._engine.progress import FLUSH_SECONDS, Progress
from turnkeep._errors import InvalidInput, Redacted
from turnkeep._ingest.reply import name_calls
from turnkeep._ingest.stream import StreamedReply, begun_by
from turnkeep._model.history import History
from turnkeep._model.messages import Info, Message, Times, as_cut, with_metadata, with_origin, with_request
from turnkeep._model.origin import Origin
from turnkeep._model.parts import ReasoningPart, TextPart
from turnkeep._model.reply_text import said_in
from turnkeep._model.setup import Setup
from turnkeep._model.values import FrozenDict
from turnkeep._model.view import model_view, span_of_view
from turnkeep._operations import runs
from turnkeep._operations.add import add_reply
from turnkeep._operations.redact import Shown, brings_back, shown_in
from turnkeep._providers.registry import provider_named
from turnkeep._render.renderer import Renderer
from turnkeep._render.sent import Sent
from turnkeep._threads import in_thread
from turnkeep._wire.accumulator import Growth
from turnkeep._wire.fields import as_object


class Recording:
    """The first event stores an empty reply. The store's flusher then appends what is new, even in a stall.

    Any thread may `end` it. `token` is that of the run that it belongs to, if any, which must hold its lease.
    """

    def __init__(
        self,
        engine: Engine,
        renderer: Renderer,
        format: str | None,
        sent: Sent | None,
        metadata: FrozenDict,
        token: str | None = None,
    ) -> None:
        self._engine, self._renderer, self._sent, self._metadata = engine, renderer, sent, metadata
        self._expected = None if format is None else provider_named(format)
        self._stream: StreamedReply | None = None
        self._number = self._flushed = self._stored_length = self._ignored = 0
        self._before = History(), Setup()
        self._shown: Shown | None = None
        self._token = token
        # The reply, once it has ended.
        self.stored: Message | None = None
        # For each kind, its latest slot and the index of that one's part.
        self._slots: dict[str, tuple[str, int]] = {}
        self._ended, self._feeding, self._storing = threading.Event(), threading.Lock(), threading.Lock()
        # A flush that failed may yet have been stored, so its text is kept as it was.
        self._is_flushing, self._failed = False, list[Growth]()
        # Whether a flush has found that a secret was redacted meanwhile.
        self.is_held_back = False
        # Someone may be waiting for a run's first words.
        self._pause = FLUSH_SECONDS / 8 if token else FLUSH_SECONDS
        self.due = self._beat = 0.0
        # Each is called when there is more text, and must not block.
        self.listeners: list[Callable[[], object]] = []

    @property
    def growth(self) -> list[Growth]:
        return self._stream.accumulator.growth if self._stream else []

    def feed(self, event: object) -> bool:
        """Returns whether `begin` is due. It does no I/O itself."""
        found = as_object(event, "a stream event")
        with self._feeding:
            is_first = not self._ended.is_set() and self._feed(found)
        for listener in self.listeners.copy():
            listener()
        return is_first

    def is_clean_at(self, redactions: int) -> bool:
        """Whether no secret has been redacted since the model was asked."""
        return self._shown is not None and self._shown.redactions == redactions

    def _feed(self, found: dict[str, Any]) -> bool:
        first = self._stream is None
        if self._stream is None:
            asked = provider_named(self._sent.target.format) if self._sent else None
            if (stream := begun_by(found, self._expected, asked)) is None:
                self._ignored += 1
                return False
            self._stream = stream
            self._sent = self._sent if self._sent and self._sent.fits(stream.provider.name) else None
        self._stream.feed(found)
        return first

    @contextlib.contextmanager
    def noting_errors(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            if self._stream is not None:
                self._stream.broken_by(error)
            raise

    def begin(self) -> None:
        assert self._stream is not None
        origin = Origin(self._stream.provider.name, recorder=this_recorder())
        reply = Message(Info("", "assistant", origin, model_id=self._stream.accumulator.model or None), ())

        def store(change: Change) -> tuple[int, str]:
            runs.expect_held(change.run, self._token)
            self._shown = shown_in(self._sent, change.tree) or self._look_back(change)
            marked = self._sent.mark(reply) if self._sent else reply
            stored = add_reply(change, with_metadata(marked, self._metadata), self._sent, None)
            if self._token:
                runs.begin_reply(change, change.last_number)
            return change.last_number, stored.id

        # Under the handle's lock, so that a follower on it who hears of the commit finds this recording.
        with self._storing, self._engine.lock:
            if not self._ended.is_set():
                self._number, reply_id = self._engine.write(store)
                self._beat, self.due = time.monotonic(), time.monotonic() + self._pause
                self._engine.lifetime.flusher.add(self._engine.id, reply_id, self)

    def _look_back(self, change: Change) -> Shown:
        """With no request to go by, the model is taken to have seen the session as it stands."""
        history, header = change.tree.history, change.header
        self._before = History(history[len(history) - span_of_view(history) :]), header.setup
        return Shown(header.redactions, model_view(self._before[0]), header.setup)

    def _was_redacted(self, change: Change) -> bool:
        return self._shown is not None and self._shown.redactions != change.header.redactions

    def next_flush(self) -> Flush | None:
        now, self._pause = time.monotonic(), min(self._pause * 2, FLUSH_SECONDS)
        self.due = now + self._pause
        if self._ended.is_set():
            self._engine.lifetime.flusher.remove(self)
        elif not self._is_flushing:
            fresh = self._failed or self.growth[self._flushed :]
            # A run's lease is its sign of life.
            if fresh or (not self._token and now - self._beat > BEAT_SECONDS):
                self._is_flushing = True
                return self._flush_of(fresh)
        return None

    def _flush_of(self, fresh: list[Growth]) -> Flush:
        slots, growth = self._slots.copy(), []
        for (slot, kind), pieces in itertools.groupby(fresh, lambda piece: piece[:2]):
            # Only the last part of its kind grows, so what is stored always reads on from what was.
            if kind not in slots or slots[kind][0] != slot:
                slots[kind] = slot, max((index + 1 for _, index in slots.values()), default=0)
            growth.append((slots[kind][1], kind, "".join(piece.text for piece in pieces)))
        before = self._stored_length

        def append(change: Change) -> None:
            # `end` does not wait for a flush, and stores all the text itself.
            if self._ended.is_set():
                return
            runs.expect_held(change.run, self._token)
            # After a redaction the text is held back, until all of it can be checked for the secret.
            if self._was_redacted(change):
                self.is_held_back = True
                if self._number in change.tree.streaming:
                    change.grow(self._number, Progress(this_recorder(), []))
            # The answer to an earlier try may have been lost on its way.
            elif not (growth and _length_of(change.peek(self._number)) > before):
                change.grow(self._number, Progress(this_recorder(), growth))

        def done(is_stored: bool) -> None:
            # A store that is down is tried again next time, and `end` reports it if it stays down.
            self._failed = [] if is_stored else fresh
            if is_stored:
                self._slots, self._flushed, self._beat = slots, self._flushed + len(fresh), time.monotonic()
                self._stored_length += sum(len(text) for _, _, text in growth)
            self._is_flushing = False

        return Flush(self._engine, append, done)

    def end(self) -> None:
        with self._storing:
            with self._feeding:
                if self._ended.is_set():
                    return
                self._ended.set()
            self._engine.lifetime.flusher.remove(self)
            if self._stream is not None and self._number:
                self._store(self._stream.message(self._sent.target.modes if self._sent else frozenset()))

    def _store(self, reply: Message) -> None:
        reply = self._sent.mark(reply) if self._sent else self._renderer.mark(reply, *self._before)
        reply = _with_streamed(reply, self.growth) if self._token else reply

        def store(change: Change) -> tuple[bool, Message]:
            runs.expect_held(change.run, self._token)
            is_whole = self._complete(change, reply)
            if self._token:
                runs.end_reply(change)
            return is_whole, change.get(self._number)

        is_whole, self.stored = self._engine.write(store)
        if not is_whole:
            raise Redacted("a secret was redacted while this reply streamed, so it is cut there; ask again")

    def _complete(self, change: Change, reply: Message) -> bool:
        begun, tree = change.get(self._number), change.tree
        if self._was_redacted(change) and (
            self._number not in tree.streaming or brings_back(reply, self._shown, tree)
        ):
            change.update(self._number, as_cut(begun))
            return False
        reply = with_metadata(reply, begun.info.origin.metadata)
        reply = with_origin(reply, integrations=begun.info.origin.integrations)
        reply = with_request(name_calls(reply, begun.id), unseen=begun.info.origin.request.unseen)
        time = Times(begun.info.time.created, max(change.now, begun.info.time.created))
        info = replace(
            reply.info, id=begun.id, session_id=change.tree.id, time=time, parent_id=begun.info.parent_id
        )
        parts = tuple(change.stamped(part, begun.id) for part in reply.parts)
        change.update(self._number, Message(info, parts, begun.place))
        return True

    def expect_events(self) -> None:
        if self._stream is None and self._ignored:
            raise InvalidInput("the stream held no event of any known provider, so nothing was recorded")


def _length_of(reply: Message) -> int:
    return sum(len(part.text) for part in reply.parts if isinstance(part, TextPart | ReasoningPart))


def _with_streamed(reply: Message, growth: list[Growth]) -> Message:
    """A provider's last word may differ from its deltas. Late followers must get what early ones got."""
    reasoning, text = (
        "".join(one.text for one in growth if one.kind == kind) for kind in ("reasoning", "text")
    )
    said = said_in(reply.parts, "text")
    if said.startswith(text) and said_in(reply.parts, "reasoning").startswith(reasoning):
        return reply
    streamed = ReasoningPart(reasoning), TextPart(text or said)
    return with_origin(reply, response=replace(reply.info.origin.response, streamed=streamed))


def record(recording: Recording, stream: Any) -> Any:
    # boto3 hands the stream over inside its response.
    stream = stream["stream"] if isinstance(stream, Mapping) and "stream" in stream else stream
    if hasattr(stream, "__aiter__") or (hasattr(stream, "__aenter__") and not hasattr(stream, "__iter__")):
        return _pass_through_async(recording, stream)
    whole = isinstance(stream, Mapping | str | bytes) or hasattr(stream, "model_dump")
    if whole or not (isinstance(stream, Iterable) or hasattr(stream, "__enter__")):
        raise InvalidInput(f"{type(stream).__name__} is not a stream; add_response() takes a whole response")
    return _pass_through(recording, stream)


def _pass_through(recording: Recording, stream: Any) -> Generator[Any, None, None]:
    with contextlib.ExitStack() as stack:
        if not isinstance(stream, Iterable):
            stream = stack.enter_context(stream)
        elif hasattr(stream, "close"):
            stack.callback(stream.close)
        stack.callback(recording.end)
        stack.enter_context(recording.noting_errors())
        for event in stream:
            if recording.feed(event):
                recording.begin()
            yield event
    recording.expect_events()


async def _pass_through_async(recording: Recording, stream: Any) -> AsyncGenerator[Any, None]:
    async with contextlib.AsyncExitStack() as stack:
        if not hasattr(stream, "__aiter__"):
            stream = await stack.enter_async_context(stream)
        elif close := getattr(stream, "aclose", None) or getattr(stream, "close", None):
            stack.push_async_callback(_closing, close)
        stack.push_async_callback(in_thread, recording.end)
        stack.enter_context(recording.noting_errors())
        async for event in stream:
            if recording.feed(event):
                await in_thread(recording.begin)
            yield event
    recording.expect_events()


async def _closing(close: Any) -> None:
    if hasattr(closed := close(), "__await__"):
        await closed
