"""OpenAI Responses."""

from turnkeep._providers.openai_responses import client, errors, read
from turnkeep._providers.openai_responses.body import ResponsesBody
from turnkeep._providers.openai_responses.detect import ResponsesSigns
from turnkeep._providers.openai_responses.render import ResponsesWriter
from turnkeep._providers.openai_responses.stream import ResponsesStream
from turnkeep._providers.openai_responses.tools import ResponsesTools
from turnkeep._wire.families import by_name
from turnkeep._wire.provider import Models, Provider, Reading

PROVIDER = Provider(
    name=read.FORMAT,
    title="OpenAI Responses",
    models=Models(
        "openai",
        by_name.OPENAI,
        # R14: models that do not reason refuse reasoning items, which only this format has.
        adjusted={"gpt-4": {"reasoning": "none"}},
    ),
    signs=ResponsesSigns(),
    body=ResponsesBody(),
    read=Reading(
        read.read_item, read.read_content, read.read_response, read.read_prompt, output=read.read_lone_output
    ),
    writer=ResponsesWriter,
    stream=ResponsesStream,
    tools=ResponsesTools(),
    stops=errors.STOPS,
    errors=errors.WORDINGS,
    sdk=client.SDK,
)
