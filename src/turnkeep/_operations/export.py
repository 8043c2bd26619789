"""A stored session, as a file for another program."""

from turnkeep._engine.engine import Engine
from turnkeep._engine.liveness import now
from turnkeep._transcripts.transcript import Document, Transcript


def export(engine: Engine, transcript: Transcript) -> Document:
    """The current branch, as plain JSON."""
    return engine.read(lambda tree: transcript.write(tree, now()))
