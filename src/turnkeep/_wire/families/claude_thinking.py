"""Digests of what Claude's reasoning is bound to (A15).

They overlook what Anthropic does not count as an edit: cache marks, tool order, key order, a string
in place of one text block, whitespace at the edges, and blank text.
"""

import hashlib
import json
from collections.abc import Iterable
from typing import Any

from turnkeep._model.messages import Message
from turnkeep._model.parts import ReasoningPart, TextPart
from turnkeep._model.setup import Setup
from turnkeep._model.values import EMPTY, freeze
from turnkeep._wire.fields import Json


def seal_of(part: ReasoningPart, format: str) -> Json:
    """The `signature` or `redactedData` that a format's issuer put on reasoning."""
    seal = (part.metadata or EMPTY).get(format)
    return seal if isinstance(seal, dict) and (seal.get("signature") or seal.get("redactedData")) else EMPTY


def is_sealed(message: Message) -> bool:
    format = message.info.origin.format
    return any(type(part) is ReasoningPart and seal_of(part, format) for part in message.parts)


def head_digest(setup: Setup, tools: list[Json]) -> str:
    """`tools` are in Anthropic's shape, as that is how Claude gets them through any host."""
    texts = [
        part.text.strip() for message in setup.system for part in message.parts if type(part) is TextPart
    ]
    declared = [{key: value for key, value in one.items() if key != "cache_control"} for one in tools]
    return _digest(
        "", [[text for text in texts if text], sorted(declared, key=lambda one: str(one.get("name")))]
    )


def extend(digest: str, turns: Iterable[Json]) -> str:
    """Chains block by block, so that merging neighbours of one role changes nothing."""
    for turn in turns:
        for block in _blocks(turn.get("content")):
            digest = _digest(digest, [str(turn.get("role")).lower(), block])
    return digest


def _blocks(content: Any) -> list[Any]:
    blocks = []
    for block in [{"text": content}] if isinstance(content, str) else content or ():
        block = block if type(block) is dict else freeze(block)
        if not isinstance(block, dict):
            block = {"text": block}
        if isinstance(block.get("text"), str):
            blocks += [block["text"].strip()] if block["text"].strip() else []
        elif "cachePoint" not in block:
            kept = {key: value for key, value in block.items() if value and key != "cache_control"}
            if block.get("type") == "tool_result":
                kept["content"] = _blocks(block.get("content"))
            blocks.append(kept)
    return blocks


def _digest(earlier: str, value: object) -> str:
    data = json.dumps(freeze(value), sort_keys=True)
    return hashlib.blake2b((earlier + data).encode(), digest_size=10).hexdigest()
