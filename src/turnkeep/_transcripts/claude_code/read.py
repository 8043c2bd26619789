"""A Claude Code session file, into the model."""

import glob
import re
from collections.abc import Iterable, Iterator

from msgspec.structs import replace

from turnkeep._errors import InvalidInput
from turnkeep._model.messages import ABORTED, failure
from turnkeep._model.parts import Part, TextPart
from turnkeep._model.setup import Setup, system_messages
from turnkeep._providers.anthropic import read as anthropic
from turnkeep._transcripts.claude_code import injected
from turnkeep._transcripts.common.log_file import LogFile, LogInMemory, Record
from turnkeep._transcripts.common.saved_content import as_synthetic
from turnkeep._transcripts.common.tree_reader import FOR_PEOPLE, Node, TreeReader
from turnkeep._transcripts.transcript import Contents
from turnkeep._wire.fields import Json, as_blocks, as_list, as_object, object_at, some_keys, text_at

FORMAT = "claude-code"
# The model of a reply that Claude Code wrote itself.
NO_MODEL = "<synthetic>"

_PLAIN_ID = re.compile(r"[\w-]{1,100}", re.ASCII)
# How many records one may stand ahead of its parent.
_AHEAD = 64


def read_file(file: LogFile) -> Contents:
    session = _Session()
    session.go_through(_parents_first(file.records(session.problems), session), session.read)
    return session.whole(file)


def _parents_first(records: Iterable[Record], session: "_Session") -> Iterator[Record]:
    """Results that come in side by side are now and then written before what they follow."""
    waiting: list[Record] = []

    def is_ready(record: Json) -> bool:
        return not isinstance(parent := record.get("parentUuid"), str) or parent in session.by_uuid

    def released(before: float) -> Iterator[Record]:
        while waiting:
            ready = next((index for index, one in enumerate(waiting) if is_ready(one[1])), None)
            if ready is None and waiting[0][0] >= before:
                return
            yield waiting.pop(ready or 0)

    for one in records:
        if not waiting and is_ready(one[1]):
            yield one
        else:
            # A record without a uuid waits too, so that it keeps its place in the order.
            waiting.append(one)
            if "uuid" in one[1]:
                yield from released(one[0] - _AHEAD)
    yield from released(float("inf"))


