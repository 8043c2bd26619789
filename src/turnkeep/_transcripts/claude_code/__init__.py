"""Claude Code's session files."""

import re
import string
import unicodedata

from turnkeep._transcripts.claude_code import read, write
from turnkeep._transcripts.common.home import Folder
from turnkeep._transcripts.common.log import Log
from turnkeep._transcripts.common.log_file import LogFile
from turnkeep._transcripts.common.portable import Losses
from turnkeep._transcripts.common.steps import Step
from turnkeep._transcripts.transcript import Contents, Occasion
from turnkeep._wire import media
from turnkeep._wire.fields import Json

_LONGEST_NAME = 200


def _place(session: str, directory: str, now: int) -> str:
    """The project's folder is named in JavaScript, so by the UTF-16 units of the path."""
    data = unicodedata.normalize("NFC", directory).encode("utf-16-be", "replace")
    units = [int.from_bytes(data[at : at + 2], "big") for at in range(0, len(data), 2)]
    name = re.sub("[^a-zA-Z0-9]", "-", "".join(map(chr, units)))
    if len(name) > _LONGEST_NAME:
        name = f"{name[:_LONGEST_NAME]}-{_hash(units)}"
    return f"projects/{name}/{session}.jsonl"


def _hash(units: list[int]) -> str:
    """Java's hash of a string, without its sign and in base 36."""
    number, digits = 0, ""
    for unit in units:
        number = (number * 31 + unit) % 2**32
    number = min(number, 2**32 - number)
    while number:
        number, digit = divmod(number, 36)
        digits = (string.digits + string.ascii_lowercase)[digit] + digits
    return digits or "0"


class ClaudeCode(Log):
    name = read.FORMAT
    title = "Claude Code"
    file_types = (*media.IMAGE_TYPES, media.PDF)
    home = Folder(
        ("claude", "--resume"),
        "~/.claude",
        "CLAUDE_CONFIG_DIR",
        ("projects/*/*.jsonl",),
        re.compile(r"(.+)\.jsonl"),
        _place,
    )

    def is_record(self, record: Json) -> bool:
        if "type" not in record or "role" in record:
            return False
        is_turn = record["type"] in ("user", "assistant") and "message" in record and "sessionId" in record
        is_note = record["type"] in (
            "queue-operation",
            "file-history-snapshot",
            "custom-title",
            "last-prompt",
        )
        return is_turn or is_note or "parentUuid" in record or "leafUuid" in record

    def read_file(self, file: LogFile) -> Contents:
        return read.read_file(file)

    def records(self, steps: list[Step], title: str | None, losses: Losses, occasion: Occasion) -> list[Json]:
        return write.write(steps, title, losses, occasion)


TRANSCRIPT = ClaudeCode()
