"""Made-up records in the shapes that the real programs write. tests/transcripts/programs runs those."""

import base64
import json
from datetime import UTC, datetime, timedelta

from tests.support import PNG

SESSION = "0b6a3c1e-7f42-4d0a-9a55-3c1f0e8d2b71"
IMAGE = base64.b64encode(PNG).decode()
CLAUDE = "claude-sonnet-4-6"


class Log:
    """Each record is a second later than the one before."""

    def __init__(self, session=SESSION):
        self.session, self.records, self.last = session, [], None

    @property
    def stamp(self):
        moment = datetime(2026, 3, 1, tzinfo=UTC) + timedelta(seconds=len(self.records))
        return moment.isoformat(timespec="milliseconds").replace("+00:00", "Z")

    @property
    def text(self):
        return "".join(json.dumps(record, ensure_ascii=False) + "\n" for record in self.records)

    def save(self, path):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(self.text, encoding="utf-8")
        return path


class ClaudeCode(Log):
    format = "claude-code"

    def __init__(self, session=SESSION, **shared):
        super().__init__(session)
        self._shared = {"sessionId": session, "cwd": "/shop", "isSidechain": False, **shared}

    def note(self, type, **keys):
        self.records.append({"type": type, "sessionId": self.session, **keys})

    def add(self, type, **keys):
        parent, self.last = self.last, f"uuid-{len(self.records)}"
        link = {"parentUuid": parent, "uuid": self.last, "timestamp": self.stamp}
        self.records.append({"type": type, **link, **self._shared, **keys})
        return self.last

    def user(self, content, **keys):
        return self.add("user", message={"role": "user", "content": content}, **keys)

    def block(self, block, id, output=50, stop=None, **keys):
        usage = {"input_tokens": 100, "cache_read_input_tokens": 20, "output_tokens": output}
        message = {"id": id, "role": "assistant", "model": CLAUDE, "content": [block], "usage": usage}
        return self.add("assistant", message=message | {"stop_reason": stop}, **keys)

    def reply(self, text, **keys):
        return self.block({"type": "text", "text": text}, f"msg_{len(self.records)}", stop="end_turn", **keys)

    def call(self, call_id, id, **keys):
        return self.block(
            {"type": "tool_use", "id": call_id, "name": "Bash", "input": {"command": "ls"}}, id, **keys
        )

    def result(self, call_id, content, is_error=False, **keys):
        block = {"type": "tool_result", "tool_use_id": call_id, "content": content, "is_error": is_error}
        return self.user([block], **keys)

    def attach(self, type, rendered=None, **keys):
        more = {"rendered": [{"content": rendered}]} if rendered else {}
        return self.add("attachment", attachment={"type": type, **keys}, **more)

    def compact(self, summary, kept=None):
        facts = {"trigger": "auto"} | ({"preservedSegment": {"headUuid": kept}} if kept else {})
        link = {"parentUuid": None, "logicalParentUuid": self.last}
        self.add("system", subtype="compact_boundary", compactMetadata=facts, **link)
        self.attach("date", "<system-reminder>It is March.</system-reminder>")
        return self.user(summary, isCompactSummary=True)

    def work(self):
        self.note("queue-operation", operation="enqueue")
        self.user([{"type": "text", "text": "Count the bolts."}, self.image()])
        self.attach("skill_listing", "<system-reminder>You have no skills.</system-reminder>")
        self.block({"type": "thinking", "thinking": "Let me see.", "signature": "c2ln"}, "msg_a", output=1)
        self.block({"type": "text", "text": "Counting."}, "msg_a", output=1)
        first, second = self.call("a", "msg_a", output=1), self.call("b", "msg_a", stop="tool_use")
        self.result("b", "No such shelf.", True, parentUuid=second)
        self.result("a", [{"type": "text", "text": "41 bolts"}, self.image()], parentUuid=first)
        self.reply("There are 41.")
        return self

    def image(self):
        return {"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": IMAGE}}


