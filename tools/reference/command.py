"""The page on the command, from what `--help` prints."""

import inspect
import re
import textwrap
from collections.abc import Iterator
from typing import Any, get_args

import typer

from tools.reference import markdown
from turnkeep._cli.app import app

# Help is plain text. These read better as code: a flag, a variable, PROGRAM:ID, a URL and a path.
_LITERAL = re.compile(r"`[^`]*`|(?<![\w-])(--[a-z][a-z-]*|[A-Z]+[_:][A-Za-z_]+|\w+://[\w/]*|~/\S*\w)")


def page() -> list[str]:
    root: Any = typer.main.get_command(app)
    rows = [
        (f"[`{name}`](#{name})", markdown.first_sentence(one.help)) for name, one in root.commands.items()
    ]
    blocks = ["# The command", *_described("turnkeep", root), markdown.table(("Command", "Summary"), rows)]
    for name, command in root.commands.items():
        blocks += [f"## `{name}`", *_described(f"turnkeep {name}", command)]
    return blocks


def _described(path: str, command: Any) -> Iterator[str]:
    shown = [one for one in command.params if not one.hidden]
    arguments = [one for one in shown if one.param_type_name == "argument"]
    options = [one for one in shown if one not in arguments]
    usage = [path, "[OPTIONS]", *map(_usage, arguments), *["COMMAND"] * hasattr(command, "commands")]
    yield markdown.fenced("text", " ".join(usage))
    yield markdown.prose(_marked(inspect.cleandoc(command.help)))
    for heading, parameters in (("Arguments", arguments), ("Options", options)):
        if parameters:
            yield from (f"**{heading}**", markdown.bullets(map(_parameter, parameters)))
    examples = textwrap.dedent(command.epilog.partition("Examples:")[2]).strip()
    yield from ("**Examples**", markdown.fenced("sh", examples))


def _usage(argument: Any) -> str:
    word = argument.metavar + "..." * (argument.nargs == -1)
    return word if argument.required else f"[{word}]"


def _parameter(parameter: Any) -> str:
    about = _marked(parameter.help)
    if parameter.param_type_name == "argument":
        return f"`{parameter.metavar}`: {about}"
    value = (
        ""
        if parameter.is_flag
        else parameter.metavar or "|".join(get_args(parameter.type_descriptor.annotation))
    )
    flags = ", ".join(f"`{flag} {value}".strip() + "`" for flag in sorted(parameter.opts, key=len))
    has_default = not parameter.is_flag and parameter.default is not None and not parameter.required
    default = f" The default is `{parameter.default}`." * has_default
    return f"{flags}{' (required)' * parameter.required}: {about}{default}"


def _marked(text: str) -> str:
    return _LITERAL.sub(lambda found: f"`{found[1]}`" if found[1] else found[0], text)
