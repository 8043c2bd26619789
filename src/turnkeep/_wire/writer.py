"""What a format supplies to the shared repair pass, and the state that the two build up together."""

import base64
import copy
import re
from abc import ABC, abstractmethod
from collections.abc import Collection, Sequence
from typing import Any, ClassVar, Literal, NamedTuple, Self, TypeAlias

from msgspec import Struct

from turnkeep._model.messages import NO_ORIGIN, Message, Origin
from turnkeep._model.parts import (
    Content,
    FilePart,
    ProviderPart,
    ReasoningPart,
    Result,
    ResultPart,
    TextPart,
    ToolPart,
    Wire,
)
from turnkeep._model.setup import Setup
from turnkeep._model.values import EMPTY, to_text
from turnkeep._wire.families import claude_thinking as binding
from turnkeep._wire.families.by_name import Profile
from turnkeep._wire.fields import Json
from turnkeep._wire.fixes import Repair, repair

Where: TypeAlias = Literal["user", "assistant", "result", "system"]

# Something that only the whole request shows. The request is then rendered again, knowing it.
Finding: TypeAlias = tuple[str, str | int]


# G4: Google's documented stand-in for a signature, in base64 as the SDK expects it.
SKIP_SIGNATURE = base64.b64encode(b"skip_thought_signature_validator").decode()


class Target(NamedTuple):
    """All that a rendering depends on, besides the messages."""

    format: str
    profile: Profile
    setup: Setup
    has_model: bool = False
    cache: bool | str = False
    stores_items: bool = True
    thinking: bool = False

    def issued(self, origin: Origin, format: str) -> bool:
        """Whether the opaque data of a reply that was spoken in `format` may go back here."""
        issuer = self.profile.issuer
        return (
            format == self.format and not origin.set_aside and (not issuer or origin.issuer in ("", issuer))
        )


class Call(Struct, gc=False):
    """A call under the id and name that it goes out with."""

    id: str
    name: str
    part: ToolPart

    @property
    def input(self) -> Json:
        notes = self.part.notes
        return {"INVALID_JSON": notes.arguments} if notes.malformed else self.part.state.input

    @property
    def arguments(self) -> str:
        return to_text(self.input) if self.part.notes.malformed else arguments_of(self.part)


def arguments_of(part: ToolPart) -> str:
    exact = part.notes.arguments
    return exact if exact and not exact.isspace() else to_text(part.state.input)


Said: TypeAlias = Content | ReasoningPart | Call


