"""A made-up provider and a made-up transcript, each as small as one can be. Copy them to start a real one."""

import re

from turnkeep._model.calls import new_call
from turnkeep._model.messages import Info, Message
from turnkeep._model.origin import Origin
from turnkeep._model.parts import Result, TextPart
from turnkeep._transcripts.transcript import Contents, Transcript, Written
from turnkeep._wire import fixes
from turnkeep._wire.accumulator import Accumulator
from turnkeep._wire.body import Body
from turnkeep._wire.ending import Ending, StopReasons, disjoint
from turnkeep._wire.error_wordings import ErrorWordings
from turnkeep._wire.families import by_name
from turnkeep._wire.fields import text_at
from turnkeep._wire.provider import Models, Provider, Reading
from turnkeep._wire.rules import Rule, Rulebook, enforced_by
from turnkeep._wire.signs import Signs
from turnkeep._wire.tools import Tool, ToolShapes
from turnkeep._wire.writer import Call, Writer, joined

# A request: {"preamble": "...", "gadgets": [...], "lines": [{"by": "person", "says": "Hi"}, ...]}


class ToySigns(Signs):
    def is_body(self, body):
        return "lines" in body

    def is_item(self, item):
        return "by" in item

    def is_response(self, response):
        return "toy_line" in response

    def is_event(self, event):
        return "toy_piece" in event or "toy_end" in event


class ToyBody(Body):
    history_key, system_key, tool_keys = "lines", "preamble", ("gadgets",)


def read_item(reader, line):
    says = text_at(line, "says")
    if line["by"] == "gadget":
        reader.stray("toy", reader.result(line["ref"], "", Result(says)))
        return
    draft = reader.begin("assistant" if line["by"] == "toy" else "user", "toy")
    draft.parts += [TextPart(says)] if says else []
    for ask in line.get("asks", ()):
        reader.add_call(draft, new_call(ask["ref"], ask["gadget"], ask["with"]))


def read_prompt(reader, prompt):
    reader.begin("system", "toy").parts.append(TextPart(prompt))


def read_response(reader, response, from_sdk):
    read_item(reader, response["toy_line"])
    heard, said = response.get("spent", (0, 0))
    return Ending("toy-1", response["why"], disjoint(heard, said, 0, 0, 0))


class ToyWriter(Writer):
    format = "toy"
    call_id = re.compile(r"\w+")
    rules = Rulebook(
        Rule("Y1", "Each ask needs an answer.", "The toy's manual", (fixes.UNANSWERED,)),
        Rule("Y2", "A ref is one word.", "The toy's manual", (fixes.ID_INVALID,), enforced_by("strict")),
    )

    def takes_file(self, part, where):
        return False

    def refuses_reasoning(self, part):
        return fixes.REASONING_FOREIGN

    def write_prompt(self, prompt):
        return {"preamble": joined([part for _, parts in prompt for part in parts])} if prompt else {}

    def write_user(self, parts):
        self.turns.append({"by": "person", "says": joined(parts)})

    def write_reply(self, parts, whole):
        asks = [{"ref": one.id, "gadget": one.name, "with": one.input} for one in parts if type(one) is Call]
        self.turns.append({"by": "toy", "says": joined(parts), "asks": asks})

    def write_results(self, results):
        self.turns += [{"by": "gadget", "ref": call.id, "says": result.text} for call, result in results]

    def assemble(self, prompt, tools, turns, params):
        return {**prompt, **({"gadgets": tools} if tools else {}), "lines": turns, **params}


class ToyStream(Accumulator):
    def __init__(self):
        super().__init__()
        self.why = ""

    def feed(self, event):
        self.grow(0, "text", text_at(event, "toy_piece"))
        self.why = text_at(event, "toy_end")
        self.finished = bool(self.why)

    def response(self):
        return {"toy_line": {"by": "toy", "says": "".join(one.text for one in self.growth)}, "why": self.why}


class ToyTools(ToolShapes):
    def parse(self, definition):
        if "gadget" not in definition:
            return None
        return [Tool(definition["gadget"], "toy", definition["does"], definition["takes"])]

    def shape(self, tool):
        return {"gadget": tool.name, "does": tool.description, "takes": tool.schema}


PROVIDER = Provider(
    name="toy",
    title="Toy",
    models=Models("toys-inc", by_name.OPENAI),
    signs=ToySigns(),
    body=ToyBody(),
    read=Reading(read_item, lambda block: TextPart(block["says"]), read_response, read_prompt),
    writer=ToyWriter,
    stream=ToyStream,
    tools=ToyTools(),
    stops=StopReasons(finished="done", length="tired"),
    errors=ErrorWordings(overflow=("the toy is full",)),
)


class Diary(Transcript):
    """Its files are {"diary": [["user", "Hi"], ["assistant", "Hello."]]}."""

    name, title, writes = "diary", "Diary", True

    def is_document(self, document):
        return isinstance(document, dict) and "diary" in document

    def read(self, document):
        return Contents(
            [
                Message(Info(f"diary[{index}]", role, Origin(self.name)), (TextPart(text),))
                for index, (role, text) in enumerate(document["diary"])
            ]
        )

    def write(self, session, occasion):
        return Written({"diary": [[message.role, message.text] for message in session.history]})


TRANSCRIPT = Diary()
