"""A Codex rollout, into the model."""

import hashlib
import re
from collections.abc import Iterator

from turnkeep._errors import InvalidInput
from turnkeep._model.messages import ABORTED
from turnkeep._model.parts import Content, TextPart, Tokens
from turnkeep._model.setup import Setup, system_messages
from turnkeep._model.values import EMPTY, FrozenDict
from turnkeep._providers.openai_responses import read as responses
from turnkeep._providers.openai_responses.body import UNSTORED
from turnkeep._transcripts.codex import items
from turnkeep._transcripts.common.log_file import LogFile
from turnkeep._transcripts.common.tree_reader import FOR_SETUP, REPEATS, Node, TreeReader
from turnkeep._transcripts.transcript import Contents
from turnkeep._wire.ending import Ending, disjoint
from turnkeep._wire.fields import Json, as_list, as_object, count_at, object_at, text_at
from turnkeep._wire.provider_parts import provider_part

FORMAT = "codex"
RETAINED_LABEL = "[Before the summary above, the user had said:]"

_UUID = re.compile(r"[0-9a-f-]{36}")
# From a rollout's folder, which is a day's or the archive, to where any other may be.
_FOLDERS = (".", "../../../*/*/*", "../../../../archived_sessions", "../sessions/*/*/*")
_INDEXES = ("../../../../session_index.jsonl", "../session_index.jsonl")
_MOST_BASES = 200
# Copies are written in one go, and no model answers within so many milliseconds.
_COPY_GAP = 500
# A record of a new kind that has one of these may hold a part of the conversation.
_SAID = ("content", "output", "arguments", "input", "summary", "message")
_FAILURES = ("exec_command_end", "patch_apply_end", "item_completed")


def is_old_header(record: Json) -> bool:
    return "instructions" in record and "timestamp" in record and "id" in record and "type" not in record


def read_file(file: LogFile) -> Contents:
    session = _Session()
    *bases, _ = _with_bases(file)
    for base in bases:
        try:
            session.read_part(base, [])
        except InvalidInput as error:
            raise InvalidInput(f"{base.name}, which it goes on from: {error}") from None
    session.read_part(file, session.problems)
    return session.whole(file)


def _with_bases(file: LogFile) -> list[LogFile]:
    """A fork or a revert begins a new file, which only points at the history before it. Oldest first."""
    files = [file]
    while len(files) < _MOST_BASES:
        payload = next((record.get("payload") for _, record in files[-1].records([])), None)
        base = text_at(object_at(payload if isinstance(payload, dict) else {}, "history_base"), "thread_id")
        if not (found := _UUID.fullmatch(base) and file.nearby(*_patterns(f"rollout-*{base}.jsonl"))):
            break
        files.append(found[0])
    return files[::-1]


def _patterns(name: str) -> Iterator[str]:
    return (f"{folder}/{name}" for folder in _FOLDERS)


