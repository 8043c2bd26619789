"""Chunks as server-sent lines, from events that are sync or async."""

import asyncio
from collections.abc import AsyncGenerator, AsyncIterator, Generator, Iterable, Iterator

from turnkeep._errors import InvalidInput
from turnkeep._log import logger
from turnkeep._model.arguments import describe
from turnkeep._model.values import to_text
from turnkeep._wire.fields import Json
from turnkeep.events import Event
from turnkeep.integrations._ai_sdk.chunks import Chunker

_DONE, _KEEP_ALIVE = "data: [DONE]\n\n", ": keep-alive\n\n"
# Proxies close a connection that has been silent for a minute, and some for half of one.
KEEP_ALIVE_SECONDS = 15.0


def lines(events: Iterator[Event], chunker: Chunker) -> Generator[str, None, None]:
    try:
        while True:
            try:
                event = next(events)
            except StopIteration:
                break
            except Exception as error:
                yield from _failure(error, chunker)
                break
            yield from _lines_of(event, chunker)
    finally:
        if hasattr(events, "close"):
            events.close()
    yield _DONE


async def lines_async(events: AsyncIterator[Event], chunker: Chunker) -> AsyncGenerator[str, None]:
    coming: asyncio.Future[Event] | None = None
    try:
        while True:
            coming = asyncio.ensure_future(anext(events))
            while not (await asyncio.wait([coming], timeout=KEEP_ALIVE_SECONDS))[0]:
                yield _KEEP_ALIVE
            try:
                event = coming.result()
            except StopAsyncIteration:
                break
            except Exception as error:
                for line in _failure(error, chunker):
                    yield line
                break
            for line in _lines_of(event, chunker):
                yield line
    finally:
        if coming is not None and coming.cancel():
            await asyncio.wait([coming])
        if hasattr(events, "aclose"):
            await events.aclose()
    yield _DONE


def _lines_of(event: Event, chunker: Chunker) -> Iterator[str]:
    if not isinstance(event, Event):
        raise InvalidInput(f"ui_stream() takes the events of stream() or follow(), not {describe(event)}")
    return _framed(chunker.of(event))


def _failure(error: Exception, chunker: Chunker) -> Iterator[str]:
    """The response has begun, so to raise would only cut the connection."""
    logger().error("the events of a UI message stream have failed", exc_info=error)
    return _framed(chunker.fail())


def _framed(chunks: Iterable[Json]) -> Iterator[str]:
    return (f"data: {to_text(chunk)}\n\n" for chunk in chunks)
