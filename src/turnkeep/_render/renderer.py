"""Requests: rendered once per message, and handed out as fresh copies."""

import functools
import threading
from collections.abc import Mapping
from typing import Any, NamedTuple

from msgspec.structs import replace

from turnkeep._errors import InvalidInput
from turnkeep._ingest.history import read_prompt
from turnkeep._ingest.reply import provider_of
from turnkeep._model.history import History
from turnkeep._model.messages import Message, with_info, with_origin
from turnkeep._model.parts import ToolPart
from turnkeep._model.setup import Setup
from turnkeep._model.size import Counter, Tally
from turnkeep._model.values import expect_count, thaw
from turnkeep._model.view import model_view
from turnkeep._providers import tool_definitions as tools
from turnkeep._providers.registry import REGISTRY
from turnkeep._render import budget
from turnkeep._render.copier import Copier
from turnkeep._render.repair_pass import Pass
from turnkeep._wire.families import by_name as profiles
from turnkeep._wire.families import claude_thinking as binding
from turnkeep._wire.families.by_name import Profile
from turnkeep._wire.fields import Json, as_object, without_nulls
from turnkeep._wire.fixes import Repair, repair
from turnkeep._wire.names import BEDROCK, GEMINI, expect_name
from turnkeep._wire.writer import Finding, Target

_RENDERINGS_KEPT = 6


class Sent:
    """What a request showed the model, for the reply to remember."""

    def __init__(
        self, finished: Pass, model: str | None, history: History, view: list[Message], tally: Tally
    ) -> None:
        self.target = finished.writer.target
        self.model = model
        self.saw = view[-1].id if view else None
        # The end of the record, which a reordered reply or a summary can make differ from `saw`.
        self.length = len(history)
        self.last = history[-1] if history else None
        self.filler = finished.ends_on_filler
        self.left_out = tuple(finished.left_out)
        self._pass, self._view, self._tally = finished, view, tally

    def fits(self, format: str) -> bool:
        """A reply in another format cannot be the answer to this request."""
        return format in ("", self.target.format)

    def mark(self, reply: Message) -> Message:
        """Stamps a reply with what it answered."""
        target, origin = self.target, reply.info.origin
        issuer = target.profile.issuer or origin.issuer
        reply = with_origin(
            reply,
            issuer=issuer,
            saw=self.saw,
            filler=self.filler,
            left_out=self.left_out,
            estimate=self._tally.size(self._view, target.setup) if reply.info.tokens else None,
        )
        if binding.is_sealed(reply):
            reply = with_origin(reply, head=self._pass.head, prefix=self._pass.writer.prefix_digest())
        model = reply.info.model_id or self.model
        reply = with_info(
            reply, model_id=model, provider_id=provider_of(target.format, issuer, self.model or "")
        )
        return self._with_own_names(reply) if target.setup.tools else reply

    def _with_own_names(self, reply: Message) -> Message:
        """A tool that was declared under a plainer name is called by that name."""
        names = tools.declared_names(self.target.setup.tools, self.target.format)
        parts = [
            replace(part, tool=names.get(part.tool, part.tool)) if type(part) is ToolPart else part
            for part in reply.parts
        ]
        return replace(reply, parts=tuple(parts))


class Request(dict[str, Any]):
    """Keyword arguments for a provider's official SDK. `repairs` says how they depart from the record."""

    repairs: tuple[Repair, ...] = ()
    _sent: Sent | None = None

    def __reduce__(self) -> tuple[Any, ...]:
        return Request, (dict(self),), {"repairs": self.repairs}


class Options(NamedTuple):
    format: str
    model: str | None = None
    profile: Profile | str | None = None
    cache: bool | str = False
    budget: int | None = None
    counter: Counter | None = None


