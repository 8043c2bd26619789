"""Results for the calls that have shapes of their own: shell, patch and computer."""

from turnkeep._model.parts import FilePart, Result
from turnkeep._wire import media
from turnkeep._wire.fields import Json

FROM_TEXT = ("apply_patch_call", "shell_call")


def screenshot_in(result: Result) -> str | None:
    """The URL of a result's image, if that image is all that the result holds."""
    if isinstance(result.content, str) or len(result.content) != 1 or result.is_error:
        return None
    (image,) = result.content
    if not isinstance(image, FilePart) or media.kind_of(image) != "image":
        return None
    return image.url if media.inspect(image) or media.is_on_web(image) else None


def as_it_came(keys: Json, result: Result) -> Json:
    """Puts a large screenshot, which the result holds, back into an item that was otherwise kept whole."""
    output, image = keys.get("output"), result.content[0] if result.content else None
    if isinstance(output, dict) and output.get("image_url") == "" and isinstance(image, FilePart):
        return keys | {"output": output | {"image_url": image.url}}
    return keys


def item(kind: str, call_id: str, result: Result, stored: Result) -> Json:
    """`stored` is the result before any repair. Clicks go by a screenshot's size, so it is not scaled."""
    if result.wire is not None and result.wire.form == f"{kind}_output":
        return as_it_came(result.wire.keys, stored if stored.wire == result.wire else result)
    output: Json = {"type": f"{kind}_output", "call_id": call_id}
    if kind == "apply_patch_call":
        return output | {"status": "failed" if result.is_error else "completed", "output": result.text}
    if kind == "shell_call":
        said = {"stdout": "", "stderr": ""} | {"stderr" if result.is_error else "stdout": result.text}
        return output | {"output": [said | {"outcome": {"type": "exit", "exit_code": int(result.is_error)}}]}
    return output | {"output": {"type": "computer_screenshot", "image_url": screenshot_in(result)}}
