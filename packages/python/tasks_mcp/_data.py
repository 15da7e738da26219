"""The values that the server sends."""

from __future__ import annotations

from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field, fields
from typing import Any, TypeVar

Json = dict[str, Any]
_Data = TypeVar("_Data", "Tool", "Task", "Notice", "ApprovalRequest")


class TasksError(Exception):
    """The server refused a request, or cannot be reached. The message names the cause."""

    def __init__(self, message: str, code: int | None = None) -> None:
        super().__init__(message)
        self.code = code
        """The JSON-RPC error code, if the server answered."""


@dataclass(frozen=True)
class Tool:
    """A tool to offer to a model."""

    name: str
    description: str
    schema: Json
    """The JSON Schema of its arguments."""
    strict_schema: Json
    """The same, for OpenAI's strict mode."""
    read_only: bool
    needs_approval: bool
    """Whether its calls are put to `approve`."""


@dataclass(frozen=True)
class Task:
    """A task at one moment."""

    id: str
    kind: str
    label: str
    status: str
    live: bool
    """Whether anything of it runs or will run."""
    exit_code: int | None
    detail: str | None
    question: str | None
    call_id: str | None
    """The id of the tool call that started it."""
    data: Json = field(repr=False)
    """All of it, as `tasks ls --json` prints it."""


@dataclass(frozen=True)
class Notice:
    """A report about one task. One that comes again has the same task and number."""

    number: int
    cause: str
    """`ended`, `matched`, `asked`, `tick`, `watched` or `listens_instead`."""
    task: Task
    data: Json = field(repr=False)


@dataclass(frozen=True)
class Batch:
    """Notices, as one message for the model."""

    text: str
    """Empty if there are none."""
    notices: list[Notice]
    more: int
    """How many did not fit. They follow once this batch is committed."""


@dataclass(frozen=True)
class Result:
    """The answer to a tool call."""

    text: str
    """What the model reads."""
    is_error: bool
    """Whether the call was refused. A task that fails is not an error."""
    tasks: list[Task]
    """The tasks that it is about."""
    notices: list[Notice]


@dataclass(frozen=True)
class ApprovalRequest:
    """What a model wants to do. It may hold secrets: show it, but do not log it."""

    type: str
    """`start` for a new task, or `input` for typing into one or signalling it."""
    description: str
    """All that would happen, for the person who decides."""
    conversation: str
    call_id: str | None
    command: str | None
    """The shell text, if it starts a command."""
    data: Json = field(repr=False)


Approve = Callable[[ApprovalRequest], Awaitable[bool]]
"""Decides a request. Only `True` allows it."""


async def allow_all(request: ApprovalRequest) -> bool:
    """Allows everything: for a sandbox, or when the framework asks the user."""
    return True


def read(cls: type[_Data], data: Json, **others: object) -> _Data:
    """Takes the fields of `cls` from an object, which in a later release may have more."""
    known = {**data, "data": data, **others}
    return cls(**{each.name: known.get(each.name) for each in fields(cls)})  # type: ignore[arg-type]


def read_notices(answer: Json) -> list[Notice]:
    return [read(Notice, each, task=read(Task, each["task"])) for each in answer["notices"]]
