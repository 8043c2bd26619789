"""Codex's session files, which it calls rollouts."""

import re

from turnkeep._transcripts.codex import read, write
from turnkeep._transcripts.common.home import Folder
from turnkeep._transcripts.common.log import Log
from turnkeep._transcripts.common.log_file import LogFile
from turnkeep._transcripts.common.portable import Losses
from turnkeep._transcripts.common.steps import Step, iso
from turnkeep._transcripts.transcript import Contents, Occasion
from turnkeep._wire.fields import Json


def _place(session: str, directory: str, now: int) -> str:
    stamp = iso(now)[:19]
    return f"sessions/{stamp[:10].replace('-', '/')}/rollout-{stamp.replace(':', '-')}-{session}.jsonl"


class Codex(Log):
    name = read.FORMAT
    title = "Codex"
    home = Folder(
        ("codex", "resume"),
        "~/.codex",
        "CODEX_HOME",
        ("sessions/**/rollout-*.jsonl", "archived_sessions/rollout-*.jsonl"),
        # After a revert, the name goes on with the id of the new file.
        re.compile(r"rollout-.*?-([0-9a-f-]{36})(?:_.*)?\.jsonl"),
        _place,
    )

    def is_record(self, record: Json) -> bool:
        kinds = ("session_meta", "response_item", "event_msg", "turn_context")
        return ("payload" in record and record.get("type") in kinds) or read.is_old_header(record)

    def read_file(self, file: LogFile) -> Contents:
        return read.read_file(file)

    def records(self, steps: list[Step], title: str | None, losses: Losses, occasion: Occasion) -> list[Json]:
        return write.write(steps, title, losses, occasion)


TRANSCRIPT = Codex()
