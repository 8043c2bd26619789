"""An agent on Amazon Bedrock.

python examples/bedrock_agent.py "Where is order 17?"

If it is killed, run it again with no question, and it carries on from where it was.
"""

import sys

import boto3

import turnkeep

MODEL = "us.anthropic.claude-sonnet-4-6"


def find_order(number: int) -> dict:
    """Say where an order is."""
    return {"number": number, "status": "on the van"}


def main(client, question=None):
    session = turnkeep.open().session("orders", system_prompt="Be brief.")
    if question:
        session.add_user_message(question)
    outcome = turnkeep.run(session, client.converse, [find_order], format="bedrock", model=MODEL)
    print(outcome.text)


if __name__ == "__main__":
    main(boto3.client("bedrock-runtime"), " ".join(sys.argv[1:]))
