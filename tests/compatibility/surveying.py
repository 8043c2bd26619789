"""All that can be read from a store. The release's answers are kept, and today's are compared with them."""

import asyncio
import json

import turnkeep
from tests.compatibility.command import command
from tests.compatibility.reading import describe

QUERIES = ("bolts warehouse", "ZURICH", "倉庫", "latecomer", "plum", "redacted", "hunter2", "dying")


def session_in(store, target, session_id):
    session = store.session(session_id, create=False)
    branches, recorder = session.branches(), turnkeep.MessageStore(session_id, store=store)
    return describe(
        {
            "info": session.info,
            "usage": session.usage,
            "usage_by_model": session.usage.by_model,
            "last_assistant_text": session.last_assistant_text,
            "pending_tool_calls": session.pending_tool_calls,
            "conversation": session.conversation,
            "branches": branches,
            "stored": json.loads(command("show", session_id, "--json", "--store", target)),
            "stored_on_branches": [
                recorder.message(one.id) for branch in branches for one in branch.messages
            ],
        }
    )


def catalogue_of(store):
    return describe(
        {
            "sessions": store.sessions(),
            "owned": [info.id for info in store.scoped("ann").sessions()],
            "hits": {query: store.search(query) for query in QUERIES},
        }
    )


def redo_all(session):
    """Redoes all that can be redone, and gives the ids on the current branch before and after each step."""
    steps = [[message.id for message in session.messages]]
    while True:
        session.redo()
        if (ids := [message.id for message in session.messages]) == steps[-1]:
            return steps
        steps.append(ids)


def flaws_in(store, imported):
    """The rules that each broken history breaks, in the format that its file is named for."""
    found = {}
    for name, session_id in imported.items():
        if name.startswith("broken-"):
            request = store.session(session_id).request(name.removeprefix("broken-").removesuffix(".json"))
            found[name] = sorted({repair.rule for repair in request.repairs})
    return found


def agent_items(store):
    from turnkeep.integrations.openai_agents import Session

    return asyncio.run(Session("agents", store).get_items())


def import_all(target, histories):
    """The id that each file gets."""
    return {path.name: command("import", path, "--store", target) for path in sorted(histories.iterdir())}
