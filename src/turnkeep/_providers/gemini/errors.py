"""The words in which Gemini says why a reply stopped, or why a request was refused."""

from turnkeep._wire.ending import StopReasons
from turnkeep._wire.error_wordings import ErrorWordings

# The reasons for which a prompt is blocked are among these.
STOPS = StopReasons(
    finished="stop",
    length="max_tokens|continuation",
    refused=(
        "(image_)?(safety|recitation|prohibited_content)|blocklist|spii|language|model_armor|jailbreak"
        "|escalation|pup_limited_disabled|blocked_reason_unspecified"
    ),
    failed=(
        r"malformed_\w+|(unexpected|too_many)_tool_calls?|(image_)?other|no_image|missing_thought_signature"
        "|finish_reason_unspecified"
    ),
)

WORDINGS = ErrorWordings(
    opaque=(
        r"(corrupted|invalid) thought.signature",
        r"thought.signature is not valid",
    ),
    overflow=(
        r"input token count.{0,40}exceeds",
        r"input token count is \d+ but",  # Vertex
    ),
    too_large=(r"request payload size exceeds",),
    media=(
        r"unable to process input image",
        r"provided image is not valid",
        r"document has no pages",
        r"document contains \d+ pages which exceeds",
        r"unsupported mime type:? '?[\w.+/-]{0,100}",
        r"parts\[\d+\]\.(inline|file)_data\.mime_type",
        # Vertex
        r"has a mimetype parameter (with value )?[\w.+/-]{0,100}",
        r"has \d+ (image|video) files but the model",
    ),
    unreachable=(
        r"cannot fetch content from the provided url",
        # An upload that has expired, or is another project's.
        r"permission to access the file \S{1,200} or it may not exist",
        r"file \S{1,200} is not in an active state",
    ),
    unsupported=(r"(image|audio|video) input modality is not enabled",),
    unrelated=(r"resource.?exhausted",),
)
