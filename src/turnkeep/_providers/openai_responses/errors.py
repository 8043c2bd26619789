"""The words in which the Responses API says why a reply stopped, or why a request was refused."""

from turnkeep._wire.ending import StopReasons
from turnkeep._wire.error_wordings import ErrorWordings

# `steered` has no meaning here: the reply is whole as far as it goes, and another follows it.
STOPS = StopReasons(
    finished="completed",
    length="max_output_tokens|max_messages|incomplete",
    refused="content_filter",
    failed="failed|cancelled|reasoning_deadline_exceeded",
)

WORDINGS = ErrorWordings(
    opaque=(
        r"invalid.encrypted.content",
        r"encrypted content .{0,200}could not be",
        r"item with id .{0,100} not found",
        r"items are not persisted",
        r"provided without its required",
        r"reasoning input items can only be provided",
        r"input\[\d+\]\.content.{0,80}maximum length 0",
        r"invalid 'input\[\d+\]\.id'",
        r"thinking_signature_invalid",
        # xAI
        r"could not decrypt the provided encrypted.content",
        r"could not decode the compaction blob",
    ),
    overflow=(
        r"input exceeds the context window",
        r"input tokens exceed the configured limit",
    ),
    media=(
        r"\b(invalid_(base64_)?image(_format|_mode|_url)?|empty_image_file|unsupported_image_media_type)\b",
        r"\bimage_((file_)?too_large|too_small|parse_error|content_policy_violation)\b",
        r"does not represent a valid image",
        r"\b(invalid|unsupported)_file\b",
        r"invalid file data",
        r"file type you uploaded is not supported",
        r"file you uploaded is badly formatted",
    ),
    unreachable=(
        r"failed_to_download_image|image_file_not_found",
        r"unable to download content from the provided url",
        r"files \[.{1,500}\] were not found",
    ),
)
