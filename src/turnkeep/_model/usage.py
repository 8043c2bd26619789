"""Token usage and what it cost."""

import contextlib
import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from typing import Any, Literal, NamedTuple

from turnkeep._errors import InvalidInput
from turnkeep._model.arguments import describe, expect_name
from turnkeep._model.parts import Tokens, prompt_size

# No seller's price applies to a model that one runs oneself.
_SELF_HOSTED = ("llama.cpp", "ollama", "vllm")
_RATES = ("input", "output", "cache_read", "cache_write")
_PATH = re.compile(r"^((projects|publishers)/.*/)?models/")


class Spent(NamedTuple):
    """One model call. Prices have tiers and dates, so each call is priced on its own."""

    tokens: Tokens
    model: str | None
    provider: str | None
    reported_cost: float | None
    at: float
    # False if the provider gave no counts, or the reply was cut before its last.
    counted: bool = True
    hour_writes: int = 0
    # What it costs at the caller's own prices.
    price: float | None = None

    @property
    def counts(self) -> tuple[int, int, int, int, int]:
        tokens = self.tokens
        return tokens.input, tokens.output, tokens.reasoning, tokens.cache.read, tokens.cache.write


@dataclass(frozen=True, slots=True)
class Usage:
    """Token counts that mean the same for every provider.

    The five counts do not overlap. You can add `Usage` values with `+` or `sum`.

    For a long session, `cost`, `by_model` and `priced` read from the store the first time that you use them.
    They can therefore raise `StoreUnavailable`, and async code should call them in a thread.
    """

    input: int = 0
    """Prompt tokens that were neither read from a cache nor written to one."""
    output: int = 0
    """Tokens of the reply, not counting its reasoning."""
    reasoning: int = 0
    """Tokens of reasoning, if the provider counts them separately."""
    cache_read: int = 0
    """Prompt tokens that were read from a cache."""
    cache_write: int = 0
    """Prompt tokens that were written to a cache."""
    # A long session's older calls are one lazy item, which reads them from the store when it is iterated.
    _calls: tuple[Spent | Iterable[Spent], ...] = field(default=(), compare=False, repr=False)

    @property
    def total(self) -> int:
        """The sum of the five counts."""
        return self.input + self.output + self.reasoning + self.cache_read + self.cache_write

    @property
    def cache_hit_rate(self) -> float | None:
        """The share of prompt tokens that were read from a cache, or None if there were no prompt tokens."""
        prompt = self.input + self.cache_read + self.cache_write
        return self.cache_read / prompt if prompt else None

    @property
    def cost(self) -> float | None:
        """The cost in US dollars, or None if it is not known.

        Each reply costs what its host reported, or else what genai-prices lists for its model, which needs
        the `prices` extra. The cost is None if any model's price is unknown, or if no reply reported its
        final usage. If `complete` is false, the true cost is higher than this.
        """
        calls = calls_in(self)
        costs = [_price(call) for call in calls]
        uncounted = costs and not any(call.counted for call in calls)
        if None in costs or uncounted or (self.total and not costs):
            return None
        return sum((cost for cost in costs if cost), 0.0)

    @property
    def complete(self) -> bool:
        """Whether every reply reported its final usage. If not, more was spent than these counts show."""
        return all(call.counted for call in calls_in(self))

    @property
    def by_model(self) -> dict[str, "Usage"]:
        """The same usage, split by the model's name. Replies that name no model are under "unknown"."""
        groups: dict[str, list[Spent]] = {}
        for call in calls_in(self):
            if any(call.counts):
                groups.setdefault(call.model or "unknown", []).append(call)
        return {model: usage_of(calls) for model, calls in groups.items()}

    def priced(self, prices: Mapping[str, Mapping[str, float]]) -> "Usage":
        """Returns the same usage with your own prices applied to its `cost`.

        A cost that the host reported is kept, and models that you do not name keep their usual prices.

        Args:
            prices: US dollars per million tokens for each model, such as
                `{"my-model": {"input": 0.5, "output": 2}}`. The keys `cache_read` and `cache_write` are
                optional and default to the input price. Reasoning is priced as output.

        Raises:
            InvalidInput: A model lacks an input or an output price, or a price is not a number of 0 or more.
        """
        rates = _checked(prices)
        calls = [
            call._replace(price=_cost_at(rates[call.model], call)) if call.model in rates else call
            for call in calls_in(self)
        ]
        return replace(self, _calls=tuple(calls))

    def to_dict(self) -> dict[str, Any]:
        """Returns the five counts and `total` as plain JSON. It leaves out `cost`, which is slow."""
        names = ("input", "output", "reasoning", "cache_read", "cache_write", "total")
        return {name: getattr(self, name) for name in names}

    def __radd__(self, other: Literal[0]) -> "Usage":
        return self if other == 0 else NotImplemented

    def __add__(self, other: "Usage") -> "Usage":
        if not isinstance(other, Usage):
            return NotImplemented
        return Usage(
            self.input + other.input,
            self.output + other.output,
            self.reasoning + other.reasoning,
            self.cache_read + other.cache_read,
            self.cache_write + other.cache_write,
            self._calls + other._calls,
        )


