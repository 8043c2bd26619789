"""The words in which Anthropic says why a reply stopped, or why a request was refused."""

from turnkeep._wire.ending import StopReasons
from turnkeep._wire.error_wordings import ErrorWordings

# `pause_turn` and `compaction` have no meaning here: the reply is whole, and the turn is not over.
STOPS = StopReasons(
    finished="end_turn|stop_sequence|tool_use",
    length="max_tokens|model_context_window_exceeded",
    refused="refusal",
    failed="schema_enforcement_failed|server_timeout",
)

WORDINGS = ErrorWordings(
    opaque=(
        r"invalid signature in thinking",
        r"thinking\.signature: field required",
        r"thinking block must contain thinking",
        r"bound to a different conversation",
        r"block that preceded this one",
        r"blocks in the latest assistant message cannot be modified",
        r"invalid data in redacted.thinking",
    ),
    overflow=(
        r"prompt is too long",
        r"max_tokens exceed context limit",
    ),
    figures=(r"context limit: \d{1,12} ?\+ ?(?P<output>\d{1,12}) > (?P<window>\d{1,12})",),
    too_large=(
        r"request.too.large(?! for)",
        r"request exceeds the maximum size",
        r"too many total text bytes",
    ),
    media=(
        # Whatever is said of a block's source is about the media in it.
        r"\d\.(image|document|pdf)\.source\b",
        r"could not process (image|pdf)",
        r"image (dimensions )?exceeds? (\d|max)",
        r"image does not match the provided media type",
        r"(image|pdf) cannot be empty",
        r"pdf specified (was not valid|is password protected)",
    ),
    too_many=(
        r"maximum of \d+ pdf pages",
        # These count both kinds, and a kind that they count none of is not at fault.
        r"too much media(: [1-9]\d* document)?",
        r"(?<=document pages \+ )[1-9]\d* images",
        r"too many images(?! and documents: 0)",
        r"(?<=too many images and )documents(?!: \d{1,9} \+ 0)",
    ),
    unreachable=(
        r"unable to download the file",
        r"only https urls are supported|disallowed by the website's robots\.txt",
        r"file not found: file_",
    ),
)
