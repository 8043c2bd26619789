"""The text that stands in for what a target has no place for, in a request and in an export alike."""

from turnkeep._model.parts import FilePart, ProviderPart, Result

# User turns, for a history that begins with a reply, and for a reply that must be followed by one.
OPENING = "(The conversation begins.)"
CONTINUE = "Continue."
# For a tool result that is empty.
NO_OUTPUT = "(no output)"


def of_stray_result(tool: str, result: Result) -> str:
    what = "Error from" if result.is_error else "Result of"
    return f"[{what} an earlier tool call{' to ' + tool if tool else ''}]\n{result.text or NO_OUTPUT}"


def of_block(part: ProviderPart) -> str:
    label = "Summary of the conversation so far" if part.kind == "compaction" else "Provider content, as text"
    return f"[{label}]\n{part.text}"


def of_text_file(part: FilePart, text: str) -> str:
    return f"[File{': ' + part.filename if part.filename else ''}]\n{text}"


def of_system(text: str) -> str:
    return f"<system>\n{text}\n</system>"
