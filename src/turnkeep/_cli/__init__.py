"""The `turnkeep` command. Whatever goes wrong, the user gets one line and an exit status."""

import logging
import os
from collections.abc import Sequence

import typer

from turnkeep._cli import terminal
from turnkeep._cli.app import app
from turnkeep._cli.files import BAD_INPUT
from turnkeep._errors import InvalidInput, TurnkeepError

FAILED, INTERRUPTED = 1, 130


def main(arguments: Sequence[str] | None = None) -> int:
    terminal.prepare()
    # Drivers and SDKs log what they are about to raise, which would say it twice.
    logging.basicConfig(handlers=[logging.NullHandler()])
    try:
        command = typer.main.get_command(app)
        return int(command.main(arguments, "turnkeep", standalone_mode=False) or 0)
    except (KeyboardInterrupt, typer.Abort):
        return INTERRUPTED
    except Exception as error:
        if os.environ.get("TURNKEEP_DEBUG"):
            raise
        message, status = _explained(error)
        terminal.complain(message)
        return status


def _explained(error: Exception) -> tuple[str, int]:
    if isinstance(error, TurnkeepError):
        return str(error), BAD_INPUT if isinstance(error, InvalidInput) else FAILED
    if isinstance(error, typer.TyperException):
        command = getattr(getattr(error, "ctx", None), "command_path", "turnkeep")
        return f"{error.format_message().rstrip('.')} (see `{command} --help`)", BAD_INPUT
    if isinstance(error, OSError):
        return f"{error.filename}: {error.strerror}" if error.filename else str(error), FAILED
    return f"unexpected {type(error).__name__}: {error} (TURNKEEP_DEBUG=1 shows where)", FAILED
