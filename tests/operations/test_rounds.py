"""What changed in each round's prompt, and why the cache missed."""

import pytest

import turnkeep
from tests import fakes
from tests.support import STOCK
from turnkeep._model.setup import Setup
from turnkeep._operations.rounds import rounds_of

CLAUDE = "claude-sonnet-4-6"


class Chat:
    """Each prompt is 2,000 tokens longer than the last, and the cache has all of the last unless told."""

    def __init__(self, monkeypatch, format="anthropic", model=CLAUDE):
        self.seconds, self.size, self.format, self.model = 1_800_000_000, 0, format, model
        monkeypatch.setattr("time.time_ns", lambda: self.seconds * 10**9)
        self.session = turnkeep.Session("Be brief.")

    def turn(self, cached=None, call=None, counted=True, hour=False, **options):
        self.seconds += 10
        self.session.add_user_message("Go on. " * 100)
        cached, self.size = self.size if cached is None else cached, self.size + 2000
        written = self.size - cached if self.format == "anthropic" else 0
        calls = [(call, "stock", {})] if call else []
        reply = fakes.Reply(
            "Yes.", calls, input_tokens=self.size, cached_tokens=cached, cache_write_tokens=written
        )
        reply.model = self.model
        response = fakes.reply(self.format, reply)
        if hour:
            response["usage"]["cache_creation"] = {"ephemeral_1h_input_tokens": written}
        request = self.session.request(self.format, model=self.model, **options)
        self.session.add_response(response if counted else response | {"usage": None}, request=request)
        self.seconds += 10

    @property
    def rounds(self):
        return rounds_of(self.session.messages, Setup(), self.session.branches())

    @property
    def misses(self):
        return {one.number: [change.cause for change in one.causes] for one in self.rounds if one.missed}


@pytest.fixture
def chat(monkeypatch):
    chat = Chat(monkeypatch)
    for number in range(3):
        chat.turn(call=f"c{number}")
        chat.session.add_tool_result(f"c{number}", "stock", "bolts " * 200)
    return chat


def edit_the_first_question(chat):
    chat.session.replace([{"role": "user", "content": "Another start."}, *chat.session.messages[1:]])


def undo_a_compaction(chat):
    chat.session.compact(lambda _: "In short.", keep_tokens=0)
    chat.turn()
    chat.session.undo_compaction()


CHANGES = {
    "system prompt": lambda chat: chat.session.configure(system_prompt="Be long."),
    "tools": lambda chat: chat.session.configure(tools=[STOCK]),
    "model": lambda chat: setattr(chat, "model", "claude-haiku-4-5"),
    "compaction": lambda chat: chat.session.compact(lambda _: "In short.", keep_tokens=0),
    "pruning": lambda chat: chat.session.prune(keep_tokens=0, min_tokens=0),
    "edit: undo": lambda chat: chat.session.undo_last(),
    "edit: replace": edit_the_first_question,
    "edit: undo_compaction": undo_a_compaction,
    "edit: redact": lambda chat: chat.session.redact("bolts bolts"),
    "edit: result_limit": lambda chat: chat.session.configure(result_limit=20),
}


@pytest.mark.parametrize("name", CHANGES)
def test_each_change_is_the_cause_of_the_miss_that_follows_it(chat, name):
    CHANGES[name](chat)
    chat.turn(cached=0)
    missed = len(chat.rounds)
    chat.turn()
    assert chat.misses == {missed: [name.partition(":")[0]]}
    earlier = [change.sentence for one in chat.rounds if one.number != missed for change in one.changes]
    assert earlier == ["A summary, since undone, took the place of older messages."] * ("undo_" in name)


@pytest.mark.parametrize("name", CHANGES)
def test_a_change_that_the_cache_survives_is_shown_and_is_no_miss(chat, name):
    CHANGES[name](chat)
    chat.turn()
    assert chat.misses == {} and len(chat.rounds[-1].changes) == 1


def test_a_miss_says_how_much_was_lost_and_invents_no_cause(chat):
    chat.turn(cached=1000)
    assert (chat.rounds[-1].missed, chat.rounds[-1].why_missed) == (5000, "The record shows no cause.")


def test_a_cache_lasts_five_minutes_or_an_hour(chat):
    for pause, hour in ((200, False), (400, True), (400, True), (4000, False)):
        chat.seconds += pause
        chat.turn(cached=0, hour=hour)
    assert chat.misses == {4: [], 5: ["time"], 6: [], 7: ["time"]}
    assert "67 minutes earlier" in chat.rounds[-1].why_missed


def test_a_request_on_a_branch_that_was_left_keeps_the_cache_warm(chat):
    chat.seconds += 250
    chat.turn()
    chat.session.undo_last()
    chat.seconds += 250
    chat.turn(cached=0)
    assert chat.misses == {4: ["edit"]}


def test_undoing_what_the_model_never_saw_changes_nothing(chat):
    chat.session.add_user_message("A slip.")
    chat.session.undo_last()
    chat.turn()
    assert not chat.rounds[-1].changes


def test_a_budget_and_a_late_result(chat):
    chat.turn(call="slow")
    chat.turn()
    chat.session.add_tool_result("slow", "stock", "At last.")
    chat.turn(cached=0)
    chat.turn(cached=0, budget=3000)
    assert chat.misses == {6: ["edit"], 7: ["budget"]}
    assert "1 late result" in chat.rounds[5].why_missed


def test_a_change_before_a_reply_with_no_usage_counts_against_the_next(chat):
    chat.session.configure(system_prompt="Be long.")
    chat.turn(counted=False)
    chat.turn(cached=0)
    assert chat.misses == {5: ["system prompt"]}


def test_a_host_that_reports_only_reads(monkeypatch):
    chat = Chat(monkeypatch, "openai-chat", "gpt-5.5")
    chat.turn()
    chat.turn(cached=0, tools=[STOCK])
    assert chat.misses == {2: ["tools"]}
    chat.turn(cached=3072, tools=[STOCK])
    assert chat.misses == {2: ["tools"]}


def test_a_host_with_no_sign_of_a_cache_has_no_misses(monkeypatch):
    chat = Chat(monkeypatch, "openai-chat", "my-own-model")
    chat.turn()
    chat.turn(cached=0, tools=[STOCK])
    assert chat.misses == {} and chat.rounds[1].changes


def test_ephemeral_content_is_a_cause_of_its_own(chat):
    chat.turn(ephemeral="It is noon. " * 500)
    chat.turn(cached=0, ephemeral="It is one.")
    assert chat.misses == {5: ["ephemeral"]} and not chat.rounds[3].changes


@pytest.mark.parametrize("name", ["compaction", "pruning"])
def test_what_the_undone_request_already_had_is_not_blamed(chat, name):
    CHANGES[name](chat)
    chat.turn(cached=0)
    chat.session.undo_last()
    chat.turn(cached=0)
    assert chat.misses == {4: ["edit"]}


def test_a_fork_invents_no_budget(chat):
    edit_the_first_question(chat)
    chat.turn(cached=0)
    chat.session = chat.session.fork()
    assert chat.misses == {4: ["edit"]}


def test_a_round_does_not_gain_what_a_summary_took(chat):
    CHANGES["compaction"](chat)
    chat.turn()
    assert [one.role for one in chat.rounds[-1].added] == ["user"]


def test_a_reply_without_its_request_has_no_setup_to_compare(chat):
    chat.session.save(chat.session.conversation.with_user_message("Hm").with_assistant_message("By hand."))
    assert not chat.rounds[-1].changes
