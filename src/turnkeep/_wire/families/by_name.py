"""The quirks of each family of models, with the names that it goes by."""

import re

from turnkeep._wire.quirks import Quirks, Settings

_MISTRALS = r"(mis|minis|magis|devs|codes|maths|pix|vox)tral"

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
_CACHING: Settings = _OPEN | {"caches_unmarked": True}
OPENAI: Settings = _LENIENT | {"issuer": "openai", "developer_role": True, "caches_unmarked": True}
_BEDROCK_FULL: Settings = {"result_media": True, "result_status": True, "cache_points": True}
CLAUDE: Settings = _OPEN | _BEDROCK_FULL | {"issuer": "anthropic", "media": {"image", "document"}}
_GEMINI_2: Settings = _CACHING | {"issuer": "google", "prefill": True, "short_cache": True}
GEMINI_3: Settings = _GEMINI_2 | dict.fromkeys(
    ("call_signatures", "call_ids", "server_parts", "result_media"), True
)
_MISTRAL: Settings = {
    "issuer": "mistral",
    "reasoning": "none",
    "call_signatures": False,
    "media": {"image", "document"},
}
_DEEPSEEK: Settings = _CACHING | {"issuer": "deepseek", "text_after_calls": False, "media": ()}
_SEES: Settings = _CACHING | {"media": {"image", "video"}}
_TAKES_TURNS: Settings = {"repeated_roles": False, "user_after_result": False}

# A model of no known family gets the strictest choices, except those that add turns or drop data.
UNKNOWN: Settings = {
    "text_beside_calls": True,
    "user_after_result": True,
    "unknown_keys": True,
    # A signature on a call is one provider's extension, which other servers may refuse.
    "call_signatures": False,
}

