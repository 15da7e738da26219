import asyncio

import tasks_mcp
from agents import Agent
from tasks_mcp.openai_agents import Chat


async def approve(request: tasks_mcp.ApprovalRequest) -> bool:
    return await asyncio.to_thread(input, f"{request.description}\nAllow? [y/n] ") == "y"


async def main() -> None:
    async with tasks_mcp.Runtime(approve=approve) as runtime:
        chat = Chat(Agent(name="Builder"), runtime.conversation("thread-1"))
        print((await chat.send("Build the project.")).final_output)
        async for result in chat.wakes():
            print(result.final_output)


asyncio.run(main())
