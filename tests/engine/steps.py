"""What a user can do to a session or ask of it, as steps that are plain data and so can be played again."""

import contextlib
import itertools
import time
from unittest import mock

import turnkeep
from tests import fakes, internals
from tests.support import STOCK, USUAL


@contextlib.contextmanager
def stopped_clock():
    """Yields what moves it on. Each step has its own time, so that two plays store equal messages."""
    now = 1_790_000_000 * 10**9

    def tick():
        nonlocal now
        now += 10**7

    with mock.patch.object(time, "time_ns", lambda: now):
        yield tick


def figures(usage):
    by_model = {name: one.total for name, one in usage.by_model.items()}
    return usage, by_model, usage.cost and round(usage.cost, 9)


def everything_in(session):
    return figures(session.usage), session.pending_tool_calls, list(session.messages), session.branches()


def difference(ours, theirs, path=""):
    """Where two outcomes first differ, as the whole of them is too much to read."""
    if type(ours) is type(theirs):
        names = getattr(ours, "__struct_fields__", None) or getattr(ours, "__dataclass_fields__", ())
        inner = [(name, getattr(ours, name), getattr(theirs, name)) for name in names]
        if isinstance(ours, dict):
            inner = [(key, ours.get(key), theirs.get(key)) for key in ours | theirs]
        elif isinstance(ours, list | tuple):
            inner = zip(itertools.count(), [*ours, "the end"], [*theirs, "the end"])
        for name, one, other in inner:
            if one != other:
                return difference(one, other, f"{path}/{name}")
    return f"at {path or '/'}, {ours!r:.300} is not {theirs!r:.300}"


class Player:
    """A step is a name and its arguments. The name is of a method here, or else of the session's own."""

    def __init__(self, store):
        self.store, self.backup = store, turnkeep.open("memory:")
        self.events = None
        self.store.session("s", system_prompt="Be brief.", tools=[STOCK])

    def play(self, session, name, *arguments, **options):
        """What came of it, which may be the type of an error."""
        try:
            if hasattr(self, name):
                return getattr(self, name)(session, *arguments, **options)
            member = getattr(session, name)
            return member(*arguments, **options) if callable(member) else member
        except (turnkeep.InvalidInput, turnkeep.NotFound, turnkeep.Conflict) as error:
            return type(error)
        finally:
            # A handle remembers its last request, and the next step may fall to another handle.
            session._sent = None

    def messages(self, session):
        return list(session.messages)

    def length(self, session):
        return len(session)

    def usage(self, session):
        return figures(session.usage)

    def store_usage(self, session):
        return figures(self.store.usage())

    def info(self, session):
        listed = next(info for info in self.store.sessions() if info.id == session.id)
        return [(info.length, info.title, info.created) for info in (session.info, listed)]

    def request(self, session, format, **options):
        request = session.request(format, model=USUAL[format], **options)
        return dict(request), request.repairs

    def respond(self, session, format, reply, meanwhile, **options):
        request = session.request(format, model=USUAL[format])
        if meanwhile:
            self.play(self.store.session("s"), *meanwhile)
        return session.add_response(fakes.reply(format, reply), request=request, **options)

    def stream(self, session, format, reply):
        session.request(format, model=USUAL[format])
        list(session.record(fakes.events(format, reply)))
        return session.recent_messages(1)

    def begin_stream(self, session, reply):
        """It stays open, with the start of its text stored, while other steps are played."""
        session.request("openai-chat", model=USUAL["openai-chat"])
        self.events = session.record(fakes.events("openai-chat", reply))
        while not next(self.events)["choices"][0]["delta"].get("content"):
            pass
        deadline = time.monotonic() + 60
        while not (last := session.recent_messages(1)[0]).text:
            assert time.monotonic() < deadline
            time.sleep(0.001)
        return last

    def end_stream(self, session, whole):
        events, self.events = self.events, None
        list(events) if whole else events.close()

    def compact(self, session, summary, meanwhile, **options):
        prompts = []

        def summarize(prompt):
            if meanwhile and not prompts:
                self.play(self.store.session("s"), *meanwhile)
            prompts.append(prompt)
            return fakes.reply("anthropic", summary)

        return session.compact(summarize, **options), prompts

    def save(self, session, text, call_id):
        value = session.conversation
        value = value.with_tool_result(call_id, text) if call_id else value
        return list(session.save(value.with_user_message(text).with_assistant_message(text)).messages)

    def replace(self, session, start, end, wire):
        messages = session.conversation.request("anthropic")["messages"] if wire else session.messages
        session.replace([*messages[:start], *messages[end:]])

    def fork(self, session, name, at):
        session.fork(name, at=at).add_user_message("And here?")
        return everything_in(self.store.session(name))

    def copy(self, session):
        outcome = internals.copy(self.store, self.backup, "s")
        return outcome, everything_in(self.backup.session("s"))
