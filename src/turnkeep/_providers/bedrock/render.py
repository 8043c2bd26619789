"""The model's view, as arguments for boto3's `converse`."""

import re
from collections.abc import Sequence
from typing import Any

from turnkeep._model import inline
from turnkeep._model.messages import Message
from turnkeep._model.parts import Content, FilePart, ProviderPart, ReasoningPart, Result, TextPart
from turnkeep._model.values import thaw
from turnkeep._providers.bedrock import rules
from turnkeep._providers.bedrock.read import FORMAT
from turnkeep._wire import fixes, media, stand_in_text
from turnkeep._wire.families import claude
from turnkeep._wire.families.claude_thinking import seal_of
from turnkeep._wire.families.file_limits import MB, FileLimits, before_base64
from turnkeep._wire.fields import Json, as_object, parsed_or
from turnkeep._wire.rules import Fix
from turnkeep._wire.writer import CACHE_MARK, Call, Finding, Said, Target, Where, Writer, flagged

_FORMATS = {mime: name for kinds in media.FILE_TYPES.values() for name, mime in kinds.items()}
_OWN_ID = re.compile(r"[a-zA-Z0-9_.:-]{1,64}")
# B10, as botocore documents it.
_SIZES = {"image": 3_750_000, "document": 4_500_000, "video": before_base64(25 * MB)}
_LIMITS = FileLimits(sizes=_SIZES, counts={"image": 20, "document": 5}, side=8000, total=24 * MB)
_PLACEHOLDER = {
    "name": "no_tools",
    "description": "No tools are available now. Never call this.",
    "inputSchema": {"json": {"type": "object", "properties": {}}},
}


