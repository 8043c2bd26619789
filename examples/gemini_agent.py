"""An agent on Google's SDK.

python examples/gemini_agent.py "Where is order 17?"

If it is killed, run it again with no question, and it carries on from where it was.
"""

import sys

from google import genai

import turnkeep

MODEL = "gemini-3.6-flash"


def find_order(number: int) -> dict:
    """Say where an order is."""
    return {"number": number, "status": "on the van"}


def main(client, question=None):
    session = turnkeep.open().session("orders", system_prompt="Be brief.")
    if question:
        session.add_user_message(question)
    outcome = turnkeep.run(
        session, client.models.generate_content, [find_order], format="gemini", model=MODEL
    )
    print(outcome.text)


if __name__ == "__main__":
    main(genai.Client(), " ".join(sys.argv[1:]))
