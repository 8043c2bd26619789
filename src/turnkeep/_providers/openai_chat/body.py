"""The layout of a Chat request."""

from turnkeep._wire.body import Body
from turnkeep._wire.fields import Json


class ChatBody(Body):
    tool_keys = ("tools", "functions")

    def other_params(self, body: Json, taken: frozenset[str]) -> Json:
        params = super().other_params(body, taken)
        if body.get("functions") and (choice := params.pop("function_call", None)):
            # The old `functions` go out as `tools`, which have their own way to choose one.
            named = {"type": "function", "function": choice}
            params.setdefault("tool_choice", choice if isinstance(choice, str) else named)
        return params