class BedrockWriter(Writer):
    format = FORMAT
    rules = rules.RULES
    # B2 allows "." and ":" as well, but Claude follows its own, narrower rule (A6) here too.
    call_id = re.compile(r"[a-zA-Z0-9_-]{1,64}")
    signs_reasoning = True

    def __init__(self, target: Target, known: frozenset[Finding], declared: frozenset[str]) -> None:
        super().__init__(target, known, declared)
        self._claude = self.maker in ("", "anthropic")
        self._documents: set[str] = set()
        self._has_calls = self._marked = False

    def limits_on_files(self) -> FileLimits:
        if self.maker in ("", "anthropic"):
            return _LIMITS._replace(pages=100, all_pages=100, total=19 * MB)
        return _LIMITS

    def marks_cache(self) -> bool:
        return self.profile.cache_points

    def overlooks_blank(self, part: TextPart, beside_text: bool) -> bool:
        return bool(part.text) and beside_text

    def overlooks_start(self, reply_follows: bool) -> bool:
        return reply_follows and self.maker in ("anthropic", "qwen")

    def refuses_id(self, call_id: str) -> Fix | None:
        is_own = self.wrote_reply and not self._claude and _OWN_ID.fullmatch(call_id)
        return None if is_own else super().refuses_id(call_id)

    def takes_file(self, part: FilePart, where: Where) -> bool:
        kind = media.kind_of(part)
        if where == "assistant" or (where == "result" and kind in self._not_in_results):
            return False
        if not part.url:
            return self.own(part.wire) is not None
        known = part.mime in _FORMATS or kind == "image"
        return known and inline.is_inline(part) and inline.decode(inline.payload(part)) is not None

    @property
    def _not_in_results(self) -> tuple[str, ...]:
        return ("audio", "video", "image") if self.maker == "mistral" else ("audio",)

    def refuses_reasoning(self, part: ReasoningPart) -> Fix | None:
        seal = seal_of(part, FORMAT)
        if not self.native or self.profile.reasoning == "none":
            return fixes.REASONING_FOREIGN
        if seal and not self._claude and not self.wrote_reply:
            return fixes.REASONING_FOREIGN
        unreadable = "redactedData" in seal and inline.decode(seal["redactedData"]) is None
        return (
            fixes.REASONING_UNSIGNED if unreadable or (not seal and (self._claude or not part.text)) else None
        )

    def refuses_block(self, part: ProviderPart, where: Where) -> Fix | None:
        return fixes.CACHE_MARKS if part.kind == CACHE_MARK and not self.profile.cache_points else None

    def nests_media(self, result: Result) -> bool:
        return (self.profile.result_media or self.maker == "mistral") and not result.is_error

    def takes_after_result(self, parts: Sequence[Content]) -> bool:
        heavy = any(type(part) is FilePart and media.kind_of(part) != "image" for part in parts)
        return self.profile.user_after_result and not heavy

    def takes_last(self, reply: Message) -> bool:
        return claude.takes_prefill(self.target, reply)

    def wants_text_first(self) -> bool:
        return True

    def write_prompt(self, prompt: Sequence[tuple[Message, Sequence[Content]]]) -> Json:
        blocks = [self._block(part) for _, parts in prompt for part in parts]
        return {"system": blocks} if blocks else {}

    def write_user(self, parts: Sequence[Content]) -> None:
        blocks = [self._block(part) for part in parts]
        if any("document" in block for block in blocks) and not any("text" in block for block in blocks):
            self.report(rules.DOCUMENT)
            blocks.insert(0, {"text": "(Attached.)"})
        if any(CACHE_MARK not in block for block in blocks) or (
            self.turns and self.turns[-1]["role"] == "user"
        ):
            self.merge("user", blocks)

    def write_reply(self, parts: Sequence[Said], whole: bool) -> None:
        self.merge("assistant", [self._block(part) for part in parts])

    def write_results(self, results: Sequence[tuple[Call, Result]]) -> None:
        self._has_calls = True
        blocks = [{"toolResult": self._result(call, result)} for call, result in results]
        self.turns.append({"role": "user", "content": blocks})

    def _result(self, call: Call, result: Result) -> Json:
        content = result.content if self.profile.result_status else flagged(result)
        if isinstance(content, str):
            if not content.strip():
                self.report(fixes.EMPTY_RESULT, call.id)
            content = (TextPart(content if content.strip() else stand_in_text.NO_OUTPUT),)
        block = {"toolUseId": call.id, "content": [self._block(part, in_result=True) for part in content]}
        block |= self.keys(result.wire, ("status", "type")) | ({"status": "error"} if result.is_error else {})
        if not self.profile.result_status:
            block.pop("status", None)
        return block

    def _block(self, part: Said, in_result: bool = False) -> Json:
        if isinstance(part, TextPart):
            form = self.form_of(part.wire)
            if form == "json" and in_result:
                return {"json": parsed_or(part.text, part.text)}
            if form == "citationsContent" and self.native and part.wire:
                return {form: {"content": [{"text": part.text}], **part.wire.keys}}
            return {"text": part.text}
        if isinstance(part, Call):
            return {"toolUse": {"toolUseId": part.id, "name": part.name, "input": part.input}}
        if isinstance(part, ReasoningPart):
            seal = seal_of(part, FORMAT)
            if "redactedData" in seal:
                return {"reasoningContent": {"redactedContent": inline.decode(seal["redactedData"])}}
            return {"reasoningContent": {"reasoningText": {"text": part.text, **seal}}}
        if isinstance(part, ProviderPart):
            self._marked |= part.kind == CACHE_MARK
            return dict(_with_bytes(part.wire.keys))
        kind = media.kind_of(part)
        source = {"source": {"bytes": inline.decode(inline.payload(part))}} if part.url else {}
        file = {
            "format": _FORMATS[part.mime],
            **source,
            **self.keys(part.wire, ("source", "context", "citations")),
        }
        return {kind: file | {"name": self._document_name(part)} if kind == "document" else file}

    def _document_name(self, part: FilePart) -> str:
        """B10: letters, digits, single spaces, hyphens and brackets, and no name twice."""
        stem = " ".join(re.sub(r"[^A-Za-z0-9()\[\]-]", " ", part.filename or "").split())[:180] or "document"
        # Underscores pass too, though the documentation has none, so a name that came so stays.
        if self.origin.format == FORMAT and re.fullmatch(r"[A-Za-z0-9_-]{1,180}", part.filename or ""):
            stem = part.filename or stem
        name = stem if stem not in self._documents else f"{stem} ({len(self._documents) + 1})"
        while name in self._documents:
            name += "-"
        if part.filename and name != part.filename:
            self.report(rules.DOCUMENT)
        self._documents.add(name)
        return name

    def close(self) -> None:
        if self.turns and (last := self.turns[-1])["role"] == "assistant":
            blocks = list(last["content"])
            at = max(at for at, block in enumerate(blocks) if CACHE_MARK not in block)
            if (text := blocks[at].get("text", "")) != text.rstrip():
                self.report(fixes.TRAILING_SPACE)
                blocks[at] = {"text": text.rstrip()}
                self.turns[-1] = last | {"content": blocks}

    def assemble(self, prompt: Json, tools: list[Json], turns: list[Json], params: dict[str, Any]) -> Json:
        self.place = "request"
        if self._has_calls and not any(CACHE_MARK not in tool for tool in tools):
            self.report(rules.NO_TOOLS)
            tools = [{"toolSpec": thaw(_PLACEHOLDER)}]
        model = {"modelId": params.pop("model")} if "model" in params else {}
        given = as_object(params.pop("toolConfig", None) or {}, "toolConfig")
        config = {"toolConfig": {"tools": tools, **given}} if tools else {}
        groups = [tools, prompt.get("system", []), *(turn["content"] for turn in turns if self._marked)]
        if self.target.cache:
            self._place_marks(groups, turns)
        else:
            # A mark that follows a file only because a blank text was left out is no fault of the source.
            moved_up = any(one.fix is fixes.BLANK and not one.refused for one in self.breaches)
            if _mend_marks(groups, self.profile.cache_points):
                self.report(fixes.CACHE_MARKS, refused=not moved_up)
        return {**model, **prompt, **config, "messages": turns, **params}

    def _place_marks(self, groups: list[list[Json]], turns: list[Json]) -> None:
        lasting = self.lasting(turns)
        _mend_marks(groups, False)
        time = self.target.cache_time
        # Only Claude caches tool definitions.
        marked = [(blocks, blocks) for blocks in groups[0 if self._claude else 1 : 2]]
        for turn in claude.turns_to_mark(lasting):
            whole = turns[len(lasting) - 1] if turn is lasting[-1] else turn
            marked.append((whole["content"], turn["content"]))
        for blocks, among in marked if self.profile.cache_points else ():
            markable = {id(block) for block in among if _takes_mark(block)}
            if after := [index + 1 for index, block in enumerate(blocks) if id(block) in markable]:
                blocks.insert(after[-1], {CACHE_MARK: {"type": "default"} | ({"ttl": time} if time else {})})


