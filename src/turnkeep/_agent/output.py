"""`output_type`: its schema, and reading an answer as it."""

import re
from typing import Any

import pydantic

from turnkeep._agent.validation import PlainSchema, in_words
from turnkeep._errors import InvalidInput
from turnkeep._wire import schemas

_KEY = "value"


class Output:
    """Providers want an object, so any other type goes under a `key`."""

    def __init__(self, kind: Any) -> None:
        if isinstance(kind, dict | list | str):
            raise InvalidInput("output_type takes a type, such as a dataclass, a pydantic model or list[int]")
        self.name = re.sub(r"[^\w-]", "_", getattr(kind, "__name__", "answer"), flags=re.ASCII)[:64]
        self.key = ""
        try:
            self._adapt(kind)
            if self.schema.get("type") != "object":
                fields: dict[str, Any] = {_KEY: (kind, ...)}
                self.key = _KEY
                self._adapt(pydantic.create_model("Answer", **fields))
        except (NameError, TypeError, pydantic.PydanticUserError) as error:
            raise InvalidInput(f"output_type has no JSON schema: {str(error).splitlines()[0]}") from error

    def _adapt(self, kind: Any) -> None:
        self._adapter = pydantic.TypeAdapter(kind)
        self.schema = self._adapter.json_schema(schema_generator=PlainSchema)
        # A recursive type's schema has only a reference at its root.
        schemas.inline_root(self.schema)

    def read(self, answer: str) -> tuple[Any, str | None]:
        """The value, or else what is wrong."""
        try:
            value = self._adapter.validate_json(answer)
        except pydantic.ValidationError as error:
            return None, in_words(error)
        return getattr(value, self.key) if self.key else value, None
