"""A user's program. It must pass `mypy --strict`, with no `Any` coming out of Turnkeep."""

# mypy: disallow-any-expr

import asyncio
from collections.abc import AsyncIterator, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from pathlib import Path
from typing import Literal, assert_type

import anthropic
import openai
from anthropic.lib.streaming import MessageStreamManager
from anthropic.types import RawMessageStreamEvent
from openai.types.chat import ChatCompletionChunk

import turnkeep

FORMAT: turnkeep.Format = "anthropic"


@dataclass
class Piece:
    type: str


def pieces() -> Iterator[Piece]:
    yield Piece("message_start")


@contextmanager
def managed() -> Iterator[Iterator[Piece]]:
    yield pieces()


async def pieces_later() -> AsyncIterator[Piece]:
    yield Piece("message_start")


def describe(part: turnkeep.Part) -> str:
    if part.type == "text":
        return assert_type(part, turnkeep.TextPart).text
    if part.type == "tool":
        state: turnkeep.ToolState = assert_type(part, turnkeep.ToolPart).state
        return f"{part.tool}: {assert_type(state.status, turnkeep.ToolStatus)} {state.output}"
    match part.type:
        case "file":
            return part.mime
        case "result":
            return assert_type(part.result, turnkeep.Result).text
    return part.type


def model(**request: object) -> str:
    return "It is on the van."


def converse(store: turnkeep.Store, format: str) -> str:
    session = store.session("support-42", system_prompt="Be brief.", metadata={"plan": "free"})
    asked = session.add_user_message("Where is order 17?")
    assert_type(asked.role, turnkeep.Role)
    assert_type(asked.info.time.created, int | float)
    outcome = turnkeep.run(
        session, model, {"count": len}, format=FORMAT, max_rounds=3, model="claude-sonnet-4-6"
    )
    for call in outcome.pending:
        session.add_tool_result(call.id, call.name, 41)
    profile = replace(turnkeep.Profile.of("openai-chat", "qwen3.5"), prefill=True)
    for repair in session.request(format, profile=profile, max_tokens=1024).repairs:
        assert_type(repair.rule, str)
    assert_type(session.recover(RuntimeError()), Literal["retry", "compact"] | None)
    assert_type(session.compact(str.upper, keep_tokens=1000, counter=len), turnkeep.Message | None)
    assert_type(session.usage.cost, float | None)
    assert_type(session.info.updated, datetime)
    session.configure(title=None)
    session.save(session.conversation.with_user_message("Thanks."))
    assert_type(store.search("van")[0].snippet, str)
    assert_type(store.expire(timedelta(days=30)), list[str])
    return " ".join(describe(part) for message in session.messages for part in message.parts)


def stream(session: turnkeep.Session) -> None:
    for piece in session.record(pieces()):
        assert_type(piece, Piece)
    for piece in session.record(managed()):
        assert_type(piece, Piece)


def stream_from_sdks(
    session: turnkeep.Session,
    events: anthropic.Stream[RawMessageStreamEvent],
    chunks: openai.Stream[ChatCompletionChunk],
    manager: MessageStreamManager[None],
) -> None:
    for event in session.record(events):
        assert_type(event, RawMessageStreamEvent)
    for chunk in session.record(chunks):
        assert_type(chunk, ChatCompletionChunk)
    for helped in session.record(manager):
        if helped.type == "text":
            assert_type(helped.text, str)


async def stream_later(
    session: turnkeep.AsyncSession, chunks: openai.AsyncStream[ChatCompletionChunk]
) -> None:
    async for chunk in session.record(chunks):
        assert_type(chunk, ChatCompletionChunk)
    async for piece in session.record(pieces()):
        assert_type(piece, Piece)
    async for piece in turnkeep.Session().record(pieces_later()):
        assert_type(piece, Piece)


async def converse_later() -> str | None:
    async with turnkeep.open_async("memory:") as store:
        session = await store.session()
        assert_type(await session.add_user_message("Hello?", message_id="first"), turnkeep.Message)
        assert_type(await session.request("gemini", model="gemini-3-pro"), turnkeep.Request)
        assert_type(await session.request("gemini-interactions", store=False), turnkeep.Request)
        assert_type(await store.sessions(limit=5), list[turnkeep.SessionInfo])
        outcome = await turnkeep.run_async(session, model, format="gemini", needs_approval=["refund"])
        assert_type((await session.messages)[-1].status, Literal["complete", "streaming", "cut"])
        return outcome.text


def is_refund(call: turnkeep.ToolCall) -> bool:
    return call.name == "refund"


@turnkeep.tool(needs_approval=is_refund, timeout=5)
def refund(order: int, context: turnkeep.ToolContext[str]) -> str:
    """Refund an order."""
    return f"{assert_type(context.value, str)} has {order} back under {context.call.id}."


def serve(session: turnkeep.Session) -> str:
    cursor = assert_type(turnkeep.start(session, model, [refund], format=FORMAT, tool_context="ann"), str)
    for event in session.follow(after=cursor):
        if event.type == "text_delta":
            cursor = assert_type(event, turnkeep.events.TextDelta).cursor
        elif event.type == "approval_requested":
            session.approve(event.call.id, input={"order": 17}, by="ann")
    assert_type(session.running or session.stop(), bool)
    return cursor


async def serve_later(session: turnkeep.AsyncSession) -> None:
    async for event in turnkeep.stream_async(
        session, model, [refund], format=FORMAT, ephemeral="It is noon."
    ):
        assert_type(event, turnkeep.Event)
    async for event in session.follow(after=await turnkeep.start_async(session, model, format=FORMAT)):
        assert_type(event.cursor, str)


def load(path: Path) -> int:
    return turnkeep.read(path, "opencode").rounds


def mistakes(session: turnkeep.Session, later: turnkeep.AsyncSession, part: turnkeep.Part) -> None:
    """Strict mode fails on an `ignore` that is not needed, so a checker must catch each of these."""
    turnkeep.run(session, model, format=FORMAT, max_rounds="3")  # type: ignore[arg-type]
    turnkeep.start(session, model, format=FORMAT, lease_seconds="3")  # type: ignore[arg-type]
    refund(17)  # type: ignore[call-arg]
    asyncio.run(later.start_tool("call_1", again=True))  # type: ignore[call-arg]
    if part.type == "file":
        print(part.text)  # type: ignore[attr-defined, misc]


if __name__ == "__main__":
    with turnkeep.open("memory:") as opened:
        print(converse(opened, "gemini"))
    print(asyncio.run(converse_later()))
