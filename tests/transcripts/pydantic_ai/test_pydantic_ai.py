"""Pydantic AI's messages, as its own agents make and save them."""

import typing

import pydantic
import pytest
from pydantic_ai import Agent, ModelRetry
from pydantic_ai import messages as theirs
from pydantic_ai.models.function import FunctionModel
from pydantic_ai.usage import RequestUsage

import turnkeep
from tests.ingest.saved import PIXEL_URL, outline
from tests.support import PNG, assert_valid, said
from turnkeep import Conversation

IMAGE = theirs.BinaryImage(PNG, media_type="image/png")
SAVED = {
    "objects": lambda messages: messages,
    "json": theirs.ModelMessagesTypeAdapter.dump_json,
    "python": theirs.ModelMessagesTypeAdapter.dump_python,
}
each_way = pytest.mark.parametrize("save", SAVED.values(), ids=SAVED)


class Forecast(pydantic.BaseModel):
    degrees: int
    rain: float | None = None


def asking(*parts, **fields):
    return theirs.ModelRequest([*parts] or [theirs.UserPromptPart("Weather?")], **fields)


@pytest.fixture(scope="module")
def run():
    calls = [theirs.ToolCallPart(name, {"city": "Oslo"}, name) for name in ("weather", "photo", "tide")]
    usage = RequestUsage(input_tokens=100, cache_read_tokens=60, output_tokens=30, output_reasoning_tokens=10)
    replies = iter([[theirs.ThinkingPart("Hm."), *calls], [theirs.TextPart("Sunny.")]])
    model = FunctionModel(lambda *_: theirs.ModelResponse(next(replies), usage=usage), model_name="mine")
    agent = Agent(model, system_prompt="Be brief.", instructions="Be kind.")

    @agent.tool_plain
    def weather(city: str):
        return Forecast(degrees=21)

    @agent.tool_plain
    def photo(city: str):
        return ["The harbour", IMAGE]

    @agent.tool_plain
    def tide(city: str):
        raise ModelRetry("Name a port.")

    return agent.run_sync(["Where?", IMAGE, theirs.CachePoint(), theirs.ImageUrl("https://a.example/b.png")])


@each_way
def test_an_agents_run_is_read_whole(run, save):
    history, oslo = turnkeep.read(save(run.all_messages())), {"city": "Oslo"}
    assert history.system_prompt == "Be brief.\n\nBe kind."
    assert outline(history) == [
        ("user", "Where?", ("image/png", PIXEL_URL), ("image/png", "https://a.example/b.png")),
        (
            "assistant",
            ("reasoning", "Hm."),
            ("weather", oslo, "completed", '{"degrees":21,"rain":null}'),
            ("photo", oslo, "completed", "The harbour"),
            ("tide", oslo, "error", "Name a port."),
        ),
        ("assistant", "Sunny."),
    ]
    assert history.messages[1].parts[2].state.attachments[0].url == PIXEL_URL
    assert history.usage.by_model == {"mine": turnkeep.Usage(80, 40, 20, 120)}
    assert_valid(history)


def test_objects_go_wherever_messages_do(run, store):
    session, messages = store.session("s"), [*run.all_messages(), {"role": "user", "content": "More."}]
    session.replace(messages)
    assert outline(session) == outline(Conversation(messages=messages))
    session.add_response(run.all_messages()[1])
    assert [call.name for call in session.pending_tool_calls] == ["weather", "photo", "tide"]


@each_way
def test_the_latest_instructions_are_sent_and_all_are_kept(save):
    reply = theirs.ModelResponse([theirs.TextPart("Sunny.")])
    history = turnkeep.read(
        save([asking(instructions="It is May."), reply, asking(instructions="It is June.")])
    )
    request = history.request("anthropic")
    assert (request["system"], request.repairs) == ("It is June.", ())
    assert "It is May." not in said(request)
    assert ("system", "It is May.") in outline(history)


@each_way
@pytest.mark.parametrize(
    ("vendor", "model", "format", "fields"),
    [
        ("anthropic", "claude-sonnet-4-6", "anthropic", {}),
        ("anthropic", "claude-sonnet-4-6", "anthropic", {"id": "redacted_thinking"}),
        ("bedrock", "us.anthropic.claude-sonnet-4-6", "bedrock", {}),
        ("openai", "gpt-5.5", "openai-responses", {"id": "rs_1"}),
        ("google-gla", "gemini-3.6-flash", "gemini", {}),
    ],
)
def test_signed_reasoning_goes_back_to_its_provider_alone(save, vendor, model, format, fields):
    thought = theirs.ThinkingPart("Hm.", signature="U0lHTkVE", provider_name=vendor, **fields)
    reply = theirs.ModelResponse([thought, theirs.TextPart("Sunny.")], model_name=model, provider_name=vendor)
    history = turnkeep.read(save([asking(), reply, asking()]))
    assert str(history.request(format, model=model)).count("U0lHTkVE") == 1
    assert "U0lHTkVE" not in str(history.request("openai-chat", model="gpt-4.1"))


