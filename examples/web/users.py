"""Who is asking, and the chats that are theirs.

The sign-in is a stand-in that takes anyone's word for their name. Put your own in `current_user`.
"""

from typing import Annotated
from urllib.parse import quote, unquote

from fastapi import APIRouter, Body, Depends, HTTPException, Request, Response

import turnkeep

router = APIRouter(prefix="/user")


async def current_user(request: Request) -> str:
    if not (name := request.cookies.get("user")):
        raise HTTPException(401, "Sign in first.")
    return unquote(name)


User = Annotated[str, Depends(current_user)]


async def own_store(request: Request, user: User) -> turnkeep.AsyncStore:
    """To this store, another user's chat does not exist. The routes use no other."""
    return request.state.store.scoped(user)


Chats = Annotated[turnkeep.AsyncStore, Depends(own_store)]


async def own_chat(chat_id: str, chats: Chats) -> turnkeep.AsyncSession:
    return await chats.session(chat_id, create=False)


Chat = Annotated[turnkeep.AsyncSession, Depends(own_chat)]


@router.get("")
async def who(request: Request) -> dict[str, str]:
    return {"name": unquote(request.cookies.get("user", ""))}


@router.put("", status_code=204)
async def sign_in(
    name: Annotated[str, Body(embed=True, min_length=1, max_length=40)], response: Response
) -> None:
    response.set_cookie("user", quote(name, safe=""), httponly=True, samesite="strict")


@router.delete("", status_code=204)
async def sign_out(response: Response) -> None:
    response.delete_cookie("user")
