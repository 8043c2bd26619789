"""stop: ending a session's run."""

from turnkeep._cli import session_lookup, terminal
from turnkeep._cli.options import SessionArgument, StoreOption


def stop(name: SessionArgument, store: StoreOption = None) -> None:
    """Stop a session's run, in whichever process it is.

    The reply's text so far is kept, and no further tool starts.

    Examples:
      turnkeep stop support-42
    """
    with session_lookup.opened(store, name) as session:
        terminal.say(
            f"Stopped the run of {session.id}." if session.stop() else f"{session.id} has no live run."
        )
