"""A session as a program that only ever appends has saved it: every branch, and what it says of itself."""

from collections.abc import Sequence
from typing import NamedTuple

from turnkeep._model.messages import Message
from turnkeep._transcripts.common.log_file import LogFile


class SavedTree(NamedTuple):
    # The program's id for the session.
    id: str
    # Their ids stay the same as the file grows. Each comes after the one that it follows, whose index is
    # in `previous`, or -1.
    messages: list[Message]
    previous: list[int]
    # The indexes of those on the current branch.
    line: list[int]
    # The time of the last record, and how many there are. A later copy of the file has a greater one.
    version: tuple[int, int]
    title: str | None = None
    # The folder that the program worked in.
    directory: str = ""
    # The session that this one is a subagent of, and the files that may be of its own subagents.
    parent: str | None = None
    children: Sequence[LogFile] = ()
