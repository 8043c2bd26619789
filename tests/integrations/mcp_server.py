"""A small MCP server on the official SDK, over stdio."""

import sys

from mcp.server.mcpserver import Image, MCPServer
from mcp.server.mcpserver.exceptions import ToolError

server = MCPServer("shop")


@server.tool()
def stock(item: str, shelf: int = 1) -> str:
    """Look up stock."""
    if item == "unicorn":
        raise ToolError("There is no such item.")
    return f"41 {item} on shelf {shelf}"


@server.tool(name="photo.take", structured_output=False)
def photo() -> list:
    return ["The shelf:", Image(data=bytes.fromhex(sys.argv[1]), format="png")]


server.run()
