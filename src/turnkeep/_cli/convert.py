"""Histories into and out of files: convert, import and export."""

import os
from typing import Annotated

import typer

import turnkeep
from turnkeep import InvalidInput, Request, Session
from turnkeep._cli import files, terminal
from turnkeep._cli import session_lookup as finding
from turnkeep._cli.options import (
    MARKDOWN,
    TARGETS,
    FileArgument,
    FromOption,
    IgnoredStoreOption,
    ModelOption,
    NewIdOption,
    OutputOption,
    ParamOption,
    ProfileOption,
    SessionArgument,
    StoreOption,
    ToOption,
    parse_params,
)
from turnkeep._ingest.history import Source
from turnkeep._operations import convert as bodies
from turnkeep._operations.import_saved import import_source
from turnkeep._wire.names import FORMATS, OPENCODE, expect_name


def convert(
    file: FileArgument,
    to: ToOption,
    source_format: FromOption = None,
    model: ModelOption = None,
    profile: ProfileOption = None,
    param: ParamOption = None,
    output: OutputOption = None,
    store: IgnoredStoreOption = None,
) -> None:
    """Turn a history file into a valid request.

    The request goes to stdout and each repair to stderr. In the file's own format, its model and other
    parameters are kept.

    Examples:
      turnkeep convert broken.json --to anthropic > fixed.json
      turnkeep convert - --to openai-chat --model mistral-large < request.json
    """
    _expect_target(to, model or profile or param)
    files.expect_apart(file, output)
    source = files.load(file, source_format)
    if to not in FORMATS:
        with turnkeep.open("memory:") as scratch:
            _write_record(import_source(scratch, source, title=_title(file, source))[0], to, output)
        return
    params = parse_params(param)
    _write_request(bodies.render_source(source, to, model, profile, params), output)
    if to != source.format and (left := [key for key in bodies.own_params(source) if key not in params]):
        terminal.remark(f"Parameters are not converted, so these were left out: {', '.join(left)}", "dim")


def import_history(
    file: FileArgument,
    source_format: FromOption = None,
    new_id: NewIdOption = None,
    title: Annotated[str | None, typer.Option(metavar="TEXT", help="By default the file's name.")] = None,
    owner: Annotated[str | None, typer.Option(metavar="NAME", help="Whose session it is.")] = None,
    store: StoreOption = None,
) -> None:
    """Store a history file as a session, and print its id.

    A broken history is stored as it is. Importing the same history again prints the same id.

    Examples:
      turnkeep import request.json --id support-42
      opencode export ses_123 > session.json && turnkeep import session.json
    """
    source = files.load(file, source_format)
    title = _title(file, source) if title is None else title
    with turnkeep.open(store) as opened:
        session, created = import_source(opened, source, new_id, title, owner)
        messages = terminal.counted(len(session), "message")
        again = f"This history was imported before; its session has {messages}."
        terminal.remark(f"Imported {messages} from the {source.format} format." if created else again, "dim")
        terminal.say(session.id)


def export(
    name: SessionArgument,
    to: ToOption,
    model: ModelOption = None,
    profile: ProfileOption = None,
    param: ParamOption = None,
    output: OutputOption = None,
    store: StoreOption = None,
) -> None:
    """Write a session as a request, for OpenCode or as Markdown.

    Examples:
      turnkeep export last --to anthropic --param max_tokens=1024
      turnkeep export support-42 --to markdown -o support-42.md
    """
    _expect_target(to, model or profile or param)
    with finding.opened(store, name) as session:
        if to in FORMATS:
            _write_request(bodies.render(session, to, model, profile, parse_params(param)), output)
        else:
            _write_record(session, to, output)


def _expect_target(to: str, request_options: object) -> None:
    if expect_name(to, TARGETS) not in FORMATS and request_options:
        raise InvalidInput(f"--model, --profile and --param shape a request, and {to} is not one")


def _title(file: str, source: Source) -> str | None:
    """OpenCode's files have a title of their own."""
    return None if file == files.STANDARD or source.format == OPENCODE else os.path.basename(file)


def _write_request(request: Request, output: str | None) -> None:
    files.write(terminal.as_json(request), output)
    for repair in request.repairs:
        terminal.remark(str(repair), "yellow")


def _write_record(session: Session, to: str, output: str | None) -> None:
    if to == MARKDOWN:
        from turnkeep._viewer import render_markdown

        files.write(terminal.harmless(render_markdown(session)), output)
    else:
        from turnkeep._operations.export import export_opencode

        files.write(terminal.as_json(export_opencode(session)), output)
