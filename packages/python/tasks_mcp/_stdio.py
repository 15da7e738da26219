"""A server that runs as a child of this process."""

from __future__ import annotations

import asyncio
import json
import logging
import os
import shutil
import sys
from collections.abc import Callable, Mapping
from contextlib import suppress
from importlib import metadata
from weakref import WeakSet

from ._data import Json, TasksError

MAX_LINE_BYTES = 1 << 30
MAX_STDERR_BYTES = 2000
EXIT_TIMEOUT = 15.0

log = logging.getLogger("tasks_mcp")

_server_inputs: WeakSet[asyncio.StreamWriter] = WeakSet()


def _close_server_inputs() -> None:
    """A forked child that held these open would keep tasks running after the host's death."""
    for stdin in _server_inputs:
        if pipe := stdin.get_extra_info("pipe"):
            pipe.close()


if sys.platform != "win32":
    os.register_at_fork(after_in_child=_close_server_inputs)


def find_program() -> str:
    """The program that was installed with this package, or else the one on the PATH."""
    with suppress(metadata.PackageNotFoundError):
        for file in metadata.files("tasks-mcp") or []:
            if file.name in ("tasks", "tasks.exe"):
                return str(file.locate())
    found = shutil.which("tasks")
    if found is None:
        raise TasksError("the program `tasks` is missing; install tasks-mcp again, or pass program=")
    return found


class Stdio:
    """Exchanges messages with `tasks mcp`, which stops its tasks and exits when its stdin ends."""

    def __init__(self, process: asyncio.subprocess.Process, on_late: Callable[[Json], None]) -> None:
        assert process.stdin and process.stdout and process.stderr
        self._process, self._stdin, self._on_late = process, process.stdin, on_late
        _server_inputs.add(self._stdin)
        self._waiting: dict[int, asyncio.Future[Json | None]] = {}
        self._stderr = b""
        self._failure: str | None = None
        self._logger = asyncio.create_task(self._read_stderr(process.stderr))
        self._reader = asyncio.create_task(self._read_responses(process.stdout))

    @classmethod
    async def start(
        cls,
        program: str | os.PathLike[str],
        cwd: str | os.PathLike[str] | None,
        env: Mapping[str, str],
        on_late: Callable[[Json], None],
    ) -> Stdio:
        """`on_late` gets each response that comes after its caller has stopped waiting."""
        # A host that runs inside a task still has conversations of its own.
        inherited = {name: value for name, value in os.environ.items() if name != "TASKS_OWNER"}
        try:
            process = await asyncio.create_subprocess_exec(
                program,
                "mcp",
                stdin=asyncio.subprocess.PIPE,
                stdout=asyncio.subprocess.PIPE,
                stderr=asyncio.subprocess.PIPE,
                cwd=cwd,
                env={**inherited, **env},
                limit=MAX_LINE_BYTES,
                # Ctrl-C is for the host, which may only mean to end a turn.
                start_new_session=True,
            )
        except OSError as error:
            raise TasksError(f"cannot start the tasks server {program}: {error}") from error
        return cls(process, on_late)

    async def exchange(self, request: Json, timeout: float) -> Json:
        if self._failure is not None:
            raise TasksError(self._failure)
        self._write(request)
        future: asyncio.Future[Json | None] = asyncio.get_running_loop().create_future()
        self._waiting[request["id"]] = future
        try:
            await asyncio.wait([future], timeout=timeout)
        except asyncio.CancelledError:
            if future.done() and (late := future.result()):
                self._on_late(late)
            raise
        finally:
            if self._waiting.pop(request["id"], None) and self._failure is None:
                cancel = {"requestId": request["id"]}
                self._write({"jsonrpc": "2.0", "method": "notifications/cancelled", "params": cancel})
        response = future.result() if future.done() else None
        if response is None:
            raise TasksError(self._failure or f"the tasks server did not answer in {timeout:.0f} s")
        return response

    async def close(self) -> None:
        self._fail("the runtime is closed")
        self._stdin.close()
        await asyncio.wait([self._reader], timeout=EXIT_TIMEOUT)
        if self._process.returncode is None:
            self._process.kill()
            await asyncio.wait([self._reader], timeout=EXIT_TIMEOUT)
        self._logger.cancel()

    def _write(self, message: Json) -> None:
        self._stdin.write(json.dumps(message).encode() + b"\n")

    def _fail(self, cause: str) -> None:
        self._failure = self._failure or cause
        while self._waiting:
            self._waiting.popitem()[1].set_result(None)

    async def _read_responses(self, stdout: asyncio.StreamReader) -> None:
        try:
            # A server that is killed may leave half a line.
            while (line := await stdout.readline()).endswith(b"\n"):
                response = json.loads(line)
                if future := self._waiting.pop(response.get("id"), None):
                    future.set_result(response)
                else:
                    self._on_late(response)
        except (ValueError, AttributeError) as error:
            self._fail(f"the tasks server sent what is no MCP message: {error}")
            self._stdin.close()
        exited = asyncio.create_task(self._process.wait())
        await asyncio.wait([exited, self._logger], timeout=2)
        exited.cancel()
        code = self._process.returncode
        how = f"was ended by signal {-code}" if code and code < 0 else f"exited with code {code}"
        said = self._stderr.decode(errors="replace").strip()
        self._fail(f"the tasks server {how}" + (f": {said}" if said else ""))

    async def _read_stderr(self, stderr: asyncio.StreamReader) -> None:
        while chunk := await stderr.read(MAX_STDERR_BYTES):
            self._stderr = (self._stderr + chunk)[-MAX_STDERR_BYTES:]
            log.warning("%s", chunk.decode(errors="replace").rstrip())
