"""Gemini generateContent: rules G1-G13. Takes SDK arguments or a REST body, in either spelling."""

import re
from collections import Counter

from . import models
from .common import blank, dicts, walk

NOT_DATA = {"thought", "partMetadata", "mediaResolution", "videoMetadata"}


def judge(request, model):
    version = models.gemini(model)
    contents = request.get("contents")
    if isinstance(contents, str):
        contents = [{"parts": [{"text": contents}]}]
    if not dicts(contents) or not all(dicts(content.get("parts") or []) for content in contents):
        yield "G0: contents is not a list of objects with parts"
        return
    if model and not contents:
        yield "G10: contents is empty"
    turns = [(content.get("role") or "user", _parts(content)) for content in contents]

    yield from _system_instruction(request)
    for i, (role, parts) in enumerate(turns):
        yield from _content(f"contents[{i}]", role, parts, version)
    yield from _pairs(turns)
    if version and version >= (3, 0):
        yield from _signatures(turns)
    if version and version >= (3, 6) and turns and turns[-1][0] == "model":
        yield f"G6: contents[{len(turns) - 1}] ends the history on the model, which {model} refuses"


def _camel(value):
    """One level of `value` with camelCase keys and without nulls, which mean "unset" here."""
    return {
        re.sub(r"_(.)", lambda found: found[1].upper(), key): inner
        for key, inner in value.items()
        if inner is not None
    }


def _parts(content):
    return [_camel(part) for part in content.get("parts") or []]


def _all(parts, key):
    return [part[key] for part in parts if key in part]


def _system_instruction(request):
    instruction = _camel(request.get("config") or request).get("systemInstruction")
    if isinstance(instruction, dict) and not instruction.get("parts") and "text" not in instruction:
        yield "G10: systemInstruction has no parts"


def _content(where, role, parts, version):
    if role not in ("user", "model"):
        yield f"G11: {where} has the role {role!r}"
    if not parts:
        yield f"G10: {where} has no parts"
    has_responses = bool(_all(parts, "functionResponse"))
    after_response = False
    for j, part in enumerate(parts):
        here = f"{where}.parts[{j}]"
        is_media = "inlineData" in part or "fileData" in part
        if not part.keys() - NOT_DATA:
            yield f"G10: {here} has no data"
        if "functionCall" in part:
            yield from _call(here, role, part["functionCall"])
        if "functionResponse" in part:
            after_response = True
            yield from _response(here, role, part["functionResponse"], version)
        if after_response and (is_media or "text" in part) and version and version >= (3, 6):
            yield f"G7: {here} follows a function response in the same content"
        if has_responses and is_media:
            yield f"G8: {here} is media beside a function response"
        if ("toolCall" in part or "toolResponse" in part) and version and version < (3, 0):
            yield f"G13: {here} is a server tool part, which needs Gemini 3"


def _call(where, role, call):
    if role != "model":
        yield f"G2: {where} is a call outside a model turn"
    if blank(call.get("name")):
        yield f"G11: {where} has no name"
    if not isinstance(call.get("args"), dict | None):
        yield f"G0: {where} has args that are not an object"


def _response(where, role, response, version):
    if role == "model":
        yield f"G3: {where} is a response inside a model turn"
    if blank(response.get("name")):
        yield f"G11: {where} has no name"
    if not isinstance(response.get("response"), dict):
        yield f"G11: {where} has a response that is not an object"
    media = _parts(response)
    if media and version and version < (3, 0):
        yield f"G8: {where} nests media, which needs Gemini 3"
    names = [_camel(blob).get("displayName") for blob in _all(media, "inlineData") + _all(media, "fileData")]
    for _, value in walk(response.get("response")):
        if isinstance(value, dict) and "$ref" in value and value["$ref"] not in filter(None, names):
            yield f"G9: {where} has a $ref that names no media part"


def _pairs(turns):
    calls = []
    for i, (_, parts) in enumerate([*turns, (None, [])]):
        responses = _all(parts, "functionResponse")
        if responses and not calls:
            yield f"G3: contents[{i}] has responses but does not follow a call turn"
        elif len(responses) != len(calls):
            yield f"G1: contents[{i - 1}] has {len(calls)} call(s), followed by {len(responses)} response(s)"
        elif Counter(r.get("name") for r in responses) != Counter(c.get("name") for c in calls):
            yield f"G11: contents[{i}] has responses whose names differ from the calls'"
        calls = _all(parts, "functionCall")
        if calls and (i == 0 or turns[i - 1][0] == "model"):
            yield f"G2: contents[{i}] is a call turn that does not follow a user turn"


def _signatures(turns):
    prompts = (
        i for i, (role, parts) in enumerate(turns) if role == "user" and not _all(parts, "functionResponse")
    )
    start = max(prompts, default=0)
    for i, (_, parts) in enumerate(turns[start:], start):
        first = next((part for part in parts if "functionCall" in part), None)
        if first and not first.get("thoughtSignature"):
            yield f"G4: contents[{i}] is in the current turn, and its first call has no signature"
