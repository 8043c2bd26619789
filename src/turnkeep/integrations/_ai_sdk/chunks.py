"""A run's events as the chunks from which the AI SDK's client builds one UI message.

After a post, the client adds to the message that it has. When it resumes, it builds the message anew.
"""

from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from turnkeep._model import calls
from turnkeep._model.answer import Joining
from turnkeep._model.messages import Message
from turnkeep._model.outcome import Outcome
from turnkeep._model.parts import ToolCall
from turnkeep._transcripts.ai_sdk.ui_parts import calls_by_id
from turnkeep._wire.fields import Json
from turnkeep.events import ApprovalRequested, Event, ToolFinished, ToolStarted, joining_of
from turnkeep.integrations._ai_sdk.messages import step_parts
from turnkeep.integrations._ai_sdk.tool_parts import tool_part

Chunks = Iterator[Json]

# A page is never told the cause, which may quote a provider, a key or the application's code.
_FAILED = "The reply could not be completed."
_FINISH_REASONS = {
    "finished": "stop",
    "approval": "tool-calls",
    "max_rounds": "tool-calls",
    "length": "length",
    "refused": "content-filter",
}
_HELD = "awaiting_approval"


class Chunker:
    """`shown` are the replies that the client has in the message, if that is known."""

    def __init__(self, shown: Sequence[Message] | None) -> None:
        self._shown, self._is_newcomer = shown, False
        self._passed = {reply.id for reply in shown or ()}
        self._has_started = self._is_in_step = self._has_ended = False
        # The text or reasoning that is growing, and how many there have been.
        self._growing: tuple[str, str] | None = None
        self._texts = 0
        # The calls that have no result, by their reply's id and the id that the client has for them.
        self._open: dict[tuple[str, str], ToolCall] = {}

    def of(self, event: Event) -> Chunks:
        if event.type == "run_started":
            yield from self._join(joining_of(event))
        elif event.type == "run_finished":
            yield from self._finish(event.outcome)
        elif event.type == "run_failed":
            yield from self.fail()
        elif isinstance(event, ApprovalRequested | ToolStarted | ToolFinished):
            yield from self._call_moved(event)
        elif event.message_id in self._passed:
            return
        elif event.type == "message_started":
            yield from self._begin_step(event.message_id)
        elif event.type == "text_delta":
            yield from self._grow("text", event.text)
        elif event.type == "reasoning_delta":
            yield from self._grow("reasoning", event.text)
        elif event.type == "message_finished":
            yield from self._reply(event.message, with_text=False)

    def _join(self, joining: Joining) -> Chunks:
        self._is_newcomer, earlier = joining.is_newcomer, joining.earlier
        if self._shown is None:
            self._shown = () if joining.is_newcomer else earlier
        has = {reply.id for reply in self._shown}
        self._passed = has | joining.passed
        for reply in self._shown[-1:]:
            # It may have moved on since the page's post was read.
            now = next((one for one in earlier if one.id == reply.id), reply)
            yield from self._catch_up_on_calls(now)
        # A call may be approved long after its turn. The page then adds to an older answer.
        if not has or not has.isdisjoint(reply.id for reply in earlier):
            for reply in earlier:
                if reply.id not in has:
                    yield from self._begin_step(reply.id)
                    yield from self._reply(reply, with_text=True)

    def _start(self, message_id: str | None = None) -> Chunks:
        """The client copies a message whose id changes, so one that it has is not named."""
        if not self._has_started:
            self._has_started = True
            yield {"type": "start"} | ({"messageId": message_id} if message_id and not self._shown else {})

    # Replies

    def _begin_step(self, reply_id: str) -> Chunks:
        yield from self._start(reply_id)
        for (earlier, call_id), call in self._open.items():
            if call.status == "running":
                # It stays open, as its result may yet come.
                self._open[earlier, call_id] = left = replace(call, status="error")
                yield from _result_of(tool_part(earlier, call_id, left, calls.MAY_HAVE_RUN))
        yield from self._end_step()
        self._is_in_step = True
        yield {"type": "start-step"}

    def _end_step(self) -> Chunks:
        yield from self._end_text()
        if self._is_in_step:
            self._is_in_step = False
            yield {"type": "finish-step"}

    def _grow(self, kind: str, text: str) -> Chunks:
        if self._growing is None or self._growing[0] != kind:
            yield from self._start()
            yield from self._end_text()
            self._texts += 1
            self._growing = kind, f"{kind}-{self._texts}"
            yield {"type": f"{kind}-start", "id": self._growing[1]}
        yield {"type": f"{kind}-delta", "id": self._growing[1], "delta": text}

    def _end_text(self) -> Chunks:
        if self._growing is not None:
            (kind, name), self._growing = self._growing, None
            yield {"type": f"{kind}-end", "id": name}

    def _reply(self, reply: Message, with_text: bool) -> Chunks:
        yield from self._start()
        yield from self._end_text()
        self._note_calls(reply)
        for part in step_parts(reply, is_last=True):
            if "toolCallId" in part:
                yield _input_of(part)
                if part["state"] == "output-denied":
                    yield _request_of(part)
                yield from _result_of(part)
            elif "text" not in part:
                # A file's chunk has no name.
                yield {key: value for key, value in part.items() if key != "filename"}
            elif with_text:
                yield from self._grow(part["type"], part["text"])
                yield from self._end_text()

    # Calls

    def _note_calls(self, reply: Message) -> None:
        for call_id, at in calls_by_id(reply).items():
            if not (part := calls.call_at(reply, at)).answered:
                self._open[reply.id, call_id] = part.call

    def _catch_up_on_calls(self, reply: Message) -> Chunks:
        """A denial is no event of any run, and nor is a result that came between two."""
        self._note_calls(reply)
        yield from self._start()
        for part in step_parts(reply, is_last=True):
            if "toolCallId" in part and (reply.id, part["toolCallId"]) not in self._open:
                yield _input_of(part)
                yield from _result_of(part)

    def _call_moved(self, event: ApprovalRequested | ToolStarted | ToolFinished) -> Chunks:
        call, reply_id = event.call, event.message_id
        if (key := self._key_of(reply_id, call)) is None:
            # It belongs to another message, which the client adds to only if it has just approved the call.
            if self._is_newcomer or reply_id in self._passed or self._is_in_step:
                return
            key = reply_id, call.id
        self._open[key] = call
        if event.type == "tool_started":
            return
        part = tool_part(*key, call, event.text if event.type == "tool_finished" else "")
        yield from self._start()
        if not self._is_in_step:
            # This changes nothing for a client that has the call, and one that lacks it would fail without.
            yield _input_of(part)
        yield from _result_of(part)
        if event.type == "tool_finished":
            del self._open[key]

    def _key_of(self, reply_id: str, call: ToolCall) -> tuple[str, str] | None:
        """Calls may share an id. This prefers one with the same arguments that is not yet in this state."""
        alike = {key: one for key, one in self._open.items() if key[0] == reply_id and one.id == call.id}
        ranks = {
            key: ((one.name, one.input) != (call.name, call.input), one.status in (call.status, _HELD))
            for key, one in alike.items()
        }
        return min(ranks, key=ranks.__getitem__, default=None)

    # Ending

    def _finish(self, outcome: Outcome) -> Chunks:
        if outcome.reason == "cut":
            yield from self.fail()
            return
        yield from self._wind_up()
        if outcome.reason == "stopped":
            yield {"type": "abort"}
        yield {"type": "finish", "finishReason": _FINISH_REASONS.get(outcome.reason, "other")}

    def fail(self) -> Chunks:
        if not self._has_ended:
            yield from self._wind_up()
            yield {"type": "error", "errorText": _FAILED}
            yield {"type": "finish", "finishReason": "error"}

    def _wind_up(self) -> Chunks:
        self._has_ended = True
        yield from self._start()
        for (reply_id, call_id), call in self._open.items():
            # Left as "approval-responded", it would have the client post again, and so undo a stop.
            if call.approved and not self._is_in_step:
                yield _input_of(tool_part(reply_id, call_id, call))
        yield from self._end_step()


def _input_of(part: Json) -> Json:
    call = {"toolCallId": part["toolCallId"], "toolName": part["type"].removeprefix("tool-")}
    return {"type": "tool-input-available", **call, "input": part["input"]}


def _request_of(part: Json) -> Json:
    approval = part["approval"]["id"]
    return {"type": "tool-approval-request", "approvalId": approval, "toolCallId": part["toolCallId"]}


def _result_of(part: Json) -> Chunks:
    if part["state"] == "approval-requested":
        yield _request_of(part)
    elif part["state"].startswith("output-"):
        said: Json = {key: part[key] for key in ("toolCallId", "output", "errorText") if key in part}
        yield {"type": f"tool-{part['state']}", **said}
