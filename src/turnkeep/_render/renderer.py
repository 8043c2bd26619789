"""Requests: rendered once per message, and handed out as fresh copies."""

import functools
import threading
from typing import NamedTuple

from msgspec.structs import replace

from turnkeep._errors import InvalidInput
from turnkeep._model.arguments import expect_count
from turnkeep._model.history import Timeline
from turnkeep._model.messages import Message
from turnkeep._model.origin import RequestNotes
from turnkeep._model.setup import Setup
from turnkeep._model.size import Tally, TokenCounter, counter_or_estimate, message_size
from turnkeep._model.values import FrozenDict, thaw
from turnkeep._model.view import model_view
from turnkeep._providers import profiles
from turnkeep._providers.profiles import Profile
from turnkeep._providers.registry import PROVIDERS, provider_named
from turnkeep._providers.tool_definitions import declare, joined, take_tools
from turnkeep._render import budget
from turnkeep._render.copier import Copier
from turnkeep._render.repair_pass import Pass
from turnkeep._render.request import Request, new_request
from turnkeep._render.sent import Sent, digest_of_ephemeral, digests_of
from turnkeep._wire import common_rules, fixes
from turnkeep._wire.families.claude_thinking import is_sealed
from turnkeep._wire.fields import Json
from turnkeep._wire.rules import Breach, breach
from turnkeep._wire.writer import Finding, Target, Writer

_RENDERINGS_KEPT = 6


class Options(NamedTuple):
    format: str
    model: str | None = None
    profile: Profile | str | None = None
    cache: bool | str = False
    budget: int | None = None
    counter: TokenCounter | None = None
    ephemeral: Message | None = None
    # The id of the message that `ephemeral` follows. If that is not in view, it follows the user's last.
    ephemeral_after: str | None = None
    # Definitions that go with the setup's, and take the place of any that have their names.
    tools: tuple[FrozenDict, ...] = ()

    @property
    def reserved(self) -> int:
        return message_size(self.ephemeral, counter_or_estimate(self.counter)) if self.ephemeral else 0


class _Rendering:
    """The repair pass, paused before the messages that may yet change."""

    def __init__(self, target: Target, known: frozenset[Finding]) -> None:
        self.target, self.known = target, known
        self.tools = declare(target.setup.tools, PROVIDERS[target.format], target.profile)
        self.digests = digests_of(target.setup)
        self._restart()

    def _restart(self) -> None:
        self._pass = Pass(self.target, self.known, self.tools.own_names)
        self._done: list[Message] = []
        self.copier = Copier()

    def finish(self, view: list[Message]) -> Pass:
        if view[: len(self._done)] != self._done:
            self._restart()
        # Results are still arriving in the last reply, and a new reply may go ahead of what follows it.
        settled = len(view) - 1
        while settled > max(len(self._done), len(view) - 8) and view[settled].info.role != "assistant":
            settled -= 1
        fresh = view[len(self._done) : max(settled, 0)]
        self._pass.add(fresh)
        # Keep the view's own objects, which may be new copies, as identical objects compare far quicker.
        self._done = view[: len(self._done) + len(fresh)]
        finished = self._pass.fork()
        finished.add(view[len(self._done) :])
        finished.close()
        return finished


