"""Markdown as HTML, in which nothing of the source can act."""

import re
from collections.abc import Sequence
from html import escape
from typing import Any

from markdown_it import MarkdownIt
from markdown_it.renderer import RendererHTML
from markdown_it.token import Token
from markdown_it.utils import EnvType, OptionsDict

from turnkeep._viewer.display import harmless, is_web_address
from turnkeep._viewer.files import image_url
from turnkeep._viewer.highlight import code_html

# The parser is slow on some odd inputs, so longer text is shown plain.
LONGEST_PROSE = 100_000
MOST_NESTING = 40

_BARE_ADDRESS = re.compile(r"""(https?://[^\s<>"'`()\[\]]*[^\s<>"'`()\[\].,;:!?])""")
_LINK = '<a href="{}" rel="noopener noreferrer nofollow" target="_blank">'


def prose_html(text: str) -> str:
    text = harmless(text)
    if len(text) > LONGEST_PROSE:
        return code_html(text)
    env: dict[str, Any] = {"lines": text.split("\n")}
    tokens = _PARSER.parse(text, env)
    if loses_text(tokens, env["lines"]):
        return code_html(text)
    for token in tokens:
        if token.type in ("heading_open", "heading_close"):
            # The page's own headings take the first two levels.
            token.tag = f"h{min(int(token.tag[1]) + 2, 6)}"
        elif alignment := token.attrs.pop("style", None):
            # The page's policy allows no style attribute.
            token.attrs["class"] = str(alignment).removeprefix("text-align:")
    return str(_PARSER.renderer.render(tokens, _PARSER.options, env))


def loses_text(tokens: Sequence[Token], lines: list[str]) -> bool:
    """Markdown drops in silence what is nested too deep, and a row's cells beyond the table's width."""
    width = 0
    for token in tokens:
        if token.level >= MOST_NESTING - 1:
            return True
        if token.type in ("table_open", "th_open"):
            width = width + 1 if token.type == "th_open" else 0
        elif token.type == "tr_open" and token.map and width:
            row = lines[token.map[0]].replace("\\|", "").lstrip("> \t").strip("| \t")
            if row.count("|") >= width:
                return True
    return False


class _Renderer(RendererHTML):
    """`env["link"]` holds the address of any open link, and `env["closers"]` what ends each emphasis."""

    def fence(self, tokens: Sequence[Token], idx: int, options: OptionsDict, env: EnvType) -> str:
        return code_html(tokens[idx].content.removesuffix("\n"), next(iter(tokens[idx].info.split()), ""))

    code_block = fence

    def text(self, tokens: Sequence[Token], idx: int, options: OptionsDict, env: EnvType) -> str:
        return escape(tokens[idx].content, False) if "link" in env else _linked(tokens[idx].content)

    def em_open(self, tokens: Sequence[Token], idx: int, options: OptionsDict, env: EnvType) -> str:
        """`__init__` and `2*3*4` are far more likely code than emphasis."""
        token, before = tokens[idx], tokens[idx - 1].content[-1:] if idx else ""
        is_literal = token.markup == "__" or (token.markup == "*" and before.isascii() and before.isalnum())
        env.setdefault("closers", []).append(token.markup if is_literal else f"</{token.tag}>")
        return token.markup if is_literal else f"<{token.tag}>"

    def em_close(self, tokens: Sequence[Token], idx: int, options: OptionsDict, env: EnvType) -> str:
        return str(env["closers"].pop())

    strong_open, strong_close = em_open, em_close

    def link_open(self, tokens: Sequence[Token], idx: int, options: OptionsDict, env: EnvType) -> str:
        url = env["link"] = str(tokens[idx].attrs["href"])
        return _LINK.format(escape(url)) if is_web_address(url) else ""

    def link_close(self, tokens: Sequence[Token], idx: int, options: OptionsDict, env: EnvType) -> str:
        url = env.pop("link", "")
        if is_web_address(url):
            return "</a>"
        return "" if url in ("", tokens[idx - 1].content) else f' <span class="aside">({escape(url)})</span>'

    def image(self, tokens: Sequence[Token], idx: int, options: OptionsDict, env: EnvType) -> str:
        url, name = str(tokens[idx].attrs["src"]), escape(tokens[idx].content)
        if inline := image_url(url):
            return f'<img src="{inline}" alt="{name or "Image"}" loading="lazy">'
        address = escape(url) if "link" in env or not is_web_address(url) else _anchor(url)
        return f'<span class="aside">[Image, not loaded: {name} {address}]</span>'

    def definition(self, tokens: Sequence[Token], idx: int, options: OptionsDict, env: EnvType) -> str:
        """`[label]: target` is often a footnote or a log line, and would otherwise vanish."""
        start, end = tokens[idx].map or (0, 0)
        return f'<p class="aside">{_linked(" ".join(env["lines"][start:end]))}</p>'

    def table_open(self, tokens: Sequence[Token], idx: int, options: OptionsDict, env: EnvType) -> str:
        return '<div class="wide" tabindex="0"><table>'

    def table_close(self, tokens: Sequence[Token], idx: int, options: OptionsDict, env: EnvType) -> str:
        return "</table></div>"


def _anchor(url: str) -> str:
    return f"{_LINK.format(escape(url))}{escape(url)}</a>"


def _linked(text: str) -> str:
    pieces = _BARE_ADDRESS.split(text)
    return "".join(_anchor(piece) if at % 2 else escape(piece, False) for at, piece in enumerate(pieces))


class Parser(MarkdownIt):
    """It takes any address for a link, so that we are the ones to judge each."""

    def __init__(self, *, html: bool) -> None:
        options = {"html": html, "breaks": True, "maxNesting": MOST_NESTING, "inline_definitions": True}
        super().__init__("js-default", options, renderer_cls=_Renderer)

    def validateLink(self, url: str) -> bool:
        return True


_PARSER = Parser(html=False)
