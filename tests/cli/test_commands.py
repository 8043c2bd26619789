"""The command, run in this process. Those that need a process or a terminal are in test_process.py."""

import base64
import json
import shutil
import sys
import time
from pathlib import Path

import pytest

import turnkeep
from tests import fakes
from tests.cli.support import ids, talk, texts
from tests.judges import faults, outside
from tests.support import CASES, DATA, PNG, TARGETS, USUAL, call, said

VALID = [name for name, case in CASES.items() if case["about"].startswith("Valid")]
HOSTILE = "a\x1b]0;title\x07\x1b[2J\x9b31m\rb\x08\u202ec\ud83d [red]d[/red]"


# convert


@pytest.mark.parametrize("format", USUAL)
def test_convert_gives_a_valid_request_and_reports_repairs_apart(cli, format):
    case = CASES["missing-result"]
    ran = cli("convert", "-", "--to", format, "--model", USUAL[format], stdin=case["input"])
    assert ran.status == 0 and faults(format, ran.json) == []
    assert all(text in said(ran.json) for text in case["keeps"])
    assert "messages[1]: call toolu_b has no result" in ran.err


@pytest.mark.parametrize("name", VALID)
def test_convert_gives_a_valid_body_back_whole(cli, name):
    ran = cli("convert", "-", "--to", CASES[name]["format"], stdin=CASES[name]["input"])
    assert (ran.json, ran.err) == (CASES[name]["input"], "")


def test_convert_keeps_parameters_only_in_their_own_format(cli):
    messages = [{"role": "user", "content": "Hi"}]
    body = {"model": "qwen3", "messages": messages, "format": "json", "cache": 1, "seed": 7}
    assert cli("convert", "-", "--to", "openai-chat", stdin=body).json == body
    changed = cli("convert", "-", "--to", "openai-chat", "-m", "gpt-4.1", "--param", "seed=8", stdin=body)
    assert changed.json == body | {"model": "gpt-4.1", "seed": 8}
    moved = cli("convert", "-", "--to", "anthropic", "--param", "max_tokens=9", stdin=body)
    assert moved.json.keys() == {"messages", "max_tokens"} and "format, cache, seed" in moved.err


def test_convert_gathers_geminis_settings_for_its_sdk(cli):
    body = {
        "model": "gemini-3-pro",
        "contents": [{"role": "user", "parts": [{"text": "Hi"}]}],
        "system_instruction": {"parts": [{"text": "Be brief."}]},
        "generation_config": {"temperature": 0.5},
    }
    request = cli("convert", "-", "--to", "gemini", stdin=body).json
    sent = outside.send("gemini", request)
    assert sent["generationConfig"] == {"temperature": 0.5} and "Be brief." in said(sent["systemInstruction"])
    assert cli("convert", "-", "--to", "gemini", stdin=request).json == request


def test_convert_keeps_the_choice_of_tool(cli):
    body = cli("convert", "-", "--to", "bedrock", stdin=CASES["two-results"]["input"]).json
    body["toolConfig"]["toolChoice"] = {"any": {}}
    assert cli("convert", "-", "--to", "bedrock", stdin=body).json == body
    old = {"messages": ["Hi"], "functions": [{"name": "f", "parameters": {}}], "function_call": {"name": "f"}}
    new = cli("convert", "-", "--to", "openai-chat", stdin=old).json
    assert (
        new.keys() == {"messages", "tools", "tool_choice"} and new["tool_choice"]["function"]["name"] == "f"
    )


def test_bedrocks_bytes_print_as_base64_and_read_back(cli):
    data = base64.b64encode(PNG).decode()
    image = {"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": data}}
    body = cli("convert", "-", "--to", "bedrock", stdin=[{"role": "user", "content": [image]}]).json
    assert body["messages"][0]["content"][0]["image"]["source"] == {"bytes": data}
    assert cli("convert", "-", "--to", "anthropic", stdin=body).json["messages"][0]["content"] == [image]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_files_and_stdin_as_windows_saves_them(cli, encoding):
    data = '{"Role": "user", "content": "Grüße"}\r\n{"role": "assistant", "content": "Ja"}\r\n'.encode(
        encoding
    )
    Path("saved.jsonl").write_bytes(data)
    ran = cli("convert", "saved.jsonl", "--to", "openai-chat")
    assert [one["content"] for one in ran.json["messages"]] == ["Grüße", "Ja"]
    assert cli("convert", "-", "--to", "openai-chat", stdin=data) == ran


