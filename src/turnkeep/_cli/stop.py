"""stop: ending a session's run."""

from turnkeep._cli import session_lookup, terminal
from turnkeep._cli.options import SessionArgument, StoreOption


def stop(name: SessionArgument, store: StoreOption = None) -> None:
    """Stop the agent that is running a session, in whichever process.

    The text so far is kept, and no further tool starts.

    Examples:
      turnkeep stop support-42
    """
    with session_lookup.opened(store, name) as session:
        terminal.say(
            f"Stopped the run of {session.id}." if session.stop() else f"{session.id} has no live run."
        )
