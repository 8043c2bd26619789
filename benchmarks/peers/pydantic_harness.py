"""pydantic-ai-harness's SqliteConversationStore, on a kept connection, with the conversation loaded once."""

from collections.abc import Iterable
from typing import Any

from pydantic_ai import Conversation
from pydantic_ai.messages import (
    ModelRequest,
    ModelResponse,
    TextPart,
    ToolCallPart,
    ToolReturnPart,
    UserPromptPart,
)
from pydantic_ai.models import ModelRequestParameters
from pydantic_ai.models.openai import OpenAIResponsesModel
from pydantic_ai.providers.openai import OpenAIProvider
from pydantic_ai_harness.conversation_store import SqliteConversationStore

from benchmarks.peers.base import Peer, connect, pragmas
from benchmarks.peers.event_loop import run
from benchmarks.workload import MODEL, TOOL, Turn

# It only maps messages, and sends nothing.
_MODEL = OpenAIResponsesModel(MODEL, provider=OpenAIProvider(base_url="http://127.0.0.1", api_key="unused"))


class PydanticHarness(Peer):
    store: Any = None

    def load(self, turns: Iterable[Turn]) -> None:
        self.open()
        self.conversation.messages += [message for turn in turns for message in self.prepare(turn)]
        run(self._save())
        self.close()

    def open(self) -> None:
        self.connection = connect(self.place, isolation_level=None)
        self.store = SqliteConversationStore(connection=self.connection)
        self.conversation = run(self.store.load("bench")) or Conversation(conversation_id="bench")

    def close(self) -> None:
        if self.store is not None:
            self.connection.close()
            del self.store, self.conversation

    async def _save(self, *messages: Any) -> None:
        self.conversation.messages += messages
        await self.store.save(self.conversation)

    async def _items(self) -> Any:
        # What each request does. No public method stops short of sending.
        return (await _MODEL._map_messages(self.conversation.messages, {}, ModelRequestParameters()))[1]

    def history(self) -> Any:
        return run(self._items())

    def prepare(self, turn: Turn) -> list[Any]:
        messages: list[Any] = [ModelRequest([UserPromptPart(turn.question)])]
        for one in turn.rounds:
            call = ToolCallPart(TOOL, one.arguments, one.call_id)
            messages.append(ModelResponse([TextPart(one.text), call], model_name=MODEL))
            messages.append(ModelRequest([ToolReturnPart(TOOL, one.result, one.call_id)]))
        return messages

    def play(self, turn: Any, with_history: bool) -> None:
        async def play() -> None:
            await self._save(turn[0])
            for reply, result in zip(turn[1::2], turn[2::2], strict=True):
                if with_history:
                    await self._items()
                await self._save(reply)
                await self._save(result)

        run(play())

    def durability(self) -> str:
        return pragmas(self.connection)