def test_output_never_overwrites_the_input(cli):
    Path("a.json").write_text('["Hi"]')
    cli("convert", "a.json", "--to", "gemini", "-o", "./a.json").failed(2, "being read")
    cli("convert", "a.json", "--to", "gemini", "-o", "no/b.json").failed(1, "no/b.json", "cannot be written")
    assert cli("convert", "a.json", "--to", "gemini", "-o", "b.json") == (0, "", "")
    assert Path("a.json").read_text() == '["Hi"]' and "contents" in json.loads(Path("b.json").read_text())


@pytest.mark.parametrize("command", [("convert", "--to", "gemini"), ("check",), ("import",), ("view",)])
@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "empty"),
        ('{"messages": [', "line 1"),
        ('{"a": 1}', "not a history"),
        ('[{"role": "cat", "content": "x"}]', "messages[0]"),
        ("[" * 100_000, "nested"),
    ],
    ids=["empty", "torn", "other", "role", "deep"],
)
def test_a_bad_file_gets_one_line_and_stores_nothing(cli, command, content, cause):
    Path("bad.json").write_text(content)
    cli(*command, "bad.json").failed(2, "bad.json", cause)
    assert not Path("store").exists()


def test_bad_usage_gets_one_line(cli):
    cli("convert", "-", "--to", "antropic").failed(2, "did you mean 'anthropic'")
    cli("convert", "-").failed(2, "--to", "turnkeep convert --help")
    cli("convert", "-", "--to", "gemini", "--param", "x", stdin=["Hi"]).failed(2, "KEY=VALUE")
    cli("convert", "-", "--to", "markdown", "-m", "x", stdin=["Hi"]).failed(2, "--model")
    cli("check", "missing.json").failed(2, "missing.json", "No such file")
    cli("frobnicate").failed(2, "frobnicate")
    cli("list", "--store", "agent.db").failed(2, "sqlite:///agent.db")


def test_an_unforeseen_error_is_still_one_line(cli, monkeypatch):
    monkeypatch.setattr(turnkeep, "open", lambda target: 1 / 0)
    ran = cli("list")
    assert ran.status == 1 and ran.err.count("\n") == 1 and "ZeroDivisionError" in ran.err


# check


@pytest.mark.parametrize("name", CASES)
def test_check_agrees_with_the_judge_and_passes_what_convert_made(cli, name):
    case = CASES[name]
    ran = cli("check", "-", "--json", stdin=case["input"])
    broken = bool(faults(case["format"], case["input"]))
    assert (ran.status, ran.json["valid"], bool(ran.json["faults"])) == (broken, not broken, broken)
    fixed = cli("convert", "-", "--to", case["format"], stdin=case["input"]).json
    assert cli("check", "-", stdin=fixed).status == 0


@pytest.mark.parametrize("name", VALID)
def test_a_hand_off_alone_is_no_fault(cli, name):
    for format in USUAL:
        assert cli("check", "-", "--for", format, stdin=CASES[name]["input"]).status == 0, format


def test_check_tells_faults_from_the_notes_of_a_hand_off(cli):
    thought = {"type": "thinking", "thinking": "Hm.", "signature": "c2ln"}
    history = ["Hi", {"role": "assistant", "content": [thought, call("toolu_1")]}, "Well?"]
    ran = cli("check", "-", "--for", "gemini", "--model", "gemini-3-pro", "--json", stdin=history)
    assert ran.status == 1
    assert [(one["rule"], one["place"]) for one in ran.json["faults"]] == [("G1", "messages[1]")]
    assert {"G4", "G5"} <= {one["rule"] for one in ran.json["notes"]}
    plain = cli("check", "-", stdin=history).out
    assert "fault messages[1]: call toolu_1 has no result [A1]" in plain and "[interrupted]" in plain


def test_check_blames_a_model_only_for_its_own_quirks(cli):
    conversation = turnkeep.read(["Hi", {"role": "assistant", "content": [call("toolu_1")]}])
    body = conversation.with_tool_result("toolu_1", "41").request("openai-chat") | {"model": "gpt-4.1"}
    unknown = cli("check", "-", "--model", "my-finetune", stdin=body)
    assert unknown.status == 0 and "note messages[1]" in unknown.out and "[M1]" in unknown.out
    assert cli("check", "-", "--profile", "mistral", stdin=body).status == 1
    assert cli("check", "-", "--model", "mistral-large", stdin=body).status == 1
    reused = CASES["id-reused-across-turns"]["input"]
    assert [cli("check", "-", "-m", one, stdin=reused).status for one in ("gpt-4.1", "deepseek-v4")] == [0, 1]


