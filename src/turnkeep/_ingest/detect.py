"""Asking each format whether some JSON is its own. Each function gives None when none says so."""

import re
from typing import TypeAlias

from turnkeep._errors import InvalidInput
from turnkeep._providers.registry import FOR_PLAIN_MESSAGES, PROVIDERS
from turnkeep._providers.tool_definitions import parse, take_tools
from turnkeep._transcripts.registry import TRANSCRIPTS
from turnkeep._transcripts.transcript import Document, Transcript
from turnkeep._wire.fields import Json, as_object, respell
from turnkeep._wire.provider import Provider

AnyFormat: TypeAlias = Provider | Transcript

_ITEM_KEYS = frozenset({"role", "content", "parts", "type", "info"})
_HISTORY_KEYS = frozenset(one.body.history_key for one in PROVIDERS.values())
_MARKS = frozenset(key for one in TRANSCRIPTS.values() for key in one.marks)
_BLOCK_TYPES = frozenset(kind for one in TRANSCRIPTS.values() for kind in one.block_types)

# An entry with one of these keys may be another program's, though it looks like a provider's.
FOREIGN_KEYS = _MARKS - _ITEM_KEYS


def of_document(document: Document) -> AnyFormat | None:
    """The format that a document's own keys show, whatever its messages are."""
    for transcript in TRANSCRIPTS.values():
        if transcript.is_document(document):
            return transcript
    if not isinstance(document, dict):
        return None
    return next((one for one in PROVIDERS.values() if one.signs.is_body(document)), None)


def holds_history(value: object) -> bool:
    """Whether it is the request or the record of one whole conversation, and no mere entry of one."""
    if not isinstance(value, dict) or not value.keys().isdisjoint(("role", "parts", "call_id")):
        return False
    body = respell(value, _HISTORY_KEYS)
    if any(isinstance(body.get(key), list | tuple) for key in _HISTORY_KEYS - {"input"}):
        return True
    # Calls and responses have an `input` too, and so do records that are no conversation.
    if isinstance(body.get("input"), list | tuple | str) and body.keys().isdisjoint(("type", "output")):
        return of_response(body) is None
    # A program that saves a line for each entry also claims a list of one such line, which is only an entry.
    return any(one.is_document(value) and not one.is_document([value]) for one in TRANSCRIPTS.values())


def of_item(item: Json) -> AnyFormat | None:
    return transcript_of(item) or provider_of(item)


def transcript_of(item: Json) -> Transcript | None:
    """Nearly all entries are a provider's, so no program is asked about one that has none of its marks."""
    item = respell(item, _ITEM_KEYS)
    if _MARKS.isdisjoint(item):
        if type(content := item.get("content")) is str or not isinstance(content, list | tuple):
            return None
        for block in content:
            if isinstance(block, dict) and type(kind := block.get("type")) is str and kind in _BLOCK_TYPES:
                break
        else:
            return None
    return next((one for one in TRANSCRIPTS.values() if one.is_item(item)), None)


def as_entry(value: object, what: str = "a message") -> Json:
    """An entry of a history as a dict, be it an object of an SDK or of another library."""
    if not isinstance(value, dict):
        for transcript in TRANSCRIPTS.values():
            if (item := transcript.as_item(value)) is not None:
                return item
    return as_object(value, what)


def provider_of(item: Json) -> Provider | None:
    item = respell(item, _ITEM_KEYS)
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
    if (program := transcript_of(event) if "role" not in event else None) and program.is_listed:
        raise InvalidInput(
            f"{program.title}'s streams cannot be recorded; pass the list of their pieces to add_response()"
        )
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
