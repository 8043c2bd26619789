"""An agent on Anthropic's SDK, with streaming and prompt caching. Kill it, run it again, and it carries on.

python examples/anthropic_agent.py "Where is order 17?"
"""

import sys

import anthropic

import turnkeep

MODEL = "claude-sonnet-4-6"
TOOLS = [
    {
        "name": "find_order",
        "description": "Say where an order is.",
        "input_schema": {"type": "object", "properties": {"number": {"type": "integer"}}},
    }
]


def find_order(number):
    return {"number": number, "status": "on the van"}


def main(client, question=None):
    session = turnkeep.open().session("orders", system_prompt="Be brief.", tools=TOOLS)
    if question:
        session.add_user_message(question)
    outcome = turnkeep.run(
        session,
        client.messages.stream,
        {"find_order": find_order},
        format="anthropic",
        model=MODEL,
        max_tokens=1024,
        cache=True,
        on_event=lambda event: event.type == "text" and print(event.text, end="", flush=True),
    )
    print(f"\n[{outcome.reason}]")


if __name__ == "__main__":
    main(anthropic.Anthropic(), " ".join(sys.argv[1:]))
