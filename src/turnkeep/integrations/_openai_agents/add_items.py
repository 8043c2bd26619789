"""Items into a session, as ordinary messages with each result inside its call."""

import functools
import itertools
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple, TypeAlias

from msgspec.structs import replace

from turnkeep._engine.change import Change
from turnkeep._errors import InvalidInput
from turnkeep._ingest.reply import name_calls
from turnkeep._model import calls
from turnkeep._model.arguments import describe
from turnkeep._model.messages import Info, Message, with_info, with_origin
from turnkeep._model.parts import ProviderPart, ReasoningPart, ResultPart, TextPart, ToolPart, Wire
from turnkeep._model.values import freeze
from turnkeep._model.view import model_view, newest_first, uncompacted
from turnkeep._providers.openai_responses.read import FORMAT, read_item
from turnkeep._providers.profiles import issuer_of
from turnkeep._wire.fields import Json
from turnkeep._wire.reader import Reader
from turnkeep.integrations._openai_agents.get_items import open_calls
from turnkeep.integrations._openai_agents.item_notes import NAME, Notes, notes_of, shape_of, with_notes

# The SDK gives this id to what did not come from the Responses API.
_MADE_UP_ID = "__fake_id__"

_OpenCalls: TypeAlias = Callable[[], dict[tuple[str, int], str]]


class Arrival(NamedTuple):
    """An item, and the message that it would be on its own."""

    item: Json
    message: Message


def copy_items(items: object) -> list[Json]:
    if not isinstance(items, list | tuple):
        raise InvalidInput(f"add_items takes a list of items, not {describe(items)}")
    copies = []
    for index, given in enumerate(items):
        try:
            if not isinstance(item := freeze(given), dict):
                raise InvalidInput(f"an item must be an object, not {describe(given)}")
        except InvalidInput as error:
            raise InvalidInput(f"items[{index}]: {error}") from None
        copies.append(item)
    return copies


def read_items(items: Sequence[Json]) -> list[Arrival]:
    return [Arrival(item, _read(item)) for item in items]


def _read(item: Json) -> Message:
    made_up, reader = item.get("id") == _MADE_UP_ID, Reader()
    sdks_own = ("provider_data", "id") if made_up else ("provider_data",)
    try:
        read_item(reader, {key: value for key, value in item.items() if key not in sdks_own})
    except InvalidInput:
        # A wrapper such as the SDK's EncryptedSession stores items that are no part of any API.
        return Message(Info("", "user"), (ProviderPart("item", Wire(NAME, "", freeze(item))),))
    (message,) = reader.messages()
    if made_up:
        # No Responses API issued such reasoning, so none would take it back.
        parts = [
            replace(part, wire=replace(part.wire, format=NAME))
            if type(part) is ReasoningPart and part.wire
            else part
            for part in message.parts
        ]
        message = replace(message, parts=tuple(parts))
    model = data.get("model") if isinstance(data := item.get("provider_data"), dict) else None
    if isinstance(model, str) and model and message.role == "assistant":
        message = with_origin(with_info(message, model_id=model), issuer=issuer_of(FORMAT, model))
    return message


def add_all(change: Change, arrivals: Sequence[Arrival]) -> None:
    # Listing reads the whole view, so it waits until it is needed. The SDK's own calls never need it.
    listed = functools.cache(lambda: open_calls(model_view(change.tree.history)))
    for item, message in arrivals:
        first = message.parts[0] if message.parts else None
        if type(first) is ResultPart and _answer(change, item, first, listed):
            continue
        message = name_calls(message, f"{change.last_number}")
        if _continues_reply(change, message):
            _extend(change, item, message)
        else:
            note = {"parts": len(message.parts), "shape": shape_of(item, message.parts)}
            change.append(with_notes(message, Notes([note])))


