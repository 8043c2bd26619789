"""The model's view, as a request for OpenAI's Responses API."""

import re
from collections.abc import Sequence
from typing import Any

from turnkeep._model import inline
from turnkeep._model.calls import result_of
from turnkeep._model.messages import Message
from turnkeep._model.parts import (
    Content,
    FilePart,
    Item,
    ProviderPart,
    ReasoningPart,
    Result,
    TextPart,
    ToolPart,
    Wire,
)
from turnkeep._model.size import capped
from turnkeep._model.values import EMPTY, to_text
from turnkeep._providers.openai_responses import client_outputs as outputs
from turnkeep._providers.openai_responses.read import CLIENT_CALLS
from turnkeep._wire import media
from turnkeep._wire.fields import Json
from turnkeep._wire.names import RESPONSES
from turnkeep._wire.writer import Call, Finding, Said, Target, Where, Writer, arguments_of, flagged, joined

# R10: keys beyond these fail.
_MESSAGE_KEYS = ("type", "id", "status", "phase")
_REASONING_KEYS = ("id", "summary", "content", "encrypted_content", "status")
_CALL_KEYS = ("id", "status", "namespace", "caller", "async")
_OUTPUT_KEYS = ("id", "status", "name", "namespace", "caller")
_INPUT_KEYS = ("prompt_cache_breakpoint", "detail", "file_id")
_OUTPUT_TEXT_KEYS = ("annotations", "logprobs")

_NO_LOGPROBS: Json = {"logprobs": []}

_MAX_ARGUMENTS, _MAX_KEY, _MAX_ID = 1_048_576, 256, 64


