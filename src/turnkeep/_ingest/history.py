"""Reading a whole history: a request body, a list of messages in any format, or another program's file."""

import functools
import itertools
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from turnkeep._errors import InvalidInput
from turnkeep._ingest import detect
from turnkeep._ingest.detect import AnyFormat
from turnkeep._ingest.reply import name_calls, read_reply
from turnkeep._ingest.request_keys import expect_one_history, prompt_in
from turnkeep._ingest.saved_items import ended_messages, read_saved
from turnkeep._model import codec
from turnkeep._model.arguments import describe, expect_name
from turnkeep._model.messages import Info, Message, with_binding
from turnkeep._model.parts import TextPart
from turnkeep._model.setup import Setup
from turnkeep._model.values import EMPTY, freeze
from turnkeep._providers.profiles import issuer_of
from turnkeep._providers.registry import FOR_PLAIN_MESSAGES, PROVIDERS
from turnkeep._providers.tool_definitions import setup_digest, take_tools
from turnkeep._transcripts.common.not_read import refuse_by_name
from turnkeep._transcripts.common.saved_tree import SavedTree
from turnkeep._transcripts.registry import TRANSCRIPTS
from turnkeep._transcripts.transcript import Contents, Document, SavedSession, Transcript
from turnkeep._wire.families import claude_thinking
from turnkeep._wire.fields import Json, at, respell, some_keys
from turnkeep._wire.provider import Provider
from turnkeep._wire.reader import Reader

_ROLE_KEYS = frozenset({"role", "content"})


class Source(NamedTuple):
    """A history as it was read, with the request or the saved session that held it."""

    messages: list[Message]
    setup: Setup
    format: AnyFormat
    model: str | None = None
    body: Json = EMPTY
    session: SavedSession | None = None
    tree: SavedTree | None = None
    problems: Sequence[str] = ()


def readable_formats() -> dict[str, AnyFormat]:
    return {**PROVIDERS, **TRANSCRIPTS}


def format_named(name: object) -> AnyFormat:
    formats = readable_formats()
    return formats[expect_name(name, formats)]


def read_history(source: object, given: AnyFormat | None = None) -> Source:
    document = _document(source)
    refuse_by_name(document if isinstance(document, dict) or not document else document[0])
    found = detect.of_document(document)
    if isinstance(given, Transcript) and not (given.is_listed or isinstance(found, Transcript)):
        found = given
    if isinstance(found, Transcript) and not found.is_listed:
        _expect_same(given, found)
        return _read_transcript(found, document)
    body = document if isinstance(document, dict) else {"messages": document}
    if isinstance(found, Transcript):
        body = found.as_request(body)
    elif found is not None:
        found = given if isinstance(given, Provider) and given.signs.could_be_body(body) else found
        body = found.signs.as_request(body)
    key, items = _history_in(body)
    found = found or _format_of_items(items, key, is_guess=given is None)
    _expect_same(given, found)
    format = given or found or detect.guess(body)
    if isinstance(format, Transcript) and not format.is_listed:
        return _read_transcript(format, items)
    return _read_body(format, body, key, items, is_request=isinstance(source, Mapping))


def _document(source: object) -> Document:
    if isinstance(source, Sequence) and not isinstance(source, str | bytes):
        return source
    if not isinstance(source, Mapping):
        raise InvalidInput(
            f"not a history: expected a request body or a list of messages, not {describe(source)}"
        )
    # A file of JSON Lines with one line holds a single message.
    if "role" in respell(document := dict(source), _ROLE_KEYS) or "parts" in document:
        return [source]
    if (
        not detect.holds_history(document)
        and (program := detect.transcript_of(document))
        and program.is_listed
    ):
        return [source]
    known = frozenset(key for provider in PROVIDERS.values() for key in _keys_of(provider))
    # Two formats spell one key differently, so what is right in any of them stays as it is.
    others = {key: value for key, value in document.items() if key not in known}
    return respell(others, known) | {key: value for key, value in document.items() if key in known}


def _keys_of(provider: Provider) -> frozenset[str]:
    return frozenset({*provider.body.taken, provider.body.system_key, *provider.body.other_keys})


def _history_in(body: Json) -> tuple[str, Sequence[Any]]:
    """A history may be under any format's key for it, as people save them."""
    keys = list(dict.fromkeys(provider.body.history_key for provider in PROVIDERS.values()))
    if (key := next((key for key in keys if body.get(key) is not None), None)) is None:
        expected = ", ".join(f'"{key}"' for key in keys[:-1]) + f' or "{keys[-1]}"'
        raise InvalidInput(f"not a history: expected {expected}, but the keys are: {some_keys(body)}")
    items = [body[key]] if key != "messages" and not isinstance(body[key], list | tuple) else body[key]
    if not isinstance(items, Sequence) or isinstance(items, str | bytes):
        raise InvalidInput(f'"{key}" must be a list of messages, not {describe(items)}')
    return key, items


def _format_of_items(items: Sequence[Any], key: str, is_guess: bool) -> AnyFormat | None:
    """The format of the first item that shows one."""
    for index, item in enumerate(items):
        if isinstance(item, str | Message) or _is_plain(item):
            continue
        with at(f"{key}[{index}]"):
            entry = detect.as_entry(item)
            whole = "role" not in entry or "stop_reason" in entry
            found: AnyFormat | None = detect.transcript_of(entry)
            found = found or (detect.of_response(entry) if whole else None) or detect.provider_of(entry)
        if is_guess and isinstance(found, Provider):
            _expect_known_item(found, items)
        if found is not None:
            return found
    return None


