"""The transcript as one web page that needs nothing beside it."""

import base64
import functools
import hashlib
from html import escape
from importlib import resources

import jinja2

from turnkeep._api.conversation import Conversation
from turnkeep._api.session import Session
from turnkeep._operations.next_request import Addressee
from turnkeep._viewer.blocks import Code, all_in
from turnkeep._viewer.chart import chart_of
from turnkeep._viewer.display import harmless
from turnkeep._viewer.entries import Entry
from turnkeep._viewer.highlight import code_html
from turnkeep._viewer.markup import prose_html
from turnkeep._viewer.raw import packed
from turnkeep._viewer.transcript import Transcript, transcript_of

# Colours double the size of code, so a session whose tools were given more of it than this goes without.
_MOST_COLOURED = 300_000
_STYLES = ("base", "head", "messages", "prose", "screens")
# These share one scope, in this order, once the page has been read. The theme cannot wait for that.
_SCRIPTS = ("place", "json", "matching", "find", "raw", "images", "controls", "chart")


def render_html(source: Session | Conversation, title: str | None = None, to: Addressee | None = None) -> str:
    """A page on which all that the conversation holds stays text, and that makes no request."""
    transcript = transcript_of(source, title, to)
    chart, coloured = chart_of(transcript.rounds), _size_of_code(transcript) <= _MOST_COLOURED
    return harmless(_template().render(transcript=transcript, chart=chart, coloured=coloured))


def _size_of_code(transcript: Transcript) -> int:
    entries = (
        one for item in transcript.items for one in ([item] if isinstance(item, Entry) else item.entries)
    )
    code = (block for entry in entries for block in all_in(entry.blocks) if isinstance(block, Code))
    return sum(len(block.text) for block in code if block.language not in ("", "diff", Code.JSON))


@functools.cache
def _template() -> jinja2.Template:
    style = "".join(_asset(f"{name}.css") for name in _STYLES)
    later = "".join(_asset(f"{name}.js") for name in _SCRIPTS)
    script = (
        f'"use strict";\n{_asset("theme.js")}addEventListener("DOMContentLoaded", () => {{\n{later}}});\n'
    )
    # Should escaping ever fail, the browser still runs only this script and this style, and loads nothing.
    policy = (
        f"default-src 'none'; img-src data:; style-src {_digest(style)}; script-src {_digest(script)}; "
        "base-uri 'none'; form-action 'none'; require-trusted-types-for 'script'"
    )
    environment = jinja2.Environment(
        loader=jinja2.FunctionLoader(_asset),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(
        prose_html=prose_html, code_html=code_html, text_html=_text_html, packed=packed
    )
    return environment.get_template("page.html", globals={"style": style, "script": script, "policy": policy})


def _text_html(text: str) -> str:
    """Outside an attribute, quotes can stay as they are, and JSON is full of them."""
    return escape(harmless(text), False)


def _asset(name: str) -> str:
    return resources.files("turnkeep._viewer").joinpath("assets", name).read_text(encoding="utf-8")


def _digest(text: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()}'"
