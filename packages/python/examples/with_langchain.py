import asyncio

import tasks_mcp
from langchain.agents import create_agent
from langgraph.checkpoint.memory import InMemorySaver
from tasks_mcp.langchain import Chat, Tasks


async def approve(request: tasks_mcp.ApprovalRequest) -> bool:
    return await asyncio.to_thread(input, f"{request.description}\nAllow? [y/n] ") == "y"


async def main() -> None:
    async with tasks_mcp.Runtime(approve=approve) as runtime:
        saver = InMemorySaver()
        agent = create_agent("openai:gpt-5", middleware=[Tasks(runtime)], checkpointer=saver)
        chat = Chat(agent, runtime.conversation("thread-1"))
        print((await chat.send("Build the project."))["messages"][-1].text)
        async for state in chat.wakes():
            print(state["messages"][-1].text)


asyncio.run(main())
