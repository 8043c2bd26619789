"""The session files of the pi coding agent."""

import re

from turnkeep._transcripts.common.home import Folder
from turnkeep._transcripts.common.log import Log
from turnkeep._transcripts.common.log_file import LogFile
from turnkeep._transcripts.common.portable import Losses
from turnkeep._transcripts.common.steps import Step, iso
from turnkeep._transcripts.pi import read, write
from turnkeep._transcripts.transcript import Contents, Occasion
from turnkeep._wire.fields import Json


def _place(session: str, directory: str, now: int) -> str:
    project = re.sub(r"[/\\:]", "-", re.sub(r"^[/\\]", "", directory))
    return f"sessions/--{project}--/{re.sub('[:.]', '-', iso(now))}_{session}.jsonl"


class Pi(Log):
    name = read.FORMAT
    title = "pi"
    home = Folder(
        ("pi", "--session"),
        "~/.pi/agent",
        "PI_CODING_AGENT_DIR",
        ("sessions/*/*.jsonl",),
        re.compile(r"(?:[^_]*_)?(.+)\.jsonl"),
        _place,
        "PI_CODING_AGENT_SESSION_DIR",
    )

    def is_record(self, record: Json) -> bool:
        if record.get("type") == "session":
            return "id" in record and ("cwd" in record or "version" in record)
        return record.get("type") == "message" and "parentId" in record and "message" in record

    def read_file(self, file: LogFile) -> Contents:
        return read.read_file(file)

    def records(self, steps: list[Step], title: str | None, losses: Losses, occasion: Occasion) -> list[Json]:
        return write.write(steps, title, losses, occasion)


TRANSCRIPT = Pi()
