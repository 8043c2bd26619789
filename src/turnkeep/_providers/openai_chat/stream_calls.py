"""Telling a stream's calls apart. Gateways leave out, repeat and keep changing both indexes and ids."""

from itertools import pairwise

from turnkeep._wire.accumulator import arguments_of, is_placeholder, is_whole_object, rejoin
from turnkeep._wire.fields import Json, as_text, id_at, object_at, text_at

_TAKEN = ("index", "id", "type", "function", "custom")


class _Call:
    def __init__(self, index: str) -> None:
        self.index = index
        self.id = self.name = ""
        self.custom = False
        self.pieces: list[str] = []
        self.others: Json = {}

    @property
    def is_whole(self) -> bool:
        if not self.pieces or self.custom:
            return bool(self.pieces)
        return self.pieces[-1].rstrip().endswith("}") and is_whole_object(arguments_of(self.pieces))

    @property
    def has_only_placeholder(self) -> bool:
        return len(self.pieces) == 1 and self.pieces[0].strip() == "{}"

    @property
    def says_nothing(self) -> bool:
        return all(map(is_placeholder, self.pieces))

    def as_json(self, in_doubt: bool) -> Json:
        if self.custom:
            return self.others | {"id": self.id, "custom": {"name": self.name, "input": rejoin(self.pieces)}}
        arguments = "\u2026" if in_doubt and not self.pieces else arguments_of(self.pieces)
        function = {"name": self.name, "arguments": arguments}
        return self.others | {"id": self.id, "function": function}


class Calls:
    """Puts fragments together into calls, trusting their content more than their indexes and ids."""

    def __init__(self) -> None:
        self._calls: list[_Call] = []
        # By index and id, by id alone, and by index alone: the latest call that had them.
        self._labelled: dict[tuple[str, str], _Call] = {}
        # Whether a label has been seen to change within a call. It then tells no two calls apart.
        self._ids_drift = self._indexes_drift = False

    def add(self, fragment: Json) -> None:
        custom = any(object_at(fragment, "custom").values())
        body = object_at(fragment, "custom" if custom else "function")
        text = as_text(body.get("input" if custom else "arguments"))
        index, call_id, name = id_at(fragment, "index"), id_at(fragment, "id"), text_at(body, "name")
        labels = [label for label in ((index, call_id), ("", call_id), (index, "")) if any(label)]
        if (call := self._owner(labels, call_id, name, text)) is None:
            self._calls.append(call := _Call(index))
        elif text:
            self._ids_drift |= bool(call_id and call.id) and call_id != call.id
            self._indexes_drift |= bool(index and call.index) and index != call.index
        self._labelled.update(dict.fromkeys(labels, call))
        call.id, call.custom = call.id or call_id, call.custom or custom
        if name and name != call.name:
            call.name = name if name.startswith(call.name) else call.name + name
        if text:
            call.pieces.append(text)
        call.others |= {key: value for key, value in fragment.items() if value and key not in _TAKEN}

    def _owner(self, labels: list[tuple[str, str]], call_id: str, name: str, text: str) -> _Call | None:
        """The call that a fragment goes on with, or None if it begins one."""
        label = next((label for label in labels if label in self._labelled), None)
        if not self._calls:
            return None
        call = self._latest(name) if label is None else self._labelled[label]
        # An index is new only if the fragment has one, and it has not led to this call.
        new_index = any(index for index, _ in labels) and not (label and label[0])
        new_id = bool(call_id) and call_id != call.id
        opens = not text or text.lstrip().startswith("{")
        if not name:
            # A name may come after a first fragment that has only labels.
            announces = new_id and not text
            closed = opens and call.is_whole and not call.has_only_placeholder
            return None if new_index and (closed or announces) else call
        if not call.name:
            return None if new_index else call
        if name != call.name:
            is_rest_of_name = not (call.pieces or new_index or new_id) and bool(call.id)
            return call if is_rest_of_name else None
        if new_index:
            is_nested = self._indexes_drift and call.pieces and not call.is_whole
            return None if opens and not is_nested else call
        if not (opens and call.is_whole):
            return call
        is_repeat = bool(call.id) and text == arguments_of(call.pieces)
        fills_in = call.has_only_placeholder and bool(text or call.id)
        return call if (is_repeat or fills_in) and not new_id else None

    def _latest(self, name: str) -> _Call:
        """Arguments with no name and no known label belong to the last call that has a name."""
        named = (call for call in reversed(self._calls) if name or call.name or call.pieces)
        return next(named, self._calls[-1])

    def whole(self, stopped_short: bool) -> list[Json]:
        """A call with no arguments at all is not to be run if they may have been cut off or gone astray."""
        calls = [call for call in self._calls if call.pieces or call.name]
        sent = {(call.id, call.name): call for call in calls if call.id and not call.says_nothing}
        echoes = {
            call: sent[call.id, call.name]
            for call in calls
            if call.says_nothing and (call.id, call.name) in sent
        }
        for pair in pairwise(calls):
            for echo, real in (pair, pair[::-1]):
                if echo.says_nothing and not real.says_nothing and not self._are_apart(echo, real):
                    echoes.setdefault(echo, real)
        for echo, real in echoes.items():
            real.id, real.others = real.id or echo.id, echo.others | real.others
        in_doubt = stopped_short or not all(call.is_whole for call in calls if call.pieces)
        return [call.as_json(in_doubt) for call in calls if call not in echoes]

    def _are_apart(self, one: _Call, other: _Call) -> bool:
        if one.name != other.name or (one.id and other.id and not self._ids_drift):
            return True
        return one.index != other.index and not self._indexes_drift and bool(one.id) == bool(other.id)
