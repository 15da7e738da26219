"""Starting a server, or connecting to one."""

from __future__ import annotations

import os
from collections.abc import Mapping

from ._client import MCP_VERSION, Client, Transport
from ._conversation import Conversation
from ._data import Approve, TasksError, Tool
from ._stdio import Stdio, find_program


class Runtime:
    """The tasks of all of a host's conversations. Use it with `async with`.

    It starts the program `tasks`, whose tasks stop when the block ends or this process dies.
    With `url` and `token`, it connects to a `tasks mcp --http` instead.

    Args:
        approve: Is asked before a task starts, and before anything is sent to one.
        wakes: Whether the model is told that it will be woken. Pass `False` unless you await
            `Conversation.wake` or an adapter's `wakes`.
        cwd: The folder in which commands run.
        env: Variables to add for the server and its tasks. Settings are `TASKS_*` variables.
        program: The program `tasks`, in place of this package's own.
    """

    def __init__(
        self,
        *,
        approve: Approve,
        wakes: bool = True,
        cwd: str | os.PathLike[str] | None = None,
        env: Mapping[str, str] | None = None,
        program: str | os.PathLike[str] | None = None,
        url: str | None = None,
        token: str | None = None,
    ) -> None:
        if not callable(approve):
            raise TypeError("approve must be an async function, such as tasks_mcp.allow_all")
        if (url is None) != (token is None):
            raise TypeError("url and token go together")
        if url is not None and (cwd or env or program):
            raise TypeError("cwd, env and program have no effect on a server at a URL")
        self._approve, self._wakes = approve, wakes
        self._cwd, self._env, self._program = cwd, env or {}, program
        self._url, self._token = url, token
        self._client: Client | None = None

    async def __aenter__(self) -> Runtime:
        if self._client is not None:
            raise TasksError("the runtime is open already")
        client = Client(self._wakes)
        try:
            await client.open(await self._connect(client))
        except BaseException:
            await client.close()
            raise
        self._client = client
        return self

    async def __aexit__(self, *_: object) -> None:
        client, self._client = self._opened(), None
        await client.close()

    @property
    def tools(self) -> list[Tool]:
        """The tools to offer. They are the same for every conversation."""
        return self._opened().tools

    @property
    def instructions(self) -> str:
        """A section for the system prompt."""
        return self._opened().instructions

    def conversation(self, name: str) -> Conversation:
        """The tasks of one conversation. A later runtime finds them again by this name."""
        return Conversation(name, self._approve, self._opened())

    def _opened(self) -> Client:
        if self._client is None:
            raise TasksError("the runtime is closed; use it inside `async with`")
        return self._client

    async def _connect(self, client: Client) -> Transport:
        if self._url is not None and self._token is not None:
            from ._http import Http

            return Http(self._url, self._token, MCP_VERSION)
        program = self._program or find_program()
        return await Stdio.start(program, self._cwd, self._env, client.release_late)
