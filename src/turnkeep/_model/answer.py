"""An answer is the replies that follow a question. It takes several runs if it waits for approval."""

from typing import NamedTuple

from turnkeep._model.messages import Message, is_from_user


class Joining(NamedTuple):
    """Where the answer stood when a listener joined a run. A page needs it to show the answer whole, once."""

    # The answer's replies that are not among the run's events.
    earlier: tuple[Message, ...] = ()
    # The ids of the run's replies to skip, as they are in `earlier` or belong to another answer.
    passed: frozenset[str] = frozenset()
    # The listener came with no cursor, so it has seen no event yet.
    is_newcomer: bool = False


def opens_answer(message: Message) -> bool:
    """A summary opens one as a user's message does, so an answer is never longer than the model's view."""
    return is_from_user(message) or bool(message.info.summary)
