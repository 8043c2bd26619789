"""Code as HTML. Only tokens that have a colour are marked, which keeps a page near the size of its text."""

import functools
from html import escape
from itertools import groupby

from pygments.lexer import Lexer
from pygments.lexers import get_lexer_by_name
from pygments.token import Token
from pygments.util import ClassNotFound

from turnkeep._viewer.display import harmless

# Lexers are slow on some odd inputs, so longer text is shown plain.
_LONGEST = 20_000
_ALIASES = {"yml": "yaml", "jsonl": "json", "jsonc": "json", "h": "c", "mjs": "js", "patch": "diff"}
_NAME = Token.Name
# Each class of the style sheet, and its kinds of token. The first that fits is taken.
_COLOURS = {
    "k": (Token.Keyword, Token.Operator.Word),
    "s": (Token.String,),
    "m": (Token.Number, _NAME.Constant, _NAME.Decorator, _NAME.Variable, Token.Comment.Preproc),
    "n": (_NAME.Function, _NAME.Class, _NAME.Builtin, _NAME.Exception, _NAME.Tag, _NAME.Attribute),
    "c": (Token.Comment, Token.Generic.Prompt, Token.Generic.Heading, Token.Generic.Subheading),
    "in": (Token.Generic.Inserted,),
    "out": (Token.Generic.Deleted,),
}


def code_html(text: str, language: str = "") -> str:
    """The element's text is exactly the harmless text. A browser drops the line break after the tag."""
    text = harmless(text)
    lexer = _lexer(language.lower()) if language and len(text) <= _LONGEST else None
    tokens = list(lexer.get_tokens(text)) if lexer else []
    # Some lexers drop or reorder what they cannot read.
    if not tokens or "".join(piece for _, piece in tokens) != text:
        return f"<pre>\n{escape(text, False)}</pre>"
    pieces = []
    for colour, run in groupby(tokens, lambda token: _colour(token[0])):
        shown = escape("".join(piece for _, piece in run), False)
        pieces.append(f"<i class={colour}>{shown}</i>" if colour else shown)
    return "<pre class=code>\n" + "".join(pieces) + "</pre>"


@functools.cache
def _colour(kind: tuple[str, ...]) -> str:
    return next(
        (name for name, kinds in _COLOURS.items() if any(kind[: len(one)] == one for one in kinds)), ""
    )


@functools.lru_cache(maxsize=256)
def _lexer(language: str) -> Lexer | None:
    try:
        return get_lexer_by_name(_ALIASES.get(language, language), stripnl=False, ensurenl=False)
    except ClassNotFound:
        return None
