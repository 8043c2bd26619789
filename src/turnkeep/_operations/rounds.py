"""For each reply: how large its prompt was, what was new in it, and why the cache missed if it did."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from turnkeep._model.arguments import counted
from turnkeep._model.messages import Message, compaction_of, is_reply, is_whole_summary
from turnkeep._model.setup import Setup
from turnkeep._model.size import message_size, setup_size
from turnkeep._operations.branch import Branch
from turnkeep._operations.prompt_changes import PromptChange, Step, steps_of
from turnkeep._providers.profiles import Profile
from turnkeep._providers.registry import PROVIDERS
from turnkeep._transcripts.registry import as_sent

_MINUTE = 60_000
# Claude keeps a prefix for five minutes or an hour from its last use. OpenAI promises no more than the first.
_SHORT_LIFE, _LONG_LIFE = 5 * _MINUTE, 60 * _MINUTE
# A host that caches of its own accord passes over a prompt that is shorter than this.
_LEAST_CACHED = 1024
# The share of a cached prefix that may go unread in a hit. Such a host caches in large blocks.
_SLACK, _SLACK_OF_BLOCKS = 0.1, 0.5


@dataclass(slots=True)
class Round:
    # Its place among the replies of the current branch, from 1.
    number: int
    reply: Message
    # The messages that its prompt had and the last one did not.
    added: list[Message]
    changes: list[PromptChange]
    # The tokens in its prompt. If the provider reported none, it is our own estimate.
    context: int
    estimated: bool
    # The tokens that an earlier request had cached and this one did not read, if that makes a miss.
    missed: int = 0
    # What the record shows of why. It may be nothing.
    causes: Sequence[PromptChange] = ()

    @property
    def cache_read(self) -> int:
        return _sane(self.reply.usage.cache_read)

    @property
    def cache_write(self) -> int:
        return _sane(self.reply.usage.cache_write)

    @property
    def why_missed(self) -> str:
        return " ".join(one.sentence for one in self.causes) or "The record shows no cause."


def rounds_of(messages: Sequence[Message], setup: Setup, branches: Sequence[Branch] = ()) -> list[Round]:
    steps = steps_of(messages, branches)
    rounds: list[Round] = []
    for step, (added, estimate) in zip(steps, _growth(messages, setup), strict=True):
        reported = _reported(step.reply)
        rounds.append(
            Round(len(rounds) + 1, step.reply, added, step.changes, reported or estimate, not reported)
        )
    _find_misses(rounds, steps)
    return rounds


def _reported(reply: Message) -> int:
    usage = reply.usage
    counts = usage.input, usage.cache_read, usage.cache_write
    return sum(map(_sane, counts)) or _sane(reply.info.origin.response.context)


def _sane(count: int) -> int:
    """Another program's file may hold any number."""
    return min(max(count, 0), 10**12)


def _growth(messages: Sequence[Message], setup: Setup) -> Iterator[tuple[list[Message], int]]:
    """For each reply, the messages that were new to it, and the estimated size of its prompt."""
    base = setup_size(setup)
    # The estimated size of all messages so far, of those before each one, and of those compacted away.
    total = dropped = tail_start = 0
    before: dict[str, int] = {}
    new: list[Message] = []
    for message in messages:
        before[message.id] = total
        if marker := compaction_of(message):
            tail_start = before.get(marker.tail_start_id or "", total)
        elif is_whole_summary(message):
            dropped = tail_start
            new = [one for one in new if before[one.id] >= dropped]
        elif is_reply(message):
            unseen = message.info.origin.request.unseen
            yield [one for one in new if one.id not in unseen and as_sent(one)], base + total - dropped
            new = [message, *(one for one in new if one.id in unseen)]
        elif not message.info.summary:
            new.append(message)
        total += message_size(message, limit=setup.result_limit)


def _find_misses(rounds: list[Round], steps: list[Step]) -> None:
    # Some hosts say what they write to the cache. Of the others, a read shows that there is one.
    writers = {one.reply.model for one in rounds if one.cache_write}
    readers = {one.reply.model for one in rounds if one.cache_read}

    def left_in_cache(reply: Message, has_changed: bool) -> int:
        if reply.model in writers or reply.usage.cache_write > 0:
            return _sane(reply.usage.cache_read + reply.usage.cache_write)
        has_cache = reply.model in readers or (has_changed and _caches_unasked(reply))
        return size if has_cache and (size := _reported(reply)) >= _LEAST_CACHED else 0

    last: Message | None = None
    changes: list[PromptChange] = []
    life = _SHORT_LIFE
    for round, step in zip(rounds, steps, strict=True):
        last = last or step.before
        # What changed before a reply that reported nothing counts against the next one that does.
        changes += [*round.changes, *_expiry(step, life)]
        if round.estimated:
            continue
        if last is not None:
            reusable = min(left_in_cache(last, bool(changes)), round.context)
            if step.follows_edit:
                unheard = sum(message_size(one) for one in round.added if not is_reply(one))
                reusable = min(reusable, round.context - unheard)
            slack = _SLACK if changes or last.model in writers else _SLACK_OF_BLOCKS
            if (lost := reusable - round.cache_read) > max(reusable * slack, 0):
                round.missed, round.causes = lost, list(dict.fromkeys(changes))
        if round.cache_write:
            life = _LONG_LIFE if round.reply.info.origin.response.hour_writes else _SHORT_LIFE
        last, changes = round.reply, []


def _caches_unasked(reply: Message) -> bool:
    format = reply.info.origin.format
    return format in PROVIDERS and bool(reply.model) and Profile.of(format, reply.model).caches_unmarked


def _expiry(step: Step, life: int) -> Iterator[PromptChange]:
    then, now = step.before.info.time.created if step.before else 0, step.reply.info.time.created
    if then and now - then > life:
        minutes = round((now - then) / _MINUTE)
        pause = counted(minutes, "minute") if minutes < 120 else counted(round(minutes / 60), "hour")
        yield PromptChange("time", f"The last request was {pause} earlier, so the cache may have expired.")
