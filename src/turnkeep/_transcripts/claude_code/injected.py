"""What Claude Code puts into a conversation by itself: tagged text, and attachments."""

import re

from turnkeep._model.parts import Content, TextPart
from turnkeep._model.values import EMPTY, FrozenDict, freeze, to_text
from turnkeep._providers.anthropic.read import read_content
from turnkeep._transcripts.common.tree_reader import FOR_PEOPLE, FOR_SETUP
from turnkeep._wire import media
from turnkeep._wire.fields import Json, as_blocks, as_list, as_object, object_at, text_at

INTERRUPTED = "[Request interrupted by user"

_TAG = re.compile(
    r"\s*<(system-reminder|(local-)?command-[a-z]+|bash-(input|stdout|stderr)|ide_[a-z_]+|task-notification"
    r"|teammate-message|user-memory-input|[a-z-]+-hook)[ >]"
)
# These tell of Claude Code's own tools and surroundings, and would mislead a model in another program.
_SETUP = re.compile(
    r"environment|model|date(_change)?|session_context|remote_session_change|output_style|budget_usd"
    r"|\w+_(delta|listing|reminder|usage)|(auto|plan)_mode\w*|command_permissions"
)
# Older versions do not save the words in which they sent these.
_SENT = re.compile(
    r"file|directory|edited_text_file|nested_memory|selected_lines_in_ide|plan_file_reference|invoked_skills"
    r"|hook_(additional_context|blocking_error)|mcp_resource|queued_command|compact_file_reference"
)


def is_injected(text: str) -> bool:
    if text.startswith(INTERRUPTED):
        return True
    return _TAG.match(text) is not None and text.rstrip().endswith(">")


def typed_meanwhile(attachment: Json) -> object:
    """The content that the user sent while the model was at work, if that is what it holds."""
    is_queued = attachment.get("type") == "queued_command" and not attachment.get("isMeta")
    return (
        attachment.get("prompt") if is_queued and attachment.get("commandMode") in (None, "prompt") else None
    )


def read_attachment(record: Json) -> tuple[list[Content], FrozenDict]:
    """Its parts, and the keys that say what kind of note it is."""
    attachment = object_at(record, "attachment")
    kind = text_at(attachment, "type")
    keys = FOR_SETUP if _SETUP.fullmatch(kind) else EMPTY
    if rendered := as_list(record.get("rendered"), '"rendered"'):
        turns = (as_object(turn, "a rendered message") for turn in rendered)
        return [read_content(block) for turn in turns for block in as_blocks(turn.get("content"))], keys
    if kind == "file" and (parts := _read_file(attachment)):
        return parts, keys
    # What was rendered may have moved to a key that we do not know.
    attachment = attachment | {key: value for key, value in record.items() if isinstance(value, list)}
    if not any(value for key, value in attachment.items() if key != "type"):
        return [], keys
    return [TextPart(to_text(freeze(attachment)))], keys if _SENT.fullmatch(kind) else FOR_PEOPLE


def _read_file(attachment: Json) -> list[Content]:
    """Reads a file that the user named with an @."""
    content, name = attachment.get("content"), text_at(attachment, "filename")
    file = object_at(content, "file") if isinstance(content, dict) else {}
    if isinstance(file.get("content"), str):
        return [TextPart(f"[File: {name}]\n{file['content']}")]
    if not file.get("base64"):
        return []
    mime = text_at(file, "type") or media.guess_type(name, media.UNKNOWN)
    return [media.inline_file(mime, text_at(file, "base64"), name or None)]
