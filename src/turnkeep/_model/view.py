"""What the model sees of a history. The record keeps everything; this derives the view from it."""

from collections.abc import Callable, Iterator

from msgspec.structs import replace

from turnkeep._model.calls import as_told, call_at, result_of
from turnkeep._model.history import Timeline, Wanted
from turnkeep._model.messages import Info, Message, compaction_of, is_whole_summary, with_binding
from turnkeep._model.parts import ResultPart, TextPart

# OpenCode's own words for these two, so that both programs show a model the same view.
SUMMARY_QUESTION = "What did we do so far?"
CLEARED = "[Old tool result content cleared]"

REQUEST_LABEL = "[Before the summary above, the user's latest message was:]\n"


def uncompacted(history: Timeline, wanted: Callable[[], Wanted] | None = None) -> Iterator[Message]:
    """The messages since the last compaction's tail began, newest first, then its opening turns."""
    in_tail = False
    messages = history.backwards(lambda: "all" if in_tail else wanted()) if wanted else reversed(history)
    for message in messages:
        info = message.info
        if not info.summary:
            if info.role != "user" or compaction_of(message) is None:
                yield message
        elif is_whole_summary(message):
            in_tail = True
            yield from _tail_and_opening(message, messages)
            return


def _tail_and_opening(summary: Message, earlier: Iterator[Message]) -> Iterator[Message]:
    for marker in earlier:
        if (compaction := compaction_of(marker)) is not None:
            break
        yield marker
    else:
        yield summary
        return
    if compaction.tail_start_id is not None:
        for message in earlier:
            if not message.info.summary and compaction_of(message) is None:
                yield message
            if message.info.id == compaction.tail_start_id:
                break
    if compaction.notes is not None:
        text = TextPart(REQUEST_LABEL + compaction.notes.request, synthetic=True)
        yield Message(Info(marker.id, "user"), (text,))
    yield summary
    yield replace(marker, parts=(TextPart(SUMMARY_QUESTION, synthetic=True),))


def span_of_view(history: Timeline) -> int:
    """How many of the last messages the view is made from."""
    summarised, tail_start = False, None
    for count, message in enumerate(reversed(history) if history.has_summary else (), 1):
        info = message.info
        if not summarised:
            summarised = is_whole_summary(message)
        elif tail_start is None and (compaction := compaction_of(message)) is not None:
            if (tail_start := compaction.tail_start_id) is None:
                return count
        elif info.id == tail_start:
            return count
    return len(history)


def newest_first(history: Timeline, wanted: Callable[[], Wanted] | None = None) -> Iterator[Message]:
    """The view, backwards, so that a caller with a budget can stop early or skip what is not `wanted`."""
    held = None
    left_out: set[str] = set()
    for message in uncompacted(history, wanted):
        info = message.info
        # A reply goes back past user messages that arrived while it was being written.
        if held is not None and (info.id not in held.info.origin.request.unseen or info.role == "assistant"):
            yield held
            held = None
        if info.role == "assistant":
            if left_out and info.id in left_out:
                message = with_binding(message, prefix="left out")
            if info.origin.request.left_out:
                left_out.update(info.origin.request.left_out)
            if info.origin.request.unseen:
                held = message
                continue
        yield message
    if held is not None:
        yield held


def late_notice(history: Timeline, reply: Message, index: int) -> Message | None:
    """A message that shows the model a new result, if a summary has taken its call out of view."""
    if not history.has_summary or any(one.info.id == reply.info.id for one in uncompacted(history)):
        return None
    call = call_at(reply, index)
    result = as_told(call, result_of(call.state))
    return Message(Info("", "user"), (ResultPart(call.call_id, result, call.tool),))


def model_view(history: Timeline) -> list[Message]:
    if history.is_as_seen:
        return list(history)
    view = list(newest_first(history))
    view.reverse()
    return view
