"""The ids, order and times of an export.

OpenCode keeps all sessions in one table and drops a clashing id in silence. It ignores the order of a
file, sorting messages by time and then id, and parts by id. A message dated in the future sends it into
an endless loop of requests.
"""

import hashlib
import itertools
import re
import string
from collections.abc import Sequence
from dataclasses import dataclass

from turnkeep._model.messages import Info, Message, Times, compaction_of
from turnkeep._model.parts import TextPart
from turnkeep._model.values import dumps
from turnkeep._model.view import REQUEST_LABEL
from turnkeep._transcripts.opencode.read import FORMAT
from turnkeep._wire import stand_in_text

_NATIVE = re.compile(r"(msg|prt)_[0-9a-f]{12}[0-9A-Za-z]{14}")
_ALPHABET = string.digits + string.ascii_letters
# OpenCode's ids begin with the low 48 bits of a clock that has this many ticks to the millisecond.
_TICKS, _CLOCK = 4096, 1 << 48
_MOST_PARTS = 1 << 20
_DIGEST = 14


def new_id(prefix: str, tick: int, *key: object) -> str:
    """An id in OpenCode's own shape, with a digest of `key` where it has a random part."""
    digest = hashlib.blake2b(dumps([prefix, *key]), digest_size=_DIGEST).digest()
    return f"{prefix}_{tick % _CLOCK:012x}{''.join(_ALPHABET[byte % len(_ALPHABET)] for byte in digest)}"


def new_session_id(created: int, *key: object) -> str:
    return new_id("ses", ~(created * _TICKS), *key)


@dataclass(slots=True)
class Slot:
    """A message's place in the export. One that is `added` is not in the record."""

    message: Message
    id: str
    tick: int
    time: int
    added: bool = False
    # Of a compaction's marker: where its tail begins.
    tail: "Slot | None" = None


@dataclass(frozen=True, slots=True)
class Names:
    """Hands out the ids of one session. Only the session that OpenCode knows `at_home` keeps OpenCode's."""

    session: str
    at_home: bool

    def keeps(self, name: str, prefix: str) -> bool:
        """An id that was made up by hand may be another session's too, unless it holds this one's."""
        unique = _NATIVE.fullmatch(name) or name.startswith(f"{prefix}{self.session[3:]}_")
        return self.at_home and name.startswith(prefix) and bool(unique)

    def owns(self, message: Message) -> bool:
        """A fork also holds messages that OpenCode knows, but as another session's."""
        origin = message.info.origin
        return (
            self.at_home and origin.format == FORMAT and origin.spelling.keys.get("sessionID") == self.session
        )

    def of_message(self, message: Message, tick: int) -> str:
        if self.owns(message) and self.keeps(message.id, "msg"):
            return message.id
        return new_id("msg", tick, self.session, message.id)

    def of_parts(self, slot: Slot, stored: Sequence[str]) -> list[str]:
        in_order = all(one < other for one, other in itertools.pairwise(stored))
        if slot.id == slot.message.id and in_order and all(self.keeps(name, "prt") for name in stored):
            return list(stored)
        first = min(slot.tick % _CLOCK, _CLOCK - _MOST_PARTS)
        return [new_id("prt", first + index, slot.id, index) for index in range(len(stored))]


def lay_out(messages: Sequence[Message], names: Names, now: int) -> list[Slot]:
    """Orders the messages so that OpenCode derives from them the view that Turnkeep does."""
    slots = _in_order_seen(_without_open_markers(_slots(messages, names), names))
    _spell_out_compaction(slots, names)
    if slots and slots[0].message.role == "assistant" and not _is_opencodes(slots[0]):
        slots.insert(0, _added(stand_in_text.OPENING, slots[0], -1, names))
    for earlier, later in itertools.pairwise(slots):
        later.time = max(later.time, earlier.time + (later.id < earlier.id))
    if slots:
        slots[-1].time = min(slots[-1].time, now - (slots[-1].time >= now))
    for later, earlier in itertools.pairwise(reversed(slots)):
        earlier.time = min(earlier.time, later.time - (later.id < earlier.id))
    return slots


