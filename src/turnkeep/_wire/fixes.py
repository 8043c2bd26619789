"""The kinds of repair that more than one provider needs. Each provider's rules say which, and why."""

from turnkeep._wire.rules import Fix

# Calls and their results
UNANSWERED = Fix(
    "unanswered", "call {} has no result", "the call is answered with an [interrupted] result", carried=True
)
ORPHAN = Fix(
    "orphan",
    "the result for {} does not answer any open call",
    "the result is sent as labelled text",
    carried=True,
)
LATE_RESULT = Fix(
    "late-result",
    "the result for {} does not directly follow its call",
    "the result is moved to just after its call",
)
TEXT_FIRST = Fix(
    "text-first",
    "text comes before a tool result in the same turn",
    "the results are moved ahead of the text",
)
CALL_COPY = Fix("call-copy", "call {} appears twice", "the second copy is left out")
RESULT_COPY = Fix(
    "result-copy", "call {} has a repeated or placeholder result", "only the real result is sent"
)
INTERIM = Fix("interim", "call {} has interim results", "the results are combined into one")
ID_REUSED = Fix(
    "id-reused",
    "the call id {} is used more than once",
    "the later call and its result get a new id",
    carried=True,
)
ID_INVALID = Fix(
    "id-invalid",
    "the call id {} is not one that the provider accepts",
    "the call and its result get a new id",
    carried=True,
)
NAME = Fix(
    "name", "the name {} is not one that the provider accepts", "a simplified name is sent", carried=True
)
ARGUMENTS = Fix(
    "arguments",
    "the arguments of {} are not a JSON object",
    "the arguments are wrapped in an object",
    carried=True,
)
EMPTY_RESULT = Fix("empty-result", "the result for {} is empty", "a text that says so is sent as the result")
RESULT_REF = Fix("result-ref", "the result for {} has a `$ref` key", "the result is sent as JSON text")
NULL_RESULT = Fix(
    "null-result", "the result for {} is null or has the wrong type", "the result is sent as text"
)

# Turns and their order
BLANK = Fix("blank", "a content block is blank", "the block is left out")
EMPTY = Fix("empty", "the message has nothing to send", "the message is left out")
EMPTY_USER = Fix(
    "empty-user",
    "the message has nothing to send",
    "a placeholder text is sent where a user turn is needed",
    carried=True,
)
ENDS_ON_REPLY = Fix(
    "ends-on-reply",
    "a reply is not followed by the user turn that this model needs",
    "a short user turn is added",
    carried=True,
)
STARTS_WRONG = Fix(
    "starts-wrong",
    "the history does not begin with a user turn",
    "a short user turn is added at the start",
    carried=True,
)
AFTER_RESULT = Fix(
    "after-result", "a user's content directly follows a tool result", "a short reply is put between them"
)
TRAILING_SPACE = Fix("trailing-space", "the final reply ends in whitespace", "the whitespace is removed")
TEXT_AFTER_CALL = Fix(
    "text-after-call", "a reply has text after a tool call", "the text is moved ahead of the calls"
)
LATER_SYSTEM = Fix(
    "later-system",
    "a system message is in a place where this model does not accept one",
    "the message is sent as user text in `<system>` tags",
)
MERGED_SYSTEM = Fix(
    "merged-system", "there is more than one system message", "the system messages are merged into one"
)

# Reasoning, and other data that only its issuer can read
REASONING_FOREIGN = Fix(
    "reasoning-foreign",
    "the reply has reasoning that this model does not accept",
    "the reasoning is left out",
)
REASONING_UNSIGNED = Fix(
    "reasoning-unsigned",
    "the reply has reasoning that the provider cannot verify",
    "the reasoning is left out",
)
REASONING_BOUND = Fix(
    "reasoning-bound",
    "what came before the reply's reasoning has changed since it was written",
    "the reasoning is left out",
)
REASONING_JOINED = Fix(
    "reasoning-joined",
    "a block between two thinking blocks had to be removed",
    "the later thinking block is left out too",
)
REASONING_LAST = Fix("reasoning-last", "the reply ends with reasoning", "that reasoning is left out")
SIGNATURE_MISSING = Fix(
    "signature-missing", "call {} has no usable signature", "Google's placeholder signature is sent"
)
OPAQUE = Fix(
    "opaque", "the message's {} can be read only by another provider or model", "that data is left out"
)
FOREIGN_BLOCK = Fix(
    "foreign-block", "this model does not accept a {} block", "a note is sent in place of the block"
)
UNPAIRED_SERVER = Fix(
    "unpaired-server",
    "a {} block lacks the call or the result that goes with it",
    "a note is sent in place of the block",
)
KEYS = Fix("keys", "the message has keys that the provider does not accept ({})", "those keys are left out")

