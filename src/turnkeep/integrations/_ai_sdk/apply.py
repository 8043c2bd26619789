"""Making the change that a post asks for, in one commit. The same post again changes nothing."""

import contextlib
import hashlib

from turnkeep._engine.change import Change
from turnkeep._engine.engine import Engine
from turnkeep._engine.tree import Tree
from turnkeep._errors import Conflict, InvalidInput, NotFound
from turnkeep._model import calls
from turnkeep._model.answer import opens_answer
from turnkeep._model.messages import Message, is_from_user, is_reply
from turnkeep._model.parts import TextPart
from turnkeep._model.values import dumps
from turnkeep._operations import add, runs, tool_calls
from turnkeep._transcripts.ai_sdk.ui_parts import calls_by_id, named_by
from turnkeep.integrations._ai_sdk.posted import Decision, Posted

_RELOAD = "reload the chat"


def apply(engine: Engine, posted: Posted, by: str | None, approvals: bool) -> list[Message] | None:
    """Returns the replies that the page has in the message which it will add to, if those are known."""

    def draw_up(change: Change) -> tuple[list[Message] | None, int | None]:
        is_decision = posted.question is None and not posted.regenerates
        for decision in posted.decisions:
            # A page sends its old decisions again with each new message.
            with contextlib.suppress(*() if is_decision else (Conflict, InvalidInput, NotFound)):
                _decide(change, decision, change.header.owner if by is None else by, approvals)
        if posted.regenerates:
            _regenerate(change, posted.named, posted.question)
        elif posted.question is not None:
            _submit(change, posted.named, posted.question)
        # A run must not go on answering what has been taken back.
        stopped = runs.ask_to_stop(change) if change.kept < len(change.tree.history) else None
        return _shown(change, posted) if is_decision else [], stopped

    shown, stopped = engine.write(draw_up)
    if stopped is not None:
        runs.see_stopped(engine, stopped)
    return shown


def _number(tree: Tree, message_id: str | None) -> int:
    """0 if there is no such message."""
    return tree.number_of(message_id) if message_id and tree.numbers_of(message_id) else 0


def _last_question(tree: Tree) -> int:
    return next((number for number in tree.history.numbers_back() if is_from_user(tree.peek(number))), 0)


def _next(tree: Tree, number: int) -> int:
    """What follows a message on the current branch, or 0."""
    return next(filter(tree.is_current, tree.followers(number)), 0)


def _end_on(change: Change, number: int) -> None:
    change.move_to(number)
    change.allow_redo()


# Approvals


def _decide(change: Change, decision: Decision, by: str | None, is_allowed: bool) -> None:
    reply_id, call_id = named_by(decision.approval_id)
    number = _number(change.tree, reply_id)
    if not number or (at := calls_by_id(reply := change.peek(number)).get(call_id)) is None:
        raise NotFound(f"this chat has no approval {decision.approval_id[:80]!r}; {_RELOAD}")
    part = calls.call_at(reply, at)
    if part.state.status != "awaiting_approval":
        was_denied = calls.reason_for_denial(part.state.error or "") is not None
        if not (part.notes.approved if decision.is_approved else was_denied):
            raise Conflict(f"the call of {part.tool!r} is not waiting for a decision; {_RELOAD}")
    elif not is_allowed:
        raise InvalidInput("this user may not approve or deny calls")
    elif not change.is_current(number):
        raise Conflict(f"the call of {part.tool!r} is in a version that has been left; {_RELOAD}")
    elif decision.is_approved:
        tool_calls.approve_at(change, number, at, None, by)
    else:
        tool_calls.deny_at(change, number, at, decision.reason, by)


def _shown(change: Change, posted: Posted) -> list[Message] | None:
    tree, replies = change.tree, list[Message]()
    if not (number := _number(tree, posted.named)) or not tree.is_current(number):
        return None
    while number and len(replies) < posted.steps and not is_from_user(message := change.get(number)):
        replies += [message] * is_reply(message)
        number = _next(tree, number)
    return replies or None


# New messages and edits


def _submit(change: Change, edited_id: str | None, question: Message) -> None:
    tree = change.tree
    if edited := _number(tree, edited_id):
        _edit(change, edited, question)
    elif edited_id not in (None, question.id):
        raise NotFound(f"this chat has no message {edited_id!r} to edit; {_RELOAD}")
    # A late repeat of a message that has been edited since is no cause for an error.
    elif not (known := _number(tree, question.id)) or not add.says_the_same(tree.message(known), question):
        add.add(change, question, question.id)


def _edit(change: Change, number: int, question: Message) -> None:
    """The page reuses the old id for the new words, so the edit gets an id made from that id and them."""
    tree, old = change.tree, change.get(number)
    if not is_from_user(old):
        raise InvalidInput(f"message {old.id!r} is not the user's, so it cannot be edited")
    # This is also how a page sends its last message again.
    if number == _last_question(tree) and add.says_the_same(old, question):
        return
    name = f"edit_{hashlib.sha256(dumps([old.id, question.id, question.parts])).hexdigest()[:24]}"
    name = name if question.id == old.id else question.id
    if not (version := _number(tree, name)):
        change.move_to(tree.previous(number))
        add.add(change, question, name)
    elif not add.says_the_same(tree.message(version), question):
        raise Conflict(f"message {name!r} already exists with other content; choose another id")
    elif not tree.is_current(version):
        _end_on(change, version)


# Regenerating


def _regenerate(change: Change, named: str | None, question: Message | None) -> None:
    tree = change.tree
    if (number := _number(tree, named)) and is_reply(tree.peek(number)):
        # If it has been left already, this is a repeat.
        if tree.is_current(number):
            _end_on(change, tree.previous(number))
        return
    if question is not None and not _number(tree, question.id):
        # The post that brought it never arrived, and the user has pressed Retry.
        add.add(change, question, question.id)
        return
    openers = (one for one in tree.history.numbers_back() if opens_answer(tree.peek(one)))
    asked = _question_shown(tree, question) if question else number or next(openers, 0)
    if not asked or not opens_answer(tree.peek(asked)):
        raise NotFound("this chat has no such question to answer again")
    if not tree.is_current(asked):
        raise Conflict(f"that question is in a version that has been left; {_RELOAD}")
    # A repeated post looks like a second click, so one that comes during the answer counts as a repeat.
    if not (tree.run.is_live and asked >= _last_question(tree)):
        _end_on(change, asked)


def _question_shown(tree: Tree, question: Message) -> int:
    """After an edit the page still has the old id, so it means the version that is current."""
    number = _next(tree, tree.previous(tree.number_of(question.id)))
    if not number or _words_of(tree.peek(number)) != _words_of(question):
        raise Conflict(f"the chat has other words for that question; send your edit again, or {_RELOAD}")
    return number


def _words_of(message: Message) -> str:
    return "".join(part.text for part in message.parts if type(part) is TextPart and not part.synthetic)
