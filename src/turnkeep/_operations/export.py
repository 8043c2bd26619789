"""A stored session, as a file for another program."""

import os
import uuid

from turnkeep._engine.engine import Engine
from turnkeep._engine.liveness import now
from turnkeep._engine.tree import Tree
from turnkeep._operations.hand_over import hand_over
from turnkeep._transcripts.common.log import Log
from turnkeep._transcripts.transcript import Occasion, Transcript, Written


def new_occasion(engine: Engine, directory: str | None = None) -> Occasion:
    """A session goes on in the folder that it was in, if this machine has that, and otherwise in this one."""
    if directory is None:
        directory = engine.read(lambda tree: tree.header.directory)
        directory = directory if os.path.isabs(directory) and os.path.isdir(directory) else os.curdir
    return Occasion(now(), str(uuid.uuid4()), os.path.realpath(directory))


def export(
    engine: Engine, transcript: Transcript, occasion: Occasion | None = None, anew: bool = False
) -> Written:
    """The current branch, as plain JSON. With `anew`, it is a new session even to a program that has it."""
    when = occasion or new_occasion(engine)

    def write(tree: Tree) -> Written:
        if not (anew or isinstance(transcript, Log)):
            return transcript.write(tree, when)
        session, left_out = hand_over(tree, transcript.name, when)
        written = transcript.write(session, when)
        return written._replace(left_out=[*left_out, *written.left_out])

    return engine.read(write)
