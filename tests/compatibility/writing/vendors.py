"""Reasoning from Kimi, GLM, MiniMax and Grok. No profile knows them, so each model is its own issuer."""

from typing import NamedTuple

from tests import fakes
from tests.compatibility.writing.script import SETUP, scripted, stock, store_reply


class Turn(NamedTuple):
    format: str
    model: str
    # These are the keys that a Chat reply has its reasoning under.
    keys: tuple = ()
    streamed: bool = False
    # A server may call the model by another name than the request did.
    answers_as: str | None = None
    profile: str | None = None
    # Without a request, the issuer comes from the name in the response.
    requested: bool = True


_CHAT, _CONTENT, _ROUTED = "openai-chat", ("reasoning_content",), ("reasoning", "reasoning_details")
_TURNS = {
    "kimi": [
        Turn(_CHAT, "kimi-k2-thinking", _CONTENT),
        Turn(_CHAT, "moonshotai/kimi-k2.5", _ROUTED, streamed=True),
        Turn("anthropic", "kimi-k2-thinking", streamed=True),
        Turn("bedrock", "moonshot.kimi-k2-thinking"),
    ],
    "glm": [
        Turn(_CHAT, "glm-4.6", _CONTENT, streamed=True),
        Turn(_CHAT, "z-ai/glm-4.6", _ROUTED, requested=False),
        Turn(_CHAT, "zai-org/GLM-4.6", ("reasoning",), profile="vllm"),
        Turn("anthropic", "glm-4.6"),
    ],
    "minimax": [
        Turn(_CHAT, "MiniMax-M2", ("reasoning_details",)),
        Turn(_CHAT, "MiniMax-M2", _CONTENT, streamed=True, requested=False),
        Turn("anthropic", "MiniMax-M2"),
    ],
    "grok": [
        Turn(_CHAT, "grok-3-mini", _CONTENT),
        Turn(_CHAT, "x-ai/grok-4", _ROUTED),
        Turn("openai-responses", "grok-4", answers_as="grok-4-0709"),
        Turn("openai-responses", "grok-4", streamed=True),
    ],
}
ISSUERS = {
    name: list(dict.fromkeys((turn.format, turn.model, turn.profile) for turn in turns))
    for name, turns in _TURNS.items()
}


def vendors(store):
    for name, turns in _TURNS.items():
        session = store.session(name, **SETUP)
        session.add_user_message("Go through the shelves.")
        for number, turn in enumerate(turns, 1):
            if turn.requested:
                session.request(turn.format, model=turn.model, profile=turn.profile)
            store_reply(session, _reply(turn, number))
            session.add_tool_result(f"call_{number}", "stock", f"Shelf {number} is full.")


def _reply(turn, number):
    thought, calls = f"{turn.model} thinks of shelf {number}.", [stock(f"call_{number}")]
    item = scripted(turn.answers_as or turn.model, "", None if turn.keys else thought, calls)
    reply = (fakes.events if turn.streamed else fakes.reply)(turn.format, item)
    if turn.keys:
        details = [
            {"type": "reasoning.text", "text": thought, "format": "unknown", "index": 0},
            {"type": "reasoning.encrypted", "data": item.signature, "id": f"detail-{number}", "index": 1},
        ]
        holder = reply[0]["choices"][0]["delta"] if turn.streamed else reply["choices"][0]["message"]
        holder |= {key: details if key == "reasoning_details" else thought for key in turn.keys}
    return reply
