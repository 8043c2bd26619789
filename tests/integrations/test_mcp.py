"""The tools of a real MCP server, and its results."""

import asyncio
import base64
import functools
import sys
from pathlib import Path

import mcp
import pytest
from mcp import types

import turnkeep
from tests.agent.support import results, use
from tests.providers.made_up import CLAUDE, asked, claude, script
from tests.support import PNG, assert_valid
from turnkeep.integrations.mcp import tools

SERVER = mcp.StdioServerParameters(
    command=sys.executable, args=[str(Path(__file__).with_name("mcp_server.py")), PNG.hex()]
)
PICTURE = {"type": "image", "data": base64.b64encode(PNG).decode(), "mimeType": "image/png"}


def test_a_real_servers_tools_over_stdio():
    calls = [
        use("stock", "a", item="bolts"),
        use("stock", "b", item="unicorn"),
        use("stock", "c"),
        use("photo.take", "d"),
    ]
    session, model = asked(), script(claude(*calls), claude("Done."))

    async def main():
        async with mcp.Client(SERVER) as client:
            listed = await tools(client)
            assert [one.definition for one in await tools(client.session)] == [
                one.definition for one in listed
            ]
            options = CLAUDE | {"needs_approval": ["photo.take"]}
            assert (await turnkeep.run_async(session, model, listed, **options)).reason == "approval"
            session.approve("d")
            assert (await turnkeep.run_async(session, model, listed, **options)).reason == "finished"
            bound = turnkeep.tool(functools.partial(listed[0], shelf=7))
            assert list(bound.definition["input_schema"]["properties"]) == ["item"]
            assert (await bound(item="nuts")).content[0].text == "41 nuts on shelf 7"

    asyncio.run(main())
    declared = model.seen[0]["tools"][0]
    assert (declared["description"], declared["input_schema"]["required"]) == ("Look up stock.", ["item"])
    good, unknown, invalid, photo = results(model.seen[1])
    assert good == ("41 bolts on shelf 1", False) and unknown[1] and "no such item" in unknown[0]
    assert invalid[1] and "item" in invalid[0] and [block["type"] for block in photo[0]] == ["text", "image"]
    assert_valid(session)


def test_every_page_of_tools_is_listed():
    async def listing(context, params):
        at = int(params.cursor or 0) if params else 0
        tool = types.Tool(name=f"tool_{at}", input_schema={"type": "object"})
        return types.ListToolsResult(tools=[tool], next_cursor=str(min(at + 1, 2)))

    async def main():
        async with mcp.Client(mcp.server.Server("pages", on_list_tools=listing)) as client:
            return [one.name for one in await tools(client)]

    assert asyncio.run(main()) == ["tool_0", "tool_1", "tool_2"]
    with pytest.raises(turnkeep.InvalidInput, match="connected"):
        asyncio.run(tools(SERVER))


def stored(output):
    session = asked()
    session.add_response(claude(use("look")))
    value = session.conversation.with_tool_result("a", output)
    assert value.request("anthropic") == (
        session.add_tool_result("a", None, output) and session.request("anthropic")
    )
    assert_valid(session)
    state = session.messages[1].parts[0].state
    return state.output or state.error, [file.mime for file in state.attachments or ()], state.status


@pytest.mark.parametrize(
    "spell",
    [
        lambda one: one,
        lambda one: one.model_dump(),
        lambda one: one.model_dump(by_alias=True, exclude_none=True),
    ],
)
@pytest.mark.parametrize(
    ("result", "expected"),
    [
        (
            {"content": [{"type": "text", "text": "Gone:"}, PICTURE], "isError": True},
            ("Gone:", ["image/png"], "error"),
        ),
        ({"content": [], "structuredContent": {"count": 41}}, ('{"count":41}', [], "completed")),
        (
            {"content": [PICTURE | {"type": "audio", "mimeType": "audio/wav"}]},
            (None, ["audio/wav"], "completed"),
        ),
        (
            {"content": [{"type": "resource", "resource": {"uri": "file:///a", "text": "Hi."}}]},
            ("[file:///a]\nHi.", [], "completed"),
        ),
        (
            {
                "content": [
                    {
                        "type": "resource",
                        "resource": {"uri": "file:///a", "mimeType": "image/png", "blob": PICTURE["data"]},
                    }
                ]
            },
            (None, ["image/png"], "completed"),
        ),
    ],
)
def test_a_result_keeps_its_text_its_media_and_its_error_wherever_it_is_given(result, expected, spell):
    assert stored(spell(types.CallToolResult.model_validate(result))) == expected


def test_data_that_only_looks_like_one_stays_json():
    for data in ({"content": [{"type": "text", "text": "Hi."}]}, {"content": [], "isError": True, "page": 2}):
        assert stored(data)[0].startswith('{"content":[') and stored(data)[2] == "completed"