def _is_plain(item: object) -> bool:
    if type(item) is not dict or len(item) != 2 or type(item.get("content")) is not str:
        return False
    return item.get("role") in ("user", "assistant", "system")


def _expect_known_item(provider: Provider, items: Sequence[Any]) -> None:
    if all(isinstance(item, dict) and not provider.signs.is_known_item(item) for item in items):
        kind = str(respell(items[0], frozenset({"type"})).get("type"))[:40]
        raise InvalidInput(f'not a history: nothing in it has a "role", and no format has the type {kind!r}')


def _expect_same(given: AnyFormat | None, found: AnyFormat | None) -> None:
    if given is None or found is None or given is found:
        return
    # A library's list may have a provider's messages in it.
    if isinstance(given, Transcript) and given.is_listed and isinstance(found, Provider):
        return
    if not all(isinstance(one, Provider) and not one.signs.typed_blocks for one in (given, found)):
        raise InvalidInput(
            f"this history is in the {found.name} format, not in {given.name}; leave the format out"
        )


def _read_transcript(transcript: Transcript, document: Document) -> Source:
    return source_of(transcript, transcript.read(document))


def source_of(transcript: Transcript, contents: Contents) -> Source:
    messages, setup, session, tree, problems = contents
    return Source(messages, setup, transcript, session=session, tree=tree, problems=problems)


def _read_body(format: AnyFormat, body: Json, key: str, items: Sequence[Any], is_request: bool) -> Source:
    provider = format if isinstance(format, Provider) else FOR_PLAIN_MESSAGES
    body = respell(body, _keys_of(provider))
    if isinstance(format, Provider) or not format.is_in_state:
        expect_one_history(body, key, items)
    # The other formats' keys count too, as a history that has been handed on may still have them.
    layouts = [one.body for one in (provider, *PROVIDERS.values())]
    model = next((name for one in layouts if isinstance(name := body.get(one.model_key), str) and name), None)
    prompt, body = prompt_in(provider, body)
    reader = Reader(provider.body.modes(body))
    _read_items(reader, items, key, provider)
    messages = ended_messages(reader, "running", issuer_of(provider.name, model))
    if reader.has_unnamed_calls:
        messages = [name_calls(one, index) for index, one in enumerate(messages)]
    leading = next((index for index, one in enumerate(messages) if one.role != "system"), len(messages))
    tools = next(filter(None, (one.tools_in(body) for one in layouts)), None)
    setup = Setup((*prompt, *messages[:leading]), take_tools(tools))
    messages = messages[leading:]
    if provider.writer.signs_reasoning:
        head = setup_digest(setup) if is_request and (model or prompt) else ""
        messages = _bound(messages, items, key, head)
    return Source(messages, setup, format, model, body)


def _read_items(reader: Reader, items: Sequence[Any], key: str, provider: Provider) -> None:
    keeps_item, read_item, is_usual = (
        provider.signs.keeps_item,
        provider.read.item,
        detect.FOREIGN_KEYS.isdisjoint,
    )
    end = 0
    for index, item in enumerate(items):
        if index < end:
            continue
        reader.place = f"{key}[{index}]"
        try:
            if type(item) is dict and keeps_item(item) and is_usual(item):
                read_item(reader, item)
            elif isinstance(item, Message):
                reader.adopt(codec.checked(item))
            elif isinstance(item, str):
                reader.adopt(Message(Info(reader.place, "user"), (TextPart(freeze(item)),)))
            elif transcript := detect.transcript_of(entry := detect.as_entry(item)):
                end = read_saved(reader, transcript, entry, items, index + 1)
            else:
                _read_doubtful(reader, entry, entry is not item, provider)
        except InvalidInput as error:
            with at(reader.place):
                refuse_by_name(item)
                raise error from None


def _read_doubtful(reader: Reader, entry: Json, from_sdk: bool, usual: Provider) -> None:
    """Histories that went through several providers are often in several formats."""
    is_kept = usual.signs.keeps_item(entry)
    may_be_response = (len(entry) > 2 or "role" not in entry) and (from_sdk or not is_kept)
    if may_be_response and (provider := detect.of_response(entry)):
        return reader.adopt(read_reply(provider, entry, from_sdk, name=reader.place, status="running"))
    foreign = "content" in entry and usual.body.content_key != "content"
    found = usual if is_kept else detect.provider_of(entry) or (FOR_PLAIN_MESSAGES if foreign else usual)
    return found.read.item(reader, freeze(entry) if from_sdk else entry)


def _bound(messages: list[Message], items: Sequence[Any], key: str, head: str) -> list[Message]:
    """Binds signed reasoning to the turns that come before it in the source."""
    digest, digested = "", 0
    bound = []
    for message in messages:
        if (
            message.id.startswith(f"{key}[")
            and not message.info.origin.binding.prefix
            and claude_thinking.is_sealed(message)
        ):
            index = int(message.id[len(key) + 1 : -1])
            turns = [
                freeze(detect.as_entry(item))
                for item in items[digested:index]
                if not isinstance(item, Message | str)
            ]
            spoken = [respell(turn, _ROLE_KEYS) for turn in turns]
            if not digest:
                spoken = list(itertools.dropwhile(lambda turn: turn.get("role") == "system", spoken))
            digest, digested = claude_thinking.extend(digest, spoken), index
            message = with_binding(message, head=head, prefix=digest or "empty")
        bound.append(message)
    return bound


def adopted(messages: list[Message], setup: Setup) -> list[Message]:
    """Binds reasoning that came in a bare list to the system prompt and tools that it now has."""
    head = functools.cache(lambda: setup_digest(setup))
    return [
        with_binding(one, head=head())
        if (binding := one.info.origin.binding).prefix and not binding.head
        else one
        for one in messages
    ]
