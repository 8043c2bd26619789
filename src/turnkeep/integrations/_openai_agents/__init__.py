"""Between the items of the OpenAI Agents SDK and the messages of a session."""
