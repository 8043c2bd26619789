"""Messages in the few kinds of part that every coding agent has. All else becomes labelled text."""

import hashlib
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator

from msgspec.structs import replace

from turnkeep._model import inline
from turnkeep._model.calls import interruption, is_pruned, result_of
from turnkeep._model.messages import Message
from turnkeep._model.parts import (
    Content,
    FilePart,
    Part,
    ProviderPart,
    ReasoningPart,
    ResultPart,
    TextPart,
    ToolPart,
    UnknownPart,
    result_files,
)
from turnkeep._model.values import freeze
from turnkeep._providers import anthropic
from turnkeep._wire import media, stand_in_text
from turnkeep._wire.tools import plain_name
from turnkeep._wire.writer import is_cache_mark, joined, wrapped_arguments

# What every provider takes for a call's id. The programs send ids as they are.
_CALL_ID = re.compile(r"[a-zA-Z0-9_-]{1,40}")


def note(text: str) -> TextPart:
    return TextPart(text, synthetic=True)


class Losses:
    def __init__(self) -> None:
        self._counts: Counter[str] = Counter()

    def add(self, what: str, count: int = 1) -> None:
        self._counts[what] += count

    @property
    def sentences(self) -> list[str]:
        return [f"Left out: {what} ({count:,})." for what, count in self._counts.items() if count]


class Portable:
    """Converts the messages for one file of the program with this `title`, and counts what is left out."""

    def __init__(self, title: str, takes: Callable[[FilePart], bool]) -> None:
        self._title, self._takes = title, takes
        self._call_ids: set[str] = set()
        self.losses = Losses()

    def parts(self, message: Message, own: bool = False) -> list[Part]:
        """With `own`, the message came from this very program, and is changed as little as possible."""
        parts: list[Part] = []
        for part in message.parts:
            if type(part) is ToolPart:
                parts.append(self._call(part, own))
            elif own and not isinstance(part, ProviderPart | ResultPart):
                parts.append(part)
            elif type(part) is ReasoningPart:
                part = replace(part, metadata=None) if message.info.origin.set_aside else part
                parts += [part] if part.text.strip() or part.metadata or part.wire else []
            elif type(part) is ResultPart:
                parts += () if part.follows else self._stray(part)
            elif isinstance(part, Content):
                parts += self._content([part])
            elif type(part) is not UnknownPart:
                parts.append(part)
        if message.role != "system":
            return parts
        others = [part for part in parts if type(part) is FilePart]
        text = joined([part for part in parts if type(part) is TextPart])
        return [note(stand_in_text.of_system(text)), *others] if text else list(others)

    def instead_of(self, part: FilePart) -> TextPart:
        where = f", at {part.url}" if media.is_on_web(part) and part.url not in media.label(part) else ""
        kind = f"{'links' if media.is_on_web(part) else 'files'} of type {part.mime}"
        return self._instead(kind, media.label(part) + where)

    def _instead(self, kind: str, label: str) -> TextPart:
        self.losses.add(f"{kind} that {self._title} cannot hold there, each replaced by a note")
        return note(f"[Left out, as {self._title} cannot hold it: {label}]")

    def _content(self, blocks: Iterable[Content]) -> Iterator[TextPart | FilePart]:
        for block in blocks:
            if isinstance(block, FilePart):
                yield self._file(block)
            elif isinstance(block, TextPart):
                yield from [block] if block.text.strip() else []
            elif block.text.strip():
                yield note(stand_in_text.of_block(block))
            elif not is_cache_mark(block):
                yield self._instead(f"blocks of type {block.kind}", block.kind)

    def _file(self, part: FilePart) -> TextPart | FilePart:
        if text := inline.text_of(part):
            return note(stand_in_text.of_text_file(part, text))
        # A program would fetch an address before every prompt, and fail the prompt once the link is dead.
        if inline.is_inline(part):
            mime = seen[0] if (seen := media.inspect(part)) else part.mime
            if self._takes(file := inline.recast(part, mime)):
                return file
        return self.instead_of(part)

    def _stray(self, part: ResultPart) -> list[TextPart | FilePart]:
        result = part.result
        return [note(stand_in_text.of_stray_result(part.tool, result)), *self._content(result_files(result))]

    def _call(self, part: ToolPart, own: bool) -> ToolPart:
        part = part if own else self._well_named(part)
        self._call_ids.add(part.call_id)
        state = part.state
        # Only a completed call can be marked as cleared, or have attachments.
        cleared = is_pruned(state)
        failed = state.status == "error"
        plain = state.notes is None and (own or not state.attachments) and not (cleared and failed)
        # Anthropic refuses an error with no text.
        plain = plain and (own or not failed or bool((state.error or "").strip()))
        if not part.notes.interim and (plain or not part.answered):
            return part
        result = result_of(state) if part.answered else interruption(part)
        failed = result.is_error and not cleared
        texts, files = [], []
        for one in (*part.notes.interim, result) if part.answered else (result, *part.notes.interim):
            if isinstance(one.content, str):
                texts.append(one.content)
                continue
            for block in self._content(one.content):
                if isinstance(block, FilePart) and not failed:
                    files.append(block)
                else:
                    texts.append((self.instead_of(block) if isinstance(block, FilePart) else block).text)
        text = "\n".join(texts)
        if failed:
            text = text if text.strip() else stand_in_text.NO_OUTPUT
            state = replace(state, status="error", output=None, error=text, attachments=None)
        else:
            state = replace(
                state, status="completed", output=text, error=None, attachments=tuple(files) or None
            )
        return replace(part, state=state)

    def _well_named(self, part: ToolPart) -> ToolPart:
        call_id, state = part.call_id, part.state
        while call_id in self._call_ids or not _CALL_ID.fullmatch(call_id):
            seed = f"{len(self._call_ids)}:{call_id}".encode("utf-8", "surrogatepass")
            call_id = f"call_{hashlib.blake2b(seed, digest_size=10).hexdigest()}"
        if part.notes.malformed:
            state = replace(state, input=freeze(wrapped_arguments(part)))
        return replace(
            part, call_id=call_id, tool=plain_name(part.tool, anthropic.PROVIDER.tools.names), state=state
        )
