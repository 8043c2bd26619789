"""Reading what has been appended to a record."""

from collections.abc import Sequence

from turnkeep._engine import amendments
from turnkeep._engine.progress import Progress
from turnkeep._engine.stored_form import StoredForm
from turnkeep._model.messages import Message
from turnkeep._model.parts import ToolPart


def read_chunks(
    form: StoredForm, number: int, reply: Message, chunks: Sequence[bytes], first: int
) -> tuple[list[Progress], dict[int, ToolPart]]:
    """What has streamed into a reply, and what has become of its calls. Raises ValueError with the cause."""
    steps: list[Progress] = []
    calls: dict[int, ToolPart] = {}
    for chunk, data in enumerate(chunks, first):
        if amendments.is_amendment(data):
            calls |= amendments.calls_in(form.decode(number, data, chunk)[0], reply)
        else:
            step, checksum = Progress.decode(data)
            form.check(number, data, checksum, chunk)
            steps.append(step)
    return steps, calls
