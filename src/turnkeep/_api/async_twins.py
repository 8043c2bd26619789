"""The same store and session, with `await`. Each call runs the sync code in a worker thread."""

import functools
import inspect
import os
import threading
from collections.abc import (
    AsyncGenerator,
    AsyncIterable,
    Awaitable,
    Callable,
    Coroutine,
    Generator,
    Iterable,
    Mapping,
    Sequence,
)
from contextlib import AbstractAsyncContextManager, AbstractContextManager, aclosing
from typing import Any, Concatenate, ParamSpec, Self, TypeVar, overload

from turnkeep._api.conversation import Conversation
from turnkeep._api.session import Session, engine_of
from turnkeep._api.store import Store, open
from turnkeep._errors import InvalidInput, StoreUnavailable
from turnkeep._model.ids import expect_owner
from turnkeep._model.messages import Message
from turnkeep._model.parts import ToolCall
from turnkeep._model.size import TokenCounter
from turnkeep._model.usage import Usage
from turnkeep._operations import compact, follow, follow_live
from turnkeep._operations.list_sessions import SessionInfo
from turnkeep._providers.registry import Format
from turnkeep._render.request import Request
from turnkeep._threads import InOrder, StoreCalls, in_thread, own_thread, run_on
from turnkeep.events import Event

P = ParamSpec("P")
S = TypeVar("S")
T = TypeVar("T")
Chunk = TypeVar("Chunk")


def _threaded(
    method: Callable[Concatenate[S, P], T],
) -> Callable[Concatenate[object, P], Coroutine[object, object, T]]:
    """The twin of a sync method, with its signature and its docstring."""

    @functools.wraps(method)
    async def call(self: Any, /, *args: P.args, **kwargs: P.kwargs) -> T:
        result: T = await self._run(lambda: method(self._sync, *args, **kwargs))
        return result

    return call


