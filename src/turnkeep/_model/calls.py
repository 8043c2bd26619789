"""The life of a tool call: pending, perhaps awaiting approval, running, then completed or error."""

from collections.abc import Iterable

from msgspec.structs import replace

from turnkeep._errors import Conflict, InvalidInput, NotFound
from turnkeep._model.history import Timeline, is_waiting
from turnkeep._model.messages import PAUSES, Message, compaction_of, is_from_user, is_reply, with_part
from turnkeep._model.parts import (
    NO_NOTES,
    CallNotes,
    Content,
    FilePart,
    ProviderPart,
    Result,
    ResultNotes,
    ResultPart,
    Span,
    TextPart,
    ToolCall,
    ToolPart,
    ToolState,
    ToolStatus,
    Wire,
)
from turnkeep._model.values import EMPTY, FrozenDict, freeze, loads, to_text

INTERRUPTED = "[interrupted]"
CUT_OFF = f"{INTERRUPTED} The reply was cut off before this call was complete. It did not run."
REFUSED = f"{INTERRUPTED} The provider refused the reply that made this call. It did not run."
MALFORMED = "Error: the arguments were cut off or are not a JSON object, so the tool did not run."
MAY_HAVE_RUN = f"{INTERRUPTED} No result was recorded. The tool may have run, so check before you repeat it."
_DENIED = "[denied] The user denied this call, so it did not run."


def new_call(
    call_id: str, name: str, arguments: object, status: ToolStatus = "running", wire: Wire | None = None
) -> ToolPart:
    """A call whose arguments are an object, or the string that a model wrote for one."""
    exact = None
    if type(arguments) is str:
        try:
            parsed = freeze(loads(arguments))
        except (ValueError, InvalidInput):
            parsed = None if arguments.strip() else EMPTY
        # The string is kept too, unless it is simply the object's compact JSON.
        if type(parsed) is not FrozenDict or to_text(parsed) != arguments:
            exact = arguments
    elif type(parsed := EMPTY if arguments is None else freeze(arguments)) is not FrozenDict:
        exact = to_text(parsed)
    if type(parsed) is not FrozenDict:
        return ToolPart(call_id, name, ToolState(status, EMPTY), CallNotes(wire, exact, True))
    notes = NO_NOTES if exact is None and wire is None else CallNotes(wire, exact)
    return ToolPart(call_id, name, ToolState(status, parsed), notes)


def is_copy(part: ToolPart, other: ToolPart) -> bool:
    return (part.call_id, part.tool, part.state.input) == (other.call_id, other.tool, other.state.input)


def with_result(part: ToolPart, result: Result, order: int = 0, now: int | None = None) -> ToolPart:
    text, files, layout = result.content, None, None
    if not isinstance(text, str):
        text, files, layout = _taken_apart(text, result.text)
    notes = ResultNotes(result.wire, layout, order) if result.wire or layout is not None or order else None
    old = part.state
    time = old.time if now is None else Span(old.time.start if old.time else now, now)
    if result.is_error:
        state = ToolState("error", old.input, None, text, time, files, notes, old.title, old.metadata)
    else:
        state = ToolState("completed", old.input, text, None, time, files, notes, old.title, old.metadata)
    return replace(part, state=state)


def _taken_apart(
    blocks: tuple[Content, ...], text: str
) -> tuple[str, tuple[FilePart, ...] | None, tuple[TextPart | ProviderPart | None, ...]]:
    """A result's text, its attachments, and the layout that puts them together again."""
    files = tuple(block for block in blocks if isinstance(block, FilePart))
    sole = len(blocks) - len(files) == 1
    layout = tuple(
        None
        if isinstance(block, FilePart)
        else replace(block, text="")
        if sole and isinstance(block, TextPart) and block.text == text
        else block
        for block in blocks
    )
    return text, files or None, layout


def is_pruned(state: ToolState) -> bool:
    """Whether its result is kept, but no longer shown to the model."""
    return state.time is not None and bool(state.time.compacted)


def result_of(state: ToolState) -> Result:
    failed = state.status == "error"
    text = (state.error if failed else state.output) or ""
    notes = state.notes
    if notes is None or notes.layout is None:
        wire = notes.wire if notes else None
        return Result((TextPart(text), *state.attachments) if state.attachments else text, failed, wire)
    return Result(_put_together(text, state.attachments or (), notes.layout), failed, notes.wire)


def _put_together(
    text: str, attachments: Iterable[FilePart], layout: tuple[TextPart | ProviderPart | None, ...]
) -> tuple[Content, ...]:
    files, sole = iter(attachments), sum(block is not None for block in layout) == 1
    return tuple(
        next(files) if block is None else replace(block, text=text) if sole else block for block in layout
    )


def answer(
    message: Message, index: int, result: Result, now: int | None = None, order: int | None = None
) -> Message:
    """Gives a call its result. The same result again changes nothing; another one is a conflict.

    `order` is how many of the reply's calls have one already, if the caller knows.
    """
    part = call_at(message, index)
    if part.answered:
        if result_of(part.state) == result_of(with_result(part, result).state):
            return message
        raise Conflict(f"tool call {part.call_id!r} already has a different result, which stands")
    if order is None:
        order = sum(type(other) is ToolPart and other.answered for other in message.parts)
    return with_part(message, index, with_result(part, result, order, now))


def arrival(part: ToolPart) -> tuple[bool, int]:
    """Sorts a reply's calls by when their results came, with the unanswered last."""
    return not part.answered, part.state.notes.order if part.state.notes else 0


