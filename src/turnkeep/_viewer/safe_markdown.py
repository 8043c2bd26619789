"""Text from a conversation, as Markdown that cannot act, fetch, or reach beyond its own message."""

import re
from itertools import groupby

from turnkeep._viewer.display import harmless, is_web_address
from turnkeep._viewer.markup import LONGEST_PROSE, Parser, loses_text

_PAGE_VIEW, _LAX_VIEW = Parser(html=False), Parser(html=True)
_SPECIAL = re.compile(r"[\\`*\[\]<|~#]|&(?=#?\w+;)|(?<![^\W_])_|_(?![^\W_])")
_LANGUAGE = re.compile(r"[\w+#-]{1,30}")
_PATH = re.compile(r"(?!//)[\w./#%~+-]*(:\d+)?")
# The first group is what to pass over: an escape, a code span, or a web address in angle brackets.
_ACTIVE = re.compile(
    r"(\\.|(?<!`)(`+)(?!`)[^\n]+?(?<!`)\2(?!`)|<https?://[^\s<>]+>)"
    r"|<(?=[A-Za-z/!?])|!\[|(?<=\])\((?!https?://|mailto:|[\w./#%~+-]*(?::\d+)?\))|(?<=\]):"
)
_END = "end"


def plain(text: str) -> str:
    """One line, with no markup."""
    return _SPECIAL.sub(r"\\\g<0>", " ".join(harmless(text).split()))


def span(text: str) -> str:
    text = harmless(text).replace("\n", " ")
    ticks = _longer_run(text, 1)
    pad = " " if "`" in text or text.startswith(" ") else ""
    return f"{ticks}{pad}{text}{pad}{ticks}" if text else ""


def fenced(text: str, language: str = "") -> str:
    text = harmless(text).removesuffix("\n")
    ticks = _longer_run(text, 3)
    return f"{ticks}{language if _LANGUAGE.fullmatch(language) else ''}\n{text}\n{ticks}"


def _longer_run(text: str, least: int) -> str:
    return "`" * max([least, *(len(run) + 1 for run in re.findall("`+", text))])


def as_typed(text: str) -> str:
    """As it is if Markdown would show it so, and otherwise in a fence."""
    text = harmless(text).strip("\n")
    if len(text) <= LONGEST_PROSE:
        tokens = _LAX_VIEW.parse(text)
        inline = [child for token in tokens for child in token.children or ()]
        shown = "".join(child.content for child in inline if child.type == "text")
        if shown == text.replace("\n", "") and all(
            not one.type.startswith(("html", "def")) for one in tokens
        ):
            return text
    return fenced(text)


def prose(text: str) -> str:
    """The text with the fewest changes that make it inert. Where those fall short, it goes in a fence."""
    text = harmless(text).strip("\n")
    if len(text) <= LONGEST_PROSE and _is_inert(tamed := _tamed(text)):
        return tamed
    return fenced(text)


def _tamed(text: str) -> str:
    lines, tokens = text.split("\n"), _PAGE_VIEW.parse(text)
    code: set[int] = set()
    closing = ""
    for at, token in enumerate(tokens):
        start, end = token.map or (0, 0)
        if token.type in ("fence", "code_block"):
            code.update(range(start, end))
            inner_lines = len(token.content.removesuffix("\n").split("\n")) if token.content else 0
            if token.type == "fence" and not token.level and end - start - inner_lines < 2:
                closing = f"\n{token.markup}"
        elif token.type == "heading_open" and not token.level:
            # The export's own headings take the first three levels.
            words = tokens[at + 1].content.replace("\n", " ")
            lines[start:end] = [f"{'#' * min(int(token.tag[1]) + 3, 6)} {words}", *[""] * (end - start - 1)]
    pieces = []
    for is_code, run in groupby(enumerate(lines), lambda line: line[0] in code):
        piece = "\n".join(line for _, line in run)
        pieces.append(piece if is_code else _ACTIVE.sub(_defused, piece))
    return "\n".join(pieces) + closing


def _defused(match: re.Match[str]) -> str:
    return match[1] or ("[image: " if match[0] == "![" else f"\\{match[0]}")


def _is_inert(text: str) -> bool:
    """Judged by a parser that allows everything, with a paragraph after it that must stay one."""
    text = f"{text}\n\n{_END}"
    tokens = _LAX_VIEW.parse(text)
    if [token.type for token in tokens[-3:]] != ["paragraph_open", "inline", "paragraph_close"]:
        return False
    for token in (*tokens, *(child for block in tokens for child in block.children or ())):
        if token.type in ("html_block", "html_inline", "image", "definition"):
            return False
        url = str(token.attrs.get("href", ""))
        if not is_web_address(url) and (not _PATH.fullmatch(url) or url.lower().startswith("javascript:")):
            return False
    return not loses_text(tokens, text.split("\n"))
