"""A session of any origin, as a file for `opencode import`."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from msgspec.structs import replace

from turnkeep._model import codec
from turnkeep._model.header import Header
from turnkeep._model.messages import ABORTED, Message, is_from_user
from turnkeep._model.values import EMPTY, map_strings, thaw, well_formed
from turnkeep._providers import anthropic, bedrock, gemini
from turnkeep._transcripts.common.portable import Portable
from turnkeep._transcripts.common.steps import UNKNOWN
from turnkeep._transcripts.opencode import parts
from turnkeep._transcripts.opencode.layout import Names, Slot, lay_out, new_id, new_session_id
from turnkeep._transcripts.opencode.read import FORMAT, OURS, our_notes
from turnkeep._transcripts.transcript import StoredSession
from turnkeep._wire.fields import Json, object_at

# The release whose schema this follows.
VERSION = "1.19.5"

_AGENT = "build"
# The formats whose vendor is taken to have served a reply that names no one.
_VENDORS = {one.name: one.models for one in (anthropic.PROVIDER, bedrock.PROVIDER, gemini.PROVIDER)}
_TITLE_LENGTH = 60
# These tie a header to one session in one installation.
_HOME_ONLY = ("parentID", "share", "workspaceID", "slug")


class Record(NamedTuple):
    """A stored session. `first` is its oldest message on any branch."""

    id: str
    header: Header
    first: Message | None
    messages: Sequence[Message]
    # Whether `messages` end on those that the header's `revert` took back.
    reverted: bool = False


def record_of(session: StoredSession) -> Record:
    reverted = _with_reverted(session)
    return Record(
        session.id, session.header, session.first_message(), reverted or session.history, bool(reverted)
    )


def _with_reverted(session: StoredSession) -> list[Message]:
    """The branch that OpenCode's revert left, for as long as nothing has taken its place."""
    revert = object_at(session.header.opencode or EMPTY, "revert")
    for _, shared, messages in reversed(session.left_branches() if revert else []):
        # A revert to the middle of a message leaves a stub of it, under the same id.
        since = [message.id for message in session.history[shared:]]
        if messages[0].id == revert.get("messageID") and since in ([], [messages[0].id]):
            return [*session.history[:shared], *messages]
    return []


def names_of(record: Record) -> Names:
    """Sessions of one name in two stores differ in when they were made."""
    header, first = record.header, record.first
    # A folder that Ruby's Brute::MessageStore wrote has no time of creation.
    birth = header.created or (first and [first.info.time.created, first.text])
    derived = new_session_id(_created(record), record.id, birth)
    known = (header.opencode or EMPTY).get("id")
    if isinstance(known, str) and known.startswith("ses") and known in (record.id, derived):
        return Names(known, True)
    return Names(derived, False)


def _created(record: Record) -> int:
    return record.header.created // 1000 or (int(record.first.info.time.created) if record.first else 0)


def export(record: Record, portable: Portable, now: int) -> Json:
    """`now` is in milliseconds. No time in the file is later."""
    names = names_of(record)
    slots = lay_out(record.messages, names, now)
    messages = _messages(slots, names, portable, now)
    document = {"info": _session(record, names, slots, messages, now), "messages": messages}
    return dict(map_strings(document, well_formed))


def _messages(slots: list[Slot], names: Names, portable: Portable, now: int) -> list[Json]:
    renamed = {slot.message.id: slot.id for slot in slots}
    # What a message does not say of itself, it has in common with the one before.
    agent, asker = _AGENT, ""
    path: object = {"cwd": "", "root": ""}
    messages = []
    for slot, model in zip(slots, _models(slots), strict=True):
        message = slot.message
        data = codec.to_json(replace(message, parts=tuple(parts.projected(message, portable))))
        info: Json = parts.without_ours(data["info"]) | {"id": slot.id, "sessionID": names.session}
        time = info["time"] = parts.without_ours(info.get("time", {})) | {"created": slot.time}
        if message.role == "assistant":
            parent = message.info.parent_id or ""
            if message.info.origin.format == FORMAT and (parent in renamed or names.keeps(parent, "msg")):
                info["parentID"] = renamed.get(parent, parent)
            else:
                info["parentID"] = asker or slot.id
            role = "compaction" if message.info.summary else agent
            info = {"mode": role, "agent": role, "path": path, "cost": 0} | info | _ending(message)
            info |= _model_of(message) | {"tokens": parts.full_tokens(info.get("tokens"))}
            if "completed" in time or message.info.origin.format != FORMAT:
                time["completed"] = max(parts.past(time.get("completed", 0), now), slot.time)
            path = info["path"]
        else:
            info = {"agent": agent, "model": model} | info | {"role": "user"}
            agent, asker = info["agent"], slot.id
        messages.append({"info": info, "parts": _parts(data["parts"], slot, names, now)})
    return messages


