"""The little Markdown that the pages need. A code host and the site render all of it alike."""

import re
import textwrap
from collections.abc import Iterable, Sequence

_WIDTH = 110
# Neither a code span nor a link is broken across lines.
_UNBROKEN = re.compile(r"\[[^\]]*\]\([^)]*\)|`[^`]*`")


def anchor(heading: str) -> str:
    return re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-")


def fill(text: str, first: str = "", rest: str = "") -> str:
    guarded = _UNBROKEN.sub(lambda found: found[0].replace(" ", "\0"), " ".join(text.split()))
    wrapper = textwrap.TextWrapper(_WIDTH, first, rest, break_long_words=False, break_on_hyphens=False)
    return wrapper.fill(guarded).replace("\0", " ")


def prose(text: str) -> str:
    """Wraps each paragraph anew, and each item of a list."""
    return "\n\n".join(
        bullets(re.split(r"^- ", one, flags=re.MULTILINE)[1:]) if one.startswith("- ") else fill(one)
        for one in text.split("\n\n")
    )


def bullets(items: Iterable[str]) -> str:
    """An item's later paragraphs are indented by four spaces, as the site needs."""
    written = []
    for item in items:
        first, _, more = item.strip().partition("\n\n")
        written.append(
            fill(first, "- ", "  ") + (f"\n\n{textwrap.indent(prose(more), '    ')}\n" * bool(more))
        )
    return "\n".join(written).rstrip()


def table(heading: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    return "\n".join(f"| {' | '.join(row)} |" for row in [heading, ["---"] * len(heading), *rows])


def fenced(language: str, code: str) -> str:
    return f"```{language}\n{code}\n```"


def first_sentence(text: str) -> str:
    return re.split(r"(?<=\.) (?=[A-Z`])", " ".join(text.partition("\n\n")[0].split()))[0]
