"""Compaction: having the model see a summary in place of old messages, and undoing that."""

from collections.abc import Generator

from msgspec.structs import replace

from turnkeep._engine.change import Change
from turnkeep._engine.engine import Engine
from turnkeep._engine.tree import Tree
from turnkeep._errors import Conflict, InvalidInput, NotFound, Redacted
from turnkeep._ingest.message import assistant_message
from turnkeep._log import logger
from turnkeep._model.arguments import describe, expect_count
from turnkeep._model.messages import Info, Message, compaction_of, is_from_user, with_origin
from turnkeep._model.parts import (
    CacheTokens,
    CompactionNotes,
    CompactionPart,
    TextPart,
    Tokens,
)
from turnkeep._model.reply_text import without_thinking
from turnkeep._model.size import TokenCounter, counter_or_estimate
from turnkeep._model.view import uncompacted
from turnkeep._operations import compaction_plan, runs
from turnkeep._operations.compaction_plan import Plan
from turnkeep._operations.replace import replace_all
from turnkeep._operations.run_notes import Summarised

_UNFINISHED = ("length", "content-filter")


def compacting(
    engine: Engine,
    summarize: object,
    keep_tokens: int,
    instructions: str | None,
    chunk_tokens: int | None,
    counter: TokenCounter | None,
    token: str | None = None,
) -> Generator[str, object, Message | None]:
    """Yields each prompt and is sent its summary, so that sync and async callers share every step.

    `token` is that of the run that it belongs to, if any.
    """
    if not callable(summarize):
        raise InvalidInput(
            f"summarize must be a function from a prompt to its summary, not {describe(summarize)}"
        )
    keep_tokens = expect_count(keep_tokens, "keep_tokens")
    most = None if chunk_tokens is None else expect_count(chunk_tokens, "chunk_tokens", 1)
    count = counter_or_estimate(counter)

    def draw_up(tree: Tree) -> tuple[Plan | None, int]:
        limit = tree.header.setup.result_limit
        return compaction_plan.plan(tree.history, keep_tokens, count, limit), tree.header.redactions

    plan, redactions = engine.read(draw_up)
    if plan is None:
        return None
    summary, spent = plan.earlier, []
    for transcript in compaction_plan.transcripts(plan, most):
        earlier = summary.text if summary else None
        answer = yield compaction_plan.prompt(
            instructions or compaction_plan.INSTRUCTIONS, earlier, transcript
        )
        summary = assistant_message(answer)
        summary = replace(summary, parts=(TextPart(without_thinking(summary.text)),))
        if not summary.text.strip() or summary.status == "cut" or summary.info.finish in _UNFINISHED:
            raise InvalidInput(
                "the summary is empty, cut off or refused, so nothing was compacted; try again"
            )
        spent.append(summary)

    def store(change: Change) -> Message:
        runs.expect_held(change.run, token)
        stored = _store(change, plan, spent, redactions)
        if token:
            runs.note(change, Summarised(change.last_number))
        return stored

    stored = engine.write(store)
    logger().info("session %r: compacted %d messages, and kept %d", engine.id, len(plan.head), len(plan.tail))
    return stored


def advance(steps: Generator[str, object, Message | None], summary: object) -> str | Message | None:
    """The next prompt, or else the outcome."""
    try:
        return steps.send(summary)
    except StopIteration as stop:
        outcome: Message | None = stop.value
        return outcome


def _store(change: Change, plan: Plan, summaries: list[Message], redactions: int) -> Message:
    if change.header.redactions != redactions:
        raise Redacted(
            "a secret was redacted while the summary was written, so it is not stored; compact again"
        )
    now = list(uncompacted(change.tree.history))[::-1]
    earlier = next((message for message in now[:2] if message.info.summary), None)
    now = [message for message in now[2 * bool(earlier) :] if message.place is not None]
    summarised = [one.id for one in plan.head]
    if not _is_same(earlier, plan.earlier) or [one.id for one in now[: len(summarised)]] != summarised:
        raise Conflict("the messages were undone or compacted while their summary was written; compact again")
    # A result that arrived meanwhile is not in the summary, so the tail reaches back to hold it.
    same = next((at for at, one in enumerate(plan.head) if not _is_same(one, now[at])), len(plan.head))
    tail = now[same:]
    request = None if tail and is_from_user(tail[0]) else plan.request
    notes = None if request is None else CompactionNotes(request)
    change.append(Message(Info("", "user"), (CompactionPart(False, tail[0].id if tail else None, notes),)))
    last = summaries[-1]
    usage = sum((summary.usage for summary in summaries[1:]), summaries[0].usage)
    tokens = Tokens(
        usage.input, usage.output, usage.reasoning, CacheTokens(usage.cache_read, usage.cache_write)
    )
    info = Info(
        "", "assistant", model_id=last.model, provider_id=last.info.provider_id, finish="stop", summary=True
    )
    return change.append(
        Message(replace(info, tokens=tokens if usage.total else None), (TextPart(last.text),))
    )


def _is_same(one: Message | None, other: Message | None) -> bool:
    """Notes are no part of what was summarised."""
    if one is None or other is None or one is other:
        return one is other
    return with_origin(one, metadata=None) == with_origin(other, metadata=None)


def undo_compaction(change: Change) -> None:
    messages = list(change.tree.history)
    at = next((at for at in reversed(range(len(messages))) if compaction_of(messages[at])), None)
    if at is None:
        raise NotFound(f"session {change.tree.id!r} has no compaction to undo")
    replace_all(change, messages[:at] + [one for one in messages[at + 1 :] if not one.info.summary])
