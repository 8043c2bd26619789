"""The tools of a Model Context Protocol server, for `run_async` and its like. It needs the `mcp` extra."""

from typing import Any

from mcp import Client, ClientSession, types

from turnkeep._agent.tool import Tool, with_schema
from turnkeep._errors import InvalidInput
from turnkeep._model.arguments import describe

__all__ = ["tools"]


async def tools(client: Client | ClientSession) -> list[Tool[..., Any]]:
    """Returns a `Tool` for each tool of an MCP server, for `run_async` and the other async runs.

    It needs the `mcp` extra. The server validates the arguments. Its hints, such as that a tool only reads,
    are not trusted, so name tools in the run's `needs_approval` and `safe_to_repeat` yourself.

    Args:
        client: A connected client from the `mcp` package. The tools work for as long as it stays connected.
    """
    if not isinstance(client, Client | ClientSession):
        raise InvalidInput(f"tools() takes a connected mcp.Client or ClientSession, not {describe(client)}")
    found: dict[str, types.Tool] = {}
    cursors: list[str | None] = [None]
    for cursor in cursors:
        if isinstance(client, Client):
            page = await client.list_tools(cursor=cursor)
        else:
            page = await client.list_tools(params=types.PaginatedRequestParams(cursor=cursor))
        found |= {one.name: one for one in page.tools}
        if page.next_cursor and page.next_cursor not in cursors:
            cursors.append(page.next_cursor)
    return [_as_tool(client, one) for one in found.values()]


def _as_tool(client: Client | ClientSession, listed: types.Tool) -> Tool[..., Any]:
    async def call(**arguments: Any) -> types.CallToolResult:
        return await client.call_tool(listed.name, arguments)

    made = Tool(call, name=listed.name, description=listed.description or listed.title)
    return with_schema(made, listed.input_schema)
