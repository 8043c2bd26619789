"""The size of a view in tokens, and the most of it that fits a budget."""

import itertools
import math
from collections import deque
from collections.abc import Callable, Iterator

from msgspec.structs import replace

from turnkeep._errors import InvalidInput
from turnkeep._model.history import Timeline, Wanted
from turnkeep._model.messages import Message, is_from_user, is_reply
from turnkeep._model.parts import TextPart, prompt_size
from turnkeep._model.setup import Setup
from turnkeep._model.size import TokenCounter, counter_or_estimate, estimate, message_size, setup_size
from turnkeep._model.view import REQUEST_LABEL, newest_first

# A count far below our estimate is not believed, as some gateways make their numbers up.
_LEAST_RATIO = 0.25
# No tokenizer is further off than this. The rest is what we cannot see, such as a file behind a URL.
_MOST_RATIO = 2
# A count from further back than this many messages says little, and finding it would cost a full scan.
_RECENT = 256
_FEW_REPLIES = 4
_LEAST_RESULT = 16


class Scale:
    """Sizes messages: by the provider's last count for what that covered, and by `count` for the rest."""

    def __init__(
        self, history: Timeline, setup: Setup, count: TokenCounter | None, reach: float = math.inf
    ) -> None:
        """Past `reach` tokens, a count is looked for only until a few replies have proved to lack one."""
        self.setup, self.count = setup, counter_or_estimate(count)
        # The ratios of reported to estimated tokens: for text that may have changed since, and for the
        # messages that were sent.
        self._ratios: tuple[float, float] | None = None
        self._newer: set[str] = set()
        view, uncounted = newest_first(history), 0
        for message in itertools.islice(view, _RECENT):
            self._newer.add(message.id)
            if is_reply(message) and (reported := _reported(message)):
                fixed, said = message.info.origin.request.estimate or self._estimate_of(view, reported)
                if said and (ratio := reported / (fixed + said)) >= _LEAST_RATIO:
                    ratio = min(ratio, _MOST_RATIO)
                    self._ratios = ratio, (reported - fixed * ratio) / said
                break
            uncounted += is_reply(message)
            reach -= 0 if reach == math.inf else self.of(message, setup.result_limit)
            if reach < 0 and uncounted > _FEW_REPLIES:
                break

    def _estimate_of(self, earlier: Iterator[Message], reported: int) -> tuple[int, int]:
        """The estimate for a reply that came without its request, or zeros if it saw only part."""
        total = 0
        for message in earlier:
            if message.info.summary or total * _LEAST_RATIO > reported:
                return 0, 0
            total += message_size(message, estimate, self.setup.result_limit)
        return setup_size(self.setup), total

    def of_setup(self) -> float:
        if self._ratios is None:
            return setup_size(self.setup, self.count)
        return setup_size(self.setup) * self._ratios[0]

    def of(self, message: Message, limit: int | None) -> float:
        if self._ratios is None or message.id in self._newer:
            return message_size(message, self.count, limit)
        ours = message.info.summary or (message.info.role == "user" and _is_synthetic(message))
        return message_size(message, estimate, limit) * self._ratios[0 if ours else 1]


def _is_synthetic(message: Message) -> bool:
    return all(type(part) is TextPart and part.synthetic for part in message.parts)


def _reported(reply: Message) -> int:
    tokens = reply.info.tokens
    return reply.info.origin.response.context or (prompt_size(tokens) if tokens else 0)


def context_size(history: Timeline, setup: Setup, count: TokenCounter | None) -> int:
    return round(sum(sizes_in(history, setup, count)))


def sizes_in(history: Timeline, setup: Setup, count: TokenCounter | None) -> tuple[float, float]:
    """The size of the setup, and that of the messages in view."""
    scale = Scale(history, setup, count)
    return scale.of_setup(), sum(scale.of(one, setup.result_limit) for one in newest_first(history))


