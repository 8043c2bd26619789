"""What the tests of saved histories ask of each."""

import base64

from tests.support import PNG

PIXEL = base64.b64encode(PNG).decode()
PIXEL_URL = f"data:image/png;base64,{PIXEL}"


def outline(history):
    """Each message as its role and, for each part, what matters most about it."""
    return [(message.role, *map(_gist, message.parts)) for message in history.messages]


def _gist(part):
    if part.type == "tool":
        return part.tool, dict(part.state.input), part.state.status, part.state.output or part.state.error
    if part.type == "file":
        return part.mime, part.url or part.filename
    if part.type == "result":
        return part.type, part.result.text
    return part.text if part.type == "text" else (part.type, part.text)
