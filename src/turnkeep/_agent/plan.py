"""All that a run is given, checked before anything runs."""

from collections.abc import Callable, Collection, Iterable, Mapping
from typing import TYPE_CHECKING, Any

from turnkeep._agent.tool import Predicate, expect_function
from turnkeep._agent.toolbox import Toolbox
from turnkeep._api.async_twins import AsyncSession, sync_session_of
from turnkeep._api.session import Session
from turnkeep._errors import InvalidInput
from turnkeep._ingest.message import ephemeral_message
from turnkeep._model.arguments import expect_count, expect_timeout
from turnkeep._model.parts import ToolCall
from turnkeep._model.setup import Setup
from turnkeep._model.size import counter_or_estimate
from turnkeep._providers.registry import Format, provider_named
from turnkeep._render.renderer import Options, target_of

if TYPE_CHECKING:
    from turnkeep._agent.output import Output

_SHORTEST_LEASE = 0.1
_OF_REQUEST = ("model", "profile", "cache", "budget", "counter")


class Plan:
    """Its signature is that of `run`, `stream` and `start`. For an option, None stands for the default."""

    def __init__(
        self,
        session: Session | AsyncSession,
        model: Callable[..., object],
        tools: Iterable[Callable[..., object]] | Mapping[str, Callable[..., object]] | None = None,
        /,
        *,
        format: Format | str,
        max_rounds: int | None = None,
        safe_to_repeat: Collection[str] | None = None,
        needs_approval: Collection[str] | Predicate | None = None,
        parallel: bool | None = False,
        context_window: int | None = None,
        summarize: Callable[[str], object] | None = None,
        on_event: Callable[[Any], object] | None = None,
        tool_context: object = None,
        on_tool_error: Callable[[ToolCall, Exception], object] | None = None,
        output_type: object = None,
        ephemeral: object = None,
        lease_seconds: float | None = 30,
        **params: object,
    ) -> None:
        if not isinstance(session, Session | AsyncSession) or not callable(model):
            raise InvalidInput("pass the session, a callable for the model, and the tools")
        for name, count in (("max_rounds", max_rounds), ("context_window", context_window)):
            expect_count(0 if count is None else count, name)
        for name, function in (("summarize", summarize), ("on_event", on_event)):
            if function is not None and not callable(function):
                raise InvalidInput(f"{name} takes a function")
        if on_tool_error is not None:
            expect_function(on_tool_error, "on_tool_error", "call", "error")
        self.lease_seconds = 30 if lease_seconds is None else expect_timeout(lease_seconds, "lease_seconds")
        if self.lease_seconds < _SHORTEST_LEASE:
            raise InvalidInput(f"lease_seconds must be at least {_SHORTEST_LEASE}")
        self.given_session = session
        self.session = sync_session_of(session) if isinstance(session, AsyncSession) else session
        self.model, self.toolbox = model, Toolbox(tools, needs_approval, safe_to_repeat)
        self.max_rounds, self.parallel, self.context_window = max_rounds, bool(parallel), context_window or 0
        self.summarize, self.on_event = summarize, on_event
        self.tool_context, self.on_tool_error = tool_context, on_tool_error
        self.output = None if output_type is None else _output(output_type)
        self._take_request(format, ephemeral, params)

    def _take_request(self, format: str, ephemeral: object, params: dict[str, Any]) -> None:
        self.body = provider_named(format).body
        own: dict[str, Any] = {"budget": self.context_window or None}
        own |= {name: params.pop(name) for name in _OF_REQUEST if name in params}
        self.options = Options(
            format, **own, ephemeral=ephemeral_message(ephemeral), tools=self.toolbox.definitions
        )
        self.params = (
            self.body.with_output(params, self.output.name, self.output.schema) if self.output else params
        )
        # These three are called only to raise now what the first request would raise later.
        expect_count(self.options.budget or 0, "budget")
        counter_or_estimate(self.options.counter)
        self.setup_with(Setup())

    def setup_with(self, stored: Setup) -> Setup:
        """The system prompt and the tools that its requests go out with."""
        return target_of(stored, self.options, dict(self.params)).setup


def _output(kind: object) -> "Output":
    # That module imports pydantic, which is slow to load.
    from turnkeep._agent.output import Output

    return Output(kind)
