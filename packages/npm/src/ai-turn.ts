// One turn in the Vercel AI SDK: its tools, its notices and its history.
import { jsonSchema, type ModelMessage, stepCountIs, type ToolResultPart, type ToolSet } from "ai"

import type { Conversation } from "./conversation.js"
import type { Result } from "./data.js"

const INTERRUPTED = "The call was interrupted. A task that it has started runs on: see list_tasks."

/** The SDK's own default ends a turn at its first tool call. */
const MAX_STEPS = 20

/** What to spread into `generateText` or `streamText`. */
export interface TurnOptions {
  system: string
  tools: ToolSet
  messages: ModelMessage[]
  stopWhen: ReturnType<typeof stepCountIs>
  prepareStep: (step: { messages: ModelMessage[] }) => Promise<{ messages: ModelMessage[] }>
}

/** What `generateText` or `streamText` returns. */
export interface Generated {
  /** Version 7 has all of the turn's messages here. */
  responseMessages?: ModelMessage[] | PromiseLike<ModelMessage[]>
  response: { messages: ModelMessage[] } | PromiseLike<{ messages: ModelMessage[] }>
}

/** Calls `generateText` or `streamText` with these options and a model. */
export type Generate<R extends Generated> = (options: TurnOptions) => R | Promise<R>

export interface ChatOptions {
  /** The history so far. It is changed in place. */
  messages?: ModelMessage[]
  /** Whether a start or an input ends the turn with a `tool-approval-request`. */
  ask?: boolean
}

type Part = Exclude<ModelMessage["content"], string>[number]

/** Runs one turn, for a host with a loop of its own. Its messages and notices are added to `messages`. */
export async function runTurn<R extends Generated>(
  tasks: Conversation,
  generate: Generate<R>,
  { messages = [], ask = false }: ChatOptions,
): Promise<R> {
  const before = [...messages]
  /** Each notice, with its place in the history. The SDK's responses never hold them. */
  const told = new Map<ModelMessage, number>()
  /** What each call to our tools has given, by its id. */
  const calls = new Map<string, string>()

  function record(withoutNotices: ModelMessage[]): void {
    messages.splice(0, Infinity, ...withoutNotices)
    for (const [notice, place] of told) messages.splice(place, 0, notice)
  }

  const prepareStep: TurnOptions["prepareStep"] = (step) =>
    tasks.notices(({ text }) => {
      // Version 7 keeps what an earlier step has added, and version 6 does not.
      const own = step.messages.filter((message) => !told.has(message))
      if (text) told.set({ role: "user", content: text }, own.length + told.size)
      record(own)
      return { messages: [...messages] }
    })

  try {
    const [system, tools, stopWhen] = [tasks.instructions, toolsOf(tasks, ask, calls), stepCountIs(MAX_STEPS)]
    const result = await generate({ system, tools, messages: [...before], stopWhen, prepareStep })
    const added = (await result.responseMessages) ?? (await result.response).messages
    // After an abort, a stream gives only its finished steps, and `prepareStep` may have recorded more.
    if (before.length + added.length + told.size >= messages.length) record([...before, ...added])
    return result
  } finally {
    addWhatWasCutOff(messages, calls)
  }
}

export function partsOf(messages: ModelMessage[]): Part[] {
  return messages.flatMap<Part>(({ content }) => (typeof content === "string" ? [] : content))
}

/** The SDK drops a step that is aborted, although its calls have had their effect and told their news. */
function addWhatWasCutOff(messages: ModelMessage[], calls: Map<string, string>): void {
  const parts = partsOf(messages)
  const answered = new Set(parts.flatMap((part) => (part.type === "tool-result" ? part.toolCallId : [])))
  const lost = new Map([...calls].filter(([id]) => !answered.has(id)))
  // A call that was approved is in the history already, and the SDK refuses to go on without its result.
  const results = parts.flatMap((part): ToolResultPart[] => {
    const value = part.type === "tool-call" && lost.get(part.toolCallId)
    if (!value) return []
    lost.delete(part.toolCallId)
    return [{ type: "tool-result", toolCallId: part.toolCallId, toolName: part.toolName, output: { type: "text", value } }]
  })
  if (results.length > 0) messages.push({ role: "tool", content: results })
  if (lost.size > 0) {
    const opening = "Automatic report, not from the user. Your last step was cut off after these calls:"
    messages.push({ role: "user", content: [opening, ...lost.values()].join("\n") })
  }
}

function toolsOf(tasks: Conversation, ask: boolean, calls: Map<string, string>): ToolSet {
  const tools: ToolSet = {}
  for (const { name, description, schema, needsApproval } of tasks.tools) {
    tools[name] = {
      description,
      inputSchema: jsonSchema(schema),
      strict: false,
      needsApproval: ask && needsApproval,
      execute: async (input: unknown, call: { toolCallId: string; abortSignal?: AbortSignal }) => {
        const { toolCallId: callId, abortSignal: signal } = call
        const note = (text: string): unknown => calls.set(callId, `${name} ${JSON.stringify(input)}\n${text}`)
        note(INTERRUPTED)
        const result = await tasks.call(name, input, { callId, signal }).catch((error: unknown) => {
          throw signal?.aborted ? new Error(INTERRUPTED, { cause: error }) : error
        })
        note(result.text)
        return result
      },
      toModelOutput: ({ output }: { output: Result }) =>
        ({ type: output.isError ? "error-text" : "text", value: output.text }) as const,
    }
  }
  return tools
}
