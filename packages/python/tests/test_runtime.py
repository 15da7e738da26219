"""The package against a real server. `TASKS_HOME` is a scratch folder."""

import asyncio
import os
import re
import signal
import subprocess
import sys
import unittest
import uuid
from contextlib import asynccontextmanager

from tasks_mcp import Runtime, TasksError, allow_all

LATER = {"command": "sleep 0.2; echo built", "yield_ms": 0}
FOREVER = {"command": "echo pid=$$; exec sleep 600", "wait_for": "pid=", "yield_ms": 30000}


def pid_in(result):
    return int(re.search(r"pid=(\d+)", result.text)[1])


async def ended(pid):
    while os.path.exists(f"/proc/{pid}"):  # noqa: ASYNC110
        await asyncio.sleep(0.02)


@asynccontextmanager
async def http_server(**settings):
    env = {**os.environ, "TASKS_HTTP_TOKEN": "secret", **settings}
    server = await asyncio.create_subprocess_exec(
        "tasks", "mcp", "--http", "0", env=env, stderr=subprocess.PIPE
    )
    try:
        yield re.search(r"http://\S+", (await server.stderr.readline()).decode())[0]
    finally:
        server.terminate()
        await server.communicate()


class Case(unittest.IsolatedAsyncioTestCase):
    async def asyncSetUp(self):
        self.name = uuid.uuid4().hex

    async def open(self, approve=allow_all, **options):
        self.runtime = await self.enterAsyncContext(Runtime(approve=approve, **options))
        return self.runtime.conversation(self.name)


class EitherTransport:
    async def test_a_call_gives_text_and_data(self):
        tasks = await self.open()
        self.assertIn("start_task", [tool.name for tool in tasks.tools])
        result = await tasks.call("start_task", '{"command": "exit 3", "yield_ms": 30000}', call_id="c1")
        (task,) = result.tasks
        self.assertEqual((task.status, task.exit_code, task.call_id), ("failed", 3, "c1"))
        self.assertFalse(result.is_error)
        self.assertIn(task.id, result.text)

    async def test_bad_arguments_are_an_error_result(self):
        tasks = await self.open()
        for arguments in ['{"command": ', {"command": "\ud800"}, {"command": "x" * (9 << 20)}, None]:
            self.assertTrue((await tasks.call("start_task", arguments)).is_error)
        self.assertEqual((await tasks.call("list_tasks")).text, "No tasks.")

    async def test_the_promise_of_a_wake_can_be_turned_off(self):
        self.assertIn("will be woken", (await self.open()).instructions)
        self.assertIn("Nothing wakes you", (await self.open(wakes=False)).instructions)

    async def test_only_true_approves(self):
        answers, requests = [False, "no", None, True], []

        async def approve(request):
            requests.append(request)
            return answers.pop(0)

        tasks = await self.open(approve)
        results = [await tasks.call("start_task", {"command": "true"}, call_id="c") for _ in range(4)]
        self.assertEqual([it.is_error for it in results], [True, True, True, False])
        self.assertEqual((await tasks.call("list_tasks")).text.count("bash-"), 1)
        asked = {(it.type, it.command, it.conversation, it.call_id) for it in requests}
        self.assertEqual(asked, {("start", "true", self.name, "c")})

    async def test_a_conversation_is_asked_one_thing_at_a_time(self):
        events = []

        async def approve(request):
            events.append("asked")
            await self.runtime.conversation("other").call("wait_for", {"timeout_ms": 100})
            events.append("answered")
            return False

        tasks = await self.open(approve)
        await asyncio.gather(*[tasks.call("start_task", {"command": "true"}) for _ in range(3)])
        self.assertEqual(events, ["asked", "answered"] * 3)

    async def test_a_batch_comes_again_until_a_block_ends_well(self):
        tasks = await self.open()
        await tasks.call("start_task", LATER)
        with self.assertRaises(ZeroDivisionError):
            async with tasks.wake() as first:
                raise ZeroDivisionError
        async with tasks.notices() as second:
            self.assertEqual((second.text, second.notices[0].cause), (first.text, "ended"))
        async with tasks.notices() as third:
            self.assertEqual(third.text, "")

    async def test_a_cancelled_wake_loses_nothing(self):
        tasks = await self.open()
        with self.assertRaises(asyncio.TimeoutError):
            await asyncio.wait_for(tasks.wake().__aenter__(), 0.05)
        await tasks.call("start_task", LATER)
        async with tasks.wake() as batch:
            self.assertIn("built", batch.text)

    async def test_the_feed_follows_a_task_until_its_conversation_is_closed(self):
        tasks = await self.open()
        await tasks.call("start_task", FOREVER)
        async for task in tasks.changes():
            if not task.live:
                break
            await tasks.close()
        self.assertEqual(task.status, "cancelled")

    async def test_adopted_work_ends_fails_and_is_cancelled(self):
        tasks = await self.open()
        for work, said in [
            (asyncio.sleep(0, "é" * 700_000 + "\n42 rows"), "42 rows"),
            (asyncio.to_thread(int, "x"), "ValueError"),
        ]:
            await tasks.adopt(work, label="query")
            async with tasks.wake() as batch:
                self.assertIn(said, batch.text)
        work = asyncio.create_task(asyncio.sleep(600, ""))
        task = await tasks.adopt(work, label="slow")
        result = await tasks.call("cancel_task", {"task_id": task.id})
        self.assertEqual((result.tasks[0].status, work.cancelled()), ("cancelled", True))


