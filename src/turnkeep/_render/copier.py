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
        # A dict is known by its index, and a list by its index from the end of `reversed(self._lists)`.
        self._dicts: list[Json] = []
        self._lists: list[list[Any]] = []
        self._roots: list[int] = []
        # For each nested value: what holds it, under which key or index, and the value.
        self._links: list[tuple[int, Any, int]] = []

    def copy(self, turns: list[Json]) -> list[Json]:
        # Taking turns apart costs more than a copy, and many histories are rendered only once.
        if self._used:
            self._catch_up(turns)
        self._used = True
        newest: list[Json] = thaw(turns[len(self._turns) :])
        copies: list[Any] = [*map(dict.copy, self._dicts), *map(list.copy, reversed(self._lists))]
        fresh = [*map(copies.__getitem__, self._roots), *newest]
        for holder, key, value in self._links:
            copies[holder][key] = copies[value]
        return fresh

    def _catch_up(self, turns: list[Json]) -> None:
        if turns[: len(self._turns)] != self._turns:
            self._forget()
        for turn in turns[len(self._turns) : -_UNSETTLED]:
            self._roots.append(self._take_apart(turn))
            self._turns.append(turn)

    def _take_apart(self, value: Json | list[Any]) -> int:
        pairs = value.items() if isinstance(value, dict) else enumerate(value)
        nested = {key: self._take_apart(item) for key, item in pairs if isinstance(item, dict | list)}
        if isinstance(value, dict):
            number = len(self._dicts)
            self._dicts.append({key: None if key in nested else item for key, item in value.items()})
        else:
            number = -1 - len(self._lists)
            self._lists.append([None if at in nested else item for at, item in enumerate(value)])
        self._links += [(number, key, item) for key, item in nested.items()]
        return number
