"""Taking wire objects apart, with errors that say what was expected."""

import contextlib
import functools
import itertools
from collections.abc import Iterator
from typing import Any

from turnkeep._errors import InvalidInput
from turnkeep._model.arguments import describe
from turnkeep._model.parts import Wire
from turnkeep._model.values import EMPTY, FrozenDict, freeze, loads, simplify, to_text

Json = dict[str, Any]


@contextlib.contextmanager
def at(place: str) -> Iterator[None]:
    """Says where in its source bad input is."""
    try:
        yield
    except InvalidInput as error:
        raise InvalidInput(f"{place}: {error}") from None


def as_object(value: object, what: str) -> Json:
    """A wire object as a dict, whether it came as one or as an SDK's own type."""
    if isinstance(value, dict):
        return value
    if value is None or isinstance(value, str | int | float | list | tuple | bytes):
        raise InvalidInput(f"{what} must be an object, not {describe(value)}")
    if not isinstance(plain := simplify(value), dict):
        raise InvalidInput(f"{what} must be an object, not {describe(value)}")
    return plain


def some_keys(item: Json) -> str:
    """For an error about an object that is not what was expected."""
    return ", ".join(str(freeze(key)) for key in list(item)[:6]) or "none"


def as_list(value: object, what: str) -> list[Any] | tuple[Any, ...]:
    if value is None:
        return ()
    if not isinstance(value, (list, tuple)):
        raise InvalidInput(f"{what} must be a list, not {describe(value)}")
    return value


def as_blocks(content: object, what: str = "a content block", text_type: str = "text") -> list[Json]:
    """Content as a list of typed blocks. A string stands for a text, and a lone block for a list of one."""
    return [
        {"type": text_type, "text": block} if isinstance(block, str) else as_object(block, what)
        for block in ([content] if isinstance(content, str | dict) else as_list(content, '"content"'))
    ]


def as_text(value: object) -> str:
    """A string stays as it is, null is empty, and any other value becomes its JSON."""
    return value if isinstance(value, str) else "" if value is None else to_text(freeze(value))


def text_at(item: Json, key: str) -> str:
    """The string at `key`. One that is absent or null counts as empty."""
    value = item.get(key)
    if type(value) is str:
        return value
    if value is None:
        return ""
    if not isinstance(plain := freeze(value), str):
        raise InvalidInput(f'"{key}" must be a string, not {describe(value)}')
    return plain


def id_at(item: Json, key: str) -> str:
    """An id as a string, though some servers give a number."""
    if type(value := item.get(key)) is str:
        return value
    return str(freeze(value)) if type(value) is int else text_at(item, key)


def object_at(item: Json, key: str) -> Json:
    if type(value := item.get(key)) is dict:
        return value
    return EMPTY if value is None else as_object(value, f'"{key}"')


def count_at(item: Json, key: str) -> int:
    if not (value := item.get(key)):
        return 0
    if not isinstance(value, (int, float)) or not 0 <= value < 2**53:
        raise InvalidInput(f'"{key}" must be a count of tokens, not {describe(value)}')
    return int(value)


@functools.cache
def _spellings(known: frozenset[str]) -> dict[str, str]:
    return {key.lower().replace("_", ""): key for key in known}


def respell(item: Json, known: frozenset[str]) -> Json:
    """`item` with any known key in its usual spelling: `Role` as `role`, `inline_data` as `inlineData`."""
    if known.issuperset(item):
        return item
    usual = _spellings(known)
    respelled = {}
    for key, value in item.items():
        name = usual.get(str(key).lower().replace("_", ""), key)
        respelled[key if name in item else name] = value
    return respelled


def rest(item: Json, taken: frozenset[str] | set[str]) -> FrozenDict:
    """The keys that the model has no place for."""
    if taken.issuperset(item):
        return EMPTY
    left: FrozenDict = freeze({key: item[key] for key in itertools.filterfalse(taken.__contains__, item)})
    return left


def one_kind_each(blocks: list[Json], kinds: frozenset[str]) -> list[Json]:
    """Where a block's key says its kind, one with several such keys is several blocks."""
    if sum(map(len, blocks)) <= len(blocks) and all(blocks):
        return blocks
    apart = []
    for block in blocks:
        if len(block) > 1 and len(found := [key for key in block if key in kinds and block[key]]) > 1:
            found.sort(key=lambda key: key != "text")
            apart += [{key: block[key]} for key in found[:-1]]
            block = {key: value for key, value in block.items() if key not in found[:-1]}
        apart.append(block)
    return apart


def wire(format: str, keys: FrozenDict = EMPTY, form: str = "") -> Wire | None:
    return Wire(format, form, keys) if keys or form else None


def parsed_or(text: str, otherwise: Any) -> Any:
    try:
        return loads(text)
    except ValueError:
        return otherwise


def without_nulls(item: Json) -> Json:
    return {key: value for key, value in item.items() if value is not None}
