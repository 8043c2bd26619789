"""Results for the calls that have shapes of their own: shell, patch and computer."""

from turnkeep._model.parts import FilePart, Result
from turnkeep._wire import media
from turnkeep._wire.fields import Json

FROM_TEXT = ("apply_patch_call", "shell_call")


def screenshot_in(result: Result) -> str | None:
    """The address of its image, if that is all that it holds."""
    if isinstance(result.content, str) or len(result.content) != 1 or result.is_error:
        return None
    (image,) = result.content
    if not isinstance(image, FilePart) or media.kind_of(image) != "image":
        return None
    return image.url if media.inspect(image) or media.is_on_web(image) else None


def item(kind: str, call_id: str, result: Result) -> Json:
    if result.wire is not None and result.wire.form == f"{kind}_output":
        return result.wire.keys
    output: Json = {"type": f"{kind}_output", "call_id": call_id}
    if kind == "apply_patch_call":
        return output | {"status": "failed" if result.is_error else "completed", "output": result.text}
    if kind == "shell_call":
        said = {"stdout": "", "stderr": ""} | {"stderr" if result.is_error else "stdout": result.text}
        return output | {"output": [said | {"outcome": {"type": "exit", "exit_code": int(result.is_error)}}]}
    return output | {"output": {"type": "computer_screenshot", "image_url": screenshot_in(result)}}
