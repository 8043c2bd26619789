"""The words in which Bedrock says why a reply stopped, or why a request was refused."""

from turnkeep._wire.ending import StopReasons
from turnkeep._wire.error_wordings import ErrorWordings

STOPS = StopReasons(
    finished="end_turn|stop_sequence|tool_use",
    length="max_tokens|model_context_window_exceeded",
    refused="content_filtered|guardrail_intervened",
    failed=r"malformed_\w+",
)

# Claude, Llama and Mistral answer through Bedrock in their own words.
WORDINGS = ErrorWordings(
    overflow=(
        r"input is too long",
        r"too many input tokens",
        r"number of input tokens exceeds maximum",  # Nova
        r"prompt tokens.{0,20} exceed customer model maximum",
        r"prompt: (expected maxlength|length: 1\.\.)",
    ),
    media=(
        r"member\.(image|document|video|audio)\.(format|source)",
        r"detected file mime type( \S{1,100} is not supported)?",
        r"(?<=does not match the )expected type \w+/\w+",
        r"maximum document size is",
    ),
    too_many=(r"include more than \d+ documents",),
    unreachable=(r"support the s3uri field",),
    unsupported=(r"doesn't support (documents|the (image|document|video|audio) (content block|field))",),
    unrelated=(
        r"throttl(ing|ed)",
        r"too many tokens(, please wait| per )",
    ),
)
