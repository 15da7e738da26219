"""The host of the scenario that every framework passes: `host.py FRAMEWORK [PROGRAM]`.

Each line of input is `CONVERSATION TEXT`. The conversation `asks` uses the framework's own approval,
and its texts `yes` and `no` answer that. The text `abort` cuts a turn off. The runtime's
policy refuses what has the word `forbidden`.
"""

import asyncio
import os
import sys

import tasks_mcp


def pydantic_ai(runtime, tasks, ask):
    from pydantic_ai import Agent, DeferredToolRequests
    from tasks_mcp.pydantic_ai import Chat, Tasks

    async def helper(input: str) -> str:
        return (await agent.run(input)).output

    agent = Agent(
        "openai:gpt-5",
        instructions="Be brief.",
        output_type=[str, DeferredToolRequests],
        capabilities=[Tasks(runtime, ask=ask)],
        tools=[look, helper],
    )

    def show(result):
        return result.output if isinstance(result.output, str) else f"paused {result.output.metadata}"

    def answer(result, yes):
        approvals = {call.tool_call_id: yes for call in result.output.approvals}
        return result.output.build_results(approvals=approvals)

    return Chat(agent, tasks), show, answer


def openai_agents(runtime, tasks, ask):
    from agents import Agent, function_tool
    from tasks_mcp.openai_agents import Chat

    def show(result):
        return f"paused {result.interruptions[0].arguments}" if result.interruptions else result.final_output

    def answer(result, yes):
        state = result.to_state()
        for each in result.interruptions:
            (state.approve if yes else state.reject)(each)
        return state

    agent = Agent(name="Builder", instructions="Be brief.", tools=[function_tool(look)])
    agent = agent.clone(tools=[*agent.tools, agent.as_tool("helper", "A subagent.")])
    return Chat(agent, tasks, ask=ask), show, answer


def langchain(runtime, tasks, ask):
    from langchain.agents import create_agent
    from langgraph.checkpoint.memory import InMemorySaver
    from tasks_mcp.langchain import Chat, Tasks

    async def helper(input: str) -> str:
        """A subagent."""
        subagent = create_agent("openai:gpt-5", [look], middleware=[Tasks(runtime)])
        return (await subagent.ainvoke({"messages": [("user", input)]}))["messages"][-1].text

    agent = create_agent(
        "openai:gpt-5",
        [look, helper],
        system_prompt="Be brief.",
        middleware=[Tasks(runtime, ask=ask)],
        checkpointer=InMemorySaver(),
    )

    def show(state):
        if "__interrupt__" in state:
            return f"paused {state['__interrupt__'][0].value['description']}"
        return state["messages"][-1].text

    return Chat(agent, tasks), show, lambda _, yes: yes


def look() -> str:
    """A tool of the host's own."""
    return "nothing"


async def approve(request):
    return "forbidden" not in request.description


class Room:
    def __init__(self, runtime, name):
        make = globals()[sys.argv[1]]
        self.chat, self.show, self.answer = make(runtime, runtime.conversation(name), name == "asks")

    async def take(self, text):
        if text == "abort":
            self.turn.cancel()
            return
        self.turn = asyncio.current_task()
        if text in ("yes", "no"):
            result = await self.chat.resume(self.answer(self.paused, text == "yes"))
        else:
            result = await self.chat.send(text)
        if self.show(result).startswith("paused"):
            self.paused = result
        print(self.show(result), flush=True)

    async def wakes(self):
        async for result in self.chat.wakes():
            print(self.show(result), flush=True)


async def reporting(work):
    try:
        await work
    except Exception as error:
        print("turn failed:", repr(error)[:500], flush=True)


async def main():
    async with tasks_mcp.Runtime(approve=approve, program=(sys.argv[2:] or [None])[0]) as runtime:
        rooms = {name: Room(runtime, name) for name in ["one", "two", "asks"]}
        running = [asyncio.create_task(reporting(room.wakes())) for room in rooms.values()]
        print("host", os.getpid(), "is ready", flush=True)
        while line := await asyncio.to_thread(sys.stdin.readline):
            name, text = line.strip().split(" ", 1)
            running.append(asyncio.create_task(reporting(rooms[name].take(text))))


asyncio.run(main())
