"""Clearing old tool output from the model's view. The record keeps it."""

from msgspec.structs import replace

from turnkeep._engine.change import Change
from turnkeep._model.calls import is_pruned
from turnkeep._model.history import Timeline
from turnkeep._model.messages import is_reply, with_part
from turnkeep._model.parts import Span, ToolPart
from turnkeep._model.size import TokenCounter, counter_or_estimate, output_size
from turnkeep._model.view import uncompacted


def prune(change: Change, keep_tokens: int, min_tokens: int, counter: TokenCounter | None) -> int:
    chosen = _to_clear(change.tree.history, keep_tokens, min_tokens, counter_or_estimate(counter))
    for call in chosen:
        number = change.tree.number_of(call.message_id)
        message = change.get(number)
        index = next(at for at, part in enumerate(message.parts) if type(part) is ToolPart and part is call)
        time = replace(call.state.time or Span(), compacted=change.now)
        change.update(number, with_part(message, index, replace(call, state=replace(call.state, time=time))))
    return len(chosen)


def _to_clear(history: Timeline, keep_tokens: int, least_tokens: int, count: TokenCounter) -> list[ToolPart]:
    """The calls whose output to clear: all but the newest `keep_tokens` of it, if that frees enough.

    The last reply's results always stay, as the model has not read them yet.
    """
    chosen, seen, freed = [], 0, 0
    for age, message in enumerate(filter(is_reply, uncompacted(history))):
        for part in reversed(message.parts):
            if type(part) is ToolPart and part.answered and not is_pruned(part.state):
                size = output_size(part, count)
                seen += size
                if age and seen > keep_tokens:
                    chosen.append(part)
                    freed += size
    return chosen if freed >= least_tokens else []
