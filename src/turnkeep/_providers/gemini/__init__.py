"""Gemini generateContent, on the Gemini API and on Vertex."""

from turnkeep._providers.gemini import client, errors, read
from turnkeep._providers.gemini.body import GeminiBody
from turnkeep._providers.gemini.detect import GeminiSigns
from turnkeep._providers.gemini.render import GeminiWriter
from turnkeep._providers.gemini.stream import GeminiStream
from turnkeep._providers.gemini.tools import GeminiTools
from turnkeep._wire.families import by_name
from turnkeep._wire.provider import UNKNOWN_FAMILY, Models, Provider, Reading

PROVIDER = Provider(
    name=read.FORMAT,
    title="Gemini generateContent",
    models=Models(
        "google",
        by_name.GEMINI_3,
        adjusted={UNKNOWN_FAMILY: {"call_signatures": True}},
        hosts={"projects/|publishers/": "vertex"},
    ),
    signs=GeminiSigns(),
    body=GeminiBody(),
    read=Reading(read.read_item, read.read_content, read.read_response, read.read_prompt),
    writer=GeminiWriter,
    stream=GeminiStream,
    tools=GeminiTools(),
    stops=errors.STOPS,
    errors=errors.WORDINGS,
    sdk=client.SDK,
)
