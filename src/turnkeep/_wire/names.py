"""The names of the formats."""

from turnkeep._errors import InvalidInput

ANTHROPIC = "anthropic"
CHAT = "openai-chat"
RESPONSES = "openai-responses"
GEMINI = "gemini"
BEDROCK = "bedrock"
FORMATS = (ANTHROPIC, CHAT, RESPONSES, GEMINI, BEDROCK)

# Read and exported, but no provider takes it as a request.
OPENCODE = "opencode"


def expect_name(name: object, known: tuple[str, ...] = FORMATS, what: str = "format") -> str:
    if isinstance(name, str) and name in known:
        return name
    import difflib

    close = difflib.get_close_matches(str(name).lower(), known, n=1)
    hint = f" (did you mean {close[0]!r}?)" if close else ""
    raise InvalidInput(f"unknown {what} {name!r}{hint}; choose from {', '.join(known)}")
