"""approve and deny: deciding on a tool call that is held."""

from typing import Annotated

import typer

from turnkeep import InvalidInput, NotFound, Session, ToolCall
from turnkeep._cli import session_lookup, terminal
from turnkeep._cli.options import SessionArgument, StoreOption
from turnkeep._model.arguments import describe
from turnkeep._model.values import loads, to_text

CallArgument = Annotated[
    str | None,
    typer.Argument(
        metavar="CALL",
        help="The call's id. It is needed only if several calls are waiting.",
        show_default=False,
    ),
]
ByOption = Annotated[str | None, typer.Option("--by", metavar="NAME", help="Record who made the decision.")]


def approve(
    name: SessionArgument,
    call_id: CallArgument = None,
    input: Annotated[
        str | None, typer.Option(metavar="JSON", help="Arguments that replace all of the model's.")
    ] = None,
    by: ByOption = None,
    store: StoreOption = None,
) -> None:
    """Approve a tool call that is being held.

    This does not run the tool. The agent runs it the next time it runs the session.

    Examples:
      turnkeep approve support-42
      turnkeep approve support-42 --input '{"order": 17, "euros": 20}' --by ann
    """
    arguments = None if input is None else _arguments_in(input)
    with session_lookup.opened(store, name) as session:
        call = _waiting_call(session, call_id)
        session.approve(call.id, input=arguments, by=by)
        terminal.say(
            f"Approved {call.name} {call.id} {to_text(call.input if arguments is None else arguments)}"
        )


def _arguments_in(text: str) -> dict[str, object]:
    try:
        arguments = loads(text)
    except ValueError as error:
        raise InvalidInput(f"--input is not JSON: {error}") from None
    if not isinstance(arguments, dict):
        raise InvalidInput(
            f"--input takes a JSON object of all the call's arguments, not {describe(arguments)}"
        )
    return arguments


def deny(
    name: SessionArgument,
    call_id: CallArgument = None,
    reason: Annotated[str | None, typer.Option(metavar="TEXT", help="An explanation for the model.")] = None,
    by: ByOption = None,
    store: StoreOption = None,
) -> None:
    """Deny a tool call that is being held.

    The model is told that the call was denied.

    Examples:
      turnkeep deny support-42 call_7 --reason "Over the refund limit."
    """
    with session_lookup.opened(store, name) as session:
        call = _waiting_call(session, call_id)
        session.deny(call.id, reason, by=by)
        terminal.say(f"Denied {call.name} {call.id} {to_text(call.input)}")


def _waiting_call(session: Session, call_id: str | None) -> ToolCall:
    calls = session.pending_tool_calls
    waiting = [call for call in calls if call.status == "awaiting_approval"]
    # An approval can be repeated, or taken back, until the call starts.
    found = waiting if call_id is None else [call for call in calls if call.id == call_id][:1]
    if len(found) == 1:
        return found[0]
    listed = ", ".join(f"{call.id} ({call.name})" for call in waiting)
    if found:
        raise InvalidInput(f"several calls are waiting; name one of {listed}")
    if waiting:
        raise NotFound(f"no call {call_id!r} is waiting in session {session.id!r}; these are: {listed}")
    raise NotFound(f"no call is waiting for approval in session {session.id!r}")
