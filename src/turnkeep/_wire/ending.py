"""How a reply can end: with a stop reason and usage, or with an error."""

import re
from collections.abc import Mapping
from typing import Literal, NamedTuple, TypeAlias, get_args

from turnkeep._model.origin import Source
from turnkeep._model.parts import CacheTokens, Tokens
from turnkeep._model.values import freeze, to_text

_LONGEST_CAUSE = 2000

# What a stop reason means. All but the last are words for `Info.finish`.
Meaning: TypeAlias = Literal["stop", "length", "content-filter", "failed"]
_MEANINGS: tuple[Meaning, ...] = get_args(Meaning)


class Ending(NamedTuple):
    """What a response says besides its content."""

    model: str = ""
    stop: str = ""
    tokens: Tokens | None = None
    # The size of the prompt, where the token counts cover more than one pass over it.
    context: int = 0
    cut: bool = False
    # The provider's own account of a failure. A reply that has one is never complete.
    error: str = ""
    # The provider declined, whatever `stop` says.
    refused: bool = False
    # What the provider said of its stop reason.
    detail: str = ""
    # US dollars, where the host reports what it charged.
    cost: float | None = None
    # How many of the tokens written to a cache are kept for an hour, at a higher price.
    hour_writes: int = 0
    # A second word for how it ended, such as that of the provider behind a gateway. The worse one counts.
    other_stop: str = ""
    # What it cites beside its content, which no request takes back.
    sources: tuple[Source, ...] = ()


class StopReasons(NamedTuple):
    """Patterns for the whole of a stop reason, in lower case, by what it means."""

    finished: str = ""
    length: str = ""
    refused: str = ""
    # The provider gave up on the reply, so it counts as cut, and asking again may help.
    failed: str = ""

    def meaning(self, stop: str) -> Meaning | None:
        for pattern, meaning in zip(self, _MEANINGS, strict=True):
            if pattern and re.fullmatch(pattern, stop.lower()):
                return meaning
        return None


def cause_of(error: object) -> str:
    """The words of an error that a provider put in a response or a stream, with its code if it has one."""
    error = freeze(error)
    if not isinstance(error, dict):
        return str(error)[:_LONGEST_CAUSE] if error else ""
    code = next(
        (error[key] for key in ("code", "status", "type") if error.get(key) not in (None, "", "error")), ""
    )
    words = error.get("message") or (cause_of(error["error"]) if error.get("error") else "")
    said = f"{words} ({code})" if words and code else words or (to_text(error) if any(error.values()) else "")
    return str(said)[:_LONGEST_CAUSE]


def failure_in(data: Mapping[str, object]) -> str:
    """The cause, if a response or an event says that the provider failed. Every format does so alike."""
    is_error = "error" in (data.get("type"), data.get("object"))
    return cause_of(data.get("error")) or (cause_of(data) if is_error else "")


def disjoint(prompt: int, output: int, reasoning: int, read: int, write: int, total: int = 0) -> Tokens:
    """Disjoint counts, from a prompt that should include the cache and an output that includes reasoning.

    Hosts do not all keep to that, and their `total` shows where one has not.
    """
    if (uncounted := total - prompt - output) > 0:
        if uncounted != reasoning and uncounted in (read, write, read + write):
            prompt += uncounted
        else:
            output, reasoning = output + uncounted, max(reasoning, uncounted)
    if total:
        read, reasoning = min(read, prompt), min(reasoning, output)
        write = min(write, prompt - read)
    return Tokens(
        max(prompt - read - write, 0), max(output - reasoning, 0), reasoning, CacheTokens(read, write)
    )
