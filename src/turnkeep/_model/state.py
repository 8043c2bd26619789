"""A conversation as a value: its history, setup and round counter, and how each addition changes them."""

from typing import NamedTuple

from msgspec.structs import replace

from turnkeep._model import calls
from turnkeep._model.history import History
from turnkeep._model.messages import Message, count_round, is_from_user, is_reply, with_info
from turnkeep._model.parts import Result
from turnkeep._model.setup import Setup
from turnkeep._model.view import late_notice


class Snapshot(NamedTuple):
    """The session's history that a value grew from, so that saving can tell what was added."""

    session_id: str
    history: History


class State(NamedTuple):
    history: History
    setup: Setup
    rounds: int = 0
    finished: bool = False
    snapshot: Snapshot | None = None


def state_after(messages: list[Message], setup: Setup) -> State:
    """The state of a history that was read. Its rounds are the replies since the user last spoke."""
    rounds = 0
    for message in reversed(messages):
        if is_from_user(message):
            break
        rounds += is_reply(message)
    return State(History(messages), setup, rounds)


def with_message(state: State, message: Message) -> State:
    history, setup, rounds, finished, snapshot = state
    message = with_info(replace(message, place=None), id=f"#{len(history) + 1}", session_id="")
    return State(history.plus(message), setup, *count_round(rounds, finished, message), snapshot)


def with_user_message(state: State, message: Message) -> State:
    rest, results = calls.split_results(message)
    for part in results:
        state = with_tool_result(state, part.call_id, part.result, part.tool)
    return state if rest is None else with_message(state, rest)


def with_tool_result(state: State, call_id: str, result: Result, name: str = "") -> State:
    history = state.history
    call_id = call_id or calls.open_call_named(history, name)
    position, index = calls.locate(
        zip(reversed(range(len(history))), reversed(history), strict=True), call_id
    )
    reply = calls.answer(history[position], index, result)
    state = state._replace(history=history.replacing(position, reply))
    late = reply is not history[position] and position + 1 < len(history)
    return with_message(state, notice) if late and (notice := late_notice(history, reply, index)) else state
