"""The words in which the Interactions API says why a reply stopped, or why a request was refused."""

from turnkeep._wire.ending import StopReasons
from turnkeep._wire.error_wordings import ErrorWordings

# An interaction has a status in place of a stop reason. Under any other status, its reply is cut.
STOPS = StopReasons(
    finished="completed|requires_action|idle", length="incomplete|budget_exceeded|requires_continuation"
)

# The wordings of generateContent count here too, as every provider's do.
WORDINGS = ErrorWordings(opaque=(r"must start with a thought block",))
