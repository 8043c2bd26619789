"""The server's side of the Vercel AI SDK's `useChat`, for any web framework. docs/web.md is the guide."""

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
from turnkeep._model.messages import Message
from turnkeep._model.values import describe, expect_count, expect_text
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
"""The headers of a response whose body is `ui_stream`. They also ask proxies not to hold it back."""

_Body: TypeAlias = bytes | str | Mapping[str, object] | Iterable[bytes]
_MAX_BYTES = 16 << 20


def ui_messages(messages: Iterable[Message]) -> list[dict[str, Any]]:
    """A session's messages as the `messages` of `useChat`, in plain JSON.

    The replies that answer one question make one UI message, which has the first one's id. System messages,
    summaries, injected text, signatures, notes and the words of exceptions are left out.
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
    """The server-sent lines for the events of `stream` or `follow`. They are async if the events are.

    Answer a post with `stream`, or with `follow(after=cursor)`: the page adds to the message that it has.
    Answer a page that resumes with `follow()`: it gets the whole of the latest answer, in place of its own.
    `shown` is what `accept` returned. With it, a post that is repeated after its run has ended still gets
    what its page lacks.

    A failure reaches the page as a fixed sentence. Closing the lines closes the events.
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
    """Applies what `useChat` posted: a new message, an edit, a regenerate, an approval or a denial.

    It is one commit, and safe to repeat. Of the posted history it takes only the last message, if that is the
    user's, and the decisions on held calls. An edit or a regenerate stops a live run. Await it if the session
    is async. It returns the replies that the page already has, for `ui_stream`.

    Args:
        body: The request's body, as bytes, a dict, a file or pieces. It reads no further than the limit.
        by: Who decides on calls, for the record. The default is the session's owner.
        approvals: Whether this user may decide on held calls. Pass False if someone else must.
        max_bytes: The largest body to take. The default is 16 MiB.

    Raises:
        InvalidInput: The body is too large, or is not what `useChat` posts.
        NotFound: It names a message or an approval that the session does not have.
        Conflict: The session has moved on from what the page shows.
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
