"""Send, resume and stop. Any worker can serve each of them, for any chat."""

from fastapi import APIRouter, Request
from fastapi.responses import StreamingResponse

from turnkeep.integrations.ai_sdk import HEADERS, accept, ui_stream

from .users import Chat, User

router = APIRouter(prefix="/chats/{chat_id}")


@router.post("/messages")
async def send(chat: Chat, user: User, request: Request) -> StreamingResponse:
    """The run is in the background, so it goes on if the client leaves."""
    shown = await accept(chat, request.stream())
    cursor = await request.state.agent.answer(chat, user)
    return StreamingResponse(ui_stream(chat.follow(after=cursor), shown), headers=HEADERS)


@router.get("/stream")
async def resume(chat: Chat) -> StreamingResponse:
    return StreamingResponse(ui_stream(chat.follow()), headers=HEADERS)


@router.post("/stop")
async def stop(chat: Chat) -> dict[str, bool]:
    return {"stopped": await chat.stop()}
