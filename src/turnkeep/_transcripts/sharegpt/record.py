"""What a ShareGPT record has around its turns: a system prompt, tools and media."""

from typing import Any

from turnkeep._errors import InvalidInput
from turnkeep._wire.fields import Json, as_list, parsed_or, respell

# Each kind of file, and the record's keys for it. A turn has a tag such as <image> where one belongs.
MEDIA = {"image": ("image", "images"), "video": ("video", "videos"), "audio": ("audio", "audios")}
TURN = frozenset({"from", "value", *(keys[1] for keys in MEDIA.values())})

_RECORD = frozenset({"system", "system_prompt", "tools", "functions", "model"})


def as_request(record: Json, key: str) -> Json:
    record = respell(record, _RECORD)
    turns = [_as_turn(turn) for turn in as_list(record.get(key), f'"{key}"')]
    for kind, names in MEDIA.items():
        _hand_out(kind, [file for name in names for file in _listed(record.get(name))], turns)
    if isinstance(tools := record.get("tools") or record.get("functions"), str):
        tools = parsed_or(tools, None) if tools.strip() else []
        if tools is None:
            raise InvalidInput('"tools" must be a list of tools, or the JSON text of one')
    taken = {key, "functions", *(name for names in MEDIA.values() for name in names)}
    request = {name: value for name, value in record.items() if name not in taken}
    return request | {"messages": turns, "tools": _listed(tools)}


def _listed(value: Any) -> list[Any]:
    return list(value) if isinstance(value, list | tuple) else [value] if value else []


def _as_turn(turn: Any) -> Any:
    """A trainer may be told other names for the two keys, and these are the usual ones."""
    if not isinstance(turn, dict):
        return turn
    turn = dict(respell(turn, TURN))
    is_plain = turn.keys() <= {"role", "content", "value"} and not isinstance(turn.get("content"), list)
    if is_plain and "role" in turn:
        turn["from"] = turn.pop("role")
    return turn


def _hand_out(kind: str, files: list[Any], turns: list[Any]) -> None:
    """Gives each file to the turn that has its tag, and any others to the first that is no system prompt."""
    key = MEDIA[kind][1]
    takers = [one for one in turns if isinstance(one, dict) and "from" in one and one["from"] != "system"]
    tagged = [
        turn
        for turn in takers
        for _ in range(str(turn.get("value") or turn.get("content")).count(f"<{kind}>"))
    ]
    if files and not takers:
        raise InvalidInput(f'"{key}" has files, but there is no turn of "from" and "value" for them')
    for index, file in enumerate(files):
        turn = tagged[index] if index < len(tagged) else takers[0]
        turn[key] = [*_listed(turn.get(key)), file]
