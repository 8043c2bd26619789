"""One step of a stream, from its start and its deltas."""

import base64

from turnkeep._model import inline
from turnkeep._providers.gemini_interactions.read_content import MEDIA, kind_of_block
from turnkeep._wire.accumulator import Pieces, arguments_of
from turnkeep._wire.fields import Json, as_blocks, as_list, object_at, text_at, without_nulls

_HOLDS_BLOCKS = {"model_output": "content", "thought": "summary"}
_ANNOTATED = {"text_annotation_delta": "text", "image_annotation_delta": "image"}
# How whole files of these types begin in base64. One that does so is no chunk of the file before it.
_FILE_STARTS = ("iVBORw0KGgo", "/9j/4", "/9j/2", "R0lGOD", "UklGR", "JVBERi0")


class StreamedStep:
    def __init__(self, start: Json) -> None:
        self.kind = text_at(start, "type")
        self.stopped = False
        self._fields = without_nulls(start)
        self._grown: set[str] = set()
        self._blocks: list[_Block] = []
        self._arguments: list[str] = []
        self._signature: list[str] = []

    def first_blocks(self) -> list[Json]:
        """Takes out the content that came with its start, which counts as its first deltas."""
        key = _HOLDS_BLOCKS.get(self.kind)
        return as_blocks(self._fields.pop(key, None)) if key else []

    def add_block(self, block: Json, apart: bool = False) -> int:
        """Returns the place of the block that it became or joined."""
        block = without_nulls(block) | {"type": kind_of_block(block)}
        if apart or not self._blocks or not self._blocks[-1].goes_on_with(block):
            self._blocks.append(_Block())
        self._blocks[-1].add(block)
        return len(self._blocks)

    def add(self, delta: Json) -> None:
        """Takes any delta other than a text or a thought's summary, which go to `add_block`."""
        kind = text_at(delta, "type")
        if kind == "arguments_delta" and not isinstance(delta.get("arguments"), dict):
            self._arguments.append(text_at(delta, "arguments"))
        elif kind == "thought_signature":
            self._signature.append(text_at(delta, "signature"))
        elif kind in _ANNOTATED:
            annotated = (one for one in reversed(self._blocks) if one.kind == _ANNOTATED[kind])
            if (block := next(annotated, None)) is not None:
                block.annotations += as_list(delta.get("annotations"), '"annotations"')
        elif self.kind in _HOLDS_BLOCKS:
            self.add_block(delta)
        else:
            self._add_fields(delta)

    def _add_fields(self, delta: Json) -> None:
        for key, value in without_nulls(delta).items():
            earlier = self._fields.get(key)
            repeats_start = value == earlier and key not in self._grown
            self._grown.add(key)
            if key == "type" or (earlier and (repeats_start or value in ("", [], {}))):
                continue
            grows = (
                key in ("result", "text") and isinstance(value, str | list) and type(earlier) is type(value)
            )
            self._fields[key] = earlier + value if grows else value

    def whole(self) -> Json:
        step = dict(self._fields)
        if self._blocks:
            step[_HOLDS_BLOCKS.get(self.kind, "content")] = [block.whole() for block in self._blocks]
        if signature := "".join(self._signature):
            step["signature"] = signature
        if self.kind == "function_call":
            # The start has empty arguments, which are the real ones only if the step stops without others.
            if arguments := arguments_of(self._arguments).strip():
                step["arguments"] = arguments
            elif not self.stopped and not object_at(step, "arguments"):
                step["arguments"] = "\u2026"
        elif not self.stopped and self.kind.endswith("_result"):
            # A result that was cut off does not answer its call.
            step.pop("call_id", None)
        return step


class _Block:
    def __init__(self) -> None:
        self.kind = ""
        self.annotations: list[object] = []
        self._fields = Pieces({})
        self._chunks: list[str] = []

    def goes_on_with(self, block: Json) -> bool:
        """Deltas do not say which block they are for, and a file may come in many."""
        if block["type"] != self.kind or self.kind not in MEDIA:
            return block["type"] == self.kind == "text"
        mime = self._fields.fields.get("mime_type")
        is_chunk = self._chunks and "uri" not in block and not text_at(block, "data").startswith(_FILE_STARTS)
        return bool(is_chunk) and (not mime or block.get("mime_type", mime) == mime)

    def add(self, block: Json) -> None:
        self.kind = block["type"]
        if self.kind == "text":
            self._fields.append("text", text_at(block, "text"))
        elif self.kind in MEDIA and "data" in block:
            self._chunks.append(text_at(block, "data"))
        self.annotations += as_list(block.get("annotations"), '"annotations"')
        # Only a delta has `rate`, which the SDK says is ignored.
        self._fields.fields |= {key: value for key, value in block.items() if key != "rate"}

    def whole(self) -> Json:
        block = self._fields.whole() | ({"annotations": self.annotations} if self.annotations else {})
        return block | {"data": _joined(self._chunks)} if self._chunks else block


def _joined(chunks: list[str]) -> str:
    """Each chunk is base64 of its own, and may end in padding."""
    if not any(chunk.endswith("=") for chunk in chunks[:-1]):
        return "".join(chunks)
    decoded = [data for data in map(inline.decode, chunks) if data is not None]
    return base64.b64encode(b"".join(decoded)).decode() if len(decoded) == len(chunks) else "".join(chunks)
