"""A server at a URL."""

from __future__ import annotations

import json

from ._data import Json, TasksError

try:
    import httpx
except ImportError as error:
    raise ImportError("to connect to a URL, install tasks-mcp[http]") from error


class Http:
    """Exchanges messages with `tasks mcp --http`. Closing a connection cancels its request."""

    def __init__(self, url: str, token: str, mcp_version: str) -> None:
        self._url = url
        self._client = httpx.AsyncClient(
            headers={
                "Authorization": f"Bearer {token.strip()}",
                "Accept": "application/json, text/event-stream",
                "Content-Type": "application/json",
                "MCP-Protocol-Version": mcp_version,
            },
            # Each idle conversation holds a connection. The server bounds them.
            limits=httpx.Limits(max_connections=None, max_keepalive_connections=20),
        )

    async def exchange(self, request: Json, timeout: float) -> Json:
        if self._client.is_closed:
            raise TasksError("the runtime is closed")
        try:
            response = await self._client.post(
                self._url,
                content=json.dumps(request),
                headers={"Mcp-Method": request["method"]},
                timeout=timeout,
            )
        except (httpx.HTTPError, httpx.InvalidURL) as error:
            cause = f"{type(error).__name__} {error}".strip()
            raise TasksError(f"the tasks server at {self._url} does not answer: {cause}") from error
        try:
            message: Json = response.json()
            if "jsonrpc" in message:
                return message
        except (ValueError, TypeError):
            pass
        said = f"{response.status_code} {response.text[:200]}"
        raise TasksError(f"the tasks server at {self._url} answered {said}")

    async def close(self) -> None:
        await self._client.aclose()
