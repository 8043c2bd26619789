"""The repair pass that all formats share: from the model's view to a valid sequence of turns.

It goes forward one message at a time and never looks ahead, so an append changes only the last turn.
"""

import copy
from collections.abc import Sequence
from typing import Literal

from msgspec.structs import replace

from turnkeep._model.messages import NO_ORIGIN, Message
from turnkeep._model.parts import (
    Content,
    ProviderPart,
    ReasoningPart,
    ResultPart,
    TextPart,
    ToolPart,
)
from turnkeep._model.values import is_well_formed, map_strings, well_formed
from turnkeep._providers.tool_definitions import plain_name
from turnkeep._render.repair_call_ids import CallIds
from turnkeep._render.repair_content import (
    EMPTY_MESSAGE,
    Files,
    block_note,
    find_excess,
    screen,
    within_limit,
)
from turnkeep._render.repair_results import answer
from turnkeep._wire import labels
from turnkeep._wire.families import claude_thinking as binding
from turnkeep._wire.fields import Json
from turnkeep._wire.names import CHAT, OPENCODE
from turnkeep._wire.writer import Call, Finding, Said, Writer, is_cache_mark, joined

_CONTINUE = (TextPart("Continue."),)
_BEGIN = (TextPart("(The conversation begins.)"),)
_NOTED = (TextPart("Noted."),)

_SURROGATES: Finding = ("surrogates", 0)


