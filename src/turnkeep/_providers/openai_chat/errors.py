"""The words in which a Chat server says why a reply stopped, or why a request was refused."""

from turnkeep._wire.ending import StopReasons
from turnkeep._wire.error_wordings import ErrorWordings

STOPS = StopReasons(
    # Together and TGI say `eos` and `eos_token`; Cohere says `complete` and `tool_call`.
    finished="stop|tool_calls?|function_call|eos(_token)?|complete",
    # Mistral says `model_length`, and Cohere `error_limit`, when the window is full.
    length="length|model_length|error_limit",
    # GLM says `sensitive`, and Cohere `error_toxic`.
    refused="content_filter|sensitive|error_toxic",
    # vLLM says `abort`, and `repetition` when it stops a model that loops.
    failed=r"(\w+_)?(error|abort(ed)?|timeout|cancel(l?ed)?)|insufficient_\w+|repetition",
)

_KIND = r"(image|audio|video|document|vision|multi-?modal)"

WORDINGS = ErrorWordings(
    overflow=(
        # OpenAI and Azure, and the many that copy them: OpenRouter, DeepSeek, vLLM
        r"context.?(length|window).?exceeded",
        r"maximum context length is \d",
        r"exceed(s|ed)? (the )?(available |model'?s )?(max(imum)? )?context (length|size|window|limit)",
        r"exceeded this model context window",  # Cloudflare
        r"reduce the length of the (input )?messages",  # Groq
        r"current length is \d+ while limit is",  # Cerebras
        r"maximum prompt length is \d",  # xAI
        r"exceeded model token limit|input token length too long",  # Kimi
        r"prompt tokens \+ max_tokens exceeds the model specification",  # Kimi
        r"prompt (too long|exceeds max(imum)? length|超长)|'code': '?1261\b",  # GLM, Ollama
        r"context window exceeds limit",  # MiniMax
        r"following a prompt of length \d+, which exceeds",  # Perplexity
        r"messages have \d+ tokens, which exceeds",  # Perplexity
        r"exceed max message tokens",  # Doubao
        r"input tokens \d+ cannot exceed the total tokens limit",  # watsonx
        r"range of input length should be",  # DashScope
        r"too large for model with \d|_prompt_too_long",  # Mistral
        r"(longer|greater) than the (model'?s )?(maximum )?(context|model) length",  # Together, LM Studio
        r"input length.{0,24} exceeds (the )?maximum",  # SGLang, DeepInfra
        r"number of tokens in the prompt cannot exceed",  # Cohere
        r"too many tokens(?![,\w]|\. please wait| per | in the last |: max.tokens)",  # Cohere
        r"inputs (tokens \+ max_new_tokens must be|must have less than \d+ tokens)",  # TGI
        r"prompt token count of \d+ exceeds",  # Copilot
        r"tokens_limit_reached",  # GitHub Models
        r"exceed_context_size|context size has been exceeded",  # llama.cpp
        r"when context the overflows",  # LM Studio
        r"input prompt \(\d+ tokens\) is too long",  # vLLM
        # vLLM, having taken the prompt from the window to find what is left for the reply.
        r"max_tokens must be at least 1, got -\d\d",
        r"but the configured context size is",  # DS4
        r"maximum input length (is|of) \d+ tokens|input too long: \d+ input tokens",
    ),
    figures=(
        r"context length (is|of) (?P<window>\d{1,12}).{0,200}?\b(?P<output>\d{1,12}) "
        r"(output tokens|(tokens )?(in|for) the (completion|output))",
        r"too large: (?P<output>\d{1,12})\. this model's maximum context length is (?P<window>\d{1,12})",
        r"<= (?P<window>\d{1,12})\. given: \d+ inputs tokens and (?P<output>\d{1,12})",
        r"requested (?P<output>\d{1,12}) to generate.{0,100}limit of (?P<window>\d{1,12})",
    ),
    too_large=(
        r"(payload|request (entity|body)).too.large",
        r"request body size exceeds",
        r"total message size \d+ exceeds limit",  # Kimi
        r"\]\.(content|output|text)': string too long",
    ),
    media=(
        r"uploaded an unsupported image",
        r"invalid image(?= (data|url|file)|\.|'|\n)",
        r"invalid '(messages|input)\[[\w.\[\]]{1,60}\.(image_url|input_audio|file_data)",
        r"failed to load image( or audio)?|cannot identify image file <",  # vLLM, llama.cpp, Ollama
        r"failed to decode image",
        r"image dimensions (\d+x\d+ )?are too small|does not contain a valid [\w, ]{1,40} image",  # xAI
        r"image must have at least \d+ pixels",  # Groq
        r"image length and width do not meet|image format is illegal",  # DashScope
        r"unsupported audio format",
        r"图片输入格式/解析错误",  # GLM
    ),
    too_many=(
        r"exceeded maximum number of images",
        r"total number of images exceeds",  # Mistral
        r"at most [1-9]\d* (image|audio|video)\(s\)",  # vLLM
    ),
    unreachable=(
        r"(error|timeout) while downloading",
        r"error getting file type: failed to download|failed to download or process media",
        # DashScope
        r"download (multimodal file|the media resource) timed out|failed to download multimodal",
        r"provided url does not appear to be valid",
    ),
    unsupported=(
        r"image_url is only supported by certain models",
        # Not "image generation", "audio output" or "image/bmp".
        rf"(does not|doesn't) support (the )?{_KIND}(s|_url)?(?= input| content|(?![\w/-]| [a-z]))",
        rf"{_KIND} (inputs?|content parts) (is|are) not supported",  # xAI, llama.cpp
        r"\b(images are|vision is) not supported(?! in )",
        r"unknown variant (image_url|input_audio|video_url|file), expected text",  # DeepSeek
        r"no endpoints found that support (input )?(image|audio|video)(?! output)",  # OpenRouter
        r"messages\[\d+\]\.content must be a string(?! or)",  # Groq
        r"is not a multimodal model|at most 0 (image|audio|video)\(s\)",  # vLLM
        r"unsupported content (part )?type[a-z :-]{0,30}'?(image_url|input_audio|video_url)",  # llama.cpp
        r"missing data required for image input",  # Ollama
        r"content\.type (is invalid, allowed values:|参数非法.取值范围) \['text'\]",  # GLM
        r"only supports text (input|modality)|only 'text' content type is supported",
    ),
    takes_only=(r"content blocks are expected to be either \w+ or \w+",),
    unrelated=(
        # Not within the name of a header or a model.
        r"(?<!-)(rate.?limit|quota)(?!-)|too many requests",
        r"tokens per (min|hour|day)|\btp[md]\b(?!-)",
        # The reply's limit, with nothing added to it.
        r"(?<!and )(?<!plus )(?<!\+ )\bmax_\w{0,12}tokens'?[ =(\d)]{1,14}(exceeds|is greater than)",
        # Groq quotes what the model wrote, so the request was taken.
        r"failed_generation",
    ),
    echo=(
        r"; messages = \[",  # llama.cpp
        r", 'input': ",  # vLLM and others that validate with pydantic
    ),
)
