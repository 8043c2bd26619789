"""Eight processes share a few sessions, and are killed and frozen at random.

    python -m tests.agent.chaos --faults 1000 [--store files|sqlite|postgres] [--seed N]

Each sends, runs, stops, approves, denies and follows at random. The tools log their effects outside the
store, and each reply says how much its request held. A fault is a kill or a freeze. After every fifty, all
the processes are killed, each session gets one last run, and the log is held against the record. The seed
fixes the choices; where each lands is up to the scheduler.
"""

import argparse
import contextlib
import json
import os
import random
import re
import signal
import tempfile
import time
import traceback
from collections import Counter
from pathlib import Path

import turnkeep
from tests import fakes, internals, postgres
from tests.agent.support import calls_in, text_in, until
from tests.judges import faults
from tests.providers.made_up import CLAUDE
from tests.support import said

STORES = ("files", "sqlite", "postgres")
PROCESSES, SESSIONS, FAULTS_PER_SPELL = 8, 3, 50
LEASE_SECONDS, LIMIT = 0.4, 50
_TALLY = re.compile(r"<(\d+) asked, (\d+) replied>")


class Agent:
    def __init__(self, target, names, log, seed):
        self.store, self.names, self.chance = turnkeep.open(target), names, random.Random(seed)
        self._log = os.open(log, os.O_WRONLY | os.O_APPEND | os.O_CREAT)

    def note(self, *fact):
        os.write(self._log, json.dumps(fact).encode() + b"\n")

    def dawdle(self, longest=0.01):
        time.sleep(self.chance.uniform(0, longest))

    def model(self, **request):
        if broken := faults("anthropic", request):
            self.note("problem", f"an invalid request: {broken}")
        text, chance = said(request), self.chance
        tally = f"<{text.count('A question.')} asked, {len(_TALLY.findall(text))} replied>"
        calls = [
            (
                key := f"c{chance.getrandbits(60)}",
                chance.choice(["refund", "note"]),
                {"key": key, "euros": chance.randint(1, 99)},
            )
            for _ in range(chance.choice([0, 0, 1, 2]))
        ]
        reply = fakes.Reply(f"Some words, and then the tally: {tally}", calls)
        self.dawdle(0.03)
        if chance.random() < 0.3:
            return fakes.reply("anthropic", reply)
        return (self.dawdle() or event for event in fakes.events("anthropic", reply))

    def effect(self, key: str, euros: int, context: turnkeep.ToolContext):
        self.dawdle(0.03)
        self.note("effect", key, euros)
        self.dawdle(0.08)
        return "Done."

    def run(self, session):
        tools = [
            turnkeep.tool(
                self.effect, name="refund", needs_approval=lambda call: call.input["euros"] > LIMIT
            ),
            turnkeep.tool(self.effect, name="note", timeout=0.08),
        ]
        asked = sum(message.role == "user" for message in session.messages)
        options = {"lease_seconds": LEASE_SECONDS, "parallel": self.chance.random() < 0.3, "max_rounds": 99}
        outcome = turnkeep.run(session, self.model, tools, **CLAUDE, **options)
        self.note("outcome", outcome.reason)
        if outcome.reason in ("finished", "approval") and answered_in(session) < asked:
            self.note("problem", f"a run of {session.id} has ended with a message unanswered")
        return outcome.reason

    def send(self, session):
        session.add_user_message("A question.")
        self.run(session)

    def stop(self, session):
        self.note("stop", session.stop())

    def decide(self, session):
        for call in session.pending_tool_calls:
            if call.status == "awaiting_approval":
                with contextlib.suppress(turnkeep.Conflict):
                    if self.chance.random() < 0.3:
                        session.deny(call.id)
                    else:
                        euros = self.chance.choice([call.input["euros"], 77])
                        self.note("approval", call.id, euros)
                        session.approve(call.id, input=call.input | {"euros": euros})
        self.run(session)

    def follow(self, session):
        """It starts anew after each event, as a page that keeps reloading would, and soon leaves."""
        events = []
        while len(events) < 12 and (
            event := next(session.follow(events[-1].cursor if events else None), None)
        ):
            events.append(event)
            if event.type == "message_finished":
                got = text_in(one for one in events if getattr(one, "message_id", None) == event.message_id)
                self.note(
                    *("followed",) if got == event.message.text else ("problem", f"a follower got {got!r}")
                )

    def live(self):
        actions = [self.send, self.run, self.decide, self.stop, self.follow]
        while True:
            (action,) = self.chance.choices(actions, [3, 3, 3, 0.5, 1])
            action(self.store.session(self.chance.choice(self.names)))
            self.dawdle(0.1)


def tallies_in(session):
    """For each reply that got so far: the questions and the tallies that its request held."""
    found = (_TALLY.search(message.text) for message in session.messages if message.role == "assistant")
    return [(int(one[1]), int(one[2])) for one in found if one]


def answered_in(session):
    return max((asked for asked, _ in tallies_in(session)), default=0)