# Each pattern must begin where a part of the name does. A minor version is one digit, so a date is never one.
FAMILIES: dict[str, tuple[str, Settings]] = {
    "claude-4.5": (
        r"claude-(instant|v?[23])|claude-([a-z]+-)?4(?![-.][6-9](?!\d))(?!\d)",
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
    "claude": (r"claude(?![a-z])", CLAUDE | {"binds_reasoning": True}),
    "gemini-2": (r"gemini-?[12](?!\d)", _GEMINI_2),
    "gemini-3": (r"gemini-?3([-.][01])?(?![-.]\d(?!\d)|[.\d])", GEMINI_3),
    "gemini": (r"gemini(?![a-z])", GEMINI_3 | {"prefill": False}),
    "deepseek-chat": (r"deepseek[-.](chat|v3)", _DEEPSEEK),
    "deepseek": (r"deepseek", _DEEPSEEK | {"reasoning": "required"}),
    "qwen": (r"(code)?qwen|qwq(?![a-z])", _OPEN | {"issuer": "qwen"}),
    "mistral-v3": (rf"mixtral|mistral-(7b|nemo)|{_MISTRALS}.*-(23\d\d|240\d)", _MISTRAL),
    "mistral": (rf"{_MISTRALS}(?![a-z])", _MISTRAL | {"text_beside_calls": True}),
    "gpt-oss": (r"gpt-oss", _OPEN | {"issuer": "gpt-oss"}),
    "gpt-4": (r"gpt-?[34]|chatgpt", OPENAI),
    "openai": (r"gpt-(?![jn]|oss)|gpt\d|(?<!\d)o[1-9](?![a-z\d])|codex(?![a-z])|computer-use", OPENAI),
    "nova": (r"nova-", _OPEN | _BEDROCK_FULL | {"issuer": "amazon", "short_cache": True}),
    "llama": (r"(code|tiny)?llama(?![a-z]|\.cpp)", _OPEN | {"issuer": "meta"}),
    "palmyra": (r"palmyra", _OPEN | {"issuer": "writer"}),
    "kimi": (r"kimi(?![a-z])|moonshot-v\d", _SEES | {"issuer": "moonshot", "reasoning": "required"}),
    "glm": (r"(chat)?glm(?![a-z])", _SEES | {"issuer": "zai"}),
    "minimax": (r"minimax(?![a-z])", _SEES | {"issuer": "minimax", "short_cache": True}),
    "grok": (r"grok(?![a-z])", _LENIENT | {"issuer": "xai", "caches_unmarked": True}),
    "sonar": (r"sonar(?![a-z])", _OPEN | _TAKES_TURNS | {"issuer": "perplexity"}),
}

# What sets some models apart from the rest of their family.
_TRAITS: dict[str, Settings] = {
    r"claude-(instant|v?2|3-(haiku|sonnet|opus)|3-5-sonnet-202406)": {"cache_points": False},
    r"claude-(3|[a-z]+-4(-[01])?(?![-.]\d(?!\d))(?!\d))": {"short_cache": True},
    r"deepseek.*(vision|vl|ocr)|deepseek-(v4[-.]1-)?flash": {"media": {"image"}},
    # Only Mistral's own API has such names, and it does not run the template that its open models come with.
    rf"{_MISTRALS}.*-latest": {"repeated_roles": True},
    r"voxtral": {"media": {"audio"}},
    # Only from 3.5 on does the template refuse a later system message.
    r"qwen-?(2|3(?![-.]?[5-9](?![\db])))|qwq": {"later_system": True},
    r"qwen[\d.]*-(coder-)?(max|plus|flash)": {"cache_points": True, "short_cache": True},
    r"kimi-k2(?![-.]\d(?!\d)|p\d|-thinking)|moonshot-v\d": {"reasoning": "own"},
}

_TEXT_ONLY = (
    r"gpt-oss|gpt-?3|gpt-4(-32k|-0\d{3}|-1106-preview|$)|o[13]-mini|o1-preview|claude-(instant|v?2)",
    r"llama-?v?(2|3(?![-.p]?2-(11|90)b))|qwq|qwen-?(2|3(?![-.]?[5-9](?![\db])))|nova-micro",
    r"kimi-k2(?![-.]\d(?!\d)|p\d)|moonshot-v\d|glm-?(4|5(?![-.]3-flash|[-.][4-9]))|minimax-m[12]",
    r"codestral|mixtral|mistral-(7b|nemo|saba)|grok-3",
)
# Words in a model's name that mark it as the variant that takes images or audio.
_MULTIMODAL = r"vision|vl(?![a-z])|omni|audio|llava|\dv(?![a-z\d])"


def _start_of(pattern: str, name: str) -> int | None:
    found = re.search(rf"(?<![a-z])(?:{pattern})", name)
    return found.start() if found else None


def _plain(model: str) -> str:
    return re.sub(r"[_ ]", "-", model.lower())


def family_of(model: str) -> str:
    """The family that is named first in the last segment that names any, as a path ends with the model."""
    for segment in reversed(_plain(model).split("/")):
        starts = {name: _start_of(pattern, segment) for name, (pattern, _) in FAMILIES.items()}
        if found := {name: start for name, start in starts.items() if start is not None}:
            # Bedrock puts the maker in front, so the name is tried without that first.
            maker = re.match(r"(?:[a-z-]+\.)+(?=[a-z])", segment)
            return (maker and family_of(segment[maker.end() :])) or min(found, key=found.__getitem__)
    return ""


def traits_of(model: str) -> Settings:
    name = _plain(model).rpartition("/")[2]
    found = [settings for pattern, settings in _TRAITS.items() if _start_of(pattern, name) is not None]
    return {key: value for settings in found for key, value in settings.items()}


def is_text_only(model: str) -> bool:
    name = _plain(model).rpartition("/")[2]
    return _start_of("|".join(_TEXT_ONLY), name) is not None and not re.search(_MULTIMODAL, name)


MAKERS = frozenset(settings["issuer"] for _, settings in FAMILIES.values())


def maker_of(profile: Quirks) -> str:
    """Whose model it is, whoever issues its opaque data. It is "" if no model was named."""
    return str(FAMILIES[profile.family][1]["issuer"]) if profile.family in FAMILIES else profile.issuer or ""
