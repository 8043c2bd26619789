"""An interaction, into a reply with its status and its usage."""

import itertools

from turnkeep._errors import InvalidInput
from turnkeep._model.parts import Tokens
from turnkeep._model.values import FrozenDict
from turnkeep._providers.gemini_interactions.errors import STOPS
from turnkeep._providers.gemini_interactions.read import (
    INPUTS,
    INTERACTION,
    open_reply,
    read_model_step,
    steps_among,
)
from turnkeep._providers.gemini_interactions.whole_steps import HALF, STEP, whole_step
from turnkeep._wire.ending import Ending, cause_of, disjoint
from turnkeep._wire.fields import (
    Json,
    as_blocks,
    as_list,
    as_object,
    count_at,
    id_at,
    object_at,
    text_at,
    without_nulls,
)
from turnkeep._wire.reader import Reader
from turnkeep._wire.unread_keys import expect_all_read, expect_nothing_said

COUNTS = ("total_input_tokens", "total_tool_use_tokens", "total_output_tokens", "total_thought_tokens")
COUNTS_AND_TOTALS = (*COUNTS, "total_cached_tokens", "total_tokens")

_FAILURES = {"failed": "the interaction failed", "cancelled": "the interaction was cancelled"}


def steps_of(interaction: Json) -> list[Json]:
    if interaction.get("steps") is None and interaction.get("outputs"):
        # The API's first schema, in which some models still answer.
        steps = steps_among(as_blocks(interaction["outputs"]), "model_output")
    else:
        steps = [as_object(step, "a step") for step in as_list(interaction.get("steps"), '"steps"')]
    return list(map(without_nulls, steps))


def read_response(reader: Reader, response: Json, from_sdk: bool) -> Ending:
    # A stored interaction begins with the input that it answers.
    steps = list(itertools.dropwhile(lambda step: step.get("type") in INPUTS, steps_of(response)))
    if any(step.get("type") == "user_input" for step in steps):
        raise InvalidInput("this is a history, not a reply; pass its `steps` to replace()")
    status = text_at(response, "status")
    meaning = STOPS.meaning(status) if status else "stop"
    error = _failure(response, steps, status, meaning is None)
    _read_steps(reader, steps, ended_well=meaning == "stop" and not error)
    if not steps:
        expect_nothing_said(response, {"input"}, "steps")
    if interaction := text_at(response, "id"):
        draft = open_reply(reader)
        draft.keys = FrozenDict({**draft.keys, INTERACTION: interaction})
    tokens, context = _usage(response)
    model = text_at(response, "model") or text_at(response, "agent")
    return Ending(model, status, tokens, context, cut=meaning is None or bool(error), error=error)


def _read_steps(reader: Reader, steps: list[Json], ended_well: bool) -> None:
    draft = open_reply(reader)
    answered = {id_at(step, "call_id") for step in steps if text_at(step, "type").endswith("_result")}
    paired = answered.intersection(id_at(step, "id") for step in steps) - {""}
    for step in steps:
        if not (kind := text_at(step, "type")):
            raise InvalidInput('a step has no "type"')
        is_paired = id_at(step, "call_id" if kind.endswith("_result") else "id") in paired
        # A function call that comes with its result is an MCP server's, and no call of ours.
        if kind.endswith(("_call", "_result")) and (kind != "function_call" or is_paired):
            draft.parts.append(whole_step(step, STEP if is_paired or ended_well else HALF))
        elif kind == "model_output":
            expect_all_read(step, {"type"}, "content")
            read_model_step(reader, draft, {"type": kind, "content": step.get("content")})
        else:
            read_model_step(reader, draft, step)


def _failure(response: Json, steps: list[Json], status: str, unfinished: bool) -> str:
    """Under a good status, an interaction's `errors` are diagnostics of what it got over."""
    outputs = [step for step in (steps if unfinished else steps[-1:]) if step.get("type") == "model_output"]
    errors = [response.get("error"), *(step.get("error") for step in outputs)]
    errors += as_list(response.get("errors"), '"errors"') if unfinished else ()
    causes = dict.fromkeys(filter(None, map(cause_of, errors)))
    return cause_of("; ".join(causes)) or _FAILURES.get(status, "")


def _usage(response: Json) -> tuple[Tokens | None, int]:
    """The tokens, and the size of the prompt where they cover more than one pass over it."""
    if not (usage := object_at(response, "usage")):
        return None, 0
    context, tool_use, output, thoughts = (count_at(usage, key) for key in COUNTS)
    total = count_at(usage, "total_tokens") or context + tool_use + output + thoughts
    # Thoughts are normally extra to the output. The rest of the total is what the server's own tools read.
    written = min(output + thoughts, max(total - context, 0))
    prompt = total - written
    cached = min(count_at(usage, "total_cached_tokens"), prompt)
    # The SDK adds up the requests that a long reply took. With `store=False` only their times show that.
    requests = as_list(response.get("continuation_ids"), '"continuation_ids"')
    if len(requests) > 1 or (not requests and response.get("created") != response.get("updated")):
        context = count_at(usage, "initial_input_tokens") or context
    return disjoint(prompt, written, min(thoughts, written), cached, 0), context if context != prompt else 0