def test_check_passes_a_repaired_request_for_every_model(cli):
    conversation = turnkeep.read(CASES["cancelled-call"]["input"])
    for format, model in TARGETS:
        assert cli("check", "-", stdin=conversation.request(format, model=model)).status == 0, (format, model)


def test_check_needs_a_target_for_opencodes_files(cli):
    file = DATA / "opencode" / "killed-mid-tool.json"
    cli("check", file).failed(2, "--for")
    assert cli("check", file, "--for", "anthropic").status == 1


# import, export, list, show, view


def test_import_then_export_on_every_store(cli, target):
    case = CASES["orphan-result"]
    first = cli("--store", target, "import", "-", "--title", "Bolts", stdin=case["input"])
    (name,) = first.out.splitlines()
    assert cli("import", "-", "--store", target, stdin=case["input"]).out == first.out
    assert [(one["id"], one["title"]) for one in cli("list", "--json", "--store", target).json] == [
        (name, "Bolts")
    ]
    for spelled in (name, name[:8], "last"):
        ran = cli("export", spelled, "--to", "openai-chat", "--store", target)
        assert faults("openai-chat", ran.json) == [] and "[C2]" in ran.err
        assert all(text in said(ran.json) for text in case["keeps"])
    assert not Path("store").exists() or target.endswith("store")


def test_the_nearest_store_option_wins(cli, monkeypatch, scratch_home):
    for name in ("store", "before", "after"):
        talk(f"in-{name}", "Hi", target=name)
    assert cli("list").out.startswith("in-store\t")
    assert cli("--store", "before", "list").out.startswith("in-before\t")
    assert cli("--store", "before", "list", "--store", "after").out.startswith("in-after\t")
    monkeypatch.delenv("TURNKEEP_STORE")
    cli("import", "-", "--id", "home", stdin=["Hi"])
    assert (scratch_home / ".turnkeep" / "sessions" / "home").is_dir()


@pytest.mark.parametrize("store", ["nowhere", "sqlite:///nowhere.db"])
def test_reading_creates_nothing(cli, store, tmp_path):
    for command in ("list", "search x", "stats", "delete --older-than 1d"):
        assert cli(*command.split(), "--store", store).status == 0, command
    for command in ("show", "view", "branches", "export --to gemini", "undo", "fork", "delete", "stats"):
        cli(*command.split(), "x", "--store", store).failed(1, "'x'")
    cli("verify", "--store", store).failed(1, "no store at nowhere")
    cli("copy", store, "elsewhere").failed(1, "no sessions")
    assert list(tmp_path.iterdir()) == []


def test_a_whole_id_beats_a_prefix_and_last(cli):
    for name in ("job-1", "job-10", "job-20", "last", "newest"):
        talk(name, f"I am {name}.")
    for spelled, meant in {"job-1": "job-1", "job-2": "job-20", "last": "last"}.items():
        assert f"I am {meant}." in cli("show", spelled).out
    cli("show", "job").failed(2, "job-1", "job-20")
    cli("show", "../store/last").failed(1, "no session")
    cli("show", "").failed(2, "empty")


def test_list_filters_and_limits(cli):
    for name, owner in (("a", "ann"), ("b", "bob"), ("c", "ann")):
        talk(name, "Hi", owner=owner)
    assert [one["id"] for one in cli("list", "--owner", "ann", "--json").json] == ["c", "a"]
    assert [line.split("\t")[0] for line in cli("list", "-n", "2").out.splitlines()] == ["c", "b"]


def test_show_has_everything_that_was_said(cli):
    session = turnkeep.open().session("s", system_prompt="Be brief.")
    session.add_user_message("Count.")
    calls = [("c1", "stock", {"item": "bolts"}), ("c2", "stock", {})]
    session.add_response(fakes.reply("anthropic", fakes.Reply("Looking.", calls, "Hm.")))
    session.add_tool_result("c1", None, "\n".join(f"bin {n}" for n in range(99)), is_error=True)
    session.ask_approval("c2")
    out = cli("show", "s").out
    wanted = [
        "Be brief.",
        "Count.",
        "Hm.",
        "Looking.",
        '{"item":"bolts"}',
        "[error] bin 0",
        "bin 98",
        "approval",
    ]
    assert sorted(wanted, key=out.index) == wanted
    assert [one["info"]["id"] for one in cli("show", "s", "--json").json] == [m.id for m in session.messages]


