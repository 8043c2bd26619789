"""An agent on OpenAI's Responses API. Kill it, run it again, and it carries on.

python examples/openai_responses_agent.py "Where is order 17?"
"""

import sys

import openai

import turnkeep

MODEL = "gpt-5.5"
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
    tools = {"find_order": find_order}
    print(turnkeep.run(session, client.responses.create, tools, format="openai-responses", model=MODEL).text)


if __name__ == "__main__":
    main(openai.OpenAI(), " ".join(sys.argv[1:]))
