"""A stand-in for a model, which needs no key. It goes by keywords, and streams as OpenAI's Chat API does."""

import asyncio
import json
import random
import re
import uuid
from collections.abc import AsyncIterator
from typing import Any

Json = dict[str, Any]

WORD_SECONDS = 0.04
OPENINGS = ("Happy to help.", "Of course.", "Thanks for getting in touch.", "Certainly.")
HELP = "I can **track** an order, **refund** one, or explain our **returns policy**. Try order 1042 or 1043."
POLICY = """You can return anything within **30 days** of its delivery, even if you have tried it out.

1. Tell me the order's number, and I will arrange the refund.
2. Pack the item in any sturdy box. It need not be the one that it came in.
3. Leave it at a parcel shop with the label from your confirmation. The postage is on us.

The money goes back to the card that you paid with, and most banks show it within three working days.

If something arrived **damaged**, keep it. Attach a photo here, and we will refund it at once.
Tents and sleeping bags also have a two-year warranty on their seams, zips and poles."""


async def reply(**request: Any) -> AsyncIterator[Json]:
    text, call = _decide(request["messages"])
    for word in re.findall(r"\s*\S+", text):
        await asyncio.sleep(WORD_SECONDS)
        yield chunk({"content": word})
    if call:
        function = {"name": call[0], "arguments": json.dumps(call[1])}
        yield chunk({"tool_calls": [{"index": 0, "id": f"call_{uuid.uuid4().hex}", "function": function}]})
    yield chunk({}, "tool_calls" if call else "stop")


def chunk(delta: Json, finish: str | None = None) -> Json:
    return {"model": "gpt-4.1", "choices": [{"index": 0, "delta": delta, "finish_reason": finish}]}


def _decide(messages: list[Json]) -> tuple[str, tuple[str, Json] | None]:
    """What to say, and the tool to call."""
    asked = max(at for at, one in enumerate(messages) if one["role"] == "user" and not _is_filler(one))
    blocks = messages[asked]["content"]
    words = (blocks if isinstance(blocks, str) else " ".join(one.get("text", "") for one in blocks)).lower()
    if results := [one["content"] for one in messages[asked:] if one["role"] == "tool"]:
        return _after(results[-1], "refund" in words)
    if number := re.search(r"\b\d{3,6}\b", words):
        return "Let me look that up.", ("find_order", {"number": int(number[0])})
    if not isinstance(blocks, str) and any(one["type"] == "image_url" for one in blocks):
        return "Thanks for the photo. Which order is it about?", None
    return f"{random.choice(OPENINGS)} {POLICY if re.search('policy|return', words) else HELP}", None


def _is_filler(message: Json) -> bool:
    """Turnkeep puts one after a reply that was cut, where a model wants the user to have spoken last."""
    return message["content"] == "Continue."


def _after(result: str, wants_refund: bool) -> tuple[str, tuple[str, Json] | None]:
    if result.startswith("[denied]"):
        return "No problem. I have not refunded anything.", None
    if result.startswith("[interrupted]"):
        return "I lost touch with our payment service, so I will not try again. Please check your card.", None
    if not result.startswith("{"):
        return f"{result.removeprefix('Error: ')} Is there anything else that I can do?", None
    order = json.loads(result)
    if wants_refund:
        return "I can refund that in full.", ("refund", {"number": order["number"], "euros": order["euros"]})
    return f"{random.choice(OPENINGS)} Your {order['item'].lower()} is **{order['status']}**.", None
