"""Refusing an object that has content under a key which its reader does not read."""

import re
from collections.abc import Iterator
from typing import Any, NoReturn

from turnkeep._errors import InvalidInput
from turnkeep._model.values import EMPTY, FrozenDict, freeze
from turnkeep._wire.fields import Json, rest, text_at

_TEXT = frozenset({"type", "text", "signature"})


def _in_any_case(names: str) -> frozenset[str]:
    def spellings(name: str) -> tuple[str, ...]:
        pascal = name.title().replace("_", "")
        return name, name.upper(), pascal, name[0] + pascal[1:]

    return frozenset(spelling for name in names.split() for spelling in spellings(name))


# The keys under which programs put a message's content. `REPLY_KEYS` adds those that count as content only if
# the message has no other.
_CONTENT_KEYS = _in_any_case(
    "content contents text message messages value body parts blocks content_blocks attachment attachments "
    "image images image_url image_urls audio audios video videos file files documents media "
    "tool_calls function_call tool_results tool_responses tool_plan"
)
# Beside its content, an application may note the names or ids of a message's files. No model was sent those.
_FILE_KEYS = _in_any_case("attachment attachments image audio video file files documents media")
_NAME = re.compile(r"[\w./\\+-]{0,80}( [\w.-]{1,40}\.\w{2,4})?")
REPLY_KEYS = _CONTENT_KEYS | _in_any_case(
    "output output_text result response answer completion reply generated_text data args arguments input"
)
# The ends of the keys under which programs and hosts note things about a message.
_NOTE = (
    r"(?i:ids?|name|type|role|kind|status|state|index|model|usage|meta|metadata|time|timestamp|date|created"
    r"|updated|signature|reason|error|details|control|options|config|annotations|citations|logprobs|sender"
    r"|author|agent|caller|namespace|phase|_at|_fields|extra_content|executed_tools|search_results)$|[a-z]At$"
)


def beside(item: Json, taken: frozenset[str] | set[str], *own: str) -> FrozenDict:
    """As `rest`, but refuses a key that holds content.

    `own` are the keys that content is read from, and the error suggests the first of them.
    """
    if taken.issuperset(item):
        return EMPTY
    keys = rest(item, taken)
    if not (item.get(own[0]) and _CONTENT_KEYS.isdisjoint(keys)):
        said = [item[key] for key in own if item.get(key)]
        for key, value in keys.items():
            if key not in own and _is_content(key, value, said, own[0] in item):
                refuse_key(key, own[0])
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
    """Refuses an object around an empty reply if it has the reply's content under another key.

    A large object has prose of its own, such as instructions, so prose counts only if it `is_small`.
    """
    for key, value in holder.items():
        if key not in taken and (key in REPLY_KEYS or (is_small and _holds_prose(key, value))):
            expect_repeated(key, value, (), own)


def expect_repeated(key: str, value: object, said: object, own: str) -> None:
    """Refuses a value unless all its text is also in what is `said`."""
    if not _repeats(freeze(value), freeze(said)):
        refuse_key(key, own)


def refuse_key(key: str, own: str) -> NoReturn:
    raise InvalidInput(f'"{key[:40]}" holds content that would be lost; move it to "{own}", or take it out')


def _is_content(key: str, value: object, said: list[Any], is_spelled: bool) -> bool:
    """`is_spelled` says that the usual key for the content is there, even if it is empty."""
    if not value or not isinstance(value, str | list | dict):
        return False
    if key in _FILE_KEYS and said and all(map(_NAME.fullmatch, strings_in(value))):
        return False
    if key in _CONTENT_KEYS:
        return not (said and _repeats(value, freeze(said)))
    if (said and is_spelled) or re.search(_NOTE, key):
        return False
    if not said and (not is_spelled or key in REPLY_KEYS):
        return True
    return any(map(is_prose, strings_in(value))) and not _repeats(value, freeze(said))


def _repeats(value: object, said: object) -> bool:
    known = "".join("".join(strings_in(said)).split())
    return all("".join(text.split()) in known for text in strings_in(value))


def _holds_prose(key: str, value: object) -> bool:
    return any(map(is_prose, strings_in(value))) and not re.search(_NOTE, str(key))


def is_prose(text: str) -> bool:
    return len(text.split(None, 2)) > 2 or (len(text) > 12 and not text.isascii())


def strings_in(value: object) -> Iterator[str]:
    """Every string in a value, except the tags that say what kind an object is."""
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict):
        for key, item in value.items():
            yield from () if key in ("type", "role", "kind") else strings_in(item)
    elif isinstance(value, list):
        for item in value:
            yield from strings_in(item)
