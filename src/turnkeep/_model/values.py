"""JSON values: checked on the way in, frozen inside, copied on the way out."""

import base64
import dataclasses
import datetime
import decimal
import enum
import json
import math
import os
import re
import uuid
from collections.abc import Callable, Iterable, Mapping
from typing import Any, NoReturn, Self

import msgspec

from turnkeep._errors import InvalidInput

MAX_DEPTH = 200
# Python's own limit on turning an integer into text and back. A process may raise it, but the next may not.
MAX_DIGITS = 4300
_TOO_LONG = 10**MAX_DIGITS

_encode, _decode = msgspec.json.encode, msgspec.json.decode
_SURROGATE = re.compile("[\ud800-\udfff]")


def _refuse(self: object, *args: object, **kwargs: object) -> NoReturn:
    """Raises TypeError, as this value cannot change."""
    raise TypeError("this value belongs to a conversation and cannot change; edit a copy.deepcopy() of it")


def _alike(ours: Iterable[object], theirs: Iterable[object]) -> bool:
    """Whether values that Python finds equal are equal in JSON too, where 0 is not false nor 1 true."""
    return all((type(one) is bool) == (type(other) is bool) for one, other in zip(ours, theirs, strict=True))


class FrozenDict(dict[str, Any]):
    """A `dict` that cannot be changed, which is how a message holds its JSON.

    Changing it raises `TypeError`. `copy.deepcopy` gives a plain dict that you can edit.
    """

    __slots__ = ()
    __setitem__ = __delitem__ = __ior__ = clear = pop = popitem = setdefault = update = _refuse
    __ne__ = object.__ne__

    def __eq__(self, other: object) -> bool:
        equal = dict.__eq__(self, other)
        if equal is True and type(other) is FrozenDict:
            return _alike(self.values(), map(other.__getitem__, self))
        return equal

    def __hash__(self) -> int:  # type: ignore[override]
        return hash(frozenset(self.items()))

    def __reduce__(self) -> tuple[type[Self], tuple[dict[str, Any]]]:
        return type(self), (dict(self),)

    def __deepcopy__(self, memo: object) -> Any:
        return thaw(self)


class FrozenList(list[Any]):
    """A JSON array that cannot change."""

    __slots__ = ()
    __setitem__ = __delitem__ = __iadd__ = __imul__ = _refuse
    append = clear = extend = insert = pop = remove = reverse = sort = _refuse
    __ne__ = object.__ne__

    def __eq__(self, other: object) -> bool:
        equal = list.__eq__(self, other)
        return _alike(self, other) if equal is True and type(other) is FrozenList else equal

    def __hash__(self) -> int:  # type: ignore[override]
        return hash(tuple(self))

    def __reduce__(self) -> tuple[type[Self], tuple[list[Any]]]:
        return type(self), (list(self),)

    def __deepcopy__(self, memo: object) -> Any:
        return thaw(self)


EMPTY = FrozenDict()
_UNCHANGING = frozenset({str, bool, type(None), FrozenDict, FrozenList})


def freeze(value: Any, depth: int = 0) -> Any:
    """An immutable copy of anything that has a JSON form: SDK objects, dataclasses and bytes included."""
    kind = type(value)
    if kind in _UNCHANGING:
        return value
    if kind is int:
        return _not_too_long(value)
    if depth > MAX_DEPTH:
        raise InvalidInput(f"a value is nested more than {MAX_DEPTH} levels deep, or contains itself")
    if kind is dict:
        for key, item in value.items():
            if type(key) is not str or type(item) not in _UNCHANGING:
                return FrozenDict({_key(k): freeze(v, depth + 1) for k, v in value.items()})
        return FrozenDict(value)
    if kind is list or kind is tuple:
        return FrozenList([freeze(item, depth + 1) for item in value])
    if kind is float:
        if not math.isfinite(value):
            raise InvalidInput(f"{value} has no JSON form; pass it as a string or as None")
        return value
    return freeze(simplify(value), depth + 1)


