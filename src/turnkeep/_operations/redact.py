"""Erasing a secret from every branch of a session, from its store's leftovers, and from what is under way."""

import time
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from turnkeep._engine.change import Change
from turnkeep._engine.engine import Engine
from turnkeep._engine.progress import FLUSH_SECONDS
from turnkeep._engine.tree import Tree
from turnkeep._model.arguments import expect_text
from turnkeep._model.messages import Message, as_cut
from turnkeep._model.parts import ReasoningPart, TextPart
from turnkeep._model.redaction import Redactor, expect_secret, taken_out
from turnkeep._model.setup import Setup
from turnkeep._model.view import model_view
from turnkeep._render.sent import Sent


def redact(engine: Engine, secret: str) -> int:
    """The store's `erase` must follow."""
    expect_secret(expect_text(secret, "secret"))
    if engine.read(lambda tree: any(tree.peek(one).status == "streaming" for one in tree.streaming)):
        # The caller may have seen the secret in a stream whose recorder is yet to store it.
        time.sleep(2 * FLUSH_SECONDS)
    count, leftovers = engine.write(lambda change: _redact(change, Redactor(secret))), Redactor(secret)
    engine.scrub(leftovers.data)
    return count + leftovers.count


def _redact(change: Change, redactor: Redactor) -> int:
    for number, message in change.tree.whole_record().items():
        cleaned = redactor.value(message)
        if number in change.tree.streaming and (cleaned is not message or _may_go_on(message, redactor)):
            cleaned = as_cut(cleaned)
        change.update(number, cleaned)
    change.header = redactor.value(change.header)
    if change:
        change.header = replace(change.header, redactions=change.tree.header.redactions + 1)
        # The index has hashes of ids, and an id may have been the secret.
        change.reindex()
    return redactor.count


def _may_go_on(reply: Message, redactor: Redactor) -> bool:
    texts = (part.text for part in reply.parts[-1:] if isinstance(part, TextPart | ReasoningPart))
    return any(map(redactor.begins_at_the_end_of, texts))


class Shown(NamedTuple):
    """What a model was shown, and how many redactions the session had had. `view` is None if unknown."""

    redactions: int
    view: Sequence[Message] | None
    setup: Setup


def shown_in(sent: Sent | None, tree: Tree) -> Shown | None:
    if sent is None or sent.source is None or sent.source[0] != tree.id:
        return None
    return Shown(sent.source[1], sent.view, sent.target.setup)


def brings_back(reply: Message, shown: Shown | None, tree: Tree) -> bool:
    """Whether a reply repeats something that has been redacted since the model was shown it."""
    if shown is None or shown.redactions == tree.header.redactions:
        return False
    if shown.view is None:
        return True
    before, after = ((setup.system, setup.tools) for setup in (shown.setup, tree.header.setup))
    if not (secrets := set(taken_out(before, after))) and before != after:
        # They have been replaced, so nothing tells what was taken out of them.
        return True
    secrets.update(_taken_out_of(shown.view, tree))
    return any(Redactor(secret).value(reply) is not reply for secret in secrets)


def _taken_out_of(view: Sequence[Message], tree: Tree) -> Iterator[str]:
    # The turns that open a compacted view are in no record.
    opening = model_view(tree.history)[:3]
    for before in view:
        stored = map(tree.message, tree.numbers_of(before.id))
        for after in (*stored, *(one for one in opening if one.id == before.id)):
            yield from taken_out(before.parts, after.parts)
