"""The repair pass that all formats share: from the model's view to a valid sequence of turns.

It goes forward one message at a time and never looks ahead, so an append changes only the last turn.
"""

import copy
from collections.abc import Iterable, Sequence
from itertools import filterfalse
from typing import Literal

from msgspec.structs import replace

from turnkeep._model.messages import Message, is_ephemeral, passages, reads_on
from turnkeep._model.origin import NO_ORIGIN
from turnkeep._model.parts import Content, ProviderPart, ReasoningPart, ResultPart, TextPart, ToolPart
from turnkeep._model.values import is_well_formed, map_strings, well_formed
from turnkeep._providers.registry import PROVIDERS
from turnkeep._providers.tool_definitions import setup_digest
from turnkeep._render.repair_call_ids import CallIds
from turnkeep._render.repair_content import EMPTY_MESSAGE, block_note, screen, within_limit
from turnkeep._render.repair_files import Files, find_excess
from turnkeep._render.repair_results import answer
from turnkeep._transcripts.registry import TRANSCRIPTS
from turnkeep._transcripts.transcript import Transcript
from turnkeep._wire import fixes, stand_in_text
from turnkeep._wire.fields import Json
from turnkeep._wire.rules import Fix
from turnkeep._wire.writer import Call, Finding, Said, Target, is_cache_mark, joined

_CONTINUE = (TextPart(stand_in_text.CONTINUE),)
_BEGIN = (TextPart(stand_in_text.OPENING),)
_NOTED = (TextPart("Noted."),)

_SURROGATES: Finding = ("surrogates", 0)


