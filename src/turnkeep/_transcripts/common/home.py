"""Where a program keeps its sessions, and how it resumes one."""

import re
from collections.abc import Callable
from typing import Any, NamedTuple, TypeAlias

# Runs a command, and returns the JSON that it printed.
Ask: TypeAlias = Callable[..., Any]


class Folder(NamedTuple):
    """A file for each session."""

    # The command, but for the session's id.
    resume: tuple[str, ...]
    # The program's own folder, and the environment variable that moves it.
    default: str
    variable: str
    # Glob patterns for its sessions there, and a pattern whose group is the id in the name of such a file.
    sessions: tuple[str, ...]
    id_in_name: re.Pattern[str]
    # The path there of a new session, from its id, its working folder and the time in milliseconds.
    place: Callable[[str, str, int], str]
    # A variable that names one folder for all sessions, in place of any other.
    flat_variable: str = ""


class Commands(NamedTuple):
    """A database that is the program's own, and so is reached through its commands."""

    resume: tuple[str, ...]
    # It prints a JSON list of objects with an "id", a "parent", a "directory" and the time it "changed".
    sessions: tuple[str, ...]
    # The first prints the session whose id follows, and the second takes in the file whose path follows.
    get: tuple[str, ...]
    put: tuple[str, ...]
    # Suits a file to this installation, before it is taken in.
    adapt: Callable[[Any, Ask], Any]


Home: TypeAlias = Folder | Commands
