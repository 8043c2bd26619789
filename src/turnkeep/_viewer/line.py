"""The current branch of a session or conversation, with all that is worked out about it."""

from collections.abc import Iterator
from typing import NamedTuple

from turnkeep._api.conversation import Conversation, state_of
from turnkeep._api.session import Session, engine_of
from turnkeep._engine.tree import Tree
from turnkeep._model.history import History
from turnkeep._model.messages import Message, with_info
from turnkeep._model.setup import Setup
from turnkeep._operations.branch import Branch, branches
from turnkeep._operations.next_request import Addressee, NextRequest, next_request
from turnkeep._operations.rounds import Round, rounds_of
from turnkeep._providers import tool_definitions
from turnkeep._viewer.blocks import Block, Fold
from turnkeep._viewer.display import one_line
from turnkeep._viewer.entries import Entry, entries_of
from turnkeep._viewer.messages import message_blocks
from turnkeep._viewer.results import json_block
from turnkeep._viewer.sight import Sight


class Line(NamedTuple):
    messages: list[Message]
    setup: Setup
    branches: list[Branch]
    # False once a run has died, as nothing is at work on its calls then.
    may_be_running: bool
    request: NextRequest
    sight: Sight
    rounds: list[Round]

    @staticmethod
    def of(source: Session | Conversation, to: Addressee) -> "Line":
        def look(tree: Tree) -> tuple[list[Message], Setup, list[Branch], bool]:
            return list(tree.history.whole()), tree.header.setup, branches(tree), not tree.run.has_died

        if isinstance(source, Session):
            messages, setup, left, may_be_running = engine_of(source).read(look)
        else:
            messages, setup, left, may_be_running = _told_apart(source), state_of(source).setup, [], True
        request = next_request(History(messages), setup, to)
        sight = Sight(messages, request)
        return Line(messages, setup, left, may_be_running, request, sight, rounds_of(messages, setup, left))

    def entries(self, prefix: str) -> Iterator[Entry]:
        return entries_of(self.messages, prefix, self.sight, self.rounds, self.may_be_running)

    def setup_entries(self, prefix: str = "") -> Iterator[Entry]:
        setup = self.setup
        folds: list[Block] = []
        if setup.system:
            blocks = [block for message in setup.system for block in message_blocks(message)]
            folds.append(Fold("other", "System prompt", one_line(setup.system_prompt or ""), blocks))
        if setup.tools:
            names = [", ".join(tool.name for tool in tool_definitions.parse(one)) for one in setup.tools]
            blocks = [json_block(one, name) for one, name in zip(setup.tools, names, strict=True)]
            folds.append(Fold("other", "Tools", one_line(", ".join(names)), blocks))
        if folds:
            yield Entry("setup", "Setup", f"{prefix}setup", folds, setup.system)


def _told_apart(conversation: Conversation) -> list[Message]:
    """One entry of a file may make several messages, which all have its place as their id."""
    seen: dict[str, int] = {}
    messages = []
    for message in conversation.messages:
        seen[message.id] = copy = seen.get(message.id, 0) + 1
        messages.append(message if copy == 1 else with_info(message, id=f"{message.id} ({copy})"))
    return messages
