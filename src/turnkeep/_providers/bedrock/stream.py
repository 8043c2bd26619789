"""Bedrock's ConverseStream events, into the response that they add up to."""

from turnkeep._model.values import freeze
from turnkeep._wire.accumulator import Accumulator, Pieces
from turnkeep._wire.fields import Json, id_at, object_at, parsed_or, text_at


class BedrockStream(Accumulator):
    def __init__(self) -> None:
        super().__init__()
        self._blocks: dict[tuple[object, str], Pieces] = {}
        self._closed: set[object] = set()
        self._usage: Json = {}
        self._stop = ""

    def feed(self, event: Json) -> None:
        if start := object_at(event, "contentBlockStart"):
            for kind in object_at(start, "start"):
                self._blocks[id_at(start, "contentBlockIndex"), kind] = Pieces(
                    object_at(start["start"], kind)
                )
        elif delta := object_at(event, "contentBlockDelta"):
            for kind, value in object_at(delta, "delta").items():
                self._delta(id_at(delta, "contentBlockIndex"), kind, value)
        elif stop := object_at(event, "contentBlockStop"):
            self._closed.add(id_at(stop, "contentBlockIndex"))
        self._stop = text_at(object_at(event, "messageStop"), "stopReason") or self._stop
        self._usage = object_at(object_at(event, "metadata"), "usage") or self._usage
        self.finished = bool(self._stop)

    def _delta(self, index: object, kind: str, value: object) -> None:
        block = self._blocks.setdefault((index, "text" if kind == "citation" else kind), Pieces({}))
        if kind == "citation":
            block.fields.setdefault("citations", []).append(value)
        elif isinstance(value, list):
            block.fields.setdefault("content", []).extend(value)
        for key, piece in (
            {"text": value} if kind == "text" else value if isinstance(value, dict) else {}
        ).items():
            if isinstance(piece, bytes):
                block.fields[key] = block.fields.get(key, b"") + piece
            elif isinstance(piece, str) and kind != "citation":
                block.append(key, piece)
                if key == "text":
                    self.grow(index, "text" if kind == "text" else "reasoning", piece)
            elif kind != "citation":
                block.fields[key] = piece

    def response(self) -> Json:
        content = []
        for (index, kind), pieces in self._blocks.items():
            block = pieces.whole()
            if kind == "text" and "citations" in block:
                cited = {"content": [{"text": block.get("text", "")}], "citations": block["citations"]}
                content.append({"citationsContent": cited})
            elif kind == "text":
                content.append(block)
            elif kind == "toolUse":
                arguments = block.get("input") or "{}"
                content.append({kind: block | {"input": parsed_or(arguments, arguments)}})
            elif kind == "reasoningContent":
                if index not in self._closed and not self.finished:
                    block = {"text": block.get("text", "")}
                content.append(
                    {kind: freeze(block) if "redactedContent" in block else {"reasoningText": block}}
                )
            elif index in self._closed:
                content.append({kind: block})
        return {"output": {"message": {"content": content}}, "stopReason": self._stop, "usage": self._usage}
