"""The agent: a prompt, the shop's tools and a model."""

from dataclasses import dataclass

import turnkeep

from .models import Model
from .shop import Shop, explain

PROMPT = """You are the support assistant of a small shop for camping gear. Be brief and friendly.
Look an order up before you say anything about it. Refund only what the customer asks for."""


@dataclass
class Agent:
    model: Model
    shop: Shop

    async def answer(self, chat: turnkeep.AsyncSession, user: str) -> str:
        """Starts a run, unless one is live, and returns the cursor to follow it from."""
        return await turnkeep.start_async(
            chat,
            self.model.ask,
            self.shop.tools,
            tool_context=user,
            on_tool_error=explain,
            context_window=100_000,
            **self.model.options,
        )
