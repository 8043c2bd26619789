"""What the model sees of a history. The record keeps everything; this derives the view from it."""

from collections.abc import Iterator

from msgspec.structs import replace

from turnkeep._model.calls import call_at, result_of
from turnkeep._model.history import History
from turnkeep._model.messages import Info, Message, compaction_of, with_binding
from turnkeep._model.parts import ResultPart, TextPart

# OpenCode's own words for these two, so that both programs show a model the same view.
SUMMARY_QUESTION = "What did we do so far?"
CLEARED = "[Old tool result content cleared]"

REQUEST_LABEL = "[Before the summary above, the user's latest message was:]\n"


def uncompacted(history: History) -> Iterator[Message]:
    """The messages since the last compaction's tail began, newest first, then its opening turns."""
    messages = reversed(history)
    for message in messages:
        info = message.info
        if not info.summary:
            if info.role != "user" or compaction_of(message) is None:
                yield message
        elif info.finish and info.error is None:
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


def newest_first(history: History) -> Iterator[Message]:
    """The view, backwards, so that a caller with a budget can stop early."""
    held = None
    left_out: set[str] = set()
    for message in uncompacted(history):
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


def late_notice(history: History, reply: Message, index: int) -> Message | None:
    """A message that shows the model a new result, if a summary has taken its call out of view."""
    if not history.has_summary or any(one.info.id == reply.info.id for one in uncompacted(history)):
        return None
    call = call_at(reply, index)
    return Message(Info("", "user"), (ResultPart(call.call_id, result_of(call.state), call.tool),))


def model_view(history: History) -> list[Message]:
    if history.is_as_seen:
        return list(history)
    view = list(newest_first(history))
    view.reverse()
    return view
