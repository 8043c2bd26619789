"""Names, hosts and caching, and requests that servers are known to take."""

import dataclasses
import json

import pytest

import turnkeep
from tests.providers.made_up import asked, attached, chat_call, claude, completion, picture
from tests.support import STOCK, call, rules, said, turns
from turnkeep import Profile
from turnkeep._operations.check import check
from turnkeep._operations.read_sources import read_source

ARN = "arn:aws:bedrock:eu-west-1:000000000000:"


@pytest.mark.parametrize(
    ("model", "family", "host"),
    [
        ("gpt-5-australiaeast", "openai", ""),
        ("australiaeast", "", ""),
        ("orchestral-1", "", ""),
        ("casanova-7b", "", ""),
        ("kimiko-13b", "", ""),
        ("prod_GPT4o_eastus", "gpt-4", ""),
        ("ft:gpt-4o:claude-team::a1", "gpt-4", ""),
        ("openai-gpt-4.1", "gpt-4", ""),
        ("openai.gpt-oss-120b-1:0", "gpt-oss", ""),
        ("databricks-claude-sonnet-4-6", "claude-4.6", ""),
        ("claude-4-sonnet", "claude-4.5", ""),
        ("deepseek-r1-distill-llama-70b", "deepseek", ""),
        ("us.deepseek.v3-v1:0", "deepseek-chat", ""),
        ("us.mistral.pixtral-large-2502-v1:0", "mistral", ""),
        ("moonshot.kimi-k2-thinking", "kimi", ""),
        ("zai-glm-4.7", "glm", ""),
        ("MiniMax-M2", "minimax", ""),
        ("sonar-pro", "sonar", ""),
        ("x-ai/grok-4", "grok", "gateway"),
        ("ollama/phi4", "", "gateway"),
        ("meta-llama/Llama-3.3-70B-Instruct", "llama", "gateway"),
        ("projects/claude-lab/models/gemini-2.5-pro", "gemini-2", ""),
        ("groq/openai/gpt-oss-120b", "gpt-oss", "groq"),
        ("azure/support-bot", "openai", "azure"),
        (f"{ARN}inference-profile/eu.anthropic.claude-sonnet-4-6", "claude-4.6", ""),
        (f"{ARN}application-inference-profile/abc123", "", ""),
    ],
)
def test_a_name_matches_by_its_parts(model, family, host):
    profile = Profile.of("openai-chat", model)
    assert (profile.family, profile.host) == (family, host)


def after_a_call(reply, *target, **options):
    session = asked(system_prompt="Be brief.", tools=[STOCK])
    if target:
        session.request(*target, **options)
    (made,) = session.add_response(reply).tool_calls
    session.add_tool_result(made.id, made.name, "41")
    return session


def test_kimi_gets_reasoning_beside_another_models_call():
    session = after_a_call(claude(call("a")))
    for options in ({"model": "kimi-k2.5"}, {"model": "house", "profile": "kimi"}):
        assert turns(session.request("openai-chat", **options))[2]["reasoning_content"]


@pytest.mark.parametrize("host", ["groq", "cerebras"])
def test_a_strict_host_gets_reasoning_under_its_own_key_and_no_other_hosts_keys(host):
    thought = {"reasoning_content": "Hm.", "reasoning_details": [{"type": "reasoning.text", "text": "Hm."}]}
    session = after_a_call(completion(model="gpt-oss-120b", tool_calls=[chat_call()], **thought))
    sent = turns(session.request("openai-chat", model="gpt-oss-120b", profile=host))[2]
    assert sent == {"role": "assistant", "content": None, "reasoning": "Hm.", "tool_calls": [chat_call()]}


def test_perplexity_gets_turns_that_alternate_and_minimax_one_system_message():
    messages = [{"role": role, "content": "Hi"} for role in ("system", "system", "user", "user")]
    for options, roles in (({"profile": "perplexity"}, 2), ({"profile": "minimax"}, 3)):
        assert len(turns(turnkeep.read(messages).request("openai-chat", model="house", **options))) == roles


