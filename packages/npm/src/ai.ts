/**
 * The adapter for the Vercel AI SDK, versions 6 and 7.
 *
 * ```ts
 * const chat = new Chat(runtime.conversation("thread-1"), (turn) => generateText({ model, ...turn }))
 * await chat.send("Build it.")
 * for await (const result of chat.wakes()) console.log(result.text)
 * ```
 * @module
 */
import { jsonSchema, type ModelMessage, stepCountIs, type ToolApprovalResponse, type ToolSet } from "ai"

import type { Conversation, WaitOptions } from "./conversation.js"
import type { Result } from "./data.js"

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

export interface ChatOptions {
  /** The history so far. It is changed in place. */
  messages?: ModelMessage[]
  /** Whether a start or an input ends the turn with a `tool-approval-request`. */
  ask?: boolean
}

/** One turn, for a host that runs its own loop. The turn's messages and notices are added to `messages`. */
export class Turn {
  readonly options: TurnOptions
  readonly #history: ModelMessage[]
  /** Each notice, with its place in the history. The SDK's responses never hold them. */
  readonly #told = new Map<ModelMessage, number>()

  constructor(tasks: Conversation, { messages = [], ask = false }: ChatOptions) {
    this.#history = messages
    this.options = {
      system: tasks.instructions,
      tools: toolsOf(tasks, ask),
      messages: [...messages],
      stopWhen: stepCountIs(MAX_STEPS),
      prepareStep: (step) =>
        tasks.notices(({ text }) => {
          // Version 7 keeps what an earlier step has added, and version 6 does not.
          const own = step.messages.filter((message) => !this.#told.has(message))
          if (text) this.#told.set({ role: "user", content: text }, own.length + this.#told.size)
          this.#record(own)
          return { messages: [...messages] }
        }),
    }
  }

  /** Waits for the turn's end, and adds its last step to the history. */
  async finish(result: Generated): Promise<void> {
    const added = (await result.responseMessages) ?? (await result.response).messages
    this.#record([...this.options.messages, ...added])
  }

  #record(withoutNotices: ModelMessage[]): void {
    this.#history.splice(0, Infinity, ...withoutNotices)
    for (const [notice, place] of this.#told) this.#history.splice(place, 0, notice)
  }
}

/** One conversation. It runs turns one at a time, whether a user or a notice begins them. */
export class Chat<R extends Generated> {
  readonly tasks: Conversation
  /** The history, with the finished steps of a turn that threw. Store it to go on in another process. */
  readonly messages: ModelMessage[]
  readonly #generate: (options: TurnOptions) => R | Promise<R>
  readonly #ask: boolean
  /** Resolves when the latest turn to be asked for has ended. */
  #lastTurn: Promise<unknown> = Promise.resolve()
  /** Aborted when a turn is asked for, which ends a wait for a wake that is ahead of it. */
  #wanted = new AbortController()

  /** @param generate Calls `generateText` or `streamText` with these options and a model. */
  constructor(tasks: Conversation, generate: (options: TurnOptions) => R | Promise<R>, options: ChatOptions = {}) {
    this.tasks = tasks
    this.messages = options.messages ?? []
    this.#generate = generate
    this.#ask = options.ask ?? false
  }

  /** Runs a turn for the user's message. A turn under way has its waits ended, and goes first. */
  send(text: string): Promise<R> {
    return this.#userTurn(() => {
      if (this.#isPaused()) throw new Error("the last turn waits for approval; call resume() first")
      return { role: "user", content: text }
    })
  }

  /** Goes on with a turn that ended with `tool-approval-request` parts. */
  resume(responses: ToolApprovalResponse[]): Promise<R> {
    return this.#userTurn(() => ({ role: "tool", content: responses }))
  }

  /**
   * Runs a turn whenever a notice should wake the idle agent, and yields its result, until `signal`
   * is aborted. It may run beside `send`. While a turn waits for approval, nothing wakes the agent.
   */
  async *wakes({ signal }: WaitOptions = {}): AsyncGenerator<R, void> {
    const stop = (): void => this.#wanted.abort()
    signal?.addEventListener("abort", stop)
    try {
      while (!signal?.aborted) {
        this.#wanted = new AbortController()
        const wanted = this.#wanted.signal
        const result = await this.#inTurn(async () => ((await this.#recordWake(wanted)) ? this.#run() : undefined))
        if (result) yield result
      }
    } finally {
      signal?.removeEventListener("abort", stop)
    }
  }

  #inTurn<T>(work: () => Promise<T>): Promise<T> {
    const turn = this.#lastTurn.then(work)
    this.#lastTurn = turn.catch(() => undefined)
    return turn
  }

  #userTurn(message: () => ModelMessage): Promise<R> {
    this.#wanted.abort()
    // This must not wait for its turn, since it is what ends the waits of the turn under way.
    const spoke = this.tasks.userSpoke()
    spoke.catch(() => undefined)
    return this.#inTurn(async () => {
      await spoke
      this.messages.push(message())
      return this.#run()
    })
  }

  /** Waits for a wake and records its notices. It is `false` if `wanted` is aborted first. */
  async #recordWake(wanted: AbortSignal): Promise<boolean> {
    if (this.#isPaused() && !wanted.aborted) {
      await new Promise((resolve) => wanted.addEventListener("abort", resolve))
    }
    try {
      await this.tasks.wake(({ text }) => this.messages.push({ role: "user", content: text }), { signal: wanted })
      return true
    } catch (error) {
      if (error === wanted.reason) return false
      throw error
    }
  }

  async #run(): Promise<R> {
    const turn = new Turn(this.tasks, { messages: this.messages, ask: this.#ask })
    const result = await this.#generate(turn.options)
    await turn.finish(result)
    return result
  }

  /** Whether the model's last message has a request for approval with no answer. */
  #isPaused(): boolean {
    const last = this.messages.findLastIndex((message) => message.role === "assistant")
    const parts = this.messages.slice(Math.max(last, 0)).flatMap<{ type: string }>(({ content }) =>
      typeof content === "string" ? [] : content,
    )
    const count = (type: string): number => parts.filter((part) => part.type === type).length
    return count("tool-approval-request") > count("tool-approval-response")
  }
}

function toolsOf(tasks: Conversation, ask: boolean): ToolSet {
  const tools: ToolSet = {}
  for (const { name, description, schema, needsApproval } of tasks.tools) {
    tools[name] = {
      description,
      inputSchema: jsonSchema(schema),
      strict: false,
      needsApproval: ask && needsApproval,
      execute: (input: unknown, call: { toolCallId: string; abortSignal?: AbortSignal }) =>
        tasks.call(name, input, { callId: call.toolCallId, signal: call.abortSignal }),
      toModelOutput: ({ output }: { output: Result }) =>
        ({ type: output.isError ? "error-text" : "text", value: output.text }) as const,
    }
  }
  return tools
}