def trace(exported: Sequence[str], stored: set[str], names: Names) -> dict[str, str | None]:
    """The stored id that each exported one was made from, on whatever branch. None if it was `added`."""
    keys: dict[tuple[object, ...], str | None] = {(name,): name for name in stored}
    keys |= {(name, side): None for name in exported for side in (-1, 1)}
    made = {new_id("msg", 0, names.session, *key)[-_DIGEST:]: name for key, name in keys.items()}
    return {name: made[name[-_DIGEST:]] for name in set(exported) - stored if name[-_DIGEST:] in made}


def _is_opencodes(slot: Slot) -> bool:
    return slot.message.info.origin.format == FORMAT


def _slots(messages: Sequence[Message], names: Names) -> list[Slot]:
    """An id depends only on what came before, so a later export of the session repeats it."""
    slots: list[Slot] = []
    by_id: dict[str, Slot] = {}
    tick = 0
    for message in messages:
        time = max(int(message.info.time.created), 1)
        # The ticks in between are for added messages.
        tick = max(time * _TICKS, tick) + 4
        repeated = message.id in by_id
        name = new_id("msg", tick, names.session, len(slots)) if repeated else names.of_message(message, tick)
        slot = Slot(message, name, tick, time)
        by_id[message.id] = slot
        if (marker := compaction_of(message)) and marker.tail_start_id is not None:
            slot.tail = by_id.get(marker.tail_start_id, slots[0] if slots else slot)
        slots.append(slot)
    return slots


def _without_open_markers(slots: list[Slot], names: Names) -> list[Slot]:
    """OpenCode takes a marker with no summary as an order to compact, and then ignores the next prompt."""
    return [
        slot
        for slot, following in itertools.zip_longest(slots, slots[1:])
        if compaction_of(slot.message) is None
        or (following is not None and following.message.info.summary)
        or names.owns(slot.message)
    ]


def _in_order_seen(slots: list[Slot]) -> list[Slot]:
    """A reply goes back past the messages that arrived while it was being written, even into a tail."""
    markers = [slot for slot in slots if slot.tail is not None]
    ordered: list[Slot] = []
    for slot in slots:
        at, unseen = len(ordered), slot.message.info.origin.request.unseen
        if unseen and _ends_on_tail_of(ordered, unseen):
            at -= 2
        while at and ordered[at - 1].message.id in unseen and all(one.tail is not slot for one in markers):
            at -= 1
            for marker in markers:
                if marker.tail is ordered[at]:
                    marker.tail = slot
        ordered.insert(at, slot)
    return ordered


def _ends_on_tail_of(slots: list[Slot], ids: Sequence[str]) -> bool:
    """Whether the last two are a compaction, and its tail ends on one of these messages."""
    if len(slots) < 3 or not slots[-1].message.info.summary:
        return False
    return slots[-2].tail is not None and slots[-3].message.id in ids


def _spell_out_compaction(slots: list[Slot], names: Names) -> None:
    """OpenCode sends all that stands in a tail, and has no note of the request that the tail answers."""
    end = next((at for at in reversed(range(len(slots))) if compaction_of(slots[at].message)), None)
    if end is None or _is_opencodes(marker := slots[end]):
        return
    start = next((at for at in range(end) if slots[at] is marker.tail), end)
    kept: list[Slot] = []
    superseded: list[Slot] = []
    for slot in slots[start:end]:
        is_old = slot.message.info.summary or compaction_of(slot.message)
        (superseded if is_old else kept).append(slot)
        slot.tail = None
    compaction = compaction_of(marker.message)
    if compaction is not None and compaction.notes is not None:
        text = REQUEST_LABEL + compaction.notes.request
        if kept:
            kept.insert(0, _added(text, kept[0], -1, names))
        else:
            slots.insert(end + 2, _added(text, slots[min(end + 1, len(slots) - 1)], 1, names))
    marker.tail = kept[0] if kept else None
    slots[start:end] = superseded + kept


def _added(text: str, beside: Slot, side: int, names: Names) -> Slot:
    # An id of OpenCode's own may sort either way, so only the time can put this one before it.
    tick, time = beside.tick + side, beside.time + min(side, 0)
    name = new_id("msg", tick, names.session, beside.id, side)
    message = Message(Info("", "user", time=Times(time)), (TextPart(text, synthetic=True),))
    return Slot(message, name, tick, time, added=True)
