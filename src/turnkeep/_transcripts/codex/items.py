"""Where the items of a rollout differ from those of the Responses API, and which of them Codex wrote."""

import re
from collections.abc import Sequence

from msgspec.structs import replace

from turnkeep._errors import InvalidInput
from turnkeep._model.parts import Content, FilePart, Part, Result, TextPart
from turnkeep._providers.openai_responses import read as responses
from turnkeep._wire.fields import Json, as_list, as_object, some_keys

# Our own keys on a record, which Codex passes over: that no person wrote a text, the label that was put
# before an output that is an error, and the model of a reply.
SYNTHETIC, FAILED, MODEL = "synthetic", "failed", "model"

_OWN = "internal_chat_message_metadata_passthrough"
_BOOKKEEPING = ("ghost_snapshot", "configuration_update", "compaction_trigger", "additional_tools", "other")
_SUMMARY = "Another language model started to solve this problem"
_SETUP = re.compile(
    r"\s*(<(environment_context|user_instructions|permissions instructions)>|# AGENTS\.md instr)"
)
_INJECTED = re.compile(
    r"\s*(<(turn_aborted|user_shell_command|subagent_notification|skill|user_action|hook_prompt)[ >].*>"
    r"|<image( name=.*)?>|</image>)\s*",
    re.DOTALL,
)


def as_input(item: Json) -> Json:
    return {key: value for key, value in item.items() if value is not None and key != _OWN}


def is_bookkeeping(item: Json) -> bool:
    return item.get("type") in _BOOKKEEPING


def is_sealed(item: Json) -> bool:
    """Whether it is a summary that only OpenAI can read."""
    return item.get("type") in ("compaction", "compaction_summary", "context_compaction")


def read_prompt(item: Json) -> list[Content]:
    """Newer versions say of each block where it came from."""
    if (content := item.get("content")) is None:
        raise InvalidInput(f'a message has no "content"; its keys are: {some_keys(item)}')
    blocks = [{"type": "input_text", "text": content}] if isinstance(content, str) else content
    own = item.get(_OWN)
    kinds = own.get("content_item_kinds") if isinstance(own, dict) else None
    parts = []
    for index, block in enumerate(as_list(blocks, '"content"')):
        part = responses.read_content(as_object(block, "a content part"))
        kind = str(kinds[index]) if isinstance(kinds, list) and index < len(kinds) else "unknown"
        if type(part) is TextPart and not (kind.startswith(("user.", "unknown")) and _looks_typed(part.text)):
            part = replace(part, synthetic=True)
        parts.append(part)
    return parts


def _looks_typed(text: str) -> bool:
    return not (_SETUP.match(text) or _INJECTED.fullmatch(text))


def is_typed(parts: Sequence[Part]) -> bool:
    return any(type(part) is FilePart or (type(part) is TextPart and not part.synthetic) for part in parts)


def is_setup(parts: Sequence[Part]) -> bool:
    return not is_typed(parts) and any(type(part) is TextPart and _SETUP.match(part.text) for part in parts)


def is_summary(parts: Sequence[Part], summary: str) -> bool:
    text = parts[0].text if len(parts) == 1 and type(parts[0]) is TextPart else ""
    return text.startswith(_SUMMARY) or (bool(summary) and text == summary)


def read_result(item: Json, label: str | None) -> Result | None:
    """None for a shape that is left to the Responses reader. A `label` marks the result as an error."""
    output, is_error = item.get("output"), label is not None
    if isinstance(output, dict) and output.keys() <= {"content", "success"}:
        is_error = is_error or output.get("success") is False
        output = output.get("content")
    if isinstance(output, list) and all(isinstance(one, dict) and "type" in one for one in output):
        return Result(tuple(map(responses.read_content, output)), is_error)
    return Result(output.removeprefix(label or ""), is_error) if isinstance(output, str) else None
