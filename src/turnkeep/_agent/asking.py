"""One call of the model: send a request, and store what comes back, whole or as a stream."""

import contextlib
from collections.abc import Generator, Mapping, Sequence
from typing import Any

from turnkeep._agent.callers import Caller
from turnkeep._agent.plan import Plan
from turnkeep._api.session import Session, render, renderer_of
from turnkeep._engine.change import Change
from turnkeep._errors import InvalidInput, TurnkeepError
from turnkeep._ingest.message import assistant_message
from turnkeep._model.messages import Message
from turnkeep._model.values import EMPTY
from turnkeep._operations import add, record, runs
from turnkeep._render.renderer import Options
from turnkeep._render.request import Request, sent_with
from turnkeep._render.sent import Sent

_LONGEST_SUMMARY = 4096


def ask(plan: Plan, caller: Caller, request: Request) -> Generator[None, None, Message | None]:
    """Returns the stored reply, or None for a stream with nothing in it."""
    lease, sent, renderer = caller.lease, sent_with(request), renderer_of(plan.session)
    answer = caller.reply(plan.model(**request))
    if (whole := _whole(answer, sent)) is None:
        lease.recording = record.Recording(lease.engine, renderer, None, sent, EMPTY, lease.token)
        try:
            on_event = plan.on_event if _is_stream(answer) else None
            yield from caller.read(record.record(lease.recording, _events(answer)), on_event)
        except BaseException:
            with contextlib.suppress(TurnkeepError):
                lease.end_recording()
            raise
        reply = lease.end_recording()
    else:

        def store(change: Change) -> Message:
            stored = add.add_whole_reply(change, whole, sent, renderer, None)
            runs.begin_reply(change, change.last_number)
            runs.end_reply(change)
            return stored

        lease.count(reply := lease.write(store))
    yield
    return reply


def ask_for_summary(plan: Plan, caller: Caller, prompt: str) -> Generator[None, None, Message | None]:
    """Asks in a scratch session, without the arguments that shape the run's own replies."""
    scratch, options = Session(), plan.options
    scratch.add_user_message(prompt)
    params = plan.body.for_summary(plan.params, min(plan.context_window // 8, _LONGEST_SUMMARY))
    request = render(scratch, Options(options.format, options.model, options.profile), params)
    answer = caller.reply(plan.model(**request))
    if (whole := _whole(answer, sent_with(request))) is not None:
        return scratch.add_response(whole, request=request)
    yield from caller.read(scratch.record(_events(answer), request=request), None)
    return next(iter(scratch.messages[1:]), None)


def _whole(answer: Any, sent: Sent | None) -> Message | None:
    """The reply in a response. None for a stream, or for an error that a gateway sent in its place."""
    if answer is None:
        raise InvalidInput("a response cannot be None; did the function that calls the model return it?")
    if _is_stream(answer):
        return None
    try:
        return assistant_message(answer, modes=sent.target.modes if sent else frozenset())
    except InvalidInput:
        if answer.get("error") if isinstance(answer, Mapping) else getattr(answer, "error", None):
            return None
        raise


def _events(answer: Any) -> Any:
    return answer if _is_stream(answer) else [answer]


def _is_stream(answer: Any) -> bool:
    if isinstance(answer, Mapping):
        return "stream" in answer
    if isinstance(answer, Sequence) or hasattr(answer, "model_dump"):
        return False
    return any(hasattr(answer, name) for name in ("__iter__", "__aiter__", "__enter__", "__aenter__"))
