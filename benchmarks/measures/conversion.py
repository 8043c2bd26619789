"""A Chat history converted to an Anthropic request."""

import gc
from collections.abc import Callable, Iterator
from time import perf_counter
from typing import Any

from benchmarks import workload
from benchmarks.bench import Bench
from benchmarks.report import Section, ms
from benchmarks.workers import started
from benchmarks.workload import Json

_MODEL = "claude-sonnet-4-5"
Convert = Callable[[list[Json]], Any]


def _turnkeep() -> Convert:
    from turnkeep import read

    return lambda messages: read(messages, "openai-chat").request("anthropic", model=_MODEL)["messages"]


def _litellm_request() -> Convert:
    from litellm import AnthropicConfig

    return lambda messages: AnthropicConfig().transform_request(_MODEL, messages, {}, {}, {})["messages"]


def _litellm_messages() -> Convert:
    from litellm.litellm_core_utils.prompt_templates.factory import anthropic_messages_pt

    return lambda messages: anthropic_messages_pt(messages, _MODEL, "anthropic")


_OURS = "Turnkeep, `read` and `request`"
_THEIRS = {
    "LiteLLM, `transform_request`": _litellm_request,
    "LiteLLM, `anthropic_messages_pt` alone": _litellm_messages,
}
_CONVERTERS = {_OURS: _turnkeep} | _THEIRS


class Converter:
    def __init__(self, name: str) -> None:
        self.convert = _CONVERTERS[name]()

    def time(self, rounds: int) -> float:
        # A new history each time, so that neither a cache nor an edit in place carries over.
        messages = [one for turn in workload.turns(0, rounds) for one in workload.chat_messages(turn)]
        gc.collect()
        start = perf_counter()
        converted = self.convert(messages)
        seconds = perf_counter() - start
        workload.expect_complete(workload.in_anthropic(converted), rounds)
        return seconds

    def close(self) -> None:
        """Nothing is held."""


def convert(bench: Bench) -> Iterator[Section]:
    size = min(bench.sizes[-1], 1000)
    with started({name: (f"{__name__}:Converter", name) for name in _CONVERTERS}) as workers:
        seconds = workers.take_turns(bench.samples or 31, "time", size)
    rows = [[name, ms(one), f"{one / seconds[_OURS]:.2f}"] for name, one in seconds.items()]
    method = f"Each converter turns {size:,} rounds of OpenAI Chat messages into Anthropic's messages."
    yield Section("Conversion", method, [["Converter", "Time", "Times Turnkeep's"], *rows])
