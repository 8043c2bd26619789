"""The agent loop: tools, model, tools, until there is nothing left to do.

`Loop.steps` pauses wherever there may be a new event. `run` goes straight on, and `stream` hands that out.
"""

from collections.abc import Generator
from typing import NamedTuple

from turnkeep._agent.asking import ask
from turnkeep._agent.callers import Caller
from turnkeep._agent.compacting import Compactor
from turnkeep._agent.plan import Plan
from turnkeep._agent.tool_runner import Steps, ToolRunner
from turnkeep._api.session import render
from turnkeep._engine.tree import Tree
from turnkeep._errors import Redacted, RunOver
from turnkeep._log import logger
from turnkeep._model import calls
from turnkeep._model.messages import Info, Message, compaction_of, is_from_user
from turnkeep._model.outcome import Reason
from turnkeep._model.parts import TextPart, ToolPart
from turnkeep._model.reply_text import answer_in
from turnkeep._model.view import uncompacted
from turnkeep._operations import recover, runs
from turnkeep._operations.read_recent import PlacedCall, last_reply, open_calls
from turnkeep._operations.run_notes import Ended
from turnkeep._render.request import Request, sent_with

_EARLY_STOPS: dict[str | None, Reason] = {"length": "length", "content-filter": "refused"}
_ASK_AGAIN = "Your answer does not fit the required JSON schema.\n{}\nAnswer again, with the JSON alone."


class Standing(NamedTuple):
    """What a session needs next: to run the `due` calls, or else to end for `reason`, or else a reply."""

    due: list[PlacedCall]
    # Calls that an earlier run never started, and that the user has since spoken past.
    passed: list[PlacedCall]
    reason: Reason | None = None
    # The number of the last reply.
    reply: int = 0