def _not_too_long(number: int) -> int:
    if abs(number) >= _TOO_LONG:
        raise InvalidInput(f"an integer has more than {MAX_DIGITS:,} digits; pass it as a string")
    return number


def _key(key: object) -> str:
    if isinstance(key, str):
        return str.__str__(key)
    if key is None or isinstance(key, int | float):
        return json.dumps(_not_too_long(key) if isinstance(key, int) else key)
    raise InvalidInput(f"a key of type {type(key).__name__} has no JSON form; use a string")


def simplify(value: Any) -> Any:
    """One step from a Python object towards JSON."""
    if isinstance(value, enum.Enum):
        return value.value
    if isinstance(value, str):
        return str.__str__(value)
    if isinstance(value, bytes | bytearray | memoryview):
        return base64.b64encode(value).decode()
    if isinstance(value, Mapping):
        return dict(value)
    if isinstance(value, list | tuple):
        return list(value)
    if isinstance(value, int | float):
        return int(value) if isinstance(value, int) else float(value)
    if isinstance(value, datetime.date | datetime.time):
        return value.isoformat()
    if isinstance(value, uuid.UUID | decimal.Decimal | os.PathLike):
        return str(value)
    if not isinstance(value, type):
        if hasattr(value, "model_dump"):
            # The SDKs' own aliases are their wire names, and their None means "not set".
            return value.model_dump(by_alias=True, exclude_none=True, warnings=False)
        if dataclasses.is_dataclass(value):
            return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    raise InvalidInput(f"a value of type {type(value).__name__} has no JSON form; convert it first")


def thaw(value: Any) -> Any:
    """A fresh copy in plain dicts and lists. Strings and bytes are shared, as they cannot change."""
    return msgspec.to_builtins(value, builtin_types=(bytes,))


def map_strings(value: Any, change: Callable[[str], str]) -> Any:
    """A plain copy of a JSON value with `change` applied to every string, keys included."""
    if isinstance(value, str):
        return change(value)
    if isinstance(value, dict):
        return {change(key): map_strings(item, change) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [map_strings(item, change) for item in value]
    return value


def well_formed(text: str) -> str:
    """Text that UTF-8 can carry: halves of a pair are joined, and a lone half becomes U+FFFD."""
    if text.isascii() or not _SURROGATE.search(text):
        return text
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def is_well_formed(value: Any) -> bool:
    """Whether no string in a JSON value has a lone surrogate. Encoding it is the quickest way to tell."""
    try:
        # In slices, as one large buffer costs more to allocate than to fill.
        for start in range(0, len(value), 64) if isinstance(value, list) else (None,):
            msgspec.msgpack.encode(value if start is None else value[start : start + 64])
    except UnicodeEncodeError:
        return False
    except OverflowError:
        # An integer that is too large for MessagePack.
        return not _SURROGATE.search(json.dumps(value, ensure_ascii=False, default=repr))
    return True


def dumps(value: Any) -> bytes:
    """Compact UTF-8 JSON. msgspec refuses lone surrogates, so those take the slow road, as escapes."""
    try:
        return _encode(value)
    except UnicodeEncodeError:
        text = json.dumps(msgspec.to_builtins(value), separators=(",", ":"), ensure_ascii=False)
        return text.encode("utf-8", "backslashreplace")
    except ValueError as error:
        raise InvalidInput(f"a value has no JSON form: {error}") from None


def to_text(value: Any) -> str:
    return dumps(value).decode()


def _no_constant(name: str) -> NoReturn:
    raise ValueError(f"{name} is not JSON")


def loads(data: bytes | str) -> Any:
    """Parses JSON, lone surrogates included. Raises ValueError, which names the line and column."""
    try:
        try:
            return _decode(data)
        except (msgspec.DecodeError, UnicodeError):
            return json.loads(data, parse_constant=_no_constant)
    except RecursionError:
        raise ValueError(f"it is nested more than {MAX_DEPTH} levels deep") from None
