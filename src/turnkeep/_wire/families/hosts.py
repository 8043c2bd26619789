"""The quirks of each host, which go on top of those of the model that it serves."""

import re
from collections.abc import Collection
from typing import NamedTuple

from turnkeep._model.values import EMPTY
from turnkeep._wire.quirks import ALL_MEDIA, Settings

# The host of a model whose name has a prefix that says no more, as "anthropic/claude-sonnet-4.6" has.
GATEWAY = "gateway"
AZURE = "azure"


class Host(NamedTuple):
    settings: Settings = EMPTY
    # The kinds of file that it lets through, and those that it reads out to any model itself.
    passes: Collection[str] = ALL_MEDIA
    reads: Collection[str] = ()
    # The family of a model whose name tells nothing.
    family: str = ""


_LOCAL: Settings = {
    "prefill": False,
    "later_system": False,
    "developer_role": False,
    "call_signatures": False,
    "cache_points": False,
    "caches_unmarked": True,
}
_STRICT: Settings = {
    "unknown_keys": False,
    "reasoning": "own",
    "free_ids": True,
    "developer_role": False,
    "cache_points": False,
    "caches_unmarked": True,
}
_NO_DOCUMENTS = ALL_MEDIA - {"document"}

HOSTS: dict[str, Host] = {
    "vertex": Host({"issuer": "vertex", "call_ids": False, "server_parts": False}),
    "llama.cpp": Host(_LOCAL | {"issuer": "llama.cpp"}, _NO_DOCUMENTS),
    "ollama": Host(_LOCAL | {"issuer": "ollama"}, {"image"}),
    "vllm": Host(_LOCAL | {"issuer": "vllm"}, _NO_DOCUMENTS),
    "openrouter": Host({"unknown_keys": True, "call_signatures": False}, reads={"document"}),
    "groq": Host(_STRICT, {"image"}),
    "cerebras": Host(_STRICT, {"image"}),
    AZURE: Host({"issuer": AZURE}, family="openai"),
    "xai": Host(family="grok"),
    "perplexity": Host(family="sonar"),
}
_UNNAMED = {GATEWAY: Host(reads={"document"}), "": Host()}
_PREFIX = re.compile(r"(openrouter|groq|cerebras|azure|xai|perplexity)(_ai)?/")
_PATH = re.compile(r"arn:|models/|tunedmodels/|projects/|publishers/")


def host_named(name: str) -> Host:
    return HOSTS.get(name) or _UNNAMED[name]


def host_of(model: str) -> str:
    """The host that a model name's prefix stands for, as LiteLLM and gateways write one."""
    if named := _PREFIX.match(model.lower()):
        return named[1]
    return GATEWAY if "/" in model and not _PATH.match(model.lower()) else ""
