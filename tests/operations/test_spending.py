"""What a reply, a session and a whole store have spent, and what that costs at one's own prices."""

import copy
import json
import pickle
import sys
import time
from datetime import UTC, datetime, timedelta, timezone

import pytest

import turnkeep
from tests import fakes
from tests.engine.meter import metered
from tests.support import DATA
from turnkeep import InvalidInput, Session, Usage

PRICES = {"mine": {"input": 2, "output": 10}}


def reply(tokens, model="mine", **counts):
    return fakes.reply(
        "openai-chat", fakes.Reply("Ho", model=model, input_tokens=tokens, **{"output_tokens": 0} | counts)
    )


def spend(session, *amounts, model="mine"):
    value = session.conversation
    for tokens in amounts:
        value = value.with_user_message("Hi").with_assistant_message(reply(tokens, model))
    session.save(value)
    return session


def test_a_store_adds_up_every_branch_without_loading_a_message(store):
    spend(store.session("long", owner="ann"), *[10] * 40).clear()
    spend(store.session("child", parent="long"), 3, model="gpt-4.1")
    spend(store.session("bobs", owner="bob"), 5000)
    store.session("empty")
    with metered(store) as counts:
        usage = store.usage()
        assert {name: one.input for name, one in usage.by_model.items()} == {"mine": 5400, "gpt-4.1": 3}
        assert store.usage(owner="ann").input == store.scoped("ann").usage().input == 403
    assert counts["messages"] == 0 < counts["entries"]
    assert usage == sum(store.session(info.id).usage for info in store.sessions())
    store.delete("long")
    assert (store.usage().input, store.usage(owner="nobody")) == (5000, Usage())


def test_what_forks_inherited_counts_once_even_when_their_origin_is_gone(any_store):
    origin = spend(any_store.session("origin"), 100, 100)
    spend(spend(origin.fork("fork"), 20).fork("fork-of-fork"), 3)
    origin.fork("partial", at="msg_0002")
    assert (any_store.usage().input, any_store.session("fork").usage.input) == (223, 220)
    any_store.delete("origin")
    assert any_store.usage().input == 223


def test_equal_replies_in_the_same_millisecond_were_each_paid_for(monkeypatch):
    store, now = turnkeep.open("memory:"), time.time_ns()
    monkeypatch.setattr(time, "time_ns", lambda: now)
    for name in "ab":
        spend(store.session(name), 10)
    assert store.usage().input == 20


def test_since_goes_by_each_replys_time(any_store, monkeypatch):
    long_ago = time.time_ns() - 40 * 86_400 * 10**9
    with monkeypatch.context() as patch:
        patch.setattr(time, "time_ns", lambda: long_ago)
        spend(any_store.session("idle"), 100)
        spend(any_store.session("busy"), 20)
    spend(any_store.session("busy"), 3).fork()
    last_week = datetime.now(timezone(timedelta(hours=-11))) - timedelta(days=7)
    limits = [
        timedelta(days=30),
        last_week,
        timedelta(days=50),
        timedelta.max,
        datetime.min.replace(tzinfo=UTC),
    ]
    assert [any_store.usage(since=since).input for since in limits] == [3, 3, 123, 123, 123]
    assert any_store.usage(since=datetime.max.replace(tzinfo=UTC)) == Usage()


def test_bad_arguments_are_refused(either_store):
    for since in (datetime(2026, 1, 1), timedelta(days=-1), "30d", 30):
        with pytest.raises(InvalidInput, match="since"):
            either_store.usage(since=since)
    for use in (lambda: either_store.usage(owner=7), lambda: either_store.scoped("ann").usage(owner="bob")):
        with pytest.raises(InvalidInput, match="owner"):
            use()


def test_a_damaged_session_is_left_out_with_a_warning_at_the_callers_line(tmp_path):
    store = turnkeep.open(tmp_path, sync=False)
    spend(store.session("good"), 1)
    spend(store.session("torn"), 20)
    (tmp_path / "torn" / "session.meta.json").write_text("{")
    with pytest.warns(UserWarning, match="'torn' is not counted") as caught:
        assert store.usage().input == 1
    assert caught[0].filename == __file__


def test_a_long_sessions_usage_stays_as_it_was_when_it_was_read(store):
    session = spend(store.session("s"), *[1000] * 30, model="gpt-4.1")
    expected = pytest.approx(session.conversation.usage.cost)
    grown, pickled, copied, deleted = (store.session("s").usage for _ in range(4))
    pickled, copied = pickle.loads(pickle.dumps(pickled)), copy.deepcopy(copied)
    spend(session, *[7] * 30).replace(session.messages[1:])
    assert grown.cost == expected
    closed = spend(store.session("other"), *[1000] * 30, model="gpt-4.1").usage
    store.delete("s")
    store.close()
    for usage in (grown, pickled, copied, deleted, closed):
        assert (usage.cost, usage.by_model) == (expected, {"gpt-4.1": Usage(30_000)})


