"""The list of chats, pages of messages, and the versions of a message."""

from typing import Annotated, Any

from fastapi import APIRouter, Body, Response

import turnkeep
from turnkeep.integrations.ai_sdk import ui_messages

from .agent import PROMPT
from .users import Chat, Chats

PAGE = 20

router = APIRouter(prefix="/chats")


@router.get("")
async def list_chats(chats: Chats, after: str | None = None) -> dict[str, Any]:
    found = await chats.sessions(limit=PAGE, after=after)
    return {
        "chats": [info.to_dict() for info in found],
        "next": found[-1].cursor if found[PAGE - 1 :] else None,
    }


@router.put("/{chat_id}", status_code=204)
async def create_chat(
    chat_id: str, title: Annotated[str, Body(embed=True, max_length=200)], chats: Chats
) -> None:
    await chats.session(chat_id, title=title, system_prompt=PROMPT)


@router.delete("/{chat_id}", status_code=204)
async def delete_chat(chat: Chat, chats: Chats) -> None:
    await chat.stop()
    await chats.delete(chat.id, scrub=False)


@router.get("/{chat_id}/messages", response_model=None)
async def page(chat: Chat, before: str | None = None, seen: str | None = None) -> dict[str, Any] | Response:
    """An open page asks now and then, with the `state` that it has `seen`, to learn of other tabs."""
    info, running = await chat.info, await chat.running
    if (state := f"{info.cursor}.{running}") == seen:
        return Response(status_code=204)
    stored = await whole_answers(chat, before)
    messages = ui_messages(stored)
    for message in messages:
        versions = [one.id for one in await chat.siblings(message["id"]) if one.role == message["role"]]
        message["metadata"] = {"versions": versions}
    return {
        "messages": messages,
        "title": info.title,
        "hasOlder": bool(stored and await chat.recent_messages(1, before=stored[0])),
        "isUnfinished": bool(stored) and is_unfinished(stored[-1]),
        "running": running,
        "state": state,
    }


async def whole_answers(chat: turnkeep.AsyncSession, before: str | None) -> list[turnkeep.Message]:
    """An answer with tools is several stored messages, so a page goes back to the question."""
    stored = await chat.recent_messages(PAGE, before=before)
    while (
        stored and stored[0].role != "user" and (earlier := await chat.recent_messages(1, before=stored[0]))
    ):
        stored = earlier + stored
    return stored


def is_unfinished(last: turnkeep.Message) -> bool:
    statuses = {call.status for call in last.tool_calls}
    return (
        last.role == "user" or last.status == "cut" or bool(statuses and "awaiting_approval" not in statuses)
    )


@router.put("/{chat_id}/version", status_code=204)
async def switch_version(chat: Chat, id: Annotated[str, Body(embed=True)]) -> None:
    """Brings back a version of a message, and the latest of what followed it."""
    await chat.stop()
    holding = [branch for branch in await chat.branches() if any(one.id == id for one in branch.messages)]
    if holding:
        await chat.switch(holding[-1])
