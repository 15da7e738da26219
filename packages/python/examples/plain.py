import asyncio

import tasks_mcp


async def main() -> None:
    async with tasks_mcp.Runtime(approve=tasks_mcp.allow_all) as runtime:
        tasks = runtime.conversation("thread-1")
        # Give the model tasks.tools and tasks.instructions. This is a call that it might make.
        result = await tasks.call("start_task", {"command": "sleep 2; echo built"})
        print(result.tasks[0].id, result.tasks[0].status)
        async with tasks.wake() as batch:
            print(batch.text)


asyncio.run(main())
