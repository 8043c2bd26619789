"""A branch as the steps that a coding agent would have saved, so that its model sees what ours would."""

import itertools
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime
from typing import Literal, NamedTuple

from msgspec.structs import replace

from turnkeep._errors import InvalidInput
from turnkeep._model import calls
from turnkeep._model.history import Timeline
from turnkeep._model.messages import Info, Message, compaction_of, is_whole_summary, passages
from turnkeep._model.parts import (
    NO_TOKENS,
    FilePart,
    Part,
    ProviderPart,
    ReasoningPart,
    Result,
    TextPart,
    Tokens,
    ToolPart,
)
from turnkeep._model.view import CLEARED, model_view, span_of_view
from turnkeep._providers.registry import PROVIDERS
from turnkeep._transcripts.common.portable import Portable, note
from turnkeep._wire import stand_in_text
from turnkeep._wire.provider import Provider

# For a name that a file must have, and the session lacks.
UNKNOWN = "unknown"
UNUSABLE_REASONING = "reasoning that only the model which wrote it could be sent"


class Step(NamedTuple):
    """A "note" is in the user's role, and no person wrote it. Each of a reply's calls has its result."""

    kind: Literal["user", "note", "reply", "summary"]
    parts: Sequence[Part]
    # In milliseconds. Each step's is later than that of the one before.
    time: int
    info: Info = Info("", "user")
    tokens: Tokens = NO_TOKENS

    @property
    def text(self) -> str:
        return "\n".join(part.text for part in self.parts if type(part) is TextPart)

    @property
    def calls(self) -> list[ToolPart]:
        return [part for part in self.parts if type(part) is ToolPart]

    @property
    def spoken(self) -> str:
        return spoken_in(self.info)

    @property
    def is_signed(self) -> bool:
        """Whether its signatures may go back."""
        return self.spoken in PROVIDERS and not self.info.origin.set_aside

    def is_signed_for(self, provider: Provider, program: str) -> bool:
        """Whether they may go to this provider, through the program that has this format."""
        origin = self.info.origin
        return self.is_signed and (origin.issuer in ("", provider.models.vendor) or origin.format == program)

    @property
    def last_said(self) -> int:
        """The index of a reply's last part that is not reasoning. No reasoning after it may go back."""
        return max(at for at, part in enumerate(self.parts) if type(part) is not ReasoningPart)


def spoken_in(info: Info) -> str:
    """The provider's format that a reply came in, if that is known."""
    return info.origin.format if info.origin.format in PROVIDERS else info.origin.spelling.form


def iso(time: int) -> str:
    moment = datetime.fromtimestamp(time // 1000, UTC).replace(microsecond=time % 1000 * 1000, tzinfo=None)
    return moment.isoformat(timespec="milliseconds") + "Z"


def output_of(call: ToolPart) -> str:
    return call.state.error or call.state.output or ""


def blocks_in(call: ToolPart, text: str) -> list[Part]:
    """The text and the files of a result that has files."""
    return [*([TextPart(text)] if text.strip() else []), *(call.state.attachments or ())]


def steps_of(history: Timeline, portable: Portable, now: int) -> list[Step]:
    """What the last summary stands for comes first, then that summary, and then all else that is in view."""
    view = model_view(history)
    summary = view[1] if len(view) > 1 and view[1].info.summary else None
    earlier = history[: len(history) - span_of_view(history)] if summary else []
    since = {one.id for one in itertools.takewhile(lambda one: not one.info.summary, reversed(history))}
    steps: list[Step] = []
    for message in earlier:
        steps += _steps(message, portable)
    for message in view[bool(summary) :]:
        # A reply that the compaction kept loses its usage, or its large prompt would trigger another one.
        is_kept = summary is not None and message is not summary and message.id not in since
        steps += [one._replace(tokens=NO_TOKENS) if is_kept else one for one in _steps(message, portable)]
    if not steps:
        raise InvalidInput("the session has no messages, and no program resumes such a one")
    if steps[0].kind == "reply":
        steps.insert(0, Step("note", [note(stand_in_text.OPENING)], 0))
    return _in_order(steps, now)


def _steps(message: Message, portable: Portable) -> Iterator[Step]:
    info = message.info
    if compaction_of(message) or (info.summary and not is_whole_summary(message)):
        return
    if info.summary:
        # It has no usage, as a program would take the size of its prompt for that of the context.
        yield Step(
            "summary", [one for one in message.parts if isinstance(one, TextPart | ProviderPart)], 0, info
        )
        return
    ready = replace(message, parts=tuple(_answered(part, portable) for part in passages(message)))
    parts = [
        part
        for part in portable.parts(ready)
        if isinstance(part, FilePart | ToolPart | ReasoningPart)
        or (type(part) is TextPart and not part.ignored)
    ]
    time, tokens = int(info.time.created), info.tokens or NO_TOKENS
    if info.role == "assistant":
        parts = [portable.instead_of(part) if type(part) is FilePart else part for part in parts]
        if any(type(part) is not ReasoningPart for part in parts):
            yield Step("reply", parts, time, info, tokens)
        elif parts:
            portable.losses.add(UNUSABLE_REASONING)
    else:
        for is_note, run in itertools.groupby(
            parts, lambda part: type(part) is TextPart and bool(part.synthetic)
        ):
            yield Step("note" if is_note else "user", list(run), time, info)


def _answered(part: Part, portable: Portable) -> Part:
    """Gives a call the result that a model would be told. Any other part stays as it is."""
    if type(part) is not ToolPart:
        return part
    if not part.answered:
        return calls.with_result(part, calls.interruption(part))
    if calls.is_pruned(part.state):
        portable.losses.add("results that had been pruned from the model's view")
        return calls.with_result(part, Result(CLEARED))
    if part.notes.input is not None:
        return calls.with_result(part, calls.as_told(part, calls.result_of(part.state)))
    return part


def _in_order(steps: list[Step], now: int) -> list[Step]:
    """Makes the times increase, as a program takes the latest record for the end of the conversation."""
    last = min(next((step.time for step in steps if step.time > 0), now), now) - 1
    return [step._replace(time=(last := max(min(step.time, now), last + 1))) for step in steps]
