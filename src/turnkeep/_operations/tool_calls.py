"""Starting a stored tool call, holding it for approval, and deciding on it."""

from turnkeep._engine.change import Change
from turnkeep._engine.engine import Engine
from turnkeep._errors import Conflict
from turnkeep._model import calls
from turnkeep._model.messages import Message, with_part
from turnkeep._model.parts import ToolPart
from turnkeep._model.values import expect_text


def start(engine: Engine, call_id: str, retry: bool) -> Message:
    seen: list[ToolPart] = []

    def claim(change: Change) -> Message:
        number, index, part = _locate(change, call_id)
        if not change.is_current(number):
            raise Conflict(f"tool call {call_id!r} is on a branch that has been left; switch to it first")
        # This runs first on what the handle last saw, and again if the store had moved on.
        seen.append(part)
        if retry and part.state.status == "running" and part != seen[0]:
            raise Conflict(f"tool call {call_id!r} has just been claimed by another worker")
        return _put(change, number, index, calls.start(part, change.now, retry))

    return engine.write(claim)


def ask_approval(change: Change, call_id: str) -> Message:
    number, index, part = _locate(change, call_id)
    return _put(change, number, index, calls.ask_approval(part))


def approve(change: Change, call_id: str) -> Message:
    number, index, part = _locate(change, call_id)
    return _put(change, number, index, calls.approve(part))


def deny(change: Change, call_id: str, reason: str | None) -> Message:
    number, index, part = _locate(change, call_id)
    return change.answer_at(number, index, calls.denial(part, reason))


def _locate(change: Change, call_id: str) -> tuple[int, int, ToolPart]:
    number, index = change.locate(expect_text(call_id, "call_id"))
    return number, index, calls.call_at(change.get(number), index)


def _put(change: Change, number: int, index: int, part: ToolPart) -> Message:
    return change.edit_call(number, index, lambda message, at: with_part(message, at, part))
