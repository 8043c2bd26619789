"""Each message as it is stored, packed for the page's raw view.

So that a page holds no long text twice, the pack points at the text that the page already shows.
"""

import base64
import gzip
import re
from collections.abc import Iterable, Iterator

from turnkeep._model.values import dumps, to_text
from turnkeep._viewer.asides import Aside
from turnkeep._viewer.blocks import Code, CutOutput, Typed, all_in
from turnkeep._viewer.display import file_size, harmless
from turnkeep._viewer.entries import Entry

_SHORTEST_SHARED = 40
_FILE_DATA = re.compile(r'("data:[^",]{0,200};base64,)([A-Za-z0-9+/=_-]{1000,})')


def packed(items: Iterable[Entry | Aside]) -> str:
    """For each entry, its stored JSON and the JSON of its text. raw.js unpacks it."""
    pack = []
    for entry in (item for item in items if isinstance(item, Entry)):
        shown = list(_shown(entry))
        stored = _FILE_DATA.sub(_without_data, entry.stored.decode())
        text = "\n\n".join(filter(None, (message.text for message in entry.messages)))
        pack.append([_pieces(stored, shown), _pieces(to_text(text), shown)])
    return base64.b64encode(gzip.compress(dumps(pack), 6, mtime=0)).decode()


def _without_data(found: re.Match[str]) -> str:
    return f"{found[1]}[{file_size(len(found[2]) * 3 // 4)} of data left out]"


def _shown(entry: Entry) -> Iterator[str]:
    """The text of each of its elements that the script can read back, in the page's order."""
    for block in all_in(entry.blocks):
        if isinstance(block, Code | Typed):
            yield harmless(block.text)
        elif isinstance(block, CutOutput):
            yield "".join(map(harmless, (block.head, block.middle, block.tail)))


def _pieces(json: str, shown: list[str]) -> list[str | int]:
    """JSON text, in which `n` stands for the nth shown text as a string, and `~n` for that text itself."""
    pieces: list[str | int] = [json]
    for index, text in enumerate(shown):
        if len(text) >= _SHORTEST_SHARED:
            pieces = list(_pointing(_pointing(pieces, to_text(text), index), text, ~index))
    return pieces


def _pointing(pieces: Iterable[str | int], spelling: str, reference: int) -> Iterator[str | int]:
    for piece in pieces:
        first, *others = piece.split(spelling) if isinstance(piece, str) else [piece]
        yield first
        for other in others:
            yield from (reference, other)
