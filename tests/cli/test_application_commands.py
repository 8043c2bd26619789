"""The command's side of what an application uses: pages, notes, siblings, children and spending."""

import json
import sys
import time
from pathlib import Path

import pytest

import turnkeep
from tests import fakes
from tests.cli.support import ids, stored, talk, texts
from tests.stores.support import files_under
from turnkeep._engine.catalogue import Catalogue


def first_column(ran):
    return [line.split("\t")[0] for line in ran.out.splitlines()]


def family(target=None):
    for name, parent in (
        ("parent", None),
        ("first", "parent"),
        ("second", "parent"),
        ("grandchild", "first"),
    ):
        talk(name, f"I am {name}, key sk-12345.", parent=parent, target=target)
    talk("other", "Hi", target=target)


def test_list_gives_children_and_pages(cli, monkeypatch):
    family()
    assert first_column(cli("list", "--parent", "par")) == ["second", "first"]
    (newest,) = cli("list", "--parent", "parent", "-n", 1, "--json").json
    assert (newest["id"], newest["parent"]) == ("second", "parent")
    assert first_column(cli("list", "--after", newest["cursor"])) == ["first", "parent"]
    cli("list", "--parent", "nobody").failed(1, "nobody")
    cli("list", "--after", "second").failed(2, "cursor")
    assert cli("list", "-n", 3).err == ""
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    assert f"--after {newest['cursor']}" in cli("list", "-n", 3).err and cli("list", "-n", 9).err == ""


def test_show_gives_a_page_without_reading_the_rest(cli):
    turnkeep.open(sync=False).session("s").replace([f"<{n}>" for n in range(1, 101)])
    Path("store/s/msg_0001.json").write_text("{")

    def shown(*options):
        return [one["parts"][0]["text"] for one in cli("show", "s", "--json", *options).json]

    assert shown("--last", 2) == ["<99>", "<100>"] and shown("-n", 0) == []
    assert shown("-n", 2, "--before", "msg_0050") == ["<48>", "<49>"]
    assert shown("--before", "msg_0100") == [f"<{n}>" for n in range(50, 100)]
    out = cli("show", "s", "--last", 2).out
    assert "<99>" in out and "<98>" not in out
    cli("show", "s", "--before", "nope").failed(1, "nope")
    cli("show", "s", "--last", -1).failed(2, "--last")
    cli("show", "s", "--last", 1, "--follow").failed(2, "--follow")


def test_annotate_sets_prints_and_takes_out_notes(cli):
    talk("s", "Hi")
    notes = {"rating": 1, "why": "too=old", "tags": ["a"]}
    assert cli("annotate", "s", "msg_0001", "rating=1", "why=too=old", 'tags=["a"]').json == notes
    assert cli("annotate", "last", "msg_0001").json == stored("s").messages[0].metadata == notes
    cli("annotate", "s", "msg_0001", "rating=2", "why").failed(2, "KEY=VALUE")
    cli("annotate", "s", "msg_0001", "tags=[a]").failed(2, "tags", "not JSON")
    cli("annotate", "s", "nope", "rating=2").failed(1, "nope")
    assert cli("annotate", "s", "msg_0001", "why=null", "tags=null").json == {"rating": 1}


def test_siblings_says_which_version_is_current(cli):
    talk("s", "one", "1", "two", "2")
    cli("undo", "s")
    talk("s", "three")
    assert cli("siblings", "s", "msg_0003").out == "msg_0003\tuser (left)\ttwo\nmsg_0005\tuser\tthree\n"
    found = cli("siblings", "s", "msg_0005", "--json").json
    assert [(one["text"], one["current"]) for one in found] == [("two", False), ("three", True)]
    cli("siblings", "s", "nope").failed(1, "nope")


def spend(name, tokens):
    reply = fakes.Reply("Ho", model="mine", input_tokens=tokens, output_tokens=0)
    turnkeep.open(sync=False).session(name).add_response(fakes.reply("openai-chat", reply))


