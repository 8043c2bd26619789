"""A summary that its provider encrypted tells another model nothing, so messages go in its place."""

from collections.abc import Sequence

from msgspec.structs import replace

from turnkeep._model.messages import Message, compaction_of
from turnkeep._model.parts import CompactionPart, TextPart
from turnkeep._model.size import message_size
from turnkeep._transcripts.common.portable import Losses
from turnkeep._transcripts.common.tree_reader import REPEATS

# The tokens that the view may grow to. It leaves a window of 200,000 room for a prompt and for more work.
ROOM = 100_000
_NOTICE = (
    "[The start of this conversation was summarised in a form that cannot be shown. Its later part follows.]"
)


def unsealed(messages: Sequence[Message], losses: Losses) -> list[Message]:
    summaries = [at for at, one in enumerate(messages) if at and one.info.summary and one.info.finish]
    sealed = [at for at in summaries if not messages[at].text and compaction_of(messages[at - 1])]
    losses.add("encrypted summaries, replaced by as many of their messages as there is room for", len(sealed))
    gone = {at for summary in sealed for at in _compaction_at(messages, summary)}
    kept = [(at, one) for at, one in enumerate(messages) if at not in gone]
    if not sealed or sealed[-1] != summaries[-1]:
        return [one for _, one in kept]
    earlier = [one for at, one in kept if at < sealed[-1]]
    later = [one for at, one in kept if at > sealed[-1]]
    marker, summary, *repeats = (messages[at] for at in _compaction_at(messages, sealed[-1]))
    room, start = ROOM - sum(map(message_size, (*repeats, *later))), None
    for message in reversed(earlier):
        if message.info.summary:
            break
        if (room := room - message_size(message)) < 0:
            texts = [_NOTICE, *(one.text for one in repeats)]
            opening = replace(marker, parts=(CompactionPart(True, start),))
            return [*earlier, opening, replace(summary, parts=(TextPart("\n\n".join(texts)),)), *later]
        start = message.id
    return earlier + later


def _compaction_at(messages: Sequence[Message], summary: int) -> range:
    """Its marker, its summary, and any note that repeats the user's words."""
    has_note = any(REPEATS in one.info.origin.spelling.keys for one in messages[summary + 1 : summary + 2])
    return range(summary - 1, summary + 1 + has_note)