def known_cost(usage: Usage) -> float:
    """The cost of those calls whose price is known."""
    return sum(_price(call) or 0.0 for call in calls_in(usage))


def totals_of(calls: Iterable[Spent]) -> tuple[int, int, int, int, int]:
    fresh, output, reasoning, read, write = map(
        sum, zip((0,) * 5, *(one.counts for one in calls), strict=True)
    )
    return fresh, output, reasoning, read, write


def usage_of(spent: Iterable[Spent]) -> Usage:
    calls = tuple(spent)
    return Usage(*totals_of(calls), calls)


def calls_in(usage: Usage) -> list[Spent]:
    return [call for item in usage._calls for call in ((item,) if isinstance(item, Spent) else item)]


def _checked(prices: object) -> dict[str | None, dict[str, float]]:
    shape = 'write them as {"my-model": {"input": 0.5, "output": 2}}, in US dollars for a million tokens'
    if not isinstance(prices, Mapping):
        raise InvalidInput(f"prices cannot be {describe(prices)}; {shape}")
    for model, rates in prices.items():
        for name, rate in rates.items() if isinstance(rates, Mapping) else ():
            expect_name(name, _RATES, "price")
            if type(rate) not in (int, float) or not 0 <= rate < 1e12:
                raise InvalidInput(f"the {name} price of {model!r} must be a number of 0 or more")
        if not isinstance(rates, Mapping) or not {"input", "output"} <= rates.keys():
            raise InvalidInput(f"the prices of {model!r} must have both input and output; {shape}")
    return {model: dict.fromkeys(_RATES, rates["input"]) | dict(rates) for model, rates in prices.items()}


def _cost_at(rates: dict[str, float], call: Spent) -> float:
    names = ("input", "output", "output", "cache_read", "cache_write")
    return sum(count * rates[name] for count, name in zip(call.counts, names, strict=True)) / 1_000_000


def _price(call: Spent) -> float | None:
    if call.reported_cost or not any(call.counts):
        return call.reported_cost or 0.0
    if call.price is not None:
        return call.price
    if not call.model:
        return None
    try:
        import genai_prices
    except ImportError:
        return None
    tokens = call.tokens
    counts = {
        "input_tokens": prompt_size(tokens),
        "cache_read_tokens": tokens.cache.read,
        "cache_write_tokens": tokens.cache.write,
        "output_tokens": tokens.output + tokens.reasoning,
    } | ({"cache_write_1h_tokens": call.hour_writes} if call.hour_writes else {})
    for seller, model in _listings(call.provider, call.model):
        # No such model, or a count or a time that another program got wrong.
        with contextlib.suppress(LookupError, ValueError, OverflowError, OSError):
            at = datetime.fromtimestamp(call.at / 1000, UTC) if call.at else None
            usage = genai_prices.Usage(**counts)
            price = genai_prices.calc_price(usage, model, provider_id=seller, genai_request_timestamp=at)
            return float(price.total_price)
    return None


def _listings(provider: str | None, model: str) -> Iterator[tuple[str | None, str]]:
    """The sellers and names under which a price list may have the model, the surest first."""
    if provider in _SELF_HOSTED:
        return
    name = model.partition("/")[2] if model.startswith("arn:") else _PATH.sub("", model)
    if name.endswith(":free"):
        yield "openrouter", name.removeprefix("openrouter/")
        return
    yield provider, name
    prefix, _, rest = name.partition("/")
    if rest:
        # A gateway puts the seller or the maker in front, and may write a version's dash as a dot.
        yield prefix, rest
        yield "openrouter", name
        bare = rest.rpartition("/")[2].partition(":")[0]
        yield prefix, bare
        yield prefix, bare.replace(".", "-")
    yield None, name
