"""A request as its caller gets it."""

from collections.abc import Iterable
from typing import Any

from turnkeep._render.sent import Sent
from turnkeep._wire.fields import Json
from turnkeep._wire.rules import Breach, Repair


class Request(dict[str, Any]):
    """Keyword arguments for a provider's official SDK: `client.messages.create(**request)`.

    It is your own copy, free to change. It remembers what it showed the model, for `request=` of
    `add_response` and `record`, and so does a copy from `copy.copy`, `copy.deepcopy` or `pickle`.
    """

    repairs: tuple[Repair, ...] = ()
    """How it departs from the record, so that the provider takes it."""
    _sent: Sent | None = None


def new_request(arguments: Json, breaches: Iterable[Breach], sent: Sent) -> Request:
    request = Request(arguments)
    request.repairs, request._sent = tuple([one.repair for one in breaches]), sent
    return request


def sent_with(request: Request) -> Sent | None:
    return request._sent
