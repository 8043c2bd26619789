"""Chat Completions chunks, into the response that they add up to."""

from turnkeep._providers.openai_chat import errors, reasoning
from turnkeep._providers.openai_chat.read_response import SOURCES, counts_output, error_in, usage_in
from turnkeep._providers.openai_chat.stream_blocks import Blocks
from turnkeep._providers.openai_chat.stream_calls import Calls
from turnkeep._wire.accumulator import Accumulator, Pieces
from turnkeep._wire.fields import Json, as_list, as_object, object_at, text_at, without_nulls

_OF_CHOICE = ("finish_reason", "native_finish_reason", "message")
_IN_FRAGMENTS = (*reasoning.LISTS, "executed_tools")


class ChatStream(Accumulator):
    def __init__(self) -> None:
        super().__init__()
        self._message = Pieces({})
        self._lists: dict[str, Blocks] = {}
        self._calls = Calls()
        self._envelope: Json = {}
        self._choice: Json = {}
        self._usage: Json = {}
        self._begun = False

    def feed(self, event: Json) -> None:
        # The SDK's stream helper wraps each chunk in an event, and repeats it in events of its own.
        chunk = object_at(event, "chunk") or event
        if "choices" not in chunk and "type" in chunk:
            return
        self.model = text_at(chunk, "model") or self.model
        self._envelope |= {key: chunk[key] for key in SOURCES if chunk.get(key)}
        choices = [as_object(one, "a choice") for one in as_list(chunk.get("choices"), '"choices"')]
        choice = next((one for one in choices if not one.get("index")), {})
        usage, delta = usage_in(chunk, choice), without_nulls(object_at(choice, "delta"))
        says_more = any(value for key, value in delta.items() if key != "role")
        self._begun = self._begun or says_more
        self._delta(delta)
        self._choice |= {key: choice[key] for key in _OF_CHOICE if choice.get(key)}
        self.error = self.error or error_in(chunk, choice)
        # With no finish reason, only a closing count shows that the end came. Some count in every chunk.
        closing = self._begun and not says_more and counts_output(usage) and not (choices and self._usage)
        self._usage |= {key: value for key, value in usage.items() if value}
        self.finished = "finish_reason" in self._choice or closing or (self.finished and not choices)

    def _delta(self, delta: Json) -> None:
        for call in as_list(delta.pop("tool_calls", None), '"tool_calls"'):
            self._calls.add(as_object(call, "a tool call"))
        if any(object_at(delta, "function_call").values()):
            self._calls.add({"index": 0, "function": delta["function_call"]})
        if audio := without_nulls(object_at(delta, "audio")):
            self._message.fields |= {"audio": {"id": audio["id"]}} if audio.get("id") else {}
            delta["content"] = delta.get("content") or text_at(audio, "transcript")
        self.grow("", "reasoning", "".join(reasoning.texts_in(delta)))
        for key, value in delta.items():
            if key == "content":
                self._content(value)
            elif key in ("refusal", *reasoning.KEYS) and isinstance(value, str):
                self._message.append(key, value)
                self.grow(key, "text", value if key == "refusal" else "")
            elif key in _IN_FRAGMENTS and isinstance(value, list):
                for fragment in value:
                    self._lists.setdefault(key, Blocks()).add(as_object(fragment, f'an entry of "{key}"'))
            elif isinstance(value, list):
                self._message.fields.setdefault(key, []).extend(value)
            elif value and key not in ("function_call", "audio"):
                self._message.fields[key] = value

    def _content(self, content: object) -> None:
        for one in [content] if isinstance(content, str | dict) else as_list(content, '"content"'):
            block = (
                {"type": "text", "text": one} if isinstance(one, str) else as_object(one, "a content part")
            )
            if block.get("type") == "thinking":
                self.grow("", "reasoning", reasoning.words_of(block))
            elif block.get("type", "text") == "text":
                if not (text := text_at(block, "text")):
                    continue
                self.grow("", "text", text)
                block = block | {"type": "text"}
            self._lists.setdefault("content", Blocks()).add(block)

    def response(self) -> Json:
        message = self._message.whole() | {key: blocks.whole() for key, blocks in self._lists.items()}
        content = message.get("content", [])
        if len(content) == 1 and content[0].keys() == {"type", "text"}:
            message["content"] = content[0]["text"]
        message["tool_calls"] = self._calls.whole(
            errors.STOPS.meaning(text_at(self._choice, "finish_reason")) == "length"
        )
        # A gateway that cannot stream sends the whole message in a chunk, and no delta.
        if not any(value for key, value in message.items() if key != "role"):
            message = object_at(self._choice, "message") or message
        choice = self._choice | {"message": message}
        return self._envelope | {"model": self.model, "choices": [choice], "usage": self._usage}
