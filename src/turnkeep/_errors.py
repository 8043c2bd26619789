"""The errors that Turnkeep raises. Each message names the place, the cause and the next step."""


class TurnkeepError(Exception):
    """The base class of every error that Turnkeep raises."""


class InvalidInput(TurnkeepError, ValueError):
    """An argument or a file is not what was expected, or is over a limit. Nothing was stored."""


class NotFound(TurnkeepError, LookupError):
    """The session, message, branch or tool call does not exist."""


class Conflict(TurnkeepError):
    """The change does not fit what is stored now.

    Usually another writer came first, or a tool call is no longer in the state that the change needs. Read
    the session again before you decide whether to retry.
    """


class Damaged(TurnkeepError):
    """Stored data cannot be read, or does not match its checksum.

    The data is left as it was found. `turnkeep verify` lists the damage, and can set it aside.
    """


class StoreUnavailable(TurnkeepError):
    """The store cannot be read or written.

    The disk is full or read-only, the server is out of reach, a lock stayed taken for the store's whole
    timeout, the store has been closed, or a newer version of Turnkeep wrote it. A write that raised this is
    either stored whole or not at all, so retry it with a `message_id`.
    """


class TimedOut(StoreUnavailable):
    """A lock stayed taken, or a server stayed silent, for as long as the store's `timeout`."""


class Redacted(Conflict):
    """A reply or a summary was under way when a secret was redacted, and would have brought it back."""


class RunOver(TurnkeepError):
    """The run has been stopped, or has lost its lease. The loop catches it."""
