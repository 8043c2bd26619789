"""Tool definitions, from any provider's shape to any other's."""

from collections.abc import Mapping
from typing import NamedTuple

from turnkeep._errors import InvalidInput
from turnkeep._model.setup import Setup
from turnkeep._model.values import FrozenDict, freeze
from turnkeep._providers import anthropic
from turnkeep._providers.registry import PROVIDERS
from turnkeep._wire import fixes
from turnkeep._wire.families import claude_thinking
from turnkeep._wire.fields import Json, as_list, as_object
from turnkeep._wire.provider import Provider
from turnkeep._wire.rules import Fix
from turnkeep._wire.tools import Tool, function_tool, plain_name
from turnkeep._wire.writer import CACHE_MARK


class Declared(NamedTuple):
    """Tools as one provider gets them."""

    definitions: list[Json]
    # The name under which each tool is sent, to its own name.
    own_names: dict[str, str]
    # What the conversion took, each with the name of its tool.
    fixes: list[tuple[Fix, str]]


def take_tools(tools: object) -> tuple[FrozenDict, ...]:
    """Checks a list of definitions, and freezes each as it is."""
    if isinstance(tools, Mapping) and isinstance(tools.get("tools"), list):
        tools = tools["tools"]
    taken = []
    for index, tool in enumerate(as_list(tools, "tools")):
        try:
            if callable(tool):
                raise InvalidInput(
                    "expected a definition (a name and a JSON schema), not the function itself"
                )
            taken.append(freeze(as_object(tool, "a tool")))
            parse(taken[-1])
        except InvalidInput as error:
            raise InvalidInput(f"tools[{index}]: {error}") from None
    return tuple(taken)


def parse(definition: Json) -> list[Tool]:
    for provider in PROVIDERS.values():
        if (tools := provider.tools.parse(definition)) is not None:
            return tools
    if "name" in definition:
        return [function_tool(definition, "", openapi=True)]
    raise InvalidInput('not a tool definition of any known provider; give at least a "name"')


def declare(definitions: tuple[FrozenDict, ...], provider: Provider) -> Declared:
    entries: list[Tool | Json] = []
    own_names: dict[str, str] = {}
    made = []
    for definition in definitions:
        named = [(plain_name(tool.name, provider.tools.names), tool) for tool in parse(definition)]
        own_names |= {name: tool.name for name, tool in named}
        if all(tool.format == provider.name and name == tool.name for name, tool in named):
            entries.append(definition)
            continue
        for name, tool in named:
            if tool.schema is not None:
                made += [(fixes.NAME, tool.name)] * (name != tool.name)
                entries.append(tool._replace(name=name))
            elif tool.name != CACHE_MARK:
                made.append((fixes.FOREIGN_TOOL, tool.name))
    return Declared(provider.tools.listed(entries), own_names, made)


def setup_digest(setup: Setup) -> str:
    """Of the system prompt and tools, which signed reasoning is bound to."""
    return claude_thinking.head_digest(setup, declare(setup.tools, anthropic.PROVIDER).definitions)
