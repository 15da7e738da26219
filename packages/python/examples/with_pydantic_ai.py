import asyncio

import tasks_mcp
from pydantic_ai import Agent
from tasks_mcp.pydantic_ai import Chat, Tasks


async def approve(request: tasks_mcp.ApprovalRequest) -> bool:
    return await asyncio.to_thread(input, f"{request.description}\nAllow? [y/n] ") == "y"


async def main() -> None:
    async with tasks_mcp.Runtime(approve=approve) as runtime:
        agent = Agent("openai:gpt-5", capabilities=[Tasks(runtime)])
        chat = Chat(agent, runtime.conversation("thread-1"))
        print((await chat.send("Build the project.")).output)
        async for result in chat.wakes():
            print(result.output)


asyncio.run(main())
