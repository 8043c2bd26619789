"""The `turnkeep` command, run in this process through the console script's entry point."""

import contextlib
import io

from turnkeep._cli import main


def attempt(*arguments):
    """The exit status, and what went to stdout and to stderr."""
    with contextlib.redirect_stdout(io.StringIO()) as out, contextlib.redirect_stderr(io.StringIO()) as err:
        status = main([str(argument) for argument in arguments])
    return status, out.getvalue(), err.getvalue()


def command(*arguments):
    """What a command that must succeed prints."""
    status, out, err = attempt(*arguments)
    assert status == 0, f"{arguments}: {out}{err}"
    return out.strip()
