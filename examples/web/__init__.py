"""A support chat on FastAPI and the AI SDK's useChat. README.md says how to run it."""