class Codex(Log):
    format = "codex"

    def __init__(self, session=SESSION, first=0, **meta):
        super().__init__(session)
        self._first, self._spent = first, 0
        self.add("session_meta", id=session, cwd="/shop", base_instructions={"text": "Be brief."}, **meta)
        self.add("turn_context", model="gpt-5.5")

    def add(self, kind, /, **payload):
        ordinal = self._first + len(self.records)
        self.records.append({"timestamp": self.stamp, "ordinal": ordinal, "type": kind, "payload": payload})

    def item(self, type, **keys):
        self.add("response_item", type=type, **keys)

    def event(self, type, **keys):
        self.add("event_msg", type=type, **keys)

    def user(self, text, *blocks):
        self.item("message", role="user", content=[{"type": "input_text", "text": text}, *blocks])
        self.event("user_message", message=text)

    def say(self, text):
        self.event("agent_message", message=text)
        self.item("message", role="assistant", content=[{"type": "output_text", "text": text}])

    def reply(self, text):
        self.say(text)
        self.count()

    def count(self, again=False):
        self._spent += not again
        last = {"input_tokens": 120, "cached_input_tokens": 20, "output_tokens": 50}
        total = {key: count * self._spent for key, count in last.items()}
        self.event("token_count", info={"last_token_usage": last, "total_token_usage": total})

    def call(self, call_id):
        self.item("function_call", call_id=call_id, name="Bash", arguments='{"command":"ls"}')

    def compact(self, summary, *kept):
        history = [{"type": "message", "role": "user", "content": text} for text in (*kept, summary)]
        self.add("compacted", message=summary, replacement_history=history)

    def work(self):
        self.item(
            "message", role="developer", content=[{"type": "input_text", "text": "You have no skills."}]
        )
        self.user("Count the bolts.", self.image())
        self.item(
            "reasoning", summary=[{"type": "summary_text", "text": "Let me see."}], encrypted_content="c2ln"
        )
        self.say("Counting.")
        self.call("a")
        self.call("b")
        self.event("exec_command_end", call_id="b", exit_code=2)
        self.item("function_call_output", call_id="b", output="No such shelf.")
        self.item(
            "function_call_output",
            call_id="a",
            output=[{"type": "input_text", "text": "41 bolts"}, self.image()],
        )
        self.count()
        self.count(again=True)
        self.reply("There are 41.")
        return self

    def image(self):
        return {"type": "input_image", "image_url": f"data:image/png;base64,{IMAGE}"}


class Pi(Log):
    format = "pi"

    def __init__(self, session=SESSION):
        super().__init__(session)
        self.records.append(
            {"type": "session", "version": 3, "id": session, "timestamp": self.stamp, "cwd": "/shop"}
        )

    def add(self, type, **keys):
        parent, self.last = self.last, f"{len(self.records):08x}"
        self.records.append(
            {"type": type, "id": self.last, "parentId": parent, "timestamp": self.stamp, **keys}
        )
        return self.last

    def message(self, role, **keys):
        return self.add("message", message={"role": role, **keys})

    def user(self, content):
        return self.message("user", content=content)

    def reply(self, text, *blocks, **keys):
        usage = {"input": 100, "output": 50, "cacheRead": 20, "cacheWrite": 0, "cost": {"total": 0.25}}
        known = {"api": "anthropic-messages", "provider": "anthropic", "model": CLAUDE, "stopReason": "stop"}
        content = sorted([{"type": "text", "text": text}, *blocks], key=lambda one: one["type"] != "thinking")
        return self.message("assistant", content=content, usage=usage, **known | keys)

    def call(self, call_id):
        return {"type": "toolCall", "id": call_id, "name": "Bash", "arguments": {"command": "ls"}}

    def result(self, call_id, text, *blocks, is_error=False):
        content = [{"type": "text", "text": text}, *blocks]
        return self.message(
            "toolResult", toolCallId=call_id, toolName="Bash", content=content, isError=is_error
        )

    def compact(self, summary, kept=None):
        return self.add("compaction", summary=summary, firstKeptEntryId=kept or f"{len(self.records):08x}")

    def work(self):
        self.add("model_change", provider="anthropic", modelId=CLAUDE)
        self.user([{"type": "text", "text": "Count the bolts."}, self.image()])
        self.add("custom_message", customType="skills", content="You have no skills.", display=False)
        thought = {"type": "thinking", "thinking": "Let me see.", "thinkingSignature": "c2ln"}
        self.reply("Counting.", thought, self.call("a"), self.call("b"), stopReason="toolUse")
        self.result("b", "No such shelf.", is_error=True)
        self.result("a", "41 bolts", self.image())
        self.reply("There are 41.")
        return self

    def image(self):
        return {"type": "image", "data": IMAGE, "mimeType": "image/png"}


LOGS = (ClaudeCode, Codex, Pi)


def typed(history):
    """The texts that a person or a model wrote."""
    messages = getattr(history, "messages", history)
    return [part.text for one in messages for part in one.parts if part.type == "text" and not part.synthetic]
