"""Search. Every test runs on all four stores, which must find the same."""

import json

import pytest

import turnkeep
from tests.stores.support import fill, spoil
from tests.support import call
from turnkeep import InvalidInput, SearchHit

TEXTS = {
    "plain": "The quick brown fox AND NOT the dog",
    "accents": "Crème brûlée in der Straße",
    "code": "call get_user(id=42) at /srv/app.py; it's 100%",
    "chinese": "今天天气很好",
    "greek": "ΟΔΟΣ Αθηνάς",
    "hindi": "हिन्दी भाषा",
    "hindi-other": "हे नदी",
    "arabic": "كَتَبَ الولد",
    "odd": "before\x00after \ud800half line\u2028break",
    "long": "x" * 3000,
}
QUERIES = {
    "fox QUICK": ["plain"],
    "fox cat": [],
    "qui": [],
    "qui*": [],
    "foxes": [],
    "the": ["plain"],
    "fox OR cat": [],
    "fox NOT dog": ["plain"],
    "fox -dog": ["plain"],
    "fox & !dog": ["plain"],
    '"dog fox': ["plain"],
    "NEAR(fox dog)": [],
    "words:fox": [],
    "fox\\": ["plain"],
    "'; DROP TABLE turnkeep_words; --": [],
    "%": [],
    "_": [],
    "?": [],
    "": [],
    "creme BRULEE strasse": ["accents"],
    "cre\u0300me": ["accents"],
    "get_user": ["code"],
    "app.py 42 it's 100%": ["code"],
    "天气": ["chinese"],
    "οδος αθηνας": ["greek"],
    "हिन्दी": ["hindi"],
    "كتب": ["arabic"],
    "after\x00half\ud800break": ["odd"],
    "x" * 3000: ["long"],
    "user text msg": [],
}


def found(store, query, **options):
    return [hit.message_id for hit in store.search(query, **options)]


def test_a_query_is_only_ever_words(store):
    session = store.session("s")
    for name, text in TEXTS.items():
        session.add_user_message(text, message_id=name)
    assert {query: found(store, query) for query in QUERIES} == QUERIES
    with pytest.raises(InvalidInput, match="at most"):
        store.search(" ".join(map(str, range(500))))


def test_hits_cover_tool_output_and_left_branches(store):
    session = fill(store.session("s"))
    assert store.search("forty") == [
        SearchHit("s", "msg_0002", "assistant", "Looking. forty in the bin", True)
    ]
    assert store.search("washers") == [SearchHit("s", "msg_0003", "user", "And washers?", False)]
    session.switch(session.branches()[0])
    assert [hit.current for hit in store.search("washers")] == [True]


def test_a_search_sees_what_changed_since_the_last(store):
    session = store.session("s")
    session.add_assistant_message("", [call("a")])
    assert found(store, "jammed") == []
    session.add_tool_result("a", "stock", "scanner jammed", is_error=True)
    assert found(store, "jammed") == ["msg_0001"]
    store.delete("s")
    store.session("s").add_user_message("something else")
    assert (found(store, "jammed"), found(store, "else")) == ([], ["msg_0001"])


def test_the_newest_come_first_up_to_the_limit(store):
    for name, owner in (("a", "ann"), ("b", "bob"), ("a", "ann")):
        store.session(name, owner=owner).add_user_message("needle")
    hits = [(hit.session_id, hit.message_id) for hit in store.search("needle", limit=10**30)]
    assert hits == [("a", "msg_0002"), ("a", "msg_0001"), ("b", "msg_0001")]
    assert (found(store, "needle", limit=1), found(store, "needle", limit=0)) == (["msg_0002"], [])
    assert [hit.session_id for hit in store.search("needle", owner="bob", limit=1)] == ["b"]


def test_a_snippet_is_one_short_line_around_the_word(store):
    store.session("s").add_user_message("hay\n" * 500 + "the Nëedle\tis here " + "straw " * 500)
    (hit,) = store.search("needle")
    assert "hay the Nëedle is here straw" in hit.snippet and len(hit.snippet) < 200
    assert hit.snippet[0] == hit.snippet[-1] == "…"


def test_the_last_word_of_a_huge_output_is_found(store):
    session = store.session("s")
    session.add_user_message("needle")
    session.add_user_message(" ".join(f"{number:060d}" for number in range(20_000)) + " finale")
    assert (found(store, "finale"), found(store, "needle", limit=1)) == (["msg_0002"], ["msg_0001"])


def test_the_index_catches_up_on_many_commits(store, monkeypatch):
    monkeypatch.setattr("turnkeep._stores.sql.backend._INDEXED_AT_ONCE", 2)
    fill(store.session("s"))
    assert found(store, "and") == ["msg_0005", "msg_0003"]


def test_a_damaged_message_is_named_and_the_rest_is_searched(target):
    with turnkeep.open(target) as store:
        fill(store.session("s"))
        store.search("and")
        spoil(target, 5, '{"info": ')
        with pytest.warns(UserWarning, match=r"(msg_0005\.json|number 5) is damaged"):
            assert found(store, "and", limit=1) == ["msg_0003"]


def test_words_are_found_in_json_whatever_its_escapes(store):
    inner = json.dumps({"street": "Königsallee"})
    outputs = {
        "zürich second": json.dumps({"city": "Zürich", "note": "first\nsecond"}),
        "königsallee": json.dumps({"body": inner}),
        "天气 tabbed": json.dumps(["天气", "a\ttabbed 😀"]),
        "temp notes": "C:\\temp\\notes.txt",
        "broken": '"\\ud83d broken \\u12',
    }
    session = store.session("s")
    for output in outputs.values():
        session.add_assistant_message(None, [call("a")])
        session.add_tool_result("a", "stock", output)
    assert [found(store, query) for query in outputs] == [[one.id] for one in session.messages]
    assert "Zürich" in store.search("zurich")[0].snippet
