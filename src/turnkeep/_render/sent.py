"""What a request showed the model, for the reply to remember."""

import hashlib
from functools import cached_property
from typing import Any, Self

from msgspec.structs import replace

from turnkeep._model.history import Timeline
from turnkeep._model.messages import Message, is_ephemeral
from turnkeep._model.origin import Binding, RequestNotes
from turnkeep._model.parts import ToolPart
from turnkeep._model.setup import Setup
from turnkeep._model.size import Tally
from turnkeep._model.values import dumps
from turnkeep._providers.registry import PROVIDERS
from turnkeep._render.repair_files import Files
from turnkeep._render.repair_pass import Pass
from turnkeep._wire.families.claude_thinking import is_sealed


def digests_of(setup: Setup) -> tuple[str, str]:
    """Digests of a system prompt and of its tools, which show between which replies either changed."""
    return _digest(setup.system_prompt), _digest(setup.tools)


def digest_of_ephemeral(view: list[Message]) -> str:
    """It changes with what the content says, and with the message that it follows."""
    at = next(at for at in reversed(range(len(view))) if is_ephemeral(view[at]))
    return _digest([view[at].parts, view[at - 1].id])


def _digest(value: object) -> str:
    return hashlib.blake2b(dumps(value), digest_size=4).hexdigest() if value else ""


class Sent:
    """What a request held. `own_names` has each tool's own name, by the name under which it was sent."""

    # The id of the session that it came from, and that session's count of redactions at the time.
    source: tuple[str, int] | None = None

    def __init__(
        self,
        finished: Pass,
        model: str | None,
        own_names: dict[str, str],
        notes: RequestNotes,
        history: Timeline,
        view: list[Message],
        tally: Tally,
    ) -> None:
        self.target = finished.writer.target
        # The end of the record, which a reordered reply or a summary can make differ from that of the view.
        self.length = len(history)
        self.last = history[-1].info if history else None
        self._model, self._own_names = model, own_names
        ends = [one.id for one in (*view[:1], *view[-2:]) if not is_ephemeral(one)]
        first, last = (ends[0], ends[-1]) if ends else (None, None)
        self._notes = replace(
            notes,
            saw=last,
            filler=finished.ends_on_filler,
            left_out=tuple(finished.left_out),
            view_start=first,
        )
        self._rendered = finished, view, tally

    @cached_property
    def _estimate(self) -> tuple[int, int]:
        _, view, tally = self._rendered
        return tally.size(view, self.target.setup)

    @cached_property
    def _binding(self) -> Binding:
        finished = self._rendered[0]
        return Binding(finished.head, finished.writer.prefix_digest())

    @property
    def view(self) -> list[Message] | None:
        """The messages that were sent, or None once this has been through a pickle."""
        return self._rendered and self._rendered[1]

    @property
    def files(self) -> Files:
        return [file for file in self._rendered[0].files if not file.old]

    def turn(self, index: int) -> object:
        """An entry of the request's history, or None if it had none there."""
        return next(iter(self._rendered[0].writer.turns[index : index + 1]), None)

    def __deepcopy__(self, memo: object) -> Self:
        return self

    def __getstate__(self) -> dict[str, Any]:
        """A pickle gets all that a reply may need, in place of the rendering that it comes from."""
        state = vars(self) | {"_estimate": self._estimate, "_binding": self._binding}
        return state | {"_rendered": None}

    def fits(self, format: str) -> bool:
        """A reply in another format cannot be the answer to this request."""
        return format in ("", self.target.format)

    def mark(self, reply: Message) -> Message:
        """Stamps a reply with what it answered."""
        target, info, origin = self.target, reply.info, reply.info.origin
        issuer = target.profile.issuer or origin.issuer
        notes = replace(
            self._notes,
            unseen=origin.request.unseen,
            estimate=self._estimate if info.tokens else None,
            redactions=self.source[1] if self.source else 0,
        )
        binding = self._binding if is_sealed(reply) else origin.binding
        info = replace(
            info,
            origin=replace(origin, issuer=issuer, request=notes, binding=binding),
            model_id=info.model_id or self._model,
            provider_id=PROVIDERS[target.format].models.served_by(
                issuer, self._model or "", target.profile.host
            ),
        )
        # A tool that was declared under a plainer name is called by that name.
        parts = [
            replace(part, tool=self._own_names[part.tool])
            if type(part) is ToolPart and part.tool in self._own_names
            else part
            for part in reply.parts
        ]
        return replace(reply, info=info, parts=tuple(parts))
