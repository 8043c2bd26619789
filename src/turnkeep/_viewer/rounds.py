"""How large the context was at each reply, and how much of it came from a cache."""

from dataclasses import dataclass

from turnkeep._api.conversation import Conversation, state_of
from turnkeep._model.messages import compaction_of, is_reply
from turnkeep._model.size import message_size, setup_size


@dataclass(frozen=True, slots=True)
class Round:
    context: int
    cache_read: int
    cache_write: int
    # The provider reported no usage, so `context` is our own estimate.
    estimated: bool
    follows_compaction: bool


def rounds_of(conversation: Conversation) -> list[Round]:
    setup = state_of(conversation).setup
    base = setup_size(setup)
    rounds = []
    # The estimated size of all messages so far, of those before each one, and of those compacted away.
    total = dropped = tail_start = 0
    before: dict[str, int] = {}
    compacted = False
    for message in conversation.messages:
        info = message.info
        before[message.id] = total
        if marker := compaction_of(message):
            tail_start = before.get(marker.tail_start_id or "", total)
        elif info.summary and info.error is None:
            dropped, compacted = tail_start, True
        elif is_reply(message):
            usage = message.usage
            read, write = max(usage.cache_read, 0), max(usage.cache_write, 0)
            reported = max(usage.input, 0) + read + write or max(info.origin.response.context, 0)
            rounds.append(Round(reported or base + total - dropped, read, write, not reported, compacted))
            compacted = False
        total += message_size(message, limit=setup.result_limit)
    return rounds