@pytest.mark.parametrize(
    ("format", "model", "call_id"),
    [
        ("openai-chat", "house", "functions.stock:0"),
        ("openai-chat", "google/gemini-2.5-flash", "tool_" + "x" * 60),
        ("anthropic", "kimi-k2.5", "functions.stock:0"),
        ("bedrock", "moonshot.kimi-k2-thinking", "functions.stock:0"),
        ("openai-responses", "house", "x" * 70),
    ],
)
def test_a_models_own_call_ids_return_to_it_unchanged_and_are_renamed_for_others(format, model, call_id):
    use = {"toolUse": {"toolUseId": call_id, "name": "stock", "input": {}}}
    reply = {
        "openai-chat": completion(tool_calls=[chat_call(call_id)]),
        "anthropic": claude(call(call_id)),
        "bedrock": {"output": {"message": {"content": [use]}}, "stopReason": "tool_use"},
        "openai-responses": {
            "output": [{"type": "function_call", "call_id": call_id, **chat_call()["function"]}]
        },
    }[format]
    session = after_a_call(reply, format, model=model)
    assert said(session.request(format, model=model)).count(call_id) == 2
    assert call_id not in said(session.request("openai-chat", model="another"))


def test_an_unknown_model_gets_no_made_up_turn_and_loses_no_key():
    session = after_a_call(claude("I will look.", call("toolu_1")))
    session.add_user_message({"role": "user", "name": "ann", "content": "And?"})
    sent = turns(session.request("openai-chat", model="house"))
    assert [turn["role"] for turn in sent] == ["system", "user", "assistant", "tool", "user"]
    assert (sent[2]["content"], len(sent[3]["tool_call_id"]), sent[4]["name"]) == ("I will look.", 9, "ann")


def test_data_from_before_a_profile_was_named_still_returns_but_not_to_another_account():
    session = after_a_call(
        completion(tool_calls=[chat_call()], reasoning="Hm."), "openai-chat", model="house"
    )
    other = dataclasses.replace(Profile.of("openai-chat", "house", "glm"), issuer="second account")
    returned = [
        "Hm." in said(session.request("openai-chat", model="house", profile=one)) for one in ("glm", other)
    ]
    assert returned == [True, False]


def test_data_that_was_stored_as_another_makers_returns_to_the_model_that_made_it():
    reply = completion(tool_calls=[chat_call()], reasoning="Hm.", model="phi4")
    session = after_a_call(reply, "openai-chat", model="ollama/phi4", profile="llama")
    assert session.messages[1].info.origin.issuer == "meta"
    names = ("ollama/phi4", "ollama/phi3")
    assert ["Hm." in said(session.request("openai-chat", model=one)) for one in names] == [True, False]


def test_azure_and_openai_do_not_get_each_others_encrypted_reasoning():
    reasoning = {"type": "reasoning", "id": "rs_1", "summary": [], "encrypted_content": "sealed"}
    reply = {"status": "completed", "output": [reasoning, {"type": "message", "content": "Hi."}]}
    for issuer in (None, "azure"):
        session = asked()
        session.request("openai-responses", model="gpt-5", profile=issuer)
        session.add_response(reply)
        for target in (None, "azure"):
            request = session.request("openai-responses", model="gpt-5", profile=target)
            assert ("sealed" in said(request)) == (target == issuer)


