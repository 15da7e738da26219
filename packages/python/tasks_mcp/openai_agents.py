"""The adapter for the OpenAI Agents SDK.

chat = Chat(Agent(name="Builder"), runtime.conversation("thread-1"))
await chat.send("Build it.")
async for result in chat.wakes():
    print(result.final_output)
"""

from __future__ import annotations

import inspect
from dataclasses import replace
from typing import Any

from agents import (
    Agent,
    FunctionTool,
    RunConfig,
    Runner,
    RunResult,
    RunState,
    Session,
    SQLiteSession,
    TResponseInputItem,
)
from agents.run_config import CallModelData, ModelInputData
from agents.tool_context import ToolContext

from ._chat import BaseChat
from ._conversation import Conversation
from ._data import Tool

__all__ = ["Chat", "run_config", "tools"]


def tools(tasks: Conversation, *, ask: bool = False) -> list[FunctionTool]:
    """One conversation's tools. With `ask`, a start or an input interrupts the run for approval."""

    def adapt(tool: Tool) -> FunctionTool:
        async def call(context: ToolContext[Any], arguments: str) -> str:
            result = await tasks.call(tool.name, arguments or None, call_id=context.tool_call_id)
            return result.text

        return FunctionTool(
            tool.name,
            tool.description,
            tool.schema,
            call,
            strict_json_schema=False,
            needs_approval=ask and tool.needs_approval,
        )

    return [adapt(each) for each in tasks.tools]


def run_config(tasks: Conversation, session: Session, base: RunConfig | None = None) -> RunConfig:
    """`base`, with the instructions and with notices between steps, which go in the session too.

    Make one for each run, and keep it to resume that run.
    """
    base = base or RunConfig()
    # An edit of the input lasts for one request, so each notice is put back in all the later ones.
    # Each has its place and what came just before, which a handoff may have filtered out.
    told: list[tuple[int, list[TResponseInputItem], TResponseInputItem]] = []

    async def with_notices(data: ModelInputData) -> ModelInputData:
        items = data.input
        for place, before, notice in told:
            if items[place - 1 : place] == before:
                items.insert(place, notice)
        async with tasks.notices() as batch:
            if batch.text:
                notice = _message(batch.text)
                await session.add_items([notice])
                told.append((len(items), items[-1:], notice))
                items.append(notice)
        return ModelInputData(items, "\n\n".join(filter(None, [data.instructions, tasks.instructions])))

    async def add_notices(data: CallModelData[Any]) -> ModelInputData:
        # An agent that runs as a tool inherits this filter, and must not take its caller's notices.
        if any(tool.name == "start_task" for tool in data.agent.tools):
            data = replace(data, model_data=await with_notices(data.model_data))
        if base.call_model_input_filter is None:
            return data.model_data
        filtered = base.call_model_input_filter(data)
        return await filtered if inspect.isawaitable(filtered) else filtered

    return replace(base, call_model_input_filter=add_notices)


class Chat(BaseChat[RunResult]):
    """One conversation with an agent, which gets the tools and their instructions.

    Args:
        session: Where the history is kept. The default keeps it in memory.
        ask: Whether a start or an input interrupts the run for approval.
        run_options: Further arguments for each `Runner.run`, such as `context` or `run_config`.
    """

    def __init__(
        self,
        agent: Agent[Any],
        tasks: Conversation,
        session: Session | None = None,
        *,
        ask: bool = False,
        **run_options: Any,
    ) -> None:
        super().__init__(tasks)
        self.session: Session = SQLiteSession(tasks.name) if session is None else session
        self._agent = agent.clone(tools=[*agent.tools, *tools(tasks, ask=ask)])
        self._base_config: RunConfig | None = run_options.pop("run_config", None)
        self._config = run_config(tasks, self.session, self._base_config)
        self._run_options = run_options
        self._paused: bool | None = None

    async def resume(self, state: RunState[Any]) -> RunResult:
        """Goes on with a turn that had `interruptions`, once they are approved or rejected in `state`."""

        async def run() -> RunResult:
            # The SDK would run the commands of an old state a second time.
            answered = _call_ids(await self.session.get_items(), "function_call_output")
            if any(each.call_id in answered for each in state.get_interruptions()):
                raise RuntimeError("this state has been resumed already")
            return await self._run_from(state)

        return await self._resume(run)

    async def _record(self, text: str) -> None:
        await self.session.add_items([_message(text)])

    async def _run(self, text: str | None) -> RunResult:
        self._config = run_config(self.tasks, self.session, self._base_config)
        return await self._run_from([] if text is None else text)

    async def _run_from(self, start: str | list[TResponseInputItem] | RunState[Any]) -> RunResult:
        self._paused = False
        result = await Runner.run(
            self._agent, start, session=self.session, run_config=self._config, **self._run_options
        )
        self._paused = bool(result.interruptions)
        return result

    async def _is_paused(self) -> bool:
        if self._paused is None:
            items = await self.session.get_items()
            self._paused = bool(_call_ids(items, "function_call") - _call_ids(items, "function_call_output"))
        return self._paused


def _call_ids(items: list[TResponseInputItem], item_type: str) -> set[object]:
    return {item.get("call_id") for item in items if item.get("type") == item_type}


def _message(text: str) -> TResponseInputItem:
    return {"role": "user", "content": text}
