// The host of the scenario that every framework passes: `host.mjs generateText|streamText [PROGRAM]`.
//
// Each line of input is `CONVERSATION TEXT`. The conversation `asks` uses the SDK's own approval,
// and its texts `yes` and `no` answer that. The text `abort` cuts a turn off. The runtime's
// policy refuses what has the word `forbidden`.
import { createInterface } from "node:readline"

import { openai } from "@ai-sdk/openai"
import * as ai from "ai"
import { Runtime } from "tasks-mcp"
import { Chat } from "tasks-mcp/ai"

const [how, program] = process.argv.slice(2)
const runtime = await Runtime.open({ approve: (it) => !it.description.includes("forbidden"), program })
const look = { inputSchema: ai.jsonSchema({ type: "object", properties: {} }), execute: () => "nothing" }
const fail = (error) => error.name === "AbortError" || console.log("turn failed:", String(error))

function room(name) {
  let turnStop
  function generate(turn) {
    turnStop = new AbortController()
    const own = { system: `Be brief.\n${turn.system}`, tools: { ...turn.tools, look } }
    return ai[how]({ ...turn, ...own, model: openai.chat("gpt-5"), abortSignal: turnStop.signal })
  }
  const chat = new Chat(runtime.conversation(name), generate, { ask: name === "asks" })
  let requests
  async function show(result) {
    const asked = (await result.content).filter((part) => part.type === "tool-approval-request")
    if (asked.length) requests = asked
    console.log(asked.length ? `paused ${JSON.stringify(asked[0].toolCall.input)}` : await result.text)
  }
  async function wakes() {
    for await (const result of chat.wakes()) await show(result)
  }
  wakes().catch(fail)
  return (text) => {
    if (text === "abort") return turnStop.abort()
    const answer = ({ approvalId }) => ({ type: "tool-approval-response", approvalId, approved: text === "yes" })
    const turn = ["yes", "no"].includes(text) ? chat.resume(requests.map(answer)) : chat.send(text)
    turn.then(show).catch(fail)
  }
}

const rooms = { one: room("one"), two: room("two"), asks: room("asks") }
console.log("host", String(process.pid), "is ready")
for await (const line of createInterface(process.stdin)) {
  const [name, ...words] = line.split(" ")
  rooms[name](words.join(" "))
}
await runtime.close()
