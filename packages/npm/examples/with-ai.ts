import { createInterface } from "node:readline/promises"

import { openai } from "@ai-sdk/openai"
import { generateText } from "ai"
import { Runtime } from "tasks-mcp"
import { Chat } from "tasks-mcp/ai"

const terminal = createInterface(process.stdin, process.stdout)
const runtime = await Runtime.open({
  approve: async (request) => (await terminal.question(`${request.description}\nAllow? [y/n] `)) === "y",
})
const model = openai("gpt-5")
const chat = new Chat(runtime.conversation("thread-1"), (turn) => generateText({ model, ...turn }))
console.log((await chat.send("Build the project.")).text)
for await (const result of chat.wakes()) console.log(result.text)
