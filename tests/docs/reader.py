"""Follows a page from top to bottom, as its reader would. docs/contributing.md has the conventions."""

import contextlib
import io
import itertools
import os
import re
import signal
import subprocess
import sys
from pathlib import Path

from tests.docs.pages import blocks_in

_VARYING = {
    "<time>": r"\d{4}-\d\d-\d\d \d\d:\d\d",
    "<uuid>": r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}",
}


def follow(page):
    """Runs each example in the current folder, and raises where the page shows something else."""
    names = {"__name__": "__main__"}
    for block, following in itertools.pairwise([*blocks_in(page), None]):
        if block.file:
            Path(block.file).write_text(block.text, encoding="utf-8")
        elif block.language == "python":
            with contextlib.redirect_stdout(io.StringIO()) as printed:
                exec(compile("\n" * block.line + block.text, page, "exec"), names)
            if following and following.language == "text" and not following.file:
                _compare(following.text, printed.getvalue(), f"{page}:{block.line}")
        elif block.language == "console":
            for command, shown in re.findall(r"^\$ (.*)\n((?:(?!\$ ).*\n)*)", block.text, re.MULTILINE):
                status, output = in_terminal(command)
                _compare(shown, output, f"{page}:{block.line}: {command}")
                assert status == 0 or shown, f"{command} failed with {status}"


def in_terminal(command):
    """A command's status, and all that a terminal would show of it. In a pipe, `turnkeep` prints less."""
    ours, theirs = os.openpty()
    search = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    with subprocess.Popen(
        ["bash", "-c", command],
        stdin=subprocess.DEVNULL,
        stdout=theirs,
        stderr=theirs,
        env=os.environ | {"PATH": search, "COLUMNS": "110", "NO_COLOR": "1", "BROWSER": "true"},
    ) as process:
        os.close(theirs)
        output = b""
        # Linux reports the end of a terminal's output as an error.
        with open(ours, "rb", buffering=0) as terminal, contextlib.suppress(OSError):
            while piece := terminal.read(65536):
                output += piece
    killed = "Killed\n" if process.returncode == -signal.SIGKILL else ""
    return process.returncode, re.sub(r"\x1b\[[\d;?]*[a-zA-Z]", "", output.decode()) + killed


def matches(shown, output):
    """Times and UUIDs may differ, and `...` stands for anything."""
    pattern = ".*?".join(map(re.escape, _steady(shown).split("...")))
    return re.fullmatch(pattern, _steady(output), re.DOTALL) is not None


def _steady(text):
    for name, pattern in _VARYING.items():
        text = re.sub(pattern, name, text)
    return "\n".join(line.rstrip() for line in text.splitlines()).strip("\n")


def _compare(shown, output, place):
    assert matches(shown, output), f"{place}\nThe page shows:\n{shown}\nThe output is:\n{output}"
