"""What the record shows to have changed between two requests, other than new messages at the end."""

from bisect import bisect_left, bisect_right
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import Literal, NamedTuple, TypeAlias

from turnkeep._model.arguments import counted
from turnkeep._model.messages import Message, compaction_of, is_reply, is_whole_summary
from turnkeep._model.origin import RequestNotes
from turnkeep._model.parts import ProviderPart, Span, ToolPart
from turnkeep._operations.branch import Branch, taken_back

Cause: TypeAlias = Literal[
    "system prompt", "tools", "model", "compaction", "pruning", "budget", "ephemeral", "edit", "time"
]


class PromptChange(NamedTuple):
    cause: Cause
    sentence: str


class Step(NamedTuple):
    """A reply, the one whose request came before its own in time, and how the two prompts differ."""

    reply: Message
    before: Message | None
    changes: list[PromptChange]
    # That one is on a branch that was left.
    follows_edit: bool = False


class _Detour(NamedTuple):
    """A left branch's last reply, what was taken back, and the place of the last message that was kept."""

    reply: Message
    taken: list[Message]
    kept: int


def steps_of(messages: Sequence[Message], branches: Sequence[Branch]) -> list[Step]:
    """One for each reply of the current branch."""
    places = [at for at, message in enumerate(messages) if is_reply(message)]
    replies = [messages[at] for at in places]
    detours, rewritten = _detours(messages, places, branches), _rewritten_results(replies)
    undone = {one.id for branch in branches for one in branch.messages if compaction_of(one)}
    undone -= {one.id for one in messages}
    steps = [Step(reply, None, []) for reply in replies[:1] if 0 not in detours]
    for index in range(len(steps), len(replies)):
        reply, detour = replies[index], detours.get(index)
        before = detour.reply if detour else replies[index - 1]
        old, new = before.info.origin.request, reply.info.origin.request
        changes = list(_in_setup(before, reply))
        since = max(places[index - 1] if index else 0, detour.kept + 1 if detour else 0)
        if new.view_start in undone and new.view_start != old.view_start:
            changes.append(
                PromptChange("compaction", "A summary, since undone, took the place of older messages.")
            )
        elif _is_compacted(messages[since : places[index]]):
            changes.append(PromptChange("compaction", "A summary took the place of older messages."))
        if detour:
            changes.append(PromptChange("edit", _of_edit(detour.taken)))
        is_rebuilt = any(one.cause in ("compaction", "edit") for one in changes)
        changes += _in_results(rewritten.get(index, ()), before.info.time.created)
        if old.saw and new.saw:
            changes += _in_view(old, new, is_rebuilt)
        steps.append(Step(reply, before, changes, detour is not None))
    return steps


def _in_setup(before: Message, reply: Message) -> Iterator[PromptChange]:
    old, new = before.info.origin.request, reply.info.origin.request
    # Only a reply that was stored with its request has the digests.
    if old.saw and new.saw:
        if old.system_digest != new.system_digest:
            yield PromptChange("system prompt", "The system prompt changed.")
        if old.tools_digest != new.tools_digest:
            yield PromptChange("tools", "The tools changed.")
    hosts = before.info.provider_id, reply.info.provider_id
    if before.model and reply.model and before.model != reply.model:
        yield PromptChange("model", f"The model changed from {before.model} to {reply.model}.")
    elif all(hosts) and hosts[0] != hosts[1] and old.saw and new.saw:
        yield PromptChange("model", f"The model's host changed from {hosts[0]} to {hosts[1]}.")


def _in_view(old: RequestNotes, new: RequestNotes, is_rebuilt: bool) -> Iterator[PromptChange]:
    """If the history was rebuilt, by a compaction or an edit, that explains where the prompt begins."""
    if not is_rebuilt and (old.budget and old.budget[1]) != (new.budget and new.budget[1]):
        yield PromptChange("budget", "A budget changed what is left out of the prompt.")
    elif not is_rebuilt and old.view_start != new.view_start:
        yield PromptChange("edit", "The prompt began with another message.")
    if old.result_limit != new.result_limit:
        limit = "lifted" if new.result_limit is None else f"set to {new.result_limit:,}"
        yield PromptChange("edit", f"The limit on results was {limit}.")
    if new.redactions > old.redactions:
        yield PromptChange("edit", "A secret was redacted.")
    if old.unstored_digest not in ("", new.unstored_digest):
        yield PromptChange("ephemeral", "The last request's ephemeral content was moved, changed or dropped.")


def _is_compacted(between: Sequence[Message]) -> bool:
    """By Turnkeep, by the program that wrote the history, or by the provider itself."""
    parts = (part for message in between for part in message.parts)
    return any(map(is_whole_summary, between)) or any(
        type(part) is ProviderPart and part.kind == "compaction" for part in parts
    )


def _of_edit(taken: list[Message]) -> str:
    if len(taken) == 2 and taken[1].info.summary:
        return "The history was edited: a compaction was undone."
    if not taken:
        return "The history was edited."
    return f"The history was edited, which took back {counted(len(taken), 'message')}."


def _detours(
    messages: Sequence[Message], places: list[int], branches: Sequence[Branch]
) -> dict[int, _Detour]:
    """By the index of each round whose last request was on another branch."""
    current = {message.id: message for message in messages}
    position = {message.id: at for at, message in enumerate(messages)}
    times = [messages[at].info.time.created for at in places]
    found: dict[int, _Detour] = {}
    for branch in branches:
        if (last := next(filter(is_reply, reversed(branch.messages)), None)) is None:
            continue
        # An edit copies the replies that it keeps, and those were made before it.
        kept = max(
            position.get(name or "", -1) for name in (branch.after, *(one.id for one in branch.messages))
        )
        index = max(bisect_right(places, kept), bisect_left(times, last.info.time.created))
        if index not in found or found[index].reply.info.time.created <= last.info.time.created:
            found[index] = _Detour(last, taken_back(branch, current), kept)
    return found


def _rewritten_results(replies: list[Message]) -> dict[int, list[Span]]:
    """By the first round that saw them: results that were pruned, or came after the model had gone on."""
    times = [reply.info.time.created for reply in replies]
    found: dict[int, list[Span]] = {}
    for index, reply in enumerate(replies):
        next_round = times[index + 1] if index + 1 < len(times) else 0
        for part in reply.parts:
            if type(part) is ToolPart and (span := part.state.time) is not None:
                is_late = 0 < next_round < (span.end or 0) and not part.notes.interim
                if span.compacted or is_late:
                    found.setdefault(_first_after(_rewritten_at(span), replies, times), []).append(span)
    return found


def _rewritten_at(span: Span) -> float:
    return span.compacted or span.end or 0


def _in_results(rewritten: Iterable[Span], since: float) -> Iterator[PromptChange]:
    counts = Counter(bool(span.compacted) for span in rewritten if _rewritten_at(span) >= since)
    if counts[True]:
        yield PromptChange("pruning", f"Pruning cleared {counted(counts[True], 'result')}.")
    if counts[False]:
        yield PromptChange("edit", f"An earlier turn gained {counted(counts[False], 'late result')}.")


def _first_after(time: float, replies: list[Message], times: list[float]) -> int:
    """Of replies in the very same millisecond, it is the one whose cache read fell, if any did."""
    tied = range(max(bisect_left(times, time), 1), later := bisect_right(times, time))
    return next((at for at in tied if replies[at].usage.cache_read < replies[at - 1].usage.cache_read), later)
