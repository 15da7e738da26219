"""Drives `tasks mcp` with the official client, through a cargo build and a web server.

Usage: build_and_serve.py TASKS CARGO MODE PORT, in an empty folder.
"""

import asyncio
import os
import re
import socket
import sys
import urllib.request
from pathlib import Path

from mcp import Client, StdioServerParameters


async def call(client: Client, tool: str, **arguments: object) -> str:
    result = await client.call_tool(tool, arguments)
    [block] = result.content
    assert block.type == "text" and not result.is_error, result
    return block.text


async def build(client: Client, cargo: str) -> None:
    """A broken build is waited for, and the end of a good one comes as one notice."""
    Path("src").mkdir()
    Path("Cargo.toml").write_text('[package]\nname = "hello"\nedition = "2024"\n[workspace]\n')
    Path("src/main.rs").write_text("fn main() { missing() }")
    command = f"{cargo} build --offline --color always"
    task = (await call(client, "start_task", command=command, yield_ms=0)).split()[0]
    failed = await call(client, "wait_for", task_ids=[task], timeout_ms=55_000)
    assert "failed; exit code 101" in failed and "error[E0425]" in failed, failed
    assert "\x1b" not in failed, failed

    Path("src/main.rs").write_text("fn main() {}")
    task = (await call(client, "start_task", command=command, yield_ms=0)).split()[0]
    told = await call(client, "wait_for", timeout_ms=55_000)
    assert re.search(rf"^{task} completed", told, re.M), told
    assert "<task-notices>" not in await call(client, "list_tasks")
    assert Path("target/debug/hello").exists()


async def serve(client: Client, port: int) -> None:
    """A server is awaited by its port, seen to log a request, and stopped."""
    command = f"python3 -m http.server --bind 127.0.0.1 {port}"
    up = await call(client, "start_task", command=command, wait_for_port=port, yield_ms=55_000)
    assert "working; matched" in up, up
    task = up.split()[0]
    with urllib.request.urlopen(f"http://127.0.0.1:{port}/Cargo.toml") as page:
        assert b"hello" in page.read()
    logged = await call(client, "wait_for", task_ids=[task], pattern="GET /Cargo.toml")
    assert "matched" in logged and " 200 " in logged, logged
    assert f"{task} cancelled" in await call(client, "cancel_task", task_id=task)
    with socket.socket() as probe:
        assert probe.connect_ex(("127.0.0.1", port)) != 0


async def main(tasks: str, cargo: str, mode: str, port: str) -> None:
    server = StdioServerParameters(command=tasks, args=["mcp"], env=dict(os.environ))
    async with Client(server, mode=mode) as client:
        assert client.protocol_version == {"auto": "2026-07-28", "legacy": "2025-11-25"}[mode]
        assert len((await client.list_tools()).tools) == 7
        await build(client, cargo)
        await serve(client, int(port))
    print("passed")


asyncio.run(main(*sys.argv[1:]))