def spawn(*arguments):
    if (pid := os.fork()) == 0:
        agent = None
        try:
            (agent := Agent(*arguments)).live()
        except BaseException:
            agent.note("problem", traceback.format_exc()) if agent else traceback.print_exc()
        finally:
            os._exit(1)
    return pid


def kill(pid):
    os.kill(pid, signal.SIGKILL)
    os.waitpid(pid, 0)


def torment(new_agent, count, chance, counts):
    pids, thaws = [new_agent() for _ in range(PROCESSES)], {}
    try:
        for _ in range(count):
            time.sleep(chance.uniform(0, 0.2))
            for pid in [pid for pid, due in thaws.items() if due < time.monotonic()]:
                os.kill(pid, signal.SIGCONT)
                del thaws[pid]
            at = chance.choice([at for at, pid in enumerate(pids) if pid not in thaws])
            if chance.random() < 0.3 and len(thaws) < 2:
                os.kill(pids[at], signal.SIGSTOP)
                thaws[pids[at]] = time.monotonic() + LEASE_SECONDS * chance.uniform(0.5, 2)
                counts["freezes"] += 1
            else:
                kill(pids.pop(at))
                pids.append(new_agent())
                counts["kills"] += 1
    finally:
        for pid in pids:
            kill(pid)


def problems_of(agent, log, counts):
    sessions = [agent.store.session(name) for name in agent.names]
    for session in sessions:
        until(lambda session=session: agent.run(session) in ("finished", "approval"))
    # A tool that has timed out may still be at work.
    time.sleep(0.15)
    facts = [json.loads(line) for line in log.read_text().splitlines()]
    counts.update(
        " ".join(map(str, fact[:2] if fact[0] in ("outcome", "stop") else fact[:1])) for fact in facts
    )
    yield from (fact[1] for fact in facts if fact[0] == "problem")
    calls = {call.id: call for session in sessions for call in calls_in(session)}
    effects = [tuple(fact[1:]) for fact in facts if fact[0] == "effect"]
    times = Counter(key for key, _ in effects)
    yield from (f"{key} ran {count} times" for key, count in times.items() if count > 1)
    for key, euros in effects:
        if (
            (call := calls.get(key)) is None
            or call.input["euros"] != euros
            or call.status in ("pending", "error")
        ):
            yield f"{key} ran with {euros}, and the record has {call}"
        elif (
            call.name == "refund"
            and euros > LIMIT
            and not (call.approved and ["approval", key, euros] in facts)
        ):
            yield f"{key} ran unapproved"
    yield from (
        f"{key} has a result, and never ran"
        for key, one in calls.items()
        if one.status == "completed" and key not in times
    )
    yield from (f"{key} is pending for good" for key, one in calls.items() if one.status == "pending")
    counts["calls left running"] += sum(call.status == "running" for call in calls.values())
    for session in sessions:
        if answered_in(session) != sum(message.role == "user" for message in session.messages):
            yield f"{session.id} has a message unanswered"
        if any(replied != at for at, (_, replied) in enumerate(tallies_in(session))):
            yield f"{session.id} has a reply that did not see the one before, so two runs drove it"
        yield from internals.verify(agent.store, session.id, False)


def survive(target, folder, count, seed):
    """Returns what went wrong, and counts of what happened."""
    chance, counts, problems = random.Random(seed), Counter(), []
    for spell, start in enumerate(range(0, count, FAULTS_PER_SPELL)):
        names, log = [f"s{seed}-{spell}-{at}" for at in range(SESSIONS)], Path(folder) / f"{spell}.log"
        with turnkeep.open(target) as store:
            for name in names:
                store.session(name)
        arguments = target, names, log
        torment(
            lambda arguments=arguments: spawn(*arguments, chance.getrandbits(64)),
            min(FAULTS_PER_SPELL, count - start),
            chance,
            counts,
        )
        with (agent := Agent(*arguments, chance.getrandbits(64))).store:
            problems += problems_of(agent, log, counts)
    return problems, counts


def warm_up():
    """Has the children inherit what is imported on first use."""
    assert turnkeep.run and turnkeep.tool(lambda: None, name="any").definition


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--faults", type=int, default=1000, help="for each store")
    parser.add_argument("--store", choices=STORES)
    parser.add_argument("--seed", type=int, default=0)
    options, failed = parser.parse_args(), False
    warm_up()
    for kind in [options.store] if options.store else STORES:
        with contextlib.ExitStack() as stack:
            folder = stack.enter_context(tempfile.TemporaryDirectory())
            target = f"sqlite:///{folder}/store.db" if kind == "sqlite" else f"{folder}/store"
            target = stack.enter_context(postgres.Cluster()).url() if kind == "postgres" else target
            problems, counts = survive(target, folder, options.faults, options.seed)
        print(
            f"{kind}: {len(problems)} problems; {dict(sorted(counts.items()))}",
            *problems[:10],
            sep="\n",
            flush=True,
        )
        failed = failed or bool(problems)
    raise SystemExit(failed)


if __name__ == "__main__":
    main()