class _Session(TreeReader):
    def __init__(self) -> None:
        super().__init__(FORMAT, frozenset({UNSTORED}))
        self._meta: Json = {}
        self._is_first_record = True
        # Whether these are a fork's copies of its source's records. They were paid for there.
        self._is_copy = False
        self._model = ""
        self._title: str | None = None
        self._spawned: list[str] = []
        # The head after each record that has an ordinal, for a later file to go on from.
        self._heads: dict[int, Node | None] = {}
        self._failed: set[str] = set()
        self._last_reply: Node | None = None
        # Usage that came before its reply, the total so far, and whether each reply has a record of its own.
        self._unclaimed: list[Tokens] = []
        self._total: object = None
        self._has_usage_records = False

    def read_part(self, file: LogFile, problems: list[str]) -> None:
        self._is_first_record = True
        self.go_through(file.records(problems), self._read)

    def _read(self, record: Json) -> None:
        kind, payload, stamp = text_at(record, "type"), object_at(record, "payload"), record.get("timestamp")
        before = self.time
        self.set_time(stamp)
        if self._is_copy and (
            self.time > before + _COPY_GAP or payload.get("thread_id") == self._meta.get("id")
        ):
            self._is_copy = False
        if kind == "event_msg":
            self._read_event(payload)
        elif kind == "session_meta" or is_old_header(record):
            self._read_meta(payload or record)
        elif kind == "turn_context":
            self._model = text_at(payload, "model") or self._model
        elif kind == "token_usage_record":
            self._has_usage_records, self.reply = True, None
            self._spend(object_at(payload, "usage"))
        elif kind == "compacted":
            self._name_by(record)
            self._read_compaction(payload)
        elif kind == "response_item" or (kind and "payload" not in record):
            # The summary is in the record that follows.
            if not object_at(record, "metadata").get("compaction_output"):
                self._name_by(record)
                self._read_item(payload or record, record)
        elif kind == "inter_agent_communication" and isinstance(payload.get("content"), str):
            self._name_by(record)
            self.note([TextPart(payload["content"])])
        elif not payload.keys().isdisjoint(_SAID):
            self._name_by(record)
            self.keep(record)
        self._is_first_record = False
        if type(ordinal := record.get("ordinal")) is int:
            self._heads[ordinal] = self.head

    def _name_by(self, record: Json) -> None:
        """Few items have an id. With the time, two files that went different ways give different names."""
        place = record.get("ordinal") if type(record.get("ordinal")) is int else self.count
        self.name = f"item-{place}-{hashlib.blake2b(b'%d' % self.time, digest_size=3).hexdigest()}"

    def _read_meta(self, meta: Json) -> None:
        # An older fork repeats all of its source, with that one's header.
        if self._meta and not self._is_first_record:
            self._is_copy = self.count == 2 and bool(self._meta.get("forked_from_id"))
            return
        if base := object_at(meta, "history_base"):
            if (end := count_at(base, "end_ordinal_exclusive") - 1) in self._heads:
                self.head = self._heads[end]
            elif end >= 0:
                rollout = text_at(base, "thread_id")[:40]
                self.problems.append(
                    f"{self.place}: its start is missing, as that is in the rollout {rollout!r}"
                )
            if meta.get("id") != self._meta.get("id"):
                self.keep_only_line()
                self._spawned.clear()
        self._meta, self.reply, self._last_reply = meta, None, None

    def _read_event(self, event: Json) -> None:
        """Most events only repeat an item for the screen, and are passed over."""
        kind = event.get("type")
        if kind == "token_count":
            info = object_at(event, "info")
            # One is also sent when only the rate limits have changed.
            total, self._total = self._total, info.get("total_token_usage", self._total)
            if not self._has_usage_records and (total is None or total != self._total):
                self._spend(object_at(info, "last_token_usage"))
        elif kind in _FAILURES:
            self._read_outcome(object_at(event, "item") or event)
        elif kind == "collab_agent_spawn_end":
            self._spawned.append(str(event.get("new_thread_id")))
        elif kind == "turn_aborted" and self.reply is not None and not self.reply.draft.answers:
            self.reply.error = ABORTED
        elif kind == "thread_rolled_back":
            self._roll_back(count_at(event, "num_turns"))
        elif kind == "thread_name_updated":
            self._title = text_at(event, "thread_name")
        if kind in ("task_started", "task_complete", "turn_aborted"):
            self.reply = None

    def _read_outcome(self, outcome: Json) -> None:
        """A result does not say whether it is an error, but the event before it does."""
        if (
            outcome.get("status") in ("failed", "declined")
            or outcome.get("exit_code")
            or outcome.get("success") is False
        ):
            self._failed.add(str(outcome.get("call_id") or outcome.get("id")))
        if outcome.get("tool") == "spawn_agent":
            self._spawned += map(str, as_list(outcome.get("receiver_thread_ids"), '"receiver_thread_ids"'))
        elif isinstance(agent := outcome.get("agent_thread_id"), str):
            self._spawned.append(agent)

    def _roll_back(self, turns: int) -> None:
        asked = [
            node for node in self.line() if node.draft.role == "user" and items.is_typed(node.draft.parts)
        ]
        if turns and asked:
            self.head, self.reply = asked[-min(turns, len(asked))].previous, None

    def _spend(self, usage: Json) -> None:
        if self._is_copy or not (count_at(usage, "input_tokens") or count_at(usage, "output_tokens")):
            return
        kinds = ("input", "output", "reasoning_output", "cached_input", "cache_write_input", "total")
        tokens = disjoint(*(count_at(usage, f"{kind}_tokens") for kind in kinds))
        if self._last_reply is not None and self._last_reply.ending.tokens is None:
            self._last_reply.spend(tokens)
        else:
            self._unclaimed.append(tokens)

    def _claim(self, reply: Node) -> None:
        reply.spoken, reply.ending = responses.FORMAT, Ending(self._model)
        self._last_reply = reply
        while self._unclaimed:
            reply.spend(self._unclaimed.pop(0))

    def _read_item(self, item: Json, record: Json = EMPTY) -> None:
        kind = text_at(item, "type")
        self._model = text_at(record, items.MODEL) or self._model
        if items.is_bookkeeping(item):
            return
        if kind == "agent_message" or (kind == "message" and item.get("role") != "assistant"):
            self.reply = None
            self._read_prompt(item, bool(record.get(items.SYNTHETIC)) or kind != "message")
            return
        if self.reply is not None and self.reply.draft.answers:
            self.reply = None
        before, label = len(self.nodes), "" if str(item.get("call_id")) in self._failed else None
        label = text_at(record, items.FAILED) if items.FAILED in record else label
        if kind.endswith("_call_output") and (result := items.read_result(item, label)) is not None:
            self.stray(FORMAT, self.result(text_at(item, "call_id"), text_at(item, "name"), result))
        else:
            responses.read_item(self, items.as_input(item))
        if len(self.nodes) > before and self.reply is not None:
            self._claim(self.reply)

    def _read_prompt(self, item: Json, is_synthetic: bool) -> None:
        parts = items.read_prompt(item)
        if item.get("role") in ("developer", "system"):
            self.note(parts, FOR_SETUP, "system")
        elif items.is_setup(parts):
            self.note(parts, FOR_SETUP)
        elif is_synthetic:
            self.note(parts)
        else:
            self.say(parts)

    def _read_compaction(self, payload: Json) -> None:
        """What the model sees from here on is the summary, and copies of some earlier items."""
        kept = [
            as_object(one, "an item") for one in as_list(payload.get("replacement_history"), "its history")
        ]
        said: list[Content] = []
        if payload.get("replacement_history") is None:
            asked = [node.draft.parts for node in self.line() if node.draft.role == "user"]
            said = [one for parts in filter(items.is_typed, asked) for one in parts if type(one) is TextPart]
        self._claim(summary := self.compact(True, None))
        text = text_at(payload, "message")
        summary.draft.parts += [TextPart(text)] if text else []
        only_prompts = all(one.get("role") in ("user", "developer") or items.is_sealed(one) for one in kept)
        others = []
        for item in kept:
            parts = items.read_prompt(item) if item.get("role") == "user" else []
            if items.is_sealed(item):
                summary.draft.parts.append(
                    provider_part(responses.FORMAT, item["type"], items.as_input(item))
                )
            elif items.is_summary(parts, text):
                summary.draft.parts[:1] = parts
            elif only_prompts and items.is_typed(parts):
                said += parts
            else:
                others.append(item)
        if not summary.draft.parts:
            summary.draft.parts.append(TextPart("(no summary available)", synthetic=True))
        self.note([TextPart(RETAINED_LABEL), *said] if said else [], FrozenDict({REPEATS: True}))
        for item in others:
            self._read_item(item)
        self.reply = None

    def whole(self, file: LogFile) -> Contents:
        meta = self._meta
        if not (name := text_at(meta, "id") or "".join(_UUID.findall(file.stem[-36:]))):
            raise InvalidInput("; ".join(['it has no "session_meta" with its "id"', *self.problems[:1]]))
        while self._unclaimed and self._last_reply is not None:
            self._last_reply.spend(self._unclaimed.pop(0))
        prompt = text_at(object_at(meta, "base_instructions"), "text") or text_at(meta, "instructions")
        for index in file.nearby(*_INDEXES):
            named = [
                record.get("thread_name") for record in index.records_with(name) if record.get("id") == name
            ]
            self._title = named[-1] if named and isinstance(named[-1], str) else self._title
        spawned = (one for one in self._spawned if _UUID.fullmatch(one))
        children = file.nearby(*(one for child in spawned for one in _patterns(f"rollout-*-{child}*.jsonl")))
        setup = Setup(system_messages(prompt))
        return self.contents(name, setup, self._title, text_at(meta, "cwd"), _parent_in(meta), children)


def _parent_in(meta: Json) -> str | None:
    source: object = meta.get("source")
    for key in ("subagent", "thread_spawn"):
        source = source.get(key) if isinstance(source, dict) else None
    return text_at(source if isinstance(source, dict) else meta, "parent_thread_id") or None
