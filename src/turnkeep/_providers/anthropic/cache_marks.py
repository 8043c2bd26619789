"""Anthropic's cache marks (A23): at most four, and none of an hour after a shorter one."""

from collections.abc import Iterator

from turnkeep._wire.families.claude import MAX_MARKS, turns_to_mark
from turnkeep._wire.fields import Json

_KEY = "cache_control"


def place_marks(request: Json, turns: list[Json], time: str | None, marked: bool) -> None:
    for block in _holders(request, marked):
        if block is not request:
            block.pop(_KEY, None)
    mark = {"type": "ephemeral"} | ({"ttl": time} if time else {})
    groups = [request.get("tools"), request.get("system")]
    groups += [turn["content"] for turn in turns_to_mark(turns)]
    # An automatic mark on the request itself takes the last turn's place.
    for group in groups[:-1] if request.get(_KEY) else groups:
        markable = [block for block in group or () if _takes_mark(block)]
        if markable:
            markable[-1][_KEY] = dict(mark)


def _takes_mark(block: object) -> bool:
    if not isinstance(block, dict) or block.get("defer_loading"):
        return False
    return "name" in block or block.get("type") in ("text", "image", "document", "tool_result")


def mend_marks(request: Json, marked: bool) -> bool:
    """Returns whether anything had to change. With `marked` false, only the last turns can hold marks."""
    holders = [block for block in _holders(request, marked) if isinstance(block.get(_KEY), dict)]
    changed = len(holders) > MAX_MARKS
    # The first mark guards the part that never changes, and the last ones guard the most.
    while len(holders) > MAX_MARKS:
        del holders.pop(1)[_KEY]
    hour_follows = False
    for block in reversed(holders):
        if block[_KEY].get("ttl") == "1h":
            hour_follows = True
        elif hour_follows:
            block[_KEY] = block[_KEY] | {"ttl": "1h"}
            changed = True
    return changed


def holds_mark(block: Json) -> bool:
    return any(_KEY in one for one in _blocks_in([block]))


def _holders(request: Json, marked: bool) -> Iterator[Json]:
    """Whatever may hold a mark, in the order that the API reads them."""
    turns = request["messages"] if marked else request["messages"][-5:]
    for group in (request.get("tools"), request.get("system"), *(turn["content"] for turn in turns)):
        yield from _blocks_in(group)
    yield request


def _blocks_in(group: object) -> Iterator[Json]:
    for block in group if isinstance(group, list) else ():
        if isinstance(block, dict):
            source = block.get("source")
            yield from _blocks_in((source if isinstance(source, dict) else block).get("content"))
            yield block
