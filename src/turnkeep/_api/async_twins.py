"""The same store and session, with `await`. Each call runs the sync code in a worker thread."""

import functools
import inspect
import os
import threading
from collections.abc import AsyncGenerator, Awaitable, Callable, Coroutine, Generator, Mapping, Sequence
from typing import Any, Concatenate, ParamSpec, Self, TypeVar

from turnkeep._api.conversation import Conversation
from turnkeep._api.session import Session
from turnkeep._api.store import Store, open
from turnkeep._errors import InvalidInput
from turnkeep._model.messages import Message
from turnkeep._model.parts import ToolCall
from turnkeep._model.size import Counter
from turnkeep._model.usage import Usage
from turnkeep._operations import compact as shortening
from turnkeep._operations.configure import expect_owner
from turnkeep._operations.list_sessions import SessionInfo
from turnkeep._render.renderer import Request
from turnkeep._threads import InOrder, in_thread

P = ParamSpec("P")
S = TypeVar("S")
T = TypeVar("T")


def _threaded(
    method: Callable[Concatenate[S, P], T],
) -> Callable[Concatenate[Any, P], Coroutine[Any, Any, T]]:
    @functools.wraps(method)
    async def call(self: Any, /, *args: P.args, **kwargs: P.kwargs) -> T:
        result: T = await self._run(lambda: method(self._sync, *args, **kwargs))
        return result

    return call


class AsyncSession:
    """A `Session` whose methods and properties are awaited. `id` and `record` need no `await`.

    A cancelled call first settles, so its change is whole or absent and the handle stays usable.
    """

    def __init__(self, session: Session | None = None) -> None:
        if session is not None and not isinstance(session, Session):
            raise InvalidInput("AsyncSession takes a Session or nothing; AsyncStore.session() takes an id")
        self._sync = Session() if session is None else session
        self._run = InOrder()

    @property
    def id(self) -> str:
        return self._sync.id

    @property
    def conversation(self) -> Awaitable[Conversation]:
        return self._run(lambda: self._sync.conversation)

    @property
    def messages(self) -> Awaitable[Sequence[Message]]:
        return self._run(lambda: self._sync.messages)

    @property
    def last_assistant_text(self) -> Awaitable[str | None]:
        return self._run(lambda: self._sync.last_assistant_text)

    @property
    def pending_tool_calls(self) -> Awaitable[list[ToolCall]]:
        return self._run(lambda: self._sync.pending_tool_calls)

    @property
    def usage(self) -> Awaitable[Usage]:
        return self._run(lambda: self._sync.usage)

    @property
    def info(self) -> Awaitable[SessionInfo]:
        return self._run(lambda: self._sync.info)

    request = _threaded(Session.request)
    to_api_format = _threaded(Session.to_api_format)
    add_user_message = _threaded(Session.add_user_message)
    add_assistant_message = _threaded(Session.add_assistant_message)
    add_response = _threaded(Session.add_response)
    add_tool_result = _threaded(Session.add_tool_result)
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
        return AsyncSession(await self._run(lambda: self._sync.fork(id, at=at)))

    def record(
        self, stream: Any, format: str | None = None, *, request: Request | None = None
    ) -> AsyncGenerator[Any, None]:
        """As `Session.record`, for `async for`. A sync stream is read in a worker thread."""
        events: Any = self._sync.record(stream, format, request=request)
        return events if hasattr(events, "__aiter__") else _from_thread(events)

    async def compact(
        self,
        summarize: Callable[[str], Any],
        *,
        keep_tokens: int,
        instructions: str | None = None,
        chunk_tokens: int | None = None,
        counter: Counter | None = None,
    ) -> Message | None:
        """As `Session.compact`. A sync `summarize` runs in a worker thread."""
        steps = shortening.compacting(
            self._sync._engine, summarize, keep_tokens, instructions, chunk_tokens, counter
        )
        step = await in_thread(shortening.advance, steps, None)
        while isinstance(step, str):
            summary = await in_thread(summarize, step)
            summary = await summary if inspect.isawaitable(summary) else summary
            step = await in_thread(shortening.advance, steps, summary)
        return step

    def __repr__(self) -> str:
        return f"<AsyncSession {self.id!r}>"


async def _from_thread(events: Generator[Any, None, None]) -> AsyncGenerator[Any, None]:
    try:
        while (event := await in_thread(next, events, None)) is not None:
            yield event
    finally:
        await in_thread(events.close)


class AsyncStore:
    """What `turnkeep.open_async` returns: await it, or use it with `async with`."""

    def __init__(self, _opener: Callable[[], Store]) -> None:
        if not callable(_opener):
            raise InvalidInput("an AsyncStore is made by turnkeep.open_async(target)")
        self._opener, self._run = _opener, in_thread
        self._opened: Store | None = None
        self._opening = threading.Lock()
        # Of a scoped store: the one that it is a part of.
        self._whole: AsyncStore | None = None

    @property
    def _sync(self) -> Store:
        """Opening may block, so only worker threads come here."""
        with self._opening:
            self._opened = self._opened or self._opener()
            return self._opened

    def __await__(self) -> Generator[Any, None, Self]:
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
        tools: Sequence[Any] | None = None,
        title: str | None = None,
        metadata: Mapping[str, Any] | None = None,
        owner: str | None = None,
        max_rounds: int | None = None,
    ) -> AsyncSession:
        """As `Store.session`."""
        settings: dict[str, Any] = {"system_prompt": system_prompt, "tools": tools, "title": title}
        settings |= {"metadata": metadata, "owner": owner, "max_rounds": max_rounds}
        return AsyncSession(await in_thread(lambda: self._sync.session(id, create=create, **settings)))

    def scoped(self, owner: str) -> "AsyncStore":
        """As `Store.scoped`. It needs no `await`."""
        expect_owner(owner)
        scoped = AsyncStore(lambda: self._sync.scoped(owner))
        scoped._whole = self._whole or self
        return scoped

    sessions = _threaded(Store.sessions)
    search = _threaded(Store.search)
    delete = _threaded(Store.delete)
    expire = _threaded(Store.expire)

    async def close(self) -> None:
        await in_thread((self._whole or self)._close)

    def _close(self) -> None:
        """A store that never opened has nothing to close, and must not be opened for it."""
        with self._opening:
            if self._opened is not None:
                self._opened.close()


def open_async(target: str | os.PathLike[str] | None = None, *, sync: bool = True) -> AsyncStore:
    """As `turnkeep.open`, for asyncio."""
    return AsyncStore(lambda: open(target, sync=sync))
