"""The model's view, as a request for OpenAI's Responses API."""

import re
from collections.abc import Sequence
from typing import Any

from turnkeep._model import inline
from turnkeep._model.calls import is_pruned, result_of
from turnkeep._model.messages import Message
from turnkeep._model.parts import (
    Content,
    FilePart,
    Item,
    ProviderPart,
    ReasoningPart,
    Result,
    ResultPart,
    TextPart,
)
from turnkeep._model.size import capped
from turnkeep._model.values import EMPTY, to_text
from turnkeep._providers.openai_responses import client_outputs, rules
from turnkeep._providers.openai_responses.body import HELD, UNSTORED
from turnkeep._providers.openai_responses.read import CLIENT_CALLS, FORMAT
from turnkeep._wire import fixes, media
from turnkeep._wire.families import file_limits, openai
from turnkeep._wire.families.file_limits import FileLimits
from turnkeep._wire.families.hosts import AZURE
from turnkeep._wire.fields import Json
from turnkeep._wire.rules import Fix
from turnkeep._wire.writer import Call, Finding, Said, Target, Where, Writer, flagged, joined

# R10: keys beyond these fail.
_MESSAGE_KEYS = ("type", "id", "status", "phase")
_REASONING_KEYS = ("id", "summary", "content", "encrypted_content", "status")
_CALL_KEYS = ("id", "status", "namespace", "caller", "async")
_OUTPUT_KEYS = ("id", "status", "name", "namespace", "caller")
_INPUT_KEYS = ("prompt_cache_breakpoint", "detail", "file_id")
_OUTPUT_TEXT_KEYS = ("annotations", "logprobs")

_MAX_ARGUMENTS, _MAX_KEY, _MAX_ID = 1_048_576, 256, 64


