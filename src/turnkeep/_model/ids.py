"""What may be the id of a session or of a message, and the name of an owner."""

import os
import re
import sys

from turnkeep._errors import InvalidInput
from turnkeep._model.arguments import expect_text

# What a user types for the latest session.
LAST = "last"

_UNSAFE = re.compile(r"^\.|[/\\\x00-\x1f\x7f-\x9f\ud800-\udfff]")
_UNSAFE_ON_WINDOWS = re.compile(r'[<>:"|?*]|[. ]$|^(con|prn|aux|nul|com\d|lpt\d)(\.|$)', re.IGNORECASE)
_MESSAGE_ID = re.compile(r"[^\x00-\x1f\x7f-\x9f\ud800-\udfff]{1,200}")


def new_session_id() -> str:
    return f"ses_{os.urandom(10).hex()}"


def is_session_id(name: str) -> bool:
    unsafe = _UNSAFE.search(name) or (sys.platform == "win32" and _UNSAFE_ON_WINDOWS.search(name))
    return not unsafe and 0 < len(name.encode()) <= 200


def expect_session_id(value: object) -> str:
    """One rule for all stores, so that any session can be copied into a folder of its name."""
    if not is_session_id(name := expect_text(value, "a session id")):
        raise InvalidInput(
            f"{name[:60]!r} cannot be a session id: use 1 to 200 bytes that could name a folder, "
            "with no slash, control character or leading dot"
        )
    return name


def expect_message_id(value: object) -> str:
    if not _MESSAGE_ID.fullmatch(name := expect_text(value, "a message id")):
        raise InvalidInput(f"{name[:60]!r} cannot be a message id: use 1 to 200 printable characters")
    return name


def optional_message_id(value: object) -> str | None:
    return None if value is None else expect_message_id(value)


def expect_owner(owner: object) -> str:
    if not re.fullmatch(r"[^\x00\ud800-\udfff]{1,500}", name := expect_text(owner, "owner")):
        raise InvalidInput("owner must be 1 to 500 characters of well-formed text")
    return name
