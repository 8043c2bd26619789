"""A Chat response, into the model. Each host has its own places for usage, sources and errors."""

from turnkeep._errors import InvalidInput
from turnkeep._model.parts import Tokens
from turnkeep._providers.openai_chat.read import ECHOED, read_reply
from turnkeep._wire.ending import Ending, cause_of, disjoint
from turnkeep._wire.families.openai import cost_in
from turnkeep._wire.fields import Json, as_list, as_object, count_at, object_at, text_at, without_nulls
from turnkeep._wire.reader import Reader
from turnkeep._wire.unread_keys import expect_nothing_said

# What a host that searched lists beside the choices. It is kept with the message.
SOURCES = ("citations", "search_results")
# DeepSeek wants this back even if there is nothing in it.
_MAY_BE_EMPTY = ("reasoning_content",)


def read_response(reader: Reader, response: Json, from_sdk: bool) -> Ending:
    choices = [as_object(one, "a choice") for one in as_list(response.get("choices"), '"choices"')]
    choice = next((one for one in choices if not one.get("index")), choices[0] if choices else {})
    if "delta" in choice and not choice.get("message"):
        raise InvalidInput("this is one chunk of a stream; pass the whole stream to record()")
    if isinstance(choice.get("text"), str) and not choice.get("message"):
        choice = choice | {"message": {"content": choice["text"]}}
    sources = {key: response[key] for key in SOURCES if response.get(key)}
    read_reply(reader, sources | (message := _message(object_at(choice, "message"))))
    if not reader.drafts[-1].parts:
        expect_nothing_said(choice, {"message"}, "message", is_small=True)
        expect_nothing_said(response, set(), "choices")
    usage, stop = usage_in(response, choice), text_at(choice, "finish_reason")
    # A stream's helper makes a response of a stream that was cut, but that has no usage.
    unended = not stop and (from_sdk or "finish_reason" in choice) and not counts_output(usage)
    return Ending(
        text_at(response, "model"),
        stop,
        _tokens(usage) if usage else None,
        cut=unended or not choices,
        error=error_in(response, choice),
        refused=bool(message.get("refusal")),
        detail=text_at(message, "refusal"),
        cost=cost_in(usage),
        hour_writes=_hour_writes(usage),
        other_stop=text_at(choice, "native_finish_reason"),
    )


def _message(message: Json) -> Json:
    """Some servers fill in every field that they have, with empty values."""
    kept = _cleaned(message)
    calls = [
        _cleaned(as_object(one, "a tool call")) for one in as_list(kept.get("tool_calls"), '"tool_calls"')
    ]
    audio = object_at(kept, "audio")
    kept = {key: value for key, value in kept.items() if key != "audio" and (value or key in _MAY_BE_EMPTY)}
    if audio.get("id"):
        kept["audio"] = {"id": audio["id"]}
    return kept | {
        "content": kept.get("content") or audio.get("transcript") or None,
        "tool_calls": calls or None,
    }


def _cleaned(item: Json) -> Json:
    return {key: value for key, value in without_nulls(item).items() if key not in ECHOED}


def error_in(response: Json, choice: Json) -> str:
    """OpenRouter may put an error in the choice, and Groq and MiniMax have places of their own."""
    status = object_at(response, "base_resp")
    own = (
        {"code": status["status_code"], "message": status.get("status_msg")}
        if status.get("status_code")
        else ""
    )
    return cause_of(choice.get("error") or object_at(response, "x_groq").get("error") or own)


def usage_in(response: Json, choice: Json) -> Json:
    holders = (response, choice, object_at(response, "x_groq"))
    return next(filter(None, (object_at(holder, "usage") for holder in holders)), {})


def counts_output(usage: Json) -> bool:
    return bool(_first(usage, "completion_tokens", "output_tokens"))


def _tokens(usage: Json) -> Tokens:
    counts = without_nulls(usage)
    for key in ("prompt_tokens_details", "completion_tokens_details"):
        counts |= {name: count for name, count in object_at(usage, key).items() if count}
    return disjoint(
        _first(counts, "prompt_tokens", "input_tokens"),
        _first(counts, "completion_tokens", "output_tokens"),
        _first(counts, "reasoning_tokens"),
        _first(
            counts, "cached_tokens", "prompt_cache_hit_tokens", "num_cached_tokens", "cache_read_input_tokens"
        ),
        _first(counts, "cache_write_tokens", "cache_creation_input_tokens", "cache_creation_tokens"),
        _first(counts, "total_tokens"),
    )


def _hour_writes(usage: Json) -> int:
    """LiteLLM passes on Anthropic's count."""
    details = object_at(object_at(usage, "prompt_tokens_details"), "cache_creation_token_details")
    return count_at(details, "ephemeral_1h_input_tokens")


def _first(counts: Json, *keys: str) -> int:
    return next(filter(None, (count_at(counts, key) for key in keys)), 0)