class _Session(TreeReader):
    def __init__(self) -> None:
        super().__init__(FORMAT)
        # Records that hold no message are links in the chain too, and stand for the message before them.
        self.by_uuid: dict[str, Node | None] = {}
        # After a compaction, the end of what it kept stands for its summary.
        self._relinked: dict[str, Node] = {}
        # The last record, if it only repeated an earlier one, and the message that the session ends on.
        self._repeated = ""
        self._tip: Node | None = None
        # The latest reply, and what its records have said so far of how it ended.
        self._unended: tuple[Node, Json] | None = None
        self._summary: Node | None = None
        self._first: Json | None = None
        self._id, self._prompt = "", ""
        self._titles: dict[str, str] = {}
        self._summaries: list[Json] = []
        self._agents: list[str] = []
        # The first version wrote a subagent's records among the others. Each list is under all its uuids.
        self._sidechains: dict[str, list[Record]] = {}

    def read(self, record: Json) -> None:
        kind = text_at(record, "type")
        has_message = ("message" in record or "attachment" in record) and not kind.startswith("api-")
        if not (uuid := text_at(record, "uuid")) and kind not in ("user", "assistant") and not has_message:
            return self._read_note_on_session(kind, record)
        # A resumed session may repeat records.
        if uuid in self.by_uuid:
            self._repeated = uuid
            return None
        self._first = first = self._first or record
        if record.get("isSidechain") is True and not first.get("isSidechain"):
            return self._set_aside(uuid, record)
        self._id = text_at(record, "sessionId") or self._id
        self.name = uuid or f"record-{self.count}"
        self.set_time(record.get("timestamp"))
        self._find_parent(record)
        self._repeated, said = "", self.last_said
        if kind == "assistant":
            self._read_reply(record)
        elif kind == "user":
            self._read_user(record)
        elif kind == "attachment":
            self._read_attachment(record)
        elif kind == "system":
            self._read_system(record)
        elif kind != "progress" and any(map(record.get, ("message", "content", "attachment"))):
            self.keep(record)
        self.by_uuid[self.name] = self.head
        if kind in ("user", "assistant") or self.last_said != said:
            self._tip = self.head
        return None

    def _find_parent(self, record: Json) -> None:
        parent = text_at(record, "parentUuid")
        if parent in self.by_uuid:
            # After old records have been repeated, it goes on from where it was.
            if parent != self._repeated:
                self.follow(self._relinked.get(parent) or self.by_uuid[parent])
        elif parent:
            self.follow_missing(parent)
        elif record.get("subtype") == "compact_boundary":
            # It often names a record that was never written.
            self.follow(self.by_uuid.get(text_at(record, "logicalParentUuid"), self.head))
        elif "parentUuid" in record:
            self.head = None

    def _read_note_on_session(self, kind: str, record: Json) -> None:
        if kind in ("custom-title", "ai-title"):
            self._titles[kind] = text_at(record, "customTitle") or text_at(record, "aiTitle")
        elif kind == "summary":
            self._summaries.append(record)
        elif kind == "last-prompt" and record.get("explicit"):
            # A rewind that nothing has followed yet.
            leaf = text_at(record, "leafUuid")
            self.head = self._tip = self.by_uuid.get(leaf, self.head) if leaf else None
        self._id = self._id or text_at(record, "sessionId")

    def _set_aside(self, uuid: str, record: Json) -> None:
        chain = self._sidechains[uuid] = self._sidechains.get(text_at(record, "parentUuid"), [])
        chain.append((int(self.place.removeprefix("line ")), record))
        self.by_uuid[uuid] = self.head

    def _read_reply(self, record: Json) -> None:
        """One reply is split over several records, each with the usage so far."""
        message = _message_in(record)
        blocks, name = as_blocks(message["content"]), text_at(message, "id")
        is_own = message.get("model") == NO_MODEL or record.get("isApiErrorMessage")
        if is_own and all(block.get("type") == "text" for block in blocks):
            return self._read_own_reply(record, blocks)
        self.reply = reply = self._continued(name) or self.begin_reply(anthropic.FORMAT)
        anthropic.read_item(self, {"role": "assistant", "content": blocks})
        if self._unended is not None and self._unended[0] is not reply:
            self._end_reply()
        if self._unended is not None:
            message = self._unended[1] | {key: value for key, value in message.items() if value}
        self._unended = reply, message
        return None

    def _continued(self, name: str) -> Node | None:
        """The latest reply, if it has this id and nothing has been said since."""
        if not name or self._unended is None or self.head is None:
            return None
        reply, ending = self._unended
        is_open = self.head.index >= reply.index == self.last_said
        return reply if is_open and text_at(ending, "id") == name else None

    def _end_reply(self) -> None:
        if self._unended is not None:
            (reply, ending), self._unended = self._unended, None
            try:
                reply.ending = anthropic.read_ending(ending)
            except InvalidInput as error:
                raise InvalidInput(f"the reply at {reply.draft.place}: {error}") from None

    def _read_own_reply(self, record: Json, blocks: list[Json]) -> None:
        reply, parts = self.begin_reply(""), list(map(anthropic.read_content, blocks))
        if record.get("isApiErrorMessage"):
            reply.error = failure("\n".join(part.text for part in parts if type(part) is TextPart))
            reply.keys = FOR_PEOPLE
        else:
            reply.draft.parts += as_synthetic(parts)

    def _read_user(self, record: Json) -> None:
        blocks = as_blocks(_message_in(record)["content"])
        if record.get("isCompactSummary"):
            summary, self._summary = self._summary or self.compact(False, None), None
            summary.draft.parts += map(anthropic.read_content, blocks)
            return
        if isinstance(detail := record.get("toolUseResult"), dict) and "agentId" in detail:
            self._agents.append(str(detail["agentId"]))
        self._say(blocks, bool(record.get("isMeta")))

    def _say(self, blocks: list[Json], is_meta: bool = False) -> None:
        parts: list[Part] = []
        for block in blocks:
            if block.get("type") == "tool_result":
                plain = {key: value for key, value in block.items() if key != "is_error" or value}
                parts += filter(None, [anthropic.read_result(self, plain)])
            elif type(part := anthropic.read_content(block)) is TextPart and injected.is_injected(part.text):
                self._note_interruption(part.text)
                parts.append(replace(part, synthetic=True))
            else:
                parts.append(part)
        if is_meta:
            self.note(parts)
        elif parts or not blocks:
            said = self.last_said
            self.say(parts)
            # A comment on one result belongs to the round, and the other results make no branch beside it.
            if any(block.get("type") == "tool_result" for block in blocks):
                self.last_said = said

    def _note_interruption(self, text: str) -> None:
        if text == f"{injected.INTERRUPTED}]" and self._unended is not None:
            reply, ending = self._unended
            if reply is self.head and not (reply.draft.answers or ending.get("stop_reason")):
                reply.error = ABORTED

    def _read_attachment(self, record: Json) -> None:
        attachment = object_at(record, "attachment")
        if attachment.get("type") == "prompt_snapshot":
            sections = as_list(attachment.get("systemPrompt"), '"systemPrompt"')
            self._prompt = "\n\n".join(one for one in sections if isinstance(one, str))
        elif typed := injected.typed_meanwhile(attachment):
            self._say(as_blocks(typed))
        else:
            self.note(*injected.read_attachment(record))

    def _read_system(self, record: Json) -> None:
        kind, text = record.get("subtype"), record.get("content")
        if kind == "compact_boundary":
            self._read_boundary(object_at(record, "compactMetadata"))
        elif kind == "local_command" and isinstance(text, str):
            self.note([TextPart(text)])
        elif text and isinstance(text, str):
            self.note([TextPart(text)], FOR_PEOPLE)

    def _read_boundary(self, facts: Json) -> None:
        kept = object_at(facts, "preservedSegment")
        start, end = self.by_uuid.get(text_at(kept, "headUuid")), text_at(kept, "tailUuid")
        if start is not None and not _leads_to(start, self.head):
            self.head = last if _leads_to(start, last := self.by_uuid.get(end)) else start
        self._summary = self.compact(facts.get("trigger") == "auto", start)
        self._relinked = {end: self._summary} if end else {}

    def whole(self, file: LogFile) -> Contents:
        self._end_reply()
        # A record that holds no message may come last and follow an old one, which is not a rewind.
        if self._tip is not None and not _leads_to(self._tip, self.head):
            self.head = self._tip
        first = self._first or {}
        if not (name := self._id or text_at(first, "uuid") or file.stem):
            raise InvalidInput('no record has a "sessionId" or a message')
        # A summary may be that of another session in the same folder.
        own = [
            one
            for one in self._summaries
            if text_at(one, "leafUuid") in self.by_uuid or not one.get("leafUuid")
        ]
        title = self._titles.get("custom-title") or self._titles.get("ai-title")
        title = title or (text_at(own[-1], "summary") if own else None)
        setup, directory = Setup(system_messages(self._prompt)), text_at(first, "cwd")
        if first.get("isSidechain") is True:
            agent = text_at(first, "agentId") or text_at(first, "uuid")[:8]
            title = title or _task_of(file)
            return self.contents(f"agent-{agent}-{name[:8]}", setup, title, directory, name)
        return self.contents(name, setup, title, directory, children=self._children(file))

    def _children(self, file: LogFile) -> list[LogFile]:
        folders = {glob.escape(file.stem), *filter(_PLAIN_ID.fullmatch, [self._id])}
        within = [f"{folder}/subagents/**/agent-*.jsonl" for folder in sorted(folders) if folder]
        beside = [f"agent-{agent}.jsonl" for agent in self._agents if _PLAIN_ID.fullmatch(agent)]
        chains = {id(chain): chain for chain in self._sidechains.values()}
        return [*map(LogInMemory, chains.values()), *file.nearby(*within, *beside)]


def _message_in(record: Json) -> Json:
    message = as_object(record.get("message"), '"message"')
    if message.get("content") is None:
        raise InvalidInput(f'its "message" has no "content"; the keys are: {some_keys(message)}')
    return message


def _leads_to(earlier: Node, node: Node | None) -> bool:
    while node is not None and node.index > earlier.index:
        node = node.previous
    return node is earlier


def _task_of(file: LogFile) -> str | None:
    for notes in file.nearby(f"{glob.escape(file.stem)}.meta.json"):
        for _, record in notes.records([]):
            return task if isinstance(task := record.get("description"), str) else None
    return None
