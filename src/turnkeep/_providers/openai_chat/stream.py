"""Chat Completions chunks, into the response that they add up to."""

from turnkeep._providers.openai_chat.read import REASONING_KEYS
from turnkeep._wire.accumulator import Accumulator, Pieces
from turnkeep._wire.fields import Json, as_list, as_object, id_at, object_at, text_at, without_nulls


class ChatStream(Accumulator):
    def __init__(self) -> None:
        super().__init__()
        self._message = Pieces({})
        self._calls: list[tuple[Json, Pieces]] = []
        self._by_index: dict[object, tuple[Json, Pieces]] = {}
        self._usage: Json = {}
        self._stop = ""

    def feed(self, event: Json) -> None:
        # The SDK's stream helper wraps each chunk in an event.
        chunk = object_at(event, "chunk") or event
        self.model = text_at(chunk, "model") or self.model
        self._usage = object_at(chunk, "usage") or self._usage
        for choice in as_list(chunk.get("choices"), '"choices"'):
            choice = as_object(choice, "a choice")
            if not choice.get("index"):
                self._delta(without_nulls(object_at(choice, "delta")))
                self._stop = text_at(choice, "finish_reason") or self._stop
        self.finished = self._stop not in ("", "error")

    def _delta(self, delta: Json) -> None:
        for call in as_list(delta.pop("tool_calls", None), '"tool_calls"'):
            self._call(without_nulls(as_object(call, "a tool call")))
        if "function_call" in delta:
            self._call({"index": 0, "function": delta.pop("function_call")})
        if isinstance(delta.get("content"), list):
            blocks = [as_object(block, "a content part") for block in delta["content"]]
            delta["content"] = "".join(text_at(block, "text") for block in blocks)
        if "audio" in delta:
            audio = without_nulls(as_object(delta.pop("audio"), '"audio"'))
            delta |= {"audio": {"id": audio["id"]}} if "id" in audio else {}
            delta.setdefault("content", text_at(audio, "transcript"))
        for key, value in delta.items():
            if key in ("content", "refusal", *REASONING_KEYS) and isinstance(value, str):
                self._message.append(key, value)
                self.grow(key, "reasoning" if key in REASONING_KEYS else "text", value)
            elif isinstance(value, list):
                self._message.fields.setdefault(key, []).extend(value)
            else:
                self._message.fields[key] = value

    def _call(self, delta: Json) -> None:
        index, call_id = id_at(delta, "index"), delta.get("id")
        known = self._by_index.get(index)
        # Some servers give every call the same index, or none: a new id then marks a new call.
        if known is None or (call_id and known[0].get("id") not in (None, "", call_id)):
            known = self._by_index[index] = {}, Pieces({})
            self._calls.append(known)
        call, body = known
        kind = "custom" if "custom" in delta else "function"
        for key, value in without_nulls(object_at(delta, kind)).items():
            if key in ("arguments", "input") and isinstance(value, str):
                body.append(key, value)
            elif value:
                body.fields[key] = value
        call.update({key: value for key, value in delta.items() if value and key != kind})

    def response(self) -> Json:
        calls = [
            call | {"custom" if call.get("type") == "custom" else "function": body.whole()}
            for call, body in self._calls
        ]
        choice = {"message": self._message.whole() | {"tool_calls": calls}, "finish_reason": self._stop}
        return {"model": self.model, "choices": [choice], "usage": self._usage}
