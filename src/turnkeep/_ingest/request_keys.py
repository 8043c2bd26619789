"""What a request or a saved record says beside its list of messages, under whichever key people put it."""

from collections.abc import Sequence

from turnkeep._model.messages import Message
from turnkeep._providers.registry import FOR_PLAIN_MESSAGES, PROVIDERS
from turnkeep._wire.fields import Json, respell
from turnkeep._wire.provider import Provider
from turnkeep._wire.unread_keys import expect_repeated, strings_in

# No provider takes these beside a history, but a log or a data set has them.
_OTHER_CONTENT = frozenset(
    {"history", "chat_history", "conversations", "message", "prompt", "images", "attachments", "documents"}
    | {"text", "content", "value", "context", "instruction"}
    | {"output", "response", "completion", "answer", "reply", "choices", "candidates"}
    | {one.body.history_key for one in PROVIDERS.values()}
)
# As objects, these are settings or name what the server holds.
_ONLY_AS_TEXT = ("prompt", "text", "context")


def prompt_in(provider: Provider, body: Json) -> tuple[tuple[Message, ...], Json]:
    """The system prompt, and the body less any of it that was under another format's key."""
    prompt = provider.read_prompt(provider.body.prompt_in(body))
    owners = {one.body.system_key: one for one in reversed(PROVIDERS.values())}
    owners["system_prompt"] = FOR_PLAIN_MESSAGES
    del owners[provider.body.system_key]
    body = respell(body, frozenset({"system_prompt"}))
    for key in [key for key in owners if body.get(key)]:
        known = [one.text for one in prompt]
        prompt += tuple(one for one in owners[key].read_prompt(body[key]) if one.text not in known)
        body = {name: value for name, value in body.items() if name != key}
    return prompt, body


def expect_one_history(body: Json, key: str, items: Sequence[object]) -> None:
    """Refuses a body that has content outside its list of messages, unless that only repeats them."""
    for name, value in respell(body, _OTHER_CONTENT).items():
        if name not in _OTHER_CONTENT or name == key or not value:
            continue
        said = [one for one in items if isinstance(one, dict | str)]
        if name not in _ONLY_AS_TEXT or not (isinstance(value, dict) or _is_templated(value, said)):
            expect_repeated(name, value, [said, body.get("system")], key)


def _is_templated(value: object, messages: Sequence[object]) -> bool:
    """Data sets often have the conversation a second time, as one text in some model's template."""
    texts = [one.get("content") or one.get("value") for one in messages if isinstance(one, dict)]
    return isinstance(value, str) and max(strings_in(texts), key=len, default="\0") in value
