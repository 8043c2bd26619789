"""Adding up the pieces of a streamed message, where each piece has the shape of a whole one."""

from typing import Any

from turnkeep._wire.fields import Json

_TEXTS = frozenset({"content", "text", "refusal", "thinking", "reasoning", "reasoning_content", "signature"})
_TEXTS |= {"args", "arguments", "partial_json", "response"}


def added_up(earlier: Json, later: Json) -> Json:
    """Text, lists and usage grow, and so does an entry whose `index` comes again. All else is replaced."""
    return earlier | {key: _sum(earlier.get(key), value, key) for key, value in later.items()}


def _sum(earlier: Any, later: Any, key: str) -> Any:
    if isinstance(later, bool):
        return later
    if not earlier or not later:
        return earlier if earlier or later is None else later
    if key == "usage_metadata":
        return _counted(earlier, later)
    if isinstance(earlier, dict) and isinstance(later, dict):
        return added_up(earlier, later)
    if isinstance(earlier, list) or isinstance(later, list):
        return _extended(*(one if isinstance(one, list) else [one] for one in (earlier, later)))
    if key in _TEXTS and isinstance(earlier, str) and isinstance(later, str):
        return earlier + later
    return earlier if key == "type" else later


def _counted(earlier: Any, later: Any) -> Any:
    if isinstance(earlier, dict) and isinstance(later, dict):
        return earlier | {key: _counted(earlier.get(key), value) for key, value in later.items()}
    return earlier + later if type(earlier) is int and type(later) is int else later or earlier


def _extended(earlier: list[Any], later: list[Any]) -> list[Any]:
    entries = list(earlier)
    for entry in later:
        index = entry.get("index") if isinstance(entry, dict) else None
        same = [at for at, one in enumerate(entries) if index is not None and _goes_on(one, entry)]
        if same:
            entries[same[-1]] = added_up(entries[same[-1]], entry)
        else:
            entries.append(entry)
    return entries


def _goes_on(earlier: Any, later: Json) -> bool:
    """Some servers give every call the same index."""
    if not isinstance(earlier, dict) or earlier.get("index") != later["index"]:
        return False
    return not (earlier.get("id") and later.get("id")) or bool(earlier["id"] == later["id"])
