"""Asking each format whether some JSON is its own. Each function gives None when none says so."""

import re
from typing import TypeAlias

from turnkeep._providers.registry import FOR_PLAIN_MESSAGES, PROVIDERS
from turnkeep._providers.tool_definitions import parse, take_tools
from turnkeep._transcripts.registry import TRANSCRIPTS
from turnkeep._transcripts.transcript import Document, Transcript
from turnkeep._wire.fields import Json, as_object, respell
from turnkeep._wire.provider import Provider

AnyFormat: TypeAlias = Provider | Transcript

_ITEM_KEYS = frozenset({"role", "content", "parts", "type", "info"})


def of_document(document: Document) -> AnyFormat | None:
    """By the whole, whatever its messages are."""
    for transcript in TRANSCRIPTS.values():
        if transcript.is_document(document):
            return transcript
    if not isinstance(document, dict):
        return None
    return next((one for one in PROVIDERS.values() if one.signs.is_body(document)), None)


def of_item(item: Json) -> AnyFormat | None:
    item = respell(item, _ITEM_KEYS)
    for transcript in TRANSCRIPTS.values():
        if transcript.is_item(item):
            return transcript
    for provider in PROVIDERS.values():
        if provider.signs.is_item(item):
            return provider
    if isinstance(content := item.get("content"), list | tuple | dict):
        for block in [content] if isinstance(content, dict) else content:
            if not isinstance(block, str) and (found := of_block(as_object(block, "a content block"))):
                return found
    return None


def of_block(block: Json) -> Provider | None:
    for provider in PROVIDERS.values():
        if provider.signs.is_block(block):
            return provider
    return None


def of_response(response: Json) -> Provider | None:
    for provider in PROVIDERS.values():
        if provider.signs.is_response(response):
            # Programs also save a model's name or its usage on a mere message, of any format.
            spoken = of_item(response | {"role": "assistant"}) if "content" in response else None
            return provider if spoken in (None, provider) else None
    return None


def of_event(event: Json) -> Provider | None:
    return next((one for one in PROVIDERS.values() if one.signs.is_event(event)), None)


def guess(body: Json) -> Provider:
    """For a history whose messages would do in several formats alike."""
    able = [one for one in PROVIDERS.values() if one.signs.plain_messages_for is not None]
    declared = {tool.format for one in take_tools(body.get("tools")) for tool in parse(one)}
    likely = (
        *(one for one in able if one.body.system_key in body),
        *(one for one in able if one.name in declared),
        *(one for one in able if re.match(one.signs.plain_messages_for or "", str(body.get("model")))),
    )
    return likely[0] if likely else FOR_PLAIN_MESSAGES