def test_the_cost_is_unknown_once_another_store_has_deleted_the_session(tmp_path):
    usage = spend(turnkeep.open(tmp_path, sync=False).session("s"), *[1000] * 30, model="gpt-4.1").usage
    turnkeep.open(tmp_path).delete("s")
    assert (usage.input, usage.cost, sum(usage.by_model.values()).input) == (30_000, None, 30_000)


def test_usages_can_be_summed_with_their_costs():
    one, other = (spend(turnkeep.Session(), *[10] * count, model="gpt-4.1").usage for count in (1, 30))
    total = sum([one, other, one])
    assert (total.input, total.cost) == (320, pytest.approx(32 * one.cost))
    for wrong in (lambda: 1 + one, lambda: one + 1, lambda: sum([one], None)):
        with pytest.raises(TypeError):
            wrong()


def test_own_prices_cover_each_count_and_leave_other_models_alone():
    session = spend(turnkeep.Session(), 1_000_000, model="gpt-4.1")
    listed = session.usage.cost
    counts = {"cached_tokens": 2_000_000, "output_tokens": 700_000, "reasoning_tokens": 300_000}
    session.add_response(reply(3_000_000, **counts))
    usage = spend(session, *[0] * 30).usage
    assert usage.cost is None and usage.priced({}).cost is None and usage.priced(PRICES) == usage
    assert usage.priced(PRICES).cost == pytest.approx(listed + 3 * 2 + 0.7 * 10)
    cheap_reads = {"mine": PRICES["mine"] | {"cache_read": 0}, "gpt-4.1": {"input": 0, "output": 0}}
    assert usage.priced(cheap_reads).cost == pytest.approx(2 + 0.7 * 10)
    assert (usage.priced(PRICES) + Usage()).by_model["mine"].cost == pytest.approx(13)


def test_a_cost_that_the_host_reported_stands():
    response = reply(1_000_000)
    response["usage"]["cost"] = 0.25
    assert turnkeep.Session().add_response(response).usage.priced(PRICES).cost == 0.25


@pytest.mark.parametrize(
    ("prices", "cause"),
    [
        (None, "my-model"),
        ({"input": 1, "output": 2}, "both input and output"),
        ({"mine": {"input": 1}}, "both input and output"),
        ({"mine": {"input": 1, "output": 2, "cache_reed": 0}}, "cache_read"),
        *(
            ({"mine": {"input": 1, "output": bad}}, "output price")
            for bad in (-1, "2", True, None, float("nan"))
        ),
    ],
)
def test_prices_of_the_wrong_shape_are_refused(prices, cause):
    with pytest.raises(InvalidInput, match=cause):
        Usage().priced(prices)


def exchange(session, format, model, **counts):
    session.add_user_message("Go")
    return session.add_response(fakes.reply(format, fakes.Reply("Done.", model=model, **counts)))


def test_usage_and_cost_by_message_model_and_session(store):
    session = store.session("s")
    first = exchange(
        session,
        "anthropic",
        "claude-sonnet-4-5",
        input_tokens=100_000,
        cached_tokens=60_000,
        output_tokens=1000,
    )
    exchange(session, "openai-chat", "gpt-4.1", input_tokens=20_000, output_tokens=500)
    session.undo_last()
    session.replace(session.messages[1:])
    usage = store.session("s").usage
    assert first.usage.cost == pytest.approx((40_000 * 3 + 60_000 * 0.3 + 1000 * 15) / 1e6)
    assert usage.by_model["gpt-4.1"].cost == pytest.approx((20_000 * 2 + 500 * 8) / 1e6)
    assert usage.cost == pytest.approx(0.153 + 0.044)
    assert (usage.total, usage.cache_hit_rate, session.conversation.usage) == (121_500, 0.5, first.usage)


def test_an_unknown_price_is_unknown(monkeypatch):
    session = Session()
    known = exchange(session, "openai-chat", "gpt-4.1")
    assert exchange(session, "openai-chat", "home-made").usage.cost is session.usage.cost is None
    assert known.usage.cost > 0
    monkeypatch.setitem(sys.modules, "genai_prices", None)
    assert known.usage.cost is None


@pytest.mark.parametrize("wrong", [{"tokens": {"input": -1, "output": 5}}, {"time": {"created": 10**18}}])
def test_an_impossible_count_or_time_makes_the_cost_unknown(wrong):
    export = json.loads((DATA / "opencode" / "text.json").read_text())
    for message in export["messages"]:
        if message["info"]["role"] == "assistant":
            message["info"] |= {"modelID": "claude-sonnet-4-6", "cost": 0, **wrong}
    assert turnkeep.read(export).usage.cost is None


def test_replies_that_report_no_usage_have_an_unknown_cost():
    session = turnkeep.Session()
    session.add_assistant_message("By hand.")
    assert session.usage.cost == 0
    session.add_response(
        {"model": "gpt-4.1", "choices": [{"message": {"content": "Hi"}, "finish_reason": "stop"}]}
    )
    assert session.usage.cost is None