def _takes_mark(block: Json) -> bool:
    return block.keys().isdisjoint((CACHE_MARK, "document", "video", "reasoningContent"))


def _mend_marks(groups: list[list[Json]], allowed: bool) -> bool:
    """B11: at most four, and none that is first, doubled, or straight after a document or video."""
    marks = [(blocks, at) for blocks in groups for at, block in enumerate(blocks) if CACHE_MARK in block]
    good = [(id(blocks), at) for blocks, at in marks if allowed and at and _takes_mark(blocks[at - 1])]
    good = good[:1] + good[1:][1 - claude.MAX_MARKS :]
    changed, hour_follows = len(good) < len(marks), False
    for blocks, at in reversed(marks):
        mark = blocks[at][CACHE_MARK]
        if (id(blocks), at) not in good:
            del blocks[at]
        elif isinstance(mark, dict) and mark.get("ttl") == "1h":
            hour_follows = True
        elif isinstance(mark, dict) and hour_follows:
            # A23: no mark of an hour comes after a shorter one.
            mark["ttl"], changed = "1h", True
    return changed


def _with_bytes(value: Any) -> Any:
    """boto3 takes binary data as bytes, which the record holds as base64."""
    if not isinstance(value, dict):
        return [_with_bytes(item) for item in value] if isinstance(value, list) else value
    return {
        key: inline.decode(item) or item if key == "bytes" and isinstance(item, str) else _with_bytes(item)
        for key, item in value.items()
    }
