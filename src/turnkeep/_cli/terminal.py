"""All output. Results go to stdout and remarks to stderr, and no one's text can control the terminal."""

import base64
import contextlib
import io
import json
import os
import re
import shutil
import sys
import textwrap
from collections.abc import Iterable, Sequence
from datetime import datetime
from typing import Literal, TextIO, TypeAlias

import typer

Style: TypeAlias = Literal["", "bold", "dim", "red", "green", "yellow", "cyan"]

_CODES = {"bold": 1, "dim": 2, "red": 31, "green": 32, "yellow": 33, "cyan": 36}
_CLOSED_PIPE = 141

# What JSON leaves bare: 8-bit controls, line separators, overrides of text direction and lone surrogates.
_BEYOND_ASCII = "\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff"
_UNSAFE_IN_JSON = re.compile(f"[{_BEYOND_ASCII}]")
_UNSAFE = re.compile(f"[\x00-\x08\x0b-\x1f{_BEYOND_ASCII}]")


def prepare() -> None:
    """Files and pipes get UTF-8 whatever the locale, and no character is an error."""
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding=None if stream.isatty() else "utf-8", errors="backslashreplace")


def harmless(text: str) -> str:
    """Control characters, spelled out. Tabs and line breaks stay."""
    return _UNSAFE.sub(lambda found: ascii(found[0])[1:-1], text.replace("\r\n", "\n"))


def one_line(text: str, most: int | None = None) -> str:
    line = " ".join(text.split())
    return line if most is None or len(line) <= most else line[: most - 1] + "\u2026"


def is_interactive() -> bool:
    return sys.stdin is not None and sys.stdin.isatty()


def emit(text: str, stream: TextIO | None = None) -> None:
    """Writes text that is already safe."""
    stream = stream or sys.stdout
    try:
        stream.write(text)
        stream.flush()
    except OSError as error:
        # Python flushes again on its way out, and would report the same failure in its own way.
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
        if isinstance(error, BrokenPipeError):
            raise typer.Exit(_CLOSED_PIPE) from None
        raise OSError(error.errno, error.strerror, "cannot write the output") from None


def say(text: str = "", style: Style = "", end: str = "\n", stream: TextIO | None = None) -> None:
    stream, text = stream or sys.stdout, harmless(text)
    if (
        style
        and text
        and stream.isatty()
        and not os.environ.get("NO_COLOR")
        and os.environ.get("TERM") != "dumb"
    ):
        text = f"\x1b[{_CODES[style]}m{text}\x1b[0m"
    emit(text + end, stream)


def remark(text: str, style: Style = "") -> None:
    say(" ".join(text.splitlines()), style, stream=sys.stderr)


def complain(text: str) -> None:
    with contextlib.suppress(typer.Exit, OSError):
        remark(f"turnkeep: {text}", "red")


def confirm(question: str) -> bool:
    say(f"{question} [y/N] ", end="", stream=sys.stderr)
    return sys.stdin.readline().strip().lower() in ("y", "yes")


def as_json(value: object, indent: int | None = 2) -> str:
    text = json.dumps(value, indent=indent, ensure_ascii=False, default=_plain)
    return _UNSAFE_IN_JSON.sub(lambda found: f"\\u{ord(found[0]):04x}", text) + "\n"


def _plain(value: object) -> str:
    if isinstance(value, bytes):
        return base64.b64encode(value).decode()
    if isinstance(value, datetime):
        return value.isoformat()
    raise TypeError(f"{type(value).__name__} has no JSON form")


def say_json(value: object, indent: int | None = 2) -> None:
    emit(as_json(value, indent))


def table(headings: Sequence[str], rows: Iterable[Sequence[str]], wrap: bool = False) -> None:
    """Columns under headings on a terminal, and tab-separated values for a script."""
    cells = [[harmless(re.sub(r"[\t\n]", " ", cell)) for cell in row] for row in rows]
    if not sys.stdout.isatty():
        emit("".join("\t".join(row) + "\n" for row in cells))
    elif cells:
        columns(headings, cells, wrap=wrap)


def columns(
    headings: Sequence[str], rows: Sequence[Sequence[str]], numeric: bool = False, wrap: bool = False
) -> None:
    """With `numeric`, all columns but the first are set to the right.

    Otherwise a last cell that does not fit is cut, or with `wrap` is printed whole under its row.
    """
    from rich.cells import cell_len, set_cell_size

    lines = [[harmless(cell) for cell in row] for row in (headings, *rows)]
    widths = [max(map(cell_len, column)) for column in zip(*lines, strict=True)]
    screen = shutil.get_terminal_size().columns
    room = max(screen - sum(widths[:-1]) - 2 * len(widths[:-1]), 30)
    for number, line in enumerate(lines):
        below, is_long = "", not numeric and cell_len(line[-1]) > room
        if is_long and wrap:
            below, line[-1] = line[-1], ""
        elif is_long:
            line[-1] = set_cell_size(line[-1], room - 1) + "\u2026"
        gaps = [" " * (width - cell_len(cell)) for cell, width in zip(line, widths, strict=True)]
        padded = [gaps[at] + cell if numeric and at else cell + gaps[at] for at, cell in enumerate(line)]
        say("  ".join(padded).rstrip(), "" if number else "dim")
        for text in textwrap.wrap(below, max(screen - 2, 30)):
            say(f"  {text}")


def local_time(moment: datetime) -> str:
    return moment.astimezone().strftime("%Y-%m-%d %H:%M")
