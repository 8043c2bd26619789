"""The parts of the AI SDK integration."""
