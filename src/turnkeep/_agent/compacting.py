"""Keeping a run within its context window."""

import warnings
from collections.abc import Generator

from turnkeep._agent.asking import ask_for_summary
from turnkeep._agent.callers import Caller
from turnkeep._agent.plan import Plan
from turnkeep._engine.tree import Tree
from turnkeep._errors import Conflict, InvalidInput
from turnkeep._model.size import counter_or_estimate, message_size
from turnkeep._model.view import uncompacted
from turnkeep._operations import compact
from turnkeep._render.budget import sizes_in


class Compactor:
    def __init__(self, plan: Plan, caller: Caller) -> None:
        self._plan, self._caller, self._window = plan, caller, plan.context_window
        self._has_failed = False

    def _sizes(self, tree: Tree) -> tuple[int, int]:
        """The room that the system prompt and the tools leave, and how much the messages take."""
        options = self._plan.options
        fixed, used = sizes_in(tree.history, self._plan.setup_with(tree.header.setup), options.counter)
        return max(round(self._window - fixed) - options.reserved, 0), round(used)

    def _to_keep(self, tree: Tree) -> int | None:
        """The tokens to keep. None unless the room is nearly full, and there is enough to summarise."""
        room, used = self._sizes(tree)
        if used <= room * 3 // 4:
            return None
        count, limit = counter_or_estimate(self._plan.options.counter), tree.header.setup.result_limit
        said = sum(
            message_size(one, count, limit) for one in uncompacted(tree.history) if not one.info.summary
        )
        return room // 4 if said > self._window // 8 else None

    def if_nearly_full(self) -> Generator[None, None, None]:
        if (
            self._window
            and not self._has_failed
            and (keep := self._caller.lease.read(self._to_keep)) is not None
        ):
            try:
                yield from self._compact(keep)
            except InvalidInput as error:
                warnings.warn(f"{error}. Meanwhile requests are trimmed to fit.", stacklevel=1)
                self._has_failed = True

    def after_overflow(self) -> Generator[None, None, bool]:
        """Returns whether there was anything to summarise."""
        return bool(self._window) and (
            yield from self._compact(min(self._caller.lease.read(self._sizes)) // 8)
        )

    def _compact(self, keep_tokens: int) -> Generator[None, None, bool]:
        plan, lease = self._plan, self._caller.lease
        summarize = plan.summarize or plan.model
        while True:
            steps = compact.compacting(
                lease.engine, summarize, keep_tokens, None, self._window // 2 or 1, None, lease.token
            )
            step = compact.advance(steps, None)
            while isinstance(step, str):
                lease.check()
                if plan.summarize is None:
                    summary: object = yield from ask_for_summary(plan, self._caller, step)
                else:
                    summary = self._caller.summary(plan.summarize(step))
                try:
                    step = compact.advance(steps, summary)
                except Conflict:
                    # The messages were undone or redacted meanwhile.
                    break
            else:
                lease.count(step)
                yield
                return step is not None
