"""One real program makes a session, and another resumes it and sends the model all that was in view."""

import functools
import itertools
import os
import re
import shlex

import pytest

import turnkeep
from tests.support import CASES, said
from tests.transcripts.programs.machine import PROGRAMS
from tests.transcripts.programs.mock_model import SUMMARY, THOUGHT
from tests.transcripts.programs.sent import faults_in, sent_in, texts_in

pytestmark = pytest.mark.slow

RING = list(itertools.pairwise((*PROGRAMS, PROGRAMS[0])))
EVERY_WAY = list(itertools.product(PROGRAMS, repeat=2))
DIRECTIONS = EVERY_WAY if os.environ.get("TURNKEEP_TEST_PROFILE") == "long" else RING
PROMPTS = ("WORK one", "FILL up", "Answer after", "WORK two")


@pytest.fixture(scope="module")
def made(shared_machine):
    """For a program: the id of its session, and the last request of that."""

    @functools.cache
    def make(program):
        session = None
        for prompt in PROMPTS:
            requests = shared_machine.ask(
                program, prompt, session, "given.png" if prompt == PROMPTS[-1] else None
            )
            session = session or shared_machine.turnkeep("import", f"{program}:last").stdout.strip()
        return session, requests[-1]

    return make


def carried(machine, source, target):
    """What the target sends the model when it resumes the session."""
    *command, session = shlex.split(machine.turnkeep("carry", source, "--to", target).stdout)
    assert (
        command
        == {
            "claude-code": ["claude", "--resume"],
            "codex": ["codex", "resume"],
            "pi": ["pi", "--session"],
            "opencode": ["opencode", "--session"],
        }[target]
    )
    (request,) = [one for one in machine.ask(target, "Answer now", session) if one.get("tools")]
    return request


@pytest.mark.parametrize(("source", "target"), DIRECTIONS)
def test_all_that_was_in_view_is_sent_on(shared_machine, made, source, target):
    session, before = made(source)
    # Parallel calls, an error, two images and a compaction, or else the test proves little.
    assert [len(texts_in(before, kind)) for kind in ("call", "result", "image")] == [3, 3, 2]
    assert any("plum-two-56" in text for text in texts_in(before, "result"))
    assert SUMMARY in str(sent_in(before)) and "kiwi-one" not in str(before)

    after = carried(shared_machine, f"{source}:{session}", target)

    assert faults_in(after) == []
    assert "kiwi-one" not in str(after)
    assert str(sent_in(after)).count(SUMMARY) == 1
    for kind in ("call", "image"):
        assert [one for one in sent_in(after) if one[0] == kind] == [
            one for one in sent_in(before) if one[0] == kind
        ]
    # Codex has no other way to mark an error, and pi puts words to a result that is only an image.
    labels = re.compile(r"^Error: |^\(see attached image\)$")
    results = {one[1]: labels.sub("", one[2]) for one in sent_in(after) if one[0] == "result"}
    assert results == {one[1]: one[2] for one in sent_in(before) if one[0] == "result"}
    # OpenCode sends another model's reasoning as text.
    *replies, last = (
        text for text in texts_in(after, "assistant") if SUMMARY not in text and text != THOUGHT
    )
    assert replies == [text for text in texts_in(before, "assistant") if SUMMARY not in text]
    assert last.startswith("That is done")

    def prompts(request):
        said = " ".join(texts_in(request, "user"))
        return sorted((one for one in (*PROMPTS, "Answer now") if one in said), key=said.index)

    assert prompts(after) == [*prompts(before), "Answer now"]


@pytest.mark.parametrize("target", PROGRAMS)
def test_every_broken_history_is_valid_when_the_program_sends_it(shared_machine, target):
    store = turnkeep.open(shared_machine.home / ".turnkeep" / "sessions")
    histories = [turnkeep.read(case["input"]) for case in CASES.values()]
    store.session(target).replace([message for one in histories for message in one.messages])
    request = carried(shared_machine, target, target)
    # Which of too many images to leave out is for the program to decide.
    assert [fault for fault in faults_in(request) if not fault.startswith("A26")] == []
    sent = said([sent_in(request), [one.system_prompt or "" for one in histories]]) + said(request)
    assert [text for case in CASES.values() for text in case["keeps"] if text not in sent] == []