def _model_of(reply: Message) -> Json:
    info = reply.info
    models = _VENDORS.get(info.origin.format)
    provider = models.vendor if models and (models.resells or not info.provider_id) else info.provider_id
    return {"providerID": provider or UNKNOWN, "modelID": info.model_id or UNKNOWN}


def _models(slots: list[Slot]) -> list[Json]:
    """For each message, the model that answered it, or else the last one that is known."""
    named = [slot.message if slot.message.model and not slot.message.info.summary else None for slot in slots]
    reply = next(filter(None, reversed(named)), None)
    models = []
    for message in reversed(named):
        reply = message or reply
        models.append(_model_of(reply) if reply else {"providerID": UNKNOWN, "modelID": UNKNOWN})
    return models[::-1]


def _ending(reply: Message) -> Json:
    if reply.info.origin.format == FORMAT:
        return {}
    # OpenCode skips a reply that has any other error.
    if reply.status != "complete":
        return {"error": thaw(ABORTED)}
    return {"finish": reply.info.finish or ("tool-calls" if reply.tool_calls else "stop")}


def _parts(found: list[Json], slot: Slot, names: Names, now: int) -> list[Json]:
    home = {"sessionID": names.session, "messageID": slot.id}
    completed = []
    for data, name in zip(found, names.of_parts(slot, [data.get("id", "") for data in found]), strict=True):
        part = parts.complete(data, slot.message.role == "assistant", slot.time, now)
        part.update(home, id=name)
        if part["type"] == "compaction":
            part.pop("tail_start_id", None)
            part |= {"tail_start_id": slot.tail.id} if slot.tail else {}
        elif part["type"] == "tool":
            for index, file in enumerate(part["state"].get("attachments", ())):
                if not (name == data.get("id") and names.keeps(file.get("id", ""), "prt")):
                    file["id"] = new_id("prt", slot.tick, name, index)
                file |= home | {"type": "file"}
        completed.append(part)
    return completed


def _session(record: Record, names: Names, slots: list[Slot], messages: list[Json], now: int) -> Json:
    header = record.header
    info = parts.without_ours(thaw(header.opencode or EMPTY))
    if not names.at_home:
        info = {key: value for key, value in info.items() if key not in _HOME_ONLY}
    if (revert := info.pop("revert", None)) and record.reverted:
        info["revert"] = _revert(revert, slots, messages)
    time = {key: value for key, value in object_at(info, "time").items() if type(value) in (int, float)}
    time = {"created": min([_created(record), *(slot.time for slot in slots[:1])]), "updated": 0} | time
    if not header.opencode or any(slot.message.info.origin.format != FORMAT for slot in slots):
        info |= _totals([one["info"] for one in messages if one["info"]["role"] == "assistant"])
    time["updated"] = max(time["created"], time["updated"], *(slot.time for slot in slots[-1:]))
    # OpenCode's schema wants these, though its import puts others in their place.
    info = {"projectID": "global", "directory": ""} | info
    if metadata := thaw(header.metadata) | _notes_to_keep(record, names):
        info["metadata"] = metadata
    slug = re.sub(r"[^a-z0-9]+", "-", record.id.lower()).strip("-") or "session"
    return (
        {"id": "", "slug": slug, "version": VERSION}
        | info
        | {"id": names.session, "title": _title(record)}
        | {"time": {key: parts.past(value, now) for key, value in time.items()}}
    )


def _revert(revert: Json, slots: list[Slot], messages: list[Json]) -> Json:
    at = next(at for at, slot in enumerate(slots) if slot.message.id == revert["messageID"])
    renamed = {
        old.id: new["id"] for old, new in zip(slots[at].message.parts, messages[at]["parts"], strict=False)
    }
    part = {"partID": renamed[revert["partID"]]} if revert.get("partID") in list(renamed) else {}
    return parts.without_ours(revert | {"messageID": slots[at].id, "partID": None}) | part


def _totals(replies: list[Json]) -> Json:
    counts = [reply["tokens"] for reply in replies]
    tokens = {key: sum(one[key] for one in counts) for key in ("input", "output", "reasoning")}
    cache = {key: sum(one["cache"][key] for one in counts) for key in ("read", "write")}
    return {"cost": sum(reply["cost"] for reply in replies), "tokens": tokens | {"cache": cache}}


def _notes_to_keep(record: Record, names: Names) -> Json:
    """What brings the session back whole, and back into itself, once OpenCode has continued it."""
    header = record.header
    notes = {"system_prompt": header.setup.system_prompt, "tools": thaw(header.setup.tools)}
    earlier = our_notes(header.opencode or EMPTY).get("session")
    notes["session"] = earlier if names.at_home else record.id
    notes = {key: value for key, value in notes.items() if value}
    return {OURS: notes} if notes else {}


def _title(record: Record) -> str:
    if record.header.title is not None:
        return record.header.title
    words = next((message.text.split() for message in record.messages if is_from_user(message)), [])
    return " ".join(words)[:_TITLE_LENGTH] or record.id