class _Rendering:
    """The repair pass, paused before the messages that may yet change."""

    def __init__(self, target: Target, known: frozenset[Finding]) -> None:
        self.target, self.known = target, known
        self.tools, self.tool_repairs = tools.render(target.setup.tools, target.format)
        self._restart()

    def _restart(self) -> None:
        self._pass = Pass(REGISTRY[self.target.format].writer(self.target, self.known))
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
        self._done += fresh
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

    def request(self, history: History, setup: Setup, options: Options, params: Json) -> Request:
        with self._lock:
            rendering, finished, sent, trimmed = self._render(history, setup, options, params)
            writer = finished.writer
            writer.place = "tools"
            for kind, name in rendering.tool_repairs:
                writer.report(kind, name)
            declared = thaw(finished.mended({"tools": rendering.tools})["tools"])
            model = {} if options.model is None else {"model": options.model}
            # An interrupt must not leave a copier with half its notes.
            copier, rendering.copier = rendering.copier, Copier()
            turns, rendering.copier = copier.copy(writer.turns), copier
            request = Request(writer.assemble(thaw(finished.prompt), declared, turns, model | params))
        request.repairs = (*trimmed, *writer.repairs)
        request._sent = sent
        return request

    def mark(self, reply: Message, history: History, setup: Setup) -> Message:
        """Stamps a reply that came without its request, as if that had been the whole history."""
        if not binding.is_sealed(reply) or reply.info.origin.prefix:
            return reply
        with self._lock:
            options = Options(reply.info.origin.format, reply.info.model_id)
            return self._render(history, setup, options, {})[2].mark(reply)

    def _render(
        self, history: History, setup: Setup, options: Options, params: Json
    ) -> tuple[_Rendering, Pass, Sent, tuple[Repair, ...]]:
        target = _target(setup, options, params)
        trimmed: tuple[Repair, ...] = ()
        if options.budget is None:
            view = model_view(history)
        else:
            limit = expect_count(options.budget, "budget")
            restarts = functools.partial(REGISTRY[target.format].writer.restarts_at, target)
            view, setup, cut = budget.fit(history, target.setup, limit, options.counter, restarts)
            target = target._replace(setup=setup)
            made = repair("trimmed", target.format, view[0].id if view else "request")
            trimmed = (made,) if cut and made else ()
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
        return rendering, finished, Sent(finished, options.model, history, view, self._tally), trimmed

    def _rendering(self, target: Target, known: frozenset[Finding]) -> _Rendering:
        found = next((one for one in self._recent if one.target == target and one.known == known), None)
        found = found or _Rendering(target, known)
        self._recent = [found, *(one for one in self._recent if one is not found)][:_RENDERINGS_KEPT]
        return found


def _target(setup: Setup, options: Options, params: Json) -> Target:
    """Moves a system prompt or tools from `params` into the setup, where the repair pass can see them."""
    format = expect_name(options.format)
    if options.cache not in (False, None, True, "5m", "1h"):
        raise InvalidInput(f'cache must be True, False, "5m" or "1h", not {options.cache!r}')
    spec = REGISTRY[format]
    if spec.history_key in params:
        raise InvalidInput(f"{spec.history_key} comes from the history and cannot be passed as a parameter")
    holders = [params]
    nested = {GEMINI: "config", BEDROCK: "toolConfig"}.get(format)
    if nested is not None and params.get(nested) is not None:
        params[nested] = _own_copy(params[nested], nested)
        holders.append(params[nested])
    for holder in holders:
        for key in (spec.system_key, "system_instruction"):
            if key in holder and (key == spec.system_key or format == GEMINI):
                setup = replace(setup, system=read_prompt(holder.pop(key), format))
        if "tools" in holder:
            setup = replace(setup, tools=tools.take_tools(holder.pop("tools")))
    extra = params.get("additionalModelRequestFields")
    thinking = (extra if isinstance(extra, Mapping) else params).get("thinking")
    return Target(
        format,
        profiles.choose(format, options.model, options.profile),
        setup,
        has_model=options.model is not None,
        cache=options.cache or False,
        stores_items=params.get("store") is not False,
        thinking=isinstance(thinking, Mapping) and thinking.get("type") != "disabled",
    )


def _own_copy(value: Any, name: str) -> Json:
    # An SDK's config object may hold things with no JSON form, such as a response schema's class.
    return without_nulls(dict(value) if hasattr(value, "model_dump") else as_object(value, name))
