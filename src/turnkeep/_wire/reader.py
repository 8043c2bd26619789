"""What every reader shares: building messages, and putting each result into its call."""

from msgspec import Struct
from msgspec.structs import replace

from turnkeep._errors import InvalidInput
from turnkeep._model.calls import INTERRUPTED, is_copy, result_of, with_result
from turnkeep._model.messages import Info, Message, Role, with_origin
from turnkeep._model.origin import NO_SPELLING, Flaw, Origin, Spelling
from turnkeep._model.parts import ANSWERED, Part, Result, ResultPart, ToolPart
from turnkeep._model.values import EMPTY, FrozenDict
from turnkeep._wire import fixes
from turnkeep._wire.ending import Ending
from turnkeep._wire.fields import Json, text_at
from turnkeep._wire.rules import Fix

_ROLES = {"human": "user", "ai": "assistant", "model": "assistant", "function": "tool"}


def role_of(item: Json, allowed: tuple[str, ...]) -> str:
    role: str = item.get("role", "")
    if role not in allowed:
        spelled = text_at(item, "role").strip().lower()
        role = _ROLES.get(spelled, spelled)
        if role not in allowed:
            found = f"is {spelled[:40]!r}" if spelled else "is missing"
            raise InvalidInput(f'"role" {found}; expected one of {", ".join(allowed)}')
    return role


class Draft(Struct, eq=False, gc=False):
    """A message that results may still be added to."""

    place: str
    role: Role
    format: str
    form: str
    keys: FrozenDict
    parts: list[Part]
    flaws: tuple[Flaw, ...] = ()
    answers: int = 0
    # The message itself, if it was one of ours already.
    whole: Message | None = None
    # The source's keys that no request takes. They are kept under the name of the format.
    aside: FrozenDict = EMPTY
    # How a saved reply ended and who served it, if the source says, and the application's own notes.
    ending: Ending | None = None
    host: str = ""
    metadata: FrozenDict | None = None

    def set_aside(self, keys: Json) -> None:
        """Neighbours of one role share a draft, so a key that both have keeps both values."""
        for key, value in keys.items():
            if value not in (None, "", [], {}):
                name = key if self.aside.get(key, value) == value else f"{key} {len(self.aside)}"
                self.aside = FrozenDict({**self.aside, name: value})

    def note(self, fix: Fix, detail: str = "") -> None:
        if (flaw := Flaw(fix.name, detail)) not in self.flaws:
            self.flaws += (flaw,)


class _Call(Struct, eq=False, gc=False):
    """A call as it stands now, and its place in its draft."""

    part: ToolPart
    draft: Draft
    index: int

    def put(self, part: ToolPart) -> None:
        self.part = self.draft.parts[self.index] = part