class ResponsesWriter(Writer):
    format = RESPONSES
    call_id = re.compile(r"[\x21-\x7e]{1,64}")

    def __init__(self, target: Target, known: frozenset[Finding]) -> None:
        super().__init__(target, known)
        self._item_ids: set[str] = set()
        # The call ids of items that go back whole, and of those that the client has yet to answer.
        self._item_calls: set[str] = set()
        self._unanswered: set[str] = set()

    def takes_file(self, part: FilePart, where: Where) -> bool:
        if where == "assistant" or media.kind_of(part) in ("audio", "video"):
            return False
        own = self.own(part.wire) is not None
        readable = own or media.kind_of(part) == "image" or part.mime == media.PDF
        return readable and (inline.is_inline(part) or media.is_on_web(part)) if part.url else own

    def refuses_reasoning(self, part: ReasoningPart) -> str | None:
        wire = self.own(part.wire)
        if not self.native or wire is None or self.profile.reasoning == "none":
            return "reasoning-foreign"
        if wire.keys.get("id") is not None and not self._fits(wire.keys["id"], "rs"):
            return "reasoning-unsigned"
        # R5: an id alone is of use only if the server kept the item, which it does not for a cut reply.
        kept = self.target.stores_items and wire.form != "unstored" and wire.keys.get("id")
        if not (wire.keys.get("encrypted_content") or wire.keys.get("content") or kept):
            return "reasoning-unsigned"
        if wire.keys.get("id") is not None:
            self._item_ids.add(wire.keys["id"])
        return None

    def refuses_block(self, part: ProviderPart, where: Where) -> str | None:
        item = part.wire.keys
        item_id, call_id = item.get("id"), str(item.get("call_id") or "")
        if part.kind == "item_reference" and not self.target.stores_items:
            return "foreign-block"
        if isinstance(item_id, str) and item_id in self._item_ids:
            return "foreign-block"
        if (
            part.kind == "mcp_approval_response"
            and str(item.get("approval_request_id")) not in self._item_ids
        ):
            return "unpaired-server"
        if call_id and part.kind.endswith("_output"):
            if call_id not in self._item_calls:
                return "unpaired-server"
            self._unanswered.discard(call_id)
        elif call_id:
            if ("server", call_id) in self.known:
                return "unpaired-server"
            self._item_calls.add(call_id)
            self._unanswered.update([call_id] if item.get("execution") == "client" else [])
        self._item_ids.update([item_id] if isinstance(item_id, str) else [])
        return None

    def close(self) -> None:
        self.found.update(("server", call_id) for call_id in self._unanswered)

    def keeps_blank(self, part: TextPart) -> bool:
        # R3: the item that reasoning produced must follow it, even an empty one.
        wire = self.own(part.wire)
        return self.native and wire is not None and wire.item is not None and wire.item.id is not None

    def takes_system(self, after_user: bool) -> bool:
        return self.profile.later_system

    def wants_text_first(self) -> bool:
        return not self.profile.text_after_calls

    def write_prompt(self, prompt: Sequence[tuple[Message, Sequence[Content]]]) -> Json:
        instructions: list[Content] = []
        for message, parts in prompt:
            self.origin = message.info.origin
            if self.form in ("", "instructions") or (len(prompt) > 1 and not self.profile.later_system):
                instructions += parts
            else:
                self.write_system(parts)
        return {"instructions": joined(instructions)} if instructions else {}

    def write_system(self, parts: Sequence[Content]) -> None:
        developer = self.origin.form.endswith("developer") and self.profile.developer_role
        self._write_input("developer" if developer else "system", parts)

    def write_user(self, parts: Sequence[Content]) -> None:
        if self.form == "item" and type(parts[0]) is ProviderPart:
            self.turns.append(parts[0].wire.keys)
        else:
            self._write_input("user", parts)

    def _write_input(self, role: str, parts: Sequence[Content]) -> None:
        content: Any = [self._input(part) for part in parts]
        if len(parts) == 1 and type(parts[0]) is TextPart and not self.form.startswith("blocks"):
            content = parts[0].text
        keys = self.keys(Wire(self.origin.format, "", self.origin.keys), _MESSAGE_KEYS)
        self.turns.append({"role": role, "content": content, **self._checked(keys, "msg", True)})

    def _input(self, part: Content) -> Json:
        if isinstance(part, ProviderPart):
            return part.wire.keys
        keys = self.keys(part.wire, _INPUT_KEYS)
        if isinstance(part, TextPart):
            return {"type": "input_text", "text": part.text, **keys}
        if media.kind_of(part) == "image":
            return {
                "type": "input_image",
                "detail": "auto",
                **({"image_url": part.url} if part.url else {}),
                **keys,
            }
        return {"type": "input_file", **media.openai_file(part), **keys}

    def write_reply(self, parts: Sequence[Said], whole: bool) -> None:
        if reshaped := [part for part in parts if type(part) is Call and self._loses_shape(part)]:
            for call in reshaped:
                self.report("call-shape", call.id)
            # R3: the item that its reasoning produced is gone.
            if any(type(part) is ReasoningPart for part in parts):
                self.report("opaque", "reasoning")
                parts, whole = [part for part in parts if type(part) is not ReasoningPart], False
        # R4: an item that is sent with its id needs the reasoning that came with it.
        with_ids = self.native and whole
        open_item = False
        for part in parts:
            if type(part) is TextPart:
                open_item = self._write_text(part, with_ids, open_item)
                continue
            open_item = False
            if type(part) is Call:
                self.turns.append(self._call(part, with_ids))
            elif type(part) is ReasoningPart:
                keys = self.keys(part.wire, _REASONING_KEYS)
                if any(value is None for value in (part.wire.keys if part.wire else EMPTY).values()):
                    self.report("keys", "null ones on a reasoning item")
                self.turns.append({"type": "reasoning", "summary": [], **keys})
            elif type(part) is ProviderPart:
                self.turns.append(part.wire.keys)

    def _write_text(self, part: TextPart, with_ids: bool, open_item: bool) -> bool:
        """Returns whether it left an item that the next text may join."""
        if part.wire is None:
            self.turns.append({"type": "message", "role": "assistant", "content": part.text})
            return False
        keys, form, own = self.keys(part.wire, _OUTPUT_TEXT_KEYS), self.form_of(part.wire), part.wire.item
        item = self._item_keys(own, _MESSAGE_KEYS)
        block = {"type": "output_text", "text": part.text, "annotations": [], **(keys if self.native else {})}
        block = {"type": "refusal", "refusal": part.text} if form == "refusal" else block
        if open_item and own is None and form:
            self.turns[-1] = self.turns[-1] | {"content": [*self.turns[-1]["content"], block]}
            return True
        if own is None and form and self.turns and "phase" in self.turns[-1]:
            # R12: it is a later text of the same item.
            item = {"phase": self.turns[-1]["phase"]}
        item = self._checked(item, "msg", with_ids)
        # The SDK's types know output parts only on an item with an id, and take a string otherwise.
        blocks = form in ("output_text", "refusal") and "id" in item
        # llama.cpp needs the type, which OpenAI lets a history leave out.
        typed = {} if own is not None and self.profile.issuer in ("", "openai") else {"type": "message"}
        self.turns.append({**typed, "role": "assistant", "content": [block] if blocks else part.text, **item})
        return blocks

    def _item_keys(self, item: Item | None, allowed: tuple[str, ...]) -> Json:
        return EMPTY if item is None else self.keys(Wire(RESPONSES, "", item.keys), allowed)

    def _fits(self, item_id: object, prefix: str) -> bool:
        """R7, R9: an item id has its type's prefix, is short, and is not used twice."""
        short = isinstance(item_id, str) and item_id.startswith(prefix) and len(item_id) <= _MAX_ID
        return short and item_id not in self._item_ids

    def _checked(self, keys: Json, prefix: str, allowed: bool) -> Json:
        if "id" not in keys:
            return keys
        item_id = str(keys["id"])
        if allowed and self._fits(keys["id"], prefix):
            self._item_ids.add(item_id)
            return keys
        self.report("item-id", item_id)
        return {key: value for key, value in keys.items() if key not in ("id", "status")}

    def _kind(self, call: Call) -> str:
        """A call in a shape of its own goes back so only with an output of that shape."""
        if not self.native:
            return "function_call"
        kind = self.form_of(call.part.notes.wire)
        if kind not in CLIENT_CALLS:
            return kind or "function_call"
        state = call.part.state
        result = result_of(state)
        if kind in outputs.FROM_TEXT and not state.attachments:
            fits = True
        else:
            cleared = state.time is not None and state.time.compacted
            whole = not cleared and capped(result, self.target.setup.result_limit) is result
            own = self.form_of(result.wire) == f"{kind}_output"
            seen = kind == "computer_call" and "image" in self.profile.media and outputs.screenshot_in(result)
            fits = whole and bool(own or seen)
        return kind if fits and call.id == call.part.call_id else "function_call"

    def _loses_shape(self, call: Call) -> bool:
        own = self.native and self.form_of(call.part.notes.wire) in CLIENT_CALLS
        return own and self._kind(call) == "function_call"

    def _call(self, call: Call, with_ids: bool) -> Json:
        kind, wire = self._kind(call), call.part.notes.wire
        if kind in CLIENT_CALLS and wire is not None:
            return {"type": kind, "call_id": call.id, **call.input, **self._checked(wire.keys, "", with_ids)}
        item = {"type": kind, "call_id": call.id, "name": call.name}
        if kind == "custom_tool_call":
            item["input"] = call.input.get("input", "")
        else:
            item["arguments"] = arguments = call.arguments
            if len(arguments) > _MAX_ARGUMENTS or (len(arguments) > _MAX_KEY and _has_long_key(call.input)):
                self.report("arguments-size", call.id)
                item["arguments"] = to_text({"LEFT_OUT": f"{len(arguments):,} characters of arguments"})
        if wire is None or self.form_of(wire) in CLIENT_CALLS:
            return item
        keys = self._checked(
            self._item_keys(wire.item, _CALL_KEYS), "fc" if kind == "function_call" else "ctc", with_ids
        )
        return item | {key: value for key, value in keys.items() if key != "status" or value == "completed"}

    def write_results(self, results: Sequence[tuple[Call, Result]]) -> None:
        for call, result in results:
            kind = self._kind(call)
            if kind in CLIENT_CALLS:
                self.turns.append(outputs.item(kind, call.id, result))
                continue
            output: Any = flagged(result)
            if not isinstance(output, str):
                output = [self._input(part) for part in output]
            item = {"type": f"{kind}_output", "call_id": call.id, "output": output}
            if result.wire is not None and not result.wire.form:
                item |= self._checked(self.keys(result.wire, _OUTPUT_KEYS), "", self.native)
            self.turns.append(item)

    def write_round(self, text: TextPart | None, call: ToolPart, output: str) -> bool:
        """Takes items that have no id, or that are completed and as this issuer gave them."""
        arguments, call_id = arguments_of(call), call.call_id
        if len(arguments) > _MAX_KEY and (len(arguments) > _MAX_ARGUMENTS or _has_long_key(call.state.input)):
            return False
        asked = {"type": "function_call", "call_id": call_id, "name": call.tool, "arguments": arguments}
        call_item = ""
        if (wire := call.notes.wire) is not None:
            if wire.form or not (call_item := self._usual_id(wire, "fc", None)):
                return False
            asked["id"], asked["status"] = call_item, "completed"
        if text is not None:
            if (wire := text.wire) is None:
                self.turns.append({"type": "message", "role": "assistant", "content": text.text})
            elif wire.form == "output_text" and (item := self._usual_id(wire, "msg", "message")):
                block: Json = {"type": "output_text", "text": text.text, "annotations": []}
                content = [block | wire.keys if wire.keys else block]
                self.turns.append(
                    {
                        "role": "assistant",
                        "content": content,
                        "type": "message",
                        "id": item,
                        "status": "completed",
                    }
                )
                self._item_ids.add(item)
            else:
                return False
        if call_item:
            self._item_ids.add(call_item)
        self.turns += asked, {"type": "function_call_output", "call_id": call_id, "output": output}
        return True

    def _usual_id(self, wire: Wire, prefix: str, kind: str | None) -> str:
        """The id of a completed item that has nothing else to say, if it can go back."""
        item = wire.item
        if item is None or item.status != "completed" or item.type != kind or item.phase is not None:
            return ""
        if item.others or not self.native or (wire.keys and wire.keys != _NO_LOGPROBS):
            return ""
        name = item.id or ""
        return name if name.startswith(prefix) and len(name) <= _MAX_ID and name not in self._item_ids else ""

    def assemble(self, prompt: Json, tools: list[Json], turns: list[Json], params: dict[str, Any]) -> Json:
        return {**prompt, **({"tools": tools} if tools else {}), "input": turns, **params}


def _has_long_key(value: object) -> bool:
    if isinstance(value, dict):
        return any(len(key) > _MAX_KEY or _has_long_key(item) for key, item in value.items())
    return isinstance(value, list) and any(map(_has_long_key, value))
