"""What the release pickled still loads, says what it said, and can be used."""

import json
import pickle
import subprocess
import sys
from pathlib import Path

import pytest

import turnkeep
from tests.compatibility.comparing import losses
from tests.compatibility.frozen import RELEASE
from tests.compatibility.opaque import not_sent_back
from tests.compatibility.reading import describe
from tests.support import assert_valid, said

PICKLES = RELEASE.expected("pickles")
CONVERSATIONS = RELEASE.expected("pickles-opaque")


@pytest.fixture(params=[2, 5])
def protocol(request):
    return request.param


def path_of(name, protocol):
    return RELEASE.pickles / f"{name}.{protocol}.pickle"


def load(name, protocol):
    return pickle.loads(path_of(name, protocol).read_bytes())


@pytest.mark.parametrize("name", PICKLES)
def test_it_says_what_it_said_and_can_be_pickled_again(name, protocol):
    value = load(name, protocol)
    assert losses(PICKLES[name], describe(value)) == []
    assert pickle.loads(pickle.dumps(value)) == value


def test_it_loads_before_turnkeep_has_been_imported(tmp_path):
    # Both protocols name the same modules, so one will do.
    paths = [path_of(name, 5) for name in PICKLES]
    arguments = [sys.executable, "-m", "tests.compatibility.unpickling", tmp_path, *paths]
    done = subprocess.run(arguments, capture_output=True, text=True, cwd=Path(__file__).parents[2])
    assert done.returncode == 0, done.stderr
    assert losses(PICKLES, dict(zip(PICKLES, json.loads(done.stdout), strict=True))) == []


@pytest.mark.parametrize("name", CONVERSATIONS)
def test_a_conversation_goes_on_with_its_signatures(name, protocol):
    value = load(name, protocol)
    longer = (
        value.with_user_message("Are you there?").with_assistant_message("I am.").with_user_message("Good.")
    )
    assert len(longer) == len(value) + 3
    assert_valid(longer)
    assert not_sent_back(value, CONVERSATIONS[name]) == []
    assert not_sent_back(longer, CONVERSATIONS[name]) == []
    assert hash(value) == hash(load(name, protocol))


def test_a_snapshot_can_be_saved_to_its_session(old_folder, protocol):
    with turnkeep.open(old_folder, sync=False) as store:
        for name in (name for name in CONVERSATIONS if name.startswith("snapshot-")):
            session, value = store.session(name.removeprefix("snapshot-")), load(name, protocol)
            assert value == session.conversation, name
            session.save(value.with_user_message("Saved."))
            assert [message.text for message in session.messages[len(value) :]] == ["Saved."], name


def test_the_other_values_can_be_used(old_folder, protocol):
    with turnkeep.open(old_folder, sync=False) as store:
        assert load("message", protocol) == store.session("anthropic").messages[1]
        info, listed = load("session-info", protocol), store.sessions()
        assert store.sessions(after=info) == listed[listed.index(info) + 1 :]
        session = store.session("branches")
        session.switch(load("branch", protocol))
        assert session.last_assistant_text == "Tin."
        usage = load("usage", protocol)
        assert (usage + usage).total == 2 * usage.total
        assert usage.by_model == store.session("kimi").usage.by_model
    request = load("built", protocol).request("openai-chat", model="mine", profile=load("profile", protocol))
    assert "There are 41." in said(request)