class Pass:
    def __init__(self, writer: Writer) -> None:
        self.writer = writer
        self.last: Literal["", "user", "assistant", "results", "system"] = ""
        self.last_reply: Message | None = None
        self.ends_on_filler = False
        # Replies whose reasoning was left out, and which no later reply has on its list yet.
        self.left_out: list[str] = []
        self.head = (
            binding.head_digest(writer.target.setup) if writer.format in binding.BINDING_FORMATS else ""
        )
        # No reply has followed the last results, so user text would join their turn.
        self._after_results = False
        self._caps_results = writer.target.setup.result_limit is not None
        self._ids = CallIds()
        self._folded: set[str] = set()
        self._files: Files = []
        self.prompt = self._write_prompt()

    def fork(self) -> "Pass":
        twin = copy.copy(self)
        twin.writer = self.writer.fork()
        twin.left_out, twin._files = self.left_out.copy(), self._files.copy()
        twin._ids, twin._folded = self._ids.fork(), self._folded.copy()
        return twin

    def _write_prompt(self) -> Json:
        writer = self.writer
        screened = [(one, screen(writer, one.parts, "system", [])) for one in writer.target.setup.system]
        prompt = writer.write_prompt([(message, parts) for message, parts in screened if parts])
        self._mend_text(0)
        return self.mended(prompt)

    def add(self, messages: Sequence[Message]) -> None:
        writer = self.writer
        # Lone surrogates are rare, so they are sought in bulk, and message by message only once found.
        careful = _SURROGATES in writer.known
        earlier, first = writer.turns, len(writer.turns)
        for message in messages:
            info = message.info
            origin = writer.origin = info.origin
            writer.place = info.id
            start = len(writer.turns) if careful else 0
            for flaw in origin.flaws:
                writer.report(flaw.kind, flaw.detail)
            if info.role == "assistant":
                self._reply(message)
            else:
                writer.native = origin.format == writer.format
                self._user(message) if info.role == "user" else self._system(message)
            if careful:
                self._mend_text(start)
        if not careful and not is_well_formed(writer.turns[max(first - 2, 0) * (writer.turns is earlier) :]):
            writer.found.add(_SURROGATES)

    def close(self) -> None:
        writer = self.writer
        if writer.target.has_model:
            if self.last == "assistant" and self.last_reply and not writer.takes_last(self.last_reply):
                self._fill("ends-on-reply", _CONTINUE)
                self.ends_on_filler = True
            elif not self.last and not (writer.turns and writer.profile.assistant_first):
                self._fill("starts-wrong", _BEGIN)
        find_excess(writer, self._files)
        writer.close()

    def mended(self, value: Json) -> Json:
        """X1: a lone surrogate crashes the SDKs before they send."""
        if is_well_formed(value):
            return value
        self.writer.report("surrogate")
        return dict(map_strings(value, well_formed))

    def _mend_text(self, start: int) -> None:
        turns = self.writer.turns
        # A message may have been merged into an earlier turn, or have restarted the request.
        start = max(start - 2, 0) if start <= len(turns) else 0
        turns[start:] = map(self.mended, turns[start:])

    def _fill(self, kind: str, parts: Sequence[Content], as_reply: bool = False) -> None:
        writer = self.writer
        writer.report(kind)
        origin, native = writer.origin, writer.native
        writer.origin, writer.native = NO_ORIGIN, False
        writer.write_reply(parts, True) if as_reply else writer.write_user(parts)
        writer.origin, writer.native = origin, native
        self.last = "assistant" if as_reply else "user"
        self._after_results = False

    def _user(self, message: Message) -> None:
        writer = self.writer
        parts = [part for part in message.parts if not (type(part) is ResultPart and self._follow_up(part))]
        kept = screen(writer, parts, "user", self._files)
        if kept:
            self._write_user(kept)
        elif len(parts) == len(message.parts) and not any(map(is_cache_mark, parts)):
            if self.last in ("user", "results"):
                writer.report("empty")
            else:
                writer.report("empty-user")
                self._write_user([EMPTY_MESSAGE])

    def _follow_up(self, part: ResultPart) -> bool:
        """A29: a later result goes out as one, unless it has been folded into its call's."""
        if not part.follows or part.call_id in self._folded:
            return part.follows
        short = within_limit(self.writer, part.result, part.call_id)
        result = replace(short, wire=part.result.wire)
        if written := self.writer.write_follow_up(replace(part, result=result)):
            self.last = "results"
        return written

    def _write_user(self, parts: Sequence[Content]) -> None:
        if self._after_results and not self.writer.takes_after_result(parts):
            self._fill("after-result", _NOTED, as_reply=True)
        self.writer.write_user(parts)
        if not all(map(is_cache_mark, parts)):
            self.last = "user"

    def _system(self, message: Message) -> None:
        writer = self.writer
        if not (parts := screen(writer, message.parts, "system", self._files)):
            writer.report("empty")
        elif writer.takes_system(after_user=self.last in ("user", "results", "system")):
            writer.write_system(parts)
            self.last = "system"
        else:
            writer.report("later-system")
            writer.origin = NO_ORIGIN
            marks = [part for part in parts if is_cache_mark(part)]
            told = [
                block_note(writer, "foreign-block", part) if type(part) is ProviderPart else part
                for part in parts
                if not is_cache_mark(part)
            ]
            self._write_user([TextPart(labels.of_system(joined(told))), *marks])

    def _reply(self, message: Message) -> None:
        writer, origin = self.writer, message.info.origin
        spoken = origin.format
        if spoken == OPENCODE:
            if _skipped_by_opencode(message):
                return
            spoken = origin.form
        writer.native = writer.target.issued(origin, spoken)
        if origin.left_out:
            self.left_out = [name for name in self.left_out if name not in origin.left_out]
        if self._plain_round(message):
            return
        parts, calls, whole = self._said(message)
        if not calls and all(map(is_cache_mark, parts)) and not writer.keeps_empty_reply():
            writer.report("empty")
            return
        if self.last == "assistant" and self.last_reply:
            if origin.filler or not writer.takes_last(self.last_reply):
                self._fill("ends-on-reply", _CONTINUE)
        elif not self.last and not writer.takes_first(parts):
            self._fill("starts-wrong", _BEGIN)
        if writer.native and self.head and not self._still_bound(message, parts):
            parts, whole = [part for part in parts if type(part) is not ReasoningPart], False
        if calls and parts[-len(calls)] is not calls[0] and writer.wants_text_first():
            parts = self._text_first(parts)
        writer.write_reply(parts, whole)
        self.last, self.last_reply, self._after_results = "assistant", message, bool(calls)
        if calls:
            self._results(calls)

    def _plain_round(self, message: Message) -> bool:
        """Writes in one go the commonest reply: perhaps a text, and one call that succeeded with text.

        False if it may need any repair. A property test holds this to what the long way gives.
        """
        writer, parts = self.writer, message.parts
        if not 0 < len(parts) < 3 or type(call := parts[-1]) is not ToolPart:
            return False
        text = None
        if len(parts) == 2:
            if type(first := parts[0]) is not TextPart or not first.text or first.text.isspace():
                return False
            text = first
        state, notes, call_id = call.state, call.notes, call.call_id
        output = state.output
        if (
            (self.last != "results" and self.last != "user")
            or state.status != "completed"
            or not output
            or state.notes is not None
            or state.attachments
            or (state.time is not None and state.time.compacted)
            or notes.interim
            or notes.malformed
            or self._caps_results
            or call_id in self._ids.used
            or not writer.fits_id(call_id)
            or plain_name(call.tool, writer.format) != call.tool
            or not writer.write_round(text, call, output)
        ):
            return False
        self._ids.used.add(call_id)
        self.last, self.last_reply, self._after_results = "results", message, True
        return True

    def _said(self, message: Message) -> tuple[list[Said], list[Call], bool]:
        """What can be sent of a reply, the calls among that, and whether all its reasoning is."""
        writer = self.writer
        said: list[Said] = []
        calls = []
        whole, gap = True, False
        for part in message.parts:
            if type(part) is TextPart and part.text and not part.text.isspace():
                said.append(part)
            elif type(part) is ToolPart:
                said.append(call := self._ids.call(writer, part))
                calls.append(call)
            elif type(part) is ReasoningPart:
                refusal = writer.refuses_reasoning(part)
                if refusal is None and gap and self.head and said and type(said[-1]) is ReasoningPart:
                    refusal = "reasoning-joined"
                if refusal is None:
                    said.append(part)
                elif refusal == "reasoning-foreign" and _demoted_by_opencode(message, part):
                    said.append(TextPart(part.text))
                else:
                    writer.report(refusal)
                    whole, gap = False, True
                    continue
            elif not (kept := screen(writer, (part,), "assistant", self._files)):
                gap = gap or type(part) is TextPart
                continue
            else:
                said += kept
            gap = False
        end = len(said)
        while end and is_cache_mark(said[end - 1]):
            end -= 1
        # In Chat reasoning has no place among the parts, and only needs something beside it.
        placed = writer.format != CHAT or all(type(part) is ReasoningPart for part in said)
        while placed and end and type(said[end - 1]) is ReasoningPart:
            writer.report("reasoning-last")
            del said[end - 1]
            end -= 1
        return said, calls, whole

    def _still_bound(self, message: Message, parts: Sequence[Said]) -> bool:
        """A15: whether the reply's reasoning still follows what it followed when it was written."""
        if not any(type(part) is ReasoningPart for part in parts):
            return True
        writer, origin = self.writer, message.info.origin
        prefix = writer.prefix_digest()
        if not writer.profile.binds_reasoning:
            return True
        if origin.head in ("", self.head) and origin.prefix in ("", prefix):
            return True
        writer.report("reasoning-bound")
        self.left_out.append(message.id)
        return False

    def _text_first(self, parts: list[Said]) -> list[Said]:
        first = next(index for index, part in enumerate(parts) if type(part) is Call)
        late = [part for part in parts[first:] if type(part) is TextPart]
        # Moving text from between thinking blocks would count as editing them (A14).
        if not late or (self.head and any(type(part) is ReasoningPart for part in parts[first:])):
            return parts
        self.writer.report("text-after-call")
        return [*parts[:first], *late, *(part for part in parts[first:] if type(part) is not TextPart)]

    def _results(self, calls: list[Call]) -> None:
        moved = answer(self.writer, calls, self._files, self._folded)
        self.last = "results"
        if moved:
            self.writer.origin = NO_ORIGIN
            self._write_user(moved)


def _skipped_by_opencode(message: Message) -> bool:
    if (error := message.info.error) is None:
        return False
    said_nothing = all(part.type in ("step-start", "reasoning") for part in message.parts)
    return said_nothing or error.get("name") != "MessageAbortedError"


def _demoted_by_opencode(message: Message, part: ReasoningPart) -> bool:
    return message.info.origin.format == OPENCODE and bool(part.text.strip())
