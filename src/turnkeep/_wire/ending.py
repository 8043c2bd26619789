"""How a reply can end: with a stop reason and usage, or with an error."""

import re
from typing import Literal, NamedTuple, TypeAlias, get_args

from turnkeep._model.parts import CacheTokens, Tokens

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


class ErrorWordings(NamedTuple):
    """Patterns to find in an error's text, in lower case and without backticks, by what was refused."""

    # A signature, an encrypted item or an item's id.
    opaque: tuple[str, ...] = ()
    # The request's length.
    overflow: tuple[str, ...] = ()


def disjoint(prompt: int, output: int, reasoning: int, read: int, write: int) -> Tokens:
    """From counts where the prompt includes the cache, and the output includes reasoning."""
    return Tokens(
        max(prompt - read - write, 0), max(output - reasoning, 0), reasoning, CacheTokens(read, write)
    )