def fit(
    history: Timeline,
    setup: Setup,
    budget: int,
    count: TokenCounter | None,
    restarts: Callable[[Message], bool],
    reserved: int = 0,
) -> tuple[list[Message], Setup, bool]:
    """The view to send, the setup to send it under, and whether any message was left out.

    The newest messages are kept, with the user's message that they answer and any summary. If even
    the last message is too large, its tool results are cut to their head and tail. A message that
    `restarts` the request stands for all before it. So many tokens are `reserved` for what is in no record.
    """
    # A float could not hold every integer.
    most, limit = min(budget, 2**53), setup.result_limit
    scale = Scale(history, setup, count, most)
    room, older = most - scale.of_setup() - reserved, _Older(history)
    recent, used = [], 0.0
    for message in older.messages:
        recent.append(message)
        used += scale.of(message, limit)
        if round(used - room) > 0:
            break
        if restarts(message):
            return recent[::-1], setup, next(older.messages, None) is not None
    else:
        if round(used - room) <= 0:
            return recent[::-1], setup, False
    seen, opening = older.beyond(recent)
    for kept_opening in (opening, []) if opening and seen else (opening,):
        left = room - sum(scale.of(message, limit) for message in kept_opening)
        if (kept := _newest_within(seen, left, scale, len(history))) is not None:
            return kept_opening + kept, setup, True
        least = _with_request(seen, 1)
        if (cap := _largest_cap(least, left, scale)) is not None:
            trimmed = len(seen) + len(opening) > len(least) + len(kept_opening)
            return kept_opening + least, replace(setup, result_limit=cap), trimmed
    needed = (
        scale.of_setup()
        + reserved
        + sum(scale.of(one, _least_cap(setup)) for one in _with_request(seen, 1) or opening)
    )
    raise InvalidInput(
        f"no valid request fits in {budget} tokens; the least that would fit is {round(needed)}, "
        "for the system prompt, the tools, the user's last message and the last reply"
    )


def is_request(message: Message) -> bool:
    return is_from_user(message) or message.text.startswith(REQUEST_LABEL)


class _Older:
    """The view, backwards. Past the budget it leaps, so that the cost does not grow with the history."""

    def __init__(self, history: Timeline) -> None:
        self._history = history
        self._wanted: Wanted = "all"
        self.messages = newest_first(history, lambda: self._wanted)

    def beyond(self, recent: list[Message]) -> tuple[list[Message], list[Message]]:
        """The `recent` messages and the user's request before them, newest first; and the summary's turns."""
        # Two more show whether anything is left out, even if one of them is the request.
        seen = recent + list(itertools.islice(self.messages, 2))
        last = deque(seen[-2:], 2)
        self._wanted = "users"
        for message in () if any(map(is_request, seen[len(recent) - 1 :])) else self.messages:
            last.append(message)
            if is_request(message):
                seen.append(message)
                break
        self._wanted = "summaries"
        if not self._history.has_summary:
            return seen, []
        last.extend(self.messages)
        opening = [last[1], last[0]] if len(last) == 2 and last[0].info.summary else []
        return [one for one in seen if not any(one is other for other in opening)], opening


def _with_request(seen: list[Message], count: int) -> list[Message]:
    """The newest `count` messages in order, led by the user's message that they answer."""
    request = itertools.islice(filter(is_request, seen[count - 1 :]), 1)
    return [one for one in request if one is not seen[count - 1]] + seen[:count][::-1]


def _newest_within(seen: list[Message], room: float, scale: Scale, total: int) -> list[Message] | None:
    limit = scale.setup.result_limit
    sizes = [scale.of(message, limit) for message in seen]
    leads, lead = [], 0.0
    for message, size in zip(reversed(seen), reversed(sizes), strict=True):
        leads.append(0.0 if is_request(message) else lead)
        lead = size if is_request(message) else lead
    totals = zip(itertools.accumulate(sizes), reversed(leads), strict=True)
    fitting = [count for count, (size, lead) in enumerate(totals, 1) if round(size + lead - room) <= 0]
    if not fitting:
        return None
    # Cut at round positions, so that the cached prefix survives until the next one is reached.
    stride = 1 << max(fitting[-1] // 8, 1).bit_length() - 1
    rounded = [count for count in fitting[-stride:] if (total - count) % stride == 0]
    return _with_request(seen, (rounded or fitting)[-1])


def _least_cap(setup: Setup) -> int:
    return min(_LEAST_RESULT, setup.result_limit or _LEAST_RESULT)


def _largest_cap(messages: list[Message], room: float, scale: Scale) -> int | None:
    def fits(cap: int) -> bool:
        return round(sum(scale.of(message, cap) for message in messages) - room) <= 0

    low = _least_cap(scale.setup)
    if not messages or not fits(low):
        return None
    high = scale.setup.result_limit or max(message_size(message) for message in messages)
    while low < high:
        middle = (low + high + 1) // 2
        low, high = (middle, high) if fits(middle) else (low, middle - 1)
    return low
