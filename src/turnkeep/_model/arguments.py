"""Checking what a caller passes, and the wording of what is said about it."""

from collections.abc import Collection

from turnkeep._errors import InvalidInput
from turnkeep._model.values import freeze

_LONGEST_TIMEOUT = 24 * 60 * 60


def expect_text(value: object, name: str) -> str:
    if not isinstance(value, str):
        raise InvalidInput(f"{name} must be a string, not {describe(value)}")
    return value if type(value) is str else str(freeze(value))


def expect_count(value: object, name: str, least: int = 0) -> int:
    if not isinstance(value, int) or isinstance(value, bool) or freeze(value) < least:
        shown = value if isinstance(value, int | float) else describe(value)
        raise InvalidInput(f"{name} must be a whole number of {least} or more, not {shown}")
    return value


def expect_timeout(timeout: float, name: str = "timeout") -> float:
    if (
        isinstance(timeout, bool)
        or not isinstance(timeout, int | float)
        or not 0 < timeout <= _LONGEST_TIMEOUT
    ):
        raise InvalidInput(f"{name} must be a number of seconds, above 0 and at most {_LONGEST_TIMEOUT}")
    return timeout


def expect_name(name: object, known: Collection[str], what: str = "format") -> str:
    if isinstance(name, str) and name in known:
        return name
    import difflib

    close = difflib.get_close_matches(str(name).lower(), known, n=1)
    hint = f" (did you mean {close[0]!r}?)" if close else ""
    raise InvalidInput(f"unknown {what} {name!r}{hint}; choose from {', '.join(known)}")


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def describe(value: object) -> str:
    """The kind of a value, for an error message. Never its content, which may be huge or secret."""
    if value is None:
        return "null"
    kinds = ((bool, "a boolean"), (int | float, "a number"), (str, "a string"), (list, "a list"))
    for kind, name in (*kinds, (dict, "an object")):
        if isinstance(value, kind):
            return name
    return f"a value of type {type(value).__name__}"
