"""The manual's pages, and the fenced blocks in them."""

import re
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).parents[2]
DOCS = ROOT / "docs"
PAGES = [
    ROOT / "README.md",
    ROOT / "examples" / "web" / "README.md",
    *(page for page in sorted(DOCS.rglob("*.md")) if page.parent != DOCS / "reference"),
]

_FENCED = re.compile(r"^```(\w*)\n(.*?)^```$", re.DOTALL | re.MULTILINE)


class Block(NamedTuple):
    language: str
    text: str
    line: int
    # The name in a paragraph such as "Save this as `agent.py`:", if one stands just before the block.
    file: str | None


def name_of(page):
    return page.relative_to(ROOT).as_posix()


def blocks_in(page):
    text = page.read_text(encoding="utf-8")
    blocks = []
    for found in _FENCED.finditer(text):
        before = text[: found.start()]
        saved = re.search(r"\b[Ss]ave\s[^.:]*\bas\s`([\w.]+)`:\n\n\Z", before)
        blocks.append(Block(found[1], found[2], before.count("\n") + 1, saved and saved[1]))
    return blocks


def prose_in(page):
    return _FENCED.sub("", page.read_text(encoding="utf-8"))


def code_in(page):
    return [block.text for block in blocks_in(page) if block.language == "python"]
