"""What is true of Gemini's models, in Google's two formats and through Chat alike."""

import base64
from typing import Any

from turnkeep._wire import fixes, schemas
from turnkeep._wire.client import import_sdk, stand_in_key

# Google's documented stand-in for a signature. Interactions takes it as it is (I1), and the other formats
# take it in base64 (G4, G14).
PLACEHOLDER = "skip_thought_signature_validator"
SKIP_SIGNATURE = base64.b64encode(PLACEHOLDER.encode()).decode()

# For Google's own dialect of schemas, in which each item needs a type. Gateways translate into it.
OWN_DIALECT: tuple[schemas.Step, ...] = (
    *schemas.BASIC,
    (fixes.SCHEMA_ITEMS, schemas.items_adder({"type": "string"})),
    (fixes.SCHEMA_REQUIRED, schemas.drop_unknown_required),
)
JSON_SCHEMA: tuple[schemas.Step, ...] = (
    *schemas.BASIC,
    (fixes.SCHEMA_ITEMS, schemas.items_adder({})),
    (fixes.SCHEMA_REQUIRED, schemas.drop_unknown_required),
)


def sdk_client(base_url: str | None) -> Any:
    sdk = import_sdk("google.genai", "gemini")
    key = stand_in_key(base_url, "GEMINI_API_KEY", "GOOGLE_API_KEY", "GOOGLE_GENAI_USE_VERTEXAI")
    return sdk.Client(api_key=key, http_options={"base_url": base_url} if base_url else None)
