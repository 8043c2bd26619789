"""Taking wire objects apart, with errors that say what was expected."""

import contextlib
import functools
import itertools
import re
from collections.abc import Iterator
from typing import Any, NoReturn

from msgspec.structs import replace

from turnkeep._errors import InvalidInput
from turnkeep._model.parts import Content, ProviderPart, Wire
from turnkeep._model.values import EMPTY, FrozenDict, describe, freeze, loads, simplify, to_text

Json = dict[str, Any]

UNSPOKEN = "unspoken"

_TEXT = frozenset({"type", "text", "signature"})


def _in_any_case(names: str) -> frozenset[str]:
    def spellings(name: str) -> tuple[str, ...]:
        pascal = name.title().replace("_", "")
        return name, name.upper(), pascal, name[0] + pascal[1:]

    return frozenset(spelling for name in names.split() for spelling in spellings(name))


# Where one program or another puts what a message says, and where it may, if the message says nothing else.
_CONTENT_KEYS = _in_any_case(
    "content contents text message messages value body parts blocks content_blocks attachment attachments "
    "image images image_url image_urls audio audios video videos file files documents media "
    "tool_calls function_call tool_results tool_responses tool_plan"
)
_REPLY_KEYS = _CONTENT_KEYS | _in_any_case(
    "output output_text result response answer completion reply generated_text data args arguments input"
)
# The ends of the keys under which programs and hosts note things about a message.
_NOTE = (
    r"(?i:ids?|name|type|role|kind|status|state|index|model|usage|meta|metadata|time|timestamp|date|created"
    r"|updated|signature|reason|error|details|control|options|config|annotations|citations|logprobs|sender"
    r"|author|agent|caller|namespace|phase|_at|_fields|extra_content|executed_tools|search_results)$|[a-z]At$"
)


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
    """Some servers number their calls."""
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


def beside(item: Json, taken: frozenset[str] | set[str], *own: str) -> FrozenDict:
    """As `rest`, but refuses a key that holds content. That belongs under `own`, mostly the first."""
    if taken.issuperset(item):
        return EMPTY
    keys = rest(item, taken)
    if not (item.get(own[0]) and _CONTENT_KEYS.isdisjoint(keys)):
        said = [item[key] for key in own if item.get(key)]
        for key, value in keys.items():
            if key not in own and _is_content(key, value, said, own[0] in item):
                _refuse(key, own[0])
    return keys


def expect_all_read(item: Json, taken: frozenset[str] | set[str], *own: str) -> None:
    """As `beside`, for an object whose other keys are not kept. So none of them may hold prose."""
    if taken.issuperset(item):
        return
    for key, value in beside(item, taken.union(own), *own).items():
        if _holds_prose(key, value):
            expect_repeated(key, value, [item.get(name) for name in own], own[0])


def sole_text(block: Json) -> str:
    """The text of a block of which nothing else is kept, but for a signature."""
    expect_all_read(block, _TEXT, "text")
    return text_at(block, "text")


def expect_nothing_said(
    holder: Json, taken: frozenset[str] | set[str], own: str, is_small: bool = False
) -> None:
    """For what surrounds a reply that was found empty. Unless it `is_small`, it has prose of its own."""
    for key, value in holder.items():
        if key not in taken and (key in _REPLY_KEYS or (is_small and _holds_prose(key, value))):
            expect_repeated(key, value, (), own)


def expect_repeated(key: str, value: object, said: object, own: str) -> None:
    """Refuses a value unless all its text is also in what is `said`."""
    if not _repeats(freeze(value), freeze(said)):
        _refuse(key, own)


def _refuse(key: str, own: str) -> NoReturn:
    raise InvalidInput(f'"{key[:40]}" holds content that would be lost; move it to "{own}", or take it out')


def _is_content(key: str, value: object, said: list[Any], is_spelled: bool) -> bool:
    """`is_spelled` says that the key for the content is there, be it empty."""
    if not value or not isinstance(value, str | list | dict):
        return False
    if key in _CONTENT_KEYS:
        return not (said and _repeats(value, freeze(said)))
    if (said and is_spelled) or re.search(_NOTE, key):
        return False
    if not said and (not is_spelled or key in _REPLY_KEYS):
        return True
    return any(map(_is_prose, strings_in(value))) and not _repeats(value, freeze(said))


def _repeats(value: object, said: object) -> bool:
    known = "".join("".join(strings_in(said)).split())
    return all("".join(text.split()) in known for text in strings_in(value))


def _holds_prose(key: str, value: object) -> bool:
    return any(map(_is_prose, strings_in(value))) and not re.search(_NOTE, str(key))


def _is_prose(text: str) -> bool:
    return len(text.split(None, 2)) > 2 or (len(text) > 12 and not text.isascii())


def strings_in(value: object) -> Iterator[str]:
    """All but the tags that say what kind an object is."""
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict):
        for key, item in value.items():
            yield from () if key in ("type", "role", "kind") else strings_in(item)
    elif isinstance(value, list):
        for item in value:
            yield from strings_in(item)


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


def provider_part(format: str, kind: str, block: Json, readable: bool = False) -> ProviderPart:
    """Keeps a block whole. Other providers get its `text`, or all its plain words if it is `readable`."""
    keys = freeze(block)
    text = "\n".join(_words(keys)) if readable else keys.get("text")
    if not (text and isinstance(text, str)):
        text = "\n".join(filter(_is_prose, strings_in(keys))) if not readable else ""
    return ProviderPart(kind, Wire(format, "", keys), text)


def untyped_part(format: str, kind: str, block: Json, readable: bool) -> ProviderPart:
    """As `provider_part`, where a block's key says its kind. Only text is a mere string there."""
    for key, value in block.items():
        if isinstance(value, str) and (key in _REPLY_KEYS or _is_prose(value)):
            _refuse(key, "text")
    return provider_part(format, kind, block, readable)


def as_returned(part: Content) -> Content:
    """A tool's data may have a "type", and so pass for a block. Other providers then get it as JSON."""
    if type(part) is not ProviderPart or part.kind.endswith("_reference") or "text" in part.wire.keys:
        return part
    texts = list(strings_in(part.wire.keys))
    is_opaque = any(len(text) > _LONGEST_WORD and not _is_prose(text) for text in texts)
    is_own = part.text and part.text == "\n".join(_words(part.wire.keys))
    return part if is_opaque or is_own else replace(part, text=to_text(part.wire.keys))


def unspoken_part(format: str, kind: str, block: Json) -> ProviderPart:
    """Keeps a block that is no part of what was said, so that no note need stand in for it."""
    return ProviderPart(kind, Wire(format, UNSPOKEN, freeze(block)))


_LONGEST_WORD = 1000
_READABLE = frozenset(
    {
        "text",
        "content",
        "title",
        "url",
        "source",
        "query",
        "queries",
        "code",
        "command",
        "commands",
        "arguments",
    }
    | {"output", "stdout", "stderr", "logs", "error"}
)


def _words(value: object, key: str = "") -> list[str]:
    if isinstance(value, dict):
        return [word for name, item in value.items() for word in _words(item, name)]
    if isinstance(value, list):
        return [word for item in value for word in _words(item, key)]
    return [value] if isinstance(value, str) and value and key in _READABLE else []