class ResponsesWriter(Writer):
    format = FORMAT
    rules = rules.RULES
    call_id = re.compile(r"[\x21-\x7e]{1,64}")
    polices_ids = ("", "openai")
    ids_span_turns = False

    def __init__(self, target: Target, known: frozenset[Finding], declared: frozenset[str]) -> None:
        super().__init__(target, known, declared)
        # Each request copies it, and a dict is smaller and quicker to copy than a set.
        self._item_ids: dict[str, None] = {}
        # The call ids of items that go back whole, and of those that the client has yet to answer.
        self._item_calls: set[str] = set()
        self._unanswered: set[str] = set()
        self._has_reply = False
        self._is_openai = self.maker in ("", "openai")
        self._at_openai = self._is_openai and self.profile.host in ("", AZURE)

    @property
    def _hosts_own_keys(self) -> tuple[str, ...]:
        """A gateway puts the seal of the model behind it on a reasoning item."""
        return () if self._at_openai else ("signature", "format")

    def limits_on_files(self) -> FileLimits:
        return file_limits.of(self.profile, "openai")

    def overlooks_empty(self, message: Message) -> bool:
        return bool(message.parts) or not self._is_openai

    def overlooks_start(self, reply_follows: bool) -> bool:
        return reply_follows or self.maker != "qwen"

    def reads_image_type(self) -> bool:
        return self.maker == "openai"

    def holds_open(self, call_id: str) -> bool:
        return call_id in self._unanswered or (HELD in self.target.modes and not self._has_reply)

    def write_follow_up(self, part: ResultPart) -> bool:
        if part.follows or not all(map(self._takes_in_output, part.result.content)):
            return False
        self._unanswered.discard(part.call_id)
        kept = self.own(part.result.wire)
        self.turns.append(
            client_outputs.as_it_came(kept.keys, part.result)
            if kept and kept.form
            else self._output("function_call", part.call_id, part.result)
        )
        return True

    def _takes_in_output(self, part: object) -> bool:
        if type(part) is ProviderPart:
            return part.wire.format == FORMAT
        return type(part) is not FilePart or self.takes_file(part, "result")

    def takes_first(self, parts: Sequence[Said]) -> bool:
        return self.profile.assistant_first or HELD in self.target.modes

    def takes_file(self, part: FilePart, where: Where) -> bool:
        if where == "assistant" or media.kind_of(part) in ("audio", "video"):
            return False
        own = self.own(part.wire) is not None
        readable = own or media.kind_of(part) == "image" or part.mime == media.PDF
        return readable and (inline.is_inline(part) or media.is_on_web(part)) if part.url else own

    def refuses_reasoning(self, part: ReasoningPart) -> Fix | None:
        wire = self.own(part.wire)
        if not self.native or wire is None or self.profile.reasoning == "none":
            return fixes.REASONING_FOREIGN
        if wire.keys.get("id") is not None and not self._fits(wire.keys["id"], "rs"):
            return fixes.REASONING_UNSIGNED
        # R5: an id alone is of use only if the server kept the item, which it does not for a cut reply.
        kept = UNSTORED not in (*self.target.modes, wire.form) and wire.keys.get("id")
        if not (kept or any(map(wire.keys.get, ("encrypted_content", "content", "signature")))):
            return fixes.REASONING_UNSIGNED
        if wire.keys.get("id") is not None:
            self._item_ids[wire.keys["id"]] = None
        return None

    def refuses_block(self, part: ProviderPart, where: Where) -> Fix | None:
        item = part.wire.keys
        item_id, call_id = item.get("id"), str(item.get("call_id") or "")
        if part.kind == "item_reference" and UNSTORED in self.target.modes:
            return fixes.FOREIGN_BLOCK
        if isinstance(item_id, str) and item_id in self._item_ids:
            return fixes.FOREIGN_BLOCK
        if HELD in self.target.modes and not self._has_reply and where == "user":
            return None
        if (
            part.kind == "mcp_approval_response"
            and str(item.get("approval_request_id")) not in self._item_ids
        ):
            return fixes.UNPAIRED_SERVER
        if call_id and part.kind.endswith("_output"):
            if call_id not in self._item_calls:
                return fixes.UNPAIRED_SERVER
            self._unanswered.discard(call_id)
        elif call_id:
            if ("server", call_id) in self.known:
                return fixes.UNPAIRED_SERVER
            self._item_calls.add(call_id)
            if item.get("execution") == "client":
                self._unanswered.add(call_id)
        if isinstance(item_id, str):
            self._item_ids[item_id] = None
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
        developer = self.origin.spelling.form.endswith("developer") and self.profile.developer_role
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
        keys = self.keys_of_message(_MESSAGE_KEYS)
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
        return {"type": "input_file", **openai.render_file(part), **keys}

    def write_reply(self, parts: Sequence[Said], whole: bool) -> None:
        reshaped, self._has_reply = False, True
        for part in parts:
            if type(part) is Call and self._loses_shape(part):
                self.report(rules.CALL_SHAPE, part.id)
                reshaped = True
        # R3: the item that its reasoning produced is gone.
        if reshaped and any(type(part) is ReasoningPart for part in parts):
            self.report(fixes.OPAQUE, "reasoning")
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
                keys = self.keys(part.wire, (*_REASONING_KEYS, *self._hosts_own_keys))
                if nulls := [
                    key for key, value in (part.wire.keys if part.wire else EMPTY).items() if value is None
                ]:
                    self.report(fixes.KEYS, "null ones on a reasoning item", refused="status" in nulls)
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
        block: Json = {"type": "output_text", "text": part.text, "annotations": []}
        if form == "refusal":
            block = {"type": "refusal", "refusal": part.text}
        elif keys and self.native:
            block |= keys
        if open_item and own is None and form:
            self.turns[-1] = self.turns[-1] | {"content": [*self.turns[-1]["content"], block]}
            return True
        if own is None and form and self.turns and "phase" in self.turns[-1]:
            # R12: it is a later text of the same item.
            item = {"phase": self.turns[-1]["phase"]}
        item = self._checked(item, "msg", with_ids)
        # The SDK's types know output parts only on an item with an id, and take a string otherwise.
        # The server takes them without one too, so a history that has annotations so keeps them.
        annotated = own is not None and own.id is None and block.get("annotations")
        blocks = form in ("output_text", "refusal") and bool("id" in item or annotated)
        turn = {"role": "assistant", "content": [block] if blocks else part.text, **item}
        # llama.cpp needs the type, which OpenAI lets a history leave out.
        self.turns.append(turn if own is not None and self._at_openai else {"type": "message", **turn})
        return blocks

    def _item_keys(self, item: Item | None, allowed: tuple[str, ...]) -> Json:
        return EMPTY if item is None else self.known_keys(item.keys, allowed)

    def _fits(self, item_id: object, prefix: str) -> bool:
        """R7, R9: an item id is not used twice. OpenAI's also has its type's prefix, and is short."""
        if not isinstance(item_id, str) or item_id in self._item_ids:
            return False
        return not self._is_openai or (item_id.startswith(prefix) and len(item_id) <= _MAX_ID)

    def _checked(self, keys: Json, prefix: str, allowed: bool) -> Json:
        if "id" not in keys:
            return keys
        if allowed and self._fits(keys["id"], prefix):
            self._item_ids[keys["id"]] = None
            return keys
        self.report(rules.ITEM_ID, str(keys["id"]))
        return {key: value for key, value in keys.items() if key not in ("id", "status")}

    def _kind(self, call: Call) -> str:
        """A call in a shape of its own goes back so only with an output of that shape."""
        wire = call.part.notes.wire
        if wire is None or not wire.form or not self.native:
            return "function_call"
        if (kind := self.form_of(wire)) not in CLIENT_CALLS:
            return kind or "function_call"
        state = call.part.state
        result = result_of(state)
        if kind in client_outputs.FROM_TEXT and not state.attachments:
            fits = True
        else:
            whole = not is_pruned(state) and capped(result, self.target.setup.result_limit) is result
            own = self.form_of(result.wire) == f"{kind}_output"
            seen = (
                kind == "computer_call"
                and "image" in self.profile.media
                and client_outputs.screenshot_in(result)
            )
            fits = whole and bool(own or seen)
        return kind if fits and call.id == call.part.call_id else "function_call"

    def _loses_shape(self, call: Call) -> bool:
        if (wire := call.part.notes.wire) is None or wire.form not in CLIENT_CALLS:
            return False
        return self.native and wire.format == FORMAT and self._kind(call) == "function_call"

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
                self.report(rules.ARGUMENTS_SIZE, call.id)
                item["arguments"] = to_text({"LEFT_OUT": f"{len(arguments):,} characters of arguments"})
        if wire is None or (wire.form in CLIENT_CALLS and wire.format == FORMAT):
            return item
        keys = self._checked(
            self._item_keys(wire.item, _CALL_KEYS), "fc" if kind == "function_call" else "ctc", with_ids
        )
        item |= keys
        if keys.get("status", "completed") != "completed":
            del item["status"]
        return item

    def write_results(self, results: Sequence[tuple[Call, Result]]) -> None:
        for call, result in results:
            kind = self._kind(call)
            if kind in CLIENT_CALLS:
                self.turns.append(client_outputs.item(kind, call.id, result, result_of(call.part.state)))
            else:
                self.turns.append(self._output(kind, call.id, result))

    def _output(self, kind: str, call_id: str, result: Result) -> Json:
        output: Any = flagged(result)
        if not isinstance(output, str):
            output = [self._input(part) for part in output]
        item = {"type": f"{kind}_output", "call_id": call_id, "output": output}
        if result.wire is not None and not result.wire.form:
            item |= self._checked(self.keys(result.wire, _OUTPUT_KEYS), "", self.native)
        return item

    def assemble(self, prompt: Json, tools: list[Json], turns: list[Json], params: dict[str, Any]) -> Json:
        return {**prompt, **({"tools": tools} if tools else {}), "input": turns, **params}


def _has_long_key(value: object) -> bool:
    if isinstance(value, dict):
        return any(len(key) > _MAX_KEY or _has_long_key(item) for key, item in value.items())
    return isinstance(value, list) and any(map(_has_long_key, value))
