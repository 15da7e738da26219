"""Keeping an adopted task and the host's own work in step."""

from __future__ import annotations

import asyncio

from ._client import Client

# A message holds 1 MiB, and JSON may take 12 bytes for a character.
CHUNK_LENGTH = 65_536


async def follow(client: Client, owner: str, task_id: str, work: asyncio.Future[str]) -> None:
    """Cancels the work if its task is stopped, and reports how it ends."""
    task = {"owner": owner, "task_id": task_id}

    async def await_stop() -> None:
        while not (await client.request("await_stop", **task))["stop"]:
            pass

    stop = client.spawn(await_stop())
    stop.add_done_callback(lambda _: work.cancel())
    await asyncio.wait([work])
    stop.cancel()

    if work.cancelled():
        outcome = {"success": False, "detail": "the host cancelled it"}
    elif error := work.exception():
        outcome = {"success": False, "detail": _sendable(repr(error))[:CHUNK_LENGTH]}
    else:
        outcome, text = {"success": True}, _sendable(str(work.result()))
        for start in range(0, len(text), CHUNK_LENGTH):
            await client.request("report", **task, output=text[start : start + CHUNK_LENGTH])
    await client.request("report", **task, outcome=outcome)


def _sendable(text: str) -> str:
    """Replaces lone surrogates, which the server would refuse."""
    return text.encode(errors="replace").decode()