class Renderer:
    """Remembers recent renderings, so that a request costs what is new plus one copy.

    It is only a cache: the same history and options give the same request from any renderer.
    """

    def __init__(self) -> None:
        self._lock = threading.RLock()
        self._recent: list[_Rendering] = []
        self._tally = Tally()

    def request(self, history: Timeline, setup: Setup, options: Options, params: Json) -> Request:
        return self.explained(history, setup, options, params)[0]

    def explained(
        self, history: Timeline, setup: Setup, options: Options, params: Json
    ) -> tuple[Request, list[Breach]]:
        """A request, and the rule and the fix behind each of its repairs."""
        with self._lock:
            rendering, finished, sent, trimmed = self._render(history, setup, options, params)
            writer = finished.writer
            writer.place = "tools"
            for fix, name, refused in rendering.tools.fixes:
                writer.report(fix, name, refused=refused)
            declared = thaw(finished.mended({"tools": rendering.tools.definitions})["tools"])
            _report_cache(writer)
            params = PROVIDERS[writer.format].body.with_choice_renamed(params, rendering.tools.renamed)
            model = {} if options.model is None else {"model": options.model}
            # The copier is taken out while it works, so that an interrupt cannot leave a half-updated one.
            copier, rendering.copier = rendering.copier, Copier()
            turns, rendering.copier = copier.copy(writer.turns), copier
            arguments = writer.assemble(thaw(finished.prompt), declared, turns, model | params)
        breaches = trimmed + writer.breaches
        return new_request(arguments, breaches, sent), breaches

    def mark(self, reply: Message, history: Timeline, setup: Setup) -> Message:
        """Stamps a reply that came without its request, as if that had been the whole history."""
        if not is_sealed(reply) or reply.info.origin.binding.prefix:
            return reply
        with self._lock:
            options = Options(reply.info.origin.format, reply.info.model_id)
            return self._render(history, setup, options, {})[2].mark(reply)

    def _render(
        self, history: Timeline, setup: Setup, options: Options, params: Json
    ) -> tuple[_Rendering, Pass, Sent, list[Breach]]:
        target = target_of(setup, options, params)
        trimmed, notes = [], RequestNotes(result_limit=setup.result_limit)
        if options.budget is None:
            view = model_view(history)
        else:
            limit = expect_count(options.budget, "budget")
            restarts = functools.partial(PROVIDERS[target.format].writer.restarts_at, target)
            view, setup, cut = budget.fit(
                history, target.setup, limit, options.counter, restarts, options.reserved
            )
            target = replace(target, setup=setup)
            if cut or setup.result_limit != notes.result_limit:
                notes = replace(notes, budget=(limit - options.reserved, len(history) - len(view)))
            if cut:
                trimmed.append(breach(common_rules.T2, fixes.TRIMMED, view[0].id if view else "request"))
        if options.ephemeral is not None:
            view = _with_ephemeral(view, options.ephemeral, options.ephemeral_after)
            notes = replace(notes, unstored_digest=digest_of_ephemeral(view))
        known: frozenset[Finding] = frozenset()
        try:
            while True:
                rendering = self._rendering(target, known)
                finished = rendering.finish(view)
                if finished.writer.found <= known:
                    break
                known |= finished.writer.found
        except BaseException:
            # An interrupt can leave a rendering half way through a message.
            self._recent.clear()
            raise
        notes = replace(notes, system_digest=rendering.digests[0], tools_digest=rendering.digests[1])
        sent = Sent(finished, options.model, rendering.tools.own_names, notes, history, view, self._tally)
        return rendering, finished, sent, trimmed

    def _rendering(self, target: Target, known: frozenset[Finding]) -> _Rendering:
        found = next((one for one in self._recent if one.target == target and one.known == known), None)
        found = found or _Rendering(target, known)
        self._recent = [found, *(one for one in self._recent if one is not found)][:_RENDERINGS_KEPT]
        return found


def _with_ephemeral(view: list[Message], ephemeral: Message, after: str | None) -> list[Message]:
    places = [at for at, message in enumerate(view, 1) if budget.is_request(message)]
    at = next((at for at in places if view[at - 1].id == after), places[-1] if places else len(view))
    return [*view[:at], ephemeral, *view[at:]]


def _report_cache(writer: Writer) -> None:
    cache, marks = writer.target.cache, writer.marks_cache()
    writer.place = "request"
    if cache and not (marks or writer.profile.caches_unmarked):
        writer.report(fixes.NO_CACHE)
    elif cache == "1h" and (writer.profile.short_cache or not marks):
        writer.report(fixes.SHORT_CACHE)


def target_of(setup: Setup, options: Options, params: Json) -> Target:
    """Moves a system prompt or tools from `params` into the setup, where the repair pass can see them."""
    provider = provider_named(options.format)
    if options.cache not in (False, None, True, "5m", "1h"):
        raise InvalidInput(f'cache must be True, False, "5m" or "1h", not {options.cache!r}')
    if (key := provider.body.history_key) in params:
        raise InvalidInput(f"{key} comes from the history and cannot be passed as a parameter")
    given = provider.body.pop_setup(params)
    if "system" in given:
        setup = replace(setup, system=provider.read_prompt(given["system"]))
    if "tools" in given:
        setup = replace(setup, tools=take_tools(given["tools"]))
    if options.tools:
        setup = replace(setup, tools=joined(options.tools, setup.tools))
    return Target(
        provider.name,
        profiles.choose(provider.name, options.model, options.profile),
        setup,
        model=(options.model or "").lower(),
        cache=options.cache or False,
        modes=provider.body.modes(params),
    )
