"""Fresh copies of a growing list of turns, which is most of what a long conversation's request costs."""

import gc
import sys
from typing import Any

from turnkeep._model.values import thaw
from turnkeep._wire.fields import Json

# The last few turns may yet be replaced.
_UNSETTLED = 16
_LONG = 200


class Copier:
    """Notes where the turns hold lists and dicts. All else then needs only a shallow copy, which is quick."""

    def __init__(self) -> None:
        self._used = False
        self._turns: list[Json] = []
        self._places: list[tuple[int, str]] = []
        self._nested: list[Any] = []

    def copy(self, turns: list[Json]) -> list[Json]:
        # From 3.12 on, Python puts off a collection until a C call is over. This does so on 3.11, where the
        # collector would go over the growing copy again and again, and take longer than the copying.
        put_off = len(turns) > _LONG and sys.version_info < (3, 12) and gc.isenabled()
        # Taking notes costs more than a copy, and many histories are rendered only once.
        if self._used:
            self._take_notes(turns)
        self._used = True
        try:
            if put_off:
                gc.disable()
            fresh = list(map(dict.copy, self._turns))
            fresh += thaw(turns[len(fresh) :])
            for (index, key), value in zip(self._places, thaw(self._nested), strict=True):
                fresh[index][key] = value
            return fresh
        finally:
            if put_off:
                gc.enable()

    def _take_notes(self, turns: list[Json]) -> None:
        if turns[: len(self._turns)] != self._turns:
            self._turns, self._places, self._nested = [], [], []
        for turn in turns[len(self._turns) : -_UNSETTLED]:
            for key, value in turn.items():
                if type(value) is not str and isinstance(value, dict | list | tuple):
                    self._places.append((len(self._turns), key))
                    self._nested.append(value)
            self._turns.append(turn)
