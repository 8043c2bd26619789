"""What every reader shares: building messages, and putting each result into its call."""

from msgspec.structs import replace

from turnkeep._errors import InvalidInput
from turnkeep._model.calls import INTERRUPTED, is_copy, result_of, with_result
from turnkeep._model.messages import Flaw, Info, Message, Origin, Role, with_origin
from turnkeep._model.parts import Part, Result, ResultPart, ToolPart
from turnkeep._model.values import EMPTY, FrozenDict
from turnkeep._wire.fields import Json, text_at

_ROLES = {"human": "user", "ai": "assistant", "model": "assistant", "function": "tool"}


def role_of(item: Json, *allowed: str) -> str:
    role = item.get("role")
    if role not in allowed:
        spelled = text_at(item, "role").strip().lower()
        role = _ROLES.get(spelled, spelled)
        if role not in allowed:
            found = f"is {spelled[:40]!r}" if spelled else "is missing"
            raise InvalidInput(f'"role" {found}; expected one of {", ".join(allowed)}')
    return str(role)


class Draft:
    """A message that results may still be added to."""

    __slots__ = ("answers", "flaws", "form", "format", "keys", "parts", "place", "role", "whole")

    def __init__(self, place: str, role: Role, format: str, form: str, keys: FrozenDict) -> None:
        self.place, self.role, self.format, self.form, self.keys = place, role, format, form, keys
        self.parts: list[Part] = []
        self.flaws: tuple[Flaw, ...] = ()
        self.answers = 0
        self.whole: Message | None = None

    def note(self, kind: str, detail: str = "") -> None:
        if Flaw(kind, detail) not in self.flaws:
            self.flaws += (Flaw(kind, detail),)

    def call(self, index: int) -> ToolPart:
        part = self.parts[index]
        assert isinstance(part, ToolPart)
        return part


class Reader:
    """Collects the messages of a history. `place` names the source item that is being read."""

    def __init__(self, stores_items: bool = True) -> None:
        self.place = ""
        self.stores_items = stores_items
        self.drafts: list[Draft] = []
        self._calls: dict[str, list[tuple[Draft, int]]] = {}

    def begin(self, role: Role, format: str, form: str = "", keys: FrozenDict = EMPTY) -> Draft:
        draft = Draft(self.place, role, format, form, keys)
        self.drafts.append(draft)
        return draft

    def open_reply(self, format: str) -> Draft | None:
        """The last message, if it is a reply that nothing has followed."""
        last = self.drafts[-1] if self.drafts else None
        if last and last.role == "assistant" and last.format == format and not (last.answers or last.whole):
            return last
        return None

    def add(self, draft: Draft, part: Part) -> None:
        if type(part) is ToolPart:
            calls = self._calls.setdefault(part.call_id, [])
            if calls and part.call_id and calls[-1][0] is draft and is_copy(part, draft.call(calls[-1][1])):
                draft.note("call-copy", part.call_id)
                return
            calls.append((draft, len(draft.parts)))
        draft.parts.append(part)

    def adopt(self, message: Message) -> None:
        """Takes in a message that is already one of ours."""
        draft = self.begin(message.role, message.info.origin.format)
        draft.whole, draft.parts = message, list(message.parts)
        for index, part in enumerate(message.parts):
            if type(part) is ToolPart:
                self._calls.setdefault(part.call_id, []).append((draft, index))
                draft.answers += part.answered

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
        found = self._first_open(calls, name if not call_id else "")
        if found is None:
            return self._second_result(*calls[-1], result) if call_id else ResultPart("", result, name)
        draft, index = found
        part, late = draft.call(index), draft is not self.drafts[-1]
        follows = bool(part.notes.interim) and late
        if interim:
            notes = replace(part.notes, interim=(*part.notes.interim, result))
            draft.parts[index] = replace(part, notes=notes)
        else:
            part = replace(part, notes=replace(part.notes, deferred=True)) if follows else part
            draft.parts[index] = with_result(part, result, draft.answers)
        draft.answers += 1
        if late and not follows:
            draft.note("late-result", call_id or name)
        return ResultPart(call_id, result, name, follows=True) if follows else None

    @staticmethod
    def _first_open(calls: list[tuple[Draft, int]], name: str) -> tuple[Draft, int] | None:
        """In the latest reply that has an open call with this id, the first such call."""
        found = None
        for draft, index in reversed(calls):
            if found is not None and draft is not found[0]:
                break
            part = draft.call(index)
            if not part.answered and (not name or part.tool == name):
                found = draft, index
        return found

    @staticmethod
    def _second_result(draft: Draft, index: int, result: Result) -> ResultPart | None:
        part = draft.call(index)
        first = result_of(part.state)
        if (first.is_error and not result.is_error) or first.text.startswith(INTERRUPTED):
            order = part.state.notes.order if part.state.notes else 0
            draft.parts[index] = with_result(part, result, order)
            first, result = result, first
        if result.content == first.content or result.text.startswith(INTERRUPTED):
            draft.note("result-copy", part.call_id)
            return None
        return ResultPart(part.call_id, result, part.tool)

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
                origin = origins[key] = Origin(draft.format, issuer if reply else "", draft.form)
            if draft.keys or draft.flaws:
                origin = replace(origin, keys=draft.keys, flaws=draft.flaws)
            messages.append(Message(Info(draft.place, draft.role, origin), tuple(draft.parts)))
        return messages


def _updated(draft: Draft, message: Message) -> Message:
    if tuple(draft.parts) != message.parts:
        message = replace(message, parts=tuple(draft.parts))
    return with_origin(message, flaws=message.info.origin.flaws + draft.flaws) if draft.flaws else message
