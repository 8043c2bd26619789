"""Where a format's request keeps what Turnkeep reads and writes."""

import re
from collections.abc import Callable, Mapping
from typing import Any, ClassVar

from turnkeep._errors import InvalidInput
from turnkeep._model.values import freeze, map_strings
from turnkeep._wire.fields import Json, as_object, without_nulls


class Body:
    history_key: ClassVar[str] = "messages"
    system_key: ClassVar[str] = "system"
    model_key: ClassVar[str] = "model"
    # Where an entry of the history has its blocks.
    content_key: ClassVar[str] = "content"
    # Keys that hold nothing but tools, and any others that this class looks at.
    tool_keys: ClassVar[tuple[str, ...]] = ("tools",)
    other_keys: ClassVar[tuple[str, ...]] = ()
    # The paths to the arguments that may name a tool, to make the model choose it.
    choice_paths: ClassVar[tuple[tuple[str, ...], ...]] = (("tool_choice",),)
    # The arguments that shape a reply or bring in more context, those that limit its length, and the objects
    # that may hold either. Where a format takes both camel case and snake case, the latter stands for both.
    shaping_keys: ClassVar[tuple[str, ...]] = ()
    limit_keys: ClassVar[tuple[str, ...]] = ("max_tokens",)
    holder_keys: ClassVar[tuple[str, ...]] = ()

    @property
    def taken(self) -> tuple[str, ...]:
        """The keys that reading takes in, even from a body that is in another format."""
        return self.history_key, self.model_key, *self.tool_keys

    def prompt_in(self, body: Json) -> Any:
        return body.get(self.system_key)

    def tools_in(self, body: Json) -> Any:
        return next(filter(None, map(body.get, self.tool_keys)), None)

    def other_params(self, body: Json, taken: frozenset[str]) -> Json:
        """What a body says besides the keys that reading has `taken`, as arguments for `request`."""
        return {key: value for key, value in body.items() if key not in taken}

    def pop_setup(self, params: Json) -> Json:
        """Takes a system prompt and tools out of a caller's arguments, as "system" and "tools"."""
        return pop_keys(params, {self.system_key: "system", "tools": "tools"})

    def with_choice_renamed(self, params: Json, names: dict[str, str]) -> Json:
        """Renames the tool that the arguments choose. No keyword is hit, as only unusual names change."""
        for path in self.choice_paths if names else ():
            params = _changed_at(params, path, lambda text: names.get(text, text))
        return params

    def with_output(self, params: Json, name: str, schema: Json) -> Json:
        """The arguments with the provider's own structured output, for a schema whose root is an object."""
        raise InvalidInput("this format has no structured output, so it takes no output_type")

    def for_summary(self, params: Json, room: int) -> Json:
        """The arguments for a request that must be answered in plain text, with `room` tokens to do so."""
        kept = {}
        for key, value in params.items():
            name = _in_snake_case(key)
            if name in (*self.shaping_keys, *self.tool_keys, "tool_choice", _in_snake_case(self.system_key)):
                continue
            if name in (*self.holder_keys, "extra_body") and _is_object(value):
                if not (value := self.for_summary(own_copy({key: value}, key), room)):
                    continue
            elif name in self.limit_keys and isinstance(value, int):
                value = max(value, room)
            kept[key] = value
        return kept

    def modes(self, params: Json) -> frozenset[str]:
        """What the arguments switch on that the provider's own reader or writer must know of."""
        return frozenset()


def with_setting(params: Json, path: tuple[str, ...], value: object) -> Json:
    """A copy of the arguments with a setting that `output_type` needs. The caller may not have set it."""
    params = dict(params)
    if path[1:]:
        return params | {path[0]: with_setting(own_copy(params, path[0]), path[1:], value)}
    expect_unset(params, path[0])
    return params | {path[0]: value}


def expect_unset(params: Json, *names: str) -> None:
    for key, value in params.items():
        if value is not None and _in_snake_case(key) in map(_in_snake_case, names):
            raise InvalidInput(f"output_type sets the reply's format, so leave out {key}")


def _in_snake_case(key: str) -> str:
    return re.sub(r"(?<=[a-z])[A-Z]", lambda found: f"_{found[0].lower()}", key)


def _is_object(value: object) -> bool:
    return isinstance(value, Mapping) or hasattr(value, "model_dump")


def _changed_at(value: Any, path: tuple[str, ...], change: Callable[[str], str]) -> Any:
    if not path:
        return map_strings(freeze(value), change)
    holder = without_nulls(dict(value)) if hasattr(value, "model_dump") else value
    if not isinstance(holder, dict) or holder.get(path[0]) is None:
        return value
    return holder | {path[0]: _changed_at(holder[path[0]], path[1:], change)}


def pop_keys(holder: Json, names: dict[str, str]) -> Json:
    return {name: holder.pop(key) for key, name in names.items() if key in holder}


def own_copy(params: Json, key: str) -> Json:
    """Puts a copy in place of a nested argument, so that taking keys out leaves the caller's alone."""
    if (value := params.get(key)) is None:
        return {}
    # An SDK's config object may hold things with no JSON form, such as a response schema's class.
    copy = params[key] = without_nulls(dict(value) if hasattr(value, "model_dump") else as_object(value, key))
    return copy
