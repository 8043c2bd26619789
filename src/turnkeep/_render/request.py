"""A request as its caller gets it."""

from collections.abc import Iterable
from typing import Any

from turnkeep._render.sent import Sent
from turnkeep._wire.fields import Json
from turnkeep._wire.rules import Breach, Repair


class Request(dict[str, Any]):
    """A dict of keyword arguments for a provider's official SDK.

    Pass it as `client.messages.create(**request)`. It is your own copy, so you may change it. It also
    remembers which messages it holds, so that `Session.add_response` and `Session.record` can tell what a
    reply saw.
    """

    repairs: tuple[Repair, ...] = ()
    """The changes that were made to this request so that the provider accepts it."""
    _sent: Sent | None = None


def new_request(arguments: Json, breaches: Iterable[Breach], sent: Sent) -> Request:
    request = Request(arguments)
    request.repairs, request._sent = tuple([one.repair for one in breaches]), sent
    return request


def sent_with(request: Request) -> Sent | None:
    return request._sent