def test_no_output_can_control_a_terminal(cli):
    talk("s", HOSTILE, HOSTILE, HOSTILE, title=HOSTILE)
    commands = ["show s", "list", "undo s", "branches s", "search title", "export s --to markdown"]
    commands += ["show s --json", "list --json", "export s --to gemini", "export s --to opencode"]
    for command in commands:
        ran = cli(*command.split())
        assert ran.status == 0 and "red" in ran.out, command
        assert all(c.isprintable() or c in "\n\t" for c in ran.out + ran.err), command
    assert cli("list", "--json").json[0]["title"] == HOSTILE


def test_opencode_goes_in_and_out(cli):
    file = DATA / "opencode" / "text.json"
    name = cli("import", file).out.strip()
    exported = cli("export", name, "--to", "opencode").json
    assert turnkeep.read(exported) == turnkeep.read(file)
    converted = cli("convert", "-", "--to", "opencode", stdin=["Where are the bolts?"]).json
    assert turnkeep.read(converted).messages[0].text == "Where are the bolts?"


def test_view_writes_a_page_for_a_session_or_a_file(cli, monkeypatch, tmp_path):
    talk("s", "From the store")
    Path("h.json").write_text('["From the file"]')
    opened = []
    monkeypatch.setattr("webbrowser.open", opened.append)
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    assert cli("view", "last", "-o", "s.html") == (0, "", "") and opened == []
    assert "From the store" in Path("s.html").read_text()
    page = Path(cli("view", "h.json").out.strip())
    assert opened == [page.as_uri()] and "From the file" in page.read_text()


def test_search(cli, target):
    talk("a", "Where is the café?", "Second left.", target=target)
    talk("b", "A cafe, then.", target=target)
    assert cli("search", "CAFE", "where", "--store", target).out == "a\tmsg_0001\tuser\tWhere is the café?\n"
    assert [one["session_id"] for one in cli("search", 'cafe"*', "--json", "--store", target).json] == [
        "b",
        "a",
    ]
    assert cli("search", "tea", "--store", target)[:2] == (0, "")


@pytest.mark.parametrize("name", ["a", "0b9c6f0e-52d1-4c58-9a57-3f1d2e7c8b44"])
def test_search_shows_the_match_on_a_narrow_terminal(cli, monkeypatch, name):
    talk(name, "hay " * 40 + "needle" + " straw" * 40)
    talk("b", "A pin.")
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    monkeypatch.setenv("COLUMNS", "80")
    lines = cli("search", "needle").out.splitlines()
    assert "hay needle straw" in " ".join(map(str.strip, lines)) and max(map(len, lines)) <= 80
    assert cli("search", "pin").out.splitlines()[1].split() == ["b", "msg_0001", "user", "A", "pin."]


def test_stats_counts_left_branches_and_admits_unknown_prices(cli):
    for name, model in (("a", "gpt-4.1"), ("a", "gpt-4.1"), ("b", "my-finetune")):
        session = turnkeep.open().session(name)
        session.add_user_message("Hi")
        reply = fakes.Reply("Ho", model=model, input_tokens=1000, cached_tokens=250, output_tokens=10)
        session.add_response(fakes.reply("openai-chat", reply))
    cli("undo", "a")
    one = cli("stats", "a", "--json").json
    assert (one["input"], one["cache_read"], one["output"], one["cache_hit_rate"]) == (1500, 500, 20, 0.25)
    assert one["cost"] > 0 and [row["model"] for row in one["models"]] == ["gpt-4.1"]
    assert len(cli("stats", "a", "--by", "message", "--json").json["messages"]) == 2
    whole = cli("stats", "--by", "session", "--json").json
    assert whole["total"] == 3030 and whole["cost"] is None and len(whole["sessions"]) == 2
    assert cli("stats").out.splitlines()[-1].split()[-3:] == ["3,030", "25%", "unknown"]


# Moving through history


