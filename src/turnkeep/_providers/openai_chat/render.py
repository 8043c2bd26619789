"""The model's view, as a request for Chat Completions."""

import re
from collections.abc import Sequence
from typing import Any

from turnkeep._model import inline
from turnkeep._model.messages import Message
from turnkeep._model.origin import NO_ORIGIN
from turnkeep._model.parts import (
    Content,
    FilePart,
    ProviderPart,
    ReasoningPart,
    Result,
    TextPart,
    Wire,
)
from turnkeep._model.values import EMPTY
from turnkeep._providers.openai_chat import rules
from turnkeep._providers.openai_chat.read import ECHOED, FORMAT, REASONING_KEYS
from turnkeep._wire import fixes, media
from turnkeep._wire.families import openai
from turnkeep._wire.families.gemini import SKIP_SIGNATURE
from turnkeep._wire.fields import Json
from turnkeep._wire.rules import Fix
from turnkeep._wire.tools import plain_name
from turnkeep._wire.writer import Call, Said, Where, Writer, flagged, joined

_NINE = re.compile(r"[a-zA-Z0-9]{9}")
_AUDIO = {"audio/wav": "wav", "audio/x-wav": "wav", "audio/mpeg": "mp3", "audio/mp3": "mp3"}
_INNER_KEYS = ("detail", "file_id")


