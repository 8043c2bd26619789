"""The quirks of each family of models, with the names that it goes by, and those of each host."""

import re

from turnkeep._wire.quirks import Settings

_LENIENT: Settings = {
    "prefill": True,
    "assistant_first": True,
    "repeated_roles": True,
    "user_after_result": True,
    "later_system": True,
    "text_after_calls": True,
    "text_beside_calls": True,
    "free_ids": True,
    "unknown_keys": True,
    "binds_reasoning": False,
    "call_signatures": False,
}
_OPEN: Settings = _LENIENT | {"prefill": False, "assistant_first": False, "later_system": False}
OPENAI: Settings = _LENIENT | {"issuer": "openai", "developer_role": True}
_BEDROCK_FULL: Settings = {"result_media": True, "result_status": True, "cache_points": True}
CLAUDE: Settings = _OPEN | _BEDROCK_FULL | {"issuer": "anthropic", "media": {"image", "document"}}
_GEMINI_2: Settings = _OPEN | {"issuer": "google", "prefill": True}
GEMINI_3: Settings = _GEMINI_2 | dict.fromkeys(
    ("call_signatures", "call_ids", "server_parts", "result_media"), True
)
_MISTRAL: Settings = {"issuer": "mistral", "reasoning": "none", "call_signatures": False, "media": {"image"}}
_DEEPSEEK: Settings = _OPEN | {"issuer": "deepseek", "text_after_calls": False, "media": ()}

# The first pattern found in a model's name wins. A minor version is one digit, so a date is never one.
FAMILIES: dict[str, tuple[str, Settings]] = {
    "claude-4.5": (
        r"claude-(instant|v?[23])|claude-[a-z]+-4(?![-.][6-9](?!\d))(?!\d)",
        CLAUDE | {"prefill": True},
    ),
    "claude-4.6": (r"claude-([a-z]+-4[-.][67]|sonnet-5(?![-.]\d(?!\d)))(?!\d)", CLAUDE),
    "claude-4.8": (
        r"claude-(opus-4[-.]8|(opus|fable|mythos)-5(?![-.]\d(?!\d)))(?!\d)",
        CLAUDE | {"later_system": True},
    ),
    "claude-5.5": (
        r"claude-(opus|fable|mythos)-5[-.]\d(?!\d)",
        CLAUDE | {"later_system": True, "binds_reasoning": True},
    ),
    "claude": (r"claude", CLAUDE | {"binds_reasoning": True}),
    "gemini-2": (r"gemini-[12](?!\d)", _GEMINI_2),
    "gemini-3": (r"gemini-3(\.[01])?(?![.\d])", GEMINI_3),
    "gemini": (r"gemini", GEMINI_3 | {"prefill": False}),
    "deepseek-chat": (r"deepseek-(chat|v3)", _DEEPSEEK),
    "deepseek": (r"deepseek", _DEEPSEEK | {"reasoning": "required"}),
    "qwen": (r"qwen|qwq", _OPEN | {"issuer": "qwen"}),
    "mistral-v3": (r"mixtral|mistral-(7b|nemo)|(stral|pixtral).*-(23\d\d|240\d)", _MISTRAL),
    "mistral": (r"stral|pixtral", _MISTRAL | {"text_beside_calls": True}),
    "gpt-oss": (r"gpt-oss", _OPEN | {"issuer": "gpt-oss"}),
    "gpt-4": (r"gpt-[34]|chatgpt", OPENAI),
    "openai": (r"(^|[/.:])(gpt-|o\d|codex|computer-use)", OPENAI),
    "nova": (r"nova-", _OPEN | _BEDROCK_FULL | {"issuer": "amazon"}),
    "llama": (r"llama", _OPEN | {"issuer": "meta", "user_after_result": False}),
}

# A host's settings go on top of its model's.
_LOCAL: Settings = {"prefill": False, "later_system": False, "developer_role": False}
HOSTS: dict[str, Settings] = {
    "vertex": {"issuer": "vertex", "call_ids": False, "server_parts": False},
    "llama.cpp": _LOCAL | {"issuer": "llama.cpp", "call_signatures": False},
    "ollama": _LOCAL | {"issuer": "ollama", "call_signatures": False, "media": {"image"}},
    "vllm": _LOCAL | {"issuer": "vllm", "call_signatures": False},
}


def family_of(model: str) -> str | None:
    return next((name for name, (pattern, _) in FAMILIES.items() if re.search(pattern, model.lower())), None)
