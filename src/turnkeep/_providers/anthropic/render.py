"""The model's view, as a request for Anthropic's Messages API."""

import re
from collections.abc import Iterator, Sequence
from typing import Any

from turnkeep._model import inline
from turnkeep._model.messages import PAUSES, Message, is_response
from turnkeep._model.parts import (
    Content,
    FilePart,
    ProviderPart,
    ReasoningPart,
    Result,
    ResultPart,
    TextPart,
    Wire,
)
from turnkeep._providers.anthropic import cache_marks, rules
from turnkeep._providers.anthropic.read import DECLINED, FORMAT, SYSTEM_KEYS
from turnkeep._providers.anthropic.tools import AnthropicTools
from turnkeep._wire import fixes, media, stand_in_text
from turnkeep._wire.families import claude, file_limits
from turnkeep._wire.families.claude_thinking import seal_of
from turnkeep._wire.families.file_limits import FileLimits
from turnkeep._wire.fields import Json
from turnkeep._wire.rules import Fix
from turnkeep._wire.writer import Call, Finding, Said, Target, Where, Writer

# A25: any other key fails, even with a null value.
_TEXT_KEYS = ("cache_control", "citations")
_IMAGE_KEYS = ("cache_control", "source", "transformations")
_DOCUMENT_KEYS = ("cache_control", "source", "citations", "context", "title")
_CALL_KEYS = ("cache_control", "caller", "toolset_name")
_RESULT_KEYS = ("cache_control", "is_error", "status", "toolset_name")

_SERVER_ID = re.compile(r"srvtoolu_[a-zA-Z0-9_]+")
_SERVER_CALLS = ("server_tool_use", "mcp_tool_use")