class Loop:
    def __init__(self, plan: Plan, caller: Caller) -> None:
        self._plan, self._caller, self._lease = plan, caller, caller.lease
        self._tools, self._compactor = ToolRunner(plan, caller), Compactor(plan, caller)
        self._options = plan.options
        # Whether this run has had a reply, whether its last stream was empty, and whether it has asked
        # again for a valid output.
        self._has_replied = self._got_nothing = self._has_asked_again = False

    def steps(self) -> Steps:
        """The lease must have been taken. However this ends, `lease.over` then has the result."""
        try:
            yield
            while not self._lease.over.done():
                yield from self._step()
        except RunOver:
            self._lease.stop()
        except (GeneratorExit, KeyboardInterrupt):
            self._lease.stop()
            raise
        except BaseException as error:
            self._lease.fail(error)
            if not isinstance(error, Exception):
                raise

    def _step(self) -> Steps:
        now = self._lease.read(self._standing)
        for call in now.passed:
            yield from self._tools.pass_over(call)
        if now.due:
            yield from self._tools.run(now.due)
        elif now.reason is not None:
            self._end(now)
        else:
            yield from self._compactor.if_nearly_full()
            yield from self._ask()

    # Where the session stands

    def _standing(self, tree: Tree) -> Standing:
        listed, left = open_calls(tree), _unstarted_in(tree, tree.run.reply)
        # A message that was typed while this run's reply streamed hides that reply's calls from the list.
        places = {call[:2] for call in listed}
        hidden = [call for call in left if call[:2] not in places]
        ours, passed = (hidden, []) if self._has_replied else ([], hidden)
        if due := [call for call in (*listed, *ours) if self._tools.is_due(tree, call.part)]:
            return Standing(due, passed)
        waits = any(call.part.state.status == "awaiting_approval" for call in listed)
        number = last_reply(tree)
        return Standing([], passed, self._reason(tree, number, waits), number)

    def _reason(self, tree: Tree, number: int, waits: bool) -> Reason | None:
        last, place = tree.peek(number) if number else None, tree.place_of(tree.head)
        unheard = not place.finished and _has_unheard_message(tree)
        if (last and last.status == "streaming") or (self._tools.lost_a_claim and not unheard):
            return "waiting"
        if self._got_nothing:
            return "cut"
        if last and last.error and self._has_replied and number == tree.run.reply and not unheard:
            return "cut" if last.status == "cut" else "refused"
        # A call that was approved long after its turn gives the model something new to answer.
        has_news = self._tools.has_news and not waits
        if place.finished or not (has_news or calls.needs_reply(tree.history)):
            return "approval" if waits else _EARLY_STOPS.get(last.info.finish if last else None, "finished")
        limit = tree.header.setup.max_rounds if self._plan.max_rounds is None else self._plan.max_rounds
        rounds = 0 if unheard and _was_overtaken(tree, last) else place.rounds
        return "max_rounds" if rounds >= limit else None

    # Ending

    def _end(self, seen: Standing) -> None:
        """Ends the run, unless the session has moved on, as when a message comes at the last instant."""
        output, reason, error, value = self._plan.output, seen.reason, None, None
        if self._got_nothing:
            error = "The model's stream held no event."
        elif output is not None and reason == "finished" and seen.reply:
            value, faults = output.read(self._lease.read(lambda tree: answer_in(tree.peek(seen.reply))))
            if faults is not None and not self._has_asked_again:
                return self._ask_again(seen, faults)
            if faults is not None:
                reason, error = "cut", f"The answer does not fit output_type.\n{faults}"

        def ending(tree: Tree) -> Ended | None:
            if reason is None or self._standing(tree) != seen._replace(passed=[]):
                return None
            at_fault = seen.reply if reason in ("cut", "refused") and error is None else 0
            return runs.ending(
                tree, reason, at_fault, output.key if output and reason == "finished" else None
            )

        self._lease.finish(ending, error, value)

    def _ask_again(self, seen: Standing, faults: str) -> None:
        logger().info("session %r: the answer does not fit output_type", self._lease.engine.id)
        reminder = Message(Info("", "user"), (TextPart(_ASK_AGAIN.format(faults), synthetic=True),))
        self._has_asked_again = self._lease.write(
            lambda change: (
                self._standing(change.tree) == seen._replace(passed=[]) and bool(change.append(reminder))
            )
        )

    # Asking

    def _ask(self) -> Steps:
        """Asks again for as long as `recover` sets something aside, but compacts only once."""
        may_compact = True
        while True:
            self._place_ephemeral()
            request = render(self._plan.session, self._options, self._plan.params, self._lease.read)
            try:
                reply = yield from ask(self._plan, self._caller, request)
            except Redacted:
                continue
            except Exception as error:
                # What a model raises once its run is over is of no account.
                self._lease.check()
                if not (remedy := (yield from self._remedy(error, request, may_compact))):
                    raise
            else:
                # A refusal may also come as the first event of a stream.
                if not reply or reply.status != "cut" or reply.parts:
                    break
                if not (remedy := (yield from self._remedy(reply.error, request, may_compact))):
                    break
            may_compact = may_compact and remedy == "retry"
        self._has_replied, self._got_nothing = self._has_replied or reply is not None, reply is None
        self._tools.next_round()

    def _remedy(
        self, error: object, request: Request, may_compact: bool
    ) -> Generator[None, None, str | None]:
        remedy = recover.recover(self._lease.engine, error, sent_with(request))
        if remedy == "compact" and not (may_compact and (yield from self._compactor.after_overflow())):
            return None
        if remedy is not None:
            logger().info(
                "session %r: the provider refused a request; remedy: %s", self._lease.engine.id, remedy
            )
        return remedy

    def _place_ephemeral(self) -> None:
        """Ephemeral content stays where it first went, so that what the model has read does not change."""
        if self._options.ephemeral is not None and self._options.ephemeral_after is None:
            asked = self._lease.read(lambda tree: next(filter(is_from_user, uncompacted(tree.history)), None))
            self._options = self._options._replace(ephemeral_after=asked.id if asked else "")


def _unstarted_in(tree: Tree, number: int) -> list[PlacedCall]:
    if not (number and tree.is_current(number) and tree.records.calls(number).unanswered):
        return []
    parts = enumerate(tree.message(number).parts)
    return [
        PlacedCall(number, at, part)
        for at, part in parts
        if type(part) is ToolPart and part.state.status == "pending"
    ]


def _has_unheard_message(tree: Tree) -> bool:
    last = next((one for one in reversed(tree.history) if not (one.info.summary or compaction_of(one))), None)
    return last is not None and (last.role != "assistant" or bool(last.info.origin.request.unseen))


def _was_overtaken(tree: Tree, reply: Message | None) -> bool:
    """Whether the reply was stored after a message that it never saw. It is not a round for that message."""
    return reply is not None and reply.id == tree.peek(tree.head).id
