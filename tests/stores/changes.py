"""Seeded changes to a session, for the harnesses that kill a writer or cut its power."""

import random
import re

from tests.support import PNG, call
from turnkeep._engine.amendments import MANY_PARTS, is_amendment
from turnkeep._model.attachments import LARGE

_is_word = re.compile("w[0-9a-f]{12}").fullmatch
WEIGHTS = {
    "user": 4,
    "attachment": 3,
    "reply": 3,
    "response": 3,
    "calls": 0.7,
    "note": 2,
    "undo": 4,
    "replace": 2,
    "long": 1,
    "redo": 2,
    "clear": 0.5,
    "title": 1,
    "redact": 0.5,
}


def large_file(seed):
    """An image that is stored outside its message."""
    return PNG + random.Random(seed).randbytes(LARGE)


def response(text):
    """A reply that has cost something."""
    usage = {"input_tokens": 10, "output_tokens": len(text)}
    content = [{"type": "text", "text": text}]
    return {"type": "message", "role": "assistant", "model": "m", "content": content, "usage": usage}


def turns(word, count):
    return [{"role": ("user", "assistant")[n % 2], "content": f"{word} {n}"} for n in range(count)]


def choose(session, chance, kind=None):
    """The next change, as JSON: its kind, a word that no other has or what it applies to, and a size."""
    word, size = f"w{chance.getrandbits(48):012x}", chance.choice([1, 1, 1, 2, 20, 300, 5000])
    calls = session.pending_tool_calls
    if calls and (kind == "result" or (kind is None and chance.random() < (0.6 if len(calls) < 3 else 0.85))):
        due = chance.choice(calls)
        return "start" if kind is None and due.status == "pending" and size > 1 else "result", due.id, size
    if kind is None:
        (kind,) = chance.choices(list(WEIGHTS), list(WEIGHTS.values()))
    if kind == "redact":
        # It is in the ids of a reply's calls too, and so changes the index.
        said = [(one.text[1:13], bool(one.tool_calls)) for one in session.messages if _is_word(one.text[:13])]
        word = max(said, key=lambda one: one[1] + 1.2 * chance.random(), default=[word])[0]
    if kind == "note":
        return ("note", chance.choice(session.messages).id, size) if len(session) else ("user", word, size)
    return kind, word, size


def apply(session, kind, word, size):
    text = f"{word} " * size
    match kind:
        case "user":
            # An id of the caller's goes into the index once its message has settled.
            session.add_user_message(text, message_id=word[::-1])
        case "attachment":
            # Some are sent more than once.
            session.add_user_message([word, large_file(word if size > 1 else 0)])
        case "reply" | "calls":
            count = size % 3 if kind == "reply" else MANY_PARTS
            session.add_assistant_message(text, [call(f"call_{word[1:]}_{n}") for n in range(count)])
        case "response":
            session.add_response(response(text))
        case "start":
            session.start_tool(word)
        case "result":
            session.add_tool_result(word, None, large_file(word) if size == 20 else "in stock " * size)
        case "note":
            session.annotate(word, {"rating": size})
        case "undo":
            session.undo_last()
        case "replace" | "long":
            session.replace(
                [{"role": "system", "content": word}, *turns(word, 5 if kind == "replace" else 33)]
            )
        case "redo":
            session.redo()
        case "clear":
            session.clear()
        case "title":
            session.configure(title=word)
        case "redact":
            session.redact(word)


def kinds_in(batch):
    """What a commit exercises, so that a run can show that it has reached each."""
    found = {
        "attachments": batch.attachments,
        "index entries": batch.keys,
        "amendments": any(is_amendment(data) for _, data in batch.chunks),
        "stream chunks": any(not is_amendment(data) for _, data in batch.chunks),
        "folded chunks": batch.settled,
        "spending": batch.spent,
    }
    return [kind for kind, present in found.items() if present]