def test_undo_redo_branches_switch_and_fork(cli):
    talk("s", "one", "1", "two", "2")
    assert cli("undo", "s").out == "Took back 2 messages: two\n" and texts("s") == ["one", "1"]
    assert cli("redo", "s").status == 0 and len(texts("s")) == 4
    cli("redo", "s").failed(1, "nothing to redo")
    cli("undo", "s")
    talk("s", "three")
    (branch,) = cli("branches", "s", "--json").json
    assert (branch["after"], branch["length"], branch["text"]) == ("msg_0002", 2, "two")
    cli("switch", "s", "nope").failed(1, "turnkeep branches")
    assert cli("switch", "s", branch["id"]).status == 0 and texts("s") == ["one", "1", "two", "2"]
    assert texts(cli("fork", "s", "--at", "msg_0002").out.strip()) == ["one", "1"]
    cli("fork", "s", "--id", "s").failed(1, "taken")
    talk("empty")
    cli("undo", "empty").failed(1, "nothing to undo")


def test_approve_and_deny(cli):
    session = turnkeep.open().session("s")
    session.add_user_message("Go.")
    session.add_assistant_message("", [call("c1"), call("c2")])
    cli("approve", "s").failed(1, "no call is waiting")
    session.ask_approval("c1")
    session.ask_approval("c2")
    cli("approve", "s").failed(2, "c1", "c2")
    cli("deny", "s", "c3").failed(1, "c3", "c1")
    assert cli("deny", "s", "c2", "--reason", "Too dear.").status == 0
    assert "bolts" in cli("approve", "s").out
    assert [(one.id, one.status, one.approved) for one in session.pending_tool_calls] == [
        ("c1", "pending", True)
    ]
    assert "Too dear." in said(session.request("anthropic"))


# Upkeep


def test_delete_takes_only_what_was_meant(cli):
    for name in ("job-1", "job-10", "other"):
        talk(name, "Hi")
    assert cli("delete", "job-1").out == "job-1\n"
    cli("delete", "job-1").failed(2, "--yes")
    cli("delete", "other", "missing").failed(1, "missing")
    cli("delete").failed(2, "--older-than")
    cli("delete", "other", "--owner", "ann").failed(1, "other")
    assert cli("delete", "other", "--dry-run").out == "other\n" and ids() == ["job-10", "other"]
    assert cli("delete", "job-1", "--yes").out == "job-10\n" and ids() == ["other"]


def test_delete_by_age(cli, monkeypatch):
    long_ago = time.time_ns() - 40 * 86_400 * 10**9
    with monkeypatch.context() as patch:
        patch.setattr(time, "time_ns", lambda: long_ago)
        talk("old", "Hi")
        talk("anns", "Hi", owner="ann")
    talk("new", "Hi")
    for age in ("30", "1M", "-1d", "3 months"):
        cli("delete", f"--older-than={age}").failed(2, "30d")
    assert cli("delete", "--older-than", "6w").out == ""
    assert len(cli("delete", "--older-than", "30 days", "--dry-run").out.split()) == 2
    assert cli("delete", "--older-than", "30d", "--owner", "ann").out == "anns\n"
    assert cli("delete", "--older-than", "30d").out == "old\n" and ids() == ["new"]


@pytest.mark.parametrize(
    ("arguments", "stdin"),
    [(["sk-12345"], b""), ([], b"sk-12345\n"), (["-"], "sk-12345\r\n".encode("utf-16"))],
)
def test_redact(cli, arguments, stdin):
    talk("s", "My key is sk-12345.", "Noted.", title="sk-12345")
    cli("fork", "s", "--id", "twin")
    cli("undo", "s")
    ran = cli("redact", "s", *arguments, stdin=stdin)
    assert ran.status == 0 and "twin" in ran.err and "sk-12345" not in ran.out + ran.err
    assert texts("twin")[0] == "My key is sk-12345."
    assert cli("redact", "--all", *arguments, stdin=stdin).out.startswith("twin:")
    assert not [path for path in Path("store").rglob("*") if path.is_file() and b"sk-12" in path.read_bytes()]
    cli("redact", "s", *arguments, stdin=stdin).failed(1, "not found")
    cli("redact", "s").failed(2, "3 characters")


