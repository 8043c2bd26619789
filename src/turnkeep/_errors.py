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
