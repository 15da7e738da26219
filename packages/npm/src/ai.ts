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
import { once } from "node:events"

import type { ModelMessage, ToolApprovalResponse } from "ai"

import { type ChatOptions, type Generate, type Generated, partsOf, runTurn } from "./ai-turn.js"
import type { Conversation, WaitOptions } from "./conversation.js"

export { type ChatOptions, type Generate, type Generated, runTurn, type TurnOptions } from "./ai-turn.js"

/** One conversation. It runs turns one at a time, whether a user or a notice begins them. */
export class Chat<R extends Generated> {
  readonly tasks: Conversation
  /** The history, with the finished steps of a turn that threw. Store it to go on in another process. */
  readonly messages: ModelMessage[]
  readonly #generate: Generate<R>
  readonly #ask: boolean
  /** Resolves when the latest turn to be asked for has ended. */
  #lastTurn: Promise<unknown> = Promise.resolve()
  /** The waits for a wake. A user's turn ends those that are ahead of it. */
  readonly #waits = new Set<AbortController>()

  constructor(tasks: Conversation, generate: Generate<R>, options: ChatOptions = {}) {
    this.tasks = tasks
    this.messages = options.messages ?? []
    this.#generate = generate
    this.#ask = options.ask ?? false
  }

  /** Runs a turn for the user's message. A turn under way has its waits ended, and goes first. */
  send(text: string): Promise<R> {
    return this.#userTurn(() => {
      if (this.#openApprovals().size > 0) throw new Error("the last turn waits for approval; call resume() first")
      return { role: "user", content: text }
    })
  }

  /** Goes on with a turn that ended with `tool-approval-request` parts. */
  resume(responses: ToolApprovalResponse[]): Promise<R> {
    return this.#userTurn(() => {
      // An answer that is sent twice would run its command twice.
      const open = this.#openApprovals()
      if (responses.length === 0 || !responses.every((it) => open.delete(it.approvalId)) || open.size > 0) {
        throw new Error("resume() needs one answer for each request that is open, and no other")
      }
      return { role: "tool", content: responses }
    })
  }

  /**
   * Runs a turn whenever a notice should wake the idle agent, and yields its result, until `signal`
   * is aborted. It may run beside `send`. While a turn waits for approval, nothing wakes the agent.
   */
  async *wakes({ signal }: WaitOptions = {}): AsyncGenerator<R, void> {
    while (!signal?.aborted) {
      const wait = new AbortController()
      const stop = (): void => wait.abort()
      signal?.addEventListener("abort", stop)
      this.#waits.add(wait)
      const turn = this.#inTurn(async () => ((await this.#recordWake(wait.signal)) ? this.#run() : undefined))
      const result = await turn.finally(() => {
        signal?.removeEventListener("abort", stop)
        this.#waits.delete(wait)
      })
      if (result) yield result
    }
  }

  #inTurn<T>(work: () => Promise<T>): Promise<T> {
    const turn = this.#lastTurn.then(work)
    this.#lastTurn = turn.catch(() => undefined)
    return turn
  }

  #userTurn(message: () => ModelMessage): Promise<R> {
    this.#waits.forEach((wait) => wait.abort())
    const stopWaiting = this.tasks.userWaiting()
    // This must not wait for its turn, since it is what ends the waits of the turn under way.
    const spoke = this.tasks.userSpoke()
    spoke.catch(() => undefined)
    return this.#inTurn(async () => {
      stopWaiting()
      await spoke
      this.messages.push(message())
      return this.#run()
    })
  }

  /** Waits for a wake and records its notices. It is `false` if `stop` is aborted first. */
  async #recordWake(stop: AbortSignal): Promise<boolean> {
    if (this.#openApprovals().size > 0 && !stop.aborted) await once(stop, "abort")
    try {
      await this.tasks.wake(({ text }) => this.messages.push({ role: "user", content: text }), { signal: stop })
      return true
    } catch (error) {
      if (error === stop.reason) return false
      throw error
    }
  }

  #run(): Promise<R> {
    return runTurn(this.tasks, this.#generate, { messages: this.messages, ask: this.#ask })
  }

  /** The ids of the requests for approval that have no answer. */
  #openApprovals(): Set<string> {
    const open = new Set<string>()
    for (const part of partsOf(this.messages)) {
      if (part.type === "tool-approval-request") open.add(part.approvalId)
      if (part.type === "tool-approval-response") open.delete(part.approvalId)
    }
    return open
  }
}