def _continues_reply(change: Change, message: Message) -> bool:
    """One reply is several items, and they need not come in one batch."""
    # An earlier message may lead to a branch that was left, which must stay as it was.
    if message.role != "assistant" or not change.head or change.head != change.last_number:
        return False
    last = change.get(change.head)
    notes = notes_of(last)
    if last.role != "assistant" or not notes.items or notes.results:
        return False
    if sum(note["parts"] for note in notes.items) != len(last.parts):
        return False
    if any(type(part) is ToolPart and part.answered for part in last.parts):
        return False
    only_text = all(type(part) is TextPart for part in (*last.parts[-1:], *message.parts))
    return bool(change.added) or not only_text


def _extend(change: Change, item: Json, message: Message) -> None:
    last = change.get(change.head)
    earlier = [part for part in last.parts if type(part) is ToolPart]
    parts = [
        change.stamped(part, last.id)
        for part in message.parts
        if not (type(part) is ToolPart and any(calls.is_copy(part, other) for other in earlier))
    ]
    notes = Notes([*notes_of(last).items, {"parts": len(parts), "shape": shape_of(item, parts)}])
    change.update(change.head, with_notes(replace(last, parts=(*last.parts, *parts)), notes))


def _answer(change: Change, item: Json, stray: ResultPart, listed: _OpenCalls) -> bool:
    """False if no call that `get_items` lists under this id is waiting for a result."""
    for call_id in _stored_ids(change, stray.call_id, listed):
        for number, index, back in _waiting(change, call_id):
            message = change.get(number)
            is_ours = index < sum(note["parts"] for note in notes_of(message).items)
            if stray.call_id == (call_id if is_ours else listed().get((message.id, index))):
                _put_result(change, number, index, item, stray, back)
                return True
    return False


def _stored_ids(change: Change, call_id: str, listed: _OpenCalls) -> Iterator[str]:
    """A call that the SDK did not add is listed under another id if its own is repeated or unfit."""
    yield call_id
    if not any(change.tree.with_call(call_id)):
        for (message_id, index), name in listed().items():
            if name == call_id:
                yield calls.call_at(change.get(change.tree.number_of(message_id)), index).call_id


def _waiting(change: Change, call_id: str) -> Iterator[tuple[int, int, int]]:
    """For each open call with this id, latest message first: its message's number, its index, and `back`.

    `back` is how many later calls have the same id.
    """
    # The last stored reply may have gained the call in this very change.
    recent = list(filter(change.is_current, itertools.islice(change.tree.history.numbers_back(), 1)))
    others = (number for number in _in_view(change, call_id) if number not in recent)
    back = 0
    for number in itertools.chain(reversed(change.added), recent, others):
        found = [
            (index, part)
            for index, part in enumerate(change.get(number).parts)
            if type(part) is ToolPart and part.call_id == call_id
        ]
        back += len(found)
        yield from (
            (number, index, back - at) for at, (index, part) in enumerate(found, 1) if not part.answered
        )


def _in_view(change: Change, call_id: str) -> Iterator[int]:
    """Stored messages with such a call, latest first. A result put under a summary would not come back."""
    history = change.tree.history
    shown = {message.id for message in uncompacted(history)} if history.has_summary else None
    for number in change.tree.with_call(call_id):
        if change.is_current(number) and (shown is None or change.get(number).id in shown):
            yield number


def _put_result(change: Change, number: int, index: int, item: Json, stray: ResultPart, back: int) -> None:
    def answer(message: Message, at: int) -> Message:
        # The call gets no start or end time, as the SDK reports it only once it has run.
        return calls.answer(message, at, stray.result)

    call = calls.call_at(change.edit_call(number, index, answer), index)
    note = {"call": call.call_id, "back": back, "shape": shape_of(item, [calls.result_of(call.state)])}
    # The last message that is seen need not be the last that was stored.
    seen = (change.tree.number_of(one.id) for one in newest_first(change.tree.history) if one.place)
    host = change.head if change.added else next(seen)
    notes = notes_of(change.get(host))
    change.update(host, with_notes(change.get(host), notes._replace(results=[*notes.results, note])))
