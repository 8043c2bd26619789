"""An answer is the replies that follow a question. It takes several runs if it waits for approval."""

from typing import NamedTuple

from turnkeep._model.messages import Message, is_from_user


class Joining(NamedTuple):
    """Where the answer stood when a listener joined a run. A page needs it to show the answer whole, once."""

    # The replies of the answer that the run's events will not tell of.
    earlier: tuple[Message, ...] = ()
    # The ids of the run's replies to pass over, as they are among those or belong to another answer.
    passed: frozenset[str] = frozenset()
    # It came with no cursor, so it has heard nothing.
    is_newcomer: bool = False


def opens_answer(message: Message) -> bool:
    """A summary does too, so that an answer is never longer than the model's view."""
    return is_from_user(message) or bool(message.info.summary)
