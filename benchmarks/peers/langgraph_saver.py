"""LangGraph's SqliteSaver with a DeltaChannel. A turn is one graph run, with its state in memory."""

import json
from collections import deque
from collections.abc import Iterable
from typing import Annotated, Any, TypedDict

from langchain_core.messages import AIMessage, HumanMessage, ToolMessage, convert_to_openai_messages
from langgraph.channels.delta import DeltaChannel
from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.graph import END, START, StateGraph
from langgraph.graph.message import _messages_delta_reducer

from benchmarks import workload
from benchmarks.peers.base import Peer, connect, pragmas
from benchmarks.workload import TOOL, Turn

_THREAD: Any = {"configurable": {"thread_id": "bench"}, "recursion_limit": 100}


class State(TypedDict):
    # The reducer that LangGraph documents for this channel, with the default snapshot frequency.
    messages: Annotated[list[Any], DeltaChannel(_messages_delta_reducer)]


class LangGraph(Peer):
    graph: Any = None

    def load(self, turns: Iterable[Turn]) -> None:
        self.open()
        messages = [message for turn in turns for message in self.prepare(turn)]
        self.graph.update_state(_THREAD, {"messages": messages}, as_node="tool")
        self.close()

    def open(self) -> None:
        self._coming: deque[Any] = deque()
        builder = StateGraph(State).add_node("model", self._model).add_node("tool", self._tool)
        builder.add_edge(START, "model").add_edge("model", "tool")
        builder.add_conditional_edges("tool", lambda _: "model" if self._coming else END)
        self.connection = connect(self.place)
        self.graph = builder.compile(checkpointer=SqliteSaver(self.connection))

    def _model(self, state: State) -> State:
        if self._with_history:
            convert_to_openai_messages(state["messages"])
        return {"messages": [self._coming.popleft()]}

    def _tool(self, state: State) -> State:
        return {"messages": [self._coming.popleft()]}

    def close(self) -> None:
        if self.graph is not None:
            self.connection.close()
            del self.graph

    def history(self) -> Any:
        return convert_to_openai_messages(self.graph.get_state(_THREAD).values.get("messages", []))

    def contents(self, history: Any) -> Iterable[str]:
        return workload.in_chat(history)

    def prepare(self, turn: Turn) -> list[Any]:
        messages: list[Any] = [HumanMessage(turn.question, id=f"user_{turn.rounds[0].number}")]
        for one in turn.rounds:
            call = {"id": one.call_id, "name": TOOL, "args": json.loads(one.arguments)}
            messages.append(AIMessage(one.text, tool_calls=[call], id=f"reply_{one.number}"))
            messages.append(ToolMessage(one.result, tool_call_id=one.call_id, id=f"result_{one.number}"))
        return messages

    def play(self, turn: Any, with_history: bool) -> None:
        self._coming, self._with_history = deque(turn[1:]), with_history
        self.graph.invoke({"messages": turn[:1]}, _THREAD, durability="sync")

    def durability(self) -> str:
        return f'{pragmas(self.connection)}, `durability="sync"`'
