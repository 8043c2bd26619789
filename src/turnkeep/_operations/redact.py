"""Erasing a secret from every branch of a session, and from what its store has left over."""

from turnkeep._engine.change import Change
from turnkeep._engine.engine import Engine
from turnkeep._errors import InvalidInput
from turnkeep._model.redaction import Redactor
from turnkeep._model.values import expect_text


def redact(engine: Engine, secret: str) -> int:
    if len(expect_text(secret, "secret").strip()) < 3:
        raise InvalidInput("a secret must have at least 3 characters, or redacting would wreck the text")
    count, leftovers = engine.write(lambda change: _redact(change, Redactor(secret))), Redactor(secret)
    engine.scrub(leftovers.data)
    return count + leftovers.count


def _redact(change: Change, redactor: Redactor) -> int:
    for number, message in change.tree.whole_record().items():
        change.update(number, redactor.value(message))
    change.header = redactor.value(change.header)
    return redactor.count
