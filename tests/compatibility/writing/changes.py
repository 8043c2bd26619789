"""Sessions that have been through each change that the library can make to one."""

import asyncio
import base64

import turnkeep
from tests import fakes
from tests.compatibility.writing.script import SETUP, answer, exchange, scripted, stock
from tests.support import PNG, call

_CHAT, _CLAUDE = ("openai-chat", "gpt-4.1"), ("anthropic", "claude-sonnet-4-6")


def settings(store):
    metadata = {"tags": ["urgent", 7, 1.5, True, None], "nested": {"nul": "a\x00b"}}
    session = store.session(
        "settings 倉庫", title="Zürich's 倉庫", owner="ann", metadata=metadata, max_rounds=2
    )
    exchange(session, "Is the Zürich 倉庫 open?", "It is.")
    session.save(session.conversation.with_assistant_message("Until six.").finish())
    store.session("empty", owner="bob").save(turnkeep.Conversation("Wait.", rounds=3, finished=True))


def media(store):
    session = store.session("media", title="A NUL \x00 and a lone \ud800", owner="ann")
    note = {"type": "document", "source": {"type": "text", "media_type": "text/plain", "data": "Shelf 4."}}
    session.add_user_message(["See these.", PNG, b"%PDF-1.4 tiny", note | {"title": "note.txt"}])
    session.add_assistant_message(
        "A NUL \x00, a lone \udc00 and a \U0001f529.", [call("call_odd", "\x00\ud83d")]
    )
    session.add_tool_result("call_odd", "stock", "Quotes ' \" \\ %s $$ ; -- \r\n\u2028 \x00 \udfff.")
    session.add_user_message(f"Plain base64 is text: {base64.b64encode(b'bolts').decode()}")


def calls(store):
    session = store.session("calls", **SETUP)
    session.add_user_message("Check the old shelf.")
    answer(session, *_CHAT, "", None, [stock("call_late"), stock("call_held_long", "nuts")])
    session.start_tool("call_late")
    session.ask_approval("call_held_long")
    session.add_user_message("Never mind, check them all.")
    names = ("pending", "held", "approved", "denied", "running", "retried", "done", "failed", "named")
    asked = [*(stock(f"call_{name}", name) for name in names), ("call_malformed", "stock", '{"item": "bo')]
    answer(session, *_CHAT, "Checking.", None, asked)
    for name in ("held", "approved", "denied"):
        session.ask_approval(f"call_{name}")
    session.approve("call_approved")
    session.deny("call_denied", "It is over the limit.")
    for name in ("running", "retried", "done"):
        session.start_tool(f"call_{name}")
    session.start_tool("call_retried", retry=True)
    session.add_tool_result("call_failed", "stock", "The shelf is locked.", is_error=True)
    session.add_tool_result("call_done", "stock", "41 bolts are in the warehouse.")
    session.add_tool_result("call_named", "stock", "Seven.", message_id="result-1")
    session.add_tool_result("call_late", "stock", "The old shelf is bare.")


def interruptions(store):
    session = store.session("interruptions", **SETUP)
    session.add_user_message("Count the screws.", message_id="request-1")
    request = session.request(_CLAUDE[0], model=_CLAUDE[1])
    session.add_user_message("Typed in the meantime.")
    session.add_response(fakes.reply(_CLAUDE[0], scripted(_CLAUDE[1], "Thirty screws.")), request=request)
    answer(session, *_CHAT, "Cut off in a call.", None, [stock("call_cut")], streamed=True, cut_after=6)


def branches(store):
    session = store.session("branches", system_prompt="Name things.")
    exchange(session, "Name a metal.", "Tin.")
    session.clear()
    exchange(session, "Name a tree.", "Oak.")
    session.replace([{"role": "user", "content": "Name a colour."}, {"role": "assistant", "content": "Red."}])
    plum = exchange(session, "Name a fruit.", "Plum.")
    session.rewind(plum, before=True)
    pear = session.add_assistant_message("Pear.")
    session.switch(plum.id)
    session.fork("fork", at=plum).add_user_message("Name another.")
    session.switch(pear.id)
    exchange(session, "Name a fish.", "Cod.")
    session.undo_last()
    session.redo()
    session.undo_last()
    session.undo_last()


