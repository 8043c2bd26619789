"""Fresh copies of a growing list of turns, which is most of what a long conversation's request costs."""

from typing import Any

from turnkeep._model.values import thaw
from turnkeep._wire.fields import Json

# The last few turns may yet be replaced.
_UNSETTLED = 16


class Copier:
    """Keeps the turns taken apart into flat dicts and lists, as shallow copies are quick.

    The copies are put together only once all are made. Until then they hold nothing that Python's
    collector must follow, which it would otherwise do again and again as the request grows.
    """

    def __init__(self) -> None:
        self._used = False
        self._forget()

    def _forget(self) -> None:
        self._turns: list[Json] = []
        # The turns and the values nested in them, each with None where it held another.
        self._flat_turns: list[Json] = []
        self._flat_values: list[Json | list[Any]] = []
        # For each of those values: what held it, and under which key. A turn is known by its index, and a
        # value by its index from the end of `reversed(self._flat_values)`.
        self._holders: list[int] = []
        self._keys: list[str | int] = []

    def copy(self, turns: list[Json]) -> list[Json]:
        # Taking turns apart costs more than a copy, and many histories are rendered only once.
        if self._used:
            self._catch_up(turns)
        self._used = True
        newest: list[Json] = thaw(turns[len(self._turns) :])
        fresh = list(map(dict.copy, self._flat_turns))
        values = [value.copy() for value in self._flat_values]
        holders: list[Any] = fresh + values[::-1]
        for holder, key, value in zip(self._holders, self._keys, values, strict=True):
            holders[holder][key] = value
        fresh += newest
        return fresh

    def _catch_up(self, turns: list[Json]) -> None:
        if turns[: len(self._turns)] != self._turns:
            self._forget()
        for turn in turns[len(self._turns) : -_UNSETTLED]:
            self._flat_turns.append(_flat(turn))
            self._take_apart(turn, len(self._turns))
            self._turns.append(turn)

    def _take_apart(self, holder: Json | list[Any], number: int) -> None:
        for key, value in holder.items() if isinstance(holder, dict) else enumerate(holder):
            if isinstance(value, dict | list):
                self._flat_values.append(_flat(value))
                self._holders.append(number)
                self._keys.append(key)
                self._take_apart(value, -len(self._flat_values))


def _flat(holder: Json | list[Any]) -> Any:
    if isinstance(holder, dict):
        return {key: None if isinstance(value, dict | list) else value for key, value in holder.items()}
    return [None if isinstance(value, dict | list) else value for value in holder]
