"""Compaction: having the model see a summary in place of old messages, and undoing that."""

from collections.abc import Generator

from msgspec.structs import replace

from turnkeep._engine.change import Change
from turnkeep._engine.engine import Engine
from turnkeep._errors import Conflict, InvalidInput, NotFound
from turnkeep._ingest.message import assistant_message
from turnkeep._model.messages import Info, Message, compaction_of, is_from_user
from turnkeep._model.parts import (
    CacheTokens,
    CompactionNotes,
    CompactionPart,
    TextPart,
    Tokens,
)
from turnkeep._model.size import TokenCounter, counter_or_estimate
from turnkeep._model.values import describe, expect_count
from turnkeep._model.view import uncompacted
from turnkeep._operations import compaction_plan
from turnkeep._operations.compaction_plan import Plan
from turnkeep._operations.replace import replace_all

_UNFINISHED = ("length", "content-filter")


def compacting(
    engine: Engine,
    summarize: object,
    keep_tokens: int,
    instructions: str | None,
    chunk_tokens: int | None,
    counter: TokenCounter | None,
) -> Generator[str, object, Message | None]:
    """Yields each prompt and is sent its summary, so that sync and async callers share every step."""
    if not callable(summarize):
        raise InvalidInput(
            f"summarize must be a function from a prompt to its summary, not {describe(summarize)}"
        )
    keep_tokens = expect_count(keep_tokens, "keep_tokens")
    most = None if chunk_tokens is None else expect_count(chunk_tokens, "chunk_tokens", 1)
    history, setup = engine.read(lambda tree: (tree.history, tree.header.setup))
    if (
        plan := compaction_plan.plan(history, keep_tokens, counter_or_estimate(counter), setup.result_limit)
    ) is None:
        return None
    summary, spent = plan.earlier, []
    for transcript in compaction_plan.transcripts(plan, most):
        earlier = summary.text if summary else None
        answer = yield compaction_plan.prompt(
            instructions or compaction_plan.INSTRUCTIONS, earlier, transcript
        )
        summary = assistant_message(answer)
        if not summary.text.strip() or summary.status == "cut" or summary.info.finish in _UNFINISHED:
            raise InvalidInput(
                "the summary is empty, cut off or refused, so nothing was compacted; try again"
            )
        spent.append(summary)
    return engine.write(lambda change: _store(change, plan, spent))


def advance(steps: Generator[str, object, Message | None], summary: object) -> str | Message | None:
    """The next prompt, or else the outcome."""
    try:
        return steps.send(summary)
    except StopIteration as stop:
        outcome: Message | None = stop.value
        return outcome


def _store(change: Change, plan: Plan, summaries: list[Message]) -> Message:
    now = list(uncompacted(change.tree.history))[::-1]
    earlier = next((message for message in now[:2] if message.info.summary), None)
    now = [message for message in now[2 * bool(earlier) :] if message.place is not None]
    if earlier != plan.earlier or [one.id for one in now[: len(plan.head)]] != [one.id for one in plan.head]:
        raise Conflict("the messages were undone or compacted while their summary was written; compact again")
    # A result that arrived meanwhile is not in the summary, so the tail reaches back to hold it.
    same = next((at for at, one in enumerate(plan.head) if one != now[at]), len(plan.head))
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


def undo_compaction(change: Change) -> None:
    messages = list(change.tree.history)
    at = next((at for at in reversed(range(len(messages))) if compaction_of(messages[at])), None)
    if at is None:
        raise NotFound(f"session {change.tree.id!r} has no compaction to undo")
    replace_all(change, messages[:at] + [one for one in messages[at + 1 :] if not one.info.summary])
