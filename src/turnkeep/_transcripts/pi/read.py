"""A pi session file, into the model. The format is in pi's own docs/session-format.md."""

import functools

from turnkeep._errors import InvalidInput
from turnkeep._model.calls import new_call
from turnkeep._model.messages import ABORTED, failure
from turnkeep._model.parts import CacheTokens, Content, Result, TextPart, Tokens
from turnkeep._model.setup import Setup, system_messages
from turnkeep._model.values import EMPTY, FrozenDict, freeze
from turnkeep._model.view import CLEARED
from turnkeep._providers.tool_definitions import take_tools
from turnkeep._transcripts.common.log_file import LogFile
from turnkeep._transcripts.common.tree_reader import EDITS, FOR_PEOPLE, UNSENT, Node, TreeReader
from turnkeep._transcripts.pi import signatures
from turnkeep._transcripts.transcript import Contents
from turnkeep._wire import media
from turnkeep._wire.ending import Ending
from turnkeep._wire.fields import Json, as_list, as_object, count_at, object_at, some_keys, text_at
from turnkeep._wire.provider_parts import provider_part
from turnkeep._wire.unread_keys import expect_all_read

FORMAT = "pi"

_STOPS = {"toolUse": "tool_use", "length": "max_tokens"}
_THINKING = frozenset({"type", "thinking", "thinkingSignature", "redacted"})
_CALL = frozenset({"type", "id", "name", "arguments", "thoughtSignature", "partialJson", "partialArgs"})
_BRANCH_LABEL = "[Summary of a branch that the conversation has come back from]\n"


def read_file(file: LogFile) -> Contents:
    session = _Session()
    session.go_through(file.records(session.problems), session.read)
    return session.whole(file)


