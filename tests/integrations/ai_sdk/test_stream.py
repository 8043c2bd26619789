"""Events as server-sent lines. test_real_client.py has what the client makes of them."""

import asyncio
import threading

import pytest

import turnkeep
from tests import fakes
from tests.agent.support import CHAT, stalling, use, words
from tests.fakes import Reply
from tests.integrations.ai_sdk.support import Shop, chunks, deciding, page
from tests.providers.made_up import CLAUDE, asked, chunk, claude, script
from turnkeep.integrations._ai_sdk import lines as framing
from turnkeep.integrations.ai_sdk import accept, ui_stream


def said(found):
    return "".join(one["delta"] for one in found if one["type"] == "text-delta")


def kinds(found):
    return [one["type"] for one in found if not one["type"].endswith("-delta")]


@pytest.mark.parametrize("format", fakes.MODELS)
def test_a_run_and_its_followers_give_the_same_chunks_for_every_provider(format):
    replies = iter([Reply("Looking.", [("c1", "find", {"order": 7})], "Hm."), Reply("Lost.")])
    session, options = asked(), {"format": format, "model": fakes.MODELS[format]}
    model = lambda **request: iter(fakes.events(format, next(replies)))  # noqa: E731
    events = list(turnkeep.stream(session, model, Shop().tools, **options))

    async def follow():
        return [line async for line in ui_stream(turnkeep.AsyncSession(session).follow())]

    for found in (
        chunks(ui_stream(events)),
        chunks(ui_stream(session.follow())),
        chunks(asyncio.run(follow())),
    ):
        assert found[0] == {"type": "start", "messageId": page(session)[1]["id"]}
        assert said(found) == "Looking.Lost." and found[-1] == {"type": "finish", "finishReason": "stop"}
        assert kinds(found)[1:-1] == [
            *("start-step", "reasoning-start", "reasoning-end", "text-start", "text-end"),
            *("tool-input-available", "tool-output-available", "finish-step"),
            *("start-step", "text-start", "text-end", "finish-step"),
        ]


def test_events_carry_all_that_is_needed_through_a_list():
    (shop := Shop()).run(session := asked(), script(claude("Sure. ", use("refund", euros=3))))
    accept(session, deciding(session, {"approved": False}))
    events = list(shop.run(session, script(claude("Fine.")), turnkeep.stream))
    posted, resumed = chunks(ui_stream(events)), chunks(ui_stream(list(session.follow())))
    assert (posted[0], said(posted)) == ({"type": "start"}, "Fine.") and "tool-output-denied" in kinds(posted)
    assert (resumed[0]["messageId"], said(resumed)) == (page(session)[1]["id"], "Sure. Fine.")
    assert events[0] == next(session.follow()) and events[0].to_dict().keys() == {"type", "cursor"}


def test_from_any_cursor_it_gives_the_rest_in_whole_parts():
    session, model = asked(), script(claude("One.", use("find", order=7)), claude("Two."))
    events = list(Shop().run(session, model, turnkeep.stream))
    for at, event in enumerate(events[:-1]):
        found = chunks(ui_stream(session.follow(after=event.cursor)))
        assert said(found) == "".join(one.text for one in events[at + 1 :] if one.type == "text_delta")
        assert kinds(found).count("text-start") == kinds(found).count("text-end")
        assert [kind for kind in kinds(found) if "tool" in kind][:1] in ([], ["tool-input-available"])


def raising(**request):
    raise RuntimeError("sk-secret")


def breaking(**request):
    yield chunk(content="So far")
    raise RuntimeError("sk-secret")


@pytest.mark.parametrize(
    "model",
    [raising, breaking, lambda **request: iter([chunk(content="Hi"), {"error": {"message": "sk-secret"}}])],
)
def test_a_failure_ends_the_stream_without_its_words(model):
    for lines in (
        list(ui_stream(turnkeep.stream(session := asked(), model, **CHAT))),
        ui_stream(session.follow()),
    ):
        found = chunks(lines)
        assert kinds(found)[-2:] == ["error", "finish"] and kinds(found).count("error") == 1
        assert "secret" not in repr(found)


def test_so_does_a_failure_of_the_events_which_is_logged(caplog):
    async def events():
        raise turnkeep.StoreUnavailable("db.internal is down")
        yield

    async def main():
        return [line async for line in ui_stream(events())]

    found = chunks(asyncio.run(main()))
    assert kinds(found) == ["start", "error", "finish"]
    assert "db.internal" in caplog.text and "db.internal" not in repr(found)


def test_a_tools_exception_is_not_shown_but_the_applications_words_are():
    def find():
        raise OSError("password=secret")

    for words_for, expected in ((None, "The tool failed."), (lambda call, error: "Try later.", "Try later.")):
        model = script(claude(use("find")), claude("Sorry."))
        events = turnkeep.stream(asked(), model, [find], on_tool_error=words_for, **CLAUDE)
        assert [one["errorText"] for one in chunks(ui_stream(events)) if "errorText" in one] == [expected]


@pytest.mark.parametrize(("stop", "reason"), [("max_tokens", "length"), ("refusal", "content-filter")])
def test_the_reason_for_an_early_end(stop, reason):
    events = turnkeep.stream(asked(), script(claude("Well", stop=stop)), **CLAUDE)
    assert chunks(ui_stream(events))[-1] == {"type": "finish", "finishReason": reason}


def test_closing_the_lines_stops_a_stream_but_not_a_followed_run():
    session, gate = asked(), threading.Event()
    own, follower = ui_stream(turnkeep.stream(session, stalling(gate), **CHAT)), ui_stream(session.follow())
    next(own), next(follower)
    follower.close()
    assert session.running
    own.close()
    assert not session.running and kinds(chunks(ui_stream(session.follow())))[-2:] == ["abort", "finish"]
    gate.set()


def test_a_silent_async_stream_sends_comments_and_can_be_closed(monkeypatch):
    monkeypatch.setattr(framing, "KEEP_ALIVE_SECONDS", 0.01)

    async def model(**request):
        yield words("So far")[0]
        await asyncio.sleep(30)

    async def main():
        lines, seen = ui_stream(turnkeep.stream_async(session := asked(), model, **CHAT)), ""
        while not ("So far" in seen and seen.endswith(": keep-alive\n\n")):
            seen += await anext(lines)
        await lines.aclose()
        return session

    assert not asyncio.run(main()).running


def test_other_values_are_refused():
    for events in (7, [{"type": "text_delta"}]):
        with pytest.raises(turnkeep.InvalidInput, match="the events of stream"):
            list(ui_stream(events))
