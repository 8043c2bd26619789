"""What a format supplies to the shared repair pass, and the state that the two build up together."""

import copy
import re
from abc import ABC, abstractmethod
from collections.abc import Collection, Sequence
from typing import Any, ClassVar, Literal, Self, TypeAlias

from msgspec import Struct

from turnkeep._model.messages import Info, Message, is_cited
from turnkeep._model.origin import NO_ORIGIN, Flaw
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
from turnkeep._wire import common_rules, fixes
from turnkeep._wire.families import claude_thinking, file_limits
from turnkeep._wire.families.by_name import MAKERS, maker_of
from turnkeep._wire.families.file_limits import FileLimits
from turnkeep._wire.families.hosts import AZURE
from turnkeep._wire.fields import Json
from turnkeep._wire.quirks import Quirks
from turnkeep._wire.rules import Breach, Fix, Rulebook, breach
from turnkeep._wire.tools import PLAIN_NAME

Where: TypeAlias = Literal["user", "assistant", "result", "system"]

# Something that only the whole request shows. The request is then rendered again, knowing it.
Finding: TypeAlias = tuple[str, str | int]

# The kind of a ProviderPart, or the name of a tool, that only marks a place for a cache.
CACHE_MARK = "cachePoint"


class Target(Struct, frozen=True):
    """All that a rendering depends on, besides the messages."""

    format: str
    profile: Quirks
    setup: Setup
    # In lower case, or "" if none was named.
    model: str = ""
    cache: bool | str = False
    # What `Body.modes` made of the caller's other arguments.
    modes: frozenset[str] = frozenset()

    @property
    def cache_time(self) -> str | None:
        """The time that a cache mark should ask for, if any."""
        return self.cache if isinstance(self.cache, str) and not self.profile.short_cache else None

    @property
    def has_model(self) -> bool:
        return bool(self.model)

    def issued(self, reply: Info, format: str) -> bool:
        """Whether the opaque data of a reply that was spoken in `format` may go back here."""
        origin = reply.origin
        if format != self.format or origin.set_aside:
            return False
        if not (issuer := self.profile.issuer) or origin.issuer in ("", issuer):
            return True
        maker, hosted = maker_of(self.profile), self.profile.host == issuer == AZURE
        # A reply's stored issuer is its model if no profile knew that model, and is its maker if it was read
        # from a history, which names no host.
        by_name = origin.issuer == self.model and (issuer == maker or hosted)
        # Earlier versions took some names for another maker's: `ollama/phi4` for Meta's.
        same_model = (reply.model_id or "").lower().rpartition("/")[2] == self.model.rpartition("/")[2]
        if same_model and origin.issuer in MAKERS and issuer in (maker, self.model):
            return True
        return by_name or (hosted and origin.issuer == maker and origin.request.saw is None)


class Call(Struct, gc=False):
    """A call under the id and name, and with the arguments, that it goes out with."""

    id: str
    name: str
    input: Json
    part: ToolPart

    @property
    def arguments(self) -> str:
        exact = None if self.part.notes.malformed else self.part.notes.arguments
        return exact if exact and not exact.isspace() else to_text(self.input)


def wrapped_arguments(part: ToolPart) -> Json:
    """An object to send in place of arguments that are not one."""
    return {"INVALID_JSON": part.notes.arguments}


Said: TypeAlias = Content | ReasoningPart | Call


