"""view: a session or a history file as a page in the browser."""

import contextlib
import os
from pathlib import Path
from typing import Annotated

import turnkeep
from turnkeep import InvalidInput, NotFound, Session
from turnkeep._api.conversation import from_source
from turnkeep._cli import files, session_lookup, terminal
from turnkeep._cli.import_files import Importer, title_for
from turnkeep._cli.options import (
    ModelOption,
    OutputOption,
    ProfileOption,
    StoreOption,
    format_option,
    session_argument,
)
from turnkeep._ingest.history import Source
from turnkeep._operations.convert import model_for
from turnkeep._operations.next_request import Addressee
from turnkeep._providers.registry import PROVIDERS


def view(
    name: Annotated[str, session_argument("A session, a history file, or - for stdin.")],
    output: OutputOption = None,
    target: Annotated[
        str | None,
        format_option("--for", "The next request's format. By default it is that of the last reply."),
    ] = None,
    model: ModelOption = None,
    profile: ProfileOption = None,
    store: StoreOption = None,
) -> None:
    """Open a session or a history file in the browser.

    The page marks what the model sees of each message, and names the cause of each cache miss. It shows the
    repairs of the next request, which is for the last reply's model unless you name another. The page is one
    self-contained HTML file. With --output it is only written.

    Examples:
      turnkeep view last
      turnkeep view last --model gemini-3-pro
      turnkeep view request.json -o request.html
    """
    from turnkeep._viewer import render_html

    to = Addressee(target, model, profile)
    if files.is_file(name):
        files.expect_apart(name, output)
        source = files.load(name)
        if session := _as_imported(name, source):
            page = render_html(session, to=to)
        else:
            title = None if name == files.STANDARD else os.path.basename(name)
            page = render_html(from_source(source), title, _as_in_the_file(to, source))
    else:
        with session_lookup.existing(store) as opened:
            try:
                session = session_lookup.find(opened, name)
            except NotFound:
                raise NotFound(f"{name!r} is neither a file nor a session in this store") from None
            page = render_html(session, to=to)
    if output is None:
        _open_in_browser(page)
    else:
        files.write(page, output)


def _as_imported(name: str, source: Source) -> Session | None:
    """A program's session is shown as its import would be, with its branches and its subagents."""
    if source.tree or source.session:
        # A file that cannot be imported, such as one that uses an id twice, can still be viewed.
        with contextlib.suppress(InvalidInput):
            return Importer(turnkeep.open("memory:")).add(source, title=title_for(name, source))[0]
    return None


def _as_in_the_file(to: Addressee, source: Source) -> Addressee:
    """A request body's own format and model are the defaults for the next request."""
    if source.format.name not in PROVIDERS or (to.model and not to.format):
        return to
    format = to.format or source.format.name
    return Addressee(format, model_for(source, format, to.model), to.profile)


def _open_in_browser(page: str) -> None:
    import tempfile
    import webbrowser

    # The browser reads it after we have gone, so it has to stay.
    handle, path = tempfile.mkstemp(".html", "turnkeep-")
    os.close(handle)
    files.write(page, path)
    terminal.say(path)
    if not webbrowser.open(Path(path).as_uri()):
        terminal.remark("No browser could be started; open that file yourself.")
