"""The model's view, as arguments for google-genai's `generate_content`."""

import re
from collections.abc import Sequence
from typing import Any

from turnkeep._model import inline
from turnkeep._model.messages import Message
from turnkeep._model.parts import Content, FilePart, ProviderPart, ReasoningPart, Result, TextPart, Wire
from turnkeep._providers.gemini import rules
from turnkeep._providers.gemini.read import FORMAT, QUALIFIERS, SIGNATURE
from turnkeep._providers.gemini.tools import GeminiTools
from turnkeep._wire import fixes, media, stand_in_text
from turnkeep._wire.families import file_limits
from turnkeep._wire.families.file_limits import FileLimits
from turnkeep._wire.families.gemini import SKIP_SIGNATURE
from turnkeep._wire.fields import Json, as_object, parsed_or, without_nulls
from turnkeep._wire.rules import Fix
from turnkeep._wire.writer import Call, Finding, Said, Target, Where, Writer, joined

_NESTED_TYPES = ("image/png", "image/jpeg", "image/webp", media.PDF, "text/plain")
_RESPONSE_KEYS = ("scheduling", "willContinue", "will_continue")


class GeminiWriter(Writer):
    format = FORMAT
    rules = rules.RULES
    call_id = re.compile(r".+", re.DOTALL)
    tool_name = GeminiTools.names
    ids_span_turns = False

    def __init__(self, target: Target, known: frozenset[Finding], declared: frozenset[str]) -> None:
        super().__init__(target, known, declared)
        # Replies of the current turn that were read without a signature and have been left so.
        self._unsigned: list[str] = []
        self._order: list[Call] = []

    def limits_on_files(self) -> FileLimits:
        return file_limits.GEMINI

    def overlooks_blank(self, part: TextPart, beside_text: bool) -> bool:
        return True

    def overlooks_empty(self, message: Message) -> bool:
        return bool(message.parts)

    def takes_file(self, part: FilePart, where: Where) -> bool:
        own = self.own(part.wire) is not None
        if where == "assistant":
            return own and self.native
        # An inline image of another type is converted to one of these.
        converts = media.kind_of(part) == "image" and inline.is_inline(part) and "hei" not in part.mime
        if where == "result" and not (
            converts or (part.mime in _NESTED_TYPES and (own or inline.is_inline(part)))
        ):
            return False
        if inline.is_inline(part):
            return "*" not in part.mime and inline.decode(inline.payload(part)) is not None
        # Its uploads have addresses that are not on the web.
        return bool(part.url) and (own or part.url.startswith(("gs://", "https://", "http://")))

    def refuses_reasoning(self, part: ReasoningPart) -> Fix | None:
        if not self.native:
            return fixes.REASONING_FOREIGN
        return None if part.text or SIGNATURE in (part.wire.keys if part.wire else ()) else fixes.BLANK

    def refuses_block(self, part: ProviderPart, where: Where) -> Fix | None:
        server = part.kind in ("toolCall", "toolResponse")
        return fixes.FOREIGN_BLOCK if server and not self.profile.server_parts else None

    def keeps_blank(self, part: TextPart) -> bool:
        wire = self.own(part.wire)
        return self.native and wire is not None and SIGNATURE in wire.keys

    def nests_media(self, result: Result) -> bool:
        return self.profile.result_media

    def takes_first(self, parts: Sequence[Said]) -> bool:
        # G2: only a call needs a user turn before it, and `write_reply` sees to that.
        return True

    def write_prompt(self, prompt: Sequence[tuple[Message, Sequence[Content]]]) -> Json:
        texts = [part for _, parts in prompt for part in parts if type(part) is TextPart]
        if len(texts) > 1:
            return {"system_instruction": {"parts": [{"text": part.text} for part in texts]}}
        return {"system_instruction": texts[0].text} if texts else {}

    def write_user(self, parts: Sequence[Content]) -> None:
        # G7: never merged, as text must not share a turn with function responses.
        self.turns.append({"role": "user", "parts": [self._part(part) for part in parts]})
        # G4: only text is sure to begin a new turn.
        if any(type(part) is TextPart for part in parts):
            self._unsigned.clear()

    def write_reply(self, parts: Sequence[Said], whole: bool) -> None:
        self._order = [part for part in parts if type(part) is Call]
        if self._order and not any(turn["role"] == "user" for turn in self.turns[-2:]):
            self.report(fixes.STARTS_WRONG)
            self.turns.append({"role": "user", "parts": [{"text": stand_in_text.CONTINUE}]})
        self.merge("model", [self._part(part) for part in parts], "parts")

    def _qualifiers(self, wire: Wire | None) -> Json:
        keys = dict(self.keys(wire, QUALIFIERS))
        if SIGNATURE in keys and not (self.native and keys[SIGNATURE]):
            self.report(fixes.OPAQUE, "signature")
            del keys[SIGNATURE]
        return keys

    def _part(self, part: Said) -> Json:
        if isinstance(part, TextPart):
            return {"text": part.text, **self._qualifiers(part.wire)}
        if isinstance(part, Call):
            return self._call(part)
        if isinstance(part, ReasoningPart):
            return {"text": part.text, "thought": True, **self._qualifiers(part.wire)}
        if isinstance(part, ProviderPart):
            return part.wire.keys
        # The Gemini API refuses a display name that Vertex takes, so only one that came in this format is
        # sent.
        name = {"displayName": part.filename} if part.filename and self.own(part.wire) else {}
        if inline.is_inline(part):
            blob = {"mimeType": part.mime, "data": inline.payload(part), **name}
            return {"inlineData": blob, **self._qualifiers(part.wire)}
        mime = {} if "*" in part.mime or part.mime == media.UNKNOWN else {"mimeType": part.mime}
        return {"fileData": {"fileUri": part.url, **mime, **name}, **self._qualifiers(part.wire)}

    def _id(self, call: Call) -> Json:
        """G12: only the ids that Gemini issued go back."""
        issued = self.form_of(call.part.notes.wire) == "id" and call.id == call.part.call_id
        return {"id": call.id} if issued and self.native and self.profile.call_ids else {}

    def _call(self, call: Call) -> Json:
        keys = self._qualifiers(call.part.notes.wire)
        if self.profile.call_signatures and call is self._order[0] and SIGNATURE not in keys:
            if self.native and self.form == "closed" and ("sign", self.place) not in self.known:
                self._unsigned.append(self.place)
            else:
                self.report(fixes.SIGNATURE_MISSING, call.name)
                keys[SIGNATURE] = SKIP_SIGNATURE
        return {"functionCall": {**self._id(call), "name": call.name, "args": call.input}, **keys}

    def write_results(self, results: Sequence[tuple[Call, Result]]) -> None:
        # G1: without ids, only its position ties a response to its call.
        if len(results) > 1 and not all(self._id(call) for call in self._order):
            position = {call.id: index for index, call in enumerate(self._order)}
            results = sorted(results, key=lambda pair: position[pair[0].id])
        parts = [{"functionResponse": self._response(call, result)} for call, result in results]
        self.turns.append({"role": "user", "parts": parts})

    def _response(self, call: Call, result: Result) -> Json:
        blocks = () if isinstance(result.content, str) else result.content
        text, form = joined(blocks) if blocks else result.text, self.form_of(result.wire)
        body = {form if form not in ("", "object") else "error" if result.is_error else "output": text}
        if form == "object" and '"$ref":' in text:
            self.report(fixes.RESULT_REF, call.name)
        elif form == "object":
            parsed = parsed_or(text, body)
            body = parsed if isinstance(parsed, dict) else body
        nested = [self._part(part) for part in blocks if type(part) is not TextPart]
        response = {**self._id(call), "name": call.name, "response": body}
        return response | ({"parts": nested} if nested else {}) | self.keys(result.wire, _RESPONSE_KEYS)

    def close(self) -> None:
        self.found.update(("sign", place) for place in self._unsigned)

    def assemble(self, prompt: Json, tools: list[Json], turns: list[Json], params: dict[str, Any]) -> Json:
        model = {"model": params.pop("model")} if "model" in params else {}
        given = without_nulls(as_object(params.pop("config", None) or {}, "config"))
        config = {**prompt, **({"tools": tools} if tools else {}), **given, **params}
        return {**model, "contents": turns, **({"config": config} if config else {})}