class Stdio(EitherTransport, Case):
    async def test_approve_is_required(self):
        self.assertRaises(TypeError, Runtime)
        self.assertRaises(TypeError, Runtime, approve=None)

    async def test_a_server_that_cannot_start_says_why(self):
        with self.assertRaisesRegex(TasksError, "code 1.*TASKS_MAX_TASKS"):
            await self.open(env={"TASKS_MAX_TASKS": "many"})
        with self.assertRaisesRegex(TasksError, "cannot start.*missing"):
            await self.open(program="/missing")

    async def test_calls_fail_with_the_cause_when_the_server_dies(self):
        tasks = await self.open()
        pid = pid_in(await tasks.call("start_task", FOREVER))
        waking = asyncio.create_task(tasks.wake().__aenter__())
        self.runtime._client._transport._process.kill()
        for call in [waking, tasks.call("list_tasks")]:
            with self.assertRaisesRegex(TasksError, "ended by signal 9"):
                await call
        await ended(pid)

    async def test_nothing_outlives_a_killed_host_even_if_it_has_forked(self):
        script = f"""
import asyncio, os, sys, tasks_mcp
async def main():
    async with tasks_mcp.Runtime(approve=tasks_mcp.allow_all) as runtime:
        result = await runtime.conversation("killed").call("start_task", {FOREVER})
        if os.fork() == 0:
            sys.stdin.read()
            os._exit(0)
        print(repr(result.text), flush=True)
        await asyncio.sleep(600)
asyncio.run(main())
"""
        host = await asyncio.create_subprocess_exec(
            sys.executable, "-c", script, stdin=subprocess.PIPE, stdout=subprocess.PIPE
        )
        pid = int(re.search(rb"pid=(\d+)", await host.stdout.readline())[1])
        host.send_signal(signal.SIGKILL)
        await asyncio.wait_for(ended(pid), 30)
        host.stdin.close()
        await host.communicate()

    async def test_leaving_the_block_stops_the_tasks(self):
        async with Runtime(approve=allow_all) as runtime:
            tasks = runtime.conversation(self.name)
            pid = pid_in(await tasks.call("start_task", FOREVER))
        self.assertRaises(ProcessLookupError, os.kill, pid, 0)
        with self.assertRaisesRegex(TasksError, "closed"):
            await tasks.call("list_tasks")


class Http(EitherTransport, Case):
    async def open(self, approve=allow_all, **options):
        url = await self.enterAsyncContext(http_server())
        return await super().open(approve, url=url, token="secret", **options)

    async def test_a_wrong_token_or_address_says_why(self):
        async with http_server() as url:
            with self.assertRaisesRegex(TasksError, "valid token"):
                await super().open(url=url, token="wrong")
        with self.assertRaisesRegex(TasksError, "does not answer: ConnectError"):
            await super().open(url=url, token="secret")

    async def test_an_idle_host_keeps_its_tasks_and_one_that_has_gone_does_not(self):
        async with http_server(TASKS_HTTP_CLOSE_AFTER="4s") as url:
            idle = await super().open(url=url, token="secret")
            await idle.call("start_task", FOREVER)
            async with Runtime(approve=allow_all, url=url, token="secret") as runtime:
                pid = pid_in(await runtime.conversation("gone").call("start_task", FOREVER))
            await ended(pid)
            self.assertIn("working", (await idle.call("list_tasks")).text)
