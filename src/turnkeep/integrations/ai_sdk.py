"""The server's side of the Vercel AI SDK's `useChat`, for any web framework."""

from collections.abc import (
    AsyncGenerator,
    AsyncIterable,
    Coroutine,
    Generator,
    Iterable,
    Mapping,
    Sequence,
)
from typing import Any, TypeAlias, overload

from turnkeep._api.async_twins import AsyncSession, in_turn, sync_session_of
from turnkeep._api.session import Session, engine_of
from turnkeep._errors import InvalidInput
from turnkeep._model.arguments import describe, expect_count, expect_text
from turnkeep._model.messages import Message
from turnkeep.events import Event
from turnkeep.integrations._ai_sdk import apply, chunks, lines, posted
from turnkeep.integrations._ai_sdk import messages as showing

__all__ = ["HEADERS", "accept", "ui_messages", "ui_stream"]

HEADERS: dict[str, str] = {
    "content-type": "text/event-stream",
    "cache-control": "no-cache, no-transform",
    "x-vercel-ai-ui-message-stream": "v1",
    "x-accel-buffering": "no",
}
"""The HTTP headers for a response whose body is `ui_stream`. They also ask proxies not to buffer it."""

_Body: TypeAlias = bytes | str | Mapping[str, object] | Iterable[bytes]
_MAX_BYTES = 16 << 20


def ui_messages(messages: Iterable[Message]) -> list[dict[str, Any]]:
    """Converts a session's messages to the `messages` of `useChat`, as plain JSON.

    All the replies that answer one question become one UI message, which has the first reply's id. System
    messages, summaries, text that a program injected, signatures, your notes and the messages of exceptions
    are left out.

    Args:
        messages: Messages from `Session.messages` or `Session.recent_messages`. If you load them in pages,
            begin each page with a user message.
    """
    return showing.ui_messages(messages)


@overload
def ui_stream(
    events: Iterable[Event], shown: Sequence[Message] | None = None
) -> Generator[str, None, None]: ...
@overload
def ui_stream(
    events: AsyncIterable[Event], shown: Sequence[Message] | None = None
) -> AsyncGenerator[str, None]: ...
def ui_stream(
    events: Iterable[Event] | AsyncIterable[Event], shown: Sequence[Message] | None = None
) -> Generator[str, None, None] | AsyncGenerator[str, None]:
    """Converts a run's events to the server-sent events that `useChat` reads.

    To answer a POST, pass the events of `stream` or of `follow(after=cursor)`, and the page adds them to the
    message that it has. To answer a page that is resuming, pass those of `follow()`, and the page gets the
    whole of the latest answer. A failure reaches the page as a fixed sentence that does not reveal its cause.

    Args:
        events: The events of a run, sync or async.
        shown: What `accept` returned. With it, a POST that is repeated after its run has ended still gets the
            part of the answer that its page lacks.

    Returns:
        A generator of strings for the response's body, which is async if the events are. Closing it closes
        the events. Send it with `HEADERS`.
    """
    if isinstance(events, AsyncIterable):
        return lines.lines_async(aiter(events), chunks.Chunker(shown))
    if not isinstance(events, Iterable):
        raise InvalidInput(f"ui_stream() takes the events of stream() or follow(), not {describe(events)}")
    return lines.lines(iter(events), chunks.Chunker(shown))


@overload
def accept(
    session: Session, body: _Body, *, by: str | None = None, approvals: bool = True, max_bytes: int = ...
) -> list[Message] | None: ...
@overload
def accept(
    session: AsyncSession,
    body: _Body | AsyncIterable[bytes],
    *,
    by: str | None = None,
    approvals: bool = True,
    max_bytes: int = ...,
) -> Coroutine[object, object, list[Message] | None]: ...
def accept(
    session: Session | AsyncSession,
    body: _Body | AsyncIterable[bytes],
    *,
    by: str | None = None,
    approvals: bool = True,
    max_bytes: int = _MAX_BYTES,
) -> object:
    """Stores what `useChat` posted: a new message, an edit, a regeneration, an approval or a denial.

    The change is one commit, and a repeated POST is safe. The client is not trusted with the history: only
    the user's new message and the decisions on held calls are taken from the body. An edit or a regeneration
    stops a run that is in progress. This does not start a run, so call `start` or `stream` next.

    Args:
        session: The chat's session. If it is an `AsyncSession`, await the call.
        body: The request's body, as bytes, a string, a dict, a file or an iterator of bytes.
        by: Who is recorded as having approved or denied a call. The default is the session's owner.
        approvals: Whether this user may approve and deny held calls. Pass False if someone else must decide.
        max_bytes: The size of the largest body to accept, by default 16 MiB. Reading stops at that limit.

    Returns:
        The replies that the page already has, to pass to `ui_stream` as `shown`.

    Raises:
        InvalidInput: The body is too large, or is not what `useChat` posts.
        NotFound: The body names a message or an approval that the session does not have.
        Conflict: The session has changed in a way that the page does not know of.
    """
    if not isinstance(session, Session | AsyncSession):
        raise InvalidInput(f"accept() takes a Session or an AsyncSession, not {describe(session)}")
    limit, name = expect_count(max_bytes, "max_bytes", 1), None if by is None else expect_text(by, "by")

    def take(target: Session, whole: object) -> list[Message] | None:
        return apply.apply(engine_of(target), posted.read_body(whole, limit), name, approvals)

    async def take_async(target: AsyncSession) -> list[Message] | None:
        whole = await posted.received(body, limit) if isinstance(body, AsyncIterable) else body
        return await in_turn(target, lambda: take(sync_session_of(target), whole))

    return take(session, body) if isinstance(session, Session) else take_async(session)
