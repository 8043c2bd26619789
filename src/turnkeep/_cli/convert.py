"""Histories into and out of files: convert, import and export."""

import os
from typing import Annotated

import typer

import turnkeep
from turnkeep import InvalidInput, Request, Session, Store
from turnkeep._api.session import engine_of, render, session_on
from turnkeep._api.store import catalogue_of
from turnkeep._cli import files, session_lookup, terminal
from turnkeep._cli.options import (
    MARKDOWN,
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
    targets,
)
from turnkeep._ingest.history import Source
from turnkeep._model.values import expect_name
from turnkeep._operations import convert as conversion
from turnkeep._operations import export as exporting
from turnkeep._operations import import_history as importing
from turnkeep._providers.registry import PROVIDERS
from turnkeep._render.renderer import Options
from turnkeep._transcripts.registry import TRANSCRIPTS
from turnkeep._transcripts.transcript import Transcript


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
    if to not in PROVIDERS:
        with turnkeep.open("memory:") as scratch:
            _write_record(_import(scratch, source, title=_title(file, source))[0], to, output)
        return
    params = parse_params(param)
    _write_request(conversion.convert(source, to, model, profile, params)[0], output)
    if to != source.format.name and (
        left := [key for key in conversion.own_params(source) if key not in params]
    ):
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
        session, created = _import(opened, source, new_id, title, owner)
        messages = terminal.counted(len(session), "message")
        again = f"This history was imported before; its session has {messages}."
        terminal.remark(
            f"Imported {messages} from the {source.format.name} format." if created else again, "dim"
        )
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
    with session_lookup.opened(store, name) as session:
        if to in PROVIDERS:
            _write_request(render(session, Options(to, model, profile), parse_params(param)), output)
        else:
            _write_record(session, to, output)


def _expect_target(to: str, request_options: object) -> None:
    if expect_name(to, targets()) not in PROVIDERS and request_options:
        raise InvalidInput(f"--model, --profile and --param shape a request, and {to} is not one")


def _title(file: str, source: Source) -> str | None:
    titled = isinstance(source.format, Transcript) and source.format.has_titles
    return None if file == files.STANDARD or titled else os.path.basename(file)


def _import(
    store: Store,
    source: Source,
    new_id: str | None = None,
    title: str | None = None,
    owner: str | None = None,
) -> tuple[Session, bool]:
    engine, created = importing.import_history(catalogue := catalogue_of(store), source, new_id, title, owner)
    return session_on(catalogue, engine), created


def _write_request(request: Request, output: str | None) -> None:
    files.write(terminal.as_json(request), output)
    for repair in request.repairs:
        terminal.remark(str(repair), "yellow")


def _write_record(session: Session, to: str, output: str | None) -> None:
    if to == MARKDOWN:
        from turnkeep._viewer import render_markdown

        files.write(terminal.harmless(render_markdown(session)), output)
    else:
        files.write(terminal.as_json(exporting.export(engine_of(session), TRANSCRIPTS[to])), output)