# Media
RESULT_MEDIA = Fix(
    "result-media", "the result for {} holds an image or another file", "the file is moved to a user turn"
)
MEDIA = Fix("media", "{} cannot be sent to this model in this place", "a note is sent in place of the file")
MEDIA_TEXT = Fix(
    "media-text", "this model does not accept {} as a file", "the file's contents are sent as text"
)
MEDIA_TYPE = Fix(
    "media-type", "an image is labelled {} but is of another type", "the label is corrected", carried=True
)
MEDIA_LIMIT = Fix(
    "media-limit",
    "{} is over a limit on the size or number of files",
    "a note is sent in place of the file",
    carried=True,
)
MEDIA_BROKEN = Fix(
    "media-broken",
    "{} is damaged or needs a password",
    "a note is sent in place of the file",
    carried=True,
)
MEDIA_CONVERTED = Fix(
    "media-converted",
    "{} is of a type that this model does not accept",
    "a converted copy is sent",
    carried=True,
)
MEDIA_SHRUNK = Fix("media-shrunk", "{} is too large", "a smaller copy is sent", carried=True)
MEDIA_PAGES = Fix(
    "media-pages",
    "{} has too many pages",
    "the first pages are sent, with a note that says so",
    carried=True,
)
OF_FILES = (MEDIA_BROKEN, MEDIA_CONVERTED, MEDIA_SHRUNK, MEDIA_PAGES, MEDIA_LIMIT)
MEDIA_REFUSED = Fix(
    "media-refused", "the provider has already refused {}", "a note is sent in place of the file"
)

# Tools' definitions
TOOL_TWICE = Fix(
    "tool-twice", "the tool {} is declared twice", "only the first definition is sent", carried=True
)
SCHEMA_ROOT = Fix(
    "schema-root",
    "the schema of {} does not describe an object",
    "the schema is turned into that of an object",
    carried=True,
)
SCHEMA_UNION = Fix(
    "schema-union",
    "the schema of {} has anyOf, oneOf or allOf at its root",
    "the alternatives are merged into one object",
    carried=True,
)
SCHEMA_ROOT_KEYWORD = Fix(
    "schema-root-keyword",
    "the schema of {} has the keyword not, enum or const at its root",
    "that keyword is left out",
    carried=True,
)
SCHEMA_ITEMS = Fix(
    "schema-items",
    "the schema of {} has an array without `items`",
    "an `items` keyword is added",
    carried=True,
)
SCHEMA_PROPERTIES = Fix(
    "schema-properties",
    "the schema of {} has an object without `properties`",
    "an empty `properties` is added",
    carried=True,
)
SCHEMA_DRAFT = Fix(
    "schema-draft",
    "the schema of {} has a keyword in an old or wrong form",
    "the keyword is corrected",
    carried=True,
)
SCHEMA_NULL = Fix(
    "schema-null",
    "the schema of {} has a keyword whose value is null",
    "that keyword is left out",
    carried=True,
)
SCHEMA_REQUIRED = Fix(
    "schema-required",
    "the schema of {} requires a property that it does not define",
    "that property is no longer required",
    carried=True,
)
SCHEMA_STRICT = Fix(
    "schema-strict",
    "the schema of {} cannot be enforced in strict mode",
    "the tool is declared as not strict",
)

# The request as a whole
NO_CACHE = Fix("no-cache", "this model is not known to cache prompts", "no cache marks are placed")
SHORT_CACHE = Fix(
    "short-cache", "this model cannot be asked to cache for an hour", "the cache lasts for its usual time"
)
CACHE_MARKS = Fix(
    "cache-marks", "there are too many cache marks, or one is misplaced", "the marks are corrected"
)
FOREIGN_TOOL = Fix("foreign-tool", "the tool {} is built into another provider", "the tool is left out")
SURROGATE = Fix(
    "surrogate",
    "a text holds half of a surrogate pair",
    "that character is replaced with U+FFFD",
    carried=True,
)
CAPPED = Fix(
    "capped", "the result for {} is longer than `result_limit`", "only its beginning and its end are sent"
)
TRIMMED = Fix("trimmed", "the history is over the budget", "the oldest messages are left out")
