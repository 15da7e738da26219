"""Background tasks for AI agents.

    async with tasks_mcp.Runtime(approve=tasks_mcp.allow_all) as runtime:
        tasks = runtime.conversation("thread-1")
        result = await tasks.call("start_task", {"command": "make"})
        async with tasks.wake() as batch:
            history.append(batch.text)

The modules `pydantic_ai`, `openai_agents` and `langchain` adapt it to those frameworks.
"""

from ._conversation import Conversation
from ._data import (
    ApprovalRequest,
    Approve,
    Batch,
    Notice,
    Result,
    Task,
    TasksError,
    Tool,
    allow_all,
)
from ._runtime import Runtime

__all__ = [
    "ApprovalRequest",
    "Approve",
    "Batch",
    "Conversation",
    "Notice",
    "Result",
    "Runtime",
    "Task",
    "TasksError",
    "Tool",
    "allow_all",
]