def compaction(store):
    session = store.session("compacted", **SETUP)
    exchange(session, "This was summarised first.", "So it was. " * 20)
    session.add_user_message("Go through every aisle.")
    summary = fakes.reply(_CHAT[0], scripted(_CHAT[1], "The first summary."))
    assert session.compact(lambda prompt: summary, keep_tokens=20)
    answer(session, *_CHAT, "This was summarised second. " * 16, None, [stock("call_slow")])
    session.start_tool("call_slow")
    answer(session, *_CHAT, "This is the kept tail.", None, [stock("call_tail")])
    session.add_tool_result("call_tail", "stock", "Full.")
    assert session.compact(lambda prompt: "The second summary.", keep_tokens=100)
    session.add_tool_result("call_slow", "stock", "This came after its call was summarised.")

    session = store.session("uncompacted")
    exchange(session, "This is in view again.", "So it is. " * 20)
    session.add_user_message("Go on.")
    assert session.compact(lambda prompt: "An undone summary.", keep_tokens=10)
    session.undo_compaction()


def pruning(store):
    session = store.session("pruned", **SETUP)
    session.add_user_message("Read both lists.")
    session.add_assistant_message("", [call("call_old")])
    session.add_tool_result("call_old", "stock", "This output was pruned. " * 10)
    session.add_assistant_message("", [call("call_long")])
    session.add_tool_result("call_long", "stock", f"The head. {'x ' * 200}The middle. {'y ' * 200}The tail.")
    assert session.prune(keep_tokens=0, min_tokens=1) == 1
    session.configure(result_limit=100)


def redaction(store):
    session = store.session("redacted", title="About hunter2", system_prompt="Never say hunter2.")
    exchange(session, "My first key is hunter2.", "Noted.")
    session.undo_last()
    session.add_user_message("My key is hunter2.")
    answer(session, *_CLAUDE, "Noted.", "The key is hunter2.", [stock("call_key", "hunter2")])
    session.add_tool_result("call_key", "stock", "hunter2 is valid.")
    assert session.redact("hunter2")


def message_store(store):
    recorder = turnkeep.MessageStore("message-store", store=store)
    asked = recorder.append_user("List the files.")
    reply = recorder.append_assistant("reply-1", asked, "gpt-4.1", "openai")
    for number in (1, 2, 3):
        recorder.add_tool_part(reply, "shell", f"call_{number}", {"command": f"ls {number}"})
    recorder.complete_tool_part(reply, "call_1", "notes.txt")
    recorder.error_tool_part(reply, "call_2", "No such folder.")
    recorder.add_text_part(reply, "There is one file.")
    recorder.add_step_finish(reply, {"input": 120, "output": 18})
    recorder.complete_assistant(reply, {"input": 120, "output": 18, "cache": {"read": 80}})
    recorder.append_assistant()


def agents(store):
    from turnkeep.integrations.openai_agents import Session

    def output(model, *said):
        return fakes.reply("openai-responses", scripted(model, *said))["output"]

    # This is how the SDK marks what came from a Chat model.
    foreign = {"id": "__fake_id__", "provider_data": {"model": "kimi-k2-thinking"}}

    async def add(session):
        await session.add_items([{"role": "user", "content": "How many hinges?"}])
        await session.add_items(output("gpt-5.5", "", "I will ask for hinges.", [stock("call_a", "hinges")]))
        await session.add_items([{"type": "function_call_output", "call_id": "call_a", "output": "Five."}])
        await session.add_items(
            [item | foreign for item in output("kimi-k2-thinking", "Five.", "It is five.")]
        )
        await session.add_items(
            [{"__enc__": 1, "payload": "made-up"}, {"role": "user", "content": "Popped."}]
        )
        await session.pop_item()

    asyncio.run(add(Session("agents", store)))


def partly_indexed(store):
    """The SQL stores index at a search, so this leaves one session half indexed and another not at all."""
    session = store.session("half-indexed")
    session.add_user_message("These bolts were in the warehouse before the search.")
    assert store.search("bolts")
    session.add_assistant_message("This latecomer was not.")
    store.session("unindexed").add_user_message("Nor was this latecomer.")


ISSUERS = {"agents": [("openai-responses", "gpt-5.5")]}
