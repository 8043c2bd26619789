"""`output_type`: each provider's own structured output, validated."""

import dataclasses
import datetime
import json
from typing import Literal

import jsonschema
import pydantic
import pytest

import turnkeep
from tests import fakes
from tests.agent.support import CHAT, run_sync, use, words
from tests.fakes import MODELS, Reply
from tests.ingest.test_replies import sdk_call
from tests.providers.made_up import asked, claude, script
from tests.support import assert_valid, said


@dataclasses.dataclass
class Due:
    on: datetime.date
    note: str | None = None


class Ticket(pydantic.BaseModel):
    kind: Literal["bug"]
    urgency: int = pydantic.Field(ge=1, le=5)
    due: Due = pydantic.Field(description="When.")


ANSWER = {"kind": "bug", "urgency": 2, "due": {"on": "2027-01-05", "note": None}}
TICKET = Ticket(kind="bug", urgency=2, due=Due(datetime.date(2027, 1, 5)))
# Where each SDK puts the schema on the wire.
PATHS = {
    "anthropic": "output_config format schema",
    "openai-chat": "response_format json_schema schema",
    "openai-responses": "text format schema",
    "gemini": "generationConfig responseJsonSchema",
    "gemini-interactions": "response_format schema",
    "bedrock": "outputConfig textFormat structure jsonSchema schema",
}


@pytest.mark.parametrize("format", MODELS)
def test_it_goes_out_as_the_providers_own(format):
    seen, session = [], asked()
    client = fakes.client(format, [Reply(json.dumps(ANSWER))], seen=seen)
    outcome = turnkeep.run(
        session, sdk_call(format, client), format=format, model=MODELS[format], output_type=Ticket
    )
    assert (outcome.reason, outcome.output, outcome.to_dict()["output"]) == ("finished", TICKET, ANSWER)
    assert list(session.follow())[-1].outcome.output == ANSWER
    schema = seen[0]
    for key in PATHS[format].split():
        schema = schema[key]
    schema = json.loads(schema) if format == "bedrock" else schema
    jsonschema.validate(ANSWER, schema)
    assert not jsonschema.Draft202012Validator(schema).is_valid(ANSWER | {"other": 1})
    assert schema["properties"]["urgency"] == {"type": "integer", "description": '{"maximum":5,"minimum":1}'}
    assert schema["properties"]["due"] == {"$ref": "#/$defs/Due"}
    assert ("note" in schema["$defs"]["Due"]["required"]) == format.startswith("openai")


def test_it_asks_again_once_and_says_what_was_wrong(run):
    session, wrong = asked(), claude(json.dumps(ANSWER | {"urgency": 9}))
    model = script(claude(use("look")), wrong, claude(json.dumps(ANSWER)))
    assert run(session, model, {"look": dict}, output_type=Ticket).output == TICKET
    assert "urgency: Input should be less than or equal to 5" in said(model.seen[2])
    assert session.messages[-2].parts[0].synthetic
    assert_valid(session)
    assert run(session, script(), output_type=Ticket).output == TICKET

    outcome = run(session := asked(), model := script(wrong), output_type=Ticket)
    assert (outcome.reason, outcome.output, len(model.seen)) == (
        "cut",
        None,
        2,
    ) and "urgency" in outcome.error
    assert list(session.follow())[-1].outcome == outcome


class Tree(pydantic.BaseModel):
    children: list["Tree"]


@pytest.mark.parametrize(
    ("kind", "answer", "value"),
    [
        (list[int], '{"value": [1, 2]}', [1, 2]),
        (bool, '<think>Is it?</think>\n{"value": false}', False),
        (Due | None, '{"value": null}', None),
        (dict[str, int], '{"a": 1}', {"a": 1}),
        (Tree, '{"children": [{"children": []}]}', Tree(children=[Tree(children=[])])),
    ],
)
def test_any_type_goes_out_as_an_object(kind, answer, value):
    *_, end = turnkeep.stream(asked(), model := script(words(answer)), output_type=kind, **CHAT)
    sent = model.seen[0]["response_format"]["json_schema"]
    assert (end.outcome.reason, end.outcome.output) == ("finished", value)
    assert (sent["schema"]["type"], sent["strict"]) == ("object", kind != dict[str, int])


def test_a_reply_that_did_not_finish_is_not_judged():
    outcome = run_sync(asked(), model := script(claude('{"kind', stop="max_tokens")), output_type=Ticket)
    assert (outcome.reason, outcome.output, len(model.seen)) == ("length", None, 1)


def test_it_joins_the_callers_settings_and_refuses_to_override_them():
    config = {"effort": "low"}
    run_sync(asked(), model := script(claude(json.dumps(ANSWER))), output_type=Ticket, output_config=config)
    assert (list(model.seen[0]["output_config"]), config) == (["effort", "format"], {"effort": "low"})
    for options in (
        CHAT | {"response_format": {"type": "json_object"}},
        {"format": "gemini", "config": {"responseMimeType": "text/plain"}},
    ):
        with pytest.raises(turnkeep.InvalidInput, match="leave out"):
            run_sync(asked(), script(), output_type=Ticket, **options)
    with pytest.raises(turnkeep.InvalidInput, match="free keys"):
        run_sync(asked(), script(), output_type=dict[str, int])
