"""The model's view, as arguments for google-genai's `interactions.create`."""

import itertools
import re
from collections.abc import Sequence
from typing import Any

from turnkeep._model import inline
from turnkeep._model.messages import Message
from turnkeep._model.parts import Content, FilePart, ProviderPart, ReasoningPart, Result, TextPart, Wire
from turnkeep._model.values import EMPTY
from turnkeep._providers.gemini_interactions import rules, whole_steps
from turnkeep._providers.gemini_interactions.body import FORMAT, continued
from turnkeep._providers.gemini_interactions.read import (
    CLOSED,
    COPY,
    INPUTS,
    INTERACTION,
    OPENS,
    OUTPUT,
    TOOL_CHANGES,
    is_block,
)
from turnkeep._providers.gemini_interactions.read_content import MEDIA, MEDIA_KEYS
from turnkeep._wire import fixes, media, stand_in_text
from turnkeep._wire.families import file_limits
from turnkeep._wire.families.file_limits import FileLimits
from turnkeep._wire.families.gemini import PLACEHOLDER
from turnkeep._wire.fields import Json, parsed_or
from turnkeep._wire.rules import Fix
from turnkeep._wire.writer import Call, Finding, Said, Target, Where, Writer, joined

_FILE_TYPES = re.compile(
    r"image/(png|jpeg|webp|heic|heif|gif|bmp|tiff)"
    r"|audio/(wav|mp3|aiff|aac|ogg|flac|mpeg|m4a|l16|opus|alaw|mulaw|webm)"
    r"|video/(mp4|mpeg|mpg|mov|avi|x-flv|webm|wmv|3gpp)"
    r"|text/csv|application/(pdf|msword|vnd\.(ms-(excel|powerpoint)|openxmlformats-.+|oasis\.opendocument\..+))"
)
# The names that this API has for types that others know by another.
_OWN_NAMES = {"video/quicktime": "video/mov", "audio/x-wav": "audio/wav", "audio/x-m4a": "audio/m4a"}
_YOUTUBE = re.compile(r"https://((www|m)\.)?(youtube\.com|youtu\.be)/")
_RESULT_TYPES = ("image/png", "image/jpeg", "image/webp", media.PDF)


