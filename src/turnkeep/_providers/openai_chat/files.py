"""Files in a Chat request. Each kind has a part of its own, and the servers differ on some."""

from turnkeep._model import inline
from turnkeep._model.parts import FilePart, Wire
from turnkeep._providers.openai_chat import hosts
from turnkeep._wire import media
from turnkeep._wire.families import openai
from turnkeep._wire.fields import Json

_AUDIO = {"audio/wav": "wav", "audio/x-wav": "wav", "audio/mpeg": "mp3", "audio/mp3": "mp3"}


def takes(part: FilePart, own: Wire | None, server: str) -> bool:
    """Whether a server takes a file. `own` is the file's spelling, if it came in this format.

    Such a file goes back as it came, except to OpenAI, which is known to take fewer kinds.
    """
    if not part.url:
        return own is not None
    kind, is_inline, on_web = media.kind_of(part), inline.is_inline(part), media.is_on_web(part)
    as_spelled = own is not None and server not in ("", "openai", "azure")
    if kind == "image":
        return is_inline or (as_spelled if not on_web else server not in hosts.NO_IMAGE_URLS)
    if kind == "video":
        return as_spelled or (server in hosts.VIDEO and (is_inline or on_web))
    if kind == "audio":
        return is_inline and (part.mime in _AUDIO or as_spelled)
    if not is_inline:
        return as_spelled or (on_web and part.mime == media.PDF and server in ("openrouter", "mistral"))
    return part.mime == media.PDF or own is not None


def block(part: FilePart, inner: Json, server: str) -> Json:
    """`inner` are the keys that go beside its content."""
    kind = media.kind_of(part)
    if kind in ("image", "video") and (part.url or kind == "image"):
        return {"type": f"{kind}_url", f"{kind}_url": {"url": part.url, **inner}}
    if kind == "audio" and part.url:
        audio = {"data": inline.payload(part), "format": _AUDIO.get(part.mime, part.mime.partition("/")[2])}
        return {"type": "input_audio", "input_audio": audio}
    spelled_so = part.wire is not None and part.wire.form == "document_url"
    if part.url and (
        server == "mistral" or (spelled_so and server not in ("", "openai", "azure", "openrouter"))
    ):
        return {"type": "document_url", "document_url": part.url}
    file = openai.render_file(part)
    if "file_url" in file:
        file["file_data"] = file.pop("file_url")
    return {"type": "file", "file": file | inner}
