"""What is true of Gemini's models, in their own format and through Chat alike."""

import base64

# G4, G14: Google's documented stand-in for a signature, in base64 as the SDK expects it.
SKIP_SIGNATURE = base64.b64encode(b"skip_thought_signature_validator").decode()