class InteractionsWriter(Writer):
    format = FORMAT
    rules = rules.RULES
    call_id = re.compile(r".+", re.DOTALL)
    # I3: a thought goes back even when it is the last step of its reply.
    places_reasoning = False

    def __init__(self, target: Target, known: frozenset[Finding], declared: frozenset[str]) -> None:
        super().__init__(target, known, declared)
        self._continued = continued(target.modes)
        self._user_has_spoken = bool(self._continued)
        # Replies of the current turn that were read without a signature and have been left so.
        self._unsigned: list[str] = []

    def limits_on_files(self) -> FileLimits:
        more = ("image/gif", "image/bmp", "image/tiff")
        return file_limits.GEMINI._replace(image_types=file_limits.GEMINI.image_types + more)

    def takes_file(self, part: FilePart, where: Where) -> bool:
        if inline.is_inline(part) and inline.decode(inline.payload(part)) is None:
            return False
        if self.own(part.wire) is not None:
            return self.native or where != "assistant"
        if where == "assistant" or (where == "result" and part.mime not in _RESULT_TYPES):
            return False
        is_known = part.mime in _OWN_NAMES or _FILE_TYPES.fullmatch(part.mime) is not None
        if inline.is_inline(part):
            return media.kind_of(part) == "image" or is_known
        return (is_known or _is_vague(part.mime)) and part.url.startswith(("https://", "http://", "gs://"))

    def refuses_reasoning(self, part: ReasoningPart) -> Fix | None:
        if not self.native:
            return fixes.REASONING_FOREIGN
        wire = self.own(part.wire)
        if wire is None or not (part.text or wire.keys.get("signature") or wire.keys.get("summary")):
            return fixes.REASONING_UNSIGNED
        return None

    def refuses_block(self, part: ProviderPart, where: Where) -> Fix | None:
        form = part.wire.form
        if form == whole_steps.HALF or (form == whole_steps.CONTINUING and not self._continued):
            return fixes.UNPAIRED_SERVER
        # A file is kept whole only if it has neither data nor an address.
        return fixes.FOREIGN_BLOCK if part.kind in MEDIA else None

    def keeps_blank(self, part: TextPart) -> bool:
        # I6: only an empty text is refused.
        return bool(part.text) and self.origin.format == FORMAT

    def keeps_empty_reply(self) -> bool:
        return self._is_continued()

    def nests_media(self, result: Result) -> bool:
        # Blocks that are no media, such as the functions that a search for tools found, go to any model.
        has_files = any(isinstance(block, FilePart) for block in result.content)
        return self.profile.result_media or not has_files

    def takes_system(self, after_user: bool) -> bool:
        return self.form == whole_steps.STEP or self.profile.later_system

    def takes_first(self, parts: Sequence[Said]) -> bool:
        # I9: only a call needs a user turn before it, and `write_reply` sees to that.
        return True

    def takes_last(self, reply: Message) -> bool:
        return self.profile.prefill and bool(self.turns)

    def write_prompt(self, prompt: Sequence[tuple[Message, Sequence[Content]]]) -> Json:
        instruction: list[Content] = []
        for message, parts in prompt:
            self.origin = message.info.origin
            if self.form == whole_steps.STEP:
                self.write_system(parts)
            else:
                instruction += parts
        return {"system_instruction": text} if (text := joined(instruction)) else {}

    def write_system(self, parts: Sequence[Content]) -> None:
        step: Json = {"type": "system_input", **self._message_keys()}
        for part in parts:
            if type(part) is ProviderPart and part.kind == TOOL_CHANGES:
                step |= part.wire.keys
            else:
                step.setdefault("content", []).append(self._block(part))
        self.turns.append(step)

    def write_user(self, parts: Sequence[Content]) -> None:
        first = parts[0]
        if type(first) is ProviderPart and first.wire.form == whole_steps.CONTINUING:
            self.turns.append(first.wire.keys)
            if not (parts := [part for part in parts[1:] if self.form_of(part.wire) != COPY]):
                return
        self.turns.append(
            {"type": "user_input", "content": [*map(self._block, parts)], **self._message_keys()}
        )
        self._user_has_spoken = True
        # I1: only text is sure to begin a new turn.
        if any(type(part) is TextPart for part in parts):
            self._unsigned.clear()

    def _message_keys(self) -> Json:
        """An input step takes no further keys, so this only reports any that it came with."""
        return self.keys_of_message(())

    def _block(self, part: Content) -> Json:
        if isinstance(part, TextPart):
            return {"type": "text", "text": part.text, **self.keys(part.wire, ("annotations",))}
        if isinstance(part, ProviderPart):
            return part.wire.keys
        own = self.own(part.wire)
        unnamed = _is_vague(part.mime) or (own is not None and "mime_type" in own.keys)
        source = {"data": inline.payload(part)} if inline.is_inline(part) else {"uri": part.url}
        kind = "video" if unnamed and own is None and _YOUTUBE.match(part.url) else media.kind_of(part)
        mime = _OWN_NAMES.get(part.mime, part.mime) if own is None else part.mime
        block = {"type": kind, **source, **({} if unnamed else {"mime_type": mime})}
        return block | self.keys(own, (*MEDIA_KEYS, "mime_type"))

    def write_reply(self, parts: Sequence[Said], whole: bool) -> None:
        if self._is_continued():
            # I12: the server has this reply, and all that came before it.
            self.restart()
            self.breaches = [one for one in self.breaches if one.repair.place == "system"]
            self._unsigned.clear()
            return
        steps = self._steps(parts)
        calls = [part for part in parts if type(part) is Call]
        for earlier, call in itertools.pairwise(sorted(one.part.call_id for one in calls)):
            if call == earlier:
                self.report(rules.SHARED_ID, call)
        if calls and not self._user_has_spoken:
            self._part_turns(fixes.STARTS_WRONG)
        elif self.turns and self.turns[-1]["type"] not in INPUTS and (calls or any(map(_is_thought, steps))):
            # I2: two replies in a row make one turn, which would not begin with this one's thought.
            self._part_turns(rules.REPLIES_JOINED)
        self.turns += self._signed(steps)

    def _is_continued(self) -> bool:
        return bool(self._continued) and self._reply_keys().get(INTERACTION) == self._continued

    def _reply_keys(self) -> Json:
        return self.origin.spelling.keys if self.origin.format == FORMAT else EMPTY

    def _part_turns(self, fix: Fix) -> None:
        self.report(fix)
        self.turns.append(
            {"type": "user_input", "content": [{"type": "text", "text": stand_in_text.CONTINUE}]}
        )
        self._user_has_spoken = True

    def _steps(self, parts: Sequence[Said]) -> list[Json]:
        steps: list[Json] = []
        output: Json | None = None
        for part in parts:
            if isinstance(part, Call):
                call = {"type": "function_call", "id": part.id, "name": part.name, "arguments": part.input}
                steps.append(call | self._signed_keys(part.part.notes.wire))
            elif isinstance(part, ReasoningPart):
                summary = {"summary": [{"type": "text", "text": part.text}]} if part.text else {}
                steps.append({"type": "thought", **summary, **self._signed_keys(part.wire, "summary")})
            elif isinstance(part, ProviderPart) and not is_block(part):
                steps.append(self._whole_step(part))
            else:
                if output is None or output is not steps[-1] or self.form_of(part.wire) == OPENS:
                    steps.append(output := {"type": "model_output", "content": []})
                output["content"].append(self._block(part))
        if output is not None:
            output |= self.known_keys(self._reply_keys().get(OUTPUT, EMPTY), ("error",))
        return steps

    def _whole_step(self, part: ProviderPart) -> Json:
        step = whole_steps.with_required_keys(part.wire.keys)
        if (plain := whole_steps.without_mcp_copies(step)) is None:
            return step
        self.report(rules.MCP_COPIES, str(step.get("call_id")))
        return plain

    def _signed_keys(self, wire: Wire | None, *allowed: str) -> Json:
        keys = dict(self.keys(wire, ("signature", *allowed)))
        if keys.get("signature") and not self.native:
            self.report(fixes.OPAQUE, "signature")
            del keys["signature"]
        return keys

    def _signed(self, steps: list[Json]) -> list[Json]:
        """The steps of a reply, with the placeholder wherever the server would miss a signature."""
        opens_plainly = bool(steps) and steps[0]["type"] in ("model_output", "function_call")
        first_call = next((at for at, step in enumerate(steps) if step["type"] == "function_call"), None)
        fix = None
        if first_call is not None and self.profile.call_signatures:
            if not any(step.get("signature") for step in steps[: first_call + 1]):
                fix = fixes.SIGNATURE_MISSING
            elif opens_plainly and any(map(_is_thought, steps[:first_call])):
                fix = rules.THOUGHT_LATE
        if fix and self.native and self.form == CLOSED and ("sign", self.place) not in self.known:
            self._unsigned.append(self.place)
            fix = None
        if not fix and opens_plainly and any(map(_is_thought, steps)) and any(map(_needs_thought, steps)):
            fix = rules.THOUGHT_LATE
        if fix:
            self.report(fix, "" if first_call is None else str(steps[first_call].get("name")))
            if not _is_thought(steps[0]):
                steps = [{"type": "thought", "signature": PLACEHOLDER}, *steps]
        for step in filter(_is_thought, steps):
            if not step.get("signature"):
                self.report(rules.THOUGHT_UNSIGNED)
                step["signature"] = PLACEHOLDER
        return steps

    def write_results(self, results: Sequence[tuple[Call, Result]]) -> None:
        for call, result in results:
            step = {"type": "function_result", "call_id": call.id, "name": call.name}
            keys = self._signed_keys(result.wire, "is_error") | (
                {"is_error": True} if result.is_error else {}
            )
            self.turns.append(step | {"result": self._result(call, result)} | keys)

    def _result(self, call: Call, result: Result) -> Any:
        content, form = result.content, self.form_of(result.wire)
        if not isinstance(content, str):
            if form == "blocks" or any(type(block) is not TextPart for block in content):
                return [*map(self._block, content)]
            content = joined(content)
        if not content:
            self.report(fixes.EMPTY_RESULT, call.id)
            return stand_in_text.NO_OUTPUT
        if form == "object" and '"$ref":' in content:
            self.report(fixes.RESULT_REF, call.id)
        elif form == "object" and isinstance(parsed := parsed_or(content, None), dict):
            return parsed
        return content

    def close(self) -> None:
        self.found.update(("sign", place) for place in self._unsigned)

    def assemble(self, prompt: Json, tools: list[Json], turns: list[Json], params: dict[str, Any]) -> Json:
        return {**prompt, **({"tools": tools} if tools else {}), "input": turns, **params}


def _is_vague(mime: str) -> bool:
    return "*" in mime or mime == media.UNKNOWN


def _is_thought(step: Json) -> bool:
    return bool(step["type"] == "thought")


def _needs_thought(step: Json) -> bool:
    """I2: whether a turn that holds this step has to begin with a thought."""
    blocks = step["content"] if step["type"] == "model_output" else ()
    return bool(_is_thought(step) and step.get("summary")) or any(one["type"] == "image" for one in blocks)
