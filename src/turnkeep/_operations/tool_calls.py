"""Starting a stored tool call, holding it for approval, and deciding on it."""

from turnkeep._engine.change import Change
from turnkeep._engine.engine import Engine
from turnkeep._errors import Conflict, InvalidInput
from turnkeep._model import calls
from turnkeep._model.arguments import describe, expect_text
from turnkeep._model.messages import Message, with_part
from turnkeep._model.parts import ToolPart
from turnkeep._model.values import FrozenDict, freeze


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


def approve(change: Change, call_id: str, arguments: object, by: str | None) -> Message:
    if (edited := freeze(arguments)) is not None and type(edited) is not FrozenDict:
        raise InvalidInput(f"input takes all of the call's arguments by name, not {describe(edited)}")
    return approve_at(change, *_locate(change, call_id)[:2], edited, _name(by))


def approve_at(
    change: Change, number: int, index: int, arguments: FrozenDict | None, by: str | None
) -> Message:
    part = calls.call_at(change.get(number), index)
    return _put(change, number, index, calls.approve(part, arguments, by))


def deny(change: Change, call_id: str, reason: str | None, by: str | None) -> Message:
    return deny_at(change, *_locate(change, call_id)[:2], reason, _name(by))


def deny_at(change: Change, number: int, index: int, reason: str | None, by: str | None) -> Message:
    denial = calls.denial(part := calls.call_at(change.get(number), index), reason)
    _put(change, number, index, calls.denied_by(part, by))
    return change.answer_at(number, index, denial)


def _name(by: object) -> str | None:
    return None if by is None else expect_text(by, "by")


def _locate(change: Change, call_id: str) -> tuple[int, int, ToolPart]:
    number, index = change.locate(expect_text(call_id, "call_id"))
    return number, index, calls.call_at(change.get(number), index)


def _put(change: Change, number: int, index: int, part: ToolPart) -> Message:
    return change.edit_call(number, index, lambda message, at: with_part(message, at, part))