SOURCE = theirs.Citation([theirs.WebCitationSource("https://a.example/")])
ERRORS = [{"type": "missing", "loc": ("city",), "msg": "said 1", "input": {}}]
REQUEST_PARTS = [
    theirs.SystemPromptPart("said 2"),
    theirs.UserPromptPart([theirs.TextContent("said 3"), theirs.StructuredContent({"a": "said 4"})]),
    theirs.UserPromptPart(
        [theirs.UploadedFile("file_1", "anthropic"), theirs.DocumentUrl("https://a.example/c.pdf")]
    ),
    theirs.SpeechPart(speaker="user", transcript="said 5"),
    theirs.ToolReturnPart("gone", "said 6", "c9"),
    theirs.RetryFeedbackPart(ERRORS, retry=theirs.RetryInfo("validation_error")),
    theirs.CompactionPart("said 7"),
    theirs.InstructionDeltaPart(id=None, content="said 8"),
    theirs.UnknownCapabilityPart(content="said 9", kind="app.note", source=theirs.UserSource()),
    theirs.ToolAvailabilityDeltaPart(tools_added=["tide"]),
    theirs.CapabilityLoadDeltaPart(loaded=["sea"]),
    theirs.ModelSettingsDeltaPart(settings={}),
    theirs.InstructionBaselinePart(instructions=[]),
]
RESPONSE_PARTS = [
    theirs.NativeToolCallPart("web_search", {"query": "said 10"}, "s1"),
    theirs.NativeToolReturnPart("web_search", [{"title": "said 11"}], "s1"),
    theirs.ThinkingPart("Hm."),
    theirs.TextPart("said 12", citations=[SOURCE]),
    theirs.FilePart(IMAGE),
    theirs.SpeechPart(speaker="assistant", transcript="said 13"),
    theirs.CompactionPart("said 14", provider_name="anthropic"),
    theirs.ToolCallPart("weather", '{"city": "said 15"}', "c1"),
]


@each_way
def test_every_kind_of_part_reaches_a_model(save):
    history = turnkeep.read(save([asking(), theirs.ModelResponse(RESPONSE_PARTS), asking(*REQUEST_PARTS)]))
    sent = said(history.request("openai-chat"))
    assert [number for number in range(1, 16) if f"said {number}" not in sent] == []
    assert {"type": "file", "file_id": "file_1"} in [
        block.get("source")
        for turn in history.request("anthropic")["messages"][2:]
        for block in turn["content"]
    ]
    assert_valid(history)


def test_those_are_all_the_kinds_that_it_has():
    unions = (typing.get_args(one)[0] for one in (theirs.ModelRequestPart, theirs.ModelResponsePart))
    kinds = {typing.get_args(one)[0].part_kind for union in unions for one in typing.get_args(union)}
    assert kinds - {one.part_kind for one in REQUEST_PARTS + RESPONSE_PARTS} == {"retry-prompt"}


def test_what_earlier_versions_wrote():
    call = {"part_kind": "tool-call", "tool_name": "weather", "args": {}, "tool_call_id": None}
    retry = {"part_kind": "retry-prompt", "tool_name": "weather", "content": "Name a city."}
    usage = {"requests": 1, "request_tokens": 7, "response_tokens": 3, "details": None}
    history = turnkeep.read(
        [
            {"kind": "response", "parts": [call], "usage": usage},
            {"kind": "request", "parts": [retry, retry | {"tool_name": None}]},
        ]
    )
    assert outline(history) == [
        ("assistant", ("weather", {}, "error", "Name a city.")),
        ("user", "Name a city."),
    ]
    assert history.messages[1].parts[0].synthetic
    assert history.usage.total == 10


def test_an_interrupted_response_is_cut_and_its_calls_never_run():
    reply = theirs.ModelResponse([theirs.ToolCallPart("weather", "{}", "c1")], state="interrupted")
    history = Conversation().with_user_message("Hi").with_assistant_message(reply)
    assert (history.messages[1].status, history.pending_tool_calls) == ("cut", [])
