"""The adapter for pydantic-ai.

agent = Agent(model, capabilities=[Tasks(runtime)])
chat = Chat(agent, runtime.conversation("thread-1"))
await chat.send("Build it.")
async for result in chat.wakes():
    print(result.output)
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from pydantic_ai import (
    Agent,
    AgentRunResult,
    ApprovalRequired,
    DeferredToolRequests,
    DeferredToolResults,
    FunctionToolset,
    ModelMessage,
    ModelRequest,
    ModelResponse,
    RunContext,
    Tool,
    capture_run_messages,
)
from pydantic_ai.capabilities import AbstractCapability, WrapModelRequestHandler
from pydantic_ai.exceptions import ToolFailed, UserError
from pydantic_ai.models import ModelRequestContext

from . import _data
from ._chat import BaseChat
from ._conversation import Conversation
from ._runtime import Runtime

__all__ = ["Chat", "Tasks"]


@dataclass
class Tasks(AbstractCapability[Any]):
    """The tools, their instructions, and notices between steps. A run's `conversation_id` owns its tasks."""

    runtime: Runtime
    ask: bool = False
    """Whether a start or an input is deferred for approval, with the request as its metadata."""

    def get_instructions(self) -> str:
        return self.runtime.instructions

    def get_toolset(self) -> FunctionToolset[Any]:
        return FunctionToolset([self._tool(each) for each in self.runtime.tools])

    async def wrap_model_request(
        self,
        ctx: RunContext[Any],
        *,
        request_context: ModelRequestContext,
        handler: WrapModelRequestHandler,
    ) -> ModelResponse:
        async with self._conversation(ctx).notices() as batch:
            if batch.text:
                ctx.enqueue(batch.text)
            return await handler(request_context)

    def _conversation(self, ctx: RunContext[Any]) -> Conversation:
        return self.runtime.conversation(ctx.conversation_id or "")

    def _tool(self, tool: _data.Tool) -> Tool[Any]:
        async def call(ctx: RunContext[Any], /, **arguments: object) -> str:
            async def defer(request: _data.ApprovalRequest) -> bool:
                raise ApprovalRequired(metadata=request.data)

            result = await self._conversation(ctx).call(
                tool.name,
                arguments,
                call_id=ctx.tool_call_id,
                approve=defer if self.ask and not ctx.tool_call_approved else None,
            )
            if result.is_error:
                # Unlike `ModelRetry`, this does not end the run at the second error in a row.
                raise ToolFailed(result.text)
            return result.text

        return Tool.from_schema(call, tool.name, tool.description, tool.schema, takes_ctx=True)


class Chat(BaseChat[AgentRunResult[Any]]):
    """One conversation with an agent that has the capability `Tasks`.

    Args:
        messages: The history so far.
        run_options: Further arguments for each `Agent.run`, such as `deps`.
    """

    def __init__(
        self,
        agent: Agent[Any, Any],
        tasks: Conversation,
        messages: Sequence[ModelMessage] = (),
        **run_options: Any,
    ) -> None:
        super().__init__(tasks)
        self.messages = list(messages)
        """The history, with that of a turn that raised. Store it to go on in another process."""
        self._agent, self._run_options = agent, run_options
        self._paused = _awaits_approval(self.messages)

    async def resume(self, results: DeferredToolResults) -> AgentRunResult[Any]:
        """Goes on with a turn whose output was `DeferredToolRequests`."""
        return await self._resume(lambda: self._run(None, results))

    async def _record(self, text: str) -> None:
        self.messages.append(ModelRequest.user_text_prompt(text))

    async def _run(self, text: str | None, results: DeferredToolResults | None = None) -> AgentRunResult[Any]:
        with capture_run_messages() as so_far:
            try:
                result: AgentRunResult[Any] = await self._agent.run(
                    text,
                    message_history=self.messages,
                    conversation_id=self.tasks.name,
                    deferred_tool_results=results,
                    **self._run_options,
                )
            except BaseException as error:
                # Answers that pydantic-ai rejects, such as too few, leave the turn as it was.
                if so_far and not (results and isinstance(error, UserError) and not so_far[-1].parts):
                    self.messages, self._paused = list(so_far), False
                raise
        self.messages = result.all_messages()
        self._paused = isinstance(result.output, DeferredToolRequests)
        return result

    async def _is_paused(self) -> bool:
        return self._paused


def _awaits_approval(messages: Sequence[ModelMessage]) -> bool:
    """Whether the model's last answer has a call with no result, and was not merely cut off."""
    answered: set[str | None] = set()
    for message in reversed(messages):
        if message.state != "complete":
            return False
        if isinstance(message, ModelResponse):
            return any(call.tool_call_id not in answered for call in message.tool_calls)
        answered.update(getattr(part, "tool_call_id", None) for part in message.parts)
    return False
