"""What a session has spent. Its totals are at hand, and its older calls are read if a cost needs them."""

from collections.abc import Iterator
from typing import Any

from turnkeep._engine import spent_lines
from turnkeep._engine.engine import Engine
from turnkeep._engine.spent_lines import Line
from turnkeep._engine.tree import Tree
from turnkeep._errors import NotFound
from turnkeep._model.header import FORMAT_VERSION
from turnkeep._model.parts import CacheTokens, Tokens
from turnkeep._model.usage import Spent, Usage, totals_of, usage_of


def usage_in(engine: Engine) -> Usage:
    def look(tree: Tree) -> Usage:
        recent = spent_lines.by_message(spent_lines.lines_of((one, tree.peek(one)) for one in tree.tail))
        usage, outline = usage_of(recent.values()), tree.outline
        if not outline.through:
            return usage
        engine.lifetime.lend(older := _OlderCalls(engine, outline.through, outline.tokens, set(recent)))
        return Usage(*outline.tokens, (older,)) + usage

    return engine.read(look)


def lines_in(engine: Engine, version: int = FORMAT_VERSION) -> list[Line]:
    """It loads no message, unless the session has not been written since it was upgraded or repaired."""
    with engine.lock:
        lines = spent_lines.read(engine.log.spending()) if version == FORMAT_VERSION else None
        return engine.read(_from_messages) if lines is None else lines


def _from_messages(tree: Tree) -> list[Line]:
    return spent_lines.lines_of((number, tree.peek(number)) for number in tree.all_numbers())


class _OlderCalls:
    """The model calls up to a record's number, less the messages that have a later copy."""

    def __init__(
        self, engine: Engine, through: int, tokens: tuple[int, int, int, int, int], later: set[str]
    ) -> None:
        self.session_id = engine.id
        self._engine, self._through, self._tokens, self._later = engine, through, tokens, later
        self._calls: list[Spent] | None = None

    def fetch(self) -> list[Spent]:
        if self._calls is None:
            try:
                self._engine.read(lambda tree: None)
                calls = self._among(lines_in(self._engine))
                if totals_of(calls) != self._tokens:
                    calls = self._among(self._engine.read(_from_messages))
            except NotFound:
                # The session is gone. A call with no model has no known price.
                fresh, output, reasoning, read, write = self._tokens
                return [
                    Spent(Tokens(fresh, output, reasoning, CacheTokens(read, write)), None, None, None, 0)
                ]
            self._calls = calls
        return self._calls

    def _among(self, lines: list[Line]) -> list[Spent]:
        older = (line for line in lines if line[0] <= self._through and line[1] not in self._later)
        return list(spent_lines.by_message(older).values())

    def __iter__(self) -> Iterator[Spent]:
        return iter(self.fetch())

    def __reduce__(self) -> tuple[Any, ...]:
        return list, (self.fetch(),)