class _Session(TreeReader):
    def __init__(self) -> None:
        super().__init__(FORMAT)
        self._header: Json = {}
        self._title: str | None = None
        # For each entry: the one before it, the last message up to it, and how many there were before it.
        self._entries: dict[str, tuple[str, Node | None, int]] = {}
        self._last = ""
        # The last reply or summary.
        self._payer: Node | None = None
        # The entries that hold only on their own branch, and the message and the call that each entry is.
        self._changes: dict[str, Json] = {}
        self._targets: dict[str, tuple[Node, str]] = {}
        self._replies: dict[str, Node] = {}

    def read(self, entry: Json) -> None:
        kind = text_at(entry, "type")
        self.set_time(entry.get("timestamp"))
        if kind == "session":
            self._header = self._header or entry
            return
        # The first version is a plain list, with no ids.
        self.name = text_at(entry, "id") or f"entry-{self.count - 1}"
        parent = text_at(entry, "parentId") if "parentId" in entry else self._last
        if parent and parent not in self._entries:
            self.follow_missing(parent)
            parent = self._last
        else:
            self.head = self._entries[parent][1] if parent else None
        before = len(self.nodes)
        self._read_entry(kind, entry)
        if len(self.nodes) > before:
            self._targets.setdefault(self.name, (self.nodes[before], ""))
        self._entries.setdefault(self.name, (parent, self.head, before))
        self._last = self.name

    def _read_entry(self, kind: str, entry: Json) -> None:
        if kind == "message":
            self._read_message(as_object(entry.get("message"), '"message"'))
        elif kind == "custom_message":
            self._inject(_content(entry))
        elif kind == "branch_summary":
            self._inject([TextPart(_BRANCH_LABEL + text_at(entry, "summary"))])
        elif kind == "compaction":
            self._read_compaction(entry)
        elif kind == "session_info":
            self._title = text_at(entry, "name")
        elif kind == "context_edit":
            self._changes[self.name] = entry
        elif entry.get("message") or entry.get("content"):
            self.keep(entry)
        self._add_spending(entry)

    def _inject(self, parts: list[Content], keys: FrozenDict = EMPTY) -> None:
        """Any entry may be branched from or edited, so it never joins the one before."""
        if parts:
            node = self.add("user")
            node.is_note, node.keys = True, keys
            self.note(parts, keys)

    def _read_compaction(self, entry: Json) -> None:
        summary = self.compact(False, self._tail(entry))
        summary.draft.parts.append(TextPart(text_at(entry, "summary")))
        if self._payer is not None:
            # The entry does not name its model, which is the session's.
            summary.ending, summary.provider = Ending(self._payer.ending.model), self._payer.provider
        self._payer = summary

    def _tail(self, entry: Json) -> Node | None:
        """The first message from the kept entry on."""
        name = text_at(entry, "firstKeptEntryId") or f"entry-{count_at(entry, 'firstKeptEntryIndex')}"
        if name not in self._entries:
            return None
        if (target := self._targets.get(name)) is not None:
            return target[0]
        return next((node for node in self.line() if node.index >= self._entries[name][2]), None)

    def _read_message(self, message: Json) -> None:
        role = text_at(message, "role")
        if role == "assistant":
            self._read_reply(message)
        elif role == "user":
            self.begin("user", FORMAT).parts += _content(message)
        elif role == "toolResult":
            self._read_result(message)
        elif role == "system":
            self._changes[self.name] = message
        elif role == "bashExecution":
            self._inject(
                [TextPart(_command_text(message))], FOR_PEOPLE if message.get("excludeFromContext") else EMPTY
            )
        elif role in ("custom", "hookMessage"):
            self._inject(_content(message))
        else:
            self.keep(message)

    def _read_reply(self, message: Json) -> None:
        api, stop = text_at(message, "api"), text_at(message, "stopReason")
        reply = self._payer = self.begin_reply(spoken := signatures.FORMATS.get(api, ""))
        for block in _blocks(message):
            if (kind := block.get("type")) == "toolCall":
                expect_all_read(block, _CALL, "arguments")
                name, wire = signatures.call_id(text_at(block, "id")), signatures.read_call(block, spoken)
                self.add_call(
                    reply.draft, new_call(name, text_at(block, "name"), block.get("arguments"), wire=wire)
                )
                self._replies[name] = reply
            elif kind == "thinking":
                expect_all_read(block, _THINKING, "thinking")
                reply.draft.parts.append(signatures.read_thinking(block, spoken))
            else:
                reply.draft.parts.append(_read_block(block, spoken))
        tokens, cost = _spent(usage := object_at(message, "usage"))
        word = text_at(message, "rawStopReason") or _STOPS.get(stop, stop)
        model, hour_writes = text_at(message, "model"), count_at(usage, "cacheWrite1h")
        reply.ending = Ending(model, word, tokens if usage else None, cost=cost, hour_writes=hour_writes)
        reply.provider, reply.keys = text_at(message, "provider") or None, _keys_for(api)
        if stop in ("error", "aborted"):
            reply.error = failure(text_at(message, "errorMessage")) if stop == "error" else ABORTED
            reply.keys = FrozenDict(reply.keys | FOR_PEOPLE)

    def _read_result(self, message: Json) -> None:
        parts, name = _content(message), signatures.call_id(text_at(message, "toolCallId"))
        content = parts[0].text if len(parts) == 1 and type(parts[0]) is TextPart else tuple(parts) or ""
        result = Result(content, bool(message.get("isError")))
        self.stray(FORMAT, stray := self.result(name, text_at(message, "toolName"), result))
        if stray is None and name in self._replies:
            self._targets[self.name] = self._replies[name], name
        self._add_spending(message)

    def _add_spending(self, holder: Json) -> None:
        """What a summary, a tool or a warming of the cache has spent counts with the last reply."""
        if (payer := self._payer or self.head) is not None and holder.get("usage"):
            payer.spend(*_spent(object_at(holder, "usage")))

    def whole(self, file: LogFile) -> Contents:
        if not (name := text_at(self._header, "id") or file.stem.rpartition("_")[2]):
            raise InvalidInput('it has no "session" record with the "id" of its session')
        changes, entry = [], self._last
        while entry:
            changes += [self._changes[entry]] if entry in self._changes else []
            entry = self._entries[entry][0]
        changes.reverse()
        for edit in (one for one in changes if "role" not in one):
            self._edit(edit)
        setup = _setup([one for one in changes if "role" in one])
        return self.contents(name, setup, self._title, text_at(self._header, "cwd"))

    def _edit(self, edit: Json) -> None:
        """It changes what the model sees, and the record keeps the original."""
        if (target := self._targets.get(text_at(edit, "targetId"))) is None:
            return
        (node, call), replacement = target, edit.get("replacement")
        keys = {key: value for key, value in node.keys.items() if key != UNSENT or call or node.error}
        if replacement is None and not call:
            keys[UNSENT] = True
        else:
            holder = replacement if isinstance(replacement, dict) else {"content": replacement or CLEARED}
            texts = [text_at(block, "text") for block in _blocks(holder)]
            keys[EDITS] = {**keys.get(EDITS, {}), call: "\n".join(filter(None, texts))}
        node.keys = freeze(keys)