class Writer(ABC):
    """Appends wire turns. A turn is replaced and never edited, so forks can share the earlier ones."""

    format: ClassVar[str]
    rules: ClassVar[Rulebook]
    call_id: ClassVar[re.Pattern[str]]
    tool_name: ClassVar[re.Pattern[str]] = PLAIN_NAME
    # The makers whose models refuse a call id that breaks the format's rules, though they issued it.
    polices_ids: ClassVar[Collection[str] | None] = None
    # A call's id is refused if an earlier reply had it, and not only if its own has it twice.
    ids_span_turns: ClassVar[bool] = True
    # Reasoning is signed, and may be bound to all that came before it.
    signs_reasoning: ClassVar[bool] = False
    # Reasoning has a place among a reply's other parts, as opposed to a key of its own beside them.
    places_reasoning: ClassVar[bool] = True

    def __init__(self, target: Target, known: frozenset[Finding], declared: frozenset[str]) -> None:
        self.target = target
        self.profile = target.profile
        self.maker = maker_of(target.profile)
        self.file_limits = self.limits_on_files()
        self.known = known
        # The names that the request's tools go by.
        self.declared = declared
        self.found: set[Finding] = set()
        self.turns: list[Json] = []
        self.breaches: list[Breach] = []
        # The message in hand: where it is, how it was spelled, and whether this target issued it.
        self.place = "system"
        self.origin = NO_ORIGIN
        self.native = False
        # It came through another program's files, which say less of who issued it.
        self.relayed = False
        self._digest = ""
        self._digested = 0
        # How many turns come before ephemeral content, and how many blocks of the last of them.
        self._lasting: tuple[int, int] | None = None

    def fork(self) -> Self:
        twin = copy.copy(self)
        for name, value in vars(self).items():
            if type(value) in (list, set, dict):
                setattr(twin, name, value.copy())
        return twin

    def report(self, fix: Fix, detail: str = "", *, refused: bool = True) -> None:
        """`refused` is False where the server is known to take this case as it stands."""
        if fix not in self.rules.tolerated:
            found = self.rules.find(fix.name) or common_rules.RULES.find(fix.name)
            self._note(breach(found[0] if found else common_rules.X6, fix, self.place, detail, refused))

    def report_flaw(self, flaw: Flaw) -> None:
        """What reading had to settle is a repair only where a rule objects to it."""
        if found := self.rules.find(flaw.kind):
            self._note(breach(*found, self.place, flaw.detail))

    def _note(self, made: Breach) -> None:
        if not self.breaches or self.breaches[-1].repair != made.repair:
            self.breaches.append(made)

    @property
    def form(self) -> str:
        return self.origin.spelling.form if self.origin.format == self.format else ""

    @property
    def wrote_reply(self) -> bool:
        """Whether the reply in hand is known, and not only presumed, to be from this target's issuer."""
        return self.native and bool(self.origin.issuer and self.profile.issuer)

    def own(self, wire: Wire | None) -> Wire | None:
        return wire if wire is not None and wire.format == self.format else None

    def form_of(self, wire: Wire | None) -> str:
        return wire.form if wire is not None and wire.format == self.format else ""

    def keys(self, wire: Wire | None, allowed: Collection[str]) -> Json:
        """The provider's own keys that may go back with a value."""
        return (
            self.known_keys(wire.keys, allowed)
            if wire and wire.keys and wire.format == self.format
            else EMPTY
        )

    def keys_of_message(self, allowed: Collection[str]) -> Json:
        """The provider's own keys that may go back with the message in hand."""
        keys = self.origin.spelling.keys
        return self.known_keys(keys, allowed) if keys and self.origin.format == self.format else EMPTY

    def known_keys(self, keys: Json, allowed: Collection[str]) -> Json:
        if all(map(allowed.__contains__, keys)) and None not in keys.values():
            return dict(keys)
        kept, unknown = {}, []
        for key, value in keys.items():
            if key not in allowed:
                unknown.append(key)
            elif value is not None:
                kept[key] = value
        if unknown:
            self.report(fixes.KEYS, ", ".join(unknown))
        return kept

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
        self._digest = claude_thinking.extend(self._digest, self.turns[self._digested : settled])
        self._digested = settled
        return claude_thinking.extend(self._digest, self.turns[settled:]) or "empty"

    def restart(self) -> None:
        self.turns, self._digest, self._digested, self._lasting = [], "", 0, None

    def note_end_of_lasting(self) -> None:
        content = self.turns[-1].get("content") if self.turns else None
        self._lasting = len(self.turns), len(content) if isinstance(content, list) else 1

    def lasting(self, turns: list[Json]) -> list[Json]:
        """The turns before any ephemeral content, which are worth a cache mark. The blocks are shared."""
        if self._lasting is None:
            return turns
        (count, blocks), kept = self._lasting, turns[: self._lasting[0]]
        if count and isinstance(content := kept[-1].get("content"), list) and len(content) > blocks:
            kept[-1] = kept[-1] | {"content": content[:blocks]}
        return kept

    @staticmethod
    def restarts_at(target: Target, message: Message) -> bool:
        """Whether a message holds the provider's own summary, which stands for all that came before."""
        return False

    # What the format and the model take. Each refusal gives the fix that is due.

    def limits_on_files(self) -> FileLimits:
        return file_limits.of(self.profile)

    def marks_cache(self) -> bool:
        """Whether `assemble` places cache marks when it is asked to."""
        return False

    @abstractmethod
    def takes_file(self, part: FilePart, where: Where) -> bool: ...

    @abstractmethod
    def refuses_reasoning(self, part: ReasoningPart) -> Fix | None: ...

    def refuses_block(self, part: ProviderPart, where: Where) -> Fix | None:
        return None

    def keeps_blank(self, part: TextPart) -> bool:
        return False

    def overlooks_blank(self, part: TextPart, beside_text: bool) -> bool:
        """Whether the server would take a blank text, which is left out all the same."""
        return False

    def overlooks_empty(self, message: Message) -> bool:
        """Whether the server would take a message that says nothing, as that was spelled."""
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

    def overlooks_start(self, reply_follows: bool) -> bool:
        """Whether the server would take a reply first, or no turn at all, though a user's is put there."""
        return False

    def reads_image_type(self) -> bool:
        """Whether the server goes by an image's content, so that a wrong label may stay."""
        return False

    def holds_open(self, call_id: str) -> bool:
        """Whether the server waits for the result of a call that the history does not have as one."""
        return False

    def takes_interim(self) -> bool:
        return False

    def wants_text_first(self) -> bool:
        return False

    def keeps_own_ids(self) -> bool:
        """A host takes back the ids that it gave, whatever they look like."""
        return self.wrote_reply and self.polices_ids is not None and self.maker not in self.polices_ids

    def refuses_id(self, call_id: str) -> Fix | None:
        return None if self.call_id.fullmatch(call_id) else fixes.ID_INVALID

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

    def write_system(self, parts: Sequence[Content]) -> None:
        raise NotImplementedError

    def write_follow_up(self, part: ResultPart) -> bool:
        """Sends a result that stands apart from its call, where the server still holds that open."""
        return False

    @abstractmethod
    def write_prompt(self, prompt: Sequence[tuple[Message, Sequence[Content]]]) -> Json:
        """Writes the system prompt as turns, or returns the request's keys for it."""

    def close(self) -> None:  # noqa: B027
        """Makes any last changes to the turns, once all are written."""

    @abstractmethod
    def assemble(self, prompt: Json, tools: list[Json], turns: list[Json], params: dict[str, Any]) -> Json:
        """The request. All the arguments are fresh copies, free to edit."""


def joined(parts: Sequence[Content | Said]) -> str:
    """Texts as one string. Citations cut a sentence into blocks, so those join without a break."""
    pieces: list[str] = []
    cited = False
    for part in parts:
        if type(part) is TextPart:
            was, cited = cited, is_cited(part)
            pieces += [part.text] if not pieces or was or cited else ["\n\n", part.text]
    return "".join(pieces)


def is_cache_mark(part: object) -> bool:
    return type(part) is ProviderPart and part.kind == CACHE_MARK


def flagged(result: Result) -> str | tuple[Content, ...]:
    """A result's content for a format with no error flag: an error that does not say so gets a label."""
    if not result.is_error or re.match(r"\[(interrupted|denied)\]|\w*error", result.text, re.IGNORECASE):
        return result.content
    if isinstance(result.content, str):
        return f"Error: {result.content or '(no message)'}"
    return (TextPart("Error:"), *result.content)
