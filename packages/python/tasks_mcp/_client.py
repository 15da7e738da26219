"""Requests of the protocol for hosts, over either transport."""

from __future__ import annotations

import asyncio
import itertools
import logging
import uuid
from collections.abc import Coroutine
from typing import Any, Protocol
from weakref import WeakValueDictionary

from ._data import Json, TasksError, Tool, read

MCP_VERSION = "2026-07-28"
# How long the server has to answer, on top of the longest wait that it allows.
ANSWER_TIMEOUT = 60.0

log = logging.getLogger("tasks_mcp")


class Transport(Protocol):
    async def exchange(self, request: Json, timeout: float) -> Json: ...

    async def close(self) -> None: ...


class Client:
    """One connection, and the work that goes on beside its callers."""

    def __init__(self, wakes: bool) -> None:
        extension = {"version": 1, "wakes": wakes, "client": uuid.uuid4().hex}
        self._meta = {
            "io.modelcontextprotocol/protocolVersion": MCP_VERSION,
            "io.modelcontextprotocol/clientInfo": {"name": "tasks-mcp-python", "version": "1"},
            "io.modelcontextprotocol/clientCapabilities": {"extensions": {"tasks-mcp/host": extension}},
        }
        self.tools: list[Tool] = []
        self.instructions = ""
        self.users_waiting: list[str] = []
        """The name of a conversation for each message that its model has yet to get."""
        self.approving: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()
        """Held for a conversation while one of its requests is decided."""
        self._ids = itertools.count(1)
        self._timeout = ANSWER_TIMEOUT
        self._background: set[asyncio.Task[Any]] = set()
        self._transport: Transport | None = None

    async def open(self, transport: Transport) -> None:
        self._transport = transport
        description = await self.request("describe")
        self.tools = [read(Tool, each) for each in description["tools"]]
        self.instructions = description["instructions"]
        self._timeout += description["max_wait_ms"] / 1000
        if description["gone_after_ms"] is not None:
            self.spawn(self._stay_known(description["gone_after_ms"] / 1000))

    async def close(self) -> None:
        transport, self._transport = self._transport, None
        for task in self._background:
            task.cancel()
        if transport is not None:
            await transport.close()

    async def request(self, method: str, **params: object) -> Json:
        if self._transport is None:
            raise TasksError("the runtime is closed")
        request = {
            "jsonrpc": "2.0",
            "id": next(self._ids),
            "method": f"host/{method}",
            "params": {**params, "_meta": self._meta},
        }
        response = await self._transport.exchange(request, self._timeout)
        if "error" in response:
            raise TasksError(response["error"]["message"], response["error"]["code"])
        result: Json = response["result"]
        return result

    def spawn(self, work: Coroutine[Any, Any, object]) -> asyncio.Task[object]:
        """Runs `work` until it ends or the connection is closed."""
        task = asyncio.create_task(work)
        self._background.add(task)
        task.add_done_callback(self._forget)
        return task

    def release_late(self, response: Json) -> None:
        """Gives back the notices in a response that nobody waits for any more."""
        batch = response.get("result", {})
        if batch.get("receipt"):
            self.spawn(self.request("release", owner=batch["owner"], receipt=batch["receipt"]))

    def _forget(self, task: asyncio.Task[object]) -> None:
        self._background.discard(task)
        if not task.cancelled() and (error := task.exception()) and self._transport is not None:
            log.warning("%s", error)

    async def _stay_known(self, gone_after: float) -> None:
        """Keeps the server from closing the conversations of a host that is only idle."""
        while True:
            await asyncio.sleep(gone_after / 4)
            await asyncio.wait([self.spawn(self.request("describe"))], timeout=gone_after / 4)
