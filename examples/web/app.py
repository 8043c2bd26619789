"""The application: its store, its routes, and what each worker does in the background."""

import asyncio
import contextlib
import gc
import logging
import os
from collections.abc import AsyncIterator
from pathlib import Path
from typing import Any

from fastapi import FastAPI, Request
from fastapi.responses import PlainTextResponse
from fastapi.staticfiles import StaticFiles

import turnkeep

from . import chat, history, users
from .agent import Agent
from .models import Model, model_for
from .shop import Shop

SWEEP_SECONDS, DRAIN_SECONDS = 2, 20
STATUSES = {turnkeep.InvalidInput: 400, turnkeep.NotFound: 404, turnkeep.Conflict: 409}

log = logging.getLogger(__name__)


def from_environment() -> FastAPI:
    model = model_for(os.environ["CHAT_PROVIDER"], os.environ["CHAT_MODEL"])
    return create_app(os.environ["CHAT_STORE"], model, Shop(Path(os.environ["CHAT_DATA"])))


def create_app(target: str, model: Model, shop: Shop) -> FastAPI:
    @contextlib.asynccontextmanager
    async def lifespan(app: FastAPI) -> AsyncIterator[dict[str, Any]]:
        async with turnkeep.open_async(target) as store:
            agent = Agent(model, shop)
            sweeper = asyncio.create_task(take_up_orphans(store, agent))
            # Or each full collection would go through FastAPI and the SDKs, while every stream waits.
            gc.freeze()
            gc.set_threshold(20_000)
            yield {"store": store, "agent": agent}
            sweeper.cancel()
            if runs := [task for task in asyncio.all_tasks() if task.get_name() == "turnkeep-run"]:
                await asyncio.wait(runs, timeout=DRAIN_SECONDS)

    app = FastAPI(title="Support chat", lifespan=lifespan)
    for routes in (chat, history, users):
        app.include_router(routes.router, prefix="/api")
    app.add_exception_handler(turnkeep.TurnkeepError, refuse)
    app.mount("/", StaticFiles(directory=Path(__file__).parent / "page" / "dist", html=True, check_dir=False))
    return app


async def take_up_orphans(store: turnkeep.AsyncStore, agent: Agent) -> None:
    """Every worker looks. If two find the same chat, its lease lets one of them run it."""
    while True:
        try:
            for info in await store.sessions(interrupted=True):
                await agent.answer(await store.session(info.id, create=False), info.owner or "")
        except turnkeep.TurnkeepError:
            log.exception("cannot take up the runs that have died")
        await asyncio.sleep(SWEEP_SECONDS)


async def refuse(request: Request, error: Exception) -> PlainTextResponse:
    """useChat shows the body as its error. Those of the store name its address, so they go to the log."""
    if (status := STATUSES.get(type(error))) is None:
        log.error("a request has failed", exc_info=error)
        return PlainTextResponse("The chat is not available just now.", 503)
    return PlainTextResponse(str(error), status)