class Pass:
    def __init__(
        self, target: Target, known: frozenset[Finding] = frozenset(), declared: Iterable[str] = ()
    ) -> None:
        self.writer = writer = PROVIDERS[target.format].writer(target, known, frozenset(declared))
        self.last: Literal["", "user", "assistant", "results", "system"] = ""
        self.last_reply: Message | None = None
        self.ends_on_filler = False
        # Replies whose reasoning was left out, and which no later reply has on its list yet.
        self.left_out: list[str] = []
        self.head = setup_digest(target.setup) if writer.signs_reasoning else ""
        # No reply has followed the last results, so user text would join their turn.
        self._after_results = False
        self._ids = CallIds()
        self._folded: set[str] = set()
        self.files: Files = []
        self.prompt = self._write_prompt()

    def fork(self) -> "Pass":
        twin = copy.copy(self)
        twin.writer = self.writer.fork()
        twin.left_out, twin.files = self.left_out.copy(), self.files.copy()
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
            for flaw in origin.spelling.flaws:
                writer.report_flaw(flaw)
            if (transcript := TRANSCRIPTS.get(origin.format)) is not None:
                if (sent := transcript.as_sent(message)) is None:
                    continue
                message = sent
            if info.role == "assistant":
                self._reply(message, transcript)
            else:
                if is_ephemeral(message):
                    writer.note_end_of_lasting()
                writer.native = origin.format == writer.format
                if info.role == "user":
                    self._user(message)
                else:
                    self._system(message)
            if careful:
                self._mend_text(start)
        if not careful and not is_well_formed(writer.turns[max(first - 2, 0) * (writer.turns is earlier) :]):
            writer.found.add(_SURROGATES)

    def close(self) -> None:
        writer = self.writer
        if writer.target.has_model:
            if self.last == "assistant" and self.last_reply and not writer.takes_last(self.last_reply):
                self._fill(fixes.ENDS_ON_REPLY, _CONTINUE)
                self.ends_on_filler = True
            elif not self.last and not (writer.turns and writer.profile.assistant_first):
                self._fill(fixes.STARTS_WRONG, _BEGIN, refused=not writer.overlooks_start(False))
        find_excess(writer, self.files)
        writer.close()

    def mended(self, value: Json) -> Json:
        """X1: a lone surrogate crashes the SDKs before they send."""
        if is_well_formed(value):
            return value
        self.writer.report(fixes.SURROGATE)
        return dict(map_strings(value, well_formed))

    def _mend_text(self, start: int) -> None:
        turns = self.writer.turns
        # A message may have been merged into an earlier turn, or have restarted the request.
        start = max(start - 2, 0) if start <= len(turns) else 0
        turns[start:] = map(self.mended, turns[start:])

    def _fill(self, fix: Fix, parts: Sequence[Content], as_reply: bool = False, refused: bool = True) -> None:
        writer = self.writer
        writer.report(fix, refused=refused)
        origin, native = writer.origin, writer.native
        writer.origin, writer.native = NO_ORIGIN, False
        if as_reply:
            writer.write_reply(parts, True)
        else:
            writer.write_user(parts)
        writer.origin, writer.native = origin, native
        self.last = "assistant" if as_reply else "user"
        self._after_results = False

    def _user(self, message: Message) -> None:
        writer = self.writer
        parts = [part for part in message.parts if not (type(part) is ResultPart and self._follow_up(part))]
        kept = screen(writer, parts, "user", self.files)
        if kept:
            self._write_user(kept)
        elif len(parts) == len(message.parts) and not any(map(is_cache_mark, parts)):
            if self.last in ("user", "results"):
                writer.report(fixes.EMPTY, refused=not writer.overlooks_empty(message))
            else:
                writer.report(fixes.EMPTY_USER, refused=not writer.overlooks_empty(message))
                self._write_user([EMPTY_MESSAGE])

    def _follow_up(self, part: ResultPart) -> bool:
        """A result goes out as one if the server waits for it, unless it has been folded into its call's."""
        if part.follows and part.call_id in self._folded:
            return True
        if not (part.follows or self.writer.holds_open(part.call_id)):
            return False
        short = within_limit(self.writer, part.result, part.call_id)
        result = replace(short, wire=part.result.wire)
        if written := self.writer.write_follow_up(replace(part, result=result)):
            self.last = "results"
        return written

    def _write_user(self, parts: Sequence[Content]) -> None:
        if self._after_results and not self.writer.takes_after_result(parts):
            self._fill(fixes.AFTER_RESULT, _NOTED, as_reply=True)
        self.writer.write_user(parts)
        if not all(map(is_cache_mark, parts)):
            self.last = "user"

    def _system(self, message: Message) -> None:
        writer = self.writer
        if not (parts := screen(writer, message.parts, "system", self.files)):
            writer.report(fixes.EMPTY, refused=not writer.overlooks_empty(message))
        elif writer.takes_system(after_user=self.last in ("user", "results", "system")):
            writer.write_system(parts)
            self.last = "system"
        else:
            writer.report(fixes.LATER_SYSTEM)
            writer.origin = NO_ORIGIN
            marks = [part for part in parts if is_cache_mark(part)]
            told = [
                block_note(writer, fixes.FOREIGN_BLOCK, part) if type(part) is ProviderPart else part
                for part in parts
                if not is_cache_mark(part)
            ]
            self._write_user([TextPart(stand_in_text.of_system(joined(told))), *marks])

    def _reply(self, message: Message, transcript: Transcript | None) -> None:
        writer, origin = self.writer, message.info.origin
        writer.native = writer.target.issued(
            message.info, origin.spelling.form if transcript else origin.format
        )
        writer.relayed = transcript is not None or not origin.format
        if origin.request.left_out:
            self.left_out = list(filterfalse(origin.request.left_out.__contains__, self.left_out))
        parts, calls, whole = self._said(message, transcript is not None and transcript.reasoning_as_text)
        if not calls and all(map(is_cache_mark, parts)) and not writer.keeps_empty_reply():
            writer.report(fixes.EMPTY, refused=not writer.overlooks_empty(message))
            return
        if self.last == "assistant" and self.last_reply:
            if origin.request.filler or not writer.takes_last(self.last_reply):
                # Servers object to a reply that ends a request, and not to one that another follows.
                self._fill(fixes.ENDS_ON_REPLY, _CONTINUE, refused=False)
        elif not self.last and not writer.takes_first(parts):
            self._fill(fixes.STARTS_WRONG, _BEGIN, refused=not writer.overlooks_start(True))
        if writer.native and self.head and not self._still_bound(message, parts):
            parts, whole = [part for part in parts if type(part) is not ReasoningPart], False
        if calls and parts[-len(calls)] is not calls[0] and writer.wants_text_first():
            parts = self._text_first(parts)
        writer.write_reply(parts, whole)
        self.last, self.last_reply, self._after_results = "assistant", message, bool(calls)
        if calls:
            moved = answer(writer, calls, self.files, self._folded)
            self.last = "results"
            if moved:
                writer.origin = NO_ORIGIN
                self._write_user(moved)

    def _said(self, message: Message, reasoning_as_text: bool) -> tuple[list[Said], list[Call], bool]:
        """What can be sent of a reply, the calls among that, and whether all its reasoning is."""
        writer = self.writer
        said: list[Said] = []
        calls = []
        whole, gap = True, False
        for part in message.parts if writer.native or len(message.parts) < 2 else passages(message):
            if type(part) is TextPart and part.text and not part.text.isspace():
                said.append(part)
            elif type(part) is TextPart and (before := self._spaced_by(message, said, part)) is not None:
                writer.report(fixes.BLANK, refused=False)
                said[-1] = replace(before, text=before.text + part.text)
            elif type(part) is ToolPart:
                said.append(call := self._ids.call(writer, part))
                calls.append(call)
            elif type(part) is ReasoningPart:
                refusal = writer.refuses_reasoning(part)
                if refusal is None and gap and self.head and said and type(said[-1]) is ReasoningPart:
                    refusal = fixes.REASONING_JOINED
                if refusal is None:
                    said.append(part)
                elif refusal is fixes.REASONING_FOREIGN and reasoning_as_text and part.text.strip():
                    said.append(TextPart(part.text))
                else:
                    writer.report(refusal)
                    whole, gap = False, True
                    continue
            elif not (kept := screen(writer, (part,), "assistant", self.files)):
                gap = gap or type(part) is TextPart
                continue
            else:
                said += kept
            gap = False
        if said and type(said[-1]) is not Call:
            self._drop_last_reasoning(said)
        return said, calls, whole

    def _spaced_by(self, message: Message, said: list[Said], blank: TextPart) -> TextPart | None:
        """The text that a blank one continues, such as the space between two cited passages."""
        if not (blank.text and said and type(before := said[-1]) is TextPart) or self.writer.keeps_blank(
            blank
        ):
            return None
        return before if reads_on(message, before, blank) else None

    def _drop_last_reasoning(self, said: list[Said]) -> None:
        end = len(said)
        while end and is_cache_mark(said[end - 1]):
            end -= 1
        # Where reasoning has no place among the parts, it only needs something beside it.
        placed = self.writer.places_reasoning or all(type(part) is ReasoningPart for part in said)
        while placed and end and type(said[end - 1]) is ReasoningPart:
            self.writer.report(fixes.REASONING_LAST)
            del said[end - 1]
            end -= 1

    def _still_bound(self, message: Message, parts: Sequence[Said]) -> bool:
        """A15: whether the reply's reasoning still follows what it followed when it was written."""
        if not any(type(part) is ReasoningPart for part in parts):
            return True
        writer, binding = self.writer, message.info.origin.binding
        prefix = writer.prefix_digest()
        if not writer.profile.binds_reasoning:
            return True
        if binding.head in ("", self.head) and binding.prefix in ("", prefix):
            return True
        writer.report(fixes.REASONING_BOUND)
        self.left_out.append(message.id)
        return False

    def _text_first(self, parts: list[Said]) -> list[Said]:
        first = next(index for index, part in enumerate(parts) if type(part) is Call)
        late = [part for part in parts[first:] if type(part) is TextPart]
        # Moving text from between thinking blocks would count as editing them (A14).
        if not late or (self.head and any(type(part) is ReasoningPart for part in parts[first:])):
            return parts
        self.writer.report(fixes.TEXT_AFTER_CALL)
        return [*parts[:first], *late, *(part for part in parts[first:] if type(part) is not TextPart)]