class ChatWriter(Writer):
    format = FORMAT
    rules = rules.RULES
    call_id = re.compile(r"[\x21-\x7e]{1,40}")
    places_reasoning = False

    def refuses_id(self, call_id: str) -> Fix | None:
        if self.profile.free_ids:
            return super().refuses_id(call_id)
        return None if _NINE.fullmatch(call_id) else rules.ID_MISTRAL

    def new_id(self, call_id: str, digest: str) -> str:
        return super().new_id(call_id, digest) if self.profile.free_ids else digest[:9]

    def takes_file(self, part: FilePart, where: Where) -> bool:
        if where != "user":
            return False
        if not part.url:
            return self.own(part.wire) is not None
        if media.kind_of(part) == "image":
            return inline.is_inline(part) or media.is_on_web(part)
        own = self.own(part.wire) is not None
        return inline.is_inline(part) and (part.mime in _AUDIO or part.mime == media.PDF or own)

    def refuses_reasoning(self, part: ReasoningPart) -> Fix | None:
        profile = self.profile
        own = self.native and (profile.unknown_keys or self.origin.issuer == profile.issuer)
        wanted = profile.reasoning == "required" and bool(part.text or own)
        return None if wanted or (profile.reasoning == "own" and own) else fixes.REASONING_FOREIGN

    def keeps_empty_reply(self) -> bool:
        return self.native and self._lenient and bool(self.origin.spelling.keys.get("audio"))

    def takes_system(self, after_user: bool) -> bool:
        return self.profile.later_system

    def takes_after_result(self, parts: Sequence[Content]) -> bool:
        return self.profile.user_after_result

    def write_prompt(self, prompt: Sequence[tuple[Message, Sequence[Content]]]) -> Json:
        if len(prompt) > 1 and not self.profile.later_system:
            self.report(fixes.MERGED_SYSTEM)
            self.turns.append({"role": "system", "content": joined([p for _, ps in prompt for p in ps])})
            return {}
        for message, parts in prompt:
            self.origin, self.native = message.info.origin, True
            self.write_system(parts)
        return {}

    def write_system(self, parts: Sequence[Content]) -> None:
        developer = self.origin.spelling.form.endswith("developer") and self.profile.developer_role
        content = self._content(parts) if self.form.startswith("blocks") else joined(parts)
        role = "developer" if developer else "system"
        self.turns.append({"role": role, "content": content, **self._message_keys()})

    def write_user(self, parts: Sequence[Content]) -> None:
        content = self._content(parts)
        if self.profile.repeated_roles or not self.turns or self.turns[-1]["role"] != "user":
            self.turns.append({"role": "user", "content": content, **self._message_keys()})
            return
        self.report(rules.ALTERNATE)
        earlier = self.turns[-1]["content"]
        if isinstance(earlier, str) and isinstance(content, str):
            self.turns[-1] = self.turns[-1] | {"content": f"{earlier}\n\n{content}"}
        else:
            self.merge("user", [self._block(part) for part in parts])

    def write_reply(self, parts: Sequence[Said], whole: bool) -> None:
        calls: list[Json] = []
        content, turn = [], {"role": "assistant", **self._message_keys()}
        for part in parts:
            if type(part) is Call:
                calls.append(self._call(part, first=not calls))
            elif type(part) is ReasoningPart:
                key = self.form_of(part.wire) if self.native else ""
                key = key if key in REASONING_KEYS and self.profile.reasoning == "own" else REASONING_KEYS[0]
                turn[key] = turn[key] + "\n\n" + part.text if key in turn else part.text
            elif type(part) is TextPart and self.form_of(part.wire) == "refusal" and self._lenient:
                turn["refusal"] = part.text
            elif isinstance(part, TextPart | ProviderPart):
                content.append(part)
        if content:
            blocks = self.form == "blocks" or any(type(part) is ProviderPart for part in content)
            turn["content"] = [self._block(part) for part in content] if blocks else joined(content)
        elif not calls and "audio" not in turn:
            # C4: content may be null only beside calls or audio.
            turn["content"] = turn.pop("refusal", "")
        elif self.form != "absent":
            turn["content"] = None
        if calls:
            self._with_calls(turn, calls)
        self._append_reply(turn)

    def _with_calls(self, turn: Json, calls: list[Json]) -> None:
        turn["tool_calls"] = calls
        if self.profile.reasoning == "required" and "reasoning_content" not in turn:
            self.report(rules.REASONING_MISSING)
            turn["reasoning_content"] = " "
        if turn.get("content") and not self.profile.text_beside_calls:
            self.report(rules.TEXT_WITH_CALL)
            self._append_reply({"role": "assistant", "content": turn["content"]})
            # L4 counts that text as a turn, so the answer after the results needs a user turn before it.
            self.turns.append({"role": "user", "content": "Continue."})
            turn["content"] = None

    def _append_reply(self, turn: Json) -> None:
        if self.turns and self.turns[-1]["role"] == "assistant" and not self.profile.repeated_roles:
            self.report(rules.ALTERNATE)
            self.turns.append({"role": "user", "content": "Continue."})
        self.turns.append(turn)

    def _call(self, call: Call, first: bool) -> Json:
        wire = call.part.notes.wire
        keys = self._tolerated(wire.keys) if wire is not None and wire.format == FORMAT else EMPTY
        if first and self._needs_signatures and "extra_content" not in keys:
            self.report(fixes.SIGNATURE_MISSING, call.id)
            keys = keys | {"extra_content": {"google": {"thought_signature": SKIP_SIGNATURE}}}
        if wire is not None and self.native and self.form_of(wire) == "custom" and self._lenient:
            custom = {"name": call.name, "input": call.input.get("input", "")}
            return {"id": call.id, "type": "custom", "custom": custom, **keys}
        function = {"name": call.name, "arguments": call.arguments}
        return {"id": call.id, "type": "function", "function": function, **keys}

    def write_results(self, results: Sequence[tuple[Call, Result]]) -> None:
        self.origin, self.native = NO_ORIGIN, True
        for call, result in results:
            content: Any = flagged(result)
            if not isinstance(content, str):
                several = len(content) > 1 or any(type(part) is not TextPart for part in content)
                blocks = self._lenient and (several or result.wire is not None or content[0].wire is not None)
                content = [self._block(part) for part in content] if blocks else joined(content)
            turn = {"role": "tool", "tool_call_id": call.id, "content": content}
            if (wire := self.own(result.wire)) is not None:
                turn |= self._tolerated(wire.keys, also="name")
            self.turns.append(turn)

    @property
    def _needs_signatures(self) -> bool:
        return self.profile.call_signatures and self.profile.issuer in ("google", "vertex")

    @property
    def _lenient(self) -> bool:
        return self.profile.unknown_keys

    def _message_keys(self) -> Json:
        return (
            self._tolerated(self.origin.spelling.keys)
            if self.origin.spelling.keys and self.origin.format == FORMAT
            else EMPTY
        )

    def _tolerated(self, keys: Json, also: str = "") -> Json:
        """M6: some servers refuse any key that they do not know, even a null one."""
        kept = {key: value for key, value in keys.items() if value is not None and key not in ECHOED}
        own = self.native and self.origin.issuer and self.origin.issuer == self.profile.issuer
        if not self._lenient and not (own and self.profile.reasoning != "none"):
            kept = {key: value for key, value in kept.items() if key == also}
            if dropped := [key for key in keys if key not in kept]:
                self.report(fixes.KEYS, ", ".join(dropped))
        elif not self.native and (dropped := [key for key in kept if key != "name"]):
            self.report(fixes.OPAQUE, ", ".join(dropped))
            kept = {key: value for key, value in kept.items() if key == "name"}
        if "name" in kept and (name := plain_name(str(kept["name"]), self.tool_name)) != kept["name"]:
            self.report(fixes.NAME, str(kept["name"]))
            kept["name"] = name
        return kept

    def _content(self, parts: Sequence[Content]) -> str | list[Json]:
        if len(parts) == 1 and type(parts[0]) is TextPart and not self.form.startswith("blocks"):
            return parts[0].text
        return [self._block(part) for part in parts]

    def _block(self, part: Content) -> Json:
        if type(part) is ProviderPart:
            return part.wire.keys
        keys = (self.own(part.wire) or Wire(FORMAT)).keys
        inner = {key: keys[key] for key in _INNER_KEYS if keys.get(key) is not None}
        outer = self._tolerated({key: value for key, value in keys.items() if key not in _INNER_KEYS})
        if isinstance(part, TextPart):
            kind = "refusal" if self.form_of(part.wire) == "refusal part" and self._lenient else "text"
            return {"type": kind, kind: part.text, **outer}
        assert isinstance(part, FilePart)
        if media.kind_of(part) == "image":
            return {"type": "image_url", "image_url": {"url": part.url, **inner}, **outer}
        if media.kind_of(part) == "audio":
            audio = {"data": inline.payload(part), "format": _AUDIO.get(part.mime, "wav")}
            return {"type": "input_audio", "input_audio": audio, **outer}
        return {"type": "file", "file": openai.render_file(part) | inner, **outer}

    def assemble(self, prompt: Json, tools: list[Json], turns: list[Json], params: dict[str, Any]) -> Json:
        return {**({"tools": tools} if tools else {}), "messages": turns, **params}
