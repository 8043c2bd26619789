"""An agent on OpenAI's Responses API.

python examples/openai_responses_agent.py "Where is order 17?"

If it is killed, run it again with no question, and it carries on from where it was.
"""

import sys

import openai

import turnkeep

MODEL = "gpt-5.5"


def find_order(number: int) -> dict:
    """Say where an order is."""
    return {"number": number, "status": "on the van"}


def main(client, question=None):
    session = turnkeep.open().session("orders", system_prompt="Be brief.")
    if question:
        session.add_user_message(question)
    outcome = turnkeep.run(
        session, client.responses.create, [find_order], format="openai-responses", model=MODEL
    )
    print(outcome.text)


if __name__ == "__main__":
    main(openai.OpenAI(), " ".join(sys.argv[1:]))