def test_stats_since(cli, monkeypatch):
    long_ago = time.time_ns() - 40 * 86_400 * 10**9
    with monkeypatch.context() as patch:
        patch.setattr(time, "time_ns", lambda: long_ago)
        spend("idle", 100)
        spend("busy", 20)
    spend("busy", 3)
    assert [cli("stats", "--since", age, "--json").json["input"] for age in ("30d", "8w")] == [3, 123]
    assert [cli("stats", name, "--since", "30d", "--json").json["input"] for name in ("idle", "busy")] == [
        0,
        3,
    ]
    rows = cli("stats", "busy", "--since", "30d", "--by", "message", "--json").json["messages"]
    assert [(one["message"], one["input"]) for one in rows] == [("msg_0002", 3)]
    cli("stats", "--since", "yesterday").failed(2, "30d")


def test_stats_at_ones_own_prices(cli):
    spend("s", 500_000)
    Path("prices.json").write_text(json.dumps({"mine": {"input": 3, "output": 9}}))
    for options in ((), ("s",), ("s", "--by", "message"), ("--by", "session")):
        lines = cli("stats", *options, "--prices", "prices.json").out.splitlines()
        assert [line.split()[-1] for line in lines[-2:]] == ["$1.5000"] * 2, options
    cli("stats", "--prices", "missing.json").failed(2, "missing.json")
    for content, cause in (("{", "JSON"), ("[]", "my-model"), ('{"mine": {"input": 3}}', "output")):
        Path("prices.json").write_text(content)
        cli("stats", "--prices", "prices.json").failed(2, "prices.json", cause)


def test_stats_reads_no_message_and_names_a_session_that_it_cannot_count(cli):
    spend("torn-message", 1)
    spend("torn-header", 20)
    Path("store/torn-message/msg_0001.json").write_text("{")
    Path("store/torn-header/session.meta.json").write_text("{")
    ran = cli("stats", "--json")
    assert (ran.status, ran.json["input"]) == (1, 1) and "torn-header is not counted" in ran.err


def test_delete_takes_and_names_the_children(cli):
    family()
    wanted = ["first", "grandchild", "parent", "second"]
    assert sorted(cli("delete", "parent", "--dry-run").out.split()) == wanted and len(ids()) == 5
    ran = cli("delete", "first", "parent")
    assert sorted(ran.out.split()) == wanted and "Deleted 4 sessions" in ran.err and ids() == ["other"]


def test_what_a_delete_without_a_scrub_has_left_goes_with_the_next_expiry(cli, tmp_path):
    store = ("--store", "sqlite:///store.db")
    family(store[1])
    cli("delete", "--older-than", "1d", "--no-scrub", *store).failed(2, "--no-scrub")
    assert cli("delete", "parent", "--no-scrub", *store).status == 0
    assert first_column(cli("list", *store)) == ["other"]
    assert cli("delete", "--older-than", "1d", *store)[:2] == (0, "")
    assert [path for path, data in files_under(tmp_path).items() if b"sk-12345" in data] == []


@pytest.mark.parametrize(
    ("command", "rewrites"),
    [("delete parent other", 1), ("redact --all sk-12345", 1), ("delete parent other --no-scrub", 0)],
)
def test_erasing_many_sessions_rewrites_a_database_once(cli, monkeypatch, command, rewrites):
    family()
    erased = []
    monkeypatch.setattr(Catalogue, "erase", lambda catalogue: erased.append(catalogue))
    assert cli(*command.split()).status == 0 and len(erased) == rewrites


def test_redacting_one_session_points_to_its_parent_and_children(cli):
    family()
    remark = cli("redact", "first", "sk-12345").err
    assert "grandchild, parent" in remark and "second" not in remark


def test_verify_takes_an_edit_that_was_meant_and_no_torn_file(cli):
    talk("edited", "Refund 100 euros.")
    talk("torn", "Hi")
    file = Path("store/edited/msg_0001.json")
    file.write_text(file.read_text().replace("100", "900"))
    Path("store/torn/msg_0001.json").write_text("{")
    cli("show", "edited").failed(1, "msg_0001.json", "--accept-edits")
    ran = cli("verify")
    assert ran.status == 1 and "2 damaged" in ran.out and "--accept-edits" in ran.out
    ran = cli("verify", "--accept-edits")
    assert ran.status == 1 and ran.out.endswith("2 damaged, 1 repaired; --repair sets the damage aside.\n")
    assert texts("edited") == ["Refund 900 euros."] and cli("verify", "edited").status == 0
    assert Path("store/torn/msg_0001.json").read_text() == "{"