class AnthropicWriter(Writer):
    format = FORMAT
    rules = rules.RULES
    call_id = re.compile(r"[a-zA-Z0-9_-]+")
    tool_name = AnthropicTools.names
    polices_ids = ("", "anthropic")
    ids_span_turns = False
    signs_reasoning = True

    def __init__(self, target: Target, known: frozenset[Finding], declared: frozenset[str]) -> None:
        super().__init__(target, known, declared)
        self._can_wait = any(str(tool.get("type")).startswith("wait_") for tool in target.setup.tools)
        self._server_calls: set[str] = set()
        self._running: set[str] = set()
        self._marked = False

    @staticmethod
    def restarts_at(target: Target, message: Message) -> bool:
        return target.issued(message.info, message.info.origin.format) and any(
            type(part) is ProviderPart and part.kind == "compaction" and part.wire.keys.get("signature")
            for part in message.parts
        )

    def limits_on_files(self) -> FileLimits:
        # A name that tells nothing is most likely that of a deployment of Claude.
        return file_limits.of(self.profile) if self.profile.family else file_limits.of_claude(600)

    def marks_cache(self) -> bool:
        return True

    def overlooks_blank(self, part: TextPart, beside_text: bool) -> bool:
        return not self._is_claude or (bool(part.text) and beside_text)

    def overlooks_empty(self, message: Message) -> bool:
        return not self._is_claude

    def overlooks_start(self, reply_follows: bool) -> bool:
        return reply_follows

    @property
    def _is_claude(self) -> bool:
        return self.maker in ("", "anthropic")

    @property
    def _may_be_cut(self) -> bool:
        """A model of no known family may be Claude, whose thinking has no signature if its stream broke."""
        return (
            not self.profile.family and self.origin.request.saw is not None and not self.origin.response.stop
        )

    def takes_file(self, part: FilePart, where: Where) -> bool:
        if where == "assistant":
            return False
        if not part.url:
            return self.own(part.wire) is not None
        if media.kind_of(part) == "image" or part.mime == media.PDF:
            return inline.is_inline(part) or media.is_on_web(part)
        return bool(inline.text_of(part))

    def refuses_reasoning(self, part: ReasoningPart) -> Fix | None:
        if not self.native and not self._sealed_for_us(part):
            return fixes.REASONING_FOREIGN
        # Other makers' servers speak this format without signing, and want their thinking back.
        unsigned_by_issuer = part.text and self.wrote_reply and not self._is_claude and not self._may_be_cut
        return None if seal_of(part, FORMAT) or unsigned_by_issuer else fixes.REASONING_UNSIGNED

    def _sealed_for_us(self, part: ReasoningPart) -> bool:
        """Whether Anthropic signed it, by another program's files, which name only the vendor."""
        anthropic = self.profile.issuer in ("", "anthropic", self.origin.issuer)
        return anthropic and self.relayed and not self.origin.set_aside and bool(seal_of(part, FORMAT))

    def refuses_block(self, part: ProviderPart, where: Where) -> Fix | None:
        block = part.wire.keys
        if part.kind == DECLINED:
            return rules.DECLINED
        if where != "assistant" and (part.kind in _SERVER_CALLS or part.kind.endswith("_tool_result")):
            return fixes.UNPAIRED_SERVER
        if where != "assistant" and part.kind == "compaction" and self.turns:
            return fixes.FOREIGN_BLOCK
        advisor = part.kind == "advisor_tool_result" or (
            part.kind == "server_tool_use" and block.get("name") == "advisor"
        )
        undeclared = not self.declared.issuperset([*_references(block), *["advisor"] * advisor])
        if part.kind in _SERVER_CALLS:
            call_id = str(block.get("id"))
            if part.kind == "server_tool_use" and not _SERVER_ID.fullmatch(call_id):
                return fixes.FOREIGN_BLOCK
            if not isinstance(block.get("input", {}), dict):
                return fixes.FOREIGN_BLOCK
            if undeclared or ("server", call_id) in self.known or call_id in self._server_calls:
                return rules.UNDECLARED if undeclared else fixes.UNPAIRED_SERVER
            self._server_calls.add(call_id)
        elif undeclared:
            return rules.UNDECLARED
        elif part.kind.endswith("_tool_result"):
            if (call_id := str(block.get("tool_use_id"))) not in self._server_calls:
                return fixes.UNPAIRED_SERVER
            self._server_calls.remove(call_id)
        return None

    def nests_media(self, result: Result) -> bool:
        return not result.is_error

    def takes_system(self, after_user: bool) -> bool:
        as_it_was_read = self.native and not self.target.has_model
        return after_user and (self.profile.later_system or as_it_was_read)

    def takes_first(self, parts: Sequence[Said]) -> bool:
        return self.profile.assistant_first or _is_compaction(parts[0])

    def takes_last(self, reply: Message) -> bool:
        # A paused turn goes back as it is, and is no prefill. In a history, only its last block shows that.
        last = reply.parts[-1] if reply.parts else None
        at_server_tool = type(last) is ProviderPart and last.kind.endswith(("_tool_use", "_tool_result"))
        paused = reply.stop_reason in PAUSES or (at_server_tool and not is_response(reply))
        if paused and reply.status == "complete" and self.target.issued(reply.info, reply.info.origin.format):
            return True
        return claude.takes_prefill(self.target, reply)

    def takes_interim(self) -> bool:
        return self._can_wait

    def write_prompt(self, prompt: Sequence[tuple[Message, Sequence[Content]]]) -> Json:
        blocks = [self._block(part) for _, parts in prompt for part in parts]
        if not blocks:
            return {}
        self.origin = prompt[0][0].info.origin
        return {"system": self._content(blocks, "string")}

    def write_system(self, parts: Sequence[Content]) -> None:
        self._abandon_server_calls()
        blocks = [self._block(part) for part in parts]
        if keys := self.keys_of_message(SYSTEM_KEYS):
            self.turns.append({"role": "system", "content": self._content(blocks, "string"), **keys})
        else:
            self._add("system", blocks, "string")

    def write_user(self, parts: Sequence[Content]) -> None:
        self._abandon_server_calls()
        self._add_user([self._block(part) for part in parts])

    def _add_user(self, blocks: list[Json]) -> None:
        # A24: a system message may precede only an assistant turn.
        system = self.turns.pop() if self.turns and self.turns[-1]["role"] == "system" else None
        self._add("user", blocks, "string")
        if system is not None:
            self.report(rules.MOVED_SYSTEM)
            self.turns.append(system)

    def _abandon_server_calls(self) -> None:
        """A20: a server call may stay open only while nothing but client results follows."""
        if self._server_calls:
            self.found.update(("server", call_id) for call_id in self._server_calls)
            self._server_calls.clear()

    def write_reply(self, parts: Sequence[Said], whole: bool) -> None:
        blocks, start = [], None
        for part in parts:
            blocks.append(block := self._block(part))
            if type(part) is ProviderPart and block["type"] == "compaction" and block.get("signature"):
                start = len(blocks) - 1
        if start is not None and (self.turns or start):
            blocks = self._restart_at(blocks, start)
        self._add("assistant", blocks, "blocks")

    def _restart_at(self, blocks: list[Json], start: int) -> list[Json]:
        """A27: a signed compaction block stands for all that came before it."""
        self.report(rules.COMPACTED)
        self.restart()
        self._running.clear()
        return blocks[start:] + [block for block in blocks[:start] if block["type"] == "tool_use"]

    def write_results(self, results: Sequence[tuple[Call, Result]]) -> None:
        blocks = [self._result(call.id, result) for call, result in results]
        self.turns.append({"role": "user", "content": blocks})

    def write_follow_up(self, part: ResultPart) -> bool:
        if part.call_id not in self._running:
            return False
        block, last = self._result(part.call_id, part.result), self.turns[-1]
        if last["role"] == "assistant" or (last["role"] == "user" and _only_results(last)):
            self.merge("user", [block])
            return True
        return False

    def _result(self, call_id: str, result: Result) -> Json:
        content: Any = result.content
        if not isinstance(content, str):
            content = list(map(self._block, content))
        elif content.isspace() or (result.is_error and not content):
            self.report(fixes.EMPTY_RESULT, call_id)
            content = "(the tool failed with no message)" if result.is_error else stand_in_text.NO_OUTPUT
        block = {"type": "tool_result", "tool_use_id": call_id, "content": content}
        if result.wire is not None:
            block |= self._keys(result.wire, _RESULT_KEYS)
            if not content and self.form_of(result.wire) == "absent":
                del block["content"]
        if "status" in block:
            block.pop("is_error", None)
        elif result.is_error:
            block["is_error"] = True
        if block.get("status") == "running":
            self._running.add(call_id)
        elif self._running:
            self._running.discard(call_id)
        return block

    def _add(self, role: str, blocks: list[Json], usual: str) -> None:
        if self.turns and self.turns[-1]["role"] == role:
            self.merge(role, blocks)
        else:
            self.turns.append({"role": role, "content": self._content(blocks, usual)})

    def _content(self, blocks: list[Json], usual: str) -> str | list[Json]:
        plain = len(blocks) == 1 and len(blocks[0]) == 2 and blocks[0]["type"] == "text"
        # A cache mark needs a block, and a turn should keep its shape when the mark moves on.
        return (
            blocks[0]["text"]
            if plain and (self.form or usual) == "string" and not self.target.cache
            else blocks
        )

    def _keys(self, wire: Wire | None, allowed: tuple[str, ...]) -> Json:
        keys = self.keys(wire, allowed)
        self._marked |= "cache_control" in keys
        return keys

    def _block(self, part: Said) -> Json:
        if type(part) is TextPart:
            block: Json = {"type": "text", "text": part.text}
            return block if part.wire is None else block | self._text_keys(part.wire)
        if type(part) is Call:
            block = {"type": "tool_use", "id": part.id, "name": part.name, "input": part.input}
            wire = part.part.notes.wire
            if wire is None or not self.native:
                return block
            block |= self._keys(wire, _CALL_KEYS)
            caller = block.get("caller")
            if isinstance(caller, dict) and ("server", str(caller.get("tool_id"))) in self.known:
                del block["caller"]
            return block
        if type(part) is ReasoningPart:
            # A thinking block takes no further keys, so this only reports any that it came with.
            self.keys(part.wire, ())
            seal = seal_of(part, FORMAT)
            if seal.get("redactedData"):
                return {"type": "redacted_thinking", "data": seal["redactedData"]}
            return {"type": "thinking", "thinking": part.text, "signature": seal.get("signature", "")}
        if type(part) is FilePart:
            return self._file(part)
        assert type(part) is ProviderPart
        self._marked |= cache_marks.holds_mark(part.wire.keys)
        if part.kind == "compaction" and part.wire.keys.get("content") == "":
            self.report(rules.EMPTY_COMPACTION)
            return part.wire.keys | {"content": None}
        return part.wire.keys

    def _text_keys(self, wire: Wire) -> Json:
        keys = self._keys(wire, _TEXT_KEYS)
        if keys.get("citations") and self.origin.issuer and not self.native:
            self.report(fixes.OPAQUE, "list of citations")
            del keys["citations"]
        elif isinstance(cited := keys.get("citations"), list) and any(map(_names_file, cited)):
            self.report(fixes.KEYS, "file_id")
            keys["citations"] = [
                {k: v for k, v in one.items() if k != "file_id"} if _names_file(one) else one for one in cited
            ]
        return keys

    def _file(self, part: FilePart) -> Json:
        source: Json = {"type": "url", "url": part.url}
        image = media.kind_of(part) == "image"
        if inline.is_inline(part) and (image or part.mime == media.PDF):
            source = {"type": "base64", "media_type": part.mime, "data": inline.payload(part)}
        elif inline.is_inline(part):
            source = {"type": "text", "media_type": "text/plain", "data": inline.text_of(part)}
        if image:
            return {"type": "image", "source": source, **self._keys(part.wire, _IMAGE_KEYS)}
        title = {"title": part.filename} if part.filename else {}
        return {"type": "document", "source": source, **title, **self._keys(part.wire, _DOCUMENT_KEYS)}

    def close(self) -> None:
        if not self.turns or (last := self.turns[-1])["role"] != "assistant":
            return
        content = last["content"]
        text = content if isinstance(content, str) else content[-1].get("text")
        if isinstance(text, str) and text != text.rstrip():
            self.report(fixes.TRAILING_SPACE)
            text = text.rstrip()
            content = text if isinstance(content, str) else [*content[:-1], content[-1] | {"text": text}]
            self.turns[-1] = last | {"content": content}

    def assemble(self, prompt: Json, tools: list[Json], turns: list[Json], params: dict[str, Any]) -> Json:
        request = {**prompt, **({"tools": tools} if tools else {}), "messages": turns, **params}
        if self.target.cache:
            cache_marks.place_marks(request, self.lasting(turns), self.target.cache_time, self._marked)
        if (self._marked or "cache_control" in params or tools) and cache_marks.mend_marks(
            request, self._marked
        ):
            self.place = "request"
            self.report(fixes.CACHE_MARKS)
        return request


def _is_compaction(part: Said) -> bool:
    return type(part) is ProviderPart and part.kind == "compaction"


def _names_file(citation: object) -> bool:
    return isinstance(citation, dict) and "file_id" in citation


def _only_results(turn: Json) -> bool:
    return not isinstance(turn["content"], str) and turn["content"][-1]["type"] == "tool_result"


def _references(value: object) -> Iterator[str]:
    """A22: the tools that a block names."""
    if isinstance(value, dict):
        if value.get("type") == "tool_reference":
            yield str(value.get("tool_name"))
        yield from _references(value.get("content"))
        yield from _references(value.get("tool_references"))
    elif isinstance(value, list):
        for item in value:
            yield from _references(item)
