"""The errors that Turnkeep raises. Each message names the place, the cause and the next step."""


class TurnkeepError(Exception):
    """The base of every error that Turnkeep raises."""


class InvalidInput(TurnkeepError, ValueError):
    """An argument or a file is not what was expected. Nothing was stored."""


class NotFound(TurnkeepError, LookupError):
    """No such session, message, branch or tool call."""


class Conflict(TurnkeepError):
    """The change does not fit what is stored now, usually because another writer came first."""


class Damaged(TurnkeepError):
    """Stored data cannot be read. It is left as it was found."""


class StoreUnavailable(TurnkeepError):
    """The store cannot be reached or written, or belongs to a newer Turnkeep."""


class TimedOut(StoreUnavailable):
    """A lock stayed taken, or a server stayed silent, for as long as the store's `timeout`."""


class Redacted(Conflict):
    """A reply or a summary was under way when a secret was redacted, and would have brought it back."""


class RunOver(TurnkeepError):
    """The run has been stopped, or has lost its lease. The loop catches it."""
