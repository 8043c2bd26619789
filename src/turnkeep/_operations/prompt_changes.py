"""What the record shows to have changed between two requests, other than new messages at the end."""

from bisect import bisect_left, bisect_right
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Literal, NamedTuple, TypeAlias

from turnkeep._model.messages import Message, compaction_of, is_reply, is_whole_summary
from turnkeep._model.parts import ProviderPart, ToolPart
from turnkeep._model.values import counted
from turnkeep._operations.branch import Branch, taken_back

Cause: TypeAlias = Literal[
    "system prompt", "tools", "model", "compaction", "pruning", "budget", "edit", "time"
]


class PromptChange(NamedTuple):
    cause: Cause
    sentence: str


class Step(NamedTuple):
    """A reply, the one whose request came before its own in time, and how the two prompts differ."""

    reply: Message
    before: Message | None
    changes: list[PromptChange]


def steps_of(messages: Sequence[Message], branches: Sequence[Branch]) -> list[Step]:
    """One for each reply of the current branch."""
    places = [at for at, message in enumerate(messages) if is_reply(message)]
    replies = [messages[at] for at in places]
    detours, rewritten = _detours(messages, places, branches), _rewritten_results(replies)
    undone = {one.id for branch in branches for one in branch.messages if compaction_of(one)}
    undone -= {one.id for one in messages}
    steps = [Step(reply, None, []) for reply in replies[:1] if 0 not in detours]
    for index in range(len(steps), len(replies)):
        reply = replies[index]
        before, taken = detours.get(index) or (replies[index - 1], None)
        changes = list(_in_setup(before, reply))
        start = reply.info.origin.request.view_start
        if start in undone and start != before.info.origin.request.view_start:
            changes.append(
                PromptChange("compaction", "A summary, since undone, took the place of older messages.")
            )
        elif index and _is_compacted(messages[places[index - 1] : places[index]]):
            changes.append(PromptChange("compaction", "A summary took the place of older messages."))
        if taken is not None:
            changes.append(PromptChange("edit", _of_edit(taken)))
        changes += rewritten.get(index, ())
        if not any(one.cause in ("compaction", "edit") for one in changes):
            changes += _in_view(before, reply, is_pruned=index in rewritten)
        steps.append(Step(reply, before, changes))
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


def _in_view(before: Message, reply: Message, is_pruned: bool) -> Iterator[PromptChange]:
    old, new = before.info.origin.request, reply.info.origin.request
    if old.view_start and new.view_start and old.view_start != new.view_start:
        yield PromptChange("budget", f"A budget moved the start of the prompt to {new.view_start}.")
    elif old.estimate and new.estimate and new.estimate[1] < old.estimate[1] and not is_pruned:
        yield PromptChange(
            "edit", "Earlier content became shorter, as a budget, a result limit or a redaction makes it."
        )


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
) -> dict[int, tuple[Message, list[Message]]]:
    """For each round whose last request was on another branch: its reply, and what was taken back."""
    current = {message.id: message for message in messages}
    position = {message.id: at for at, message in enumerate(messages)}
    times = [messages[at].info.time.created for at in places]
    found: dict[int, tuple[Message, list[Message]]] = {}
    for branch in branches:
        if (last := next(filter(is_reply, reversed(branch.messages)), None)) is None:
            continue
        # An edit copies the replies that it keeps, and those were made before it.
        kept = max(
            position.get(name or "", -1) for name in (branch.after, *(one.id for one in branch.messages))
        )
        index = max(bisect_right(places, kept), bisect_left(times, last.info.time.created))
        if index not in found or found[index][0].info.time.created <= last.info.time.created:
            found[index] = last, taken_back(branch, current)
    return found


def _rewritten_results(replies: list[Message]) -> dict[int, list[PromptChange]]:
    """By the first round that saw them: results that were pruned, or came after the model had gone on."""
    times = [reply.info.time.created for reply in replies]
    pruned, late = Counter[int](), Counter[int]()
    for index, reply in enumerate(replies):
        for part in reply.parts:
            if type(part) is not ToolPart or (span := part.state.time) is None:
                continue
            if span.compacted:
                pruned[_first_after(span.compacted, replies, times)] += 1
            elif span.end and span.end > next(iter(times[index + 1 : index + 2]), span.end) > 0:
                late[_first_after(span.end, replies, times)] += not part.notes.interim
    changes: dict[int, list[PromptChange]] = {}
    for index, count in pruned.items():
        changes[index] = [PromptChange("pruning", f"Pruning cleared {counted(count, 'result')}.")]
    for index, count in (+late).items():
        sentence = f"An earlier turn gained {counted(count, 'late result')}."
        changes.setdefault(index, []).append(PromptChange("edit", sentence))
    return changes


def _first_after(time: float, replies: list[Message], times: list[float]) -> int:
    """Of replies in the very same millisecond, it is the one whose cache read fell, if any did."""
    tied = range(max(bisect_left(times, time), 1), later := bisect_right(times, time))
    return next((at for at in tied if replies[at].usage.cache_read < replies[at - 1].usage.cache_read), later)
