"""An agent on OpenAI's Chat Completions, with a loop of its own.

python examples/openai_chat_agent.py "Where is order 17?"

If it is killed, run it again with no question, and it carries on from where it was.
"""

import sys

import openai

import turnkeep

MODEL = "gpt-4.1"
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
    while True:
        for call in session.pending_tool_calls:
            # After a crash, "running" means that the call may have had its effect.
            if call.status == "pending":
                session.start_tool(call.id)
                session.add_tool_result(call.id, call.name, find_order(**call.input))
        if not session.conversation.needs_reply or session.conversation.runaway:
            break
        session.add_response(client.chat.completions.create(**session.request("openai-chat", model=MODEL)))
    print(session.last_assistant_text)


if __name__ == "__main__":
    main(openai.OpenAI(), " ".join(sys.argv[1:]))
