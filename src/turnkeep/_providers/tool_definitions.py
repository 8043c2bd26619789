"""Tool definitions, from any provider's shape to any other's."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from turnkeep._errors import InvalidInput
from turnkeep._model.setup import Setup
from turnkeep._model.values import FrozenDict, freeze, thaw
from turnkeep._providers import anthropic
from turnkeep._providers.registry import PROVIDERS
from turnkeep._wire import fixes
from turnkeep._wire.families import claude_thinking
from turnkeep._wire.fields import Json, as_list, as_object, at
from turnkeep._wire.provider import Provider
from turnkeep._wire.quirks import Quirks
from turnkeep._wire.rules import Fix
from turnkeep._wire.tools import Tool, ToolShapes, function_tool, plain_name
from turnkeep._wire.writer import CACHE_MARK


class Declared(NamedTuple):
    """Tools as one provider gets them."""

    definitions: list[Json]
    # Each tool's own name, by the name under which it is sent.
    own_names: dict[str, str]
    # The fixes that were made, each with its tool's name and whether the host would have refused the tool.
    fixes: list[tuple[Fix, str, bool]]

    @property
    def renamed(self) -> dict[str, str]:
        return {own: name for name, own in self.own_names.items() if name != own}


def take_tools(tools: object) -> tuple[FrozenDict, ...]:
    """Checks a list of definitions, and freezes each as it is."""
    # The Model Context Protocol and Bedrock wrap their lists, and Gemini takes a lone group for one.
    listed = tools.get("tools") if isinstance(tools, Mapping) else getattr(tools, "tools", None)
    if isinstance(listed, list):
        tools = listed
    elif isinstance(tools, Mapping) and _is_group(tools):
        tools = [tools]
    taken = []
    for index, tool in enumerate(as_list(tools, "tools")):
        with at(f"tools[{index}]"):
            taken.append(freeze(as_object(_definition_of(tool), "a tool")))
            parse(taken[-1])
    return tuple(taken)


def _is_group(tools: Mapping[str, object]) -> bool:
    return not tools or any(key in tools for one in PROVIDERS.values() for key in one.tools.group_keys)


def _definition_of(tool: object) -> object:
    for provider in PROVIDERS.values() if not isinstance(tool, Mapping) else ():
        if (definition := provider.tools.of_object(tool)) is not None:
            return definition
    if callable(tool):
        if (definition := getattr(tool, "definition", None)) is None:
            raise InvalidInput(
                "expected a definition (a name and a JSON schema) or a turnkeep.tool, not the function itself"
            )
        return definition
    return tool


def parse(definition: Json) -> list[Tool]:
    for provider in PROVIDERS.values():
        if (tools := provider.tools.parse(definition)) is not None:
            return tools
    if "name" in definition:
        return [function_tool(definition, "", openapi=True)]
    raise InvalidInput('not a tool definition of any known provider; give at least a "name"')


def joined(ours: tuple[FrozenDict, ...], others: tuple[FrozenDict, ...]) -> tuple[FrozenDict, ...]:
    """`ours`, then the `others` that add a new name. Where a name is declared twice, ours is kept."""
    names = {tool.name for definition in ours for tool in parse(definition)} if others else set()
    return ours + tuple(
        one for one in others if not names.issuperset([tool.name for tool in parse(one)] or [""])
    )


def declare(definitions: tuple[FrozenDict, ...], provider: Provider, profile: Quirks) -> Declared:
    converted = _converted(definitions, provider, profile)
    tools, made = thaw(converted.definitions), converted.fixes
    _mend(tools, provider.tools, profile, set(), made)
    return Declared(tools, converted.own_names, made)


def _converted(definitions: tuple[FrozenDict, ...], provider: Provider, profile: Quirks) -> Declared:
    entries: list[Tool | Json] = []
    own_names: dict[str, str] = {}
    made = []
    for definition in definitions:
        # A built-in tool's name is its provider's affair.
        named = [
            (tool.name if tool.schema is None else plain_name(tool.name, provider.tools.names), tool)
            for tool in parse(definition)
        ]
        own_names |= {name: tool.name for name, tool in named}
        if all(name == tool.name and _is_own(tool, definition, provider, profile) for name, tool in named):
            entries.append(definition)
            continue
        for name, tool in named:
            if tool.schema is not None:
                if name != tool.name:
                    made.append((fixes.NAME, tool.name, True))
                entries.append(tool._replace(name=name))
            elif tool.name in definition and _is_own(tool, definition, provider, profile):
                # A built-in tool that shared its definition with a renamed function.
                entries.append({tool.name: definition[tool.name]})
            elif tool.name != CACHE_MARK:
                made.append((fixes.FOREIGN_TOOL, tool.name, True))
    return Declared(provider.tools.listed(entries), own_names, made)


def _is_own(tool: Tool, definition: Json, provider: Provider, profile: Quirks) -> bool:
    takes = provider.tools.takes(tool, definition, profile)
    return tool.format == provider.name if takes is None else takes


def _mend(
    tools: list[Any], shapes: ToolShapes, profile: Quirks, names: set[str], made: list[tuple[Fix, str, bool]]
) -> None:
    """Edits in place a list that is in the provider's own shape. `names` are those declared so far."""
    kept = []
    for tool in tools:
        if not isinstance(tool, dict):
            kept.append(tool)
            continue
        spec = next((tool[key] for key in shapes.wrapper_keys if isinstance(tool.get(key), dict)), tool)
        name = spec.get("name")
        if isinstance(name, str) and name in names:
            made.append((fixes.TOOL_TWICE, name, True))
            continue
        if isinstance(name, str):
            names.add(name)
            made += [(fix, name, refused) for fix, refused in shapes.mend(spec, profile)]
        for key in [key for key in shapes.group_keys if isinstance(tool.get(key), list) and tool[key]]:
            # A group that has a name is a namespace.
            _mend(tool[key], shapes, profile, names if name is None else set(), made)
            if not tool[key]:
                del tool[key]
        if tool:
            kept.append(tool)
    tools[:] = kept


def setup_digest(setup: Setup) -> str:
    """A digest of the system prompt and tools, which signed reasoning is bound to."""
    return claude_thinking.head_digest(
        setup, _converted(setup.tools, anthropic.PROVIDER, Quirks()).definitions
    )