@pytest.mark.parametrize(
    ("format", "model", "profile", "cache", "marks", "reported"),
    [
        ("openai-chat", "anthropic/claude-sonnet-4.6", "openrouter", "1h", 3, False),
        ("openai-chat", "anthropic/claude-sonnet-4.6", None, True, 3, False),
        ("openai-chat", "google/gemini-2.5-pro", "openrouter", True, 1, False),
        ("openai-chat", "google/gemini-2.5-pro", "openrouter", "1h", 1, True),
        ("openai-chat", "qwen3-max", None, "1h", 3, True),
        ("openai-chat", "gpt-5", None, True, 0, False),
        ("openai-chat", "gpt-5", None, "1h", 0, True),
        ("openai-chat", "qwen3-max", "groq", True, 0, False),
        ("openai-chat", "house", None, True, 0, True),
        ("openai-responses", "anthropic/claude-sonnet-4.6", "openrouter", True, 0, True),
        ("gemini", "gemini-3-pro", None, True, 0, False),
        ("bedrock", "us.amazon.nova-pro-v1:0", None, "1h", 3, True),
        ("bedrock", "anthropic.claude-3-haiku-20240307-v1:0", None, True, 0, True),
        ("bedrock", f"{ARN}application-inference-profile/abc123", None, True, 0, True),
        ("bedrock", f"{ARN}application-inference-profile/abc123", "claude-4.6", "1h", 4, False),
    ],
)
def test_cache_marks_go_where_the_host_honours_them_or_their_lack_is_reported(
    format, model, profile, cache, marks, reported
):
    request = after_a_call(claude(call("a"))).request(format, model=model, profile=profile, cache=cache)
    text = json.dumps(request)
    assert (text.count("cache_control") + text.count("cachePoint"), "X7" in rules(request)) == (
        marks,
        reported,
    )
    assert text.count('"1h"') == (marks if cache == "1h" and not reported else 0)


def verdict(body, format):
    return check(read_source(body, format), format, body["model"], None)


def chat(*messages, **more):
    return "openai-chat", {"messages": list(messages), **more}


def user(content):
    return {"role": "user", "content": content}


def converse(*contents):
    turns = [{"role": ("user", "assistant")[at % 2], "content": one} for at, one in enumerate(contents)]
    tool = {"toolSpec": {"name": "stock", "inputSchema": {"json": {"type": "object"}}}}
    return "bedrock", {"messages": turns, "toolConfig": {"tools": [tool]}}


_REPLY, _RESULT = {"role": "assistant", "tool_calls": [chat_call("a" * 9)]}, {"role": "tool", "content": "41"}
_RESULT |= {"tool_call_id": "a" * 9}
_ROUND = [{"role": "assistant", "content": [call("a")]}, user([{"type": "tool_result", "tool_use_id": "a"}])]
_USE, _TEXT = {"toolUse": {"toolUseId": "a", "name": "stock", "input": {}}}, {"text": "Kept."}
_IMAGE = {"image": {"format": "png", "source": {"bytes": attached(picture(), "image/png")["source"]["data"]}}}
_DOCUMENT = {"document": {"format": "txt", "name": "my_notes", "source": {"bytes": "SGku"}}}
_PLAIN_THOUGHT = {"type": "reasoning", "id": "7f", "encrypted_content": None, "summary": []}
_PLAIN_THOUGHT |= {"content": [{"type": "reasoning_text", "text": "Kept."}]}
_OUTPUT = {"type": "function_call_output", "call_id": "a", "output": "Kept."}
_SEARCH = {"type": "tool_search_call", "call_id": "a", "execution": "client", "arguments": {}}
_ASKED = {"role": "model", "parts": [{"functionCall": {"name": "stock"}}]}


def _result(block):
    return {"toolResult": {"toolUseId": "a", "content": [block]}}


def _response(name):
    return {"functionResponse": {"name": name, "response": {"output": "Kept."}}}


