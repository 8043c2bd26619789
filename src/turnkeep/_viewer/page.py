"""The transcript as one web page that needs nothing beside it."""

import base64
import functools
import hashlib
from importlib import resources

import jinja2

from turnkeep._api.conversation import Conversation
from turnkeep._api.session import Session
from turnkeep._viewer.chart import chart_of
from turnkeep._viewer.display import harmless
from turnkeep._viewer.markup import code_html, prose_html
from turnkeep._viewer.transcript import transcript_of


def render_html(source: Session | Conversation, title: str | None = None) -> str:
    """A page on which all that the conversation holds stays text, and that makes no request."""
    transcript = transcript_of(source, title)
    return harmless(_template().render(transcript=transcript, chart=chart_of(transcript.rounds)))


@functools.cache
def _template() -> jinja2.Template:
    style, script = _asset("page.css"), _asset("page.js")
    # Should escaping ever fail, the browser still runs only this script and this style, and loads nothing.
    policy = (
        f"default-src 'none'; img-src data:; style-src {_digest(style)}; script-src {_digest(script)}; "
        "base-uri 'none'; form-action 'none'; require-trusted-types-for 'script'"
    )
    environment = jinja2.Environment(
        autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    environment.filters.update(prose_html=prose_html, code_html=code_html)
    return environment.from_string(_asset("page.html"), {"style": style, "script": script, "policy": policy})


def _asset(name: str) -> str:
    return resources.files("turnkeep._viewer").joinpath(name).read_text(encoding="utf-8")


def _digest(text: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()}'"
