"""ShareGPT's records, as data sets and trainers have them: "conversations" of "from" and "value"."""

from turnkeep._transcripts.transcript import Document, Transcript
from turnkeep._wire.fields import Json, respell
from turnkeep._wire.reader import Reader

# ShareGPT's own site had its turns under "items".
TURN_KEYS = ("conversations", "conversation", "items")
_TURN = frozenset({"from", "value", "role", "content"})


class ShareGpt(Transcript):
    name, title, is_listed = "sharegpt", "ShareGPT", True
    marks = frozenset({"from", "From", "FROM"})

    def is_document(self, document: Document) -> bool:
        if not isinstance(document, dict):
            return super().is_document(document)
        return turns_key(respell(document, frozenset(TURN_KEYS))) is not None

    def as_request(self, document: Json) -> Json:
        from turnkeep._transcripts.sharegpt import record

        document = respell(document, frozenset(TURN_KEYS))
        return record.as_request(document, turns_key(document) or "messages")

    def is_item(self, item: Json) -> bool:
        item = respell(item, _TURN)
        return "from" in item and "role" not in item and ("value" in item or "type" not in item)

    def read_item(self, reader: Reader, item: Json) -> None:
        from turnkeep._transcripts.sharegpt import read

        read.read_turn(reader, item)


def turns_key(record: Json) -> str | None:
    if any(record.get(key) for key in ("messages", "contents", "input")):
        return None
    for key in TURN_KEYS:
        if isinstance(turns := record.get(key), list | tuple):
            first = respell(turns[0], _TURN) if turns and isinstance(turns[0], dict) else {}
            if key == TURN_KEYS[0] or "from" in first or (key == TURN_KEYS[1] and "role" in first):
                return key
    return None


TRANSCRIPT = ShareGpt()
