"""The commands by name, and the options that come before them."""

import inspect
from collections.abc import Callable
from typing import Annotated

import typer

import turnkeep
from turnkeep._cli import (
    annotate,
    approval,
    branches,
    browse,
    carry,
    chat,
    check,
    convert,
    copy,
    erase,
    import_files,
    stats,
    stop,
    terminal,
    verify,
    view,
)
from turnkeep._cli.options import StoreOption

COMMANDS: dict[str, Callable[..., None]] = {
    "convert": convert.convert,
    "check": check.check,
    "import": import_files.import_history,
    "export": convert.export,
    "carry": carry.carry,
    "list": browse.list_sessions,
    "show": browse.show,
    "view": view.view,
    "search": browse.search,
    "stats": stats.stats,
    "chat": chat.chat,
    "approve": approval.approve,
    "deny": approval.deny,
    "stop": stop.stop,
    "annotate": annotate.annotate,
    "undo": branches.undo,
    "redo": branches.redo,
    "branches": branches.branches,
    "siblings": branches.siblings,
    "switch": branches.switch,
    "fork": branches.fork,
    "delete": erase.delete,
    "redact": erase.redact,
    "copy": copy.copy,
    "verify": verify.verify,
}

# Plain help, because importing rich would double the time that it takes.
app = typer.Typer(rich_markup_mode=None, context_settings={"help_option_names": ["-h", "--help"]})


def _start(
    context: typer.Context,
    store: StoreOption = None,
    version: Annotated[bool, typer.Option("--version", help="Show the version and exit.")] = False,
) -> None:
    """Keep an agent's conversations, and turn them into valid requests for any provider.

    A SESSION is a session's id, the start of one, or `last` for the newest session that is not a child of
    another. A FILE can be `-` for stdin, or a coding agent's session as PROGRAM:ID or PROGRAM:last.
    `turnkeep COMMAND --help` describes each command.

    Results go to stdout, and repairs and remarks go to stderr. In a pipe, lists are tab-separated and have no
    colour. NO_COLOR turns colour off on a terminal too. Control characters in a conversation are printed as
    escapes.

    The exit status is 1 if the command failed or found a fault, and 2 if its input was not valid. An error is
    printed as one line; set TURNKEEP_DEBUG to 1 to see its traceback.

    Examples:
      turnkeep check request.json
      turnkeep convert request.json --to gemini
      turnkeep carry claude-code:last --to codex
      turnkeep show last --follow
      turnkeep chat --model claude-sonnet-4-6
    """
    if version or context.invoked_subcommand is None:
        terminal.say(f"turnkeep {turnkeep.__version__}" if version else context.get_help())
        raise typer.Exit
    context.default_map = {name: {"store": store} for name in COMMANDS}


def _help_of(function: Callable[..., None]) -> tuple[str, str]:
    """A docstring's examples go below the options, where \\b keeps them from being rewrapped."""
    about, heading, examples = inspect.cleandoc(function.__doc__ or "").partition("Examples:")
    return about.strip(), f"\b\n{heading}{examples}"


def _register() -> None:
    about, examples = _help_of(_start)
    app.callback(invoke_without_command=True, help=about, epilog=examples)(_start)
    for name, function in COMMANDS.items():
        about, examples = _help_of(function)
        app.command(name, help=about, epilog=examples)(function)


_register()
