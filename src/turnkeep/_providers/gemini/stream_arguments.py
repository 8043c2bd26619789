"""Vertex can stream a call's arguments, as values that each name their place by a JSON path."""

import re
from typing import Any

from turnkeep._errors import InvalidInput
from turnkeep._wire.fields import Json, as_list, as_object, respell, text_at, without_nulls

CALL = frozenset({"partialArgs", "willContinue"})

_VALUES = ("stringValue", "numberValue", "boolValue")
_PARTIAL = frozenset({"jsonPath", "willContinue", "nullValue", *_VALUES})
_STEP = re.compile(r"""\.([^.\[]+)|\[(\d{1,9})\]|\[['"](.*?)['"]\]""")


class Arguments:
    def __init__(self) -> None:
        self._pieces: dict[str, list[Any]] = {}

    def add(self, partials: object) -> None:
        for partial in as_list(partials, '"partialArgs"'):
            partial = without_nulls(respell(as_object(partial, "a partial argument"), _PARTIAL))
            pieces = self._pieces.setdefault(text_at(partial, "jsonPath"), [])
            pieces += [partial[key] for key in _VALUES if key in partial][:1]

    def whole(self) -> Json | str:
        """Arguments that do not add up are given as text, so that the call never runs."""
        arguments: Json = {}
        try:
            for path, pieces in self._pieces.items():
                _put(arguments, path, _joined(pieces))
        except (InvalidInput, LookupError, TypeError):
            return f"arguments at {', '.join(self._pieces)}"
        return arguments


def _joined(pieces: list[Any]) -> Any:
    if pieces and isinstance(pieces[0], str):
        return "".join(pieces)
    value = pieces[-1] if pieces else None
    # Every number comes as a double.
    return int(value) if isinstance(value, float) and value.is_integer() else value


def _put(holder: Any, path: str, value: Any) -> None:
    if not path.startswith("$") or _STEP.sub("", path[1:]) or path == "$":
        raise InvalidInput("not a JSON path")
    steps = [int(index) if index else name or quoted for name, index, quoted in _STEP.findall(path)]
    for step, following in zip(steps, [*steps[1:], None], strict=True):
        new = value if following is None else [] if isinstance(following, int) else {}
        if isinstance(holder, list) and step == len(holder):
            holder.append(new)
        elif isinstance(holder, dict) and isinstance(step, str):
            holder.setdefault(step, new)
        holder = holder[step]
