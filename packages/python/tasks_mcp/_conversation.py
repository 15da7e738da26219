"""One conversation's tools and notices."""

from __future__ import annotations

import asyncio
from collections.abc import AsyncIterator, Awaitable, Iterator, Mapping
from contextlib import asynccontextmanager, contextmanager
from typing import Literal

from ._adoption import follow
from ._client import Client
from ._data import (
    ApprovalRequest,
    Approve,
    Batch,
    Json,
    Result,
    Task,
    TasksError,
    allow_all,
    read,
    read_notices,
)

# JSON-RPC's codes for a message that is unreadable or too large, which arguments can make it.
BAD_MESSAGE = (-32700, -32600)
# A request is asked again if what it would do has changed meanwhile, as a restart's can.
MAX_APPROVALS = 3


class Conversation:
    """One conversation's tasks. No call on it reaches another's. `Runtime.conversation` makes it."""

    def __init__(self, name: str, approve: Approve, client: Client) -> None:
        self.name = name
        self.tools = client.tools
        """The tools to offer to the model."""
        self.instructions = client.instructions
        """A section for the system prompt."""
        self._approve, self._client = approve, client

    async def call(
        self,
        name: str,
        arguments: Mapping[str, object] | str | None = None,
        *,
        call_id: str | None = None,
        approve: Approve | None = None,
    ) -> Result:
        """Runs a model's tool call. A bad or refused call gives an error result, and does not raise.

        Args:
            arguments: An object, or the JSON text that the model wrote.
            call_id: The model's id for the call, which its task and its approval request carry.
            approve: A further check for this call, which is asked before the runtime's.
        """
        checks = [each for each in (approve, self._approve) if each and each is not allow_all]
        given = dict(arguments) if isinstance(arguments, Mapping) else arguments
        call = {"name": name, "arguments": given, "call_id": call_id}
        try:
            answer = await self._call(**call, approved=not checks)
            for _ in range(MAX_APPROVALS):
                if "approval" in answer:
                    decision = await self._decide(answer, checks)
                    answer = await self._call(**call, **decision)
            if "approval" in answer:
                answer = await self._call(**call, refused="the request keeps changing")
        except TasksError as error:
            if error.code not in BAD_MESSAGE:
                raise
            return Result(f"error: {error}", True, [], [])
        tasks = [read(Task, each) for each in answer["tasks"]]
        return Result(answer["text"], answer["is_error"], tasks, read_notices(answer))

    @asynccontextmanager
    async def notices(self) -> AsyncIterator[Batch]:
        """What is pending now, for a model that is between two steps. Its text may be empty.

        Put the text in the history inside the block. The batch is committed when the block ends,
        and comes again if the block raises.
        """
        async with self._settling(await self._request("claim")) as batch:
            yield batch

    @asynccontextmanager
    async def wake(self) -> AsyncIterator[Batch]:
        """As `notices`, but it first waits until an idle model should be woken.

        Await it only while the model is idle. Cancelling it loses nothing.
        """
        while not (answer := await self._request("wake"))["text"]:
            pass
        async with self._settling(answer) as batch:
            yield batch

    async def user_spoke(self) -> None:
        """Reports a message from the user. That ends the model's waits and refills the wake budget."""
        await self._request("user_spoke")

    @contextmanager
    def user_waiting(self) -> Iterator[None]:
        """Hold this while a user's message is queued. Calls that begin meanwhile hardly wait."""
        self._client.users_waiting.append(self.name)
        try:
            yield
        finally:
            self._client.users_waiting.remove(self.name)

    async def changes(self) -> AsyncIterator[Task]:
        """Every task now, and then each again whenever it changes. New output is not a change."""
        revision = 0
        while True:
            page = await self._request("changes", since=revision)
            revision = page["revision"]
            for each in reversed(page["tasks"]):
                yield read(Task, each)

    async def adopt(
        self,
        work: Awaitable[str],
        *,
        label: str,
        call_id: str | None = None,
        notify: Literal["interrupt", "wake", "defer", "never"] = "wake",
    ) -> Task:
        """Makes a task of the host's own work, whose text becomes the output.

        An exception fails the task. The work is cancelled if the task is stopped or refused.
        """
        running = asyncio.ensure_future(work)
        try:
            answer = await self._request("adopt", label=label, call_id=call_id, notify=notify)
        except BaseException:
            running.cancel()
            raise
        task = read(Task, answer["task"])
        follower = self._client.spawn(follow(self._client, self.name, task.id, running))
        follower.add_done_callback(lambda _: running.cancel())
        return task

    async def close(self) -> None:
        """Stops this conversation's tasks, other than detached ones. Their history stays."""
        await self._request("close")

    async def _request(self, method: str, **params: object) -> Json:
        return await self._client.request(method, owner=self.name, **params)

    async def _call(self, **params: object) -> Json:
        return await self._request("call", **params, user_waiting=self.name in self._client.users_waiting)

    async def _decide(self, answer: Json, checks: list[Approve]) -> Json:
        request = read(ApprovalRequest, answer["approval"], conversation=self.name)
        # With two questions open at once, a person could not tell which one they answer.
        async with self._client.approving.setdefault(self.name, asyncio.Lock()):
            for check in checks:
                if await check(request) is not True:
                    return {"refused": "the host or its user said no"}
        return {"approved": answer["digest"]}

    @asynccontextmanager
    async def _settling(self, answer: Json) -> AsyncIterator[Batch]:
        receipt = answer["receipt"]
        try:
            yield Batch(answer["text"], read_notices(answer), answer["more"])
        except BaseException:
            if receipt:
                # It runs apart, so that neither its failure nor a second cancel hides the cause.
                await asyncio.wait([self._client.spawn(self._request("release", receipt=receipt))])
            raise
        if receipt:
            await asyncio.shield(self._request("commit", receipt=receipt))
