"""How `turnkeep chat` reaches a provider through its official SDK, which is imported only then."""

import importlib
import os
from collections.abc import Callable
from typing import Any, NamedTuple

from turnkeep._errors import TurnkeepError
from turnkeep._wire.fields import Json

# The SDKs insist on a key, and local servers ignore it.
_NO_KEY = "none"


class Client(NamedTuple):
    # The server's address, for people to read.
    address: str
    # Takes a request's keyword arguments, and gives a stream.
    call: Callable[..., Any]
    # What `request` needs for a chat, unless the user says otherwise.
    params: Json


class Sdk(NamedTuple):
    """A provider's SDK. Both functions take the address of the user's own server, if one was given."""

    # Whether a model of this name, in lower case, is most likely reached in this format.
    serves: Callable[[str, str | None], bool]
    # Makes a client, and sends nothing yet.
    connect: Callable[[str | None], Client]


def import_sdk(module: str, extra: str) -> Any:
    try:
        return importlib.import_module(module)
    except ImportError:
        raise TurnkeepError(f"this model needs the {extra} extra: pip install 'turnkeep[{extra}]'") from None


def stand_in_key(base_url: str | None, *variables: str) -> str | None:
    """A dummy API key for the user's own server, or None if the SDK will find a real one."""
    if any(map(os.environ.get, variables)):
        return None
    if base_url:
        return _NO_KEY
    raise TurnkeepError(f"there is no API key; set {variables[0]}, or give --base-url for your own server")


def host_of(url: object) -> str:
    """A URL's host and port, without any user name or password."""
    from urllib.parse import urlsplit

    return urlsplit(str(url)).netloc.rpartition("@")[2]