class Reader:
    """Collects the messages of a history. `place` names the source item that is being read."""

    def __init__(self, modes: frozenset[str] = frozenset()) -> None:
        self.place = ""
        # What `Body.modes` made of the request.
        self.modes = modes
        self.drafts: list[Draft] = []
        self._calls: dict[str, list[_Call]] = {}

    def begin(self, role: Role, format: str, form: str = "", keys: FrozenDict = EMPTY) -> Draft:
        draft = Draft(self.place, role, format, form, keys, [])
        self.drafts.append(draft)
        return draft

    def open_reply(self, format: str) -> Draft | None:
        """The last message, if it is a reply that nothing has followed."""
        last = self.drafts[-1] if self.drafts else None
        if last and last.role == "assistant" and last.format == format and not (last.answers or last.whole):
            return last
        return None

    def add_call(self, draft: Draft, part: ToolPart) -> None:
        call = _Call(part, draft, len(draft.parts))
        if (calls := self._calls.get(part.call_id)) is None:
            self._calls[part.call_id] = [call]
        elif part.call_id and calls[-1].draft is draft and is_copy(part, calls[-1].part):
            return draft.note(fixes.CALL_COPY, part.call_id)
        else:
            calls.append(call)
        draft.parts.append(part)

    def adopt(self, message: Message) -> None:
        """Takes in a message that is already one of ours."""
        draft = self.begin(message.role, message.info.origin.format)
        draft.whole, draft.parts = message, list(message.parts)
        for index, part in enumerate(message.parts):
            if type(part) is ToolPart:
                self._calls.setdefault(part.call_id, []).append(_Call(part, draft, index))
                draft.answers += part.answered

    @property
    def has_unnamed_calls(self) -> bool:
        return "" in self._calls

    def id_by_name(self, call_id: str, name: str) -> str:
        """The id of the call that a result is for, where only one of the two may have an id."""
        if not call_id or call_id not in self._calls:
            last = next((draft for draft in reversed(self.drafts) if draft.role == "assistant"), None)
            for part in last.parts if last else ():
                if (
                    type(part) is ToolPart
                    and part.tool == name
                    and not (part.answered or (call_id and part.call_id))
                ):
                    return part.call_id
        return call_id

    def result(self, call_id: str, name: str, result: Result, interim: bool = False) -> ResultPart | None:
        """Puts a result into its call. Returns what must stand apart instead, if anything."""
        calls = self._calls.get(call_id)
        if not calls:
            return ResultPart(call_id, result, name)
        # In the latest reply that has an open call with this id, the first such call.
        found = None
        for call in reversed(calls):
            if found is not None and call.draft is not found.draft:
                break
            if call.part.state.status not in ANSWERED and (call_id or not name or call.part.tool == name):
                found = call
        if found is None:
            return _second_result(calls[-1], result) if call_id else ResultPart("", result, name)
        part, draft = found.part, found.draft
        late = draft is not self.drafts[-1]
        follows = late and bool(part.notes.interim)
        if interim:
            found.put(replace(part, notes=replace(part.notes, interim=(*part.notes.interim, result))))
        else:
            part = replace(part, notes=replace(part.notes, deferred=True)) if follows else part
            found.put(with_result(part, result, draft.answers))
        draft.answers += 1
        if late and not follows:
            draft.note(fixes.LATE_RESULT, call_id or name)
        return ResultPart(call_id, result, name, follows=True) if follows else None

    def stray(self, format: str, part: ResultPart | None) -> None:
        if part is not None:
            self.begin("user", format).parts.append(part)

    def messages(self, issuer: str = "") -> list[Message]:
        origins: dict[tuple[str, str, bool], Origin] = {}
        messages = []
        for draft in self.drafts:
            if draft.whole is not None:
                messages.append(_updated(draft, draft.whole))
                continue
            reply = draft.role == "assistant"
            origin = origins.get(key := (draft.format, draft.form, reply))
            if origin is None:
                origin = origins[key] = Origin(
                    draft.format, issuer if reply else "", Spelling(draft.form) if draft.form else NO_SPELLING
                )
            if draft.keys or draft.flaws:
                origin = replace(origin, spelling=Spelling(draft.form, draft.keys, draft.flaws))
            if draft.aside or draft.metadata:
                aside = FrozenDict({draft.format: draft.aside}) if draft.aside else None
                origin = replace(origin, integrations=aside, metadata=draft.metadata)
            messages.append(Message(Info(draft.place, draft.role, origin), tuple(draft.parts)))
        return messages


def _second_result(call: _Call, result: Result) -> ResultPart | None:
    part = call.part
    first = result_of(part.state)
    if (first.is_error and not result.is_error) or first.text.startswith(INTERRUPTED):
        call.put(with_result(part, result, part.state.notes.order if part.state.notes else 0))
        first, result = result, first
    if result.content == first.content or result.text.startswith(INTERRUPTED):
        call.draft.note(fixes.RESULT_COPY, part.call_id)
        return None
    return ResultPart(part.call_id, result, part.tool)


def _updated(draft: Draft, message: Message) -> Message:
    if tuple(draft.parts) != message.parts:
        message = replace(message, parts=tuple(draft.parts))
    if not draft.flaws:
        return message
    spelling = message.info.origin.spelling
    return with_origin(message, spelling=replace(spelling, flaws=spelling.flaws + draft.flaws))