ACCEPTED = {
    "claude-sonnet-4-5": [
        ("anthropic", {"messages": [{"role": "assistant", "content": "Kept."}, user("Hi")]}),
        ("anthropic", {"messages": [user("Kept."), *_ROUND, *_ROUND]}),
        converse([_TEXT], [_USE], [_result(_TEXT), _TEXT, _DOCUMENT]),
        converse([_TEXT, _DOCUMENT, {"text": "\n"}, {"cachePoint": {"type": "default"}}]),
        chat(*[{"role": "system", "content": "Kept."}] * 2, user("Hi")),
    ],
    "llama4-maverick": [
        converse([_TEXT], [_USE], [_result(_IMAGE)]),
        chat(user("Kept."), _REPLY, _RESULT, user("And?")),
    ],
    "gpt-5": [
        chat({"role": "system", "content": "Kept."}, user("")),
        ("openai-responses", {"input": [user("")], "instructions": "Kept."}),
        ("openai-responses", {"input": [_OUTPUT], "previous_response_id": "resp_1"}),
        ("openai-responses", {"input": [user("Hi"), _SEARCH, _OUTPUT]}),
        ("openai-responses", {"prompt": {"id": "pmpt_1"}, "instructions": "Kept."}),
    ],
    "openai/gpt-5": [chat(user("Kept."), tools=[{"type": "openrouter:web_search"}])],
    "deepseek-v4-flash": [
        ("openai-responses", {"input": [_PLAIN_THOUGHT, {"role": "assistant", "content": "Hi"}, user("Hi")]}),
        chat(user("Kept."), _REPLY, _RESULT, thinking={"type": "disabled"}),
        chat(user("Hi"), _REPLY, _RESULT, {"role": "assistant", "content": "41"}, user("Kept.")),
    ],
    "mistral-large-latest": [
        chat(
            user("Kept."),
            _REPLY | {"prefix": False, "tool_calls": [chat_call("a" * 9) | {"index": 0}]},
            _RESULT,
        ),
        chat(
            user("Hi"),
            user("Hi"),
            {"role": "assistant", "content": "Kept.", "prefix": True, "tool_calls": []},
        ),
    ],
    "glm-4.7": [
        (
            "anthropic",
            {
                "messages": [
                    "Hi",
                    {"role": "assistant", "content": [{"type": "thinking", "thinking": "Kept."}, "Hi"]},
                ]
            },
        ),
    ],
    "gemini-2.5-flash": [
        (
            "gemini",
            {"contents": [{"parts": [{"text": ""}, _TEXT]}, {"role": "model", "parts": [{"text": ""}]}]},
        ),
        ("gemini", {"contents": "Kept.", "tools": {"function_declarations": [{"name": "stock"}]}}),
        ("gemini", {"contents": ["Hi", _ASKED, {"parts": [_response("stock"), {"text": "And?"}]}]}),
        ("gemini", {"contents": ["Hi", _ASKED, {"parts": [_response("an id in place of a name")]}]}),
    ],
}


@pytest.mark.parametrize(
    ("model", "format", "body"), [(model, *case) for model, cases in ACCEPTED.items() for case in cases]
)
def test_what_a_server_takes_is_no_fault_and_keeps_its_words(model, format, body):
    body = body | {"model": model}
    assert verdict(body, format).faults == []
    assert "Kept." in said(turnkeep.read(body, format).request(format, model=model))


@pytest.mark.parametrize(
    ("model", "format", "body", "rule"),
    [
        ("gpt-5", *chat(user(None)), "C4"),
        ("gpt-5", *chat(), "L3"),
        ("kimi-k2.5", *chat(user("Hi"), {"role": "assistant", "content": ""}, user("Hi")), "C4"),
        ("kimi-k2.5", *chat(user("Hi"), _REPLY, _RESULT), "D1"),
        ("qwen3.5", *chat(user("Hi"), {"role": "system", "content": "Late."}), "L2"),
        ("gpt-5", *chat(user("Hi"), tools=[{"type": "openrouter:web_search"}]), "X5"),
        ("gpt-5", "openai-responses", {"input": [_OUTPUT]}, "R2"),
        ("gemini-2.5-flash", "gemini", {"contents": [{"parts": [{}, _TEXT]}]}, "G10"),
        ("llama4-maverick", *converse([_TEXT], [_USE], [_result(_TEXT), _TEXT]), "B6"),
    ],
)
def test_its_near_neighbour_that_is_refused_is_still_a_fault(model, format, body, rule):
    assert [fault.rule for fault in verdict(body | {"model": model}, format).faults] == [rule]


def test_an_output_for_a_call_that_the_server_holds_goes_as_an_output():
    request = turnkeep.read([_OUTPUT]).request("openai-responses", model="gpt-5", conversation="conv_1")
    assert (request["input"], request.repairs) == ([_OUTPUT], ())
