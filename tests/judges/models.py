"""Which model names have which quirks. A name that is not recognised has none."""

import re

NEWEST = (99, 0)


def _name(model):
    return (model or "").lower()


def _version(pattern, model):
    found = re.search(pattern, _name(model))
    return (int(found[1]), int(found[2] or 0)) if found else None


def claude(model):
    """The generation of a Claude model: (4, 6) for `claude-opus-4-6`, (3, 5) for `claude-3-5-haiku`."""
    if "claude" not in _name(model):
        return None
    return _version(r"claude-(?:[a-z]+-)?v?(\d)(?:[-.](\d)(?!\d))?", model) or NEWEST


def refuses_prefill(model):
    return (claude(model) or (0, 0)) >= (4, 6)


def refuses_system_messages(model):
    version = claude(model)
    return version is not None and (version < (4, 8) or (version == (5, 0) and "sonnet" in _name(model)))


def gemini(model):
    """The generation of a Gemini model. Aliases such as `gemini-flash-latest` count as the newest."""
    if "gemini" not in _name(model):
        return None
    return _version(r"gemini-(\d)(?:\.(\d+))?", model) or NEWEST


def openai(model):
    """Whether OpenAI hosts the model."""
    return bool(re.search(r"(^|[/:])(gpt-\d|chatgpt|o\d|codex)", _name(model)))


def refuses_reasoning_items(model):
    return bool(re.search(r"(^|[/:])(gpt-[34]|chatgpt)", _name(model)))


def mistral(model):
    return bool(re.search(r"(mi[sx]|minis|magis|devs|codes|pix|vox)tral", _name(model)))


def _mistral_release(model):
    found = re.search(r"-(2\d[01]\d)(?!\d)", _name(model))
    return int(found[1]) if found else None


def mistral_template(model):
    """Whether an older or self-hosted server may be behind the name. Only `-latest` rules that out."""
    return mistral(model) and not _name(model).endswith("-latest")


def mistral_tokenizer(model):
    """The tokenizer version, which picks the validator. An undated open model gets a cautious 11."""
    if not mistral_template(model):
        return 13
    release = _mistral_release(model)
    if re.search(r"mixtral|mistral-7b|nemo", _name(model)) or (release and release <= 2409):
        return 3
    if release and release < 2506:
        return 7
    return 13 if release and release >= 2507 else 11


def deepseek(model):
    return "deepseek" in _name(model)


def deepseek_thinks(model):
    """Whether thinking mode is on unless the request turns it off."""
    return bool(re.search(r"deepseek-(reasoner|v[4-9])", _name(model)))


def qwen(model):
    """The generation of a Qwen model: (3, 5) for `qwen3.5`, (3, 0) for `qwen3-8b`."""
    if "qwen" not in _name(model):
        return None
    return _version(r"qwen-?(\d)(?![\db])(?:\.(\d))?", model) or (0, 0)


def bedrock_family(model):
    families = ("claude", "nova", "llama", "pixtral", "palmyra", "qwen")
    return next((family for family in families if family in _name(model)), None)


BEDROCK_ASSISTANT_FIRST = {"claude", "qwen"}
BEDROCK_RESULTS_ALONE = {"llama", "pixtral", "palmyra"}
BEDROCK_NO_STATUS = {"palmyra"}
BEDROCK_REFUSED_IN_RESULTS = {
    "claude": {"video"},
    "llama": {"video"},
    "pixtral": {"image", "video"},
    "qwen": {"image", "document", "video"},
}
