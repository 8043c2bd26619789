"""Finding damage, and setting it aside."""

import random
import shutil

import pytest

import turnkeep
from tests.internals import verify
from tests.stores.support import (
    abandon_a_stream,
    files_under,
    fill,
    fingerprint,
    is_sql,
    reopened,
    spoil,
    sql,
)
from tests.support import DATA, assert_valid
from turnkeep import Damaged, NotFound

TORN = '{"info": {"id": "half a mess'


def set_aside(target, tmp_path):
    if is_sql(target):
        return [data for (data,) in sql(target, "SELECT data FROM turnkeep_damaged")]
    return list(files_under(tmp_path / "store/s/damaged").values())


def every_id(session):
    left = [message for branch in session.branches() for message in branch.messages]
    return sorted({message.id for message in [*session.messages, *left]})


def test_a_sound_session_is_left_as_it_is(store):
    before = fill(store.session("s")).info
    assert verify(store, "s", False) == verify(store, "s", True) == []
    assert store.sessions() == [before]
    with pytest.raises(NotFound):
        verify(store, "absent", True)


@pytest.mark.parametrize("data", [TORN, None], ids=["torn", "missing"])
@pytest.mark.parametrize("numbers", [[1], [3], [6], [2, 5]], ids=str)
def test_repair_sets_damage_aside_and_recovers_the_rest(target, tmp_path, durable, numbers, data):
    watcher = fill(durable.session("s", title="Parts"))
    current = [message for message in watcher.messages if int(message.id[4:]) not in numbers]
    for number in numbers:
        spoil(target, number, data)
    with pytest.raises(Damaged):
        durable.session("s")
    problems = verify(durable, "s", False)
    assert len(problems) == len(numbers) and set_aside(target, tmp_path) == []
    for number, problem in zip(numbers, problems, strict=True):
        assert (f"number {number} " if is_sql(target) else f"msg_000{number}.json ") in problem
    assert verify(durable, "s", True) == problems
    assert verify(durable, "s", False) == []
    assert set_aside(target, tmp_path).count(TORN.encode()) == len(numbers) * bool(data)
    session = durable.session("s")
    assert list(session.messages) == current and fingerprint(watcher) == fingerprint(session)
    assert every_id(session) == [f"msg_000{number}" for number in range(1, 7) if number not in numbers]
    assert watcher.add_user_message("More?").id == "msg_0007"
    session.clear()
    session.redo()
    assert list(session.messages)[:-1] == current and durable.sessions()[0].length == len(current) + 1
    assert_valid(session)


def test_a_missing_message_is_not_confused_with_a_number_that_was_never_used(target, durable):
    session = durable.session("s")
    session.add_user_message("chosen", message_id="msg_0002")
    assert session.add_user_message("automatic").id == "msg_0003"
    spoil(target, 3, None)
    (problem,) = verify(durable, "s", False)
    assert "3" in problem.partition("'s'" if is_sql(target) else "/s/")[2]


def test_a_torn_header_is_set_aside_and_the_messages_stay(target, tmp_path, durable):
    before = fingerprint(fill(durable.session("s", owner="ann")))
    if is_sql(target):
        sql(target, "UPDATE turnkeep_headers SET data = ?", TORN)
    else:
        (tmp_path / "store/s/session.meta.json").write_text(TORN)
    assert "header is damaged" in durable.sessions()[0].problem
    assert len(verify(durable, "s", True)) == 1
    assert set_aside(target, tmp_path) == [TORN.encode()]
    assert reopened(target) | {"settings": None} == before | {"settings": None}
    assert durable.sessions()[0].owner == ("ann" if is_sql(target) else None)


def test_a_torn_stream_is_set_aside(target, tmp_path, durable):
    durable.session("s").add_user_message("Hi")
    abandon_a_stream(target, "Hel", "lo")
    if is_sql(target):
        sql(target, "UPDATE turnkeep_chunks SET data = ? WHERE data LIKE ?", TORN, '%"lo"%')
    else:
        path = tmp_path / "store/s/stream_0002.jsonl"
        path.write_text(f"{path.read_text().splitlines()[0]}\n{TORN:200}\n")
    with pytest.raises(Damaged, match=r"stream_0002|turnkeep_chunks"):
        durable.session("s")
    assert verify(durable, "s", True) and not verify(durable, "s", False)
    assert TORN.encode() in b"".join(set_aside(target, tmp_path))
    assert [(one.text, one.status) for one in durable.session("s").messages] == [
        ("Hi", "complete"),
        ("Hel", "cut"),
    ]


def test_a_torn_file_in_a_ruby_folder_is_set_aside(tmp_path):
    folder = shutil.copytree(DATA / "brute/custom-ids-unicode", tmp_path / "s")
    (folder / "msg_alpha.json").write_text(TORN)
    store = turnkeep.open(tmp_path)
    with pytest.raises(Damaged, match=r"msg_alpha\.json"):
        store.session("s")
    assert len(verify(store, "s", True)) == 1
    assert [message.id for message in store.session("s").messages] == ["msg_zeta", "turn-2", "msg_0001"]
    assert (folder / "damaged/msg_alpha.json.1").read_text() == TORN


@pytest.mark.parametrize("seed", range(40))
def test_any_damage_to_a_folder_is_harmless_or_named_and_can_be_repaired(tmp_path, seed):
    chance, store = random.Random(seed), turnkeep.open(tmp_path, sync=False)
    fill(store.session("s")).undo_last()
    sound = files_under(tmp_path)
    for path in chance.sample(list(sound), chance.randint(1, 3)):
        data, at = sound.pop(path), chance.randrange(path.stat().st_size - 30)
        ways = [data[:at], data[:at] + bytes(30) + data[at + 30 :], chance.randbytes(99), None]
        path.unlink() if (torn := chance.choice(ways)) is None else path.write_bytes(torn)
    try:
        store.session("s")
    except Damaged as error:
        assert str(tmp_path / "s") in str(error) and verify(store, "s", False)
    assert [info.id for info in store.sessions()] == ["s"]
    verify(store, "s", True)
    assert verify(store, "s", False) == []
    session = store.session("s")
    assert every_id(session) == sorted(path.stem for path in sound if "msg_" in path.name)
    assert_valid(session)


def test_a_damaged_page_of_sqlite_is_reported(tmp_path):
    with turnkeep.open(target := f"sqlite:///{tmp_path}/agent.db") as store:
        fill(store.session("s"))
    ((page,),) = sql(target, "SELECT rootpage FROM sqlite_master WHERE name = 'turnkeep_messages'")
    ((size,),) = sql(target, "PRAGMA page_size")
    with open(tmp_path / "agent.db", "r+b") as file:
        file.seek((page - 1) * size)
        file.write(bytes(size))
    with turnkeep.open(target) as store, pytest.raises(Damaged, match=r"agent\.db.*\.recover"):
        verify(store, "s", True)
