"""An agent on Anthropic's SDK, with streaming and prompt caching.

python examples/anthropic_agent.py "Where is order 17?"

If it is killed, run it again with no question, and it carries on from where it was.
"""

import sys

import anthropic

import turnkeep

MODEL = "claude-sonnet-4-6"


def find_order(number: int) -> dict:
    """Say where an order is."""
    return {"number": number, "status": "on the van"}


def main(client, question=None):
    session = turnkeep.open().session("orders", system_prompt="Be brief.")
    if question:
        session.add_user_message(question)
    options = {"format": "anthropic", "model": MODEL, "max_tokens": 1024, "cache": True}
    for event in turnkeep.stream(session, client.messages.stream, [find_order], **options):
        if event.type == "text_delta":
            print(event.text, end="", flush=True)
        elif event.type == "run_finished":
            print(f"\n[{event.outcome.reason}]")


if __name__ == "__main__":
    main(anthropic.Anthropic(), " ".join(sys.argv[1:]))
