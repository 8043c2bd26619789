"""The reference that a stored message has in place of a large file, and the bytes that it stands for."""

import hashlib
import re
from collections.abc import Callable

from msgspec.structs import replace

from turnkeep._model import inline
from turnkeep._model.messages import Message
from turnkeep._model.parts import FilePart, Part, Result, ResultPart, ToolPart

SCHEME = "turnkeep-attachment:"
# A data URL of this many characters or more is stored outside its message.
LARGE = 32 * 1024

_WITH_FILES = (FilePart, ResultPart)
_AS_URL = ";url"
_REFERENCE = re.compile(f"{SCHEME}([0-9a-f]{{64}})(?:{_AS_URL})?")


def goes_outside(file: FilePart) -> bool:
    """Whether a file is stored outside its message.

    Large inline files are. So is a caller's URL that looks like a reference, or it would be read back as one.
    """
    return (len(file.url) >= LARGE and inline.is_inline(file)) or file.url.startswith(SCHEME)


def digest_of(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def digest_in(url: str) -> str | None:
    found = _REFERENCE.fullmatch(url)
    return found and found[1]


def taken_out(file: FilePart) -> tuple[str, bytes]:
    """A reference, and the bytes to store: the file's, or the URL's if those would not rebuild it."""
    content = inline.decode(file.url.partition(",")[2])
    if content is not None and inline.data_url(file.mime, content) == file.url:
        return SCHEME + digest_of(content), content
    content = file.url.encode("utf-8", "surrogatepass")
    return SCHEME + digest_of(content) + _AS_URL, content


def url_of(file: FilePart, content: bytes) -> str:
    """The URL that a file had before it was taken out."""
    if file.url.endswith(_AS_URL):
        return content.decode("utf-8", "surrogatepass")
    return inline.data_url(file.mime, content)


def map_files(message: Message, change: Callable[[FilePart], FilePart]) -> Message:
    """Applies `change` to every file of a message, those in tool results included."""

    def in_result(result: Result) -> Result:
        if isinstance(result.content, str):
            return result
        return replace(result, content=tuple(map(in_part, result.content)))

    def in_part(part: Part) -> Part:
        if type(part) is FilePart:
            return change(part)
        if type(part) is ResultPart:
            return replace(part, result=in_result(part.result))
        if type(part) is ToolPart and (files := part.state.attachments):
            part = replace(part, state=replace(part.state, attachments=tuple(map(change, files))))
        if type(part) is ToolPart and (interim := part.notes.interim):
            part = replace(part, notes=replace(part.notes, interim=tuple(map(in_result, interim))))
        return part

    return replace(message, parts=tuple(map(in_part, message.parts)))


def may_have_files(message: Message) -> bool:
    for part in message.parts:
        if type(part) is ToolPart:
            if part.state.attachments or part.notes.interim:
                return True
        elif type(part) in _WITH_FILES:
            return True
    return False


def files_in(message: Message) -> list[FilePart]:
    found: list[FilePart] = []

    def note(file: FilePart) -> FilePart:
        found.append(file)
        return file

    if may_have_files(message):
        map_files(message, note)
    return found