class AsyncSession:
    """A `Session` for asyncio.

    It has every method and property of `Session`, with the same arguments, and you await them:
    `await session.add_user_message("Hi")`, `await session.messages`. There are three exceptions. `id` is a
    plain attribute, and `record` and `follow` return async generators for `async for`. It has no `len()`; use
    `(await session.info).length`.

    Calls run in worker threads, in the order that you await them. `compact` and `record` let later calls go
    ahead while they wait for a model. If you cancel a call, its change is either stored whole or not at all,
    and the object stays usable.

    You usually get one from `await store.session(id)` on an `AsyncStore`.

    Args:
        session: A `Session` to wrap. By default a new one is made in memory.
    """

    def __init__(self, session: Session | None = None) -> None:
        if session is not None and not isinstance(session, Session):
            raise InvalidInput("AsyncSession takes a Session or nothing; AsyncStore.session() takes an id")
        self._sync = Session() if session is None else session
        self._run = InOrder(StoreCalls())

    @property
    def id(self) -> str:
        """The session's id, which `Store.session` takes to open it again. It needs no `await`."""
        return self._sync.id

    @property
    def system_prompt(self) -> Awaitable[str | None]:
        """The text of the system prompt, or None if there is none. `configure` changes it."""
        return self._run(lambda: self._sync.system_prompt)

    @property
    def tools(self) -> Awaitable[list[dict[str, Any]]]:
        """Copies of the stored tool definitions, each in the shape that it was given in."""
        return self._run(lambda: self._sync.tools)

    @property
    def conversation(self) -> Awaitable[Conversation]:
        """A snapshot of the current branch, as an immutable `Conversation`."""
        return self._run(lambda: self._sync.conversation)

    @property
    def messages(self) -> Awaitable[Sequence[Message]]:
        """All the messages on the current branch, oldest first. See `Session.messages`."""
        return self._run(lambda: self._sync.messages)

    @property
    def last_assistant_text(self) -> Awaitable[str | None]:
        """The text of the latest reply that has any text, or None if no reply has."""
        return self._run(lambda: self._sync.last_assistant_text)

    @property
    def pending_tool_calls(self) -> Awaitable[list[ToolCall]]:
        """The tool calls that still need a result. See `Session.pending_tool_calls`."""
        return self._run(lambda: self._sync.pending_tool_calls)

    @property
    def usage(self) -> Awaitable[Usage]:
        """The tokens that the session has spent on every branch, including on summaries."""
        return self._run(lambda: self._sync.usage)

    @property
    def info(self) -> Awaitable[SessionInfo]:
        """The session's title, owner, metadata, times and length, as `Store.sessions` lists them."""
        return self._run(lambda: self._sync.info)

    @property
    def running(self) -> Awaitable[bool]:
        """Whether a run is in progress on this session, in any process."""
        return self._run(lambda: self._sync.running)

    def follow(self, after: str | None = None) -> AsyncGenerator[Event, None]:
        """Yields a run's events for `async for`, as `Session.follow` does. Waiting takes no thread."""
        return follow_live.follow_async(follow.follower(engine_of(self._sync), after), self._run)

    stop = _threaded(Session.stop)
    recent_messages = _threaded(Session.recent_messages)
    siblings = _threaded(Session.siblings)
    request = _threaded(Session.request)
    to_api_format = _threaded(Session.to_api_format)
    add_user_message = _threaded(Session.add_user_message)
    add_assistant_message = _threaded(Session.add_assistant_message)
    add_response = _threaded(Session.add_response)
    add_tool_result = _threaded(Session.add_tool_result)
    annotate = _threaded(Session.annotate)
    save = _threaded(Session.save)
    start_tool = _threaded(Session.start_tool)
    ask_approval = _threaded(Session.ask_approval)
    approve = _threaded(Session.approve)
    deny = _threaded(Session.deny)
    undo_last = _threaded(Session.undo_last)
    redo = _threaded(Session.redo)
    rewind = _threaded(Session.rewind)
    branches = _threaded(Session.branches)
    switch = _threaded(Session.switch)
    clear = _threaded(Session.clear)
    replace = _threaded(Session.replace)
    undo_compaction = _threaded(Session.undo_compaction)
    prune = _threaded(Session.prune)
    recover = _threaded(Session.recover)
    configure = _threaded(Session.configure)
    redact = _threaded(Session.redact)

    async def fork(self, id: str | None = None, *, at: str | Message | None = None) -> "AsyncSession":
        """Copies the current branch into a new session in the same store, as `Session.fork` does."""
        return _among(self._run.calls, await self._run(lambda: self._sync.fork(id, at=at)))

    @overload
    def record(
        self,
        stream: Mapping[str, object],
        format: Format | str | None = None,
        *,
        request: Request | None = None,
        metadata: Mapping[str, object] | None = None,
    ) -> AsyncGenerator[dict[str, Any], None]: ...
    @overload
    def record(
        self,
        stream: AsyncIterable[Chunk] | AbstractAsyncContextManager[AsyncIterable[Chunk]],
        format: Format | str | None = None,
        *,
        request: Request | None = None,
        metadata: Mapping[str, object] | None = None,
    ) -> AsyncGenerator[Chunk, None]: ...
    @overload
    def record(
        self,
        stream: Iterable[Chunk] | AbstractContextManager[Iterable[Chunk]],
        format: Format | str | None = None,
        *,
        request: Request | None = None,
        metadata: Mapping[str, object] | None = None,
    ) -> AsyncGenerator[Chunk, None]: ...
    def record(
        self,
        stream: Any,
        format: Format | str | None = None,
        *,
        request: Request | None = None,
        metadata: Mapping[str, object] | None = None,
    ) -> object:
        """Stores a streamed reply as `Session.record` does, and yields its events for `async for`.

        A sync stream is read in a thread of its own.
        """
        events: Any = self._sync.record(stream, format, request=request, metadata=metadata)
        return self._in_turn(events if hasattr(events, "__aiter__") else _from_thread(events))

    async def _in_turn(self, events: AsyncGenerator[T, None]) -> AsyncGenerator[T, None]:
        """The calls that came before it finish first. Later ones need not wait for a whole stream."""
        async with aclosing(events):
            await self._run(lambda: None)
            async for event in events:
                yield event

    async def compact(
        self,
        summarize: Callable[[str], object],
        *,
        keep_tokens: int,
        instructions: str | None = None,
        chunk_tokens: int | None = None,
        counter: TokenCounter | None = None,
    ) -> Message | None:
        """Replaces the older messages with a summary in what the model sees, as `Session.compact` does.

        It sees all that earlier calls added. Later calls go ahead while the summary is being written, and
        what they add stays in view. A sync `summarize` runs in a thread of its own.
        """
        steps = compact.compacting(
            engine_of(self._sync), summarize, keep_tokens, instructions, chunk_tokens, counter
        )
        step = await self._run(functools.partial(compact.advance, steps, None))
        while isinstance(step, str):
            with own_thread() as thread:
                summary = await run_on(thread, functools.partial(summarize, step))
            summary = await summary if inspect.isawaitable(summary) else summary
            step = await self._run(functools.partial(compact.advance, steps, summary))
        return step

    def __repr__(self) -> str:
        return f"<AsyncSession {self.id!r}>"