def test_copy_resumes_and_leaves_a_changed_copy_alone(cli, target):
    for name in "abc":
        talk(name, "one", "1", "two", target="origin")
    cli("undo", "a", "--store", "origin")
    assert cli("copy", "origin", target, "--session", "a").out == "1 copied, 0 updated, 0 unchanged\n"
    assert cli("--store", "origin", "copy", target).out == "2 copied, 0 updated, 1 unchanged\n"
    for command in ("show", "branches"):
        ours, theirs = (cli(command, "a", "--json", "--store", store).json for store in ("origin", target))
        assert ours == theirs != []
    talk("b", "more", target="origin")
    talk("c", "my own", target=target)
    ran = cli("copy", "origin", target)
    assert ran[:2] == (1, "0 copied, 1 updated, 1 unchanged, 1 failed\n") and "'c'" in ran.err
    assert "my own" in cli("show", "c", "--store", target).out


def test_verify_finds_damage_and_repairs_on_request(cli):
    talk("good", "Hi")
    talk("torn", "one", "1", "two")
    assert cli("verify") == (0, "Verified 2 sessions: no damage.\n", "")
    file = Path("store/torn/msg_0002.json")
    file.write_text('{"info": {"id"')
    cli("show", "torn").failed(1, "msg_0002.json", "verify --repair")
    assert cli("copy", "spare").status == 1 and Path("spare/good").exists()
    ran = cli("verify")
    assert ran.status == 1 and "msg_0002.json" in ran.out and file.read_text() == '{"info": {"id"'
    (report,) = cli("verify", "to", "--repair", "--json").json
    assert report["repaired"] and "msg_0002.json" in report["problems"][0]
    assert cli("verify").status == 0 and texts("torn") == ["one", "two"]


def test_the_ruby_originals_folders_are_read_in_place(cli):
    shutil.copytree(DATA / "brute", "store")
    before = sorted(Path("store").rglob("*"))
    for info in cli("list", "--json").json:
        assert cli("show", info["id"]).status == cli("export", info["id"], "--to", "anthropic").status == 0
    assert cli("verify").out == "Verified 3 sessions: no damage.\n"
    assert sorted(Path("store").rglob("*")) == before


def test_stats_counts_what_a_fork_inherited_once(cli):
    usage = {"input_tokens": 1000, "output_tokens": 0}
    reply = {"role": "assistant", "content": [], "model": "claude-sonnet-4-6", "usage": usage}
    with turnkeep.open("forked") as store:
        session = store.session("s")
        session.add_response(reply)
        session.fork().fork().add_response(reply | {"usage": usage | {"input_tokens": 7}})
    assert cli("stats", "--json", "--store", "forked").json["input"] == 1007


def test_a_session_that_cannot_be_opened_does_not_stop_the_others(cli):
    for name in "abc":
        talk(name, "My key is sk-12345.")
    header = Path("store", "b", "session.meta.json")
    header.write_text(header.read_text().replace('"version": 2', '"version": 99'))
    ran = cli("redact", "--all", "sk-12345")
    assert ran.status == 1 and "version 99" in ran.err
    assert texts("a") == texts("c") == ["My key is [redacted]."]


def test_copy_brings_a_pruning_over(cli):
    with turnkeep.open("origin") as store:
        session = store.session("s")
        session.add_assistant_message(None, [call("a")])
        session.add_tool_result("a", "stock", "41 " * 100)
        session.add_assistant_message("Done.")
        cli("copy", "origin", "backup")
        assert session.prune(keep_tokens=0, min_tokens=0) == 1
    assert cli("copy", "origin", "backup").out == "0 copied, 1 updated, 0 unchanged\n"


def test_a_later_opencode_export_does_not_bring_a_redacted_title_back(cli):
    export = json.loads((DATA / "opencode" / "text.json").read_text())
    export["info"]["title"] = "About sk-12345"
    cli("import", "-", stdin=export)
    cli("redact", "last", "sk-12345")
    export["info"]["time"]["updated"] += 1
    assert cli("import", "-", stdin=export).status == 0
    assert "sk-12345" not in cli("export", "last", "--to", "opencode").out


def test_what_the_ruby_original_left_null_is_no_damage(cli):
    folder = Path("store", "nulls")
    folder.mkdir(parents=True)
    info = {"id": "m", "role": "assistant", "time": {"created": 1}, "tokens": {"cache": {"read": None}}}
    tool = {"type": "tool", "callID": None, "tool": None, "state": {"status": "completed", "output": "41"}}
    (folder / "msg_0001.json").write_text(
        json.dumps({"info": info, "parts": [{"type": "text", "text": None}, tool]})
    )
    assert cli("verify").status == 0
    request = cli("export", "nulls", "--to", "anthropic").json
    assert faults("anthropic", request) == [] and "41" in str(request)
