"""The pages and documents that a reply cites. Providers' citations differ in little but their keys."""

from collections.abc import Iterator, Mapping
from typing import Any

from turnkeep._model.messages import Message
from turnkeep._model.origin import Source
from turnkeep._model.parts import TextPart

_LISTS = ("search_results", "annotations", "citations")
_TITLES = ("title", "document_title", "filename", "file_name")


def sources_of(message: Message) -> list[Source]:
    """A reply's sources, each once, in the order that they are cited."""
    texts = [part.wire.keys for part in message.parts if type(part) is TextPart and part.wire]
    origin, found = message.info.origin, dict[str, Source]()
    cited = [_source(one) for keys in (*texts, origin.spelling.keys) for one in _citations(keys)]
    for source in (*cited, *origin.response.sources):
        found.setdefault(source.url or source.title, source)
    return [source for name, source in found.items() if name]


def _citations(keys: Mapping[str, Any]) -> Iterator[object]:
    for key in _LISTS:
        if isinstance(listed := keys.get(key), list):
            yield from listed


def _source(citation: object) -> Source:
    if not isinstance(citation, dict):
        return Source(citation if isinstance(citation, str) else "", "")
    fields = citation | _within(citation, "url_citation") | _within(_within(citation, "location"), "web")
    titles = (title for key in _TITLES if isinstance(title := fields.get(key), str) and title)
    return Source(url if isinstance(url := fields.get("url"), str) else "", next(titles, ""))


def _within(holder: dict[str, Any], key: str) -> dict[str, Any]:
    return found if isinstance(found := holder.get(key), dict) else {}