def _among(calls: StoreCalls, session: Session) -> AsyncSession:
    twin = AsyncSession(session)
    twin._run = InOrder(calls)
    return twin


async def _from_thread(events: Generator[Any, None, None]) -> AsyncGenerator[Any, None]:
    with own_thread() as thread:
        try:
            while (event := await run_on(thread, lambda: next(events, None))) is not None:
                yield event
        finally:
            await run_on(thread, events.close)


def sync_session_of(session: AsyncSession) -> Session:
    return session._sync


def in_turn(session: AsyncSession, call: Callable[[], T]) -> Awaitable[T]:
    """Makes a blocking call after the session's earlier ones."""
    return session._run(call)


class AsyncStore:
    """A `Store` for asyncio, which `open_async` returns.

    It has every method of `Store`, with the same arguments. You await all of them but `scoped`, and `session`
    gives an `AsyncSession`. Use the store in `async with`, or call `await store.close()` when you are done.
    """

    def __init__(self, _opener: Callable[[], Store]) -> None:
        if not callable(_opener):
            raise InvalidInput("an AsyncStore is made by turnkeep.open_async(target)")
        self._opener, self._run = _opener, StoreCalls()
        self._opened: Store | None = None
        self._opening, self._closed = threading.Lock(), False
        # If this store is scoped, the one that it is a view of.
        self._whole: AsyncStore | None = None

    @property
    def _sync(self) -> Store:
        """Opening may block, so only worker threads come here."""
        with self._opening:
            if self._closed and self._opened is None:
                raise StoreUnavailable("this store has been closed; open it again to use it")
            self._opened = self._opened or self._opener()
            return self._opened

    def __await__(self) -> Generator[object, None, Self]:
        return self.__aenter__().__await__()

    async def __aenter__(self) -> Self:
        await in_thread(lambda: self._sync)
        return self

    async def __aexit__(self, *error: object) -> None:
        await self.close()

    async def session(
        self,
        id: str | None = None,
        *,
        create: bool = True,
        system_prompt: str | None = None,
        tools: Sequence[object] | None = None,
        title: str | None = None,
        metadata: Mapping[str, object] | None = None,
        owner: str | None = None,
        max_rounds: int | None = None,
        parent: str | None = None,
    ) -> AsyncSession:
        """Opens a session or creates it, as `Store.session` does, and returns an `AsyncSession`."""
        settings: dict[str, Any] = {"system_prompt": system_prompt, "tools": tools, "title": title}
        settings |= {"metadata": metadata, "owner": owner, "max_rounds": max_rounds, "parent": parent}
        return _among(self._run, await self._run(lambda: self._sync.session(id, create=create, **settings)))

    def scoped(self, owner: str) -> "AsyncStore":
        """Returns a view of the store with only this owner's sessions. It needs no `await`."""
        expect_owner(owner)
        scoped = AsyncStore(lambda: self._sync.scoped(owner))
        scoped._whole, scoped._run = self._whole or self, self._run
        return scoped

    sessions = _threaded(Store.sessions)
    search = _threaded(Store.search)
    usage = _threaded(Store.usage)
    delete = _threaded(Store.delete)
    expire = _threaded(Store.expire)

    async def close(self) -> None:
        """Closes the store, as `Store.close` does."""
        await in_thread((self._whole or self)._close)

    def _close(self) -> None:
        """A store that never opened has nothing to close, and must not be opened for it."""
        with self._opening:
            self._closed = True
            if self._opened is not None:
                self._opened.close()


def sync_store_of(store: AsyncStore) -> Store:
    """It may block, so it is for worker threads."""
    return store._sync


def open_async(
    target: str | os.PathLike[str] | None = None, *, sync: bool = True, timeout: float = 30
) -> AsyncStore:
    """Opens a store for asyncio.

    It takes the same arguments as `open`. Nothing is opened until you await the store, enter it or first use
    it, so you can call this before an event loop is running.

    Examples:
        >>> import asyncio
        >>> async def main():
        ...     async with turnkeep.open_async("sqlite:///agent.db") as store:
        ...         session = await store.session("support-42")
        ...         await session.add_user_message("Where is order 17?")
        ...         return len(await session.messages)
        >>> asyncio.run(main())
        1
    """
    return AsyncStore(lambda: open(target, sync=sync, timeout=timeout))
