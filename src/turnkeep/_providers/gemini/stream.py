"""Gemini's stream chunks, into the response that they add up to."""

from turnkeep._providers.gemini.read import CANDIDATE, RESPONSE, SIGNATURE, grounding_of, parts_of
from turnkeep._providers.gemini.stream_arguments import CALL, Arguments
from turnkeep._wire.accumulator import Accumulator, Pieces
from turnkeep._wire.fields import Json, as_list, as_object, object_at, respell, text_at, without_nulls


class GeminiStream(Accumulator):
    def __init__(self) -> None:
        super().__init__()
        self._parts: list[Pieces] = []
        self._envelope: Json = {}
        self._grounding: list[object] = []
        self._stop = self._detail = ""
        self._signed_at_start = False
        # The part of a call whose arguments are still arriving.
        self._open_call: tuple[Json, Arguments] | None = None

    def feed(self, event: Json) -> None:
        chunk = respell(event, RESPONSE)
        said = {key: chunk[key] for key in RESPONSE if chunk.get(key)}
        # Vertex sends a usage with no counts in it until it has them.
        if "usageMetadata" in self._envelope and not any(
            isinstance(count, int) for count in object_at(chunk, "usageMetadata").values()
        ):
            said.pop("usageMetadata", None)
        self._envelope |= said
        self.model = text_at(self._envelope, "modelVersion")
        for candidate in as_list(chunk.get("candidates"), '"candidates"'):
            candidate = respell(as_object(candidate, "a candidate"), CANDIDATE)
            if not candidate.get("index"):
                for part in parts_of(object_at(candidate, "content")):
                    self._add(part)
                self._grounding += grounding_of(candidate)
                self._stop = text_at(candidate, "finishReason") or self._stop
                self._detail = text_at(candidate, "finishMessage") or self._detail
        blocked = any(map(object_at(chunk, "promptFeedback").get, ("blockReason", "block_reason")))
        self.finished = self.finished or bool(self._stop or blocked)

    def _add(self, part: Json) -> None:
        call = respell(object_at(part, "functionCall"), CALL)
        if "functionCall" in part and (self._open_call or any(map(call.get, CALL))):
            self._add_to_call(part, call)
            return
        if self._fills_in(call):
            self._parts[-1].fields |= without_nulls(part)
            return
        if "text" not in part:
            self._parts.append(Pieces(part))
            return
        text, thought = text_at(part, "text"), bool(part.get("thought"))
        last = self._parts[-1].fields if self._parts else {}
        # G5: no part may lose its signature. One that comes with the first words is the whole text's.
        sealed = SIGNATURE in last and (SIGNATURE in part or not self._signed_at_start)
        if "text" not in last or bool(last.get("thought")) != thought or sealed:
            if not text and SIGNATURE not in part:
                return
            self._parts.append(Pieces({}))
            self._signed_at_start = bool(text) and SIGNATURE in part
        self._parts[-1].fields |= part | {"text": ""}
        self._parts[-1].append("text", text)
        self.grow(len(self._parts), "reasoning" if thought else "text", text)

    def _fills_in(self, call: Json) -> bool:
        """A gateway may send a call with no arguments, and then again with them."""
        last = object_at(self._parts[-1].fields, "functionCall") if call.get("id") and self._parts else {}
        return (
            bool(last)
            and not last.get("args")
            and all(last.get(key) == call.get(key) for key in ("id", "name"))
        )

    def _add_to_call(self, part: Json, call: Json) -> None:
        if self._open_call is None or call.get("name"):
            # Until the call ends, its arguments are invalid on purpose, so that a cut call never runs.
            begun = {"id": call.get("id"), "name": call.get("name"), "args": "\u2026"}
            self._parts.append(Pieces(part | {"functionCall": begun}))
            self._open_call = self._parts[-1].fields, Arguments()
        fields, arguments = self._open_call
        fields |= {key: value for key, value in part.items() if key != "functionCall"}
        arguments.add(call.get("partialArgs"))
        if not call.get("willContinue"):
            fields["functionCall"] = fields["functionCall"] | {"args": call.get("args") or arguments.whole()}
            self._open_call = None

    def response(self) -> Json:
        content = {"parts": [part.whole() for part in self._parts]}
        candidate = {"content": content, "finishReason": self._stop, "finishMessage": self._detail}
        grounding = {"groundingMetadata": {"groundingChunks": self._grounding}} if self._grounding else {}
        return self._envelope | {"candidates": [candidate | grounding]}