class Writer(ABC):
    """Appends wire turns. A turn is replaced and never edited, so forks can share the earlier ones."""

    format: ClassVar[str]
    call_id: ClassVar[re.Pattern[str]]
    max_files: ClassVar[dict[str, int]] = {}

    def __init__(self, target: Target, known: frozenset[Finding]) -> None:
        self.target = target
        self.profile = target.profile
        self.known = known
        self.found: set[Finding] = set()
        self.turns: list[Json] = []
        self.repairs: list[Repair] = []
        # Of the message in hand: where it is, how it was spelled, and whether this target issued it.
        self.place = "system"
        self.origin = NO_ORIGIN
        self.native = False
        self._digest = ""
        self._digested = 0

    def fork(self) -> Self:
        twin = copy.copy(self)
        for name, value in vars(self).items():
            if type(value) in (list, set, dict):
                setattr(twin, name, value.copy())
        return twin

    def report(self, kind: str, detail: str = "") -> None:
        made = repair(kind, self.format, self.place, detail)
        if made is not None and self.repairs[-1:] != [made]:
            self.repairs.append(made)

    @property
    def form(self) -> str:
        return self.origin.form if self.origin.format == self.format else ""

    def own(self, wire: Wire | None) -> Wire | None:
        return wire if wire is not None and wire.format == self.format else None

    def form_of(self, wire: Wire | None) -> str:
        return wire.form if wire is not None and wire.format == self.format else ""

    def keys(self, wire: Wire | None, allowed: Collection[str]) -> Json:
        """The provider's own keys that may go back with a value."""
        if wire is None or wire.format != self.format:
            return EMPTY
        if unknown := [key for key in wire.keys if key not in allowed]:
            self.report("keys", ", ".join(unknown))
        return {key: value for key, value in wire.keys.items() if key in allowed and value is not None}

    def merge(self, role: str, blocks: list[Json], key: str = "content") -> None:
        """Adds blocks to the last turn if it has this role, and otherwise starts one."""
        if self.turns and (last := self.turns[-1])["role"] == role:
            earlier = last[key]
            earlier = [{"type": "text", "text": earlier}] if isinstance(earlier, str) else earlier
            self.turns[-1] = {**last, key: earlier + blocks}
        else:
            self.turns.append({"role": role, key: blocks})

    def prefix_digest(self) -> str:
        settled = max(len(self.turns) - 2, self._digested)
        self._digest = binding.extend(self._digest, self.turns[self._digested : settled])
        self._digested = settled
        return binding.extend(self._digest, self.turns[settled:]) or "empty"

    def restart(self) -> None:
        self.turns, self._digest, self._digested = [], "", 0

    @staticmethod
    def restarts_at(target: Target, message: Message) -> bool:
        """Whether a message holds the provider's own summary, which stands for all that came before."""
        return False

    # What the format and the model take. Each refusal names a kind of repair.

    @abstractmethod
    def takes_file(self, part: FilePart, where: Where) -> bool: ...

    @abstractmethod
    def refuses_reasoning(self, part: ReasoningPart) -> str | None: ...

    def refuses_block(self, part: ProviderPart, where: Where) -> str | None:
        return None

    def keeps_blank(self, part: TextPart) -> bool:
        return False

    def keeps_empty_reply(self) -> bool:
        return False

    def nests_media(self, result: Result) -> bool:
        return True

    def takes_system(self, after_user: bool) -> bool:
        return False

    def takes_after_result(self, parts: Sequence[Content]) -> bool:
        return True

    def takes_first(self, parts: Sequence[Said]) -> bool:
        return self.profile.assistant_first

    def takes_last(self, reply: Message) -> bool:
        return self.profile.prefill

    def takes_interim(self) -> bool:
        return False

    def wants_text_first(self) -> bool:
        return False

    def fits_id(self, call_id: str) -> bool:
        return self.call_id.fullmatch(call_id) is not None

    def new_id(self, call_id: str, digest: str) -> str:
        return f"{re.sub(r'[^a-zA-Z0-9_-]', '_', call_id)[:27] or 'call'}_{digest[:12]}"

    # Writing. The parts have been through the checks above.

    @abstractmethod
    def write_user(self, parts: Sequence[Content]) -> None: ...

    @abstractmethod
    def write_reply(self, parts: Sequence[Said], whole: bool) -> None:
        """`whole` says that none of the reply's reasoning was left out."""

    @abstractmethod
    def write_results(self, results: Sequence[tuple[Call, Result]]) -> None: ...

    def write_round(self, text: TextPart | None, call: ToolPart, output: str) -> bool:
        """A shortcut for `write_reply` and `write_results`, after a user's turn or results, if it can."""
        return False

    def write_system(self, parts: Sequence[Content]) -> None:
        raise NotImplementedError

    def write_follow_up(self, part: ResultPart) -> bool:
        """Sends a further result for a call that is still open, where the format has such a thing."""
        return False

    @abstractmethod
    def write_prompt(self, prompt: Sequence[tuple[Message, Sequence[Content]]]) -> Json:
        """Writes the system prompt as turns, or returns the request's keys for it."""

    def close(self) -> None:  # noqa: B027
        """The last word on the turns, once all are written."""

    @abstractmethod
    def assemble(self, prompt: Json, tools: list[Json], turns: list[Json], params: dict[str, Any]) -> Json:
        """The request. All the arguments are fresh copies, free to edit."""


def joined(parts: Sequence[Content | Said]) -> str:
    """Texts as one string. Citations cut a sentence into blocks, so those join without a break."""
    pieces: list[str] = []
    cited = False
    for part in parts:
        if type(part) is TextPart:
            was, cited = cited, part.wire is not None and bool(part.wire.keys.get("citations"))
            pieces += [part.text] if not pieces or was or cited else ["\n\n", part.text]
    return "".join(pieces)


def is_cache_mark(part: object) -> bool:
    return type(part) is ProviderPart and part.kind == "cachePoint"


def flagged(result: Result) -> str | tuple[Content, ...]:
    """A result's content for a format with no error flag: an error that does not say so gets a label."""
    if not result.is_error or re.match(r"\[(interrupted|denied)\]|\w*error", result.text, re.IGNORECASE):
        return result.content
    if isinstance(result.content, str):
        return f"Error: {result.content or '(no message)'}"
    return (TextPart("Error:"), *result.content)