def call_at(message: Message, index: int) -> ToolPart:
    part = message.parts[index]
    assert isinstance(part, ToolPart)
    return part


def locate(candidates: Iterable[tuple[int, Message]], call_id: str) -> tuple[int, int]:
    """The latest unanswered call with this id, or else the latest answered one.

    `candidates` are numbered messages, latest first. Returns the number and the part's index.
    """
    answered = None
    for number, message in candidates:
        for index, part in enumerate(message.parts):
            if type(part) is ToolPart and part.call_id == call_id:
                if not part.answered:
                    return number, index
                if answered is None or answered[0] == number:
                    answered = number, index
    if answered is None:
        raise NotFound(f"no tool call has the id {call_id!r}; pending_tool_calls lists those that are open")
    return answered


def start(part: ToolPart, now: int, retry: bool) -> ToolPart:
    status = part.state.status
    if status == "running" and retry:
        part = replace(part, notes=replace(part.notes, retries=part.notes.retries + 1))
    elif status == "running":
        raise Conflict(
            f"tool call {part.call_id!r} was already started and may have run; "
            "pass retry=True if it is safe to repeat"
        )
    else:
        _expect(part, "pending", "started")
    return replace(part, state=replace(part.state, status="running", time=Span(now)))


def ask_approval(part: ToolPart) -> ToolPart:
    if part.state.status != "awaiting_approval":
        _expect(part, "pending", "held for approval")
    notes = replace(part.notes, approved=False, decided_by=None, input=None)
    return replace(part, state=replace(part.state, status="awaiting_approval"), notes=notes)


def approve(part: ToolPart, arguments: FrozenDict | None, by: str | None) -> ToolPart:
    """A repeated approval leaves standing whatever it does not give anew."""
    if part.state.status != "pending":
        _expect(part, "awaiting_approval", "approved")
    notes = replace(part.notes, approved=True, decided_by=part.notes.decided_by if by is None else by)
    if arguments is not None:
        notes = replace(notes, input=None if arguments == part.state.input else arguments)
    return replace(part, state=replace(part.state, status="pending"), notes=notes)


def denial(part: ToolPart, reason: str | None) -> Result:
    if part.state.status != "pending":
        _expect(part, "awaiting_approval", "denied")
    return Result(_DENIED + f" {reason}" * bool(reason), True)


def reason_for_denial(error: str) -> str | None:
    """The reason that was given for a denial, or None if the error is not a denial."""
    return error.removeprefix(_DENIED).removeprefix(" ") if error.startswith(_DENIED) else None


def denied_by(part: ToolPart, by: str | None) -> ToolPart:
    return replace(part, notes=replace(part.notes, approved=False, decided_by=by, input=None))


def as_told(part: ToolPart, result: Result) -> Result:
    """The model is shown its own arguments, so the result says if the call was given others."""
    if part.notes.input is None:
        return result
    note = f"[edited] Whoever approved this call changed its arguments to: {to_text(part.notes.input)}"
    content = result.content
    return replace(
        result, content=f"{note}\n{content}" if isinstance(content, str) else (TextPart(note), *content)
    )


def _expect(part: ToolPart, status: ToolStatus, action: str) -> None:
    if part.state.status != status:
        raise Conflict(f"tool call {part.call_id!r} cannot be {action}: its status is {part.state.status}")


def with_open_calls(message: Message, status: ToolStatus) -> Message:
    """Sets the status of every unanswered call."""
    if not any(type(part) is ToolPart and not part.answered for part in message.parts):
        return message
    parts = [
        replace(part, state=replace(part.state, status=status))
        if type(part) is ToolPart and not part.answered
        else part
        for part in message.parts
    ]
    return replace(message, parts=tuple(parts))


def interruption(part: ToolPart) -> Result:
    """What the model is told of a call that has no result."""
    if part.state.status == "running":
        return Result(MAY_HAVE_RUN, True)
    if part.state.status == "awaiting_approval":
        said = "This call is waiting for approval. It did not run."
    else:
        said = "This call was never started. It did not run."
    return Result(f"{INTERRUPTED} {said}", True)


def pending_calls(history: Timeline) -> list[ToolCall]:
    return [part.call for part in pending_parts(history)]


def pending_parts(history: Timeline) -> list[ToolPart]:
    due = history.waiting_calls()
    for message in reversed(history):
        if is_reply(message):
            calls = [part for part in message.parts if type(part) is ToolPart]
            due += [part for part in calls if not part.answered and not is_waiting(part)]
            position = {id(part): index for index, part in enumerate(calls)}
            due.sort(key=lambda part: position.get(id(part), -1))
            break
        if is_from_user(message):
            break
    return due


def needs_reply(history: Timeline) -> bool:
    last = next((one for one in reversed(history) if not (one.info.summary or compaction_of(one))), None)
    if last is None or last.role != "assistant":
        return last is not None
    statuses = [part.state.status for part in last.parts if type(part) is ToolPart]
    if last.info.origin.request.unseen or last.status == "cut" or last.stop_reason in PAUSES:
        return True
    return bool(statuses) and "awaiting_approval" not in statuses


def split_results(message: Message) -> tuple[Message | None, list[ResultPart]]:
    """A new user message may bring results, as Anthropic's do. Returns what else it says, and those."""
    results = [part for part in message.parts if type(part) is ResultPart]
    if not results:
        return message, results
    others = tuple(part for part in message.parts if type(part) is not ResultPart)
    return replace(message, parts=others) if others else None, results


def open_call_named(history: Timeline, name: str) -> str:
    """Gemini's results may name their call by its tool alone."""
    return next((call.id for call in pending_calls(history) if call.name == name), "")
