"""An agent on Amazon Bedrock. Kill it, run it again, and it carries on.

python examples/bedrock_agent.py "Where is order 17?"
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
    print(turnkeep.run(session, client.converse, [find_order], format="bedrock", model=MODEL).text)


if __name__ == "__main__":
    main(boto3.client("bedrock-runtime"), " ".join(sys.argv[1:]))
