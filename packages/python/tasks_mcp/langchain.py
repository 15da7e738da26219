"""The adapter for LangChain's agents, which are LangGraph graphs.

agent = create_agent(model, middleware=[Tasks(runtime)], checkpointer=InMemorySaver())
chat = Chat(agent, runtime.conversation("thread-1"))
await chat.send("Build it.")
async for state in chat.wakes():
    print(state["messages"][-1].text)
"""

from __future__ import annotations

from collections.abc import Awaitable, Callable, Iterator
from dataclasses import replace
from typing import Any

from langchain.agents.middleware import AgentMiddleware, ModelRequest, ModelResponse
from langchain.tools import ToolRuntime
from langchain_core.messages import AIMessage, AnyMessage, HumanMessage, SystemMessage, ToolMessage
from langchain_core.runnables import RunnableConfig
from langchain_core.runnables.config import merge_configs
from langchain_core.tools import StructuredTool
from langgraph.config import get_config
from langgraph.graph import START
from langgraph.graph.state import CompiledStateGraph
from langgraph.types import Command, interrupt

from ._chat import BaseChat
from ._conversation import Conversation
from ._data import ApprovalRequest, Tool
from ._runtime import Runtime

__all__ = ["Chat", "Tasks"]


class Tasks(AgentMiddleware[Any, Any, Any]):
    """The tools, their instructions, and notices between steps. A run's `thread_id` owns its tasks.

    With `ask`, a start or an input interrupts the run with the request. Resume it with `True` to
    allow that.
    """

    def __init__(self, runtime: Runtime, *, ask: bool = False) -> None:
        self._runtime, self._ask = runtime, ask
        self.tools = [self._tool(each) for each in runtime.tools]

    async def awrap_model_call(
        self,
        request: ModelRequest[Any],
        handler: Callable[[ModelRequest[Any]], Awaitable[ModelResponse[Any]]],
    ) -> ModelResponse[Any]:
        tasks, system = self._conversation(), request.system_message or SystemMessage("")
        if isinstance(system.content, str):
            system = SystemMessage(f"{system.content}\n\n{tasks.instructions}".lstrip())
        else:
            system = SystemMessage([*system.content, {"type": "text", "text": tasks.instructions}])
        async with tasks.notices() as batch:
            told = [HumanMessage(batch.text)] if batch.text else []
            messages = [*_with_every_result(request.messages), *told]
            response = await handler(request.override(messages=messages, system_message=system))
        # The notices reach the state in one update with the answer to them.
        return replace(response, result=[*told, *response.result])

    def _conversation(self) -> Conversation:
        config = get_config().get("configurable", {})
        thread = config.get("thread_id")
        if thread is None:
            raise ValueError('tasks need an owner: pass config={"configurable": {"thread_id": …}}')
        # An agent that a tool invokes inherits the thread, and must not take its caller's notices.
        callers = [
            node for node in config.get("checkpoint_ns", "").split("|")[:-1] if node.startswith("tools:")
        ]
        return self._runtime.conversation("/".join([str(thread), *callers[-1:]]))

    def _tool(self, tool: Tool) -> StructuredTool:
        async def call(runtime: ToolRuntime[Any, Any], **arguments: object) -> ToolMessage:
            result = await self._conversation().call(
                tool.name,
                arguments,
                call_id=runtime.tool_call_id,
                approve=_interrupt if self._ask else None,
            )
            return ToolMessage(
                result.text,
                name=tool.name,
                tool_call_id=runtime.tool_call_id,
                status="error" if result.is_error else "success",
            )

        return StructuredTool(
            name=tool.name, description=tool.description, args_schema=tool.schema, coroutine=call
        )


def _with_every_result(messages: list[AnyMessage]) -> Iterator[AnyMessage]:
    """A step that is cut off leaves calls with no result in the thread, which providers refuse."""
    answered = {each.tool_call_id for each in messages if isinstance(each, ToolMessage)}
    for message in messages:
        yield message
        for call in message.tool_calls if isinstance(message, AIMessage) else []:
            if call["id"] not in answered:
                yield ToolMessage(
                    "The call was cut off. It may have run.", tool_call_id=call["id"], status="error"
                )


async def _interrupt(request: ApprovalRequest) -> bool:
    return interrupt(request.data) is True


class Chat(BaseChat[dict[str, Any]]):
    """One thread of a graph that has the middleware `Tasks`, a checkpointer and `messages`.

    Args:
        config: The config of each run. Its `thread_id` is the conversation's name.
        run_options: Further arguments for each `ainvoke`, such as `context`.
    """

    def __init__(
        self,
        graph: CompiledStateGraph[Any, Any, Any, Any],
        tasks: Conversation,
        config: RunnableConfig | None = None,
        **run_options: Any,
    ) -> None:
        super().__init__(tasks)
        if not graph.checkpointer:
            raise ValueError("the graph needs a checkpointer, such as InMemorySaver()")
        self._graph, self._run_options = graph, run_options
        self.config = merge_configs(config, {"configurable": {"thread_id": tasks.name}})

    async def resume(self, answer: object) -> dict[str, Any]:
        """Goes on with a turn whose state had `__interrupt__`. For several, map their ids to answers."""
        return await self._resume(lambda: self._invoke(Command(resume=answer)))

    async def _record(self, text: str) -> None:
        await self._graph.aupdate_state(self.config, {"messages": [HumanMessage(text)]}, START)

    async def _run(self, text: str | None) -> dict[str, Any]:
        return await self._invoke(None if text is None else {"messages": [HumanMessage(text)]})

    async def _invoke(self, start: object) -> dict[str, Any]:
        state: dict[str, Any] = await self._graph.ainvoke(start, self.config, **self._run_options)
        return state

    async def _is_paused(self) -> bool:
        return bool((await self._graph.aget_state(self.config)).interrupts)
