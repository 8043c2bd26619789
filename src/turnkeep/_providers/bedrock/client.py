"""Bedrock through boto3."""

import os
import re

from turnkeep._errors import TurnkeepError
from turnkeep._wire.client import Client, Sdk, host_of, import_sdk

_MODELS = r"arn:aws|([a-z-]+\.)?(anthropic|amazon|meta|mistral|cohere|ai21|deepseek|qwen|openai|writer)\."


def _connect(base_url: str | None) -> Client:
    session = import_sdk("boto3", "bedrock").Session(region_name=os.environ.get("AWS_REGION"))
    if not session.region_name:
        raise TurnkeepError("there is no AWS region; set AWS_REGION")
    if not os.environ.get("AWS_BEARER_TOKEN_BEDROCK") and session.get_credentials() is None:
        raise TurnkeepError("there are no AWS credentials; set AWS_PROFILE or AWS_BEARER_TOKEN_BEDROCK")
    client = session.client("bedrock-runtime", endpoint_url=base_url)
    return Client(host_of(client.meta.endpoint_url), client.converse_stream, {"cache": True})


SDK = Sdk(lambda model, base_url: re.match(_MODELS, model) is not None, _connect)
