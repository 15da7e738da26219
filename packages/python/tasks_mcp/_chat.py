"""Taking turns, which is the same for every framework."""

from __future__ import annotations

import asyncio
from abc import ABC, abstractmethod
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import AsyncExitStack, asynccontextmanager
from typing import Generic, TypeVar

from ._conversation import Conversation

RunResult = TypeVar("RunResult")

CUT_OFF = (
    "Automatic report, not from the user. Your last turn was cut off, so you may have missed what "
    "its calls did, or a notice. Your tasks now:"
)


class BaseChat(ABC, Generic[RunResult]):
    """Runs one conversation's turns one at a time, whether a user or a notice begins them."""

    def __init__(self, tasks: Conversation) -> None:
        self.tasks = tasks
        self._turn = asyncio.Lock()
        self._was_cut_off = False
        self._user_turns = 0
        self._user_wants_turn = asyncio.Event()

    async def send(self, text: str) -> RunResult:
        """Runs a turn for the user's message. A turn under way has its waits ended, and goes first."""
        async with self._user_turn():
            if await self._is_paused():
                raise RuntimeError("the last turn waits for approval; call resume() first")
            return await self._new_turn(text)

    async def wakes(self) -> AsyncIterator[RunResult]:
        """Runs a turn whenever a notice should wake the idle agent, and yields its result.

        It may run beside `send`. While a turn waits for approval, nothing wakes the agent.
        """
        while True:
            async with self._turn:
                if await self._is_paused():
                    await self._user_wants_turn.wait()
                    continue
                if not await self._record_wake():
                    continue
                result = await self._new_turn(None)
            yield result

    @abstractmethod
    async def _record(self, text: str) -> None:
        """Adds notices to the history."""

    @abstractmethod
    async def _run(self, text: str | None) -> RunResult:
        """Runs the agent on its history, and on the user's message if there is one."""

    @abstractmethod
    async def _is_paused(self) -> bool:
        """Whether the last turn waits for approval."""

    async def _resume(self, run: Callable[[], Awaitable[RunResult]]) -> RunResult:
        async with self._user_turn():
            if not await self._is_paused():
                raise RuntimeError("no turn waits for approval")
            return await self._to_its_end(run())

    async def _to_its_end(self, run: Awaitable[RunResult]) -> RunResult:
        try:
            return await run
        except BaseException:
            self._was_cut_off = True
            raise

    async def _new_turn(self, text: str | None) -> RunResult:
        # A framework drops a step that is cut off, although its calls have told their news.
        if self._was_cut_off:
            listed = await self.tasks.call("list_tasks")
            if listed.tasks:
                await self._record(f"{CUT_OFF}\n{listed.text}")
            self._was_cut_off = False
        return await self._to_its_end(self._run(text))

    @asynccontextmanager
    async def _user_turn(self) -> AsyncIterator[None]:
        self._user_turns += 1
        self._user_wants_turn.set()
        # This must not wait for the lock, since it is what ends the waits of the turn that has it.
        spoke = asyncio.create_task(self.tasks.user_spoke())
        try:
            with self.tasks.user_waiting():
                await self._turn.acquire()
            try:
                await spoke
                yield
            finally:
                self._turn.release()
        finally:
            spoke.cancel()
            self._user_turns -= 1
            if self._user_turns == 0:
                self._user_wants_turn.clear()

    async def _record_wake(self) -> bool:
        """Waits for a wake and records its notices. It is `False` if the user comes first."""
        async with AsyncExitStack() as stack:
            wake = asyncio.create_task(stack.enter_async_context(self.tasks.wake()))
            user = asyncio.create_task(self._user_wants_turn.wait())
            try:
                await asyncio.wait([wake, user], return_when=asyncio.FIRST_COMPLETED)
            finally:
                user.cancel()
                wake.cancel()
            if not wake.done():
                return False
            await self._record(wake.result().text)
        return True
