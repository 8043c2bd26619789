"""Finding messages by their words, in all of a store's sessions."""

from dataclasses import dataclass

from turnkeep._engine.catalogue import Catalogue
from turnkeep._errors import InvalidInput
from turnkeep._model.arguments import expect_text
from turnkeep._model.messages import Role
from turnkeep._model.search_words import searchable_text, snippet, words_in
from turnkeep._operations.list_sessions import expect_limit

_MAX_QUERY_WORDS = 200


@dataclass(frozen=True, slots=True)
class SearchHit:
    """A message that `Store.search` found."""

    session_id: str
    """The id of the session that holds the message."""
    message_id: str
    """The message's id."""
    role: Role
    """Who wrote the message. A tool's output is part of the assistant's message."""
    snippet: str
    """One line of its text, around the first word that matched."""
    current: bool
    """Whether the message is on the session's current branch."""


def search(catalogue: Catalogue, query: str, owner: str | None, limit: int) -> list[SearchHit]:
    words = words_in(expect_text(query, "query"))
    if len(words) > _MAX_QUERY_WORDS:
        raise InvalidInput(f"a query can have at most {_MAX_QUERY_WORDS} different words")
    owner, limit = catalogue.owner(owner), expect_limit(limit)
    return [
        SearchHit(session_id, message.id, message.role, snippet(searchable_text(message), words), current)
        for session_id, message, current in (catalogue.find(words, owner, limit) if words else ())
    ]
