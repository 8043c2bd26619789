"""What `useChat` posts, and ways to read what comes back."""

import json

import turnkeep
from tests.providers.made_up import CLAUDE
from turnkeep.integrations.ai_sdk import ui_messages


def user(text, id="u1", *more):
    return {"id": id, "role": "user", "parts": [*more, {"type": "text", "text": text}]}


def post(*messages, trigger="submit-message", **keys):
    return {"id": "chat", "messages": list(messages), "trigger": trigger, **keys}


def again(*messages, **keys):
    return post(*messages, trigger="regenerate-message", **keys)


def chunks(lines):
    *sent, done = lines
    assert done == "data: [DONE]\n\n" and all(line.startswith("data: {") for line in sent)
    return [json.loads(line.removeprefix("data: ")) for line in sent]


def tool_parts(message):
    return [part for part in message["parts"] if part["type"].startswith("tool-")]


def texts(messages):
    return ["".join(part["text"] for part in one["parts"] if part["type"] == "text") for one in messages]


def page(session):
    return ui_messages(session.messages)


def deciding(session, *decisions, at=-1):
    """The post of a page on which the user has answered each request for approval in a message."""
    messages = page(session)
    held = [part for part in tool_parts(messages[at]) if part["state"] == "approval-requested"]
    for part, decision in zip(held, decisions, strict=False):
        part.update(state="approval-responded", approval=part["approval"] | decision)
    return post(*messages, messageId=messages[at]["id"])


class Shop:
    """Its tools, and a record of what they did."""

    def __init__(self):
        self.refunds = []

        def find(order: int) -> dict:
            return {"order": order, "status": "lost"}

        @turnkeep.tool(needs_approval=True)
        def refund(euros: int) -> str:
            self.refunds.append(euros)
            return f"{euros} euros are on their way."

        self.tools = [find, refund]

    def run(self, session, model, loop=turnkeep.run):
        return loop(session, model, self.tools, **CLAUDE)