def _spent(usage: Json) -> tuple[Tokens, float | None]:
    """Its output includes reasoning, and a cost of 0 means that pi knew no price."""
    output, cost = count_at(usage, "output"), object_at(usage, "cost").get("total")
    reasoning = min(count_at(usage, "reasoning"), output)
    cache = CacheTokens(count_at(usage, "cacheRead"), count_at(usage, "cacheWrite"))
    tokens = Tokens(count_at(usage, "input"), output - reasoning, reasoning, cache)
    return tokens, float(cost) if isinstance(cost, int | float) and 0 < cost < 1e9 else None


@functools.lru_cache(64)
def _keys_for(api: str) -> FrozenDict:
    return FrozenDict({"api": api})


def _setup(messages: list[Json]) -> Setup:
    """Each system message changes the prompt and the tools that those before it made."""
    texts: list[str] = []
    sections: Json = {}
    tools: Json = {}
    for message in messages:
        texts += [text_at(block, "text") for block in _blocks({"content": message.get("content") or ()})]
        sections |= object_at(message, "sections")
        for tool in as_list(message.get("toolsRemoved"), '"toolsRemoved"'):
            tools.pop(text_at(as_object(tool, "a tool"), "name"), None)
        for tool in as_list(message.get("toolsAdded"), '"toolsAdded"'):
            known = {key: as_object(tool, "a tool").get(key) for key in ("name", "description", "parameters")}
            tools[text_at(known, "name")] = known
    prompt = "\n\n".join(text for text in (*texts, *sections.values()) if text and isinstance(text, str))
    return Setup(system_messages(prompt), take_tools(list(tools.values())))


def _blocks(message: Json) -> list[Json]:
    if "content" not in message:
        raise InvalidInput(f'a message has no "content"; its keys are: {some_keys(message)}')
    if isinstance(content := message["content"], str):
        return [{"type": "text", "text": content}]
    return [as_object(block, "a content block") for block in as_list(content, '"content"')]


def _content(message: Json) -> list[Content]:
    return [_read_block(block) for block in _blocks(message)]


def _read_block(block: Json, spoken: str = "") -> Content:
    kind = text_at(block, "type")
    if kind == "text" and "text" in block:
        return TextPart(text_at(block, "text"), signatures.read_text(block, spoken))
    if kind == "image" and "data" in block:
        return media.inline_file(text_at(block, "mimeType") or "image/*", text_at(block, "data"))
    return provider_part(FORMAT, kind, block, readable=True)


def _command_text(run: Json) -> str:
    """A shell command that the user ran, with its output."""
    code = run.get("exitCode")
    ending = (
        "\n[It was cancelled.]" if run.get("cancelled") else f"\n[Its exit code was {code}.]" if code else ""
    )
    return f"[The user ran: {text_at(run, 'command')}]\n{text_at(run, 'output') or '(no output)'}{ending}"
